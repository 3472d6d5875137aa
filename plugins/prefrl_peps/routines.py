"""Dueling routines. Each looks for an arm that beats every other with chance 1/2 - ε or more.

A routine takes its arms in a random order, keeps its best guess in the arena's policy, and
returns a `Status`: open if the arena's budget ends first, and settled if it has ruled out every
other arm.
"""

import math
from typing import NamedTuple

import numpy as np

from prefrl import Bools, Floats, Ints, Status, World, inline, jit
from prefrl_peps.arena import OVER, Arena, duel


class Goal(NamedTuple):
    """How well a routine is to do."""

    epsilon: float
    confidence: float  # log(1 / δ)
    width: float  # of Beat-the-Mean's radius, 3 in its paper


@jit
def beat_the_mean(world: World, arena: Arena, arms: Ints, goal: Goal) -> int:
    """Yue and Joachims (2011): score each arm against random rivals, and drop the worst.

    An arm that draws itself scores 1/2, which is its expectation, and no one is asked.
    """
    size = len(arms)
    most, iota = 1.0, 0.0
    for _ in range(8):  # N and ι = log(A³ N / δ) define each other
        iota = goal.confidence + math.log(size**3 * max(most, 1.0))
        most = iota * (2 * goal.width / goal.epsilon) ** 2
    # The last column holds each row's total.
    wins, duels = np.zeros((size, size + 1)), np.zeros((size, size + 1))
    active = np.ones(size, dtype=np.bool_)
    while True:
        fewest, worst, best = _standings(wins, duels, active)
        arena.policy[arena.step, arena.state] = arms[best]
        m = duels[fewest, size]
        if worst == best or m >= most:
            return Status.SETTLED.value if worst == best else Status.EQUIVALENT.value
        lead = _rate(wins, duels, best) - _rate(wins, duels, worst)
        if m > 0 and lead >= 2 * goal.width * math.sqrt(iota / m):
            active[worst] = False
            for arm in range(size):
                wins[arm, size] -= wins[arm, worst]
                duels[arm, size] -= duels[arm, worst]
            continue
        rival = int(world.random() * size)
        while not active[rival]:
            rival = int(world.random() * size)
        result = 0.5 if rival == fewest else duel(world, arena, arms[fewest], arms[rival])
        if result == OVER:
            return Status.OPEN.value
        for column in rival, size:
            wins[fewest, column] += result
            duels[fewest, column] += 1


@inline
def _rate(wins: Floats, duels: Floats, arm: int) -> float:
    return float(wins[arm, -1] / duels[arm, -1]) if duels[arm, -1] > 0 else 0.5


@inline
def _standings(wins: Floats, duels: Floats, active: Bools) -> tuple[int, int, int]:
    """The active arms with the fewest duels, the lowest rate and the highest rate.

    The last two are the same arm only if no other is left.
    """
    fewest = worst = best = -1
    for arm in range(len(active)):
        if active[arm]:
            if fewest < 0 or duels[arm, -1] < duels[fewest, -1]:
                fewest = arm
            if worst < 0 or _rate(wins, duels, arm) <= _rate(wins, duels, worst):
                worst = arm
            if best < 0 or _rate(wins, duels, arm) > _rate(wins, duels, best):
                best = arm
    return fewest, worst, best


@jit
def knockout(world: World, arena: Arena, arms: Ints, goal: Goal) -> int:
    """Falahatgar et al. (2017): rounds of matches in pairs, each round stricter than the last."""
    left, round_ = len(arms), 0
    while left > 1:
        round_ += 1
        epsilon = (2 ** (1 / 3) - 1) * goal.epsilon / 2 ** (round_ / 3)
        confidence = goal.confidence + round_ * math.log(2)
        most = (math.log(2) + confidence) / (2 * epsilon**2)
        for pair in range(left // 2):
            first, second = arms[2 * pair], arms[2 * pair + 1]
            if not _match(world, arena, first, second, 0.5, epsilon, confidence, most):
                return Status.OPEN.value
            arms[pair] = arena.policy[arena.step, arena.state]
        if left % 2:
            arms[left // 2] = arms[left - 1]
        left = (left + 1) // 2
    return Status.EQUIVALENT.value


@jit
def sequential(world: World, arena: Arena, arms: Ints, goal: Goal) -> int:
    """Falahatgar et al. (2017): each arm challenges the holder, and must beat it by ε / 2."""
    confidence = goal.confidence + math.log(len(arms))
    most = 2 * (math.log(2) + confidence) / goal.epsilon**2
    holder, bar = arms[0], (1 + goal.epsilon) / 2
    for index in range(1, len(arms)):
        if not _match(world, arena, holder, arms[index], bar, 0.0, confidence, most):
            return Status.OPEN.value
        holder = arena.policy[arena.step, arena.state]
    return Status.EQUIVALENT.value


@jit
def _match(
    world: World,
    arena: Arena,
    holder: int,
    challenger: int,
    bar: float,
    slack: float,
    confidence: float,
    most: float,
) -> bool:
    """Duel until it is clear, to within `slack`, on which side of `bar` the challenger's rate lies,
    or `most` times. Whoever leads is the best guess."""
    wins = t = 0.0
    while t < most:
        result = duel(world, arena, challenger, holder)
        if result == OVER:
            return False
        wins, t = wins + result, t + 1
        arena.policy[arena.step, arena.state] = challenger if wins / t > bar else holder
        if abs(wins / t - bar) > math.sqrt((math.log(4 * t**2) + confidence) / (2 * t)) - slack:
            break
    return True
