"""Numbers the states or actions of a file."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from prefrl import Ints, Labels
from prefrl.sheets import codes, tidy

WHOLE = re.compile(r"([+-]?\d{1,18})(?:[.,]0{1,2}|\.0{4,}|(?<=\b\d)\.000)?")


def _whole(name: str) -> int | None:
    match = WHOLE.fullmatch(name)
    return int(match[1]) if match else None


@attrs.frozen(slots=False)
class Naming:
    """Index `i` stands for `names[i]`, or if there are no names, for the number `first + i`."""

    count: int
    names: Sequence[str] = ()
    first: int = 0
    renumbered: bool = False  # the names are numbers, too far apart to serve as indices

    def name(self, index: int) -> str:
        """As the file has it."""
        return self.names[index] if self.names else str(self.first + index)

    def find(self, name: str) -> int | None:
        """The index of a name, if the file has it."""
        name = tidy(name)
        number = _whole(name)
        if self.names:
            return self._indices.get(name, self._indices.get(str(number)))
        if number is None or not 0 <= number - self.first < self.count:
            return None
        return number - self.first

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}


def number(columns: Sequence[NDArray[Any]], slack: int) -> tuple[Naming, list[Ints]]:
    """The naming that columns of text share, and each column as indices.

    Whole numbers stay themselves, unless they span more than ten times their count plus `slack`.
    A few names among them come after the last number. Otherwise names are numbered as they
    first appear, column by column.
    """
    written, coded = codes(columns)
    naming, indices = _naming(list(map(tidy, written)), slack)
    return naming, [indices[column] for column in coded]


def labels_of(states: Naming, actions: Naming) -> Labels:
    """The file's own names and numbers."""
    return Labels(
        states.names or (map(states.name, range(states.count)) if states.first else ()),
        actions.names,
        first_action=actions.first,
        state_starts=(states.first,) if states.first else (),
    )


def _naming(names: list[str], slack: int) -> tuple[Naming, Ints]:
    numbers = list(map(_whole, names))
    words = dict.fromkeys(name for name, n in zip(names, numbers, strict=True) if n is None)
    distinct = sorted({n for n in numbers if n is not None})
    first, last = min(distinct[0], 0) if distinct else 0, distinct[-1] if distinct else -1
    close = last - first < 10 * len(distinct) + slack
    if close and not words:
        return Naming(last - first + 1, first=first), np.array(numbers, dtype=np.int64) - first
    if len(distinct) >= len(words):
        names = [name if n is None else str(n) for name, n in zip(names, numbers, strict=True)]
        order = [*map(str, range(last + 1) if close and not first else distinct), *words]
    else:
        order = list(dict.fromkeys(names))
    index = {name: at for at, name in enumerate(order)}
    return Naming(len(order), order, renumbered=not words), np.array([index[n] for n in names])
