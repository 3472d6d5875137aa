"""A table of duels between the actions of each state, and B-RUCB, which chooses them."""

import math
from typing import NamedTuple

import numpy as np

import prefrl.limits as limits
from prefrl.base.arrays import Bools, Floats, Ints
from prefrl.data.trajectories import Answer
from prefrl.engine.jit import inline
from prefrl.protocols.world import World


class Duels(NamedTuple):
    """The duels of one step."""

    wins: Floats  # w (S, A, A): how often the first action beat the second. A tie is 1/2.
    skips: Ints  # (S,) skips in a row
    pairs: Ints  # (S, 2) the actions now duelling
    batches: Ints  # (S, 2) their batches
    allowed: Bools  # (S, A)


def new_duels(world: World, batches: Ints | None = None) -> Duels:
    """An empty table. The `batches` of an earlier table are emptied and reused. For set-up."""
    states, actions = world.states, world.actions
    limits.require_memory(8 * states * actions**2, "The table of duels")
    if batches is None:
        batches = world.new_batches(2 * states).reshape(states, 2)
    else:
        _clear_all(world, batches)
    return Duels(
        np.zeros((states, actions, actions)),
        np.zeros(states, dtype=np.int64),
        np.zeros((states, 2), dtype=np.int64),
        batches,
        world.allowed,
    )


@inline
def _clear_all(world: World, batches: Ints) -> None:
    for s in range(len(batches)):
        world.clear(batches[s, 0])
        world.clear(batches[s, 1])


@inline
def win_rate(duels: Duels, s: int, a: int, b: int) -> tuple[float, float]:
    """σ̂(a, b), which is 1/2 before their first duel, and N(a, b), the number of duels."""
    count = duels.wins[s, a, b] + duels.wins[s, b, a]
    return duels.wins[s, a, b] / count if count > 0 else 0.5, count


@inline
def record_answer(duels: Duels, s: int, a: int, b: int, answer: int) -> None:
    """Count the answer to a comparison of action `a`, as the first side, with `b`."""
    if answer == Answer.SKIP:
        duels.skips[s] += 1
        return
    share = 1.0 if answer == Answer.FIRST else 0.0 if answer == Answer.SECOND else 0.5
    duels.wins[s, a, b] += share
    duels.wins[s, b, a] += 1 - share
    duels.skips[s] = 0


@inline
def leader(duels: Duels, s: int, held: int) -> int:
    """The action whose worst win rate is highest. The action `held` keeps a tie."""
    best, top = held, -1.0
    for a in range(duels.allowed.shape[1]):
        if duels.allowed[s, a]:
            worst = 1.0
            for b in range(duels.allowed.shape[1]):
                if b != a and duels.allowed[s, b]:
                    worst = min(worst, win_rate(duels, s, a, b)[0])
            if worst > top or (worst == top and a == held):
                best, top = a, worst
    return best


@inline
def _upper_bound(duels: Duels, s: int, a: int, b: int, iota: float) -> float:
    rate, count = win_rate(duels, s, a, b)
    return rate + math.sqrt(iota / max(count, 1.0))


@inline
def _choose_pair(world: World, duels: Duels, s: int, iota: float) -> None:
    """Draw an action that may beat every other, and find the rival most likely to beat it."""
    candidate, candidates, anyone, options = 0, 0, 0, 0
    for a in range(world.actions):
        if duels.allowed[s, a]:
            options += 1
            if world.random() * options < 1:
                anyone = a
            unbeaten = True
            for b in range(world.actions):
                if b != a and duels.allowed[s, b] and _upper_bound(duels, s, a, b, iota) < 0.5:
                    unbeaten = False
            candidates += unbeaten
            if unbeaten and world.random() * candidates < 1:
                candidate = a
    if candidates == 0:
        candidate = anyone

    rival, top, ties = 0, -1.0, 0
    for a in range(world.actions):
        if a != candidate and duels.allowed[s, a]:
            bound = _upper_bound(duels, s, a, candidate, iota)
            ties = 1 if bound > top else ties + (bound == top)
            if bound > top or (bound == top and world.random() * ties < 1):
                rival, top = a, bound
    duels.pairs[s, 0], duels.pairs[s, 1] = candidate, rival


@inline
def duel_once(
    world: World, duels: Duels, s: int, policy: Ints, batch_size: int, iota: float
) -> bool:
    """One visit of B-RUCB (Zhang, Wei and Ying 2024, Algorithm 2) to `s`, a state with a choice.

    It plays one of the state's two duelling actions, follows `policy` to the end, and files the
    tail. When each side has `batch_size` tails it asks the oracle, and returns True.
    """
    step, first, second = world.clock, duels.batches[s, 0], duels.batches[s, 1]
    if world.size(first) == 0:
        _choose_pair(world, duels, s, iota)
    side = 0 if world.size(first) < batch_size else 1
    world.step(duels.pairs[s, side])
    world.finish(policy)
    world.file(duels.batches[s, side], step)
    if world.size(second) < batch_size:
        return False
    record_answer(duels, s, duels.pairs[s, 0], duels.pairs[s, 1], world.compare(first, second))
    world.clear(first)
    world.clear(second)
    return True
