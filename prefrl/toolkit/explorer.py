"""Model-free exploration without rewards: UCBZero (Zhang, Ma and Singla 2020), as adapted in
Algorithm 1 of Zhang, Wei and Ying (2024).

    J_h(s, a) <- (1 - α_t) J_h(s, a) + α_t (W_{h+1}(s') + 2 β_t)
    W_h(s) = min(1, max_a J_h(s, a)),   α_t = (H + 1) / (H + t),   β_t = width / √t

Departure: an untried action goes first. As printed it starts at J = 1, below every action
that has just been tried, so the explorer repeats one path until its bonus has worn off.
"""

import math
from typing import NamedTuple

import numpy as np

from prefrl.arrays import Bools, Floats
from prefrl.engine.jit import inline
from prefrl.protocols import World
from prefrl.toolkit.choice import best_action

UNTRIED = 1e300


class Explorer(NamedTuple):
    """The explorer's tables, for as many steps as it steers."""

    novelty: Floats  # J (steps, S, A)
    visits: Floats  # t (steps, S, A)
    worth: Floats  # W (steps + 1, S). The caller sets the last row, which is the goal.
    allowed: Bools  # (S, A)


def new_explorer(world: World, steps: int) -> Explorer:
    """An explorer that knows nothing. For set-up."""
    shape = steps, world.states, world.actions
    novelty = np.where(np.broadcast_to(world.allowed, shape), UNTRIED, -np.inf)
    return Explorer(novelty, np.zeros(shape), np.ones((steps + 1, world.states)), world.allowed)


@inline
def explorer_action(world: World, explorer: Explorer, h: int, s: int) -> int:
    """The action with the most left to discover."""
    return best_action(world, explorer.novelty[h, s], explorer.allowed[s])


@inline
def explore_step(world: World, explorer: Explorer, h: int, s: int, width: float) -> int:
    """Take the explorer's action in `s`, learn from it, and return the next state."""
    a = explorer_action(world, explorer, h, s)
    arrival = world.step(a)
    t = explorer.visits[h, s, a] = explorer.visits[h, s, a] + 1
    alpha = (world.horizon + 1) / (world.horizon + t)
    target = (0.0 if world.terminated else explorer.worth[h + 1, arrival]) + 2 * width / math.sqrt(
        t
    )
    explorer.novelty[h, s, a] = (1 - alpha) * explorer.novelty[h, s, a] + alpha * target
    best = explorer.novelty[h, s, 0]
    for other in range(1, world.actions):
        best = max(best, explorer.novelty[h, s, other])
    explorer.worth[h, s] = min(1.0, best)
    return arrival
