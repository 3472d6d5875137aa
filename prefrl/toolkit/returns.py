"""Bounds on what is left to earn, and the policy that counts on no more. For Python."""

import numpy as np

from prefrl.base.arrays import Floats, Ints
from prefrl.protocols.world import World
from prefrl.toolkit.choice import greedy_policy
from prefrl.toolkit.counts import Counts, plan


def steps_left(world: World) -> Floats:
    """(H,): H - h, or its discounted form. Times a step reward's bound, it bounds the return.

    Papers take rewards in [0, 1]. Scaling their constants, and leaving the rewards as they are,
    keeps an ended episode worth exactly 0.
    """
    return np.cumsum(world.discount ** np.arange(world.horizon, dtype=float))[::-1].copy()


def cautious_policy(world: World, counts: Counts, reward_sums: Floats, fallback: Ints) -> Ints:
    """The best policy in the empirical model, where an untried action earns the least it could.

    `reward_sums` is shaped like `counts.visits`, and `fallback` breaks ties.
    """
    floor, n = world.reward_low * steps_left(world), counts.visits
    rewards = np.where(n > 0, reward_sums / np.maximum(n, 1), floor[:, None, None])
    q = np.empty_like(rewards)
    plan(counts, rewards, world.allowed, world.discount, q)
    return greedy_policy(q, world.allowed, fallback)
