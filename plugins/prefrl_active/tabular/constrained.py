"""The best policy of a table that meets requirements on its outcomes."""

from collections.abc import Callable, Sequence

import numpy as np

from prefrl import Floats, Ints, Requirement, Singles
from prefrl.planners import Dynamics
from prefrl_active.requirements import Lagrangian

ROUNDS = 25  # of the search for multipliers, at most
SELECTION = 1.75  # widens standard errors, as a policy is chosen partly for its luck in the table
RATES = 0.8, 0.4, 0.0  # shares of the multipliers at which slack is spent, in turn


class ConstrainedPlanner:
    """The table is exact, or was estimated from `visits` (L, S, A) in so many `episodes`."""

    def __init__(
        self,
        dynamics: Dynamics,
        requirements: Sequence[Requirement],
        penalty: Callable[[Singles, Singles], Singles] | None,
        visits: Floats | Ints | None,
        episodes: float,
    ) -> None:
        self._dynamics, self._task, self._requirements = dynamics, dynamics.task, requirements
        self._penalty, self._visits, self._episodes = penalty, visits, episodes

    def search(self, reward: Singles, final: bool) -> Lagrangian[Ints]:
        """Only a `final` search allows for errors in the table, and uses up the slack."""
        dynamics, features, steps = self._dynamics, self._task.features, None
        if dynamics.mdp.ongoing and self._task.continuing:  # its results are for a step
            steps = float(np.sum(features.discount ** np.arange(self._task.steps)))
        search: Lagrangian[Ints] = Lagrangian(self._requirements, features, steps)

        def add(policy: Ints) -> None:
            errors = np.zeros(len(features.labels.outcomes))
            for k in search.outcomes if final else ():
                errors[k] = SELECTION * self._standard_error(policy, k)
            search.add(policy, dynamics.expected_features(policy[None])[0], errors)

        for _ in range(ROUNDS):
            add(dynamics.best_policies(search.penalised(reward)[:, None], self._penalty)[0])
            if not search.update(reward):
                break
        if final and search.multipliers.any() and not self._task.continuing:
            policy = search.best(reward)
            for rate in RATES:
                add(policy := self._spend_slack(policy, reward, search, rate))
        return search

    def _spend_slack(
        self, policy: Ints, reward: Singles, search: Lagrangian[Ints], rate: float
    ) -> Ints:
        """Change single decisions, from the last step back, while that gains and is affordable.

        Multipliers find only corners, and the optimum is a mixture that no table of actions holds.
        A change moves each total by exactly its state's occupancy times its advantage.
        """
        dynamics, policy = self._dynamics, policy.copy()
        shares = dynamics.occupancy(policy)
        totals = search.rows @ dynamics.expected_features(policy[None])[0]
        slack = search.bounds - 1.1 * search.margins - totals

        def act(step: int, q: Singles) -> Ints:
            states, actions = np.nonzero(self._task.allowed & (shares[step, :, None] > 0))
            changes = shares[step, states, None] * (
                q[states, actions] - q[states, policy[step, states]]
            )
            gains, costs = changes[:, 0], changes[:, 1:]
            wanted = np.flatnonzero(gains > np.maximum(rate * costs @ search.multipliers, 1e-7))
            changed = set()
            for at in wanted[np.argsort(-gains[wanted], kind="stable")]:
                if states[at] not in changed and (costs[at] <= slack).all():
                    policy[step, states[at]] = actions[at]
                    slack[:] -= costs[at]
                    changed.add(states[at])
            return np.asarray(policy[step])

        penalty, only_reward = self._penalty, np.arange(1 + len(slack)) == 0
        cautious = penalty and (lambda later, means: penalty(later, means) * only_reward)
        for _ in dynamics.backups(np.column_stack([reward, *search.rows]), 0, cautious, act):
            pass
        return policy

    def _standard_error(self, policy: Ints, outcome: int) -> float:
        """Of an outcome's expected total under a policy, by the delta method."""
        mdp, task = self._dynamics.mdp, self._task
        if self._visits is None or mdp.outcomes is None:
            return 0.0
        discount, size = task.features.discount, mdp.widths.size
        rows = np.repeat(np.arange(size), mdp.widths.ravel())
        shares, values = self._dynamics.occupancy(policy), np.zeros(mdp.states)
        influence = np.zeros(len(rows))  # of each transition's chance on the total
        for step in reversed(range(task.steps)):
            taken = np.zeros(mdp.widths.shape, dtype=bool)
            taken[mdp.layer(step), np.arange(mdp.states), policy[min(step, len(policy) - 1)]] = True
            used = np.flatnonzero(taken.ravel()[rows])
            later = discount * values[mdp.next_states[used]] * ~mdp.ends[used]
            states, earned = (
                rows[used] // mdp.actions % mdp.states,
                mdp.outcomes[used, outcome] + later,
            )
            influence[used] += shares[step, states] * earned
            values[:] = np.bincount(states, mdp.probabilities[used] * earned, mdp.states)
        variance = (mdp.expect(influence**2) - mdp.expect(influence) ** 2) / np.maximum(
            self._visits, 1
        )
        starts = (mdp.start @ values**2 - (mdp.start @ values) ** 2) / max(self._episodes, 1)
        return float(np.sqrt(max(variance.sum() + starts, 0)))
