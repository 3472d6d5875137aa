"""An oracle given by a file of win probabilities, as in the dueling-bandit literature."""

import hashlib
import os
import re
import unicodedata
from pathlib import Path
from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from prefrl import Answer, Batch, Floats, InputError, Shape, limits, parameter
from prefrl.sheets import Sheet, read_bytes, read_sheet

NUMBER = re.compile(r"['=]?[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?\s?(%|/\s?\d+)?")
NO_VALUE = ("", "-", "–", "—", "x", "na", "n/a", "nan")
ROUNDING = 0.0101  # two entries, each rounded to a hundredth


@attrs.frozen
class Matrix:
    """Judges first actions by a file of win probabilities, and ignores all rewards.

    Row i, column j is the chance that action i beats action j. A batch wins with the mean
    chance over all pairs of trajectories.
    """

    path: str | os.PathLike[str] = parameter(help="A square table.")
    sheet: str | None = parameter(None, "The sheet of an .xlsx workbook that holds it.")
    encoding: str | None = parameter(None, "The encoding of a text file, if it is misread.")
    _table: tuple[Floats, list[str]] = attrs.field(init=False, eq=False, repr=False)

    ignores_rewards: ClassVar[bool] = True

    @_table.default
    def _read(self) -> tuple[Floats, list[str]]:
        try:
            content = read_bytes(self.path)
            expected = "rows of win probabilities"
            return _win_chances(read_sheet(content, _begins, expected, self.sheet, self.encoding))
        except InputError as error:
            raise InputError(f"{os.fspath(self.path)}: {error}") from None

    @property
    def _wins(self) -> Floats:
        return self._table[0]

    @classmethod
    def example(cls) -> "Matrix":
        return cls(Path(__file__).with_name("example.txt"))

    def fingerprint(self) -> str:
        """A hash of the probabilities, so that a study notices when the file has changed."""
        return hashlib.sha256(self._wins.tobytes()).hexdigest()

    def validate(self, shape: Shape) -> None:
        """Refuse an environment that has not one action for each row, in the rows' order."""
        if shape.continuous:
            raise InputError(
                "The oracle matrix judges the first action of a problem with finitely many states, "
                "and this problem is continuous. Use an oracle such as bt, or a bandit."
            )
        if (arms := len(self._wins)) != shape.actions:
            raise InputError(
                f"{os.fspath(self.path)} compares {arms} actions, but the environment has "
                f"{shape.actions}. Use one of the same size, such as bandit:arms={arms}."
            )
        ours, theirs = ([n.casefold() for n in ns] for ns in (self._table[1], shape.labels.actions))
        if ours != theirs and sorted(ours) == sorted(theirs):
            raise InputError(
                f"{os.fspath(self.path)} lists the environment's actions in another order. Put its "
                f"rows and columns in this one: {', '.join(shape.labels.actions)[:200]}."
            )

    def compare(self, first: Batch, second: Batch, rng: Generator) -> Answer:
        ours, theirs = ([t.actions[0] for t in batch if len(t)] for batch in (first, second))
        if not ours or not theirs:
            return Answer.SKIP
        left, right = (np.bincount(side, minlength=len(self._wins)) for side in (ours, theirs))
        chance = left @ self._wins @ right / (len(ours) * len(theirs))
        return Answer.FIRST if rng.random() < chance else Answer.SECOND


def _is_number(cell: str) -> bool:
    return NUMBER.fullmatch(unicodedata.normalize("NFKC", cell[:100])) is not None


def _is_value(cell: str) -> bool:
    return cell.lower() in NO_VALUE or _is_number(cell)


def _begins(row: list[str]) -> bool:
    """A name and values, or enough fractions that a bad cell or a remark is to be named later."""
    numbers = list(filter(_is_number, row))
    fractions = sum(not cell.isdigit() for cell in numbers)
    if len(row) > 1 and all(map(_is_value, row[1:])):
        return len(numbers) > 1 or fractions > 0  # "Table 1" is a title
    return fractions > 1 and sum(map(_is_value, row)) >= len(row) - 2


def _win_chances(sheet: Sheet) -> tuple[Floats, list[str]]:
    """The probabilities, and the names of their rows if they have any."""
    sheet, names = _without_names(sheet)
    rows, columns = sheet.cells.shape
    if rows != columns:
        raise InputError(
            f"Lines {sheet.lines[0]} to {sheet.lines[-1]} have {rows} rows of {columns} win "
            "probabilities, but each action needs one row and one column. Remove any totals."
        )
    limits.require_at_most(rows, limits.ACTIONS, "actions")
    cells = sheet.cells[:, _column_order(sheet, names)]
    cells[np.isin(np.strings.lower(cells), NO_VALUE)] = ""
    wins = attrs.evolve(sheet, cells=cells).numbers(range(rows), ["win probability"] * rows)
    np.fill_diagonal(wins, np.where(np.isnan(wins.diagonal()), 0.5, wins.diagonal()))
    wins = np.where(np.isnan(wins), 1 - wins.T, wins)  # one triangle says it all

    def place(row: int, column: int) -> str:
        arms = (names[arm] if names else int(arm) for arm in (row, column))
        return "At line {}: the chance that {!r} beats {!r}".format(sheet.lines[row], *arms)

    if len(faults := np.argwhere(np.isnan(wins))):
        i, j = faults[0]
        raise InputError(f"{place(i, j)} is missing, and so is the reverse.")
    if len(faults := np.argwhere((wins < 0) | (wins > 1))):
        i, j = faults[0]
        raise InputError(f"{place(i, j)} is {wins[i, j]:g}, but must be from 0 to 1 or have a %.")
    if len(faults := np.argwhere(np.abs(wins + wins.T - 1) > ROUNDING)):
        i, j = faults[0]
        reverse = f"and the reverse at line {sheet.lines[j]} is {wins[j, i]:g}, but they must sum"
        advice = "but must be 0.5 or empty" if i == j else f"{reverse} to 1"
        raise InputError(f"{place(i, j)} is {wins[i, j]:g}, {advice}.")
    return np.ascontiguousarray(np.round((wins + 1 - wins.T) / 2, 12)), names


def _without_names(sheet: Sheet) -> tuple[Sheet, list[str]]:
    """The probabilities alone, and the names of the rows. Names may be numbers, as from pandas."""
    lines, whole = sheet.lines, sheet.cells
    words = [at for at, column in enumerate(whole.T) if _is_text(column.tolist())]
    names = whole[:, words[0]].tolist() if words else []
    whole = np.delete(whole, words, axis=1)
    filled = np.flatnonzero((whole != "").any(axis=0))
    cells = whole[:, filled[0] : filled[-1] + 1] if filled.size else whole[:, :0]
    if cells.size:
        top, side = cells[0].tolist(), cells[:, 0].tolist()
        if _counts(top[1:]) and side[1:] == top[1:]:
            cells, lines, names = cells[1:, 1:], lines[1:], side[1:]
        elif _counts(top) and len(side) == len(top) + 1:
            cells, lines, names = cells[1:], lines[1:], names[1:]
        elif _counts(side) and len(top) == len(side) + 1:
            cells, names = cells[:, 1:], names or side
        elif len(top) < len(side) == whole.shape[1]:  # a triangle leaves one column empty
            cells = whole
    return attrs.evolve(sheet, cells=cells, lines=lines), names


def _is_text(column: list[str]) -> bool:
    """It holds more words than numbers."""
    return sum(not _is_value(cell) for cell in column) > sum(map(_is_number, column))


def _counts(cells: list[str]) -> bool:
    """They are different whole numbers, as no row of probabilities with its 0.5 is."""
    return len(cells) > 1 and all(map(str.isdigit, cells)) and len(set(cells)) == len(cells)


def _column_order(sheet: Sheet, names: list[str]) -> list[int]:
    """Follows the names of the rows, if the columns have the same ones."""
    headings = [cell for cell in (sheet.above or [()])[-1] if cell in names]
    if names and len(set(names)) == len(names) and sorted(headings) == sorted(names):
        return [headings.index(name) for name in names]
    return list(range(len(sheet.cells)))
