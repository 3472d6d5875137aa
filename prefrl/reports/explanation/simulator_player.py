"""Plays rules on a simulator, with common random numbers."""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prefrl.base.arrays import Floats, Ints
from prefrl.data.dataset import Dataset
from prefrl.data.spaces import Real
from prefrl.data.trajectories import Trajectory
from prefrl.models.network import Network
from prefrl.models.rule import Rule
from prefrl.reports.evidence import Evidence
from prefrl.reports.explanation.player import Cases, Player, Who, commonest, observe, state_columns
from prefrl.reports.explanation.rules import STEP, Choice, Clause, Rules, chosen
from prefrl.runs.evaluator import Evaluator

PRACTICE_SEED = 2**61  # added, so that the episodes that choose rules are not those reported
PRACTICE = 5, 4_000  # the fewest episodes, and the steps that are wanted
ROUGH = 15, 30_000  # the steps are for all rules together
CLUSTERS = 5  # of amounts, that rules may choose among


class SimulatorPlayer(Player):
    """A policy is a `Network`, or a table (H, S) if states are finitely many."""

    def __init__(self, evidence: Evidence, policy: Any, baseline: Any) -> None:
        super().__init__(evidence)
        problem = self.problem
        self._policy, self._model, self._seed = policy, evidence.model, evidence.seed
        self.baseline = problem.playable(None) if baseline is None else baseline
        self._evaluator, space = Evaluator.of(problem), problem.action_space
        self._bounds = space if isinstance(space, Real) else None
        self._table = state_columns(problem) if problem.state_space.finite else {}
        self._practised = functools.cache(self._practise)
        self._fresh = functools.cache(self._sample)
        steps = self._steps(None)
        self.names = [*observe(problem, steps.states), STEP]
        self._length = len(steps.states) / len(steps)
        if self._bounds:
            today = self._act(self.baseline, steps.states, steps.clock)
            self.choices = [*_amounts(steps.actions, relative=False)]
            self.choices += () if baseline is None else _amounts(steps.actions - today, True)
        else:
            uses = [np.bincount(self._steps(who).actions, None, space.size) for who in (None, ())]
            self.choices = [Choice(action) for action in commonest(uses).tolist()]

    def _act(self, policy: Any, states: NDArray[Any], steps: Ints) -> Any:
        return (
            policy[steps.clip(max=len(policy) - 1), states]
            if self._table
            else policy(states, steps)
        )

    def _read(self, states: NDArray[Any], steps: Any) -> list[Any]:
        return [*([column[states] for column in self._table.values()] or states.T), steps]

    def _chosen(self, choice: Choice, today: Any) -> Any:
        if self._bounds is None:
            return choice.action
        return self._bounds.clip(np.add(choice.action, today * choice.relative))

    def follow(self, rules: Rules) -> Any:
        baseline, space = self.baseline, self.problem.action_space
        if not any(clause.choice for clause in rules):
            return baseline
        if self._table:
            steps, states = np.indices(baseline.shape)
            actions = chosen(rules, self._read(states, steps), baseline.shape)
            usable = (actions >= 0) & self.problem.model.allowed[states, actions]
            return np.where(usable, actions, baseline)

        def act(observation: Floats, step: int) -> Any:
            facts = [*observation.tolist(), step]
            applying = (c for c in rules if all(t.holds(facts[t.column]) for t in c.conditions))
            if (choice := next(applying, Clause((), None)).choice) is None:
                return baseline(observation, step)
            return self._chosen(choice, baseline(observation, step) if choice.relative else 0)

        return Network().rule(Rule(act, "The rules", "", choices=space.size * space.finite))

    def adopt_baseline(self, rules: Rules) -> None:
        self.baseline = self.follow(rules)
        self._practised.cache_clear()

    def _practise(self, who: Who) -> list[Trajectory]:
        stream = self._evaluator.episodes(self._played(who), self._seed + PRACTICE_SEED)
        if who is not None:
            return list(itertools.islice(stream, len(self._practised(None))))
        episodes, steps = list[Trajectory](), 0
        while len(episodes) < PRACTICE[0] or steps < PRACTICE[1]:
            episodes.append(next(stream))
            steps += len(episodes[-1])
        return episodes

    def _steps(self, who: Who) -> Dataset:
        return Dataset.of(self._practised(who))

    def cases(self, who: Who) -> Cases:
        steps = self._steps(who)
        states, clock = steps.states, steps.clock
        today = self._act(self.baseline, states, clock)
        taken = [*(self._chosen(choice, today) for choice in self.choices), today]
        if not (self._table or self._bounds) and (scores := self._policy.scores) is not None:
            q = scores(states, clock)  # as in VIPER (Bastani, Pu and Solar-Lezama 2018)
            gaps = q.max(axis=1, keepdims=True) - q
            regrets = [gaps[np.arange(len(q)), actions] for actions in taken]
        elif self._bounds:
            ours, scale = self._policy(states, clock), self._bounds.high - self._bounds.low
            regrets = [np.square((ours - a) / scale.clip(1e-12)).sum(axis=1) for a in taken]
        else:
            ours = self._act(self._policy, states, clock)
            regrets = [(ours != actions).astype(float) for actions in taken]
        weights = (self.problem.discount or 1.0) ** clock / len(steps)
        choices = np.column_stack(regrets[:-1])
        shares = 0 * choices if self._bounds else 1.0 * (today[:, None] == taken[:-1])
        return Cases(self._read(states, clock), states, weights, choices, regrets[-1], shares)

    def practice(self, who: Who) -> Floats:
        steps = self._steps(who)
        weights = (self.problem.discount or 1.0) ** steps.clock / len(steps)
        learned = self._model.score(self._practised(who)) if self._model else math.nan
        outcomes = () if steps.outcomes is None else weights @ steps.outcomes
        return np.array([math.nan, learned, *outcomes])

    @functools.cached_property
    def _pair(self) -> Floats:
        """The very episodes behind the result's own figures."""
        return self._evaluator.sample([self._policy, self.baseline], self._seed, self._model)

    def _sample(self, rules: Rules, count: int) -> Floats:
        return np.asarray(
            self._evaluator.sample([self.follow(rules)], self._seed, self._model, count)[0]
        )

    def totals(self, who: Who, rough: bool = False) -> Floats:
        if who is None or not any(clause.choice for clause in who):
            return np.asarray(self._pair[int(who is not None)])
        count, few = self._pair.shape[1], max(ROUGH[0], int(ROUGH[1] / len(who) / self._length))
        return self._fresh(who, min(few, count) if rough else count)

    def episodes(self, who: Who) -> Floats:
        return self.totals(who)

    def episode(self, who: Who, index: int) -> Trajectory:
        stream = self._evaluator.episodes(self._played(who), self._seed)
        return next(itertools.islice(stream, index, None))


def _amounts(actions: Floats, relative: bool) -> Iterator[Choice]:
    """The mean of these actions (N, d), and the centres of their clusters, in round numbers."""
    from scipy.cluster.vq import kmeans

    scale = np.where(actions.std(axis=0) > 0, actions.std(axis=0), 1.0)
    centres = kmeans(actions / scale, min(CLUSTERS, len(actions)), 3, seed=0)[0] * scale
    unit = 10 ** np.floor(np.log10(np.abs(actions).max(axis=0).clip(1e-12) / 20))
    for centre in np.unique((np.vstack([actions.mean(axis=0), centres]) / unit).round(), axis=0):
        yield Choice(tuple(float(f"{amount + 0.0:.4g}") for amount in centre * unit), relative)
