"""Numbers as people and spreadsheets write them."""

import functools
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prefrl.base.arrays import Floats, Ints
from prefrl.base.errors import InputError

_PIECE_ROWS = 4096
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_SPELLINGS = str.maketrans("−–⁄’٫٪", "--/'.%", "$€£¥₹")
EITHER_WAY = re.compile(r"\D*[1-9]\d{0,2}[.,]\d{3}\D*")  # 1,234 is a thousand or about one
_WRITTEN = {
    mark: re.compile(
        rf"(?=[+-]?[{mark}]?\d)"
        rf"([+-]?(?:\d*|[1-9]\d{{0,2}}(?:[{group}' ]\d{{2,3}})*[{group}' ]\d{{3}}))"
        rf"(?:[{mark}](\d*))?([eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
CELL_ERROR = re.compile(r"#(N/A|DIV/0!|NAME\?|[A-ZÜ¡_]+!)( in cell \w+)?|#\S+ in cell \w+")
_UNIT = re.compile("[$€£¥₹%]")
_ACCOUNTING_ZERO = re.compile(r"[$€£¥₹]\s*[-–−]\s*|[-–−]\s*[$€£¥₹]")


def figure(value: float, digits: int = 3) -> str:
    """Such as 1,250, 0.33 or 0.000035, and 3.2 × 10³⁰ for what is too long to read.

    Anything below a millionth of a millionth is taken for the rounding error of 0.
    """
    if not math.isfinite(value):
        return "unknown" if math.isnan(value) else "infinite" if value > 0 else "-infinite"
    if abs(value) < 1e-12:
        return "0"
    if abs(value) >= 1e15:
        leading, power = f"{value:.{min(digits, 3) - 1}e}".split("e")
        return f"{float(leading):g} × 10{str(int(power)).translate(_SUPERSCRIPTS)}"
    rounded = float(f"{value:.{digits}g}")
    if abs(rounded) >= 10 ** (digits - 1):
        return f"{value:,.0f}"
    return f"{Decimal(repr(rounded)).normalize():,f}"


def percent(share: float, decimals: int = 0) -> str:
    """Such as 35%, or <1% and >99%: it is 0% or 100% only if the share is, but for rounding."""
    least = 10.0 ** -(decimals + 2)
    if 1e-12 < share < least / 2:
        return f"<{least:.{decimals}%}"
    if 1 - least < share < 1 - 1e-12:
        return f">{1 - least:.{decimals}%}"
    return f"{share:z,.{decimals}%}"


def duration(seconds: float) -> str:
    """Such as 0.04 s, 75 s, 9 min or 2.5 h."""
    size, unit = (1, "s") if seconds < 120 else (60, "min") if seconds < 7200 else (3600, "h")
    return f"{figure(seconds / size, 2)} {unit}"


def counted(count: int, plural: str) -> str:
    """Such as "1 query" or "1,200 ties"."""
    singular = "query" if plural == "queries" else plural.removesuffix("s")
    return f"{figure(count)} {singular if count == 1 else plural}"


def read_numbers(
    cells: NDArray[Any],
    lines: Ints,
    delimiter: str,
    columns: Sequence[int],
    names: Sequence[str],
    missing: set[str],
) -> Floats:
    """See `Sheet.numbers`."""
    marks = _decimal_marks(cells, columns, delimiter)
    foreign = set(".,") - marks if len(marks) == 1 else set(".,")
    parse = functools.lru_cache(2**16)(lambda text: _number(text, marks, foreign))
    values = np.full((len(cells), len(columns)), np.nan)
    units: dict[str, dict[str, str]] = {name: {} for name in names}  # with a cell that has each
    for rows, column, texts in _pieces(cells, columns):
        filled, seen = np.arange(rows.start, rows.start + len(texts)), units[names[column]]
        if not missing.isdisjoint(texts):
            filled = filled[[text not in missing for text in texts]]
            texts = [text for text in texts if text not in missing]
        if (plain := _plain_numbers(texts, foreign)) is not None:
            values[filled, column] = plain
            if len(large := np.flatnonzero(np.abs(values[filled, column]) > 1)):
                seen.setdefault("", f"{texts[large[0]]!r} at line {lines[filled[large[0]]]}")
            continue
        for row, text in zip(filled.tolist(), texts, strict=True):
            try:
                values[row, column] = value = parse(text)
            except ValueError as error:
                raise InputError(
                    f"At line {lines[row]}: the {names[column]} {text[:60]!r} {error}."
                ) from None
            unit = sign[0] if (sign := _UNIT.search(text)) else ""
            if unit not in seen and (unit or abs(value) > 1):
                seen[unit] = f"{text!r} at line {lines[row]}"
    for name, seen in units.items():
        # A plain number may stand beside a currency. Beside percentages, only a share may.
        if len(cases := [case for unit, case in seen.items() if unit or "%" in seen]) > 1:
            raise InputError(f"The {name} has two units: {cases[0]}, and {cases[1]}. Use one.")
    return values


def _pieces(cells: NDArray[Any], columns: Sequence[int]) -> Iterator[tuple[slice, int, list[str]]]:
    """Runs of rows, a position in `columns`, and the text there."""
    for begin in range(0, len(cells), _PIECE_ROWS):
        rows = slice(begin, begin + _PIECE_ROWS)
        for position, column in enumerate(columns):
            yield rows, position, cells[rows, column].tolist()


def _decimal_marks(cells: NDArray[Any], columns: Sequence[int], delimiter: str) -> set[str]:
    """The marks that some cell uses for decimals beyond doubt.

    Where neither a cell's comma nor a semicolon between cells says otherwise, it is the point.
    """
    marks: set[str] = set()
    commas = False
    for _, _, texts in _pieces(cells, columns):
        joined = "".join(texts)
        commas |= "," in joined
        for mark in {".", ","} - marks:
            if mark in joined and any(_is_decimal(mark, text) for text in texts):
                marks.add(mark)
    return marks if marks or commas or delimiter == ";" else {"."}


def _is_decimal(mark: str, text: str) -> bool:
    last = text.count(mark) == 1 and max(text.rfind("."), text.rfind(",")) == text.find(mark)
    return last and not EITHER_WAY.fullmatch(text)


def _plain_numbers(texts: list[str], foreign: set[str]) -> list[float] | None:
    """The quick way, if every cell is a finite number without any of the `foreign` marks."""
    joined = "\0".join(texts)
    if any(mark in joined for mark in foreign):
        return None
    pointed = joined.replace(",", ".").split("\0") if "," in joined else texts
    try:
        values = list(map(float, pointed))
    except ValueError:
        return None
    return values if len(values) == len(texts) and math.isfinite(sum(values)) else None


def _number(text: str, marks: set[str], foreign: set[str]) -> float:
    """Raises a ValueError that completes the sentence "the cell ..."."""
    if CELL_ERROR.fullmatch(text):
        raise ValueError("is a formula's error, or one that was never calculated")
    if plain := _plain_numbers([text.removesuffix("%")], foreign):
        return plain[0] / 100 if text.endswith("%") else plain[0]
    if _ACCOUNTING_ZERO.fullmatch(text):
        return 0.0
    if len(text) > 400:
        raise ValueError("is too long for a number")
    text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", text)
    text = unicodedata.normalize("NFKC", text).translate(_SPELLINGS).strip().lstrip("'=")
    sign = 1.0
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        sign, text = -1.0, text[1:-1]
    elif text.startswith("-"):
        sign, text = -1.0, text[1:]
    elif text.endswith("-"):
        sign, text = -1.0, text[:-1]
    if sign < 0 and "-" in text.lstrip()[:1]:
        raise ValueError("has two minus signs")
    if text.endswith("%"):
        value = _decimal(text[:-1], marks) / 100
    elif "/" in text:
        mixed = re.fullmatch(r"(\d+) +(\d+/\d+)", text)
        whole, fraction = mixed.groups() if mixed else ("0", text)
        top, bottom = (_decimal(part, marks) for part in fraction.split("/", 1))
        if not bottom:
            raise ValueError("divides by zero")
        value = float(whole) + top / bottom
    else:
        value = _decimal(text, marks)
    if not math.isfinite(value):
        raise ValueError("is too large")
    return sign * value


def _decimal(text: str, marks: set[str]) -> float:
    text = text.strip()
    readings = {
        mark: float(re.sub(r"[.,' ]", "", match[1]) + "." + (match[2] or "") + (match[3] or ""))
        for mark, pattern in _WRITTEN.items()
        if (match := pattern.fullmatch(text))
    }
    if not readings:
        raise ValueError("is not a number. Write it like 0.25, 25% or 1/4")
    if len(set(readings.values())) == 1:
        return readings.popitem()[1]
    if len(marks) != 1:
        plain = re.sub("[.,]", "", text)
        raise ValueError(f"could be thousands or decimals. Write {plain} or {text}0")
    return readings[min(marks)]
