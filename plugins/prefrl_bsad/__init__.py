"""Learners that certify a policy from comparisons, with no reward model."""

from prefrl import hookimpl
from prefrl_bsad.bsad import BSAD

__all__ = ["BSAD"]


@hookimpl
def prefrl_learners() -> dict[str, type]:
    return {"bsad": BSAD}
