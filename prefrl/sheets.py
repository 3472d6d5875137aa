"""Reads tables as people and spreadsheets save them, for plugins that take a file."""

import contextlib
import csv
import io
import itertools
import operator
import os
import re
import zipfile
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

import prefrl.limits as limits
from prefrl.base.arrays import Bools, Floats, Ints
from prefrl.base.errors import InputError, suggest
from prefrl.base.numerals import EITHER_WAY, read_numbers
from prefrl.base.text import heading_key

__all__ = ["Sheet", "heading_key", "read_bytes", "read_sheet", "refuse"]

_TEXT = np.dtypes.StringDType()
_LINES_SEARCHED = 200
_BLOCK_CELLS = 50_000
# An exported answer holds whole clips in one cell.
csv.field_size_limit(max(csv.field_size_limit(), 20_000_000))


@attrs.frozen(eq=False)
class Sheet:
    """`cells` is (rows, columns) of stripped text, and `lines` has each row's line in the file.

    Empty rows and comments are left out. `above` has the rows before the first, such as a title.
    In a `workbook`, a cell that holds a formula's error cannot be told from an empty one.
    """

    cells: NDArray[Any]
    lines: Ints
    above: tuple[tuple[str, ...], ...]
    delimiter: str
    workbook: bool = False

    def numbers(self, columns: Sequence[int], names: Sequence[str]) -> Floats:
        """(rows, len(columns)), with NaN for an empty cell. `names` says what each column holds.

        Cells may have decimal commas, groups of thousands, percentages and fractions. The cells
        that can be read only one way decide what `1,234` means, and if none does it is refused.
        """
        return read_numbers(self.cells, self.lines, self.delimiter, columns, names)


def refuse(faults: Bools, lines: Ints, why: Callable[[int], str]) -> None:
    """Raise an error about the first row that has a fault, if any does. `why` takes its index."""
    if faults.any():
        row = int(faults.argmax())
        raise InputError(f"At line {lines[row]}: {why(row)}")


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """The content of a file that is within prefrl's limits."""
    try:
        file = Path(path).expanduser()
        size = file.stat().st_size
        if not file.is_file():
            raise InputError("It is a folder or a device, not a file.")
        limits.require_at_most(size, limits.FILE_BYTES, "bytes")
        limits.require_memory(12 * size, "Reading it")
        return file.read_bytes()
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"There is no such file. Paths start from {Path.cwd()}.") from None
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"It cannot be read: {getattr(error, 'strerror', error)}.") from None


def source_of(given: str | os.PathLike[str]) -> tuple[str, dict[str, str]]:
    """The path in `FILE` or `FILE,sheet=NAME,encoding=NAME`, and the arguments for `read_sheet`."""
    path, *options = re.split(r",(sheet|encoding)=", os.fspath(given))
    return path, dict(zip(options[::2], options[1::2], strict=True))


def read_sheet(
    content: bytes,
    begins: Callable[[list[str]], bool],
    expected: str,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Sheet:
    """The table in `content`, from the first row that `begins` accepts.

    That row also decides the delimiter: tab, semicolon, bar, comma or spaces. `expected`
    describes it, for the message if there is none. Text is UTF-8, UTF-16 or Windows-1252, or else
    in `encoding`. In an .xlsx workbook, `sheet` says where to look.
    """
    if workbook := content.startswith(b"PK\3\4"):
        content = _worksheet(content, sheet, lambda head: _beginning(head, begins, expected))
    elif sheet is not None:
        raise InputError("It is text, and only an .xlsx workbook takes sheet=.")
    else:
        content = _decoded(content, encoding).encode(errors="replace")
    text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", newline="")
    head = list(itertools.islice(text, _LINES_SEARCHED))
    skipped, delimiter = _beginning(head, begins, expected)
    lines = array("q")
    blocks = list(_blocks(itertools.chain(head[skipped:], text), delimiter, skipped, lines))
    above = (tuple(_split(line, delimiter)) for line in head[:skipped])
    del content, text  # a file's bytes take as much room as its cells
    cells = np.concatenate(blocks)
    return Sheet(cells, np.array(lines), tuple(filter(any, above)), delimiter, workbook)


def _decoded(content: bytes, encoding: str | None) -> str:
    from bs4.dammit import UnicodeDammit

    if encoding is None:
        found = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"])
        if content and found.contains_replacement_characters:
            raise InputError("It is not UTF-8, UTF-16 or Windows-1252 text. Give its encoding=.")
        return found.unicode_markup or ""
    try:
        return content.decode(encoding)
    except (LookupError, UnicodeError) as error:
        raise InputError(f"It cannot be read with encoding={encoding}: {error}.") from None


def _worksheet(content: bytes, wanted: str | None, find: Callable[[list[str]], object]) -> bytes:
    """A workbook's sheet as text with tabs: the one that is named, or that has the table."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist())
        limits.require_at_most(unpacked, limits.FILE_BYTES, "unpacked bytes")
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [n for n in book.sheet_names if n.casefold() == (wanted or n).casefold()]
        if not names:
            raise InputError(
                f"It has no sheet {wanted!r}. {suggest(str(wanted), book.sheet_names)}"
            )
        pages = {n: book.get_sheet_by_name(n).to_python(skip_empty_area=False) for n in names}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"It cannot be read as an .xlsx workbook: {error}.") from None
    having = []
    for name, rows in pages.items():
        with contextlib.suppress(InputError):
            find(_tabbed(rows[:_LINES_SEARCHED]).splitlines())
            having.append(name)
    if len(having) > 1:
        raise InputError(
            f"The sheets {', '.join(map(repr, having))} each hold such a table. "
            "Pick one with sheet=."
        )
    return _tabbed(pages[(having or names)[0]]).encode()


def _tabbed(rows: list[list[Any]]) -> str:
    def written(cell: object) -> object:
        if not isinstance(cell, float):
            return cell
        text = repr(cell).removesuffix(".0")
        return text + ("0" if EITHER_WAY.fullmatch(text) else "")  # never to be taken for thousands

    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(map(written, row) for row in rows)
    return text.getvalue()


def _split(line: str, delimiter: str) -> list[str]:
    try:
        row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [cell.strip() for cell in row]


def _beginning(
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
                if (row and row[0][:1].isalnum()) or _has_data(row):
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
