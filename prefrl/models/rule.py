"""A user's own Python function as a policy."""

import inspect
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from prefrl.base.arrays import Floats, flatten, unflatten
from prefrl.base.errors import InputError
from prefrl.data.labels import Labels

# Code is never saved. A saved rule works again once the user has named the same code.
NAMED: dict[str, Callable[..., Any]] = {}


@attrs.frozen(eq=False, slots=False)
class Rule:
    """A function of the observation, or of the observation and the step.

    `source` is FILE.py:NAME or a bare name, `code` is a hash, and `constants` replace keyword
    defaults. With a problem's `labels` and count of `choices`, it acts in a continuous world.
    """

    function: Callable[..., Any] | None
    source: str
    code: str
    constants: Mapping[str, float] = attrs.Factory(dict)
    labels: Labels = attrs.Factory(Labels)
    choices: int = 0

    @property
    def name(self) -> str:
        """What names it on the command line."""
        return ",".join([self.source, *(f"{k}={v}" for k, v in self.constants.items())])

    @cached_property
    def _function(self) -> Callable[..., Any]:
        if (function := self.function or NAMED.get(self.code)) is None:
            raise InputError(
                f"This policy is the Python function {self.name}, and code is never saved. Name "
                "that in its place, or give the function to Policy.load."
            )
        return function

    @cached_property
    def _timed(self) -> bool:
        second = list(inspect.signature(self._function).parameters.values())[1:2]
        return any(
            p.kind <= p.POSITIONAL_OR_KEYWORD and (p.default is p.empty or p.name == "step")
            for p in second
        )

    def defaults(self) -> dict[str, float]:
        """Its numeric keyword parameters. One is an int if its default is, unless typed a float."""
        listed = list(inspect.signature(self._function).parameters.values())[1 + self._timed :]
        found = {
            p.name: float(p.default) if p.annotation in (float, "float") else p.default
            for p in listed
            if isinstance(p.default, int | float) and not isinstance(p.default, bool)
        }
        return found | dict(self.constants)

    def act(self, observation: Any, step: int, encode: Callable[[Any], Any]) -> Any:
        """The action for an observation in the user's own terms, as `encode` translates it."""
        function, given = self._function, (observation, step) if self._timed else (observation,)
        try:
            return encode(function(*given, **self.constants))
        except Exception as error:
            cause = error if isinstance(error, InputError) else repr(error)
            raise InputError(f"{self.name} failed on {observation!r}: {cause}") from error

    def __call__(self, row: Floats, step: int = 0) -> Any:
        form = self.labels.state_form
        observation = row.copy() if form is None else unflatten(form, row)
        encode = self.labels.action_space(self.choices).encode if self.choices else _floats
        return np.asarray(self.act(observation, int(step), encode))

    def _tree(self) -> dict[str, Any]:
        fields = attrs.asdict(self, recurse=False, filter=attrs.filters.exclude("function"))
        return fields | {"labels": self.labels.to_dict()}

    @classmethod
    def _from_tree(cls, tree: dict[str, Any], function: Any = None) -> "Rule":
        fields: dict[str, Any] = tree | {"labels": Labels.from_dict(tree["labels"])}
        return cls(function, **fields)


def _floats(action: Any) -> Floats:
    if not np.isfinite(row := flatten(action).astype(float)).all():
        raise InputError(f"{action!r} is not an action of this problem.")
    return row
