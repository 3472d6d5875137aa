"""The distribution of a tail's score: take one action in a state, then follow a policy."""

import attrs
import numpy as np

from prefrl.base.arrays import Floats, Ints
from prefrl.data.trajectories import Trajectory
from prefrl.problems import enumeration
from prefrl.problems.tabular import TabularProblem
from prefrl.returns.distributions import Distribution, difference, merged

MAX_CELLS = 200_000  # steps × states, for an additive reward
MAX_LISTED = 2_000
SAMPLES = 1_000
ENDED = Distribution(np.zeros(1), np.ones(1))


class TailReturns:
    """Scores as a rater with this `myopia` sees them.

    For an additive reward the distributions come from backward induction, and keep their exact
    means. For any other, tails are listed if they are few, and sampled if not.
    """

    def __init__(self, problem: TabularProblem, policy: Ints, myopia: float = 1.0) -> None:
        assert problem.mdp is not None and problem.reward is not None
        self._problem, self._mdp, self._reward = problem, problem.mdp, problem.reward
        self._policy = np.broadcast_to(policy, (problem.horizon, self._mdp.states))
        self._attention = myopia ** np.arange(problem.horizon - 1, -1, -1.0)
        self._known: dict[tuple[int, int, int], Distribution] = {}
        self._following: list[dict[int, Distribution]] = [{} for _ in range(problem.horizon + 1)]
        self._solved_from = problem.horizon
        work = problem.reachable.sum() * len(self._mdp.probabilities) / self._mdp.widths.size
        self._atoms = int(np.clip(2e7 / work, 16, 256))

    @staticmethod
    def tractable(problem: TabularProblem) -> bool:
        """Whether there is a table, a reward, and few enough decisions."""
        known = problem.mdp is not None and problem.reward is not None
        return known and problem.reachable.sum() <= MAX_CELLS

    def distribution(self, step: int, state: int, action: int) -> Distribution:
        """The distribution of the score from `step` on."""
        key = step, state, action
        if key not in self._known:
            additive = self._problem.step_discount is not None
            self._known[key] = self._summed(*key) if additive else self._scored(*key)
        return self._known[key]

    def lead(self, step: int, state: int, action: int, rival: int) -> Distribution:
        """The distribution of the score after `action` less that after `rival`."""
        return difference(*(self.distribution(step, state, a) for a in (action, rival)))

    def _summed(self, step: int, state: int, action: int) -> Distribution:
        while self._solved_from > step + 1:
            h = self._solved_from = self._solved_from - 1
            for s in np.flatnonzero(self._problem.reachable[h]).tolist():
                self._following[h][s] = self._backup(h, s, self._policy[h, s])
        return self._backup(step, state, action)

    def _backup(self, step: int, state: int, action: int) -> Distribution:
        mdp, row = self._mdp, self._mdp.row(state, action, step)
        assert mdp.rewards is not None and self._problem.step_discount is not None
        arrivals = np.where(mdp.ends[row], -1, mdp.next_states[row]).tolist()
        later = [self._following[step + 1].get(arrival, ENDED) for arrival in arrivals]
        sizes = [len(tail.values) for tail in later]
        values = np.repeat(mdp.rewards[row] * self._attention[step], sizes)
        values += self._problem.step_discount * np.concatenate([tail.values for tail in later])
        weights = np.concatenate([tail.weights for tail in later])
        weights *= np.repeat(mdp.probabilities[row], sizes)
        if len(later) == 1:
            return Distribution(values, weights, later[0].exact)
        return merged(values, weights, self._atoms, all(tail.exact for tail in later))

    def _scored(self, step: int, state: int, action: int) -> Distribution:
        policy = self._policy.copy()
        policy[step, state] = action
        listed = int(enumeration.count_trajectories(self._mdp, policy, step)[state]) <= MAX_LISTED
        if listed:
            weights, tails = zip(*enumeration.tails(self._mdp, policy, step, state), strict=True)
        else:
            weights, tails = (1 / SAMPLES,) * SAMPLES, self._sample(policy, step, state)
        return merged(np.array([self._score(t) for t in tails]), np.array(weights), 256, listed)

    def _score(self, tail: Trajectory) -> float:
        seen = tail.rewards * self._attention[tail.start : tail.start + len(tail)]
        return self._reward.score(attrs.evolve(tail, rewards=seen))

    def _sample(self, policy: Ints, step: int, state: int) -> tuple[Trajectory, ...]:
        """The same random numbers serve every action, so that differences are less noisy."""
        mdp, rng, length = self._mdp, np.random.default_rng(0), len(policy) - step
        cumulative = np.cumsum(mdp.probabilities)
        paid: Floats = np.zeros(len(cumulative)) if mdp.rewards is None else mdp.rewards
        states = np.full((SAMPLES, length + 1), state)
        entries = np.zeros((SAMPLES, length), dtype=np.int64)
        for t in range(length):
            cells = states[:, t] * mdp.actions + policy[step + t, states[:, t]]
            rows = mdp.layer(step + t) * mdp.states * mdp.actions + cells
            first = np.minimum(mdp.offsets[rows], len(cumulative) - 1)
            target = cumulative[first] - mdp.probabilities[first] + rng.random(SAMPLES)
            last = np.maximum(mdp.offsets[rows + 1] - 1, first)
            entries[:, t] = np.clip(np.searchsorted(cumulative, target), first, last)
            states[:, t + 1] = mdp.next_states[entries[:, t]]
        ended = mdp.ends[entries]
        lengths = np.where(ended.any(axis=1), ended.argmax(axis=1) + 1, length)
        actions = policy[np.arange(step, len(policy)), states[:, :-1]]
        return tuple(
            Trajectory(
                states[i, : n + 1],
                actions[i, :n],
                paid[entries[i, :n]],
                start=step,
                terminated=bool(ended[i].any()),
                truncated=not ended[i].any(),
                outcomes=None if mdp.outcomes is None else mdp.outcomes[entries[i, :n]],
            )
            for i, n in enumerate(lengths)
        )
