"""Upper Confidence Bound Value Iteration.

Follows Azar, Osband and Munos (2017), "Minimax Regret Bounds for Reinforcement Learning".
Before episode k, going backward:

    mean      = r̂(s, a) + P̂(s, a) · V_{h+1}
    Q_h(s, a) = min(cap_h, mean + bonus), or cap_h while n(s, a) = 0
    V_h(s)    = max_a Q_h(s, a)

    the paper's bonus   7 H log(5 S A T / δ) / √n, and Q may never rise
    ours                √(ι variance / n) + ι (cap_h - mean) / n,   ι = c log(k + 1)
"""

import math
from typing import ClassVar, NamedTuple

import attrs
import numpy as np

from prefrl import Floats, Ints, Need, Shape, World, inline, jit, limits, parameter
from prefrl.toolkit import (
    EmpiricalModel,
    best_action,
    cautious_policy,
    layer_of,
    new_model,
    play_and_record,
    random_policy,
    require_room,
    steps_left,
)


class Rule(NamedTuple):
    """The constants of a run."""

    theory: bool
    scale: float  # c, or with theory the bonus at n = 1
    cap: Floats  # (H,)


@attrs.frozen
class UCBVI:
    """Plan optimistically in a model learned from numeric rewards.

    Departures, each explained on the learner's page:

    - Rewards are estimated, and counts are pooled only if the problem is the same at every step.
    - Unless `theory` is set, the bonus has Bernstein's form, step h is capped at the most that is
      left to earn, and Q may rise again.
    """

    c: float = parameter(0.2, "Scales the logarithm in the bonus.", at_least=0)
    theory: bool = parameter(False, "Use the paper's Hoeffding bonus and cap, in place of c.")
    delta: float = parameter(0.05, "The failure probability, with theory.", above=0, below=1)

    needs: ClassVar[frozenset[Need]] = frozenset({Need.NUMBERS})

    def validate(self, shape: Shape) -> None:
        require_room(shape, 16, "ucbvi's model")

    def learn(self, world: World) -> None:
        model, fallback, rule = new_model(world), random_policy(world), self._rule(world)
        world.recommend(lambda: cautious_policy(world, model.counts, model.sums, fallback))
        q = np.where(world.allowed, rule.cap[:, None, None], -np.inf)
        _learn(world, rule, model, q, fallback.copy())

    def _rule(self, world: World) -> Rule:
        left = steps_left(world)
        if not self.theory:
            return Rule(False, float(self.c), world.reward_high * left)
        steps = world.horizon * (world.budget.episodes or limits.BUDGET)
        iota = math.log(5 * world.states * world.actions * steps) - math.log(self.delta)
        width = world.horizon * (world.reward_high - world.reward_low)
        return Rule(True, 7 * width * iota, world.reward_low * left + width)


@jit
def _learn(world: World, rule: Rule, model: EmpiricalModel, q: Floats, policy: Ints) -> None:
    v = np.zeros((world.horizon + 1, world.states))
    while world.running():
        _plan(world, rule, model, q, v, policy)
        play_and_record(world, model, policy)


@inline
def _plan(
    world: World, rule: Rule, model: EmpiricalModel, q: Floats, v: Floats, policy: Ints
) -> None:
    iota = rule.scale * math.log(world.episodes + 2)
    for h in range(world.horizon - 1, -1, -1):
        layer, cap = layer_of(model.counts, h), rule.cap[h]
        for s in range(world.states):
            if not model.reachable[h, s]:
                continue
            for a in range(world.actions):
                n = model.counts.visits[layer, s, a]
                if n == 0:
                    continue
                mean, variance = _backup(model, layer, s, a, world.discount, v[h + 1])
                if rule.theory:
                    q[h, s, a] = min(q[h, s, a], mean + rule.scale / math.sqrt(n))
                else:
                    bonus = math.sqrt(iota * variance / n) + iota * max(cap - mean, 0.0) / n
                    q[h, s, a] = min(cap, mean + bonus)
            policy[h, s] = best_action(world, q[h, s], model.allowed[s])
            v[h, s] = q[h, s, policy[h, s]]


@inline
def _backup(
    model: EmpiricalModel, layer: int, s: int, a: int, discount: float, later: Floats
) -> tuple[float, float]:
    """The empirical mean of r + γ V(s'), and the variances of its two terms added up."""
    counts, total, squares = model.counts, 0.0, model.squares[layer, s, a]
    for slot in range(counts.widths[layer, s, a]):
        value = discount * later[counts.successors[layer, s, a, slot]]
        total += counts.tallies[layer, s, a, slot] * value
        squares += counts.tallies[layer, s, a, slot] * value**2
    share = 1 / counts.visits[layer, s, a]
    reward, onward = share * model.sums[layer, s, a], share * total
    return reward + onward, max(share * squares - reward**2 - onward**2, 0.0)
