"""Reads tables as people, spreadsheets and programs save them, for plugins that take a file."""

import difflib
import io
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

import prefrl.limits as limits
from prefrl.base.arrays import Bools, Floats, Ints
from prefrl.base.errors import InputError
from prefrl.base.numerals import CELL_ERROR, read_numbers
from prefrl.base.text import heading_key, tidy
from prefrl.sheets import delimited, formats

__all__ = [
    "Sheet",
    "codes",
    "column_named",
    "heading_key",
    "read_bytes",
    "read_sheet",
    "refuse",
    "tidy",
]

_CHUNK = 65_536


@attrs.frozen(eq=False)
class Sheet:
    """`cells` is (rows, columns) of stripped text, and `lines` has each row's line in the file.

    Empty rows and comments are left out. `above` has the rows before the first, such as a title.
    A workbook's cell that holds an error reads as, say, "#N/A in cell B7".
    """

    cells: NDArray[Any]
    lines: Ints
    above: tuple[tuple[str, ...], ...]
    delimiter: str

    def numbers(
        self, columns: Sequence[int], names: Sequence[str], missing: Collection[str] = ()
    ) -> Floats:
        """(rows, len(columns)), with NaN for a cell that is empty, or one of the `missing` texts.

        Cells may have decimal commas, groups of thousands, percentages and fractions. The cells
        that can be read only one way decide what `1,234` means, and if none does it is refused.
        `names` says what each column holds. Those of one name must agree on their unit.
        """
        return read_numbers(self.cells, self.lines, self.delimiter, columns, names, {"", *missing})

    def refuse_errors(self, columns: Iterable[int]) -> None:
        """Refuse a spreadsheet's error in these columns, which would otherwise pass for a name."""
        for cells in (self.cells[:, column] for column in columns):
            for row in np.flatnonzero(np.strings.startswith(cells, "#")):
                if CELL_ERROR.fullmatch(cells[row]):
                    raise InputError(
                        f"At line {self.lines[row]}: {cells[row]!r} is a formula's error, or one "
                        "that was never calculated. Mend it in the spreadsheet, and save again."
                    )


def refuse(faults: Bools, lines: Ints, why: Callable[[int], str]) -> None:
    """Raise an error about the first row that has a fault, if any does. `why` takes its index."""
    if faults.any():
        row = int(faults.argmax())
        raise InputError(f"At line {lines[row]}: {why(row)}")


def codes(columns: Sequence[NDArray[Any]]) -> tuple[list[str], list[Ints]]:
    """The different texts in order of appearance, and each column as positions among them."""
    seen: defaultdict[str, int] = defaultdict(itertools.count().__next__)
    coded = []
    for column in columns:
        blocks = (column[at : at + _CHUNK].tolist() for at in range(0, len(column), _CHUNK))
        texts = itertools.chain.from_iterable(blocks)
        coded.append(np.fromiter(map(seen.__getitem__, texts), np.int64, len(column)))
    return list(seen), coded


def column_named(header: list[str], name: str, what: str, kind: str = "column") -> int:
    """The position of the column that the user names for `what`, such as an outcome."""
    found = [at for at, cell in enumerate(header) if cell == name]
    found = found or [
        at for at, cell in enumerate(header) if heading_key(name) == heading_key(cell) != ""
    ]
    if len(found) > 1:
        same = " and ".join(repr(header[at]) for at in found[:2])
        raise InputError(f"The {what} {name!r} could be the {kind}s {same}. Rename one.")
    if not found:
        known = {heading_key(cell): cell for cell in header if cell}
        nearest = difflib.get_close_matches(heading_key(name), known, n=1)
        listed = ", ".join(map(repr, list(known.values())[:30]))
        advice = f"Did you mean {known[nearest[0]]!r}? " if nearest else ""
        raise InputError(f"It has no {kind} for the {what} {name!r}. {advice}It has {listed}.")
    return found[0]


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


def source_of(given: str | os.PathLike[str], *more: str) -> tuple[str, dict[str, str]]:
    """The path in `FILE,sheet=NAME,encoding=NAME`, and those options or any of `more`."""
    path, *options = re.split(rf", ?({'|'.join(['sheet', 'encoding', *more])})=", os.fspath(given))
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
    describes it, for the message if there is none. The encoding of text is detected, unless it is
    given. JSON holds a record for each row. In an .xlsx workbook, `sheet` says where to look.
    """
    true_lines = None
    if content.startswith(b"PK\3\4"):
        text = formats.worksheet(content, sheet, lambda h: delimited.beginning(h, begins, expected))
    elif sheet is not None:
        raise InputError("It is text, and only an .xlsx workbook takes sheet=.")
    elif formats.JSON.match(text := formats.decoded(content, encoding)):
        text, true_lines = formats.records(text)
    stream = io.BytesIO(text.encode(errors="replace"))
    del content, text  # a file's bytes take as much room as its cells
    with io.TextIOWrapper(stream, encoding="utf-8", newline="") as file:
        cells, lines, above, delimiter = delimited.read(file, begins, expected)
    return Sheet(cells, lines if true_lines is None else true_lines[lines - 1], above, delimiter)
