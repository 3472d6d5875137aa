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

TIE, SKIP = -1, -2  # in place of the option that was chosen
CHOSEN = {Answer.FIRST: 0, Answer.SECOND: 1, Answer.TIE: TIE, Answer.SKIP: SKIP}


@attrs.frozen(eq=False)
class Choices:
    """N questions of up to J options. An option is an index into `names`, or totals they head."""

    names: tuple[str, ...]
    options: NDArray[Any]  # (J, N) items or (J, N, K) totals. One that is absent repeats the first.
    sizes: Ints  # how many options each question had
    chosen: Ints
    counts: Ints  # how often each answer was given
    raters: NDArray[Any]  # text, which is empty where the rater is not known
    ordered: bool = True  # the options are in the order in which they were shown

    @property
    def are_items(self) -> bool:
        """The options are things with names, and not totals."""
        return self.options.ndim == 2

    def feedback(self) -> Iterator[Feedback]:
        """Totals, as sides of which nothing else is known."""
        labels, answers = Labels(outcomes=self.names), {at: said for said, at in CHOSEN.items()}
        for row in np.flatnonzero(self.counts):
            sides = [(totals_only(t),) for t in self.options[: self.sizes[row], row].tolist()]
            chosen, rater = int(self.chosen[row]), str(self.raters[row]) or None
            if len(sides) > 2 and chosen > 0:
                sides.insert(0, sides.pop(chosen))
                chosen = 0
            count = int(self.counts[row])
            yield Feedback.of(sides, answers[chosen], rater=rater, count=count, labels=labels)

    @classmethod
    def of(cls, answers: Sequence[Feedback], discount: float) -> "Choices":
        """Totals of outcomes or amounts or, where there are none, counts of states and actions."""
        totals = [[_totals(Side(s, f.labels), discount) for s in f.sides] for f in answers]
        names = tuple(dict.fromkeys(name for sides in totals for side in sides for name in side))
        sizes = np.array(list(map(len, totals)))
        full = [sides + sides[:1] * (sizes.max() - len(sides)) for sides in totals]
        options = np.array([[[side[name] for name in names] for side in sides] for sides in full])
        chosen, counts = np.array([(CHOSEN[f.answer], f.count) for f in answers]).T
        raters = np.array([f.rater or "" for f in answers])
        return cls(names, options.swapaxes(0, 1), sizes, chosen, counts, raters, sizes.max() == 2)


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
