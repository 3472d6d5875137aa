"""The hooks that a plugin may implement. Each maps names to classes or plain functions."""

from collections.abc import Callable, Mapping
from typing import Literal, TypeAlias

import pluggy

hookspec = pluggy.HookspecMarker("prefrl")
hookimpl = pluggy.HookimplMarker("prefrl")

Kind: TypeAlias = Literal["learner", "oracle", "reward", "environment"]
KINDS: tuple[Kind, ...] = ("learner", "oracle", "reward", "environment")
Factories: TypeAlias = Mapping[str, Callable[..., object]]


@hookspec
def prefrl_learners() -> Factories | None:
    """Learners by name."""


@hookspec
def prefrl_oracles() -> Factories | None:
    """Oracles by name."""


@hookspec
def prefrl_rewards() -> Factories | None:
    """Trajectory rewards by name."""


@hookspec
def prefrl_environments() -> Factories | None:
    """Environments by name."""


@hookspec(firstresult=True)
def prefrl_adapt_environment(value: object) -> object | None:
    """An `Environment` for another library's object, or None if this plugin does not know it."""
