"""Rules that a person can follow: a decision set, whose clauses never apply two at a time."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from prefrl.base.arrays import Ints
from prefrl.base.numerals import figure
from prefrl.data.labels import Labels

STEP = "the step"  # the last column that a condition can read


def _among(value: Any, names: Sequence[str]) -> Any:
    return sum(value == name for name in names) > 0


# Each relation as Python writes it, with its words. They take one value or an array.
RELATIONS: dict[str, tuple[Callable[[Any, Any], Any], str]] = {
    "==": (operator.eq, ""),
    ">=": (operator.ge, "at least "),
    "<=": (operator.le, "at most "),
    ">": (operator.gt, "over "),
    "in": (_among, ""),
    "not in": (lambda value, names: _among(value, names) == 0, "not "),
}


class Condition(NamedTuple):
    """A column's value passes all `tests`, each a relation and what it relates to."""

    column: int
    tests: tuple[tuple[str, Any], ...]

    def holds(self, value: Any) -> Any:
        """For one value, or for each of an array."""
        passed = True
        for relation, other in self.tests:
            passed = passed & RELATIONS[relation][0](value, other)
        return passed

    def words(self, names: Sequence[str]) -> str:
        """Such as "waiting is at least 3"."""
        if len(self.tests) == 2:
            (relation, low), (_, high) = self.tests
            start = f"{figure(low, 6)} to" if relation == ">=" else f"over {figure(low, 6)}, up to"
            return f"{names[self.column]} is {start} {figure(high, 6)}"
        ((relation, other),) = self.tests
        text = " or ".join(other) if isinstance(other, tuple) else figure(other, 6)
        return f"{names[self.column]} is {RELATIONS[relation][1]}{text}"


class Choice(NamedTuple):
    """One of finitely many actions, or amounts, which are added to today's if `relative`."""

    action: int | tuple[float, ...]
    relative: bool = False

    def words(self, labels: Labels) -> str:
        """An action's name, or the amounts of its parts."""
        if not isinstance(self.action, tuple):
            name = labels.action(self.action)
            return name if labels.actions else f"action {name}"
        amounts = [("+" if self.relative and a >= 0 else "") + figure(a) for a in self.action]
        if labels.actions:
            amounts = [*map(" ".join, zip(labels.actions, amounts, strict=True))]
        return f"{'shift today’s action by' if self.relative else 'set'} {', '.join(amounts)}"


class Clause(NamedTuple):
    """Where all conditions hold and the choice is allowed, take it. None is to do as today."""

    conditions: tuple[Condition, ...]
    choice: Choice | None

    def words(self, names: Sequence[str]) -> str:
        """Its conditions."""
        return " and ".join(condition.words(names) for condition in self.conditions)


Rules = tuple[Clause, ...]  # The last may have no conditions, and then takes all other cases.


def matches(rules: Rules, columns: Sequence[Any], shape: tuple[int, ...]) -> Ints:
    """For each case, the clause that applies, or -1. Columns are broadcast to `shape`."""
    found = np.full(shape, -1)
    for index, clause in reversed(list(enumerate(rules))):
        applies = np.ones(shape, dtype=bool)
        for condition in clause.conditions:
            applies &= condition.holds(columns[condition.column])
        found[applies] = index
    return found


def chosen(rules: Rules, columns: Sequence[Any], shape: tuple[int, ...]) -> Ints:
    """For each case, the one of finitely many actions that the rules choose, or -1."""
    actions = [clause.choice.action if clause.choice else -1 for clause in rules]
    return np.asarray(np.array([*actions, -1])[matches(rules, columns, shape)])


def without(rules: Rules, index: int) -> Rules:
    """The same rules, but that the cases of one clause are handled as today."""
    return (*rules[:index], rules[index]._replace(choice=None), *rules[index + 1 :])
