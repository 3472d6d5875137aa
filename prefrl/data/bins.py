"""The states of a raw log: a decision tree over its readings, and the spaces that it gives."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import attrs
import numpy as np

from prefrl.base.arrays import Floats, Ints, flatten, unflatten
from prefrl.base.errors import InputError
from prefrl.base.text import heading_key, loosely
from prefrl.data.spaces import Finite

MISSING = {"", "na", "n/a", "nan", "null", "none", "-", "?"}


class Reading(NamedTuple):
    """A column. If it holds `names`, its values are places among these.

    `usual` stands in for a missing value. The log's values lie from `low` to `high`, with a
    margin. Those and the `typical` value are given for each bin, or once if no bin tests it.
    """

    name: str
    names: Sequence[str]
    usual: float
    typical: Sequence[float]
    low: Sequence[float]
    high: Sequence[float]

    def encode(self, value: Any) -> float:
        """NaN if it is missing, and -1 for a name that the log does not have."""
        text = " ".join(loosely(str(value)).split())
        if self.names and text in (known := [loosely(name) for name in self.names]):
            return known.index(text)
        if text in MISSING or text == "<na>":
            return math.nan
        if self.names:
            return self.names.index(Bins.OTHER) if Bins.OTHER in self.names else -1
        try:
            return float(value)
        except (TypeError, ValueError):
            raise InputError(f"The {self.name} must be a number, not {value!r}.") from None

    def decode(self, value: float) -> Any:
        """The inverse of `encode`."""
        return self.names[int(value)] if self.names else float(value)

    def condition(self, above: float, most: float) -> str:
        """In words, that its value is `above` one number and at `most` another."""
        if self.names:
            kept = [name for at, name in enumerate(self.names) if above < at <= most]
            return f"{self.name} is {' or '.join(kept)}"
        low, high = (np.format_float_positional(cut, trim="-") for cut in (above, most))
        if most == math.inf:
            return f"{self.name} > {low}"
        return f"{self.name} <= {high}" if above == -math.inf else f"{low} < {self.name} <= {high}"


class Split(NamedTuple):
    """The rows of a `bin` whose value in a `column` is above `cut` go to a new bin after it."""

    bin: int
    column: int
    cut: float


def bin_of(splits: Sequence[Split], rows: Floats) -> Ints:
    """(N,), for rows (N, d) in which nothing is missing."""
    members = [np.arange(len(rows))]
    for source, column, cut in splits:
        above = rows[members[source], column] > cut
        members[source : source + 1] = members[source][~above], members[source][above]
    bins = np.empty(len(rows), np.int64)
    bins[np.concatenate(members)] = np.repeat(np.arange(len(members)), list(map(len, members)))
    return bins


@attrs.frozen
class Bins:
    """`splits` apply in order, starting from the one bin 0.

    If the log came from an environment, `levels` has the numbers of each action.
    """

    readings: Sequence[Reading]
    splits: Sequence[Split]
    levels: Sequence[Sequence[float]] = ()

    OTHER: ClassVar[str] = "(other)"  # all the names of a column that are too rare to tell apart

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "Bins":
        """The inverse of `attrs.asdict`, also after JSON."""
        readings = [Reading(*reading) for reading in fields["readings"]]
        return cls(readings, [Split(*split) for split in fields["splits"]], fields["levels"])

    @property
    def tested(self) -> list[int]:
        """The columns that tell bins apart."""
        return sorted({split.column for split in self.splits})

    def names(self) -> list[str]:
        """Each bin's condition, such as `vibration > 4.2 and age <= 30`."""
        boxes: list[dict[int, tuple[float, float]]] = [{}]
        for source, column, cut in self.splits:
            above, most = boxes[source].get(column, (-math.inf, math.inf))
            boxes.insert(source + 1, boxes[source] | {column: (cut, most)})
            boxes[source][column] = above, cut
        return [
            " and ".join(self.readings[at].condition(*box[at]) for at in sorted(box)) or "always"
            for box in boxes
        ]

    def encode(self, observation: Any) -> Floats:
        """(d,), from a mapping of columns to values, or from all the values in order."""
        needed, given = [self.readings[at].name for at in self.tested], {}
        if hasattr(observation, "keys"):  # a mapping, or a row of a data frame
            given = {heading_key(str(key)): value for key, value in observation.items()}
            given |= dict(observation.items())
        lacking = [name for name in needed if not {name, heading_key(name)} & given.keys()]
        if given and not lacking:
            values = [given.get(r.name, given.get(heading_key(r.name))) for r in self.readings]
        else:
            values = flatten(observation).tolist()
            named = given and all(np.ndim(value) == 0 for value in given.values())
            if named or len(values) != len(self.readings):
                raise InputError(
                    f"This policy takes a mapping with the columns {', '.join(needed)}, and "
                    f"{observation!r:.200} lacks {', '.join(lacking) or 'them'}."
                )
        return np.array([r.encode(value) for r, value in zip(self.readings, values, strict=True)])

    def decode(self, row: Sequence[float] | Floats) -> dict[str, Any]:
        """The inverse of `encode`."""
        return {r.name: r.decode(value) for r, value in zip(self.readings, row, strict=True)}

    def states(self, rows: Floats) -> Ints:
        """(N,), for rows (N, d). A missing value or an unknown name counts as the usual one."""
        unknown = np.isnan(rows) | ((rows < 0) & [bool(r.names) for r in self.readings])
        return bin_of(self.splits, np.where(unknown, [r.usual for r in self.readings], rows))

    def novelties(self, rows: Floats) -> Iterator[tuple[int, str]]:
        """Each row that is unlike the log, once for each column in which it is, with the reason."""
        states = self.states(rows)
        for reading, values in zip(self.readings, rows.T, strict=True):
            tested = len(reading.low) > 1
            low, high = (np.take(ends, states * tested) for ends in (reading.low, reading.high))
            faults = {"is missing": np.isnan(values) & tested}
            if reading.names:
                faults["is new"] = values < 0
            else:
                faults |= {"is too low": values < low, "is too high": values > high}
            for reason, faulty in faults.items():
                yield from (
                    (row, f"{reading.name} {reason}") for row in faulty.nonzero()[0].tolist()
                )


@attrs.frozen
class BinnedStates(Finite):
    """A member is a row of readings. A bin decodes to its typical row."""

    bins: Bins = attrs.field(kw_only=True, repr=False)

    def encode(self, member: Any) -> int:
        if isinstance(member, str):
            return Finite.encode(self, member)
        return int(self.bins.states(self.bins.encode(member)[None])[0])

    def decode(self, index: int) -> Any:
        return self.bins.decode([r.typical[index % len(r.typical)] for r in self.bins.readings])


@attrs.frozen
class LoggedActions(Finite):
    """A member is a name, or one of the `levels`. A number or an array counts as the nearest."""

    levels: Sequence[Sequence[float]] = attrs.field(kw_only=True, repr=False)

    def encode(self, member: Any) -> int:
        if isinstance(member, str):
            return Finite.encode(self, member)
        if self.levels:
            return int(np.square(np.array(self.levels) - flatten(member)).sum(axis=1).argmin())
        try:
            return int(np.abs(np.array(self.names, float) - member).argmin())
        except (TypeError, ValueError):  # the names are no numbers, so a number could be any
            return Finite.encode(self, str(member))

    def decode(self, index: int) -> Any:
        if self.levels:
            level = np.array(self.levels[index])
            return int(level[0]) if self.form is None else unflatten(self.form, level)
        return self.names[index]
