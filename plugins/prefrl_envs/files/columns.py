"""What tables of transitions and logs share: columns by meaning, outcomes and attributes."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import attrs
import numpy as np
from numpy.typing import NDArray

from prefrl import Bools, Floats, InputError, Ints, Labels, limits
from prefrl.sheets import (
    Sheet,
    codes,
    column_named,
    heading_key,
    read_bytes,
    read_sheet,
    refuse,
    tidy,
)
from prefrl_envs.files import header
from prefrl_envs.files.naming import Naming

TRUTHS = {"true": True, "yes": True, "1": True, "1.0": True, "x": True}
TRUTHS |= {"false": False, "no": False, "0": False, "0.0": False, "": False}
SAMPLE = 1000  # rows that tell what an unused column holds
UNDESCRIBED = "none"


class Source(Protocol):
    """The parameters of an environment that reads a table."""

    @property
    def path(self) -> str | os.PathLike[str]: ...
    @property
    def outcomes(self) -> Sequence[str]: ...
    @property
    def attributes(self) -> Sequence[str]: ...
    @property
    def sheet(self) -> str | None: ...
    @property
    def encoding(self) -> str | None: ...


class Columns:
    """The rows of a table. `remarks` gathers what is valid, but probably not meant."""

    def __init__(self, source: Source, form: header.Form) -> None:
        sheet = _sheet(source, form)
        self.headings: list[str] = sheet.cells[0].tolist()
        limits.require_at_most(len(source.outcomes), limits.OUTCOMES, "outcomes")
        names = Labels().meaning(source.outcomes).outcomes
        self._outcomes = {
            written: column_named(self.headings, name, "outcome")
            for written, name in zip(source.outcomes, names, strict=True)
        }
        self._attributes = {
            n: column_named(self.headings, n, "attribute") for n in source.attributes
        }
        taken = [*self._outcomes.values(), *self._attributes.values()]
        self.at = form.find(self.headings, sheet.lines[0], taken)
        self.sheet = _body(sheet, self.at, form)
        used = {*taken, *self.at.values()}
        self.sheet.refuse_errors(used)
        advice = dict(self._unused(used)) | dict(form.doubts(self.headings, self.at, used))
        self.remarks = [
            f"The column {self.headings[at]!r} is ignored. {words}" for at, words in advice.items()
        ]
        self._numbers: dict[int, Floats] = {}

    @property
    def lines(self) -> Ints:
        """Each row's line in the file."""
        return self.sheet.lines

    def text(self, column: str) -> NDArray[Any]:
        """A column's cells, which are empty if the table lacks it."""
        if column not in self.at:
            return np.broadcast_to(np.array("", self.sheet.cells.dtype), len(self.lines))
        return self.sheet.cells[:, self.at[column]]

    def describes(self) -> Bools:
        """The rows that have a value of some attribute."""
        filled = [self.sheet.cells[:, at] != "" for at in self._attributes.values()]
        return np.asarray(np.any([np.zeros(len(self.lines), bool), *filled], axis=0))

    def require(self, column: str, rows: Bools, advice: str) -> None:
        """Refuse an empty cell in any of `rows`."""
        why = (
            f"the {column} is missing. Every row needs its own {advice}, parted by "
            f"{self.sheet.delimiter!r}. Remove totals, and begin notes with '# '."
        )
        refuse((self.text(column) == "") & rows, self.lines, lambda _: why)

    def numbers(self, *columns: str) -> dict[str, Floats]:
        """Those of these columns that the table has, with NaN for an empty cell.

        Outcomes and attributes are read with them, so that all agree on what `1,250` means.
        """
        wanted = {self.at[column]: column for column in columns if column in self.at}
        wanted |= {at: self.headings[at] for at, name in wanted.items() if " " in name}
        cells = self.sheet.cells
        for at in self._outcomes.values():
            if _are_truths(cells[:, at]):
                self._numbers[at] = self._truths(at).astype(float)
            else:
                wanted.setdefault(at, self.headings[at])
        for at in self._attributes.values():
            if _are_numbers(cells[:, at]):
                wanted.setdefault(at, self.headings[at])
        values = self.sheet.numbers(list(wanted), list(wanted.values()))
        self._numbers |= dict(zip(wanted, values.T, strict=True))
        return {column: self._numbers[self.at[column]] for column in columns if column in self.at}

    def truths(self, column: str) -> Bools:
        """A column of yes and no, which is all no if the table lacks it."""
        at = self.at.get(column)
        return np.zeros(len(self.lines), bool) if at is None else self._truths(at)

    def _truths(self, at: int) -> Bools:
        cells, (indices,) = codes([self.sheet.cells[:, at]])
        unknown = np.array([cell.lower() not in TRUTHS for cell in cells])[indices]
        why = f"{self.headings[at]} must be true or false, not"
        refuse(unknown, self.lines, lambda row: f"{why} {cells[indices[row]][:60]!r}.")
        return np.array([TRUTHS[cell.lower()] for cell in cells])[indices]

    def amounts(self, rows: Bools) -> tuple[Floats | None, dict[str, Floats]]:
        """After `numbers`: the rewards, unless `rows` state none, and the outcomes."""
        reward = self._numbers.get(self.at.get("reward", -1))
        if reward is not None:
            reward = None if np.isnan(reward[rows]).all() else self._filled(reward, rows, "rewards")
        return reward, {
            written: self._filled(self._numbers[at], rows, f"cells of {self.headings[at]!r}")
            for written, at in self._outcomes.items()
        }

    def _filled(self, values: Floats, rows: Bools, what: str) -> Floats:
        if (blank := self.lines[rows & np.isnan(values)]).size:
            self.remarks.append(
                f"Empty {what} count as 0. The first of {blank.size} is at line {blank[0]}."
            )
        return np.asarray(np.nan_to_num(values) + 0.0)  # so that -0 is 0

    def attributes(
        self, states: Naming, rows: Ints | Bools, of_rows: Ints, notes: Bools
    ) -> dict[str, list[Any]]:
        """After `numbers`: each attribute's value for each state.

        `of_rows` has the state of each of `rows`. The `notes` are rows that only describe one.
        """
        if not self._attributes:
            return {}
        state, acts = np.full(len(notes), -1), self.text("action") != ""
        state[rows] = of_rows
        for row in np.flatnonzero(notes):
            if (index := states.find(name := self.text("state")[row])) is None:
                raise InputError(
                    f"At line {self.lines[row]}: this row describes the state {name[:60]!r}, which "
                    "no other row has. Check its spelling, or remove the row."
                )
            state[row] = index
        return {
            name: self._attribute(name, at, states, state, acts)
            for name, at in self._attributes.items()
        }

    def _attribute(self, name: str, at: int, states: Naming, state: Ints, acts: Bools) -> list[Any]:
        cells, words = self.sheet.cells[:, at], None
        values: Any = self._numbers.get(at)
        if values is None:
            written, (indices,) = codes([cells])
            words, merged = np.unique(list(map(tidy, written)), return_inverse=True)
            values = merged[indices]
        rows = np.flatnonzero((cells != "") & (state >= 0))
        first = np.full(states.count, -1)
        described, earliest = np.unique(state[rows], return_index=True)
        first[described] = rows[earliest]
        if len(faults := rows[values[rows] != values[first[state[rows]]]]):
            row = faults[0]
            other = first[state[row]]
            raise InputError(
                f"At line {self.lines[row]}: the state {states.name(state[row])!r} has the {name} "
                f"{cells[row][:60]!r}, but at line {self.lines[other]} it has {cells[other][:60]!r}"
                ". An attribute describes a row's state, so it has one value for each. If it "
                "tells what happens in a step, list it in outcomes."
            )
        why = f"has no {name}. Fill it in on one of its rows."
        bare = acts & (first[state] < 0)
        refuse(bare, self.lines, lambda row: f"the state {states.name(state[row])!r} {why}")
        if words is not None:
            return list(np.where(first < 0, UNDESCRIBED, words[values[first]]).tolist())
        # A state that no row describes should stand out in nothing, so it gets the middle value.
        middle = np.quantile(values[first[described]], 0.5, method="lower")
        numbers = np.where(first < 0, middle, values[first]).tolist()
        return list(map(int, numbers) if all(map(float.is_integer, numbers)) else numbers)

    def _unused(self, used: set[int]) -> Iterator[tuple[int, str]]:
        """The other columns of numbers, each with the way to use it."""
        sample = self.sheet.cells[:SAMPLE]
        state = self.text("state")[:SAMPLE].tolist()
        for at, heading in enumerate(self.headings):
            cells, name = sample[:, at], heading_key(heading)
            counts_rows = re.fullmatch(r"|id|index|row|no|unnamed\d+", name)
            if at in used or counts_rows or not _are_numbers(cells):
                continue
            plain = re.sub(r"\s*(\(.*\)|\[.*\])|[,=()\[\]\"']", "", heading[:60])
            if name in ("cost", "costs"):
                rest = "" if "reward" in self.at else ", or negate it and head it 'reward'"
                yield at, f"To use it, give outcomes=[{plain}:-]{rest}."
            elif "state" not in self.at:
                yield at, "To use it, add it to observations or to outcomes."
            elif len(set(zip(state, cells.tolist(), strict=True))) == len(set(state)):
                yield at, f"To use it, give attributes=[{plain}], or outcomes=[{plain}]."
            else:
                yield at, f"To use it, give outcomes=[{plain}], with :- if less is better or :+."


def _sheet(source: Source, form: header.Form) -> Sheet:
    def read(lacking: int) -> Sheet:
        return read_sheet(
            read_bytes(source.path),
            lambda row: form.lacks(row) <= lacking or bool(lacking and form.mistaken(row)),
            form.expected,
            source.sheet,
            source.encoding,
        )

    try:
        return read(0)
    except InputError:  # it will fail again, but can say more about a header that is nearly right
        return read(1)


def _body(sheet: Sheet, columns: dict[str, int], form: header.Form) -> Sheet:
    """Without the header, its repeats in joined files, and rows that hold only a side note."""
    required = [sheet.cells[:, columns[name]] for name in form.required]
    keep = np.any([column != column[0] for column in required], axis=0)
    keep &= np.any([sheet.cells[:, at] != "" for at in columns.values()], axis=0)
    rows = slice(1, None) if keep[1:].all() else keep  # a slice spares a copy
    return attrs.evolve(sheet, cells=sheet.cells[rows], lines=sheet.lines[rows])


def _are_truths(cells: NDArray[Any]) -> bool:
    """Its first entry is a word such as `yes`."""
    first = next(filter(None, cells), "")
    return bool(first.isalpha() and first.lower() in TRUTHS)


def _are_numbers(cells: NDArray[Any]) -> bool:
    """Some cells are filled, and all of these are numbers with one decimal mark or the other."""
    distinct = list(set(cells.tolist()) - {""})
    for half in ("0.5", "0,5") if distinct else ():
        column = np.array([half, *distinct], dtype=cells.dtype)[:, None]
        with contextlib.suppress(InputError):
            Sheet(column, np.arange(len(column)), (), "\t").numbers([0], [""])
            return True
    return False
