"""Choosing among the allowed actions. Ties are broken at random, so that results do not depend
on how actions are numbered."""

import numpy as np

from prefrl.base.arrays import Bools, Floats, Ints
from prefrl.engine.jit import inline
from prefrl.protocols.world import World


@inline
def best_action(world: World, values: Floats, allowed: Bools) -> int:
    """The allowed action with the highest of `values` (A,), or 0 if there is none."""
    best, top, ties = 0, -np.inf, 0
    for action in range(len(values)):
        if allowed[action]:
            if values[action] > top or ties == 0:
                best, top, ties = action, values[action], 1
            elif values[action] == top:
                ties += 1
                if world.random() * ties < 1:
                    best = action
    return best


def random_policy(world: World) -> Ints:
    """(H, S): a uniformly drawn allowed action for each decision. For set-up."""
    allowed = world.allowed
    options = np.maximum(allowed.sum(axis=1), 1)
    ranks = world.rng.integers(options, size=(world.horizon, world.states))
    allowed_first = np.argsort(~allowed, axis=1, kind="stable")
    return np.ascontiguousarray(allowed_first[np.arange(world.states), ranks])


def greedy_policy(q: Floats, allowed: Bools, fallback: Ints) -> Ints:
    """(H, S): the best allowed actions under `q` (H, S, A), in Python, for `world.recommend`.

    It draws nothing: `fallback`, such as a `random_policy`, wins the ties that it is part of.
    """
    masked = np.where(allowed, q, -np.inf)
    held = np.take_along_axis(masked, fallback[..., None], axis=-1)[..., 0]
    return np.where(held >= masked.max(axis=-1), fallback, masked.argmax(axis=-1))
