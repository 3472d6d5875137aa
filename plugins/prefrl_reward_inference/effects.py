"""The features of a reward, and what each action has brought about on average.

    r(s, a, s') = θ[cell (s, a)] + θ[arrival s'] + θ[outcomes] · the step's outcomes

A planner needs a reward for each cell alone, so it gets the mean over that cell's visits so far.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from prefrl import Bools, Floats, InputError, Ints, Shape, World, inline, jit, limits
from prefrl.toolkit import Counts, Features, layer_of, mean_next, new_counts, record_episode

KINDS = "cells", "arrivals", "outcomes"


def _checked(kinds: Sequence[str]) -> tuple[str, ...]:
    if not kinds or not set(kinds) <= set(KINDS):
        raise InputError(f"features must list some of {', '.join(KINDS)}, not {kinds}.")
    return tuple(kind for kind in KINDS if kind in kinds)


def features_parameter() -> Any:
    """The field by which a learner's user picks the kinds of feature."""
    help = "What can earn a reward. The paper's tabular case is [cells]."
    return attrs.field(default=KINDS, converter=_checked, metadata={"help": help})


def _useful(kinds: Sequence[str], branching: int) -> list[str]:
    """Where no action has two successors, its cell already says where it arrives."""
    return [kind for kind in kinds if kind != "arrivals" or branching > 1 or "cells" not in kinds]


def features_of(world: World, kinds: Sequence[str] = KINDS) -> Features:
    """The feature map of these kinds."""
    return Features(world, _useful(kinds, world.branching))


def cells(shape: Shape) -> int:
    """The most cells that there can be."""
    return shape.states * shape.actions * (1 if shape.stationary else shape.horizon)


def require_features(shape: Shape, kinds: Sequence[str], matrices: int, name: str) -> None:
    """Refuse a problem with no such features, or on which `matrices` d × d do not fit in memory."""
    sizes = dict(zip(KINDS, (cells(shape), shape.states, len(shape.labels.outcomes)), strict=True))
    if not (size := sum(sizes[kind] for kind in _useful(kinds, shape.branching))):
        raise InputError(
            f"{name} is to learn from outcomes alone, and the problem has none. Name them, as in "
            "outcomes=[cost,late], or leave out features."
        )
    limits.require_memory(8.0 * matrices * size**2, f"{name}'s covariance of {size:,} rewards")


class Effects(NamedTuple):
    """What has followed each cell, and where the blocks of φ (d,) lie. The outcomes are last."""

    columns: Ints  # (L, S, A), as in `Features`
    first_arrival: int  # the column of arriving in state 0, or -1 if arrivals are no features
    allowed: Bools  # (S, A)
    counts: Counts
    arrivals: Counts  # the same, with the arrivals of steps that ended an episode
    outcomes: Floats  # (L, S, A, K) sums


def new_effects(world: World, features: Features) -> Effects:
    """Before anything is seen."""
    arrivals, outcomes = (features.blocks.get(kind, slice(-1, -1)) for kind in KINDS[1:])
    sums = np.zeros((*features.columns.shape, outcomes.stop - outcomes.start))
    counts, arrived = new_counts(world), new_counts(world)
    return Effects(features.columns, arrivals.start, world.allowed, counts, arrived, sums)


@inline
def record_arrivals(world: World, effects: Effects) -> None:
    """Count the steps of the episode just played."""
    states, actions = world.episode()
    record_episode(effects.counts, states, actions, world.terminated)
    record_episode(effects.arrivals, states, actions, False)


@inline
def record_outcomes(world: World, effects: Effects, totals: Floats) -> None:
    """Count the outcomes of the step just taken, and add them to the episode's block of φ."""
    if len(totals):
        (states, actions), h = world.episode(), world.clock - 1
        layer, weight = layer_of(effects.arrivals, h), world.discount**h
        for k in range(len(totals)):
            effects.outcomes[layer, states[h], actions[h], k] += world.outcome(k)
            totals[k] += weight * world.outcome(k)


@inline
def add_step(
    effects: Effects, h: int, s: int, a: int, arrival: int, weight: float, phi: Floats
) -> None:
    """Add `weight` times a step's cell and arrival to `phi` (d,), as `Features` would."""
    column = effects.columns[layer_of(effects.arrivals, h), s, a]
    if column < len(phi):
        phi[column] += weight
    if effects.first_arrival >= 0:
        phi[effects.first_arrival + arrival] += weight


@inline
def add_mean(effects: Effects, layer: int, s: int, a: int, weight: float, phi: Floats) -> None:
    """Add `weight` times the mean features of a step from this cell to `phi` (d,)."""
    seen, count = effects.arrivals, effects.outcomes.shape[3]
    if effects.columns[layer, s, a] < len(phi):
        phi[effects.columns[layer, s, a]] += weight
    share = weight / max(seen.visits[layer, s, a], 1.0)
    for slot in range(seen.widths[layer, s, a] if effects.first_arrival >= 0 else 0):
        column = effects.first_arrival + seen.successors[layer, s, a, slot]
        phi[column] += share * seen.tallies[layer, s, a, slot]
    for k in range(count):
        phi[len(phi) - count + k] += share * effects.outcomes[layer, s, a, k]


@jit
def mean_rewards(effects: Effects, theta: Floats) -> Floats:
    """(L, S, A): the mean reward of each cell under `theta` (d,). An untried one has its own."""
    seen, (layers, states, actions, count) = effects.arrivals, effects.outcomes.shape
    rewards, on_arrival = np.zeros((layers, states, actions)), theta[effects.first_arrival :]
    for layer in range(layers):
        for s in range(states):
            for a in range(actions):
                reward, column = 0.0, effects.columns[layer, s, a]
                for k in range(count):
                    reward += theta[len(theta) - count + k] * effects.outcomes[layer, s, a, k]
                reward /= max(seen.visits[layer, s, a], 1.0)
                if effects.first_arrival >= 0:
                    reward += mean_next(seen, layer, s, a, on_arrival)
                rewards[layer, s, a] = reward + (theta[column] if column < len(theta) else 0.0)
    return rewards
