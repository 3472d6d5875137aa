"""Each side's totals, set against the other's."""

from collections import Counter
from decimal import Decimal
from typing import NamedTuple

import attrs

from prefrl import Question, Side
from prefrl_human import words

MOST_VALUES = 3  # that a batch's episodes may have and still be counted out in one line


class Total(NamedTuple):
    """`gap` is such as "110 less", and empty if the sides agree. `better` needs a stated sign.

    Its `bar` is a length and an offset, as shares of an axis that holds 0 and both sides. `spread`
    tells how a batch's episodes vary.
    """

    name: str
    text: str
    gap: str
    better: bool
    bar: tuple[float, float]
    spread: str


def totals(question: Question) -> tuple[list[Total], list[Total]]:
    """The same rows for both sides. A gap is that between the figures as they are shown."""
    rows, sides = question.totals(), (question.first, question.second)
    signs = sides[0].labels.signs or (0,) * len(rows)
    exact = [side.totals() for side in sides]
    spreads = [_spreads(side) for side in sides]
    columns: tuple[list[Total], list[Total]] = [], []
    for (name, *texts), sign in zip(rows, signs, strict=False):
        values = [Decimal(text.replace(",", "")) for text in texts]
        low = min(*values, Decimal(0))
        axis = max(*values, Decimal(0)) - low or 1
        lead = _lead(values, [side[name] for side in exact])
        for at, (column, ahead) in enumerate(zip(columns, (lead, -lead), strict=True)):
            gap = f"{abs(ahead):,f} {'more' if ahead > 0 else 'less'}" if ahead else ""
            bar = float(abs(values[at]) / axis), float((min(values[at], Decimal(0)) - low) / axis)
            column.append(Total(name, texts[at], gap, sign * ahead > 0, bar, spreads[at][name]))
    return columns


def _lead(shown: list[Decimal], exact: list[float]) -> Decimal:
    """The first less the second, with no more decimals than the coarser of them shows."""
    lead = shown[0] - shown[1]
    place = max(min(int(value.as_tuple().exponent), value.adjusted() - 2) for value in shown)
    if lead and all(shown) and place > int(lead.as_tuple().exponent):
        lead = round(lead, -place) or Decimal(f"{exact[0] - exact[1]:.1g}")
    return lead.normalize()


def _spreads(side: Side) -> dict[str, str]:
    """A mean hides a gamble, so say what it is made of: "10 in 1 episode, 0.9 in 9"."""
    each = [(attrs.evolve(side, routes=(r,)).totals(), r.count) for r in side.routes]
    spreads = {}
    for name in each[0][0]:
        counts = Counter[str]()
        for total, count in sorted(each, key=lambda pair: -pair[0][name]):
            counts[words.number(total[name])] += count
        (top, often), *rest = counts.items()
        if not rest:
            spreads[name] = "in every episode" if side.size > 1 else ""
        elif len(counts) <= MOST_VALUES:
            others = (f"{value} in {count:,}" for value, count in rest)
            spreads[name] = ", ".join([f"{top} in {words.count(often, 'episode')}", *others])
        else:
            spreads[name] = f"from {rest[-1][0]} to {top}"
    return spreads
