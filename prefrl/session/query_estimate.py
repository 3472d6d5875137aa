"""Tells a person, before they begin, how many questions to expect."""

from typing import NamedTuple

from prefrl.base.numerals import counted
from prefrl.data.declarations import Offer
from prefrl.registry.abilities import learners_with

TOO_MANY = 200  # more than half an hour, at ten seconds an answer


class QueryEstimate(NamedTuple):
    """The fields of a `Question` that look ahead."""

    expected: int | None
    budget: int | None
    briefing: str
    warning: str | None


def estimate_queries(
    learner: str, estimate: int | None, budget: int | None, number: int
) -> QueryEstimate:
    """What to expect at question `number`, from the learner's own `estimate` and the cap."""
    frugal = [entry.name for entry in learners_with(Offer.FEW_QUESTIONS)]
    other = frugal[0] if frugal and learner not in frugal else None
    if estimate is not None and estimate < number:
        estimate = None  # it has turned out too low
    expected = min((count for count in (estimate, budget) if count is not None), default=None)
    if expected is None:
        briefing = f"{learner} cannot say how many questions it will ask."
    elif expected != budget:
        cap = "" if budget is None else f", and at most {budget:,}"
        briefing = f"Expect about {counted(expected, 'questions')}{cap}."
    else:
        briefing = f"Expect up to {counted(expected, 'questions')}."
        if estimate is not None and estimate > 2 * expected:
            briefing += f" {learner} would want about {estimate:,}, so its policy may be rough."
            if other:
                briefing += f" The learner {other!r} needs far fewer."

    warning = None
    if expected is None or expected > TOO_MANY:
        verb = "may be" if expected is None else "is"
        advice = "A few dozen are often enough: set --queries 40."
        if other:
            advice = f"The learner {other!r} asks far fewer: try --learner {other} --queries 40."
        warning = f"That {verb} more than a person can answer with care. {advice}"
    return QueryEstimate(expected, budget, briefing, warning)
