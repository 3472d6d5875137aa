"""Finds the columns of a transition table by their headings."""

import difflib
import re
import unicodedata
from collections.abc import Iterator

from prefrl import InputError

# Each column's headings, without case, spaces or punctuation. The first outranks the others.
HEADINGS = {
    "state": ("state", "idstatefrom", "statefrom", "fromstate", "currentstate", "from", "s"),
    "action": ("action", "idaction", "a"),
    "next_state": (
        *("nextstate", "idstateto", "stateto", "tostate", "statenext", "newstate", "next", "to"),
        *("snext", "nexts", "s'", "state'"),
    ),
    "probability": ("probability", "transitionprobability", "probabilities", "prob", "p"),
    "reward": ("reward", "rewards", "r"),
    "step": ("step", "timestep"),
    "terminated": ("terminated", "done"),
}
REQUIRED = ("state", "action", "next_state", "probability")
EXPECTED = "a header with the columns state, action, next_state and probability"
COLUMN_OF = {heading: column for column, headings in HEADINGS.items() for heading in headings}


def _key(heading: str) -> str:
    """Also drops a unit in brackets, as in `Reward (EUR)`."""
    text = (
        unicodedata.normalize("NFKC", heading[:200])
        .casefold()
        .translate({0x2032: "'", 0x2019: "'"})
    )
    return re.sub(r"\(.*\)|\[.*\]|[^\w']|_", "", text).removeprefix("'")


def is_header(row: list[str]) -> bool:
    """It has every required column."""
    return _required_in(row) == len(REQUIRED)


def resembles_header(row: list[str]) -> bool:
    """It lacks one required column at most, which a message can then name."""
    return _required_in(row) >= len(REQUIRED) - 1


def _required_in(row: list[str]) -> int:
    return len({COLUMN_OF.get(_key(cell)) for cell in row}.intersection(REQUIRED))


def find_columns(header: list[str], line: int) -> dict[str, int]:
    """The position of each column that the table has."""
    keys, columns = [_key(cell) for cell in header], {}
    for column, headings in HEADINGS.items():
        if heading := next((heading for heading in headings if heading in keys), None):
            if keys.count(heading) > 1:
                raise InputError(f"At line {line}: two columns are headed {column}. Rename one.")
            columns[column] = keys.index(heading)
    for column in REQUIRED:
        if column not in columns:
            near = _lookalike(column, header, columns)
            advice = f"Is {near!r} meant?" if near else f"Expected {EXPECTED}."
            raise InputError(f"At line {line}: the header has no column {column}. {advice}")
    return columns


def doubts(header: list[str], columns: dict[str, int]) -> Iterator[str]:
    """Warnings about columns that are ignored, but look as if they should count."""
    for column in HEADINGS:
        if column not in columns and (near := _lookalike(column, header, columns)):
            yield f"The column {near!r} is ignored. If it is the {column}, head it {column!r}."
    for heading in header:
        if _key(heading) in ("cost", "costs") and "reward" not in columns:
            yield f"The column {heading!r} is ignored. To use it, negate it and head it 'reward'."
        if _key(heading) in ("start", "initial", "startprobability", "initialprobability"):
            yield f"The column {heading!r} is ignored. Give the start as start=STATE."


def _lookalike(column: str, header: list[str], columns: dict[str, int]) -> str | None:
    unused = {_key(cell): cell for at, cell in enumerate(header) if at not in columns.values()}
    near = difflib.get_close_matches(HEADINGS[column][0], unused, n=1, cutoff=0.75)
    return unused[near[0]] if near else None
