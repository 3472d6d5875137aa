"""How a problem is shown to people, and how it numbers its own states and actions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from prefrl.base.errors import InputError
from prefrl.data.bins import BinnedStates, Bins, LoggedActions
from prefrl.data.spaces import Finite
from prefrl.data.trajectories import Trajectory


@attrs.frozen
class Grid:
    """A map on which state `s` is the cell in row `s // width`, column `s % width`.

    `rows` has a character per cell: S start, G goal, H or C a hazard, anything else floor.
    `arrows` has a character per action.
    """

    rows: tuple[str, ...]
    arrows: str

    @property
    def width(self) -> int:
        """Cells in a row."""
        return len(self.rows[0])

    def fall(self, state: int, action: int, arrival: int) -> int | None:
        """The cliff (C) into which a move led, if that sent it straight back to the start."""
        cells, ahead = "".join(self.rows), {"←": -1, "→": 1, "↑": -self.width, "↓": self.width}
        target = state + ahead.get(self.arrows[action], 0)
        fell = cells[arrival] == "S" and 0 <= target < len(cells) and cells[target] == "C"
        return target if fell else None


def _names(names: Iterable[object]) -> tuple[str, ...]:
    return tuple(map(str, names))


def _columns(given: Mapping[str, Any]) -> dict[str, tuple[Any, ...]]:
    return {str(name): tuple(np.asarray(values).tolist()) for name, values in given.items()}


@attrs.frozen
class Labels:
    """Names and pictures of a problem. Without names, states and actions go by number.

    `draw` makes an SVG picture of a batch for the `web` oracle. The other fields are for
    environments that number things their own way. State `s` is their observation
    `state_starts + unravel_index(s, state_sizes)`. Action `a` is their `first_action + a`, or if
    it has several parts, the array `action_starts + unravel_index(a, action_sizes)`.

    `outcomes` names what each step records, and `signs` has -1 where less of one is better, 1
    where more is, and otherwise 0. `attributes` maps a name to a number or a word for each state.
    In a continuous problem `states` names the parts of an observation, `actions` the choices or
    the parts of an action, and `action_sizes` is the shape of a `Box` action. `action_form` tells
    `unflatten` the types and the nesting of an action that is no single number, and `state_form`
    those of an observation. The states of a raw log are `bins` of its readings.
    """

    states: tuple[str, ...] = attrs.field(default=(), converter=_names)
    actions: tuple[str, ...] = attrs.field(default=(), converter=_names)
    grid: Grid | None = None
    draw: Callable[[Sequence[Trajectory]], str] | None = attrs.field(default=None, eq=False)
    first_action: int = 0
    state_sizes: tuple[int, ...] = ()
    state_starts: tuple[int, ...] = ()
    action_sizes: tuple[int, ...] = ()
    action_starts: tuple[int, ...] = ()
    outcomes: tuple[str, ...] = attrs.field(default=(), converter=_names)
    signs: tuple[int, ...] = attrs.field(
        default=attrs.Factory(lambda self: (0,) * len(self.outcomes), takes_self=True)
    )
    attributes: Mapping[str, tuple[Any, ...]] = attrs.field(
        factory=dict, converter=_columns, hash=False, repr=False
    )
    action_form: Any = attrs.field(default=None, eq=False, repr=False)
    state_form: Any = attrs.field(default=None, eq=False, repr=False)
    bins: Bins | None = attrs.field(default=None, eq=False, repr=False)

    def meaning(
        self, outcomes: Iterable[str] | None = None, attributes: Mapping[str, Any] | None = None
    ) -> "Labels":
        """These labels with outcomes, written as `cost:-`, `served:+` or `late`, and attributes."""
        labels = attrs.evolve(self, attributes=attributes) if attributes else self
        if not (written := [] if outcomes is None else [str(name).strip() for name in outcomes]):
            return labels
        signs = tuple({":-": -1, ":+": 1}.get(name[-2:], 0) for name in written)
        names = [n[:-2].strip() if sign else n for n, sign in zip(written, signs, strict=True)]
        if len(set(names)) < len(names) or not all(names):
            raise InputError(f"Each outcome needs a name of its own, but they are {written}.")
        return attrs.evolve(labels, outcomes=tuple(names), signs=signs)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the drawing function, for JSON."""
        fields = attrs.asdict(self, recurse=False, filter=attrs.filters.exclude("draw"))
        fields["bins"] = self.bins and attrs.asdict(self.bins, recurse=False)
        return fields | {"grid": self.grid and attrs.asdict(self.grid)}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "Labels":
        """The inverse of `to_dict`."""
        plain: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()
        }
        grid, bins = plain.pop("grid"), plain.get("bins")
        plain["bins"] = bins and Bins.from_dict(bins)
        return cls(**plain, grid=grid and Grid(tuple(grid["rows"]), grid["arrows"]))

    def state_space(self, count: int) -> Finite:
        """That of a problem with so many states."""
        if self.bins:
            return BinnedStates((count,), (0,), None, self.states, "state", bins=self.bins)
        sizes = self.state_sizes or (count,)
        return Finite(sizes, self.state_starts or (0,) * len(sizes), None, self.states, "state")

    def action_space(self, count: int) -> Finite:
        """That of a problem with so many actions."""
        if self.bins:
            form, levels = self.action_form, self.bins.levels
            return LoggedActions((count,), (0,), form, self.actions, "action", levels=levels)
        sizes = self.action_sizes or (count,)
        starts = self.action_starts or (self.first_action,) * len(sizes)
        form = self.action_form or ("int64 1" if len(self.action_sizes) == 1 else None)
        return Finite(sizes, starts, form, self.actions, "action")

    def state(self, index: int) -> str:
        """The name of a state."""
        return self.states[index] if self.states else str(index)

    def action(self, index: int) -> str:
        """The name of an action."""
        return self.actions[index] if self.actions else str(index + self.first_action)
