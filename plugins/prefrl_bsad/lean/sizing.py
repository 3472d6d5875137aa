"""What `batch_size=auto` chooses. Both choices are final before any duel counts as evidence.

A batch k times as large has a mean √k times as precise. If the rater adds no noise of its own, a
tolerance that much wider then concedes the same return, and takes about k times fewer answers.
"""

import itertools
import math
from statistics import NormalDist
from typing import NamedTuple

from prefrl import Answer, Ints, World
from prefrl.toolkit import random_policy

SMALLEST = 32  # the default batch size, at which `tolerance` is meant
LARGEST = 2048  # leaves the default tolerance a little margin when it is widened to WIDEST
WIDEST = 0.3  # beyond it, the duels that every rival gets anyway are most of the cost
STEPS, BLACK_BOX_STEPS = 1e9, 1e7  # that the duels may play: either takes about a minute
DUELS = 12  # per rival, at the widest tolerance: about 4 if it is far behind, and 25 if level
STEERING = 3  # episodes begun for each that reaches a waiting state, roughly

PAIRS, ASKINGS = 8, 6  # enough to tell a rater who errs once in ten from a coin, 99 times in 100
SPARE_PAIRS = 3  # stand in for pairs whose means are equal by chance
STEADY = 0.35  # the agreement that is midway between those two, in standard errors
FEW_RIVALS = 8  # with fewer, a wider tolerance would not repay the answers that it takes to check
NOISY_SHRINK = 16  # a noisy rater needs about this many times the duels, and gains less from size

SIGNS = {Answer.FIRST: 1, Answer.SECOND: -1, Answer.TIE: 0, Answer.SKIP: 0}


class Terms(NamedTuple):
    """What a sweep's certificates are about."""

    batch_size: int
    tolerance: float


def affordable_size(world: World, rivals: int) -> int:
    """The largest power of two at which duels with all `rivals` fit the time and the budget."""
    episodes = (BLACK_BOX_STEPS if world.black_box else STEPS) / world.horizon
    if world.budget.episodes is not None:
        episodes = min(episodes, world.budget.episodes / STEERING)
    size = min(max(episodes / (2 * DUELS * max(rivals, 1)), SMALLEST), LARGEST)
    return 1 << int(math.log2(size))


def agreement(world: World, policy: Ints, batch_size: int) -> float:
    """How far answers to one close question agree: 1 if they always do, and 0 for a coin.

    Both sides follow `policy`, so they differ as those of level actions do. One stray episode
    keeps them apart where the policy's return is certain. The measure is the mean product of two
    answers, which estimates the square of their mean. A pair that gets no verdict counts as 0.
    """
    first, second = world.new_batches(2).tolist()
    products: list[int] = []
    for _ in range(PAIRS + SPARE_PAIRS):
        world.clear(first)
        world.clear(second)
        world.collect(first, policy, batch_size)
        world.collect(second, policy, batch_size - 1)
        world.collect(second, random_policy(world), 1)
        signs = (SIGNS[world.compare(first, second)] for _ in range(ASKINGS) if world.running())
        if opening := next(signs, 0):
            products += (x * y for x, y in itertools.combinations([opening, *signs], 2))
        if len(products) == PAIRS * math.comb(ASKINGS, 2):
            break
    return sum(products) / (PAIRS * math.comb(ASKINGS, 2))


def suited_to_rater(terms: Terms, agreement: float) -> Terms:
    """A wider tolerance for a steady rater, or else smaller batches."""
    if agreement < STEADY:
        return Terms(max(terms.batch_size // NOISY_SHRINK, SMALLEST), terms.tolerance)
    same_return = NormalDist().cdf(
        NormalDist().inv_cdf(0.5 + terms.tolerance) * math.sqrt(terms.batch_size / SMALLEST)
    )
    # A rater's lapses shrink every edge by the mean of its answers to one question.
    wider = min(same_return - 0.5, WIDEST) * math.sqrt(agreement)
    return Terms(terms.batch_size, max(math.floor(100 * wider) / 100, terms.tolerance))


def resolution(terms: Terms) -> float:
    """The gap in mean return, in standard deviations of one return, that the terms may concede.

    It takes a rater who picks the higher mean, and batch means that are close to normal.
    """
    return NormalDist().inv_cdf(0.5 + terms.tolerance) * math.sqrt(2 / terms.batch_size)
