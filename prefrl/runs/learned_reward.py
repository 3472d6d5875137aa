"""Exact planning on a table under a learned reward."""

from typing import NamedTuple

import numpy as np

from prefrl.base.arrays import Floats, Ints
from prefrl.models.features import Features
from prefrl.models.reward_model import RewardModel
from prefrl.problems.base import Problem
from prefrl.tabular import planning
from prefrl.tabular.table import MDP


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
            paid += mdp.outcomes @ parts["outcomes"] + model.bend(mdp.outcomes)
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
