"""The conformance checks of `prefrl check`, for a plugin's own test suite.

@prefrl.testing.parametrize_with_checks("my-learner", MyOracle())
def test_conformance(check):
    check()
"""

from collections.abc import Callable
from typing import Any

import attrs

from prefrl.base.errors import InputError, PrefrlError
from prefrl.checks import environments, learners, oracles, rewards
from prefrl.protocols.parts import ContinuousSimulator, NumericOracle, Simulator
from prefrl.registry import specs
from prefrl.registry.blaming import blaming
from prefrl.registry.components import METHODS, create
from prefrl.registry.describing import name_of
from prefrl.registry.hooks import Kind
from prefrl.registry.loading import default_registry
from prefrl.session.person import Person

__all__ = ["Check", "checks", "parametrize_with_checks"]

_SUITES: dict[Kind, tuple[Callable[[Any], str | None], ...]] = {
    "learner": learners.CHECKS,
    "oracle": oracles.CHECKS,
    "reward": rewards.CHECKS,
    "environment": environments.CHECKS,
}


@attrs.frozen
class Check:
    """One named check of one component. Calling it raises AssertionError or returns a remark."""

    _kind: Kind
    _component: object
    _function: Callable[[Any], str | None]

    @property
    def name(self) -> str:
        """Such as `same_seed_same_result`."""
        return self._function.__name__

    def __str__(self) -> str:
        return f"{name_of(self._component)}-{self.name}"

    def __call__(self) -> str | None:
        try:
            with blaming(self._kind, self._component):
                return self._function(self._component)
        except PrefrlError as error:
            raise AssertionError(str(error)) from error


def checks(component: object, kind: Kind | None = None) -> list[Check]:
    """The checks for a spec or an object. A plain function needs its `kind`.

    A class that needs parameters can offer an instance to check, from a class method `example`.
    """
    if isinstance(component, str):
        spec = specs.parse(component)
        entry = default_registry().find(kind, spec.name)
        kind = entry.kind
        if not spec.values and hasattr(entry.factory, "example"):
            component = entry.factory.example()
    if kind is None:
        kinds = [k for k, methods in METHODS.items() if any(hasattr(component, m) for m in methods)]
        if not kinds and not isinstance(component, Simulator | ContinuousSimulator):
            raise InputError("Say what kind of component this is, as in kind='reward'.")
        kind = kinds[0] if kinds else "environment"
    made = create(kind, component)
    if isinstance(made, Person | NumericOracle):
        return []
    return [Check(kind, made, function) for function in _SUITES[kind]]


def parametrize_with_checks(*components: object, kind: Kind | None = None) -> Any:
    """A pytest decorator that makes a case of each check, passed as the argument `check`."""
    import pytest

    cases = [check for component in components for check in checks(component, kind)]
    return pytest.mark.parametrize("check", cases, ids=str)
