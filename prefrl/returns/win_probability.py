"""The best action's duels with its rivals: Definition 1 of Zhang, Wei and Ying (2024)."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from prefrl.base.arrays import Floats, Ints
from prefrl.data.rater import Rater
from prefrl.problems.tabular import TabularProblem
from prefrl.returns.distributions import Judge
from prefrl.returns.tail_returns import TailReturns

MAX_BATCH = 4096
MAX_DUELS = 150
MAX_SCREENED = 3000
MARGIN = 1e-9


class Duel(NamedTuple):
    """The best action of a decision against one that is worse."""

    step: int
    state: int
    rival: int


def smallest_batch(works: Callable[[int], bool]) -> int | None:
    """The first size that works: exactly up to 64, then by doubling and bisection."""
    for size in range(1, 65):
        if works(size):
            return size
    low, high = 64, 128
    while not works(high):
        if high >= MAX_BATCH:
            return None
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if works(middle) else (middle, high)
    return high


class WinProbabilities:
    """The duels that an oracle would be asked about, given the best policy at later steps.

    Of many duels only the hardest are kept: those with the least lead per standard deviation.
    """

    def __init__(self, problem: TabularProblem, best: Ints, gaps: Floats, rater: Rater) -> None:
        self._problem, self._best = problem, best
        self._tails, self._judge = TailReturns(problem, best, rater.myopia), Judge(rater)
        rivals = problem.decisions[: len(gaps), :, None] & np.isfinite(gaps) & (gaps > 0)
        order = np.argsort(gaps[rivals], kind="stable")
        self.all = [Duel(*cell) for cell in np.argwhere(rivals)[order].tolist()]
        self.kept = sorted(self.all[:MAX_SCREENED], key=self._ease)[:MAX_DUELS]
        self.skips = rater.skip_below > -math.inf
        self.exact = len(self.kept) == len(self.all)
        self._chance = functools.cache(self._compute_chance)
        self._lead = functools.cache(self._tails.lead)

    def _ease(self, duel: Duel) -> float:
        ours = self._tails.distribution(duel.step, duel.state, int(self._best[duel[:2]]))
        theirs, rater = self._tails.distribution(*duel), self._judge.rater
        noise = 0.0 if rater.sharp else 3 / min(max(rater.scale, 1e-100), 1e100) ** 2
        spread = math.sqrt((ours.variance + theirs.variance) / 8 + noise)
        return (ours.mean - theirs.mean) / (spread + 1e-300)

    def _compute_chance(self, step: int, state: int, action: int, rival: int, size: int) -> float:
        chance, exact = self._judge.win_chance(self._lead(step, state, action, rival), size)
        self.exact &= exact
        return chance

    def chance(self, duel: Duel, size: int) -> float:
        """The chance that a batch of the best action beats a batch of the rival."""
        return self._chance(*duel[:2], int(self._best[duel[:2]]), duel.rival, size)

    def hardest(self, size: int) -> float:
        """The lowest of those chances."""
        return min(self.chance(duel, size) for duel in self.kept)

    def best_wins(self, size: int) -> bool:
        """Whether the best action is the Condorcet winner of every decision."""
        for index, duel in enumerate(self.kept):
            if self.chance(duel, size) <= 0.5 + MARGIN:
                self.kept.insert(0, self.kept.pop(index))  # likely to fail at the next size too
                return False
        return True

    def winner_exists(self, size: int) -> bool:
        """Whether every decision has an action, best or not, that loses to none."""
        lost = {duel[:2] for duel in self.kept if self.chance(duel, size) < 0.5 - MARGIN}
        for step, state in sorted(lost):
            actions = np.flatnonzero(self._problem.model.allowed[state]).tolist()
            beaten = (
                any(self._chance(step, state, a, b, size) < 0.5 - MARGIN for b in actions if b != a)
                for a in actions
            )
            if all(beaten):
                return False
        return True
