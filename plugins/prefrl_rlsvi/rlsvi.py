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
from numpy.typing import NDArray

from prefrl import Bools, Floats, Ints, Need, Shape, World, inline, jit, limits, parameter
from prefrl.toolkit import (
    Counts,
    cautious_policy,
    layer_of,
    new_counts,
    random_policy,
    record_episode,
    steps_left,
)

REWARD, PRIOR, ONWARD = range(3)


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
    - Unless `theory` is set, β is a constant, steps that are alike share their counts and their
      noise, and an untried action is worth the most that is left to earn.
    """

    form: str = parameter(
        "perturbed", "Section 3, or Algorithm 1.", choices=("perturbed", "regression")
    )
    noise: float = parameter(0.5, "√β, as a share of the range of step rewards.", above=0)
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
        left = steps_left(world)
        floor, ceiling = world.reward_low * left, world.reward_high * left
        prior = ceiling if self.optimistic and not self.theory else floor
        rule = Rule(self.theory, float(self.noise), prior, float(self.form == "regression"))
        fallback = random_policy(world)
        world.recommend(lambda: cautious_policy(world, counts, data.rewards, fallback))
        _learn(world, world.rng, rule, data, fallback.copy())


@jit
def _learn(world: World, rng: Generator, rule: Rule, data: Data, policy: Ints) -> None:
    fit, v = np.zeros((world.states, world.actions, 3)), np.zeros((world.horizon + 1, world.states))
    while world.running():
        _plan(world, rng, rule, data, fit, v, policy)
        s = world.reset()
        while world.live:  # a continuing problem has no last step, so the first serves all
            s = world.step(policy[0 if world.continuing else world.clock, s])
        states, actions = world.episode()
        _record(data, states, actions, world.rewards(), world.terminated)


@inline
def _plan(
    world: World, rng: Generator, rule: Rule, data: Data, fit: Floats, v: Floats, policy: Ints
) -> None:
    """Backward induction on freshly perturbed data. The noise leaves no ties to break."""
    counts, deviation = data.counts, _deviation(world, rule)
    for h in range(world.horizon - 1, -1, -1):
        layer = layer_of(counts, h)
        if len(counts.visits) > 1 or h == world.horizon - 1:
            _perturb(world, rng, rule, data, layer, deviation, fit)
        seen = counts.widths[layer], counts.successors[layer], counts.tallies[layer]
        _back_up(data, h, seen, fit, rule.prior[h], v[h + 1], v[h], policy[h])


@inline
def _perturb(
    world: World, rng: Generator, rule: Rule, data: Data, layer: int, deviation: float, fit: Floats
) -> None:
    """Fill `fit` (S, A, 3), so that Q_h = REWARD + PRIOR prior_h + ONWARD Σ V_{h+1}(s')."""
    for s in range(world.states):
        for a in range(world.actions):
            if not data.allowed[s, a]:
                fit[s, a, REWARD] = -math.inf
                continue
            n = data.counts.visits[layer, s, a]
            share = 1 / max(n + rule.prior_weight, 1.0)
            noise = deviation * rng.standard_normal() / math.sqrt(n + 1)
            fit[s, a, REWARD] = share * data.rewards[layer, s, a] + noise
            fit[s, a, PRIOR] = share * rule.prior_weight if n > 0 else 1.0
            fit[s, a, ONWARD] = share * world.discount


@inline
def _back_up(
    data: Data,
    h: int,
    seen: tuple[Ints, NDArray[np.int32], Floats],
    fit: Floats,
    prior: float,
    later: Floats,
    values: Floats,
    actions: Ints,
) -> None:
    widths, successors, tallies = seen
    for s in range(len(fit)):
        if data.reachable[h, s]:
            best, top = 0, -math.inf
            for a in range(fit.shape[1]):
                total = 0.0
                for slot in range(widths[s, a]):
                    total += tallies[s, a, slot] * later[np.uint32(successors[s, a, slot])]
                q = fit[s, a, REWARD] + fit[s, a, PRIOR] * prior + fit[s, a, ONWARD] * total
                best, top = a if q > top else best, max(top, q)
            actions[s], values[s] = best, top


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
def _record(data: Data, states: Ints, actions: Ints, rewards: Floats, terminated: bool) -> None:
    record_episode(data.counts, states, actions, terminated)
    for h in range(len(actions)):
        data.rewards[layer_of(data.counts, h), states[h], actions[h]] += rewards[h]
