"""Environments: benchmarks, random problems, Gymnasium, and users' own files."""

import sys

from prefrl import Environment, hookimpl
from prefrl_envs.benchmarks import DeepSea, Lottery, RiverSwim
from prefrl_envs.files.component import File
from prefrl_envs.gym.components import Gym
from prefrl_envs.sepsis import IcuSepsis
from prefrl_envs.synthetic import Bandit, RandomMDP

__all__ = ["Bandit", "DeepSea", "File", "Gym", "IcuSepsis", "Lottery", "RandomMDP", "RiverSwim"]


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
        "icu-sepsis": IcuSepsis,
    }


@hookimpl
def prefrl_adapt_environment(value: object) -> Environment | None:
    if "gymnasium" not in sys.modules:  # then `value` cannot be one of its objects
        return None
    from prefrl_envs.gym.adapting import adapt_object

    return adapt_object(value)
