"""Search among policies, with no model of the dynamics."""

from prefrl import hookimpl
from prefrl_search.ars import ARS
from prefrl_search.sb3 import SB3
from prefrl_search.tune import Tune
from prefrl_search.zpg import ZPG
from prefrl_search.zspo import ZSPO

__all__ = ["ARS", "SB3", "ZPG", "ZSPO", "Tune"]


@hookimpl
def prefrl_learners() -> dict[str, type]:
    return {"ars": ARS, "sb3": SB3, "tune": Tune, "zpg": ZPG, "zspo": ZSPO}
