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

from prefrl.base.arrays import Bools, Floats, Ints
from prefrl.engine.jit import inline
from prefrl.protocols.world import World
from prefrl.toolkit.choice import best_action

UNTRIED = 1e300


class Explorer(NamedTuple):
    """The explorer's tables, for as many steps as it steers."""

    novelty: Floats  # J (steps, S, A)
    visits: Floats  # t (steps, S, A)
    worth: Floats  # W (steps + 1, S). The caller sets the last row, which is the goal.
    favourite: Ints  # (steps, S) the argmax of J, or -1 where there may be a tie to break
    allowed: Bools  # (S, A)


def new_explorer(world: World, steps: int) -> Explorer:
    """An explorer that knows nothing. For set-up."""
    shape = steps, world.states, world.actions
    novelty = np.where(np.broadcast_to(world.allowed, shape), UNTRIED, -np.inf)
    worth, favourite = np.ones((steps + 1, world.states)), np.full(shape[:2], -1)
    return Explorer(novelty, np.zeros(shape), worth, favourite, world.allowed)


@inline
def explore_step(world: World, explorer: Explorer, h: int, s: int, width: float) -> int:
    """Take the explorer's action in `s`, learn from it, and return the next state."""
    novelty, a = explorer.novelty[h, s], explorer.favourite[h, s]
    if a < 0:
        a = best_action(world, novelty, explorer.allowed[s])
    arrival = world.step(a)
    t = explorer.visits[h, s, a] = explorer.visits[h, s, a] + 1
    alpha = (world.horizon + 1) / (world.horizon + t)
    later = 0.0 if world.terminated else explorer.worth[h + 1, arrival]
    novelty[a] = (1 - alpha) * novelty[a] + alpha * (later + 2 * width / math.sqrt(t))
    # Choosing the next visit's action now keeps this search out of the way of sampling.
    best, top, tied = 0, novelty[0], False
    for other in range(1, len(novelty)):
        tied |= novelty[other] == top
        best, top = other if novelty[other] > top else best, max(top, novelty[other])
    explorer.favourite[h, s] = -1 if tied else best
    explorer.worth[h, s] = min(1.0, top)
    return arrival
