"""Environments: benchmarks, random problems, Gymnasium, and users' own files."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from prefrl import Environment, InputError, hookimpl
from prefrl_envs.benchmarks import DeepSea, Lottery, RiverSwim
from prefrl_envs.files.component import File
from prefrl_envs.gym.components import Gym
from prefrl_envs.logs.components import LogFile, Minari
from prefrl_envs.sepsis import IcuSepsis
from prefrl_envs.synthetic import Bandit, RandomMDP

if TYPE_CHECKING:
    import gymnasium

    from prefrl_envs.gym.learned_reward import LearnedReward

__all__ = [
    "Bandit",
    "DeepSea",
    "File",
    "Gym",
    "IcuSepsis",
    "LearnedReward",
    "LogFile",
    "Lottery",
    "Minari",
    "RandomMDP",
    "RiverSwim",
    "from_gymnasium",
    "to_gymnasium",
]


def __getattr__(name: str) -> Any:
    """The wrapper takes Gymnasium, which listing the components must not import."""
    if name != "LearnedReward":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from prefrl_envs.gym.learned_reward import LearnedReward

    return LearnedReward


def from_gymnasium(
    env: "gymnasium.Env[Any, Any]",
    outcomes: Sequence[str] = (),
    attributes: Sequence[str] = (),
    action_names: Sequence[str] = (),
) -> Environment:
    """A Gymnasium object with names for its outcomes, attributes and actions, as for `gym:`."""
    from prefrl_envs.gym.adapting import adapt_object

    if (adapted := adapt_object(env, outcomes, attributes, action_names)) is None:
        raise InputError(f"from_gymnasium takes a gymnasium.Env, not {env!r:.60}.")
    return adapted


def to_gymnasium(env: object, horizon: int | None = None) -> "gymnasium.Env[Any, Any]":
    """Any prefrl environment, as a spec or an object, as a Gymnasium one.

    It keeps its own numbering. Episodes are truncated at `horizon`, or else at the
    environment's own, if it has one. `info["action_mask"]` marks the allowed actions, and any
    other action counts as the first allowed one. `info` also has a step's outcomes, by name.
    """
    from prefrl_envs.gym.export import export

    return export(env, horizon)


@hookimpl
def prefrl_environments() -> dict[str, type]:
    return {
        "lottery": Lottery,
        "riverswim": RiverSwim,
        "deepsea": DeepSea,
        "random": RandomMDP,
        "bandit": Bandit,
        "gym": Gym,
        "file": File,
        "log": LogFile,
        "minari": Minari,
        "icu-sepsis": IcuSepsis,
    }


@hookimpl
def prefrl_adapt_environment(value: object) -> Environment | None:
    if "gymnasium" not in sys.modules:  # then `value` cannot be one of its objects
        return None
    from prefrl_envs.gym.adapting import adapt_object

    return adapt_object(value)
