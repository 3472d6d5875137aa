"""The dynamics as the learner knows them, and planning for many rewards at once."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from prefrl.base.arrays import Bools, Floats, Ints, Singles
from prefrl.engine.jit import jit
from prefrl.models.features import Features
from prefrl.tabular.table import MDP

# What to take off Q (S, A, P), given the next step's values (S, P) and their means (S, A, P)
Penalty: TypeAlias = Callable[[Singles, Singles], Singles]


class PlanningTask(NamedTuple):
    """What the dynamics are planned in."""

    features: Features  # of every kind, and for every cell
    allowed: Bools
    steps: int  # that a plan looks ahead
    continuing: bool  # so that a policy has one row, and otherwise one for each step


class Transitions(NamedTuple):
    """One entry for each thing that can happen in a cell."""

    cells: Ints
    arrivals: Ints
    ends: Bools
    chances: Floats


class Dynamics:
    """P counts the rewards or policies in a call. `outcomes` (cells, K) are a step's means."""

    def __init__(
        self, task: PlanningTask, start: Floats, moves: Transitions, outcomes: Floats
    ) -> None:
        self._task, self.start = task, start
        self._shape = layers, states, actions = task.features.columns.shape
        pairs, cells = states * actions, layers * states * actions
        self._going, ending = (
            csr_array(
                (moves.chances[kept].astype(np.float32), (moves.cells[kept], moves.arrivals[kept])),
                (cells, states),
            )
            for kept in (~moves.ends, moves.ends)
        )
        self.arriving = self._going + ending
        blocks = sparse.eye_array(cells, format="csr"), self.arriving, ending
        rest = csr_array((cells, states)), csr_array(outcomes)
        # (cells, size): the mean features of a step, but for a cutoff
        self._gives = csr_array(sparse.hstack([*blocks, *rest], format="csr", dtype=np.float32))
        self._layers: list[tuple[csr_array, Ints | slice]] = [
            (self._going[k * pairs : (k + 1) * pairs], slice(None)) for k in range(layers)
        ]
        # At most about how many operations it takes to plan for one reward
        self.work = task.steps * (len(moves.cells) // layers + 8 * pairs)

    @classmethod
    def from_table(cls, task: PlanningTask, mdp: MDP) -> "Dynamics":
        """The dynamics of a table."""
        layers = [mdp.layer(k) for k in range(len(task.features.columns))]
        pairs = mdp.states * mdp.actions
        layer, pair = np.divmod(np.repeat(np.arange(mdp.widths.size), mdp.widths.ravel()), pairs)
        spans = [np.flatnonzero(layer == k) for k in layers]
        cells = np.concatenate([k * pairs + pair[span] for k, span in enumerate(spans)])
        entry = np.concatenate(spans)
        moves = Transitions(
            cells, mdp.next_states[entry], mdp.ends[entry], mdp.probabilities[entry]
        )
        outcomes = mdp.mean_outcomes[layers].reshape(len(layers) * pairs, len(mdp.labels.outcomes))
        dynamics = cls(task, mdp.start, moves, outcomes)
        # In a table many actions often lead to the same places, and one backup serves them all.
        dynamics._layers = [_distinct_rows(matrix) for matrix, _ in dynamics._layers]
        return dynamics

    def backups(
        self, rewards: Singles, steps: int = 0, penalty: Penalty | None = None
    ) -> Iterator[tuple[int, Singles, Singles]]:
        """Each step with its Q* (S, A, P) and V* (S, P), from the last, for `rewards` (size, P)."""
        task, allowed = self._task, self._task.allowed
        paid = (self._gives @ rewards).reshape(*self._shape, -1)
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
            best[terminal] = 0.0
            yield step, q, best
            later = task.features.discount * best

    def best_policies(self, rewards: Singles, penalty: Penalty | None = None) -> Ints:
        """(P, rows, S): a best policy for each of `rewards` (size, P)."""
        rows = 1 if self._task.continuing else self._task.steps
        policies = np.zeros((rows, self._shape[1], rewards.shape[1]), dtype=np.int32)
        for step, q, best in self.backups(rewards, penalty=penalty):
            if step < rows:
                for action in range(1, q.shape[1]):
                    np.maximum(
                        policies[step],
                        (q[:, action] == best) * np.int32(action),
                        out=policies[step],
                    )
        return np.ascontiguousarray(policies.transpose(2, 0, 1), dtype=np.int64)

    def expected_features(self, policies: Ints) -> Singles:
        """(P, size): the mean features of an episode under each of `policies` (P, rows, S).

        An action of -1 stands for one drawn evenly from those allowed.
        """
        task, going = self._task, self._going
        taken = np.zeros((len(policies), going.shape[0]), np.float32)
        last = np.zeros((len(policies), self._shape[1]), np.float32)
        offsets, arrivals = going.indptr.astype(np.int64), going.indices.astype(np.int64)
        plan = task.allowed, self.start.copy(), task.steps, float(task.features.discount)
        _flow(policies, offsets, arrivals, going.data, *plan, taken, last)
        expected = np.asarray(taken @ self._gives)
        expected[:, task.features.blocks["cutoffs"]] = last
        return expected


@jit
def _flow(
    policies: Ints,
    offsets: Ints,
    arrivals: Ints,
    chances: Singles,
    allowed: Bools,
    start: Floats,
    steps: int,
    discount: float,
    taken: Singles,
    last: Singles,
) -> None:
    """Add up the discounted visits to each cell in `taken`, and note in `last` where they stop."""
    (states, actions), rows = allowed.shape, policies.shape[1]
    layers = taken.shape[1] // allowed.size
    here, there = np.empty(states), np.empty(states)
    for p in range(len(policies)):
        for s in range(states):
            there[s] = start[s]
        for h in range(steps):
            for s in range(states):
                here[s], there[s] = there[s] * (discount if h else 1.0), 0.0
            for s in range(states):
                if here[s] < 1e-12:
                    continue
                chosen, options = policies[p, min(h, rows - 1), s], 0
                low, high = (0, actions) if chosen < 0 else (chosen, chosen + 1)
                for a in range(low, high):
                    options += allowed[s, a]
                for a in range(low, high):
                    if allowed[s, a]:
                        cell, share = (
                            (min(h, layers - 1) * states + s) * actions + a,
                            here[s] / options,
                        )
                        taken[p, cell] += share
                        for entry in range(offsets[cell], offsets[cell + 1]):
                            there[arrivals[entry]] += share * chances[entry]
        for s in range(states):
            last[p, s] = there[s]


def _distinct_rows(matrix: csr_array) -> tuple[csr_array, Ints]:
    """The distinct rows of a matrix, and which of them each of its rows is."""
    seen: dict[bytes, int] = {}
    firsts = [
        seen.setdefault(matrix.indices[a:b].tobytes() + matrix.data[a:b].tobytes(), row)
        for row, (a, b) in enumerate(pairwise(matrix.indptr))
    ]
    kept, rows = np.unique(firsts, return_inverse=True)
    return matrix[kept], rows
