"""How a problem is shown to people, and how it numbers its own states and actions."""

from collections.abc import Callable, Iterable, Sequence

import attrs

from prefrl.trajectories import Trajectory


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


@attrs.frozen
class Labels:
    """Names and pictures of a problem. Without names, states and actions go by number.

    `draw` makes an SVG picture of a batch for the `web` oracle. The other fields are for
    environments that number things their own way. State `s` is their observation
    `state_starts + unravel_index(s, state_sizes)`. Action `a` is their `first_action + a`, or if
    it has several parts, the array `action_starts + unravel_index(a, action_sizes)`.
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

    def state(self, index: int) -> str:
        """The name of a state."""
        return self.states[index] if self.states else str(index)

    def action(self, index: int) -> str:
        """The name of an action."""
        return self.actions[index] if self.actions else str(index + self.first_action)


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that it cannot drive a terminal."""
    return "".join(
        c if c.isprintable() or c in "\u200c\u200d\xa0\u3000" else ascii(c)[1:-1] for c in text
    )
