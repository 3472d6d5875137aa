"""Plays rules on a table, by dynamic programming. A policy is chances (rows, S, A)."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

import prefrl.limits as limits
from prefrl.base.arrays import Floats, Ints
from prefrl.data.trajectories import Trajectory
from prefrl.reports.evidence import Evidence
from prefrl.reports.explanation.player import (
    Cases,
    Player,
    Who,
    commonest,
    state_columns,
)
from prefrl.reports.explanation.rules import STEP, Choice, Rules, chosen
from prefrl.tabular import planning

MOST_CASES = 10_000
EPISODES, STEPS = 10_000, 500_000  # that are sampled for a bad case, whichever comes first


class TablePlayer(Player):
    """Rules read the columns of a state's members, of which it has one unless it is a log's bin."""

    def __init__(self, evidence: Evidence, policy: Ints, baseline: Any) -> None:
        super().__init__(evidence)
        problem = self.problem
        assert problem.mdp is not None
        self._reward, self._mdp = evidence.reward, problem.mdp
        self._discount, self._span = problem.discount or 1.0, problem.horizon
        if self._discount < 1:
            self._span = min(math.ceil(math.log(1e-5) / math.log(self._discount)), limits.HORIZON)
        self._weights = self._discount ** np.arange(self._span)  # of a sampled episode's steps
        columns, self._members, self._shares = self._describe()
        self._columns, self.names = list(columns.values()), [*columns, STEP]
        self._policy = self._chances(policy)
        self.baseline = self._chances(problem.playable(None) if baseline is None else baseline)
        self._flows = functools.cache(self._visits)
        self._sampled = functools.cache(self._sample)
        self._actions = commonest([self._flows(who)[0].sum(axis=(0, 1)) for who in (None, ())])
        self._flows.cache_clear()
        self.choices = [Choice(action) for action in self._actions.tolist()]

    def _describe(self) -> tuple[dict[str, NDArray[Any]], Ints, Floats]:
        """The members' columns, their states, and their shares of those states."""
        return state_columns(self.problem), np.arange(self._mdp.states), np.ones(self._mdp.states)

    def _chances(self, policy: Any) -> Floats:
        if policy.dtype.kind == "f":
            return np.asarray(policy).reshape(-1, *self._mdp.allowed.shape)
        chosen = policy[: self.problem.policy_rows, :, None] == np.arange(self._mdp.actions)
        return np.asarray(chosen & self._mdp.allowed, dtype=float)

    def _read(self, steps: Ints, members: Ints) -> list[Any]:
        return [*(column[members] for column in self._columns), steps]

    def follow(self, rules: Rules) -> Floats:
        steps, states = np.arange(self.problem.policy_rows)[:, None], self._members
        actions = chosen(
            rules, self._read(steps, np.arange(len(states))), (len(steps), len(states))
        )
        votes = np.zeros((len(steps), self._mdp.states, self._mdp.actions + 1))
        np.add.at(votes, (steps, states, actions), self._shares)  # the last is for doing as today
        chances = self._chances(votes.argmax(axis=2)) * votes.any(axis=2, keepdims=True)
        return np.where(chances.any(axis=2, keepdims=True), chances, self.baseline)

    def adopt_baseline(self, rules: Rules) -> None:
        self.baseline = self.follow(rules)
        self._flows.cache_clear()

    def _visits(self, who: Who) -> tuple[Floats, Floats]:
        """How often (rows, S, A) an episode takes each action, and where (S,) it is cut off."""
        chances = self._played(who)
        shares = planning.occupancy(self._mdp, chances, self._span, self._discount)
        visits = shares[:-1].sum(axis=0, keepdims=True) if self.problem.discount else shares[:-1]
        return visits[..., None] * chances, shares[-1]

    @functools.cached_property
    def _regrets(self) -> Floats:
        """(rows, S, A). An action that would do better than the policy's counts as a loss too:
        rules are to tell what the policy does, which may heed a requirement or a thin log."""
        if (reward := self._reward) is None:
            return np.asarray(1 - self._policy)
        values, rows = np.zeros(self._mdp.states) + reward.last, len(self._policy)
        regrets = np.empty(self._policy.shape)
        for step in reversed(range(self._span)):
            q = planning.backup(self._mdp, step, values, self._discount, reward.steps)
            values = (q * self._policy[min(step, rows - 1)]).sum(axis=1)
            regrets[min(step, rows - 1)] = np.abs(values[:, None] - q)
        return regrets

    def cases(self, who: Who) -> Cases:
        visits = self._flows(who)[0].sum(axis=2) * self.problem.decisions[: len(self._policy)]
        weights = visits[:, self._members] * self._shares
        if np.count_nonzero(weights) > MOST_CASES:
            rng, total = np.random.default_rng(0), weights.sum()
            drawn = rng.multinomial(MOST_CASES, weights.ravel() / total)
            weights = drawn.reshape(weights.shape) * total / MOST_CASES
        steps, members = np.nonzero(weights)
        states = self._members[members]
        today = self.baseline[np.minimum(steps, len(self.baseline) - 1), states]
        regrets, allowed = self._regrets[steps, states], self._mdp.allowed[states]
        usual = (today * regrets).sum(axis=1)
        regrets = np.where(allowed, regrets, usual[:, None])[:, self._actions]
        columns = self._read(steps, members)
        return Cases(
            columns, states, weights[steps, members], regrets, usual, today[:, self._actions]
        )

    def practice(self, who: Who) -> Floats:
        (visits, last), mdp, reward = self._flows(who), self._mdp, self._reward
        steps = np.arange(len(visits))
        outcomes = np.tensordot(visits, mdp.mean_outcomes[steps.clip(max=mdp.layers - 1)], 3)
        learned = math.nan
        if reward is not None:
            paid = reward.steps[steps.clip(max=len(reward.steps) - 1)]
            learned = float((visits * paid).sum() + (last * reward.last).sum())
        return np.array([math.nan, learned, *outcomes])

    def totals(self, who: Who, rough: bool = False) -> Floats:
        return self.practice(who)[None]

    def _sample(self, who: Who) -> tuple[Ints, Ints, Ints]:
        """The states, actions and transitions (steps, N) of N episodes, with -1 after the end.

        Each draw inverts a distribution function, so that the same number is the same luck.
        """
        mdp, chances, rng = self._mdp, self._played(who).cumsum(axis=2), np.random.default_rng(0)
        count = int(np.clip(STEPS // len(self._weights), 200, EPISODES))
        before = np.append(0, mdp.probabilities.cumsum())
        states, live = rng.choice(mdp.states, count, p=mdp.start), np.ones(count, dtype=bool)
        steps: list[tuple[Any, ...]] = []
        while live.any() and len(steps) < len(self._weights):
            ends = chances[min(len(steps), len(chances) - 1), states]
            actions = (ends > rng.random((count, 1)) * ends[:, -1:]).argmax(axis=1)
            rows = (mdp.layer(len(steps)) * mdp.states + states) * mdp.actions + actions
            moves = before.searchsorted(before[mdp.offsets[rows]] + rng.random(count), "right")
            moves = np.minimum(moves, mdp.offsets[rows + 1]) - 1
            steps.append((states, actions, np.where(live, moves, -1)))
            states, live = mdp.next_states[moves], live & ~mdp.ends[moves]
        visited, taken, made = np.swapaxes(steps, 0, 1)
        return visited, taken, made

    def _amounts(self, moves: Ints) -> Floats:
        """(steps, N, K): the outcomes of these transitions."""
        outcomes = self._mdp.outcomes
        return np.zeros((*moves.shape, 0)) if outcomes is None else outcomes[moves]

    def episodes(self, who: Who) -> Floats:
        moves = self._sampled(who)[2]
        weights = self._weights[: len(moves), None] * (moves >= 0)
        totals = np.einsum("tn,tnk->nk", weights, self._amounts(moves))
        return np.column_stack([np.full((len(totals), 2), math.nan), totals])

    def episode(self, who: Who, index: int) -> Trajectory:
        states, actions, moves = (part[:, index] for part in self._sampled(who))
        moves, mdp = moves[moves >= 0], self._mdp
        amounts = self._amounts(self._sampled(who)[2])[: len(moves), index]
        return Trajectory(
            np.append(states[0], mdp.next_states[moves]),
            actions[: len(moves)],
            np.zeros(len(moves)),
            terminated=bool(mdp.ends[moves[-1]]),
            outcomes=None if mdp.outcomes is None else amounts,
        )
