"""What to show of a batch, so that both sides fit one screen and can be read across."""

from typing import NamedTuple

from prefrl import Question, Side

ROUTES = 3
ROWS = 5


class Summary(NamedTuple):
    """Both sides list the same endings and habits, in the same order."""

    side: Side
    endings: dict[str, int]  # episodes
    habits: dict[str, float]  # times per episode; empty if the first ROUTES routes say enough


def summarise(question: Question) -> tuple[Summary, Summary]:
    """A summary of each side."""
    sides = question.first, question.second
    endings, habits = [side.endings() for side in sides], [side.habits() for side in sides]
    shares = [
        {name: count / side.size for name, count in counts.items()}
        for side, counts in zip(sides, endings, strict=True)
    ]
    ends = _leading(shares)
    shown = min(sum(route.count for route in side.routes[:ROUTES]) / side.size for side in sides)
    usual = _leading(habits) if shown < 0.5 and not question.first.labels.grid else []

    summaries = []
    for side, ended, did in zip(sides, endings, habits, strict=True):
        rows = {name: ended.get(name, 0) for name in ends}
        if len(endings[0] | endings[1]) > len(ends):
            rows["(anywhere else)"] = side.size - sum(rows.values())
        summaries.append(Summary(side, rows, {name: did.get(name, 0.0) for name in usual}))
    return summaries[0], summaries[1]


def _leading(tables: list[dict[str, float]]) -> list[str]:
    """The names with the most weight over both sides."""
    names = tables[0] | tables[1]
    return sorted(names, key=lambda name: (-sum(t.get(name, 0) for t in tables), name))[:ROWS]
