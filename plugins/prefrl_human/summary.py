"""What to show of a side, so that both sides fit one screen and can be read across."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from prefrl import Question, Side

ROUTES = 3
ROWS = 5
LONG = 8  # steps of one episode, beyond which they are hard to add up by eye


class Summary(NamedTuple):
    """Both sides list the same endings and habits, in the same order."""

    side: Side
    endings: dict[str, int]  # episodes
    habits: dict[str, float]  # times per episode, of what the routes do not show at a glance


def summarise(question: Question) -> tuple[Summary, Summary]:
    """A summary of each side."""
    sides = question.first, question.second
    endings, habits = [side.endings() for side in sides], _habits(*sides)
    ends = _leading(endings, lambda one, two: one / sides[0].size + two / sides[1].size)
    ends = ends[:ROWS] if len(ends) > ROWS + 1 else ends

    summaries = []
    for side, ended, did in zip(sides, endings, habits, strict=True):
        rows = {name: ended.get(name, 0) for name in ends}
        if len(endings[0] | endings[1]) > len(ends):
            rows["(anywhere else)"] = side.size - sum(rows.values())
        summaries.append(Summary(side, rows, did))
    return summaries[0], summaries[1]


def _habits(*sides: Side) -> list[dict[str, float]]:
    """Falls on a map, tallies of long episodes, or the decisions of scattered batches."""
    if sides[0].labels.grid:
        return _differing([_falls(side) for side in sides], 1)
    if max(side.size for side in sides) == 1:
        if max(len(side.routes[0].actions) for side in sides) <= LONG:
            return [{}, {}]
        states = _differing([_tally(side, 1, "{}") for side in sides], ROWS - 1)
        actions = _differing([_tally(side, 0, "[{}]") for side in sides], 2)
        return [seen | done for seen, done in zip(states, actions, strict=True)]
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


def _tally(side: Side, part: int, form: str) -> Mapping[str, float]:
    """How often one episode takes each action (part 0) or comes to each state (part 1)."""
    counts = Counter[str]()
    for step in side.steps(side.routes[0]):
        counts[form.format(step[part])] += step[2]
    return counts


def _differing(tables: Sequence[Mapping[str, float]], rows: int) -> list[dict[str, float]]:
    """Each side's table, cut to the rows in which they differ most."""
    names = _leading(tables, lambda one, two: abs(one - two))[:rows]
    return [{name: table.get(name, 0.0) for name in names} for table in tables]


def _leading(
    tables: Sequence[Mapping[str, float]], weigh: Callable[[float, float], float]
) -> list[str]:
    """The names, the weightiest first, given their numbers on the two sides."""
    first, second = tables
    weights = {name: weigh(first.get(name, 0), second.get(name, 0)) for name in {*first, *second}}
    return sorted(weights, key=lambda name: (-weights[name], name))
