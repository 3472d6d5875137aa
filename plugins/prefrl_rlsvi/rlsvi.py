"""Randomized Least-Squares Value Iteration.

Follows Russo (2019), "Worst-Case Regret Bounds for Exploration via Randomized Value Functions".
Before episode k, going backward, with n samples (r, s') of an action and y = r + V_{h+1}(s'):

    section 3     Q_h(s, a) = Σ y / n + w,   or prior_h + w while n = 0
    Algorithm 1   Q_h(s, a) = (Σ y + prior_h) / (n + 1) + w
    both          w ~ Normal(0, β_k / (n + 1))

Rewards keep their own units, and the constants are scaled to them, so that an ended episode is
worth exactly 0. The paper's prior, 0, is then the least that is left to earn.
"""

import math
from typing import ClassVar, NamedTuple

import attrs
import numpy as np
from numpy.random import Generator

from prefrl import Bools, Floats, Ints, Need, Shape, World, inline, jit, limits, parameter
from prefrl.toolkit import (
    Counts,
    best_action,
    greedy_policy,
    layer_of,
    mean_next,
    new_counts,
    plan,
    random_policy,
    record_episode,
)


class Rule(NamedTuple):
    """The constants of a run."""

    theory: bool
    noise: float  # √β for rewards in [0, 1], without theory
    prior: Floats  # (H,)
    prior_weight: float  # as how many samples the prior counts once there are any


class Data(NamedTuple):
    """All that the regression needs of the past. L is 1 if steps are pooled, else H."""

    counts: Counts
    rewards: Floats  # (L, S, A) sums
    allowed: Bools  # (S, A)
    reachable: Bools  # (H, S)


@attrs.frozen
class RLSVI:
    """Explore by planning on numeric rewards with Gaussian noise added.

    Departures, each explained on the learner's page:

    - Section 3 and Algorithm 1 differ by a factor n / (n + 1), so each is a `form`.
    - Equation (3) includes the noise of the samples, which is drawn as one number.
    - Unless `theory` is set, β is a constant, steps share their counts where they are alike, and
      an untried action is worth the most that is left to earn.
    """

    form: str = parameter(
        "perturbed", "Section 3, or Algorithm 1.", choices=("perturbed", "regression")
    )
    noise: float = parameter(0.5, "√β, as a share of the range of step rewards.", at_least=0)
    pooled: bool = parameter(
        True, "Share counts between steps, if the problem is the same at each."
    )
    optimistic: bool = parameter(True, "Value an untried action at the most that it could earn.")
    theory: bool = parameter(False, "Theorem 1's β, with pooled and optimistic off.")

    needs: ClassVar[frozenset[Need]] = frozenset({Need.NUMBERS})

    def validate(self, shape: Shape) -> None:
        pooled = self.pooled and not self.theory and shape.stationary
        pairs = (1 if pooled else shape.horizon) * shape.states * shape.actions
        limits.require_memory(pairs * (24 + 12 * shape.branching), "rlsvi's counts")

    def learn(self, world: World) -> None:
        counts = new_counts(world, self.pooled and not self.theory)
        data = Data(counts, np.zeros_like(counts.visits), world.allowed, world.reachable)
        left = np.cumsum(world.discount ** np.arange(world.horizon, dtype=float))[::-1]
        floor, ceiling = world.reward_low * left, world.reward_high * left
        prior = ceiling if self.optimistic and not self.theory else floor
        rule = Rule(self.theory, float(self.noise), prior, float(self.form == "regression"))
        fallback = random_policy(world)

        def best_guess() -> Ints:
            """Plan without noise, where an untried action earns the least that it could."""
            means = data.rewards / np.maximum(counts.visits, 1)
            rewards = np.where(counts.visits > 0, means, floor[:, None, None])
            q = np.empty_like(rewards)
            plan(counts, rewards, world.allowed, world.discount, q)
            return greedy_policy(q, world.allowed, fallback)

        world.recommend(best_guess)
        _learn(world, world.rng, rule, data, fallback.copy())


@jit
def _learn(world: World, rng: Generator, rule: Rule, data: Data, policy: Ints) -> None:
    q, v = np.zeros(world.actions), np.zeros((world.horizon + 1, world.states))
    while world.running():
        _plan(world, rng, rule, data, q, v, policy)
        s = world.reset()
        while world.live:  # a continuing problem has no last step, so the first serves all
            s = world.step(policy[0 if world.continuing else world.clock, s])
        states, actions = world.episode()
        _record(data, states, actions, world.rewards(), world.terminated)


@inline
def _plan(
    world: World, rng: Generator, rule: Rule, data: Data, q: Floats, v: Floats, policy: Ints
) -> None:
    deviation = _deviation(world, rule)
    for h in range(world.horizon - 1, -1, -1):
        for s in range(world.states):
            if data.reachable[h, s]:
                for a in range(world.actions):
                    if data.allowed[s, a]:
                        noise = deviation * rng.standard_normal()
                        q[a] = _fit(world, rule, data, h, s, a, v[h + 1], noise)
                policy[h, s] = best_action(world, q, data.allowed[s])
                v[h, s] = q[policy[h, s]]


@inline
def _deviation(world: World, rule: Rule) -> float:
    """√β_k for the coming episode, in the rewards' units."""
    noise = rule.noise
    if rule.theory:  # β_k = S H³ log(2 H S A k) / 2
        horizon, k = float(world.horizon), world.episodes + 1
        iota = math.log(2 * horizon * world.states * world.actions * k)
        noise = math.sqrt(world.states * horizon**3 * iota / 2)
    return noise * (world.reward_high - world.reward_low)


@inline
def _fit(
    world: World, rule: Rule, data: Data, h: int, s: int, a: int, later: Floats, noise: float
) -> float:
    """Q_h(s, a), given V_{h+1} and a draw of `noise` from Normal(0, β_k)."""
    layer = layer_of(data.counts, h)
    n, mean = data.counts.visits[layer, s, a], rule.prior[h]
    if n > 0:
        onward = world.discount * mean_next(data.counts, layer, s, a, later)
        total = data.rewards[layer, s, a] + n * onward
        mean = (total + rule.prior_weight * mean) / (n + rule.prior_weight)
    return float(mean + noise / math.sqrt(n + 1))


@inline
def _record(data: Data, states: Ints, actions: Ints, rewards: Floats, terminated: bool) -> None:
    record_episode(data.counts, states, actions, terminated)
    for h in range(len(actions)):
        data.rewards[layer_of(data.counts, h), states[h], actions[h]] += rewards[h]
