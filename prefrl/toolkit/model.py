"""The empirical model of a learner that takes numbers, and the policy that counts on no more."""

from typing import NamedTuple

import numpy as np

import prefrl.limits as limits
from prefrl.base.arrays import Bools, Floats, Ints
from prefrl.data.declarations import Shape
from prefrl.engine.jit import inline
from prefrl.protocols.world import World
from prefrl.toolkit.choice import greedy_policy
from prefrl.toolkit.counts import Counts, layer_of, new_counts, plan, record_episode


class EmpiricalModel(NamedTuple):
    """Transition counts with the rewards seen. L is 1 if steps are pooled, and otherwise H."""

    counts: Counts
    sums: Floats  # (L, S, A) of the rewards seen
    squares: Floats  # (L, S, A) the sums of their squares
    allowed: Bools  # (S, A)
    reachable: Bools  # (H, S)


def require_room(shape: Shape, bytes_per_pair: float, what: str, pooled: bool = True) -> None:
    """Refuse a problem whose counts, with `bytes_per_pair` more, do not fit. For `validate`."""
    pairs = (1 if pooled and shape.stationary else shape.horizon) * shape.states * shape.actions
    limits.require_memory(pairs * (16 + 12 * shape.branching + bytes_per_pair), what)


def new_model(world: World, pooled: bool = True) -> EmpiricalModel:
    """A model that has seen nothing. `pooled` is as in `new_counts`. For set-up."""
    counts = new_counts(world, pooled)
    sums, squares = np.zeros((2, *counts.visits.shape))
    return EmpiricalModel(counts, sums, squares, world.allowed, world.reachable)


@inline
def play_and_record(world: World, model: EmpiricalModel, policy: Ints) -> None:
    """Play one episode and add it to the model."""
    s = world.reset()
    while world.live:  # a continuing problem has no last step, so the plan's first serves all
        s = world.step(policy[0 if world.continuing else world.clock, s])
    states, actions = world.episode()
    record_steps(model, states, actions, world.rewards(), world.terminated)


@inline
def record_steps(
    model: EmpiricalModel, states: Ints, actions: Ints, rewards: Floats, terminated: bool
) -> None:
    """Add a finished episode to the model."""
    record_episode(model.counts, states, actions, terminated)
    for h in range(len(actions)):
        # Unsigned indices spare the test for negative ones.
        cell = np.uint32(layer_of(model.counts, h)), np.uint32(states[h]), np.uint32(actions[h])
        model.sums[cell] += rewards[h]
        model.squares[cell] += rewards[h] ** 2


def steps_left(world: World) -> Floats:
    """(H,): H - h, or its discounted form. Times a step reward's bound, it bounds the return.

    Papers take rewards in [0, 1]. Scaling their constants, and leaving the rewards as they are,
    keeps an ended episode worth exactly 0. For Python.
    """
    return np.cumsum(world.discount ** np.arange(world.horizon, dtype=float))[::-1].copy()


def cautious_policy(world: World, counts: Counts, reward_sums: Floats, fallback: Ints) -> Ints:
    """The best policy in the empirical model, where an untried action earns the least it could.

    `reward_sums` is shaped like `counts.visits`, and `fallback` breaks ties. For Python.
    """
    floor, n = world.reward_low * steps_left(world), counts.visits
    rewards = np.where(n > 0, reward_sums / np.maximum(n, 1), floor[:, None, None])
    q = np.empty_like(rewards)
    plan(counts, rewards, world.allowed, world.discount, q)
    return greedy_policy(q, world.allowed, fallback)
