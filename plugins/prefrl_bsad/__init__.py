"""Learners that certify a policy from comparisons, with no reward model."""

from prefrl import hookimpl
from prefrl_bsad.bsad import BSAD
from prefrl_bsad.lean import LeanBSAD

__all__ = ["BSAD", "LeanBSAD"]


@hookimpl
def prefrl_learners() -> dict[str, type]:
    return {"bsad": BSAD, "bsad-lean": LeanBSAD}
