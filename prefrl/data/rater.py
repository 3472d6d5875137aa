"""A simulated judge that sees only the mean score of each side."""

import math
from collections.abc import Callable
from typing import Protocol

import attrs
from numpy.random import Generator

from prefrl.data.trajectories import Answer, Batch


class RaterParameters(Protocol):
    """The fields of a `Rater`, which the compiled world has under the same names."""

    @property
    def link(self) -> Callable[[float], float]: ...
    @property
    def scale(self) -> float: ...
    @property
    def mistake(self) -> float: ...
    @property
    def tie_margin(self) -> float: ...
    @property
    def skip_below(self) -> float: ...
    @property
    def sharp(self) -> bool: ...


def chances(rater: RaterParameters, first: float, second: float) -> tuple[float, float, float]:
    """The probabilities of the answers first, second and tie. What is left is a skip."""
    if max(first, second) < rater.skip_below:
        return 0.0, 0.0, 0.0
    gap = abs(first - second)
    # Equal means can differ in their last bits when they were summed in another order.
    if gap < rater.tie_margin or (rater.sharp and gap <= 1e-12 * max(abs(first), abs(second))):
        return 0.0, 0.0, 1.0
    wins = rater.link(rater.scale * (first - second))
    wins += rater.mistake * (1 - 2 * wins)
    return wins, 1 - wins, 0.0


def draw_answer(odds: tuple[float, float, float], uniform: float) -> int:
    """The answer that a uniform number in [0, 1) picks from `chances`."""
    first, second, tie = odds
    if first + second == 0:
        return Answer.TIE.value if tie else Answer.SKIP.value
    return Answer.FIRST.value if uniform < first else Answer.SECOND.value


@attrs.frozen
class Rater:
    """Prefers the first side with probability `link(scale * (first - second))`.

    `link` is a plain function of one float, which the world compiles. A `sharp` rater calls
    equal means a tie. The other fields are the imperfections of B-Pref (Lee et al. 2021):
    flipping an answer, weighing step `t` of `H` by `myopia ** (H - t)`, calling a small
    difference a tie, and skipping when both sides are poor.
    """

    link: Callable[[float], float]
    scale: float = 1.0
    mistake: float = 0.0
    myopia: float = 1.0
    tie_margin: float = 0.0
    skip_below: float = -math.inf
    sharp: bool = False

    def compare(self, first: Batch, second: Batch, rng: Generator) -> Answer:
        """Answer from the batches' mean scores, to which the world has applied `myopia`."""
        return Answer(draw_answer(chances(self, first.mean, second.mean), rng.random()))
