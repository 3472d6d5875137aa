"""What an explanation is made from."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from prefrl.base.arrays import Floats, Ints
from prefrl.data.declarations import Requirement
from prefrl.models.policy import Policy
from prefrl.models.reward_model import RewardModel
from prefrl.problems.base import Problem
from prefrl.runs.learned_reward import TabularReward
from prefrl.views.verdict import Verdict


class Disagreement(NamedTuple):
    """An answer that its rater's learned taste would have given the other way."""

    question: str
    rater: str | None
    chosen: str
    other: str


@attrs.frozen(kw_only=True, eq=False)
class Evidence:
    """Each section of the page appears if what it needs is here."""

    title: str
    lead: str
    partial: bool = False
    specs: Sequence[tuple[str, str]] = ()
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()

    names: tuple[str, ...] = ()  # of the outcomes that `draws` (N, K) weigh
    draws: Floats | None = None
    unvaried: tuple[str, ...] = ()  # the `names` in which no answer's sides differ
    model: RewardModel | None = None
    disagreements: Sequence[Disagreement] | None = None
    verdict: Verdict | None = None  # of the blind test
    resume: str | None = None  # the command that asks more questions

    problem: Problem | None = None
    reward: TabularReward | None = None
    policy: Policy | None = None
    baseline: Policy | None = None
    seed: int = 0
    confidence: Floats | None = None
    status: Ints | None = None
    loss_bound: float | None = None
    requirements: Sequence[Requirement] = ()
    tuned: Sequence[tuple[str, float, float]] = ()  # a rule's constants, before and after
    findings: Mapping[str, Any] = attrs.Factory(dict)
    tables: Mapping[str, Sequence[Mapping[str, object]]] = attrs.Factory(dict)  # for CSV files

    @property
    def weights(self) -> Floats | None:
        """(K,): the outcomes' part in the learned reward."""
        if self.model is None:
            return None if self.draws is None else np.asarray(self.draws.mean(axis=0))
        block = self.model.features.blocks.get("outcomes")
        return None if block is None else self.model.weights[block]

    @property
    def unit(self) -> str | None:
        """The first outcome, if the answers have given it a worth in which gains can be told."""
        if self.draws is None or self.weights is None or not self.names:
            return None
        known = self.weights[0] and self.draws[:, 0].all() and self.names[0] not in self.unvaried
        return self.names[0] if known else None


def unvaried(names: Sequence[str], first: Floats, second: Floats) -> tuple[str, ...]:
    """The outcomes whose totals (N, K) are the same on both sides of every answer."""
    same = map(np.all, np.isclose(first, second, rtol=1e-9, atol=0).T)
    return tuple(itertools.compress(names, same))


def planned(evidence: Evidence, problem: Problem) -> Evidence:
    """The evidence with the policy that is best under its weights, if the problem allows."""
    mdp = problem.mdp
    if mdp is None or evidence.names != mdp.labels.outcomes or evidence.weights is None:
        return evidence
    reward = TabularReward(problem, mdp, mdp.mean_outcomes @ evidence.weights)
    policy = problem.policy(reward.best_q().argmax(axis=2))
    return attrs.evolve(evidence, problem=problem, reward=reward, policy=policy)
