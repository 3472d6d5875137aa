"""Turns bytes, JSON and workbooks into delimited text."""

import contextlib
import csv
import io
import json
import posixpath
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from xml.etree import ElementTree

import numpy as np

import prefrl.limits as limits
from prefrl.base.arrays import Ints
from prefrl.base.errors import InputError, suggest
from prefrl.base.numerals import EITHER_WAY
from prefrl.sheets.delimited import LINES_SEARCHED

JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
# Other Latin code pages are left out: a few accents cannot tell them from Windows-1252.
_DETECTED = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "cp1253", "cp1255", "cp1256", "gb18030", "big5", "cp932"),
)
_BETWEEN_RECORDS = re.compile(r"[\s,\[\]]*")


def decoded(content: bytes, encoding: str | None) -> str:
    """Text in this `encoding`, or else in the one that it seems to have."""
    import chardet

    if encoding is None:
        found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_DETECTED)
        encoding = found["encoding"]
    try:
        return content.decode(encoding or "utf-8").removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"It cannot be read as text with encoding={encoding or 'utf-8'}: {error}."
        ) from None


def records(text: str) -> tuple[str, Ints]:
    """An array of objects, or an object on each line, as a table. And the line of each row."""
    found, lines, decoder = [], [1], json.JSONDecoder()
    begin = end = 0
    while (at := _BETWEEN_RECORDS.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        lines.append(lines[-1] + text.count("\n", begin, at))
        try:
            begin, (record, end) = at, decoder.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            raise InputError(f"It is not valid JSON: {error}.") from None
        if not isinstance(record, dict):
            raise InputError(f"At line {lines[-1]}: expected a JSON object for each row.")
        found.append(record)
    if len(found) == 1:
        found = _unwrapped(found[0])
        lines = [1] * (len(found) + 1)
    keys = list(dict.fromkeys(key for record in found for key in record))
    limits.require_memory(64 * len(keys) * len(found), "Its cells")
    rows = [keys, *([record.get(key) for key in keys] for record in found)]
    return _tabbed(rows), np.array(lines)


def _unwrapped(whole: dict[str, Any]) -> list[dict[str, Any]]:
    """The records in one object: under one of its keys, or by column, as pandas writes them."""
    lists = [part for part in whole.values() if isinstance(part, list) and part]
    if len(lists) == 1 and all(isinstance(record, dict) for record in lists[0]):
        return lists[0]
    if all(isinstance(column, dict) for column in whole.values()):
        rows = dict.fromkeys(row for column in whole.values() for row in column)
        return [{key: column.get(row) for key, column in whole.items()} for row in rows]
    return [whole]


def worksheet(content: bytes, wanted: str | None, find: Callable[[list[str]], object]) -> str:
    """A workbook's sheet: the one that is named, or the visible one in which `find` succeeds."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        unpacked = sum(part.file_size for part in archive.infolist())
        limits.require_at_most(unpacked, limits.FILE_BYTES, "unpacked bytes")
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if wanted is not None:
            names = [name for name in book.sheet_names if name.casefold() == wanted.casefold()]
        if not names:
            advice = suggest(str(wanted), book.sheet_names)
            raise InputError(f"It has no sheet {wanted or 'that is visible'!r}. {advice}")
        pages = {name: book.get_sheet_by_name(name, load_merged_cells=True) for name in names}
        having = []
        for name, page in pages.items():
            with contextlib.suppress(InputError):
                find(_tabbed(page.to_python(False, LINES_SEARCHED)).splitlines())
                having.append(name)
        if len(having) > 1:
            listed = ", ".join(map(repr, having))
            raise InputError(f"The sheets {listed} each hold such a table. Pick one with sheet=.")
        name = (having or names)[0]
        return _tabbed(_cells(pages[name], _uncalculated(archive, name)))
    except (CalamineError, zipfile.BadZipFile, ElementTree.ParseError, KeyError) as error:
        raise InputError(f"It cannot be read as an .xlsx workbook: {error}.") from None


def _cells(page: Any, uncalculated: Iterable[str]) -> list[list[Any]]:
    """Its rows, with each error in words, and the value of merged cells in all of them."""
    from python_calamine import CellError

    rows: list[list[Any]] = page.to_python(skip_empty_area=False, preserve_errors=True)
    letters, broken = list(map(_letters, range(len(rows[0]) if rows else 0))), set(uncalculated)
    for number, row in enumerate(rows, 1):
        for at, cell in enumerate(row):
            if isinstance(cell, CellError):
                row[at] = f"{cell.value} in cell {letters[at]}{number}"
            elif cell == "" and f"{letters[at]}{number}" in broken:
                row[at] = f"#UNCALCULATED! in cell {letters[at]}{number}"
    for (top, left), (bottom, right) in page.merged_cell_ranges:
        for row in rows[top : bottom + 1]:
            is_title = top == bottom and row.count("") == len(row) - 1
            if left < len(row) and not is_title:
                row[left : right + 1] = [rows[top][left]] * len(row[left : right + 1])
    return rows


def _letters(column: int) -> str:
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def _uncalculated(archive: zipfile.ZipFile, name: str) -> Iterator[str]:
    """The cells with a formula and no stored value, as programs write them. calamine sees none."""
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    link = {sheet.get("name"): set(sheet.attrib.values()) for sheet in sheets}[name]
    for part in ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels")):
        if part.get("Id") in link:
            xml = archive.read(posixpath.join("xl", part.attrib["Target"]).lstrip("/"))
            for _, cell in ElementTree.iterparse(io.BytesIO(xml)) if b"f>" in xml else ():
                if cell.tag.endswith("}c"):
                    if cell.find("{*}f") is not None and cell.get("t") != "str":
                        yield cell.get("r", "")
                    cell.clear()


def _tabbed(rows: Iterable[Iterable[Any]]) -> str:
    """A line for each row."""

    def written(cell: object) -> object:
        if isinstance(cell, float):
            text = repr(cell).removesuffix(".0").replace("nan", "")
            return text + "0" if EITHER_WAY.fullmatch(text) else text  # not taken for thousands
        if isinstance(cell, dict | list):
            return json.dumps(cell, ensure_ascii=False)
        return cell.replace("\r", " ").replace("\n", " ") if isinstance(cell, str) else cell

    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(map(written, row) for row in rows)
    return text.getvalue()
