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

from prefrl import Floats, Ints, Need, Shape, World, inline, jit, parameter
from prefrl.toolkit import (
    EmpiricalModel,
    cautious_policy,
    new_model,
    play_and_record,
    random_policy,
    require_room,
    steps_left,
)
from prefrl_rlsvi.pooled import TERM, Pooled, new_pooled, perturb, solve


class Rule(NamedTuple):
    """The constants of a run."""

    theory: bool
    deviation: float  # √β, without theory
    prior: Floats  # (H,)
    prior_weight: float  # as how many samples the prior counts once there are any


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
        terms = TERM.itemsize * (shape.branching + 1) if pooled else 0
        require_room(shape, 16 + terms, "rlsvi's counts", pooled)

    def learn(self, world: World) -> None:
        pooled = self.pooled and not self.theory and world.stationary
        data, fallback = new_model(world, pooled), random_policy(world)
        world.recommend(lambda: cautious_policy(world, data.counts, data.sums, fallback))
        low, high = world.reward_low, world.reward_high
        prior = (high if self.optimistic and not self.theory else low) * steps_left(world)
        rule = Rule(self.theory, self.noise * (high - low), prior, float(self.form == "regression"))
        if pooled:
            _learn_pooled(world, world.rng, data, new_pooled(world, *rule[1:]), fallback.copy())
        else:
            v = np.zeros((world.horizon + 1, world.states))
            _learn(world, world.rng, rule, data, v, fallback.copy())


@jit
def _learn(
    world: World, rng: Generator, rule: Rule, data: EmpiricalModel, v: Floats, policy: Ints
) -> None:
    while world.running():
        _plan(world, rng, rule, data, v, policy)
        play_and_record(world, data, policy)


@jit
def _learn_pooled(
    world: World, rng: Generator, data: EmpiricalModel, model: Pooled, policy: Ints
) -> None:
    while world.running():
        perturb(world, rng, data.counts, data.sums[0], model)
        solve(model, policy)
        play_and_record(world, data, policy)


@inline
def _plan(
    world: World, rng: Generator, rule: Rule, data: EmpiricalModel, v: Floats, policy: Ints
) -> None:
    """Backward induction, with the prior as m samples. The noise leaves no ties to break."""
    counts, deviation = data.counts, _deviation(world, rule)
    for h in range(world.horizon - 1, -1, -1):
        visits, rewards, later, prior = counts.visits[h], data.sums[h], v[h + 1], rule.prior[h]
        widths, successors, tallies = counts.widths[h], counts.successors[h], counts.tallies[h]
        for s in range(world.states):
            best, top, reachable = 0, -math.inf, data.reachable[h, s]
            for a in range(world.actions):
                z = rng.standard_normal() if data.allowed[s, a] else -math.inf
                if reachable:
                    n, onward = visits[s, a], 0.0
                    for k in range(widths[s, a]):
                        onward += tallies[s, a, k] * later[np.uint32(successors[s, a, k])]
                    m = rule.prior_weight if n > 0 else 1.0
                    q = (rewards[s, a] + world.discount * onward + m * prior) / (n + m)
                    q += deviation * z / math.sqrt(n + 1)
                    best, top = a if q > top else best, max(top, q)
            policy[h, s], v[h, s] = best, top


@inline
def _deviation(world: World, rule: Rule) -> float:
    """√β_k for the coming episode. Theorem 1 has β_k = S H³ log(2 H S A k) / 2."""
    if not rule.theory:
        return rule.deviation
    horizon, k = float(world.horizon), world.episodes + 1
    iota = math.log(2 * horizon * world.states * world.actions * k)
    return (world.reward_high - world.reward_low) * math.sqrt(world.states * horizon**3 * iota / 2)
