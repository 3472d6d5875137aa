"""Finds the columns of a log, and puts its rows in order."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import attrs
import numpy as np
from numpy.typing import NDArray

from prefrl import Bools, Floats, InputError, Ints
from prefrl.sheets import codes, column_named, heading_key, refuse, tidy
from prefrl_envs.files.columns import Columns, Source
from prefrl_envs.files.header import STEPS, Form
from prefrl_envs.files.naming import number
from prefrl_envs.logs import times

# Beside the usual headings, those of D4RL and d3rlpy
MORE_HEADINGS = {
    "state": ("observations",),
    "action": ("actions",),
    "next_state": ("nextobservations",),
    "terminated": ("terminals", "terminal", "terminations", "dones"),
    "truncated": ("timeouts", "timeout", "truncations"),
    "time": ("timestamp", "datetime", "date"),
    "clock": ("time",),
}
GAP = 3.5  # times the usual spacing of rows, so that a weekend is none
TOTAL = re.compile(r"(sub|grand)?[- ]?totals?\b.*|sum|summe|gesamt", re.IGNORECASE)


class LogSource(Source, Protocol):
    """The parameters of `log`."""

    @property
    def observations(self) -> Sequence[str]: ...
    @property
    def dates(self) -> str | None: ...
    @property
    def time(self) -> str | None: ...


@attrs.frozen
class LogForm(Form):
    """`named` has the headings that the user gave, for some meanings."""

    named: Mapping[str, str]

    def lacks(self, row: list[str]) -> int:
        """A header has the action and all that is named. One with any of them is nearly right."""
        keys = set(map(heading_key, row))
        wanted = [self.headings[column] for column in self.required if column not in self.named]
        wanted += [(heading_key(name),) for name in self.named.values()]
        missing = sum(map(keys.isdisjoint, wanted))
        plausible = missing < len(wanted) or (
            len(row) > 2 and all(key[:1].isalpha() for key in keys)
        )
        return min(missing, 1) if plausible and len(row) > 1 else 2

    def mistaken(self, row: list[str]) -> str | None:
        return STEPS.mistaken(row)

    def find(self, header: list[str], line: int, taken: Collection[int]) -> dict[str, int]:
        found = {c: column_named(header, name, c.split()[0]) for c, name in self.named.items()}
        rest = ["" if at in found.values() else cell for at, cell in enumerate(header)]
        usual = {c: headings for c, headings in self.headings.items() if c not in found}
        found |= Form(usual, (), "").find(rest, line, taken)
        if "episode" not in found and (advice := self.mistaken(header)):
            raise InputError(f"At line {line}: the header has no column episode. {advice}")
        # Without episodes, flags must end them, or times must show that there is one unit.
        parting = {"terminated", "truncated"}
        parting |= set() if "state" in self.required else {"time", "clock", "step"}
        for column in *self.required, "episode":
            near = self._lookalike(column, header, found.values())
            if column not in found and (
                column != "episode" or near >= 0 or not parting & found.keys()
            ):
                guess = f"Is {header[near]!r} meant? " if near >= 0 else ""
                other = ", or readings with observations=[...]" if column == "state" else ""
                raise InputError(
                    f"At line {line}: the header has no column {column}. {guess}Name it with "
                    f"{column}=COLUMN{other}. It has {', '.join(map(repr, header[:60]))}."
                )
        return found

    def doubts(
        self, header: list[str], columns: dict[str, int], used: Collection[int]
    ) -> Iterator[tuple[int, str]]:
        usual = {c: headings for c, headings in self.headings.items() if c in STEPS.headings}
        return Form(usual, (), "").doubts(header, columns, used)


def open_log(source: LogSource) -> Columns:
    """Its observations have the meanings `observation 0`, `observation 1` and so on."""
    headings = {
        column: (*STEPS.headings.get(column, ()), *MORE_HEADINGS.get(column, ()))
        for column in (*STEPS.headings, *MORE_HEADINGS)
        if not (source.observations and column in ("state", "next_state"))
    }
    options = "episode", "time", "action", "state", "terminated"
    named = {column: name for column in options if (name := getattr(source, column))}
    named |= {f"observation {at}": name for at, name in enumerate(source.observations)}
    required = ("action",) if source.observations else ("state", "action")
    return Columns(source, LogForm(headings, required, "", named))


class Order(NamedTuple):
    """The rows of each episode together and in order."""

    places: Ints  # in the table
    unit: Ints
    last: Bools  # of an episode
    ends: Bools
    early: Bools  # the last row of a unit, well before the log's last time


def arrange(columns: Columns, source: LogSource, kept: Bools, steps: Floats | None) -> Order:
    """An episode stops with its unit, where it is truncated, and at a long gap in time."""
    index, units = np.flatnonzero(kept), np.zeros(len(kept), np.int64)
    if named := "episode" in columns.at:
        units[kept] = number([columns.text("episode")[kept]], slack=0)[1][0]
    moments = None if steps is not None and not source.time else _moments(columns, source, kept)
    clock = moments if moments is not None or not named else steps
    index = index[np.argsort(units[index], kind="stable")]
    same = np.diff(units[index]) == 0
    if clock is not None:
        if np.sign(np.nan_to_num(np.diff(clock[index])))[same].sum() < 0:
            index = index[::-1]  # newest first, and so are rows of equal time
        index = index[np.lexsort([clock[index], units[index]])]

    ends, cut = columns.truths("terminated"), columns.truths("truncated")
    if "terminated" in columns.at:  # in the old Gym, done was also true at a time limit
        ends &= ~cut | (heading_key(columns.headings[columns.at["terminated"]])[:4] != "done")
    stops = (cut if named else cut | ends)[index[:-1]]
    early = np.zeros(len(index), bool)
    if clock is not None and (clock is moments or source.observations):
        gaps = np.diff(clock[index])
        if source.observations:
            _check_repeats(columns, index[1:], same & (gaps == 0))
        if (usual := gaps[same & (gaps > 0)]).size:
            early = np.append(~same, True) & (clock[index] < clock[index].max() - np.median(usual))
            stops |= (gaps > GAP * np.median(usual)) & (columns.text("next_state") == "")[
                index[:-1]
            ]
    last = ~same | (stops & (columns.text("action") != "")[index[1:]])
    return Order(index, units[index], np.append(last, True), ends[index], early)


def _moments(columns: Columns, source: LogSource, kept: Bools) -> Floats | None:
    """Each row's time, from a column of dates or numbers and any column of times of day."""
    meaning, cells = "time", columns.text("time")
    if "clock" in columns.at:
        clocks = columns.text("clock")
        if not re.search(r"\d[:/-]\d|\d\.\d+\.\d", clocks[kept.argmax()]):  # it may be a duration
            heading = columns.headings[columns.at["clock"]]
            advice = f"If it puts the rows in order, give time={heading}."
            columns.remarks.append(f"The column {heading!r} is not taken as the time. {advice}")
        elif "time" not in columns.at:
            meaning, cells = "clock", clocks
        elif ":" not in cells[kept.argmax()]:
            cells = np.strings.add(np.strings.add(cells, " "), clocks)
    if meaning not in columns.at:
        return None
    columns.require(meaning, kept, "time")
    at, first, moments = columns.at[meaning], cells[kept.argmax()], np.zeros(len(kept))
    if re.fullmatch(r"(?!(19|20)\d\d[01]\d[0-3]\d$)-?\d+([.,]\d+)?([eE]\+?\d+)?", first):
        return columns.sheet.numbers([at], [columns.headings[at]])[:, 0]
    moments[kept] = times.seconds(
        cells[kept], columns.lines[kept], columns.headings[at], source.dates
    )
    return moments


def _check_repeats(columns: Columns, rows: Ints, repeats: Bools) -> None:
    if not repeats.any():
        return
    line = columns.lines[rows[repeats][0]]
    place = f"{repeats.sum():,} rows have the time of another, as line {line} does"
    if "episode" not in columns.at and repeats.mean() > 0.1:
        raise InputError(
            f"{place}. Name the column of the machine or customer with episode=COLUMN. It has "
            f"{', '.join(map(repr, columns.headings[:60]))}."
        )
    columns.remarks.append(f"{place}. They count as further steps of their unit.")


def merge_twins(columns: Columns, *meanings: str) -> None:
    """Respell names that differ only in case, such as `Worn` and `worn`, as the commonest does.

    Single letters stay apart, since `a` and `A` may well be two things.
    """
    cells = [columns.text(meaning) for meaning in meanings if meaning in columns.at]
    written, coded = codes(cells)
    uses, commonest = np.bincount(np.concatenate(coded)), dict[str, str]()
    for at in np.argsort(-uses, kind="stable").tolist():
        name = tidy(written[at])
        meant = commonest.setdefault(
            unicodedata.normalize("NFKC", name).casefold() if len(name) > 1 else name, name
        )
        if meant != name:
            line = columns.lines[np.any([column == at for column in coded], axis=0)][0]
            what = meanings[0].split()[0]
            columns.remarks.append(
                f"At line {line}: the {what} {name!r} counts as a typo of {meant!r}."
            )
            for column, indices in zip(cells, coded, strict=True):
                column[indices == at] = meant


def refuse_totals(lines: Ints, totals: Bools) -> None:
    """Rows that sum up others would count everything twice."""
    refuse(totals, lines, lambda _: "this row looks like a total of other rows. Remove the totals.")


def named_totals(cells: NDArray[Any]) -> Bools:
    """The cells that say `Total`, or the like."""
    return np.array([bool(TOTAL.fullmatch(cell)) for cell in cells.tolist()], dtype=bool)
