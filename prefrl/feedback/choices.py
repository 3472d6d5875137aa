"""Answers as columns, for a regression over as many as a million."""

import collections
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from prefrl.base.arrays import Ints
from prefrl.base.errors import InputError
from prefrl.data.feedback import Feedback
from prefrl.data.labels import Labels
from prefrl.data.routes import Route, totals_only
from prefrl.data.trajectories import Answer
from prefrl.views.question import AMOUNT, Side


@attrs.frozen(eq=False)
class Choices:
    """N answers as columns. A side is an index into `names`, or a row of totals that they head."""

    names: tuple[str, ...]
    first: NDArray[Any]
    second: NDArray[Any]
    answers: Ints
    raters: NDArray[Any]  # text, which is empty where the rater is not known

    @property
    def are_items(self) -> bool:
        """The sides are things with names, and not totals."""
        return self.first.ndim == 1

    def feedback(self) -> Iterator[Feedback]:
        """Totals, as sides of which nothing else is known."""
        labels = Labels(outcomes=self.names)
        columns = self.first, self.second, self.answers, self.raters
        for first, second, answer, rater in zip(*(c.tolist() for c in columns), strict=True):
            sides = (totals_only(first),), (totals_only(second),)
            yield Feedback.of(sides, Answer(answer), rater=rater or None, labels=labels)

    @classmethod
    def of(cls, answers: Sequence[Feedback], discount: float) -> "Choices":
        """Totals of outcomes or amounts or, where there are none, counts of states and actions."""
        totals = [_totals(Side(s, f.labels), discount) for f in answers for s in f.sides[:2]]
        names = tuple(dict.fromkeys(name for side in totals for name in side))
        table = np.array([[side[name] for name in names] for side in totals])
        verdicts, raters = [f.answer for f in answers], [f.rater or "" for f in answers]
        return cls(names, table[::2], table[1::2], np.array(verdicts), np.array(raters))


def _totals(side: Side, discount: float) -> dict[str, float]:
    totals = collections.defaultdict[str, float](float)
    for route in side.routes:
        for step, amounts in enumerate(_steps(side, route)):
            for name, amount in amounts.items():
                totals[name] += discount**step * amount * route.count / side.size
    return totals


def _steps(side: Side, route: Route) -> list[dict[str, float]]:
    if route.outcomes:
        return [dict(zip(side.labels.outcomes, row, strict=True)) for row in route.outcomes]
    if route.continuous:
        raise InputError("These answers are about clips with no outcomes to weigh.")
    if route.amounts:
        return [{AMOUNT: amount} for amount in route.amounts]
    moves = zip(route.actions, route.states[1:], strict=True)
    return [{f"[{side.action(action)}]": 1.0, side.state(state): 1.0} for action, state in moves]
