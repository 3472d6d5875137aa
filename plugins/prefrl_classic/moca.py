"""Monte Carlo action elimination, backward from the last step.

After Wagenmaker, Simchowitz and Jamieson (2022), "Beyond No Regret: Instance-Dependent PAC
Reinforcement Learning". The paper's constants put it out of reach even for tiny problems, so this
is our own variant, with no guarantee. At step h, in round j:

    sample   reach a state, play an action, follow the policy already chosen, add up the rewards
    radius   c (√(2 variance L / n) + 3 R L / n),   L = log(6 S A H j² / δ),  R the return's range
    doubt    by how much a rival's upper bound exceeds the leader's lower bound
"""

import math
from typing import ClassVar, NamedTuple

import attrs
import numpy as np

from prefrl import (
    Assessment,
    Bools,
    Budget,
    Floats,
    Ints,
    Need,
    Shape,
    Status,
    World,
    inline,
    jit,
    parameter,
)
from prefrl.toolkit import (
    EmpiricalModel,
    Navigator,
    aim_navigator,
    cautious_policy,
    navigate,
    new_model,
    new_navigator,
    random_policy,
    record_steps,
    require_room,
    steps_left,
)

SHORTEST_ROUND = 20  # episodes. Later rounds add a tenth to the step's total.


class Rule(NamedTuple):
    """The constants of one step."""

    step: int
    c: float
    log_cells: float  # log(6 S A H / δ)
    floor: float  # the least return from this step on
    ceiling: float
    tolerance: float  # this step's share of ε


class Returns(NamedTuple):
    """The samples of one step."""

    n: Floats  # (S, A)
    means: Floats  # (S, A)
    scatter: Floats  # (S, A) summed squared distances from the mean
    live: Bools  # (S, A) not yet eliminated
    doubt: Floats  # (S,)


@attrs.frozen
class MOCA:
    """Find an ε-optimal policy from numeric rewards, by eliminating actions, and then stop.

    Departures, each explained on the learner's page:

    - One optimistic navigator, aimed at the doubt that is left, replaces Learn2Explore.
    - Empirical Bernstein intervals replace the epochs and their fixed sample sizes.
    - Steps that are not yet decided get the best actions of the empirical model.
    """

    epsilon: float = parameter(
        0.1, "The value it may lose, as a share of the range of step rewards.", above=0
    )
    delta: float = parameter(0.05, "The failure probability in the radius.", above=0, below=1)
    c: float = parameter(0.25, "Scales the radius. 1 is the empirical Bernstein bound.", above=0)

    needs: ClassVar[frozenset[Need]] = frozenset({Need.NUMBERS, Need.EPISODIC})
    default_budget: ClassVar[Budget] = Budget()

    def validate(self, shape: Shape) -> None:
        require_room(shape, 48, "moca's model")

    def learn(self, world: World) -> None:
        model, policy = new_model(world), random_policy(world)
        navigator = new_navigator(world, model.counts)
        choices = world.reachable & (world.allowed.sum(axis=1) > 1)
        status = np.where(choices, Status.OPEN, Status.NO_CHOICE)
        world.recommend(
            lambda: np.where(
                status == Status.OPEN,
                cautious_policy(world, model.counts, model.sums, policy),
                policy,
            )
        )
        world.assess(lambda: Assessment(status))

        steps, left = np.flatnonzero(choices.any(axis=1)).tolist(), steps_left(world)
        low, high = world.reward_low, world.reward_high
        log_cells = math.log(6 * world.allowed.size * world.horizon) - math.log(self.delta)
        for step in reversed(steps):
            tolerance = self.epsilon * (high - low) / len(steps)
            floor, ceiling = low * left[step], high * left[step]
            rule = Rule(step, float(self.c), log_cells, floor, ceiling, tolerance)
            live = world.allowed & choices[step, :, None]
            n, means, scatter = np.zeros((3, *live.shape))
            returns = Returns(n, means, scatter, live, np.zeros(world.states))
            if not _decide_step(world, rule, returns, navigator, model, policy):
                return
            status[step] = np.select(
                [~choices[step], live.sum(axis=1) == 1, returns.doubt <= tolerance],
                [Status.NO_CHOICE, Status.SETTLED, Status.EQUIVALENT],
                Status.RARE,
            )
        world.identified()


@jit
def _decide_step(
    world: World,
    rule: Rule,
    returns: Returns,
    navigator: Navigator,
    model: EmpiricalModel,
    policy: Ints,
) -> bool:
    """Sample until no policy meets more doubt, on average, than the tolerance.

    Returns False if the budget ends first.
    """
    goal, began, j = np.zeros(world.states), world.episodes, 0
    while True:
        j += 1
        worst = _judge(rule, returns, policy[rule.step], rule.log_cells + 2 * math.log(j))
        if worst <= rule.tolerance:
            return True
        for s in range(world.states):
            goal[s] = returns.doubt[s] / worst
        if worst * aim_navigator(world, navigator, rule.step, goal) <= rule.tolerance:
            return True
        for _ in range(max(SHORTEST_ROUND, (world.episodes - began) // 10)):
            if not world.running():
                return False
            _play(world, rule.step, returns, navigator, policy)
            (states, actions), rewards = world.episode(), world.rewards()
            record_steps(model, states, actions, rewards, world.terminated)
            if len(actions) > rule.step:
                tail = rewards[rule.step :]
                _add_sample(returns, states[rule.step], actions[rule.step], tail, world.discount)


@inline
def _play(world: World, step: int, returns: Returns, navigator: Navigator, policy: Ints) -> None:
    """One episode, which tries the least sampled live action at `step`."""
    s = navigate(world, navigator, step)
    if s >= 0:
        action, fewest = policy[step, s], math.inf
        for a in range(world.actions):
            if returns.live[s, a] and returns.n[s, a] < fewest:
                action, fewest = a, returns.n[s, a]
        world.step(action)
        world.finish(policy)


@inline
def _add_sample(returns: Returns, s: int, a: int, rewards: Floats, discount: float) -> None:
    sample = 0.0
    for h in range(len(rewards) - 1, -1, -1):
        sample = rewards[h] + discount * sample
    surprise = sample - returns.means[s, a]
    returns.n[s, a] += 1
    returns.means[s, a] += surprise / returns.n[s, a]
    returns.scatter[s, a] += surprise * (sample - returns.means[s, a])


@inline
def _interval(rule: Rule, returns: Returns, s: int, a: int, iota: float) -> tuple[float, float]:
    n, mean = returns.n[s, a], returns.means[s, a]
    if n == 0:
        return rule.floor, rule.ceiling
    spread = math.sqrt(2 * returns.scatter[s, a] * iota)
    radius = rule.c * (spread + 3 * (rule.ceiling - rule.floor) * iota) / n
    return max(mean - radius, rule.floor), min(mean + radius, rule.ceiling)


@inline
def _judge(rule: Rule, returns: Returns, leaders: Ints, iota: float) -> float:
    """Eliminate beaten actions, name each state's leader, and return the greatest doubt."""
    states, actions = returns.live.shape
    worst = 0.0
    for s in range(states):
        bar = top = -math.inf
        for a in range(actions):
            if returns.live[s, a]:
                bar = max(bar, _interval(rule, returns, s, a, iota)[0])
                if returns.n[s, a] > 0 and returns.means[s, a] > top:
                    leaders[s], top = a, returns.means[s, a]
        lower = _interval(rule, returns, s, leaders[s], iota)[0]
        returns.doubt[s] = 0.0
        for a in range(actions):
            if returns.live[s, a] and a != leaders[s]:
                upper = _interval(rule, returns, s, a, iota)[1]
                if upper < bar:
                    returns.live[s, a] = False
                else:
                    returns.doubt[s] = max(returns.doubt[s], upper - lower)
        worst = max(worst, returns.doubt[s])
    return worst
