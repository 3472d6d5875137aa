"""Exponential utility of the total reward.

exp(-a * total) is a product over steps, so Z_h(s) = E[exp(-a * reward from h on)] obeys a
multiplicative Bellman equation (Howard and Matheson 1972), and the best policy minimises it.
The recursion runs on log Z, which cannot overflow.
"""

import math
from typing import ClassVar

import attrs
import numpy as np

from prefrl import MDP, Floats, Fold, InputError, Ints, Need, Trajectory, parameter


def _add(total: float, reward: float, aversion: float) -> float:
    return total + reward


def _utility(total: float, aversion: float) -> float:
    if aversion == 0:
        return total
    return -math.inf if -aversion * total > 700 else -math.expm1(-aversion * total) / aversion


@attrs.frozen
class RiskAverse:
    """(1 - exp(-aversion * total)) / aversion: a sure total beats a gamble of equal mean."""

    aversion: float = parameter(1.0, "How much risk is disliked. 0 is neutral.", at_least=0)

    needs: ClassVar[frozenset[Need]] = frozenset({Need.STEP_REWARDS})

    def score(self, trajectory: Trajectory) -> float:
        return self.fold().score(trajectory.rewards)

    def fold(self) -> Fold:
        return Fold(0.0, _add, _utility, self.aversion)

    def value(self, mdp: MDP, policy: Ints) -> float:
        sure = np.zeros(mdp.states)
        for step in reversed(range(len(policy))):
            sure = self._backup(mdp.at_step(step), sure)[np.arange(mdp.states), policy[step]]
        starts = np.flatnonzero(mdp.start)
        total = float(self._equivalents(sure[starts], mdp.start[starts], np.zeros(1, int))[0])
        if not math.isfinite(value := _utility(total, self.aversion)):
            raise InputError(
                f"risk-averse overflows: exp({-self.aversion * total:.4g}) is too large for a "
                "float. Lower the aversion, or scale the rewards down."
            )
        return value

    def best_policy(self, mdp: MDP, horizon: int) -> Ints:
        policy = np.zeros((horizon, mdp.states), dtype=np.int64)
        sure = np.zeros(mdp.states)
        for step in reversed(range(horizon)):
            q = self._backup(mdp.at_step(step), sure)
            policy[step] = np.where(mdp.allowed, q, -np.inf).argmax(axis=1)
            sure = q[np.arange(mdp.states), policy[step]]
        return policy

    def _backup(self, mdp: MDP, sure: Floats) -> Floats:
        """(S, A): the sure total that is as good as each action, -log(Z) / a."""
        assert mdp.rewards is not None
        totals = mdp.rewards + np.where(mdp.ends, 0.0, sure[mdp.next_states])
        filled = mdp.widths.ravel() > 0
        q = np.zeros(len(filled))
        q[filled] = self._equivalents(totals, mdp.probabilities, mdp.offsets[:-1][filled])
        return q.reshape(mdp.states, mdp.actions)

    def _equivalents(self, totals: Floats, chances: Floats, firsts: Ints) -> Floats:
        """The certainty equivalent of each gamble, which runs from one of `firsts` to the next."""
        if self.aversion == 0 or not len(firsts):
            return np.add.reduceat(chances * totals, firsts)
        worst = np.minimum.reduceat(totals, firsts)
        excess = totals - np.repeat(worst, np.diff(firsts, append=len(totals)))
        z = np.add.reduceat(chances * np.exp(-self.aversion * excess), firsts)
        loss = np.add.reduceat(chances * np.expm1(-self.aversion * excess), firsts)  # z - 1
        log_z = np.where(z < 0.5, np.log(z), np.log1p(np.maximum(loss, -0.9)))
        return np.asarray(worst - log_z / self.aversion)
