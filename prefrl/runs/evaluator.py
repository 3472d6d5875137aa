"""The true value of a policy: exact where that is tractable, and otherwise by Monte Carlo."""

import contextlib
import copy
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, overload

import attrs
import numpy as np

import prefrl.limits as limits
from prefrl.base.arrays import Floats, Ints
from prefrl.data.trajectories import Trajectory
from prefrl.engine.trials import sample_scores, trials
from prefrl.models.reward_model import RewardModel
from prefrl.problems import enumeration
from prefrl.problems.base import Problem
from prefrl.problems.tabular import TabularProblem
from prefrl.protocols.parts import FoldedReward, SolvableReward
from prefrl.registry.blaming import blaming
from prefrl.runs import monte_carlo
from prefrl.runs.monte_carlo import TOTALS, TRUE
from prefrl.tabular import planning

MEMO_BYTES = 20_000_000
COMPILED_TRIALS, PLAIN_TRIALS = 20_000, 2_000  # episodes of a tabular problem
ROUGH_TRIALS = 3  # of a continuous one, each of which may be a thousand steps of a slow simulator


class Estimate(NamedTuple):
    """A value and the outcomes' expected totals. If sampled, they have intervals: 95% and 90%."""

    value: float | None
    interval: tuple[float, float] | None = None
    outcomes: dict[str, float] | None = None
    outcome_intervals: dict[str, list[float]] | None = None
    episodes: int = 0


class Evaluator:
    """Evaluates policies of one problem. A policy is a table, or a function of observations."""

    def __init__(self, problem: Problem) -> None:
        self._posed = problem

    @overload
    @staticmethod
    def of(problem: TabularProblem) -> "TableEvaluator": ...
    @overload
    @staticmethod
    def of(problem: Problem) -> "Evaluator": ...
    @staticmethod
    def of(problem: Problem) -> Any:
        """The valuation that all runs on `problem` share."""
        kind: Any = TableEvaluator if isinstance(problem, TabularProblem) else Evaluator
        return vars(problem).setdefault("valuation", kind(problem))

    @property
    def optimal_value(self) -> float | None:
        """The best value, if that is known."""
        return None

    @cached_property
    def least_value(self) -> float | None:
        """The worst policy's value, if that is known."""
        problem, mdp = self._posed, self._posed.mdp
        if mdp is None or mdp.rewards is None or (discount := problem.step_discount) is None:
            return None
        contrary = attrs.evolve(mdp, rewards=-mdp.rewards)
        if problem.discount is None:
            q = planning.optimal_q(contrary, problem.horizon, discount)[0]
        else:
            q = planning.stationary_optimal_q(contrary, discount)
        return -float(mdp.start @ planning.best_values(q))

    def value(
        self, policy: Any, seed: int = 0, rough: bool = False, count: int | None = None
    ) -> Estimate:
        """A `rough` estimate, for curves, samples far less. `count` is for continuous problems."""
        return self._sampled(policy, ROUGH_TRIALS if rough else count, seed)

    def episode(self, policy: Any, seed: int = 0) -> Trajectory:
        """One episode, to be looked at."""
        return next(self.episodes(policy, seed))

    def episodes(self, policy: Any, seed: int = 0) -> Iterator[Trajectory]:
        """Those that `value` and `sample` play, without end."""
        return (played for played, _ in trials(self.twin, self._unrolled(policy), seed))

    def sample(
        self,
        policies: Sequence[Any],
        seed: int = 0,
        model: RewardModel | None = None,
        count: int | None = None,
    ) -> Floats:
        """Episodes of each policy under the same luck. See `monte_carlo.sample`."""
        played = [self._unrolled(policy) for policy in policies]
        return monte_carlo.sample(self.twin, played, seed, model, count)

    def estimate(self, rows: Floats) -> Estimate:
        """From one policy's part of a `sample`."""
        names, scores = self._posed.labels.outcomes, rows[:, TRUE]
        totals = dict(zip(names, rows[:, TOTALS].T, strict=False))
        rewarded = self._posed.reward is not None
        return Estimate(
            float(scores.mean()) if rewarded else None,
            monte_carlo.interval(scores, 0.95) if rewarded else None,
            {name: float(column.mean()) for name, column in totals.items()} or None,
            {name: [*monte_carlo.interval(column, 0.9)] for name, column in totals.items()} or None,
            len(rows),
        )

    def _unrolled(self, policy: Any) -> Any:
        """A continuing problem's one row, for every step of the twin."""
        continuing = self._posed.discount and self._posed.state_space.finite
        return np.tile(policy[0], (self.twin.horizon, 1)) if continuing else policy

    @cached_property
    def twin(self) -> Problem:
        """With a simulator of its own, so that sampling leaves a run alone, and if continuing,
        with episodes long enough that the rest is worth a ten-thousandth."""
        problem = self._posed
        model, horizon = problem.model, problem.horizon
        if problem.mdp is None:
            with contextlib.suppress(Exception):
                model = copy.deepcopy(model)
        if problem.state_space.finite and problem.discount and problem.discount < 1:
            horizon = min(math.ceil(math.log(1e-4) / math.log(problem.discount)), limits.HORIZON)
        return attrs.evolve(problem, model=model, horizon=horizon)

    def _sampled(self, policy: Any, count: int | None, seed: int) -> Estimate:
        problem, names = self._posed, self._posed.labels.outcomes
        if problem.reward is None and not names:
            return Estimate(None)
        if count and problem.state_space.finite and (problem.mdp or not names):
            scores = sample_scores(self.twin, self._unrolled(policy), count, seed)
            return self.estimate(scores[:, None])
        return self.estimate(self.sample([policy], seed, count=count)[0])


class TableEvaluator(Evaluator):
    """It remembers recent policies."""

    def __init__(self, problem: TabularProblem) -> None:
        super().__init__(problem)
        self._problem = problem
        self._memo: dict[tuple[bytes, tuple[int, bool] | None], Estimate | None] = {}

    def value(
        self, policy: Ints, seed: int = 0, rough: bool = False, count: int | None = None
    ) -> Estimate:
        problem = self._problem
        if problem.discount is not None:
            policy = np.tile(policy[0], (problem.horizon, 1))
        choices, memo = policy[problem.decisions].tobytes(), self._memo
        if len(memo) * (len(choices) + 300) > MEMO_BYTES:
            memo.clear()
        if (choices, None) not in memo:
            exact = self.exact(policy)
            known = exact is not None or (problem.mdp and problem.reward is None)
            finite = exact if exact is not None and math.isfinite(exact) else None
            memo[choices, None] = Estimate(finite) if known else None
        key = choices, None if memo[choices, None] else (seed, rough)
        if key not in memo:
            compiled = problem.mdp is not None and isinstance(problem.reward, FoldedReward)
            count = (COMPILED_TRIALS if compiled else PLAIN_TRIALS) // (10 if rough else 1)
            memo[key] = self._sampled(policy, count, seed)
        estimate = memo[key]
        assert estimate is not None
        return (
            estimate
            if rough or not problem.mdp
            else estimate._replace(outcomes=self.outcomes(policy))
        )

    def outcomes(self, policy: Ints | Floats) -> dict[str, float] | None:
        """A table's expected totals, if it has outcomes and they are finite."""
        problem, mdp = self._problem, self._problem.mdp
        if mdp is None or mdp.outcomes is None:
            return None
        totals = planning.expected_outcomes(mdp, policy, problem.horizon, problem.discount)
        named = dict(zip(problem.labels.outcomes, totals.tolist(), strict=True))
        return named if np.isfinite(totals).all() else None

    def exact(self, policy: Ints) -> float | None:
        """The value, if it can be had without sampling. It is NaN if it is unbounded."""
        problem, mdp = self._problem, self._problem.mdp
        if mdp is None or problem.reward is None:
            return None
        if problem.discount is not None:
            weights = planning.action_weights(mdp, policy[0])
            values = planning.stationary_values(mdp, weights, problem.discount)
            return float(mdp.start @ np.where(mdp.start > 0, values, 0.0))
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
