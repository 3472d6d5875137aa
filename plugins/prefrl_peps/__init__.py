"""Policy search by duels, one step at a time, on a fixed schedule."""

from prefrl import hookimpl
from prefrl_peps.batched import BatchedPEPS
from prefrl_peps.peps import PEPS

__all__ = ["PEPS", "BatchedPEPS"]


@hookimpl
def prefrl_learners() -> dict[str, type]:
    return {"peps": PEPS, "peps-batched": BatchedPEPS}
