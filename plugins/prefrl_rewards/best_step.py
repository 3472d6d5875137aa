"""The largest step reward of a trajectory."""

import math
from typing import ClassVar

import attrs
import numpy as np

from prefrl import MDP, Floats, Fold, Ints, Need, Trajectory

WORK_LIMIT = 2e7  # transitions × steps × distinct rewards


def _larger(best: float, reward: float, _: float) -> float:
    return max(best, reward)


def _same(best: float, _: float) -> float:
    return best


@attrs.frozen
class BestStep:
    """The largest single step reward: only the high point counts.

    Values come from backward induction over the state and the best reward so far.
    """

    needs: ClassVar[frozenset[Need]] = frozenset({Need.STEP_REWARDS})

    def score(self, trajectory: Trajectory) -> float:
        return self.fold().score(trajectory.rewards)

    def fold(self) -> Fold:
        return Fold(-math.inf, _larger, _same)

    def value(self, mdp: MDP, policy: Ints) -> float | None:
        if (levels := _levels(mdp, len(policy))) is None:
            return None
        values = np.repeat(levels[:, None], mdp.states, axis=1)
        for step in reversed(range(len(policy))):
            q = _backup(mdp.at_step(step), levels, values)
            values = q[:, np.arange(mdp.states), policy[step]]
        return float(mdp.start @ values[0])

    def best_policy(self, mdp: MDP, horizon: int) -> Ints | None:
        """A policy that remembers its best reward bounds every Markov policy from above. Acting
        as if that memory were fixed gives Markov policies, and one that meets the bound is best."""
        if (levels := _levels(mdp, horizon)) is None:
            return None
        values = np.repeat(levels[:, None], mdp.states, axis=1)
        policies = np.zeros((len(levels), horizon, mdp.states), dtype=np.int64)
        for step in reversed(range(horizon)):
            q = _backup(mdp.at_step(step), levels, values)
            policies[:, step] = np.where(mdp.allowed, q, -np.inf).argmax(axis=2)
            values = np.take_along_axis(q, policies[:, step, :, None], axis=2)[..., 0]
        bound = float(mdp.start @ values[0])
        for policy in policies[:8]:
            if math.isclose(self.value(mdp, policy) or 0.0, bound, rel_tol=1e-12, abs_tol=1e-15):
                return np.asarray(policy)
        return None


def _levels(mdp: MDP, horizon: int) -> Floats | None:
    """The distinct step rewards in rising order, unless there are too many to work through."""
    assert mdp.rewards is not None
    levels = np.unique(mdp.rewards)
    return levels if len(levels) * len(mdp.rewards) / mdp.layers * horizon <= WORK_LIMIT else None


def _backup(mdp: MDP, levels: Floats, values: Floats) -> Floats:
    """Q (levels, S, A) from the next step's `values` (levels, S)."""
    assert mdp.rewards is not None
    paid = np.searchsorted(levels, mdp.rewards)
    q = np.empty((len(levels), mdp.states, mdp.actions))
    for level in range(len(levels)):
        reached = np.maximum(paid, level)
        outcomes = np.where(mdp.ends, levels[reached], values[reached, mdp.next_states])
        q[level] = mdp.expect(outcomes)[0]
    return q
