"""How a policy's outcomes compare with those of the behaviour in the problem's log.

The table is an estimate, so the policy's totals are too. By the delta method, their error is a sum
over logged episodes: of each step's surprise, times how much the policy relies on that step.
"""

import math
from typing import Any, NamedTuple

import numpy as np

import prefrl.limits as limits
from prefrl.base.arrays import Floats, Ints
from prefrl.data.dataset import Dataset
from prefrl.data.declarations import Assessment
from prefrl.problems.base import Problem
from prefrl.tabular import planning
from prefrl.tabular.table import MDP

THIN = 5  # records of an action in a state, below which its spread is not known either
WORRYING = 0.05  # a share of the policy's steps, or of its episodes
MOST_PLACES = 10


class Entries(NamedTuple):
    """For each logged episode (E,): the step and state from which the table takes over."""

    steps: Ints
    states: Ints
    weights: Floats  # the discount by then, or 0 if nothing is left


def off_policy_evaluation(problem: Problem, policy: Any) -> Assessment:
    """The findings `logged`, with 90% intervals of the differences, and `thin`."""
    if (mdp := problem.mdp) is None or (log := mdp.log) is None:
        return Assessment()
    from scipy.special import stdtrit

    counts, discount = log.counts(mdp.states, mdp.actions), problem.discount or 1.0
    span = problem.horizon
    if discount < 1:  # the policy's own totals run for ever, whatever the frame
        span = min(math.ceil(math.log(1e-6) / math.log(discount)), limits.HORIZON)
    starts = Entries(np.zeros(len(log), np.int64), log.states[log.offsets[:-1]], np.ones(len(log)))
    findings: dict[str, Any] = {}
    if log.outcomes is not None:
        ours, errors, unknown = _estimate(mdp, log, policy, span, discount, starts)
        theirs, shared = _behaviour(mdp, log, span, discount)
        spread = np.sqrt(np.square(errors - shared).sum(axis=0) + unknown)
        radii = stdtrit(max(len(log) - 1, 1), 0.95) * spread
        findings["logged"] = {
            name: {"logged": was, "policy": now, "low": now - was - r, "high": now - was + r}
            for name, was, now, r in zip(
                mdp.labels.outcomes, theirs.tolist(), ours.tolist(), radii.tolist(), strict=True
            )
        }

    use = np.zeros(counts.shape)
    for step, flow in enumerate(planning.occupancy(mdp, policy, span, discount)[:-1]):
        use += flow[:, None] * planning.weights_at(mdp, policy, step)
    thin = np.where(counts < THIN, use, 0.0)
    order = np.argsort(-thin, axis=None, kind="stable")[: min(MOST_PLACES, np.count_nonzero(thin))]
    findings["thin"] = [
        {
            "state": mdp.labels.state(s),
            "action": mdp.labels.action(a),
            "records": int(counts[s, a]),
            "visits": float(thin[s, a]),
        }
        for s, a in (divmod(int(cell), mdp.actions) for cell in order)
    ]
    return Assessment(findings=findings, warnings=_warnings(mdp, log, use, thin, findings["thin"]))


def _warnings(
    mdp: MDP, log: Dataset, use: Floats, thin: Floats, places: list[Any]
) -> tuple[str, ...]:
    said = []
    finals = log.next_states[log.offsets[1:] - 1]
    unexplored = ~mdp.allowed.any(axis=1) & ~np.isin(np.arange(mdp.states), finals[log.terminated])
    if (lost := float((use * mdp.expect(unexplored[mdp.next_states])[0]).sum())) > WORRYING:
        said.append(
            f"In {min(lost, 1):.0%} of its episodes the policy gets to a state in which the log "
            "has no action. Its outcomes count nothing from there on."
        )
    if (share := thin.sum() / use.sum()) > WORRYING:
        said.append(
            f"The log is too thin to say what the policy does in {share:.0%} of its steps: they "
            f"have fewer than {THIN} records, such as {places[0]['action']!r} in "
            f"{places[0]['state']!r}. Its outcomes may be further off than their intervals say."
        )
    return tuple(said)


def _behaviour(mdp: MDP, log: Dataset, span: int, discount: float) -> tuple[Floats, Floats]:
    """The logged totals (K,) over `span` steps, and each episode's share (E, K) in their error.

    An episode that was cut off sooner goes on in the table, acting as the log does in each state.
    """
    assert log.outcomes is not None
    lengths, steps = np.diff(log.offsets), log.clock
    counted = log.outcomes * ((steps < span) * discount**steps)[:, None]
    totals = np.add.reduceat(counted, log.offsets[:-1])
    mean = totals.mean(axis=0)
    errors = (totals - mean) / len(log)
    if not (cut := ~log.terminated & (lengths < span)).any():
        return mean, errors
    counts = log.counts(mdp.states, mdp.actions)
    habit = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    last = log.offsets[1:] - 1
    # A log without next states does not say where its last step led, so that step is played again.
    again = cut & ~mdp.allowed[log.next_states[last]].any(axis=1)
    totals[again] -= counted[last[again]]
    mean = totals.mean(axis=0)
    states = np.where(again, log.states[last], log.next_states[last])
    entries = Entries(lengths - again, states, cut * discount ** (lengths - again))
    rest, more, _ = _estimate(mdp, log, habit, span, discount, entries)
    return mean + rest, (totals - mean) / len(log) + more


def _estimate(
    mdp: MDP,
    log: Dataset,
    policy: Ints | Floats,
    span: int,
    discount: float,
    entries: Entries,
) -> tuple[Floats, Floats, Floats]:
    """The totals (K,), each episode's share (E, K) in their error, and the variance (K,) that
    comes from actions with one record, which show no surprise.

    A `policy` of chances is the log's own habit, so the choice of each action is a surprise too.
    """
    assert log.outcomes is not None
    entering = np.zeros((span + 1, mdp.states))
    places = np.minimum(entries.steps, span), entries.states
    np.add.at(entering, places, entries.weights / len(log))
    flows = planning.occupancy(mdp, policy, span, discount, entering)[:-1]
    cell: Ints = log.states * mdp.actions + log.actions
    moves, which = np.unique(
        (cell * mdp.states + log.next_states) * 2 + log.ends, return_inverse=True
    )
    (cells, arrivals), goes = np.divmod(moves // 2, mdp.states), discount * (1 - moves % 2)

    means = mdp.mean_outcomes[0].reshape(mdp.states * mdp.actions, -1)
    values, use = np.zeros((mdp.states, means.shape[1])), np.zeros(len(means))
    later = np.zeros((len(moves), means.shape[1]))
    starts, advantages = np.zeros((len(log), means.shape[1])), np.zeros(means.shape)
    for step, flow in reversed(list(enumerate(flows))):
        mix, now = planning.weights_at(mdp, policy, step), entries.steps == step
        q, used = means + discount * (mdp.onward[0] @ values), (flow[:, None] * mix).ravel()
        later += used[cells, None] * (goes[:, None] * values[arrivals] - q[cells])
        use += used
        values = (q.reshape(*mix.shape, -1) * mix[..., None]).sum(axis=1)
        starts[now] = entries.weights[now, None] * values[entries.states[now]]
        if policy.dtype.kind == "f":
            advantages += used[:, None] * (q - np.repeat(values, mdp.actions, axis=0))

    records = np.bincount(cell, minlength=len(means))
    surprises = (use[cell, None] * log.outcomes + later[which] + advantages[cell]) / np.sqrt(
        records * np.maximum(records - 1, 1)
    )[cell, None]
    totals = starts.mean(axis=0)
    errors = np.add.reduceat(surprises, log.offsets[:-1]) + (starts - totals) / len(log)
    known = use[records > 1] @ (use / np.maximum(records, 1))[records > 1]
    typical = np.square(surprises).sum(axis=0) / known if known else log.outcomes.var(axis=0)
    return totals, errors, np.square(use[records == 1]).sum() * typical
