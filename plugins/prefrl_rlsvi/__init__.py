"""Exploration by randomized value functions."""

from prefrl import hookimpl
from prefrl_rlsvi.rlsvi import RLSVI

__all__ = ["RLSVI"]


@hookimpl
def prefrl_learners() -> dict[str, type]:
    return {"rlsvi": RLSVI}
