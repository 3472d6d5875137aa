"""Exact results for any trajectory reward on a small table, by listing every trajectory."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from prefrl.base.arrays import Ints
from prefrl.data.trajectories import Trajectory
from prefrl.problems.tabular import TabularProblem
from prefrl.tabular.table import MDP

MAX_TRAJECTORIES = 5_000
MAX_POLICIES = 256


def count_trajectories(mdp: MDP, policy: Ints, step: int = 0) -> Ints:
    """(S,): how many ways an episode can go on from each state at `step`, up to a billion."""
    ways, every = np.ones(mdp.states), np.arange(mdp.states)
    for h in reversed(range(step, len(policy))):
        now = mdp.at_step(h)
        outcomes = np.where(now.ends, 1.0, ways[now.next_states]) / now.probabilities
        ways = np.minimum(now.expect(outcomes)[0][every, policy[h]], 1e9)
    return np.rint(ways).astype(np.int64)


def tails(mdp: MDP, policy: Ints, step: int, state: int) -> Iterator[tuple[float, Trajectory]]:
    """Every tail that `policy` can produce from `state` at `step`, with its probability."""
    stack: list[tuple[float, list[int]]] = [(1.0, [])]
    while stack:
        chance, entries = stack.pop()
        h = step + len(entries)
        ended = bool(entries and mdp.ends[entries[-1]])
        if ended or h == len(policy):
            states = np.append(state, mdp.next_states[entries])
            paid = np.zeros(len(entries)) if mdp.rewards is None else mdp.rewards[entries]
            actions = policy[np.arange(step, h), states[:-1]]
            facts = None if mdp.outcomes is None else mdp.outcomes[entries]
            yield chance, Trajectory(states, actions, paid, step, ended, not ended, facts)
            continue
        here = int(mdp.next_states[entries[-1]]) if entries else state
        row = mdp.row(here, policy[h, here], h)
        stack += [
            (chance * mdp.probabilities[e], [*entries, e]) for e in range(row.start, row.stop)
        ]


def enumerated_value(problem: TabularProblem, policy: Ints) -> float | None:
    """The expected score of `policy`, or None if it has too many trajectories."""
    mdp, reward = problem.mdp, problem.reward
    assert mdp is not None and reward is not None
    starts = np.flatnonzero(mdp.start)
    if count_trajectories(mdp, policy)[starts].sum() > MAX_TRAJECTORIES:
        return None
    return math.fsum(
        mdp.start[state] * chance * reward.score(trajectory)
        for state in starts.tolist()
        for chance, trajectory in tails(mdp, policy, 0, state)
    )


def markov_policies(problem: TabularProblem) -> list[Ints] | None:
    """Every deterministic Markov policy, or None if there are too many."""
    allowed, (steps, states) = problem.model.allowed, np.nonzero(problem.decisions)
    if np.log(allowed.sum(axis=1)[states]).sum() > math.log(MAX_POLICIES + 0.5):
        return None
    policies = []
    for choice in itertools.product(*(np.flatnonzero(allowed[state]) for state in states)):
        policy = np.tile(allowed.argmax(axis=1), (problem.horizon, 1))
        policy[steps, states] = choice
        policies.append(policy)
    return policies
