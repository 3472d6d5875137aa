"""Dates and times as exports write them, in seconds."""

import datetime
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from dateutil import parser
from numpy.typing import NDArray

from prefrl import Floats, InputError, Ints
from prefrl.sheets import codes, refuse

CLOCK = re.compile(r"(?<=\d):(\d\d)(?::(\d\d(?:[.,]\d+)?))?")
NUMERIC_DATE = re.compile(r"(?<![\d:./-])(\d\d?)[./-] ?(\d\d?)[./-] ?(\d{4}|\d\d)(?![\d:])")
WEEK = re.compile(r"\d{4}-?W\d\d(-?\d)?")
NO_DATE = datetime.datetime(1904, 1, 1)  # what a text leaves out is taken from here


def seconds(cells: NDArray[Any], lines: Ints, heading: str, order: str | None) -> Floats:
    """`order` is that of the day, month and year in a date such as 01/02/03, if the user gave it.

    Parsing is slow, so minutes and seconds are set aside, and each hour is parsed once.
    """
    written, (of_rows,) = codes([cells])
    hours, rests = [], np.zeros(len(written))
    for at, text in enumerate(written):
        if clock := CLOCK.search(text):
            rests[at] = 60 * int(clock[1]) + float((clock[2] or "0").replace(",", "."))
            text = f"{text[: clock.start()]}:00{text[clock.end() :]}"
        hours.append(text)
    distinct, (of_written,) = codes([np.array(hours, cells.dtype)])
    order = order or _order(distinct, heading)
    parsed = np.array([_parsed(text, order) for text in distinct])
    values = (parsed[of_written] + rests)[of_rows]
    advice = "Write it like 2025-03-31 14:30, and remove rows of totals."
    refuse(
        np.isnan(values), lines, lambda r: f"the {heading} {cells[r][:60]!r} is no date. {advice}"
    )
    return np.asarray(values)


def _order(texts: Sequence[str], heading: str) -> str:
    """The one order in which all the dates that are written as three numbers make sense."""
    dates = {found.groups(): found[0] for text in texts if (found := NUMERIC_DATE.search(text))}
    if not dates:
        return "dmy"
    first, second, third = np.array(list(dates), int).T
    fits = {"dmy": second.max() <= 12, "mdy": first.max() <= 12 and any(first != second)}
    # In 24-03-07, years are the end that changes less.
    fits["ymd"] = fits["dmy"] and third.max() <= 31 and len(set(first)) < len(set(third))
    orders = [order for order, fit in fits.items() if fit]
    if len(orders) == 1:
        return orders[0]
    if not orders:
        odd = [list(dates.values())[part.argmax()] for part in (first, second)]
        raise InputError(f"The column {heading!r} mixes dates such as {odd[0]} and {odd[1]}.")
    raise InputError(
        f"The column {heading!r} has ambiguous dates, such as "
        f"{list(dates.values())[np.argmax(first != second)]}. Say where the day, month and year "
        f"are, with {' or '.join(f'dates={order}' for order in orders)}."
    )


def _parsed(text: str, order: str) -> float:
    """NaN if it is neither a date with a year nor a time of day."""

    def year_first(found: re.Match[str]) -> str:
        year, month, day = (int(found[1 + order.index(part)]) for part in "ymd")
        return f"{parser.parserinfo().convertyear(year)}-{month:02}-{day:02}"

    try:
        if WEEK.fullmatch(text):
            moment = parser.isoparse(text)
        else:
            plain = NUMERIC_DATE.sub(year_first, text, count=1)
            moment = parser.parse(plain, default=NO_DATE, tzinfos=lambda _, offset: offset)
        stamp = moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()
    except (ValueError, OverflowError):
        return np.nan
    yearless = moment.year == NO_DATE.year and (moment.date() != NO_DATE.date() or ":" not in text)
    return np.nan if yearless else stamp
