"""Finds the table in delimited text, and splits it into cells."""

import csv
import itertools
import operator
from array import array
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import prefrl.limits as limits
from prefrl.base.arrays import Bools, Ints
from prefrl.base.errors import InputError

LINES_SEARCHED = 200
_TEXT = np.dtypes.StringDType()
_BLOCK_CELLS = 50_000
# An exported answer holds whole clips in one cell.
csv.field_size_limit(max(csv.field_size_limit(), 20_000_000))


def read(
    text: Iterator[str], begins: Callable[[list[str]], bool], expected: str
) -> tuple[NDArray[Any], Ints, tuple[tuple[str, ...], ...], str]:
    """The fields of a `Sheet`."""
    head = list(itertools.islice(text, LINES_SEARCHED))
    skipped, delimiter = beginning(head, begins, expected)
    lines, body = array("q"), itertools.chain(head[skipped:], text)
    cells = np.concatenate(list(_blocks(body, delimiter, skipped, lines)))
    above = (tuple(_split(line, delimiter)) for line in head[:skipped])
    rows = ~comments if (comments := _commented_out(cells)).any() else slice(None)
    return cells[rows], np.array(lines)[rows], tuple(filter(any, above)), delimiter


def _commented_out(cells: NDArray[Any]) -> Bools:
    """The full rows that begin with "# ", unless that begins a name: one that is also in another
    column, or one such as "# 1" in a column that is not of numbers."""
    marked: Bools = np.strings.startswith(cells[:, 0], "# ")
    if marked.any():
        names = set(cells[:, 1:][np.strings.startswith(cells[:, 1:], "# ")].tolist())
        numeric = any(cell[:1].isdigit() for cell in cells[~marked, 0][-1:].tolist())
        firsts = cells[marked, 0].tolist()
        marked[marked] = [c not in names and (numeric or not c[2:3].isdigit()) for c in firsts]
    return marked


def _split(line: str, delimiter: str) -> list[str]:
    try:
        row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [cell.strip() for cell in row]


def beginning(
    head: list[str], begins: Callable[[list[str]], bool], expected: str
) -> tuple[int, str]:
    """How many lines precede the table, and its delimiter."""
    for delimiters in "\t;|,", " ":  # spaces come last, since they also part a title's words
        for (index, line), delimiter in itertools.product(enumerate(head), delimiters):
            row = _split(line, delimiter)
            if _has_data(row) and begins(row):
                return index, delimiter
    filled = [(number, line.strip()) for number, line in enumerate(head, 1) if line.strip()]
    if not filled:
        raise InputError(f"It is empty. Expected {expected}.")
    number, line = max(filled[:10], key=lambda item: min(sum(map(item[1].count, "\t;|,")), 2))
    raise InputError(f"Expected {expected}, but line {number} reads {line[:100]!r}.")


def _has_data(row: list[str]) -> bool:
    """It is no empty row, rule such as `---` or comment. `#1` and `#` may be cells of a table."""
    if not "".join(row).strip("-=:+ \t\xa0\x1a"):
        return False
    first = row[0]
    return not (first.startswith(("# ", "```")) or (first.startswith("#") and not any(row[1:])))


def _blocks(
    text: Iterable[str], delimiter: str, skipped: int, lines: "array[int]"
) -> Iterator[NDArray[Any]]:
    """The rows that have data, as wide as the first, and with their lines added to `lines`.

    They are packed a block at a time, since Python's strings are four times as large.
    """
    if delimiter == " ":
        text = ("\n" if line.lstrip().startswith("# ") else line for line in text)
    rest, width = iter(text), 0
    while block := list(itertools.islice(rest, _BLOCK_CELLS // width + 1 if width else 1)):
        joined = delimiter.join(block)
        if delimiter != " " and '"' not in joined and _all_full(block, delimiter, width):
            cells = joined.split(delimiter)
            lines.extend(range(skipped + 1, skipped + len(block) + 1))
            skipped += len(block)
        else:
            cells = []
            for line, last, row in _records(block, rest, delimiter, skipped):
                skipped = last
                full = width > 1 and len(row) == width and row[0][:1] == "#" and any(row[1:])
                if (row and row[0][:1].isalnum()) or full or _has_data(row):
                    width = width or len(row)
                    cells += row if len(row) == width else _fitted(row, width, line, delimiter)
                    lines.append(line)
        limits.require_at_most(len(lines), limits.TRANSITIONS, "rows")
        limits.require_memory(48 * len(lines) * width, "Its cells")
        if cells:
            yield np.array(list(map(str.strip, cells)), dtype=_TEXT).reshape(-1, width)
    if not lines:
        raise InputError("It has no rows.")


def _all_full(block: list[str], delimiter: str, width: int) -> bool:
    """Each line has `width` cells, and begins as no comment or rule does."""
    counts = set(map(str.count, block, itertools.repeat(delimiter)))
    return counts == {width - 1} and "".join([line[0] for line in block]).isalnum()


def _records(
    block: list[str], rest: Iterator[str], delimiter: str, skipped: int
) -> Iterator[tuple[int, int, list[str]]]:
    """The first line, last line and cells of each row that begins in `block`."""
    end = iter(["\n"])  # only an open quote reads this far
    more = itertools.chain(block, rest, end)
    reader, line = csv.reader(more, delimiter=delimiter, skipinitialspace=True), skipped + 1
    while reader.line_num < len(block):
        try:
            row = next(reader)
        except csv.Error as error:
            raise InputError(f"At line {line}: {error}. Is a quote left open?") from None
        if not operator.length_hint(end):
            raise InputError(f"At line {line}: a quote is opened and never closed.")
        yield line, skipped + reader.line_num, row
        line = skipped + reader.line_num + 1


def _fitted(row: list[str], width: int, line: int, delimiter: str) -> list[str]:
    if "".join(row[width:]).strip():
        raise InputError(
            f"At line {line}: there are {len(row)} cells, but the table has {width} columns. "
            f"A cell that holds {delimiter!r} needs quotes around it."
        )
    return row[:width] + [""] * (width - len(row))
