"""Planning in a table for many rewards at once."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from prefrl.base.arrays import Bools, Floats, Ints, Singles
from prefrl.models.features import Features
from prefrl.tabular.planning import occupancy, uniform_weights
from prefrl.tabular.table import MDP

# What to take off Q (S, A, P), given the next step's values (S, P) and their means (S, A, P)
Penalty: TypeAlias = Callable[[Singles, Singles], Singles]


class PlanningTask(NamedTuple):
    """What the dynamics are planned in."""

    features: Features  # of every kind, and for every cell
    allowed: Bools
    steps: int  # that a plan looks ahead
    continuing: bool  # so that a policy has one row, and otherwise one for each step


class Dynamics:
    """A table that is known or estimated. P counts the rewards or policies in a call."""

    def __init__(self, task: PlanningTask, mdp: MDP) -> None:
        self.task, self.mdp, self.start = task, mdp, mdp.start
        self._shape = task.features.columns.shape
        layers, pairs = [mdp.layer(k) for k in range(self._shape[0])], mdp.allowed.size
        rows = np.arange(mdp.widths.size).reshape(-1, pairs)[layers].ravel()

        def chances(kept: Bools) -> csr_array:
            entries = mdp.probabilities * kept, mdp.next_states, mdp.offsets
            matrix = csr_array(entries, (mdp.widths.size, mdp.states))[rows].astype(np.float32)
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
            return matrix

        going, ending = chances(~mdp.ends), chances(mdp.ends)
        self.arriving = going + ending
        blocks = [sparse.eye_array(len(rows)), self.arriving, ending, csr_array(ending.shape)]
        # (cells, size) in two parts: the mean features of a step, but for a cutoff
        self._events = csr_array(sparse.hstack(blocks, format="csr", dtype=np.float32))
        self._measured = np.zeros((len(rows), 0), np.float32)
        if mdp.outcomes is not None:
            means = csr_array((mdp.probabilities, np.arange(len(mdp.ends)), mdp.offsets))
            measured = np.asarray(means @ task.features.measure(mdp.outcomes))
            self._measured = measured[rows].astype(np.float32)
        # Many actions often lead to the same places, and one backup serves them all.
        self._layers = [_distinct_rows(going[k : k + pairs]) for k in range(0, len(rows), pairs)]
        # At most about how many operations it takes to plan for one reward
        self.work = task.steps * (len(mdp.ends) // mdp.layers + 8 * pairs)

    def backups(
        self,
        rewards: Singles,
        steps: int = 0,
        penalty: Penalty | None = None,
        act: Callable[[int, Singles], Ints] | None = None,
    ) -> Iterator[tuple[int, Singles, Singles]]:
        """Each step with its Q* (S, A, P) and V* (S, P), from the last, for `rewards` (size, P).

        With `act`, they are those of the actions (S,) that it takes at each step, given Q.
        """
        task, allowed = self.task, self.task.allowed
        events, measured = np.split(rewards, [self._events.shape[1]])
        paid = (self._events @ events + self._measured @ measured).reshape(*self._shape, -1)
        paid[:, ~allowed] = -np.inf
        terminal, later = ~allowed.any(axis=1), rewards[task.features.blocks["cutoffs"]]
        for step in reversed(range(steps or task.steps)):
            layer = min(step, len(paid) - 1)
            matrix, rows = self._layers[layer]
            q = (matrix @ later)[rows].reshape(paid.shape[1:])
            if penalty:
                q -= penalty(later, q)
            q += paid[layer]
            best = q[:, 0].copy()
            for action in range(1, q.shape[1]):  # far faster than q.max(axis=1)
                np.maximum(best, q[:, action], out=best)
            if act:
                best = q[np.arange(len(q)), act(step, q)]
            best[terminal] = 0.0
            yield step, q, best
            later = task.features.discount * best

    def best_policies(self, rewards: Singles, penalty: Penalty | None = None) -> Ints:
        """(P, rows, S): a best policy for each of `rewards` (size, P)."""
        rows = 1 if self.task.continuing else self.task.steps
        policies = np.zeros((rows, self._shape[1], rewards.shape[1]), dtype=np.int32)
        for step, q, best in self.backups(rewards, penalty=penalty):
            for action in range(1, q.shape[1]) if step < rows else ():
                chosen = (q[:, action] == best) * np.int32(action)
                np.maximum(policies[step], chosen, out=policies[step])
        return np.ascontiguousarray(policies.transpose(2, 0, 1), dtype=np.int64)

    def occupancy(self, policy: Ints) -> Floats:
        """(steps + 1, S): the discounted chance of being in each state under `policy` (rows, S)."""
        return occupancy(self.mdp, policy, self.task.steps, self.task.features.discount)

    def expected_features(
        self, policies: Ints | None = None, start: Floats | None = None
    ) -> Singles:
        """(P, size): an episode's mean features under `policies` (P, rows, S), or random play."""
        task, (layers, states, actions) = self.task, self._shape
        count = 1 if policies is None else len(policies)
        visits = np.zeros((layers, count, states * actions), np.float32)
        here, each = (
            np.tile(self.start if start is None else start, (count, 1)),
            np.arange(count)[:, None],
        )
        for step in range(task.steps):
            layer, here = min(step, layers - 1), here * (task.features.discount if step else 1)
            if policies is None:
                cells = np.arange(states * actions)[None]
                flow = (here[..., None] * uniform_weights(self.mdp)).reshape(1, -1)
            else:
                cells = np.arange(states) * actions + policies[:, min(step, policies.shape[1] - 1)]
                flow = here
            visits[layer, each, cells] += flow
            matrix, rows = self._layers[layer]
            places = (rows[cells] * count + each).ravel()
            leaving = np.bincount(places, flow.ravel(), matrix.shape[0] * count)
            here = (matrix.T @ leaving.reshape(-1, count)).T
        taken = np.hstack(list(visits))
        expected = np.hstack([taken @ self._events, taken @ self._measured])
        expected[:, task.features.blocks["cutoffs"]] = here
        return expected


def _distinct_rows(matrix: csr_array) -> tuple[csr_array, Ints]:
    """The distinct rows of a matrix, and which of them each of its rows is."""
    seen: dict[bytes, int] = {}
    firsts = [
        seen.setdefault(matrix.indices[a:b].tobytes() + matrix.data[a:b].tobytes(), row)
        for row, (a, b) in enumerate(pairwise(matrix.indptr.tolist()))
    ]
    kept, rows = np.unique(firsts, return_inverse=True)
    return matrix[kept], rows
