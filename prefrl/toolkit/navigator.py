"""Steers episodes to chosen states, by optimistic planning on the transitions seen so far.

It stands in for EULER (Zanette and Brunskill 2019), whose bonus also scales with the variance,
so that a rare goal is not drowned. From U_l = the goal, in [0, 1], going backward:

    score_h(s, a) = P̂ · U_{h+1} + √(Var_P̂(U_{h+1}) / n) + 1 / n,   untried actions first
    U_h(s)        = min(1, max_a score_h(s, a))
"""

import math
from typing import NamedTuple

import numpy as np

from prefrl.base.arrays import Bools, Floats, Ints
from prefrl.engine.jit import inline, jit
from prefrl.protocols.world import World
from prefrl.toolkit.choice import best_action
from prefrl.toolkit.counts import Counts, layer_of


class Navigator(NamedTuple):
    """The navigator's tables. The caller adds each episode to `counts`, by `record_episode`."""

    counts: Counts
    starts: Floats  # (S,) how many episodes began in each state
    worth: Floats  # U (H, S)
    route: Ints  # (H, S)
    scores: Floats  # (A,) scratch space
    due: Ints  # (1,) the episode at which to plan again
    allowed: Bools  # (S, A)
    reachable: Bools  # (H, S)


def new_navigator(world: World, counts: Counts) -> Navigator:
    """A navigator that plans on `counts`. For set-up."""
    shape = world.horizon, world.states
    return Navigator(
        counts,
        np.zeros(world.states),
        np.zeros(shape),
        np.zeros(shape, dtype=np.int64),
        np.zeros(world.actions),
        np.zeros(1, dtype=np.int64),
        world.allowed,
        world.reachable,
    )


@jit
def aim_navigator(world: World, navigator: Navigator, step: int, goal: Floats) -> float:
    """Head for a high `goal` (S,), in [0, 1], at `step`.

    Returns an optimistic estimate of the most of it that any policy collects, on average.
    """
    for s in range(world.states):
        navigator.worth[step, s] = goal[s]
    _plan_route(world, navigator, step)
    n = total = squares = 0.0
    for s in range(world.states):
        n += navigator.starts[s]
        total += navigator.starts[s] * navigator.worth[0, s]
        squares += navigator.starts[s] * navigator.worth[0, s] ** 2
    return min(1.0, _score(n, total, squares))


@inline
def navigate(world: World, navigator: Navigator, step: int) -> int:
    """Begin an episode and steer it to `step`, the one last aimed at.

    Returns the state there, or -1 if the episode ends before.
    """
    if world.episodes >= navigator.due[0]:
        _plan_route(world, navigator, step)
    s = world.reset()
    navigator.starts[s] += 1
    for h in range(step):
        action, layer, untried = navigator.route[h, s], layer_of(navigator.counts, h), 0
        for a in range(world.actions):
            if navigator.counts.visits[layer, s, a] == 0 and navigator.allowed[s, a]:
                untried += 1
                if world.random() * untried < 1:
                    action = a
        s = world.step(action)
        if not world.live:
            return -1
    return s


@inline
def _score(n: float, total: float, squares: float) -> float:
    if n == 0:
        return math.inf
    mean = total / n
    return mean + math.sqrt(max(squares / n - mean**2, 0.0) / n) + 1 / n


@inline
def _plan_route(world: World, navigator: Navigator, step: int) -> None:
    counts, worth, scores = navigator.counts, navigator.worth, navigator.scores
    for h in range(step - 1, -1, -1):
        layer = layer_of(counts, h)
        for s in range(world.states):
            if navigator.reachable[h, s]:
                for a in range(world.actions):
                    total = squares = 0.0
                    for slot in range(counts.widths[layer, s, a]):
                        later = worth[h + 1, counts.successors[layer, s, a, slot]]
                        total += counts.tallies[layer, s, a, slot] * later
                        squares += counts.tallies[layer, s, a, slot] * later**2
                    scores[a] = _score(counts.visits[layer, s, a], total, squares)
                navigator.route[h, s] = best_action(world, scores, navigator.allowed[s])
                worth[h, s] = min(1.0, scores[navigator.route[h, s]])
    # A plan costs about as much as S A episodes. Early on, fewer are enough to outdate it.
    pause = min(world.episodes // 10, 4 * world.states * world.actions)
    navigator.due[0] = world.episodes + pause + 1
