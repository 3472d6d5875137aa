"""Learners that infer a reward from comparisons, and then plan or learn with it."""

from prefrl import hookimpl
from prefrl_reward_inference.dps import DPS
from prefrl_reward_inference.p2r import P2R
from prefrl_reward_inference.pr_lsvi import PRLSVI
from prefrl_reward_inference.regime import Regime
from prefrl_reward_inference.regime_lcb import RegimeLCB

__all__ = ["DPS", "P2R", "PRLSVI", "Regime", "RegimeLCB"]


@hookimpl
def prefrl_learners() -> dict[str, type]:
    return {"p2r": P2R, "regime": Regime, "regime-lcb": RegimeLCB, "dps": DPS, "pr-lsvi": PRLSVI}
