"""What to show of a batch, so that both sides fit one screen and can be read across."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from prefrl import Question, Side

ROUTES = 3
ROWS = 5


class Summary(NamedTuple):
    """Both sides list the same endings and habits, in the same order."""

    side: Side
    endings: dict[str, int]  # episodes
    habits: dict[
        str, float
    ]  # times per episode, where the sides differ most, or none if not needed


def summarise(question: Question) -> tuple[Summary, Summary]:
    """A summary of each side."""
    sides = question.first, question.second
    endings, habits = [side.endings() for side in sides], [side.habits() for side in sides]
    ends = _leading(endings, lambda one, two: one / sides[0].size + two / sides[1].size)
    ends = ends[:ROWS] if len(ends) > ROWS + 1 else ends
    shown = min(sum(route.count for route in side.routes[:ROUTES]) / side.size for side in sides)
    scattered = shown < 0.5 and not question.first.labels.grid
    usual = _leading(habits, lambda one, two: abs(one - two))[:ROWS] if scattered else []

    summaries = []
    for side, ended, did in zip(sides, endings, habits, strict=True):
        rows = {name: ended.get(name, 0) for name in ends}
        if len(endings[0] | endings[1]) > len(ends):
            rows["(anywhere else)"] = side.size - sum(rows.values())
        summaries.append(Summary(side, rows, {name: did.get(name, 0.0) for name in usual}))
    return summaries[0], summaries[1]


def _leading(
    tables: Sequence[Mapping[str, float]], weigh: Callable[[float, float], float]
) -> list[str]:
    """The names, the weightiest first, given their numbers on the two sides."""
    first, second = tables
    weights = {name: weigh(first.get(name, 0), second.get(name, 0)) for name in {*first, *second}}
    return sorted(weights, key=lambda name: (-weights[name], name))
