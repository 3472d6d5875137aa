"""The checks on a transition table, each with a message that says where and why."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

import prefrl.limits as limits
from prefrl.base.arrays import Bools, Floats, Ints
from prefrl.base.errors import InputError
from prefrl.data.labels import Labels

# Three times 0.33 is a rounded 1. A sum that is further off is a mistake.
ROUNDING = 0.0101


@attrs.frozen(eq=False)
class Places:
    """Names the place of a transition as its author knows it."""

    labels: Labels
    states: Ints
    actions: Ints
    steps: Ints | None
    lines: ArrayLike | None

    def __call__(self, entries: NDArray[np.intp]) -> str:
        first = entries[0]
        place = (
            f"state {self.labels.state(self.states[first])!r}, "
            f"action {self.labels.action(self.actions[first])!r}"
        )
        if self.steps is not None:
            place += f", step {self.steps[first]}"
        if self.lines is None:
            return place
        lines = ", ".join(map(str, np.asarray(self.lines)[entries[:8]]))
        more = ", ..." if len(entries) > 8 else ""
        return f"line{'s' if len(entries) > 1 else ''} {lines}{more} ({place})"


def indices(column: ArrayLike) -> Ints:
    """A column of states, actions or steps as integers."""
    values = np.asarray(column)
    if values.ndim != 1 or values.size == 0:
        raise InputError("A transition table needs at least one transition, in flat columns.")
    limits.require_at_most(values.size, limits.TRANSITIONS, "transitions")
    fits = values.dtype.kind in "iuf" and np.all((values >= 0) & (values < 2**62))
    if not fits or np.any((whole := values.astype(np.int64, copy=False)) != values):
        raise InputError("States, actions and steps must be whole numbers from 0.")
    return whole


def size(stated: int, what: str, limit: int, *columns: Ints) -> int:
    """How many states, actions or steps there are: `stated`, or if that is 0, those in use."""
    used = 1 + max(int(column.max()) for column in columns)
    if stated and used > stated:
        raise InputError(f"There are {stated} {what}, numbered from 0, but {used - 1} is used.")
    limits.require_at_most(stated or used, limit, what)
    return stated or used


def names(labels: Labels, states: int, actions: int) -> None:
    """Refuse labels that do not fit the problem's size."""
    for given, count, what in (
        (labels.states, states, "states"),
        (labels.actions, actions, "actions"),
    ):
        if given and len(given) != count:
            raise InputError(f"There are {count} {what}, but {len(given)} names for them.")
    for name, values in labels.attributes.items():
        if len(values) != states:
            raise InputError(f"There are {states} states, but {len(values)} values of {name!r}.")
        if any(value != value or isinstance(value, list | None) for value in values):
            raise InputError(f"The attribute {name!r} needs a number or a word for each state.")
    grid = labels.grid
    if grid and (sum(map(len, grid.rows)) != states or len(grid.arrows) != actions):
        raise InputError("A grid needs a cell for each state and an arrow for each action.")


def outcomes(columns: Mapping[str, ArrayLike], count: int) -> Floats | None:
    """(count, K), or None if there are no outcomes."""
    limits.require_at_most(len(columns), limits.OUTCOMES, "outcomes")
    for name, column in columns.items():
        if np.shape(column) != (count,) or np.asarray(column).dtype.kind not in "biuf":
            raise InputError(
                f"The outcome {name!r} needs a number for each of {count} transitions."
            )
    return np.column_stack(list(columns.values())).astype(float) if columns else None


def finite_outcomes(place: Places, facts: Floats | None) -> None:
    """Refuse outcomes that are missing or not finite."""
    if facts is not None and (bad := np.argwhere(~(np.abs(facts) < 1e100))).size:
        entry, column = bad[0]
        raise InputError(
            f"At {place(bad[:1, 0])}: the outcome {place.labels.outcomes[column]!r} is "
            f"{facts[entry, column]:g}, not a number below 1e100."
        )


def numbers(place: Places, rows: Ints, p: Floats, rewards: Floats | None, totals: Floats) -> None:
    """Refuse rewards that are not finite, and rows that are not distributions."""
    if (bad := np.flatnonzero(~((p >= 0) & (p <= 1 + ROUNDING)))).size:
        raise InputError(f"At {place(bad[:1])}: the probability {p[bad[0]]:g} is not in [0, 1].")
    if rewards is not None and (bad := np.flatnonzero(~(np.abs(rewards) < 1e100))).size:
        raise InputError(
            f"At {place(bad[:1])}: the reward {rewards[bad[0]]:g} is not a number below 1e100."
        )
    if (bad := np.flatnonzero(np.abs(totals[rows] - 1) > ROUNDING)).size:
        row = rows[bad[0]]
        advice = (
            "If the rest ends the episode, send it to a state that has no rows."
            if totals[row] < 1
            else "Look for a transition that is listed twice."
        )
        raise InputError(
            f"At {place(np.flatnonzero(rows == row))}: the probabilities sum to "
            f"{totals[row]:.6g}, but must sum to 1. {advice}"
        )


def start_distribution(start: Any, terminal: Bools, labels: Labels) -> Floats:
    """(S,), from a state, a mapping or an array."""
    states = len(terminal)
    if isinstance(start, int | np.integer):
        start = {int(start): 1.0}
    if isinstance(start, Mapping):
        if outside := [state for state in start if state not in range(states)]:
            raise InputError(f"The start state {outside[0]!r} is not among 0 to {states - 1}.")
        weights = np.zeros(states)
        weights[list(map(int, start))] = _chances(list(start.values()))
    else:
        weights = _chances(start)
    if weights.shape != (states,):
        raise InputError(f"The start distribution has shape {weights.shape}, not ({states},).")
    if not (np.all(weights >= 0) and abs(weights.sum() - 1) <= ROUNDING):
        raise InputError(
            f"The start probabilities must be at least 0 and sum to 1, not {weights.sum():.6g}."
        )
    if (stuck := np.flatnonzero(terminal & (weights > 0))).size:
        raise InputError(f"The start state {labels.state(stuck[0])!r} has no actions.")
    return np.asarray(weights / weights.sum())


def _chances(start: Any) -> Floats:
    try:
        return np.asarray(start).astype(float, casting="same_kind")
    except (TypeError, ValueError):
        raise InputError(
            "The start must be a state's number, a mapping from numbers to probabilities, or an "
            f"array of probabilities, not {start!r:.60}."
        ) from None
