"""Q-learning with UCB-Hoeffding.

Follows Jin, Allen-Zhu, Bubeck and Jordan (2018), "Is Q-learning Provably Efficient?", Algorithm 1.

    n           the visits of (h, s, a), this one included
    α           (H + 1) / (H + n)
    Q_h(s, a)   <- (1 - α) Q_h(s, a) + α (r + V_{h+1}(s') + b_h / √n)
    V_h(s)      <- min(cap_h, max_a Q_h(s, a))
"""

import math
from typing import ClassVar, NamedTuple

import attrs
import numpy as np

from prefrl import Bools, Floats, Ints, Need, World, inline, jit, parameter
from prefrl.toolkit import best_action, random_policy
from prefrl_classic.ranges import return_ranges


class Tables(NamedTuple):
    q: Floats
    v: Floats
    visits: Floats
    greedy: Ints
    allowed: Bools
    bonus: Floats
    cap: Floats


@attrs.frozen
class QLearning:
    """Model-free Q-learning from numeric rewards, with an optimistic bonus."""

    c: float = parameter(0.1, "Scales the bonus.", at_least=0)

    needs: ClassVar[frozenset[Need]] = frozenset({Need.NUMBERS})

    def learn(self, world: World) -> None:
        ranges = return_ranges(world)
        v = np.repeat(ranges.ceiling[:, None], world.states, axis=1)
        q = np.where(world.allowed, v[:-1, :, None], -np.inf)
        greedy = random_policy(world)
        world.recommend(greedy)
        bonus = self.c * ranges.width
        _learn(world, Tables(q, v, np.zeros_like(q), greedy, world.allowed, bonus, ranges.ceiling))


@jit
def _learn(world: World, tables: Tables) -> None:
    while world.running():
        world.play(tables.greedy)
        states, actions = world.episode()
        _update(world, tables, states, actions, world.rewards())


@inline
def _update(world: World, tables: Tables, states: Ints, actions: Ints, rewards: Floats) -> None:
    for h in range(len(actions)):
        s, a = states[h], actions[h]
        n = tables.visits[h, s, a] = tables.visits[h, s, a] + 1
        alpha = (world.horizon + 1) / (world.horizon + n)
        ended = world.terminated and h == len(actions) - 1
        later = 0.0 if ended else world.discount * tables.v[h + 1, states[h + 1]]
        target = rewards[h] + later + tables.bonus[h] / math.sqrt(n)
        tables.q[h, s, a] += alpha * (target - tables.q[h, s, a])
        best = tables.greedy[h, s] = best_action(world, tables.q[h, s], tables.allowed[s])
        tables.v[h, s] = min(tables.cap[h], tables.q[h, s, best])
