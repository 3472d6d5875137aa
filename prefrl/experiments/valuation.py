"""The true value of a policy: exact where that is tractable, and otherwise by Monte Carlo."""

import contextlib
import copy
import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

import prefrl.limits as limits
from prefrl.arrays import Floats, Ints
from prefrl.declarations import Budget
from prefrl.errors import Stopped
from prefrl.mdp import enumeration, planning
from prefrl.mdp.problem import Problem
from prefrl.protocols import FoldedReward, SolvableReward
from prefrl.registry.blaming import blame, blaming

# Added to a run's seed, so that luck in training is not reused, and the errors of seeds are
# independent, as an interval over seeds assumes.
EVALUATION_SEED = 2**63
MEMO_BYTES = 20_000_000


class Estimate(NamedTuple):
    """A value, with a 95% interval if it was sampled."""

    value: float
    interval: tuple[float, float] | None = None


class Valuation:
    """Evaluates policies of one problem, and remembers recent ones."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._memo: dict[tuple[bytes, tuple[int, bool] | None], Estimate | None] = {}

    @classmethod
    def of(cls, problem: Problem) -> "Valuation":
        """The valuation that all runs on `problem` share."""
        shared: Valuation = vars(problem).setdefault("valuation", cls(problem))
        return shared

    def value(self, policy: Ints, seed: int = 0, rough: bool = False) -> Estimate | None:
        """None without a reward. A `rough` estimate, for curves, samples a tenth as much."""
        if self._problem.reward is None:
            return None
        if self._problem.discount is not None:
            policy = np.tile(policy[0], (self._problem.horizon, 1))
        choices, memo = policy[self._problem.decisions].tobytes(), self._memo
        if len(memo) * (len(choices) + 300) > MEMO_BYTES:
            memo.clear()
        if (choices, None) not in memo:
            exact = self.exact(policy)
            memo[choices, None] = None if exact is None else Estimate(exact)
        key = choices, None if memo[choices, None] else (seed, rough)
        if key not in memo:
            memo[key] = self._sampled(policy, seed, rough)
        return memo[key]

    def exact(self, policy: Ints) -> float | None:
        """The value, if it can be had without sampling."""
        problem, mdp = self._problem, self._problem.mdp
        if mdp is None or problem.reward is None:
            return None
        if problem.discount is not None:
            weights = planning.action_weights(mdp, policy[0])
            return float(mdp.start @ planning.stationary_values(mdp, weights, problem.discount))
        if problem.step_discount is not None:
            return planning.policy_value(mdp, policy, problem.step_discount)
        with blaming("reward", problem.reward):
            if isinstance(problem.reward, SolvableReward):
                return problem.reward.value(mdp, policy)
            return enumeration.enumerated_value(problem, policy)

    @cached_property
    def best_policy(self) -> Ints | None:
        """A best Markov policy, (H, S), or (1, S) if continuing, if one can be found."""
        problem, mdp = self._problem, self._problem.mdp
        if mdp is None or problem.reward is None:
            return None
        if problem.optimal_q is not None:
            return np.asarray(problem.optimal_q.argmax(axis=2))
        if isinstance(problem.reward, SolvableReward):
            with blaming("reward", problem.reward):
                if (policy := problem.reward.best_policy(mdp, problem.horizon)) is not None:
                    return policy
        best, top = None, -math.inf
        for policy in enumeration.markov_policies(problem) or ():
            if (value := self.exact(policy)) is None:
                return None
            if value > top:
                best, top = policy, value
        return best

    @cached_property
    def optimal_value(self) -> float | None:
        """The value of `best_policy`."""
        return None if self.best_policy is None else self.exact(self.best_policy)

    @cached_property
    def share_cut_off(self) -> float:
        """The share of episodes that the best policy leaves unfinished.

        It is 0 if, given far more time, the best policy would still keep most episodes going.
        """
        problem, mdp = self._problem, self._problem.mdp
        if mdp is None or problem.discount or self.best_policy is None or not mdp.ends.any():
            return 0.0
        share = float(planning.occupancy(mdp, self.best_policy)[-1].sum())
        longer = max(10 * problem.horizon, 200)
        if share > 0.5 and problem.step_discount and longer * len(mdp.probabilities) < 2e7:
            patient = planning.optimal_q(mdp, longer, problem.step_discount).argmax(axis=2)
            if planning.occupancy(mdp, patient)[-1].sum() > 0.5:
                return 0.0
        return share

    @cached_property
    def _sampled_problem(self) -> Problem:
        """With a black box of its own, so that sampling leaves a run alone, and if continuing,
        with episodes long enough that the rest is worth a ten-thousandth."""
        problem = self._problem
        model, horizon = problem.model, problem.horizon
        if problem.mdp is None:
            with contextlib.suppress(Exception):
                model = copy.deepcopy(model)
        if problem.discount is not None:
            horizon = min(math.ceil(math.log(1e-4) / math.log(problem.discount)), limits.HORIZON)
        return Problem(model, problem.reward, horizon, problem.discount)

    def _sampled(self, policy: Ints, seed: int, rough: bool) -> Estimate:
        problem = self._sampled_problem
        if problem.discount is not None:
            policy = np.tile(policy[0], (problem.horizon, 1))
        compiled = problem.mdp is not None and isinstance(problem.reward, FoldedReward)
        count = (20_000 if compiled else 2_000) // (10 if rough else 1)
        scores = sample_scores(problem, policy, count, seed)
        mean, radius = float(scores.mean()), 1.96 * float(scores.std(ddof=1)) / math.sqrt(count)
        return Estimate(mean, (mean - radius, mean + radius))


def sample_scores(problem: Problem, policy: Ints, count: int, seed: int = 0) -> Floats:
    """The scores of `count` episodes, each from the start, on a world of their own."""
    from prefrl.engine import batches
    from prefrl.engine.host import Host

    host = Host(problem, None, Budget(), EVALUATION_SEED + seed)
    host.core.continuing = False
    scores = np.empty(count)
    try:
        batches.sample_scores(host.core, policy.astype(np.int64), scores)
    except Stopped:
        if host.failure is None:
            raise KeyboardInterrupt from None
        kind, error = host.failure
        raise blame(kind, problem.reward if kind == "reward" else problem.source, error) from error
    return scores
