"""Learners."""

from prefrl import hookimpl


@hookimpl
def prefrl_learners() -> dict[str, type]:
    return {}
