"""Answers as rows in the problem's own names, from which they can be loaded again."""

from collections.abc import Iterable, Iterator

from prefrl.data.feedback import Feedback
from prefrl.storage.store import dumps
from prefrl.views.question import Side


def portable(feedback: Feedback) -> str:
    """The column `sides`: the named record, less what has a column of its own."""
    record = feedback.to_record(named=True)
    return dumps({key: value for key, value in record.items() if key not in ("answer", "rater")})


def answer_rows(answers: Iterable[Feedback]) -> Iterator[dict[str, object]]:
    """A row for each answer, with the sides as they were shown."""
    answers = list(answers)
    outcomes = dict.fromkeys(name for feedback in answers for name in feedback.labels.outcomes)
    for feedback in answers:
        first, second, *_ = (Side(routes, feedback.labels) for routes in feedback.sides)
        row: dict[str, object] = {
            "question": feedback.number,
            "answer": feedback.answer.name.lower(),
            "first": str(first).replace("\n", " | "),
            "second": str(second).replace("\n", " | "),
            "first_episodes": first.size,
            "second_episodes": second.size,
            "rater": feedback.rater,
        }
        for which, side in ("first", first), ("second", second):
            totals = dict(zip(feedback.labels.outcomes, side.totals().values(), strict=False))
            row |= {f"{which}_{name}": totals.get(name) for name in outcomes if name != "episodes"}
        yield row | {"sides": portable(feedback), "id": feedback.id}
