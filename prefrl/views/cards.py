"""What a question shows of each side, so that both fit one screen and can be read across."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, NamedTuple

import attrs

from prefrl.base.numerals import counted, figure
from prefrl.data.declarations import Requirement
from prefrl.data.feedback import Feedback
from prefrl.data.labels import Labels
from prefrl.data.routes import Routes

if TYPE_CHECKING:
    from prefrl.views.question import Question, Side

ROUTES = 3  # of a batch, that are shown unasked
ROWS = 5
LONG = 8  # steps of one episode, beyond which they are hard to add up by eye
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


class Card(NamedTuple):
    """Both sides have the same rows, in the same order."""

    side: Side
    since: str  # such as "from step 3", if it begins late in an episode whose steps count
    totals: list[Total]
    endings: dict[str, int]  # episodes of a batch
    habits: dict[str, float]  # times per episode, of what the routes do not show at a glance

    @property
    def routes(self) -> Routes:
        """The most frequent."""
        return self.side.routes[:ROUTES]


class Statement(NamedTuple):
    """What has been stated of an outcome: a range of its worth, and bounds on its total."""

    name: str
    worth: tuple[float, float] | None
    least: float | None
    most: float | None
    per_step: bool  # the bounds are on a step's mean, since the problem never ends


def statements(
    labels: Labels, earlier: Sequence[Feedback], required: Sequence[Requirement], per_step: bool
) -> tuple[Statement, ...]:
    """One for each outcome."""
    worths = {f.sides[0][0].outcomes[0].index(1): f.worth for f in earlier if f.worth}
    bounds = {(r.outcome, r.sign): r.bound for r in required}
    return tuple(
        Statement(name, worths.get(at), bounds.get((at, -1)), bounds.get((at, 1)), per_step)
        for at, name in enumerate(labels.outcomes)
    )


def cards(question: Question) -> list[Card]:
    """A card for each side. Outcomes say what matters, so beside them nothing else is counted."""
    sides = question.first, question.second
    made = [
        Card(side, _since(side), totals, {}, {})
        for side, totals in zip(sides, _totals(question), strict=True)
    ]
    if sides[0].continuous or sides[0].labels.outcomes:
        return made
    counts = zip(made, _endings(*sides), _habits(*sides), strict=True)
    return [card._replace(endings=endings, habits=habits) for card, endings, habits in counts]


def _since(side: Side) -> str:
    start, *others = {route.start for route in side.routes}
    return f"from step {start}" if side.timed and start and not others else ""


def _totals(question: Question) -> tuple[list[Total], list[Total]]:
    """A gap is that between the figures as they are shown."""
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
            counts[figure(total[name])] += count
        (top, often), *rest = counts.items()
        if not rest:
            spreads[name] = "in every episode" if side.size > 1 else ""
        elif len(counts) <= MOST_VALUES:
            others = (f"{value} in {count:,}" for value, count in rest)
            spreads[name] = ", ".join([f"{top} in {counted(often, 'episodes')}", *others])
        else:
            spreads[name] = f"from {rest[-1][0]} to {top}"
    return spreads


def _endings(*sides: Side) -> list[dict[str, int]]:
    """The commonest, and the rest as one."""
    if all(side.size == 1 for side in sides):
        return [{}, {}]
    ended, shares = [side.endings() for side in sides], dict[str, float]()
    for side, counts in zip(sides, ended, strict=True):
        shares |= {name: shares.get(name, 0) + n / side.size for name, n in counts.items()}
    names = sorted(shares, key=lambda name: (-shares[name], name))
    if len(names) <= ROWS + 1:
        return [{name: counts.get(name, 0) for name in names} for counts in ended]
    tables = [{name: counts.get(name, 0) for name in names[:ROWS]} for counts in ended]
    return [
        table | {"(anywhere else)": side.size - sum(table.values())}
        for side, table in zip(sides, tables, strict=True)
    ]


def _habits(*sides: Side) -> list[dict[str, float]]:
    """Falls on a map, tallies of long episodes, or the decisions of scattered batches."""
    if sides[0].labels.grid:
        return _differing([_falls(side) for side in sides], 1)
    if max(side.size for side in sides) == 1:
        if max(len(side.routes[0].actions) for side in sides) <= LONG:
            return [{}, {}]
        routes = [(side, side.routes[0]) for side in sides]
        states = [Counter(map(side.state, route.states[1:])) for side, route in routes]
        actions = [Counter(f"[{side.action(a)}]" for a in route.actions) for side, route in routes]
        both = zip(_differing(states, ROWS - 1), _differing(actions, 2), strict=True)
        return [seen | done for seen, done in both]
    shown = min(sum(route.count for route in side.routes[:ROUTES]) / side.size for side in sides)
    return _differing([side.habits() for side in sides], ROWS if shown < 0.5 else 0)


def _falls(side: Side) -> dict[str, float]:
    grid = side.labels.grid
    falls = sum(
        route.count
        for route in side.routes
        for move in zip(route.states, route.actions, route.states[1:], strict=False)
        if grid and grid.fall(*move) is not None
    )
    return {"Falls": falls / side.size} if falls else {}


def _differing(tables: Sequence[Mapping[str, float]], rows: int) -> list[dict[str, float]]:
    """Each side's table, cut to the rows in which they differ most."""
    first, second = tables
    names = sorted({*first, *second}, key=lambda n: (-abs(first.get(n, 0) - second.get(n, 0)), n))
    return [{name: table.get(name, 0.0) for name in names[:rows]} for table in tables]
