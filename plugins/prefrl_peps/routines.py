"""Dueling routines. Each looks for an arm that beats every other with chance 1/2 - ε or more.

A routine takes its arms in a random order, keeps its best guess in the arena's policy, and
returns a `Status`: open if the arena's budget ends first, and settled if it has ruled out every
other arm.
"""

import math
from typing import NamedTuple

import numpy as np

from prefrl import Bools, Floats, Ints, Status, World, inline, jit
from prefrl_peps.arena import OVER, Arena, duel, share_of


class Goal(NamedTuple):
    """How well a routine is to do."""

    epsilon: float
    confidence: float  # log(1 / δ)
    width: float  # of Beat-the-Mean's radius, 3 in its paper


class Match(NamedTuple):
    """A match ends once it is clear on which side of `bar` the challenger's win rate lies."""

    bar: float
    slack: float  # how far from clear is enough
    confidence: float  # log(1 / δ)
    most: float  # duels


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
    left, round_, finished = len(arms), 0, True
    while left > 1:
        round_ += 1
        epsilon = (2 ** (1 / 3) - 1) * goal.epsilon / 2 ** (round_ / 3)
        confidence = goal.confidence + round_ * math.log(2)
        terms = Match(0.5, epsilon, confidence, (math.log(2) + confidence) / (2 * epsilon**2))
        for pair in range(left // 2):
            court = share_of(world, arena, left - 1 - pair)
            arms[pair], clear = _match(world, court, terms, arms[2 * pair], arms[2 * pair + 1])
            finished &= clear
        if left % 2:
            arms[left // 2] = arms[left - 1]
        left = (left + 1) // 2
    return Status.EQUIVALENT.value if finished else Status.OPEN.value


@jit
def sequential(world: World, arena: Arena, arms: Ints, goal: Goal) -> int:
    """Falahatgar et al. (2017): each arm challenges the holder, and must beat it by ε / 2."""
    confidence = goal.confidence + math.log(len(arms))
    most = 2 * (math.log(2) + confidence) / goal.epsilon**2
    terms = Match((1 + goal.epsilon) / 2, 0.0, confidence, most)
    holder, finished = arms[0], True
    for index in range(1, len(arms)):
        court = share_of(world, arena, len(arms) - index)
        holder, clear = _match(world, court, terms, holder, arms[index])
        finished &= clear
    return Status.EQUIVALENT.value if finished else Status.OPEN.value


@jit
def _match(
    world: World, arena: Arena, terms: Match, holder: int, challenger: int
) -> tuple[int, bool]:
    """The leader, who is also the best guess, and whether the match ended within its budget."""
    leader, wins, t = holder, 0.0, 0.0
    while t < terms.most:
        result = duel(world, arena, challenger, holder)
        if result == OVER:
            return leader, False
        wins, t = wins + result, t + 1
        leader = challenger if wins / t > terms.bar else holder
        arena.policy[arena.step, arena.state] = leader
        radius = math.sqrt((math.log(4 * t**2) + terms.confidence) / (2 * t))
        if abs(wins / t - terms.bar) > radius - terms.slack:
            break
    return leader, True
