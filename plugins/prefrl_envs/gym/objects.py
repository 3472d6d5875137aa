"""The environment that stands for a Gymnasium object."""

from collections.abc import Mapping
from typing import Any

import attrs

from prefrl import parameter, warn


@attrs.frozen(eq=False)
class GymObject:
    """A Gymnasium environment that was passed as an object. `traits` make up its spec."""

    traits: Mapping[str, Any] = parameter(rest=True)
    _problem: Any = attrs.field(init=False, repr=False)

    _warnings: list[str] = attrs.field(init=False, factory=list, repr=False)

    @classmethod
    def of(cls, problem: object, traits: Mapping[str, Any], warnings: list[str]) -> "GymObject":
        """The environment that builds `problem`, and gives these warnings to each run on it."""
        made = cls(traits)
        object.__setattr__(made, "_problem", problem)  # a field of __init__ would enter the spec
        made._warnings.extend(warnings)
        return made

    def build(self) -> Any:
        for warning in self._warnings:
            warn(warning)
        return self._problem

    def fingerprint(self) -> str:
        """Nothing beyond its spec, since an environment's attributes change as it is played."""
        return ""
