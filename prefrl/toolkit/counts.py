"""Sparse transition counts, and backward induction on the empirical model."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import prefrl.limits as limits
from prefrl.base.arrays import Bools, Floats, Ints
from prefrl.engine.jit import inline, jit
from prefrl.protocols.world import World


class Counts(NamedTuple):
    """What was seen after each layer, state and action. L is 1 if steps are pooled, else H.

    A transition that ends the episode counts as a visit and has no successor.
    """

    visits: Floats  # (L, S, A)
    widths: Ints  # (L, S, A) how many of the last axis below are in use
    successors: NDArray[np.int32]  # (L, S, A, K)
    tallies: Floats  # (L, S, A, K)


def new_counts(world: World, pooled: bool = True) -> Counts:
    """Empty counts. Steps are `pooled` only if the problem is the same at each. For set-up."""
    shape = 1 if pooled and world.stationary else world.horizon, world.states, world.actions
    size = np.prod(shape, dtype=float) * (16 + 12 * world.branching)
    limits.require_memory(float(size), "This learner's transition counts")
    return Counts(
        np.zeros(shape),
        np.zeros(shape, dtype=np.int64),
        np.zeros((*shape, world.branching), dtype=np.int32),
        np.zeros((*shape, world.branching)),
    )


@inline
def layer_of(counts: Counts, step: int) -> int:
    """The layer that holds a step's counts."""
    return min(step, len(counts.visits) - 1)


@inline
def record_episode(counts: Counts, states: Ints, actions: Ints, terminated: bool) -> None:
    """Count every transition of an episode, as `world.episode()` gives it."""
    for h in range(len(actions)):
        # Unsigned indices spare the test for negative ones.
        cell = np.uint32(layer_of(counts, h)), np.uint32(states[h]), np.uint32(actions[h])
        counts.visits[cell] += 1
        if terminated and h == len(actions) - 1:
            return
        successors, slot, width = counts.successors[cell], np.uint32(0), counts.widths[cell]
        while slot < width and successors[slot] != states[h + 1]:
            slot = np.uint32(slot + 1)
        if slot == width:
            successors[slot] = states[h + 1]
            counts.widths[cell] += 1
        counts.tallies[cell][slot] += 1


@inline
def mean_next(counts: Counts, layer: int, s: int, a: int, values: Floats) -> float:
    """The empirical mean of `values` (S,) at the next state. An ended episode adds 0."""
    total = 0.0
    for slot in range(counts.widths[layer, s, a]):
        total += counts.tallies[layer, s, a, slot] * values[counts.successors[layer, s, a, slot]]
    return float(total / max(counts.visits[layer, s, a], 1.0))


@jit
def plan(counts: Counts, rewards: Floats, allowed: Bools, discount: float, q: Floats) -> None:
    """Fill `q` (H, S, A) by backward induction with `rewards`, (1, S, A) or (H, S, A).

    An untried action leads nowhere, so it is worth its reward alone. A barred one is -inf.
    """
    horizon, states, actions = q.shape
    values = np.zeros((2, states))
    for h in range(horizon - 1, -1, -1):
        layer, paid, later = layer_of(counts, h), min(h, len(rewards) - 1), values[(h + 1) % 2]
        for s in range(states):
            best = -np.inf
            for a in range(actions):
                value = -np.inf
                if allowed[s, a]:
                    value = rewards[paid, s, a] + discount * mean_next(counts, layer, s, a, later)
                q[h, s, a] = value
                best = max(best, value)
            values[h % 2, s] = best if best > -np.inf else 0.0
