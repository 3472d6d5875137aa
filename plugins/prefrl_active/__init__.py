"""A learner that gets a good policy from a few dozen answers."""

from prefrl import hookimpl
from prefrl_active.active import Active

__all__ = ["Active"]


@hookimpl
def prefrl_learners() -> dict[str, type]:
    return {"active": Active}
