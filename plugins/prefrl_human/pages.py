"""Fills the page's templates. They escape every value, so names stay text."""

import base64
import itertools
import shlex
from collections.abc import Iterator
from typing import NamedTuple

import jinja2
import numpy as np

from prefrl import Bools, Interview, Question, Result, Side, Status, Stop
from prefrl_human import pictures
from prefrl_human.summary import ROUTES, summarise

MOST_ROWS = 60  # of the policy, which the download has in full
MOST_ROUTES = 200
STATUS_WORDS = {
    Status.OPEN: "Still open",
    Status.SETTLED: "Settled",
    Status.EQUIVALENT: "As good as any",
    Status.RARE: "Too rare to matter",
    Status.NO_CHOICE: "No choice",
}
ENDINGS = {
    Stop.IDENTIFIED: "The learner has heard enough.",
    Stop.FINISHED: "The learner has asked all of its questions.",
    Stop.EPISODES: "The budget of episodes is used up.",
    Stop.QUERIES: "That was the last question of the budget.",
    Stop.PAUSED: "Here is the best guess so far.",
}
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("prefrl_human"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals.update(pictures=pictures, ROUTES=ROUTES, MOST_ROUTES=MOST_ROUTES)


class Decision(NamedTuple):
    """A state's action over steps that agree. `confidence` is the least among them."""

    state: str
    steps: str
    action: str
    status: str | None
    confidence: float | None


def render(
    interview: Interview, question: Question | None, briefed: bool = True, stopped: bool = False
) -> str:
    """The question's page, or else the closing page."""
    result = interview.result()
    mask = result.policy.decisions
    rows = list(itertools.islice(_decisions(result, mask), MOST_ROWS + 1))
    shared = {
        "result": result,
        "file": str(interview.path),
        "decisions": rows[:MOST_ROWS],
        "cut": len(rows) > MOST_ROWS,
        "by_step": len({row.state for row in rows}) < len(rows),
        "arrows": pictures.arrows(result.policy, mask),
    }
    if question is not None:
        return TEMPLATES.get_template("question.html").render(
            shared, question=question, summaries=summarise(question), briefed=briefed
        )
    more = f" --queries {result.queries + 20}" * (result.stop == Stop.QUERIES)
    return TEMPLATES.get_template("closing.html").render(
        shared,
        stopped=stopped,
        ending=ENDINGS[result.stop],
        command=_resume(interview) + more if more or result.stop == Stop.PAUSED else None,
        # The page carries its downloads, so that they work after the command has ended.
        policy_csv=base64.b64encode(interview.export("policy").encode("utf-8-sig")).decode(),
        answers_csv=base64.b64encode(interview.export("answers").encode("utf-8-sig")).decode(),
    )


def failure(interview: Interview, reason: str) -> str:
    """The page of a sitting that an error or Ctrl-C has ended."""
    return TEMPLATES.get_template("failure.html").render(reason=reason, command=_resume(interview))


def _resume(interview: Interview) -> str:
    return f"prefrl resume {shlex.quote(str(interview.path))}"


def _decisions(result: Result, mask: Bools) -> Iterator[Decision]:
    table, names = result.policy.table, Side((), result.policy.labels)
    status = result.status
    marks = np.zeros_like(table) if status is None else status
    for state in np.flatnonzero(mask.any(axis=0)).tolist():
        cells = [(h, table[h, state], marks[h, state]) for h in np.flatnonzero(mask[:, state])]
        for (action, mark), run in itertools.groupby(cells, lambda cell: cell[1:]):
            steps = [step for step, *_ in run]
            yield Decision(
                names.state(state),
                str(steps[0]) if len(steps) == 1 else f"{steps[0]}–{steps[-1]}",
                names.action(int(action)),
                None if status is None else STATUS_WORDS[Status(int(mark))],
                None if result.confidence is None else float(result.confidence[steps, state].min()),
            )
