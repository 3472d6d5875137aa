"""The table that a log suggests: frequencies, with a correction where its states are bins."""

from typing import Any

import attrs
import numpy as np

import prefrl.limits as limits
from prefrl.base.arrays import Bools, Floats
from prefrl.data.dataset import Dataset
from prefrl.data.labels import Labels
from prefrl.planners.pessimism import plan_pessimistically
from prefrl.tabular.table import MDP

UNRECORDED = "(end)"  # a last state of this name stands for next states that the log lacks
KNOTS = 0.1, 0.3, 0.5, 0.7, 0.9  # the quantiles at which the value may bend along a reading
RIDGE = 10.0
DAMPING = 0.1  # a share of Bellman residual minimisation, as LSTD alone diverges off policy
LOOKAHEAD = 0.98  # the discount of the values whose slopes are fitted
MOST_WEIGHT = 10  # of a step whose action the policy takes far more often than the log
MOST_FITTED = 50_000  # steps
ROUNDS = 3  # of improving the policy for which a table is corrected


def amounts_of(log: Dataset) -> Floats:
    """(N, C): each step's outcomes, and last its reward if it has one."""
    columns = [c for c in (log.outcomes, log.rewards) if c is not None]
    return np.column_stack([np.empty((len(log.states), 0)), *columns])


def habit_of(log: Dataset, states: int, actions: int, weights: Floats | None = None) -> Floats:
    """(S, A): how often the log takes each action in each state, with any `weights` on steps."""
    cells = log.states * actions + log.actions
    counts = np.bincount(cells, weights, states * actions).reshape(states, actions)
    return np.asarray(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-100))


class Frequencies:
    """The distinct transitions of a log, from which tables are made with any weights on its steps.

    A step that was cut off on its way to the state `UNRECORDED` counts only if nothing else is
    known of its state and action.
    """

    def __init__(self, log: Dataset, states: int, actions: int, labels: Labels) -> None:
        cells = log.states * actions + log.actions
        unrecorded = states - 1 if labels.states[-1:] == (UNRECORDED,) else -1
        seen = (log.next_states != unrecorded) | log.ends
        self._counted: Bools = (
            seen | (np.bincount(cells[seen], minlength=states * actions) == 0)[cells]
        )
        keys = ((cells * states + log.next_states) * 2 + log.ends)[self._counted]
        keys, self._first, self._kinds = np.unique(keys, return_index=True, return_inverse=True)
        self._cells, arrivals = np.divmod(keys // 2, states)
        ongoing = labels.bins and not log.terminated.any()
        self._log, self._starts = log, np.arange(len(cells)) if ongoing else log.offsets[:-1]
        chances, start = self._chances(np.ones(len(cells)), states)
        self._shell = MDP.from_columns(
            *np.divmod(self._cells, actions),
            arrivals,
            chances,
            ends=keys % 2,
            start=start,
            states=states,
            actions=actions,
            labels=attrs.evolve(labels, outcomes=(), signs=()),
        )

    def _chances(self, weights: Floats, states: int) -> tuple[Floats, Floats]:
        """Of each transition, and of starting in each state."""
        counts = np.bincount(self._kinds, weights[self._counted])
        start: Any = np.bincount(self._log.states[self._starts], weights[self._starts], states)
        return counts / np.bincount(self._cells, counts)[self._cells], start / start.sum()

    def table(self, amounts: Floats, weights: Floats | None = None) -> MDP:
        """With the means of `amounts` (N, C) as outcomes. `weights` (N,) must be positive."""
        weights = np.ones(len(amounts)) if weights is None else weights
        chances, start = self._chances(weights, self._shell.states)
        kept, weights = amounts[self._counted], weights[self._counted]
        means, counts = kept[self._first], np.bincount(self._kinds, weights)
        for mean, column in zip(means.T, kept.T, strict=True):  # so that a constant stays exact
            mean += np.bincount(self._kinds, weights * (column - mean[self._kinds])) / counts
        labels = Labels(outcomes=range(amounts.shape[1]))
        return attrs.evolve(
            self._shell, probabilities=chances, start=start, outcomes=means, labels=labels
        )


def corrections(log: Dataset, labels: Labels, policy: Floats) -> Floats:
    """(N, C): what each step gains or loses by moving within bins, under `policy` (S, A).

    A table forgets where in its bin a state is, so a policy could sell for ever from a bin that it
    never leaves. So each amount's value is fitted by LSTD (Bradtke and Barto 1996) as a constant
    for each bin plus a spline of each reading. The splines' part is added to the steps as a
    potential (Ng, Harada and Russell 1999), which changes no true total and mends the table's.
    """
    from scipy import sparse

    amounts, (states, actions) = amounts_of(log), policy.shape
    if not (labels.bins and labels.bins.splits) or log.readings is None:
        return np.zeros_like(amounts)
    tested, count = labels.bins.tested, len(amounts)
    points = np.vstack([log.readings[:, tested], np.asarray(log.final_readings)[:, tested]])
    points = (points - points.mean(axis=0)) / points.std(axis=0)
    following = np.arange(1, count + 1)
    following[log.offsets[1:] - 1] = count + np.arange(len(log))
    rows = np.random.default_rng(0).permutation(count)[:MOST_FITTED]
    knots = np.quantile(points[rows], KNOTS, axis=0)

    def splines(points: Floats) -> Floats:
        return np.hstack([points, *(np.maximum(points - knot, 0) for knot in knots)])

    here, there, going = log.states[rows], log.next_states[rows], LOOKAHEAD * ~log.ends[rows, None]
    cells = here, log.actions[rows]
    ratios = policy[cells] / habit_of(log, states, actions)[cells]
    means = sparse.csr_array((ratios, (here, np.arange(len(rows)))), (states, len(rows)))
    means = sparse.diags_array(1 / np.maximum(means.sum(axis=1), 1e-100)) @ means
    moves = means @ sparse.csr_array(
        (going[:, 0], (np.arange(len(rows)), there)), means.shape[::-1]
    )

    def surprises(paid: Floats) -> Floats:
        """The errors that remain when the bins' constants have explained what they can."""
        values = np.linalg.solve(np.eye(states) - moves.toarray(), means @ paid)
        return np.asarray(paid + going * values[there] - values[here])

    now = splines(points[rows])
    changes = surprises(now - going * splines(points[following[rows]]))
    instruments = (1 - DAMPING) * (now - (means @ now)[here]) + DAMPING * changes
    weighted = instruments.T * np.minimum(ratios, MOST_WEIGHT)
    system = weighted @ changes + RIDGE * np.eye(now.shape[1])
    slopes = np.linalg.solve(system, weighted @ surprises(amounts[rows]))

    pieces = np.array_split(points, 1 + len(points) // MOST_FITTED)
    values = np.vstack([splines(piece) @ slopes for piece in pieces])
    sizes = np.maximum(np.bincount(log.states, minlength=states), 1)
    middles = np.column_stack(
        [np.bincount(log.states, v[:count], states) / sizes for v in values.T]
    )
    after = (values[following] - middles[log.next_states]) * ~log.ends[:, None]
    return np.asarray(after - (values[:count] - middles[log.states]))


def estimate_table(log: Dataset, states: int, actions: int, labels: Labels) -> MDP:
    """Chances are frequencies, and a transition's reward and outcomes are its means.

    The horizon is the longest episode. With `labels.bins` there is none, and the means have the
    `corrections` of a policy that weighs each outcome by its sign and its spread.
    """
    frequencies, amounts = Frequencies(log, states, actions, labels), amounts_of(log)
    table, count = frequencies.table(amounts), len(labels.outcomes)
    if labels.bins and amounts.size:
        weights = np.eye(amounts.shape[1])[-1]
        if log.rewards is None:
            weights = labels.signs / np.maximum(amounts.std(axis=0), 1e-100)
        policy = habit_of(log, states, actions)
        for _ in range(ROUNDS if weights.any() else 0):
            corrected = amounts + corrections(log, labels, policy)
            table = attrs.evolve(frequencies.table(corrected), log=log)
            rewards = table.mean_outcomes[0] @ weights
            plan = plan_pessimistically(table, rewards, corrected @ weights, 1, LOOKAHEAD)
            policy = (policy + np.eye(actions)[plan.q[0].argmax(axis=1)]) / 2
        table = frequencies.table(amounts + corrections(log, labels, policy))
    means, longest = np.asarray(table.outcomes), int(np.diff(log.offsets).max())
    return attrs.evolve(
        table,
        rewards=None if log.rewards is None else means[:, -1].copy(),
        outcomes=means[:, :count].copy() if count else None,
        horizon=None if labels.bins or longest > limits.HORIZON else longest,
        labels=labels,
        log=log,
    )
