"""Small neural networks in JAX: two planners, and the preference learner PEBBLE."""

from prefrl import hookimpl
from prefrl_deep.components import DQN, PEBBLE, TD3

__all__ = ["DQN", "PEBBLE", "TD3"]


@hookimpl
def prefrl_learners() -> dict[str, type]:
    return {"dqn": DQN, "pebble": PEBBLE, "td3": TD3}
