"""The few kinds of block that a view is made of, and their HTML. Every cell is plain text."""

import html
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from prefrl.base.text import printable


class Facts(NamedTuple):
    """Two columns: what, and its value."""

    rows: Sequence[tuple[str, str]]


class Table(NamedTuple):
    """Rows under a header."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


Block: TypeAlias = Facts | Table | str  # a text keeps its lines and its columns


def number(value: float | None) -> str:
    """Five significant digits, or 'unknown'."""
    from prefrl.base.numerals import figure  # and numpy with it, which help does without

    return "unknown" if value is None else figure(value, 5)


def to_html(view: Iterable[Block]) -> str:
    """A view for a notebook."""

    def cell(tag: str, text: str) -> str:
        safe = html.escape("\n".join(map(printable, text.split("\n"))))
        return f'<{tag} style="text-align: left; white-space: pre-wrap">{safe}</{tag}>'

    parts = []
    for block in view:
        if isinstance(block, str):
            parts.append(cell("pre", block))
            continue
        rows = [cell("th", row[0]) + "".join(cell("td", c) for c in row[1:]) for row in block.rows]
        if isinstance(block, Table):
            rows.insert(0, "".join(cell("th", heading) for heading in block.header))
        parts.append(f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>")
    return "\n".join(parts)
