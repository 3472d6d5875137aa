"""Q-learning with UCB-Hoeffding, or with ε-greedy or Boltzmann exploration.

Follows Jin, Allen-Zhu, Bubeck and Jordan (2018), "Is Q-learning Provably Efficient?", Algorithm 1.

    n           the visits of (h, s, a), this one included
    α           (H + 1) / (H + n)
    Q_h(s, a)   <- (1 - α) Q_h(s, a) + α (r + V_{h+1}(s') + b / √n)
    V_h(s)      <- min(cap_h, max_a Q_h(s, a))
"""

import math
from typing import ClassVar, NamedTuple

import attrs
import numpy as np

from prefrl import (
    Bools,
    Floats,
    InputError,
    Ints,
    Need,
    World,
    inline,
    jit,
    limits,
    parameter,
)
from prefrl.toolkit import best_action, greedy_policy, random_policy, steps_left

THEORY_C = 4.0  # the paper names no number


class Rule(NamedTuple):
    """The constants of a run. L is H, or 1 in a continuing problem, whose steps are all alike."""

    horizon: float  # the H of α
    bonus: float  # b = bonus + share_h (cap_h - target)
    share: Floats  # (L,)
    cap: Floats  # (L,)
    epsilon: float = 0.0
    temperature: float = math.inf  # in the rewards' units


class Tables(NamedTuple):
    """What has been learned."""

    q: Floats  # (L, S, A), -inf for an action that is not allowed
    visits: Floats  # (L, S, A)
    v: Floats  # (L, S)
    greedy: Ints  # (L, S)
    runner_up: Floats  # (L, S) the best Q of the other actions, so that most steps need no argmax
    allowed: Bools  # (S, A)


@attrs.frozen
class QLearning:
    """Model-free Q-learning from numeric rewards, with an optimistic bonus or with dithering.

    Departures, each explained on the learner's page:

    - Unless `theory` is set, step h starts at the most that is left to earn, and the bonus is a
      share of the distance from the target up to that cap.
    - With the bonus, in episodes, it recommends the action played most often.
    - A continuing problem has one table for all steps, with H = 1 / (1 - γ).
    """

    exploration: str = parameter(
        "ucb", "How to explore.", choices=("ucb", "epsilon-greedy", "boltzmann")
    )
    c: float | None = parameter(
        None, "Scales the bonus of ucb. Unset, it is 1, or 4 with theory.", at_least=0
    )
    epsilon: float = parameter(
        0.1, "The chance of a random action, for epsilon-greedy.", at_least=0, at_most=1
    )
    temperature: float = parameter(
        0.1, "For boltzmann, as a share of the range of step rewards.", above=0
    )
    theory: bool = parameter(False, "Use the paper's start, cap and bonus.")
    delta: float = parameter(0.05, "The failure probability, with theory.", above=0, below=1)

    needs: ClassVar[frozenset[Need]] = frozenset({Need.NUMBERS})

    def __attrs_post_init__(self) -> None:
        if self.theory and self.exploration != "ucb":
            raise InputError(f"theory=true sets ucb's bonus, and {self.exploration} has none.")

    def learn(self, world: World) -> None:
        rule, optimistic = self._rule(world), self.exploration == "ucb"
        tables = _new_tables(world, rule.cap if optimistic else np.zeros_like(rule.cap))

        def best_guess() -> Ints:
            # A continuing run leaves its first states behind, and their counts go out of date.
            merit = tables.visits if optimistic and not world.continuing else tables.q
            policy = greedy_policy(merit, tables.allowed, tables.greedy)
            return np.broadcast_to(policy, (world.horizon, world.states))

        world.recommend(best_guess)
        _learn(world, rule, tables)

    def _rule(self, world: World) -> Rule:
        horizon = 1 / (1 - world.discount) if world.continuing else float(world.horizon)
        left = np.array([horizon]) if world.continuing else steps_left(world)
        span = world.reward_high - world.reward_low
        rule = Rule(horizon, 0.0, np.zeros(len(left)), world.reward_high * left)
        if self.exploration == "epsilon-greedy":
            return rule._replace(epsilon=float(self.epsilon))
        if self.exploration == "boltzmann":
            return rule._replace(epsilon=1.0, temperature=self.temperature * span)
        if not self.theory:
            return rule._replace(share=(1.0 if self.c is None else self.c) / left)
        steps = world.horizon * (world.budget.episodes or limits.BUDGET)
        iota = math.log(world.states * world.actions * steps) - math.log(self.delta)
        bonus = (THEORY_C if self.c is None else self.c) * math.sqrt(horizon**3 * iota)
        return rule._replace(bonus=span * bonus, cap=world.reward_low * left + span * horizon)


def _new_tables(world: World, start: Floats) -> Tables:
    v = np.repeat(start[:, None], world.states, axis=1)
    q = np.where(world.allowed, v[..., None], -np.inf)
    greedy = random_policy(world)[: len(v)]
    return Tables(q, np.zeros_like(q), v, greedy, np.full_like(v, np.inf), world.allowed)


@jit
def _learn(world: World, rule: Rule, tables: Tables) -> None:
    """Rewards come when an episode is over, so each episode is learned during the next.

    Step h is updated just before it is played again, from a V_{h+1} that this update has not yet
    reached. So every number is the paper's, and the processor can sample and update at once.
    """
    states, actions = np.zeros((2, world.horizon + 1), dtype=np.uint64)
    rewards = np.zeros(world.horizon)
    pending, ended, last = 0, False, len(tables.q) - 1
    while True:
        playing = world.running()
        s, step = world.reset() if playing else 0, 0
        while step < pending or world.live:
            h = np.uint64(min(step, last))  # unsigned, which spares the test for negative indices
            if step < pending:
                target = rewards[step]
                if step + 1 < pending or not ended:
                    later = tables.v[np.uint64(min(step + 1, last)), states[step + 1]]
                    target += world.discount * later
                _update(world, rule, tables, h, states[step], actions[step], target)
            if world.live:
                s = world.step(_choose(world, rule, tables, h, np.uint64(s)))
            step += 1
        if not playing:
            return
        (visited, taken), paid = world.episode(), world.rewards()
        pending, ended = len(paid), world.terminated or not world.continuing
        for step in range(pending):
            states[step], actions[step], rewards[step] = visited[step], taken[step], paid[step]
        states[pending] = s


@inline
def _choose(world: World, rule: Rule, tables: Tables, h: np.uint64, s: np.uint64) -> int:
    """The greedy action or, with chance ε, one drawn in proportion to exp(Q / temperature)."""
    choice = int(tables.greedy[h, s])
    if rule.epsilon == 0 or world.random() >= rule.epsilon:
        return choice
    top, total = tables.q[h, s, choice], 0.0
    for a in range(world.actions):
        if tables.allowed[s, a]:
            weight = math.exp((tables.q[h, s, a] - top) / rule.temperature)
            total += weight
            if world.random() * total < weight:
                choice = a
    return choice


@inline
def _update(
    world: World,
    rule: Rule,
    tables: Tables,
    h: np.uint64,
    s: np.uint64,
    a: np.uint64,
    target: float,
) -> None:
    n = tables.visits[h, s, a] = tables.visits[h, s, a] + 1
    target += (rule.bonus + rule.share[h] * (rule.cap[h] - target)) / math.sqrt(n)
    alpha = (rule.horizon + 1) / (rule.horizon + n)
    top = tables.q[h, s, a] = (1 - alpha) * tables.q[h, s, a] + alpha * target
    if np.int64(a) != tables.greedy[h, s] or top <= tables.runner_up[h, s]:
        top = _rank(world, tables, h, s)
    tables.v[h, s] = min(rule.cap[h], top)


@inline
def _rank(world: World, tables: Tables, h: np.uint64, s: np.uint64) -> float:
    """Find the greedy action and the runner-up, and return the best Q."""
    best = tables.greedy[h, s] = best_action(world, tables.q[h, s], tables.allowed[s])
    runner_up = -math.inf
    for a in range(world.actions):
        if a != best:
            runner_up = max(runner_up, tables.q[h, s, a])
    tables.runner_up[h, s] = runner_up
    return float(tables.q[h, s, best])
