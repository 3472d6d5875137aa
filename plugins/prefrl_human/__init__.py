"""Oracles."""

from prefrl import hookimpl


@hookimpl
def prefrl_oracles() -> dict[str, type]:
    return {}
