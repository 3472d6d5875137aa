"""A taste that is stated as weights on a problem's outcomes."""

import difflib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from prefrl import Floats, InputError, Trajectory, parameter

FORMS = "Write weights=[cost:-1,late:-58], or by position, weights=[-1,-58]."


@attrs.frozen
class Weighted:
    """The sum of the outcomes, each times its weight. It replaces the problem's own rewards."""

    weights: Any = parameter(
        help="By name, as in [cost:-1,late:-58], where an outcome that is left out weighs 0. "
        "Or a number for each outcome, in order."
    )

    def __attrs_post_init__(self) -> None:
        given = self.weights
        if isinstance(given, Mapping):  # as a list, it can be written in a spec
            given = [f"{name}:{weight}" for name, weight in given.items()]
        listed = given.tolist() if isinstance(given, np.ndarray) else given
        items = tuple(listed) if isinstance(listed, list | tuple) else (listed,)
        object.__setattr__(self, "weights", items)
        names = [name for name, _ in map(_read, items)]
        if not names or (any(names) and not all(names)):
            raise InputError(f"Give every weight a name, or none of them. {FORMS}")
        if twice := [name for name in names if name and names.count(name) > 1]:
            raise InputError(f"The outcome {twice[0]!r} has two weights. Keep one.")

    @classmethod
    def example(cls) -> "Weighted":
        return cls([1, -2])

    def weigh(self, outcomes: Sequence[str]) -> Floats:
        given, listed = [_read(item) for item in self.weights], ", ".join(outcomes)
        if not given[0][0]:
            if len(given) != len(outcomes):
                raise InputError(
                    f"weighted needs a weight for each of the {len(outcomes)} outcomes ({listed}), "
                    f"and has {len(given)}. To weigh only some, name them: [{outcomes[0]}:1]."
                )
            return np.array([weight for _, weight in given])
        for name, _ in given:
            if name not in outcomes:
                known = {outcome.casefold(): outcome for outcome in outcomes}
                nearest = difflib.get_close_matches(name.casefold(), known, n=1)
                advice = f"Did you mean {known[nearest[0]]!r}?" if nearest else f"It has {listed}."
                raise InputError(f"weighted: the problem has no outcome {name!r}. {advice}")
        return np.array([dict(given).get(name, 0.0) for name in outcomes])

    def score(self, trajectory: Trajectory) -> float:
        return float(trajectory.rewards.sum())

    def step_discount(self) -> float:
        return 1.0


def _read(item: object) -> tuple[str, float]:
    """A weight's name, which may be empty, and its number."""
    name, _, number = str(item).rpartition(":")
    try:
        if math.isfinite(weight := float(number)):
            return name.strip(), weight
    except ValueError:
        pass
    raise InputError(f"The weight {item!r} is not a finite number. {FORMS}")
