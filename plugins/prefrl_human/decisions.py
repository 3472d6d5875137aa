"""A tabular policy as rows that a person can read, and as a file to take away."""

import csv
import io
from typing import NamedTuple

from prefrl import Result, Session, Side, Status

MOST_ROWS = 1000  # which take a tenth of a second to draw, with each question
STATUSES = {
    Status.SETTLED: ("Settled", "your answers show that this action beats every other"),
    Status.EQUIVALENT: ("As good as any", "no other action is noticeably better"),
    Status.RARE: ("Too rare to matter", "episodes seldom get here, so it was not asked about"),
    Status.OPEN: ("Still open", "the action is a guess, for want of answers"),
    Status.NO_CHOICE: ("No choice", "only one action is possible"),
}


class Row(NamedTuple):
    """A decision in a rater's words."""

    state: str
    steps: str
    action: str
    status: str | None
    confidence: float | None


class Listing(NamedTuple):
    """`legend` explains each status in `rows`. `left_out` counts states that have no row."""

    rows: list[Row]
    by_step: bool
    left_out: int
    legend: list[tuple[str, str]]


def listing(result: Result) -> Listing:
    """Whole states, in the order in which episodes can reach them, up to `MOST_ROWS`."""
    names, rows, listed = Side((), result.policy.labels), list[Row](), set[int]()
    for decision in result.decisions():
        if len(rows) >= MOST_ROWS and decision.state not in listed:
            break
        listed.add(decision.state)
        state, action = names.state(decision.state), names.action(decision.action)
        status = None if decision.status is None else STATUSES[decision.status][0]
        rows.append(Row(state, decision.span("–"), action, status, decision.confidence))
    legend = [pair for pair in STATUSES.values() if any(row.status == pair[0] for row in rows)]
    states = int(result.policy.decisions.any(axis=0).sum())
    return Listing(rows, len(rows) > len(listed), states - len(listed), legend)


def as_csv(interview: Session) -> str:
    """The exported policy, less the rows in which there is nothing to decide. It may be empty."""
    table = csv.DictReader(io.StringIO(interview.export("policy"), newline=""))
    rows = [row for row in table if row.pop("decision") == "True"]
    text = io.StringIO()
    if rows:
        csv.writer(text).writerows([rows[0], *(row.values() for row in rows)])
    return text.getvalue()
