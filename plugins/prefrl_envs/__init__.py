"""Environments: benchmarks, random problems, Gymnasium, and users' own files."""

from prefrl import hookimpl
from prefrl_envs.benchmarks import DeepSea, Lottery, RiverSwim
from prefrl_envs.synthetic import Bandit, RandomMDP

__all__ = ["Bandit", "DeepSea", "Lottery", "RandomMDP", "RiverSwim"]


@hookimpl
def prefrl_environments() -> dict[str, type]:
    return {
        "lottery": Lottery,
        "riverswim": RiverSwim,
        "deepsea": DeepSea,
        "random": RandomMDP,
        "bandit": Bandit,
    }
