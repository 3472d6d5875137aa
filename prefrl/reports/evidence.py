"""What an explanation is made from, and the planning under a learned reward that it needs."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from prefrl.base.arrays import Floats, Ints
from prefrl.models.features import Features
from prefrl.models.policy import Policy
from prefrl.models.reward_model import RewardModel
from prefrl.problems.base import Problem
from prefrl.runs.evaluator import Evaluator
from prefrl.tabular import planning
from prefrl.tabular.table import MDP

SAMPLED = 100  # episodes, which show where a policy goes on a simulator


class TabularReward(NamedTuple):
    """A learned reward: `steps` (L, S, A), and `last` (S,) for where an episode is cut off."""

    problem: Problem
    mdp: MDP
    steps: Floats
    last: Floats | float = 0.0

    @classmethod
    def of(cls, problem: Problem, mdp: MDP, model: RewardModel) -> "TabularReward":
        """The mean reward of a learned model."""
        features = model.features
        assert isinstance(features, Features)
        parts = {kind: model.weights[block] for kind, block in features.blocks.items()}
        paid = np.zeros(len(mdp.ends))
        for kind, happens in ("arrivals", True), ("endings", mdp.ends):
            if kind in parts:
                paid += parts[kind][mdp.next_states] * happens
        if "outcomes" in parts and mdp.outcomes is not None:
            paid += mdp.outcomes @ parts["outcomes"]
        cells, means = features.table(model.weights), mdp.expect(paid)
        layers = np.minimum(np.arange(len(cells)), len(means) - 1)
        return cls(problem, mdp, cells + means[layers], parts.get("cutoffs", 0.0))

    @property
    def _discount(self) -> float:
        return self.problem.discount or self.problem.step_discount or 1.0

    def best_q(self) -> Floats:
        """Q* (rows, S, A), with -inf for what is not allowed."""
        problem = self.problem
        q = planning.optimal_q(self.mdp, problem.horizon, self._discount, self.steps, self.last)
        return q[: problem.policy_rows]

    def value(self, policy: Ints | None) -> float:
        """The expected return of a policy (rows, S), or of acting at random."""
        played = planning.uniform_weights(self.mdp) if policy is None else policy
        horizon = self.problem.horizon
        return planning.policy_value(
            self.mdp, played, self._discount, horizon, self.steps, self.last
        )


class Disagreement(NamedTuple):
    """An answer that the learned reward would have given the other way."""

    question: str
    rater: str | None
    chosen: str
    other: str


@attrs.frozen(kw_only=True, eq=False)
class Evidence:
    """Each section of the page appears if what it needs is here."""

    title: str
    lead: str
    checks: Sequence[tuple[str, str]] = ()
    specs: Sequence[tuple[str, str]] = ()  # in full, where `checks` has short names
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()

    names: tuple[str, ...] = ()  # of the outcomes that `draws` (N, K) weigh
    draws: Floats | None = None
    unvaried: tuple[str, ...] = ()  # the `names` in which no answer's sides differ
    rater_draws: Mapping[str, Floats] = attrs.Factory(dict)
    scores: Mapping[str, Mapping[str, float]] = attrs.Factory(dict)  # on a link's scale
    parts: Mapping[str, float] = attrs.Factory(dict)
    raters: Mapping[str, Mapping[str, Any]] = attrs.Factory(dict)
    disagreements: Sequence[Disagreement] | None = None

    problem: Problem | None = None
    reward: TabularReward | None = None
    policy: Policy | None = None
    baseline: Policy | None = None
    confidence: Floats | None = None
    status: Ints | None = None
    tables: Mapping[str, Sequence[Mapping[str, object]]] = attrs.Factory(dict)  # for CSV files


def unvaried(names: Sequence[str], first: Floats, second: Floats) -> tuple[str, ...]:
    """The outcomes whose totals (N, K) are the same on both sides of every answer."""
    same = map(np.all, np.isclose(first, second, rtol=1e-9, atol=0).T)
    return tuple(itertools.compress(names, same))


def planned(evidence: Evidence, problem: Problem) -> Evidence:
    """The account with the policy that is best under its weights, if the problem allows."""
    mdp = problem.mdp
    if mdp is None or evidence.names != mdp.labels.outcomes:
        return evidence
    assert evidence.draws is not None
    reward = TabularReward(problem, mdp, mdp.mean_outcomes @ evidence.draws.mean(axis=0))
    policy = problem.policy(reward.best_q().argmax(axis=2))
    return attrs.evolve(evidence, problem=problem, reward=reward, policy=policy)


def visits(problem: Problem, policy: Ints, straying: float = 0.0) -> Floats:
    """(rows, S): how often an episode makes each decision, if it strays at random that often."""
    if (mdp := problem.mdp) is None:
        met, decisions = _sampled_visits(problem, policy), problem.decisions[: problem.policy_rows]
        return np.asarray((met + straying * met.sum() / max(decisions.sum(), 1)) * decisions)
    discount = problem.discount or 1.0
    found = planning.occupancy(mdp, policy, problem.horizon, discount, straying=straying)[:-1]
    if problem.discount:
        found = found.sum(axis=0, keepdims=True)
    return np.asarray(found * problem.decisions[: len(found)])


def _sampled_visits(problem: Problem, policy: Ints) -> Floats:
    evaluator, found = Evaluator.of(problem), np.zeros(policy.shape)
    rows = np.minimum(np.arange(evaluator.twin.horizon), len(policy) - 1)
    for seed in range(SAMPLED):
        states = evaluator.episode(policy[rows], seed).states[:-1]
        steps = np.arange(len(states))
        np.add.at(found, (rows[steps], states), (problem.discount or 1.0) ** steps / SAMPLED)
    return found
