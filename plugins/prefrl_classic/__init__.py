"""The classic learners that take numeric rewards."""

from prefrl import hookimpl
from prefrl_classic.moca import MOCA
from prefrl_classic.psrl import PSRL
from prefrl_classic.q_learning import QLearning
from prefrl_classic.ucbvi import UCBVI

__all__ = ["MOCA", "PSRL", "UCBVI", "QLearning"]


@hookimpl
def prefrl_learners() -> dict[str, type]:
    return {"q-learning": QLearning, "psrl": PSRL, "ucbvi": UCBVI, "moca": MOCA}
