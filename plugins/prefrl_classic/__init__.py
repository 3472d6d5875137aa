"""The classic learners that take numeric rewards."""

from prefrl import hookimpl
from prefrl_classic.q_learning import QLearning

__all__ = ["QLearning"]


@hookimpl
def prefrl_learners() -> dict[str, type]:
    return {"q-learning": QLearning}
