"""Exact dynamic programming on a table, for rewards that are discounted sums.

A policy is actions (rows, S), whose last row serves later steps, or their chances, (rows, S, A) or
(S, A).
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from prefrl.base.arrays import Bools, Floats, Ints
from prefrl.tabular.table import MDP

# Stands in for a discount of 1 while planning, so that every policy has a finite value, and one
# that ends is preferred to one that only puts the end off.
ALMOST_ONE = 1 - 1e-9


def backup(
    mdp: MDP, step: int, values: Floats, discount: float, rewards: Floats | None = None
) -> Floats:
    """Q (S, A) at `step`, given the next step's `values` (S,).

    `rewards` (L, S, A) take the place of the table's own. Their last layer serves later steps.
    """
    paid = mdp.mean_rewards if rewards is None else rewards
    future = (mdp.onward[mdp.layer(step)] @ values).reshape(mdp.states, mdp.actions)
    return np.asarray(paid[min(step, len(paid) - 1)] + discount * future)


def best_values(q: Floats) -> Floats:
    """The maximum over the last axis. A terminal state, whose Q is all -inf, is worth 0."""
    best = q.max(axis=-1)
    return np.where(np.isneginf(best), 0.0, best)


def optimal_q(
    mdp: MDP,
    horizon: int,
    discount: float = 1.0,
    rewards: Floats | None = None,
    last: Floats | float = 0.0,
) -> Floats:
    """Q* (H, S, A) by backward induction, with -inf for actions that are not allowed.

    `last` (S,) is what an episode earns for the state in which it is cut off.
    """
    q, values = np.empty((horizon, mdp.states, mdp.actions)), np.zeros(mdp.states) + last
    for step in reversed(range(horizon)):
        q[step] = np.where(mdp.allowed, backup(mdp, step, values, discount, rewards), -np.inf)
        values = best_values(q[step])
    return q


def policy_value(
    mdp: MDP,
    policy: Ints | Floats,
    discount: float = 1.0,
    horizon: int | None = None,
    rewards: Floats | None = None,
    last: Floats | float = 0.0,
) -> float:
    """The expected return from the start. Without a `horizon`, each row is one step."""
    values, every = np.zeros(mdp.states) + last, np.arange(mdp.states)
    for step in reversed(range(horizon or len(policy))):
        q = backup(mdp, step, values, discount, rewards)
        if policy.dtype.kind == "f":
            values = (q * weights_at(mdp, policy, step)).sum(axis=1)
        else:
            values = q[every, policy[min(step, len(policy) - 1)]]
    return float(mdp.start @ values)


def uniform_weights(mdp: MDP) -> Floats:
    """(S, A): the policy that draws evenly from the allowed actions."""
    return np.asarray(mdp.allowed / np.maximum(mdp.allowed.sum(axis=1, keepdims=True), 1))


def uniform_value(mdp: MDP, horizon: int, discount: float = 1.0) -> float:
    """The expected return of uniformly random play."""
    return policy_value(mdp, uniform_weights(mdp), discount, horizon)


def action_weights(mdp: MDP, actions: Ints) -> Floats:
    """(S, A): the policy that takes `actions` (S,)."""
    return np.asarray(actions[:, None] == np.arange(mdp.actions), dtype=float)


def weights_at(mdp: MDP, policy: Ints | Floats, step: int) -> Floats:
    """(S, A): the chance that a policy takes each action at a step."""
    row: Any = policy[min(step, len(policy) - 1)]
    if policy.dtype.kind == "f":
        return np.asarray(row if policy.ndim == 3 else policy)
    return action_weights(mdp, row)


def stationary_values(
    mdp: MDP, weights: Floats, discount: float, guess: Floats | None = None
) -> Floats:
    """(S,): the discounted values of following `weights` (S, A) for ever."""
    from scipy import sparse
    from scipy.sparse.linalg import spsolve

    cells = np.arange(weights.size)
    mix = sparse.csr_array((weights.ravel(), (cells // mdp.actions, cells)))
    chain, paid = mix @ mdp.onward[0], mix @ mdp.mean_rewards[0].ravel()
    if discount == 1:
        return _total_values(chain, paid)
    rows, columns = chain.nonzero()
    if mdp.states <= 2000 or discount == ALMOST_ONE or np.abs(rows - columns).max(initial=0) <= 50:
        system = sparse.csc_array(sparse.eye_array(mdp.states) - discount * chain)
        return np.asarray(spsolve(system, paid), dtype=float).reshape(mdp.states)
    # Factoring a large matrix that is not banded can fill it in, so iterate to rounding error.
    values = np.zeros(mdp.states) if guess is None else guess
    for _ in range(int(np.log(1e-14) / np.log(discount)) + 1):
        change = paid + discount * (chain @ values) - values
        values = values + change
        if np.abs(change).max() <= 1e-15 * np.abs(values).max():
            break
    return values


def _total_values(chain: Any, paid: Floats) -> Floats:
    """Undiscounted values. They are NaN where an episode can get into a loop that pays or costs."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components, dijkstra
    from scipy.sparse.linalg import spsolve

    chain.eliminate_zeros()
    rows, columns = chain.nonzero()
    graph = sparse.csr_matrix((chain.data, (rows, columns)), chain.shape)  # with 32-bit indices
    count, group = connected_components(graph, connection="strong")
    leaks = np.zeros(count, dtype=bool)
    leaks[group[rows[group[rows] != group[columns]]]] = True
    leaks[group[chain.sum(axis=1) < 1 - 1e-12]] = True
    passing = leaks[group]
    system = sparse.eye_array(len(paid)) - sparse.diags_array(passing.astype(float)) @ chain
    values = np.asarray(spsolve(sparse.csc_array(system), paid * passing)).reshape(len(paid))
    if (loops := np.flatnonzero(~passing & (paid != 0))).size:
        values[np.isfinite(dijkstra(graph.T, indices=loops, min_only=True))] = np.nan
    return values


def stationary_optimal_q(mdp: MDP, discount: float) -> Floats:
    """Q* (S, A) of the continuing problem, by policy iteration."""
    actions, every = mdp.allowed.argmax(axis=1), np.arange(mdp.states)
    values, discount = None, min(discount, ALMOST_ONE)
    while True:
        values = stationary_values(mdp, action_weights(mdp, actions), discount, values)
        q = np.where(mdp.allowed, backup(mdp, 0, values, discount), -np.inf)
        better = q.max(axis=1) > q[every, actions] + 1e-11 * np.abs(values).max()
        if not better.any():
            return q
        actions = np.where(better, q.argmax(axis=1), actions)


def expected_outcomes(
    mdp: MDP, policy: Ints | Floats, horizon: int, discount: float | None
) -> Floats:
    """(K,): the expected totals under a policy.

    With a `discount` they are discounted and run for ever, as a continuing problem's value does.
    """
    if discount is not None:
        starts, values = mdp.start > 0, outcome_values(mdp, policy, horizon, discount)[0]
        return np.array([mdp.start[starts] @ column[starts] for column in values.T])
    totals = np.zeros(len(mdp.labels.outcomes))
    for step, shares in enumerate(occupancy(mdp, policy, horizon)[:-1]):
        flow = shares[:, None] * weights_at(mdp, policy, step)
        totals += np.tensordot(flow, mdp.mean_outcomes[mdp.layer(step)], 2)
    return totals


def outcome_values(mdp: MDP, policy: Ints | Floats, horizon: int, discount: float | None) -> Floats:
    """(H + 1, S, K): the expected totals from each step and state on, or (1, S, K) for ever."""
    if discount is not None:
        tables = map(mdp.weighed, np.eye(len(mdp.labels.outcomes)))
        weights = weights_at(mdp, policy, 0)
        return np.column_stack([stationary_values(t, weights, discount) for t in tables])[None]
    values = np.zeros((horizon + 1, mdp.states, len(mdp.labels.outcomes)))
    for step in reversed(range(horizon)):
        means, onward = mdp.mean_outcomes[mdp.layer(step)], mdp.onward[mdp.layer(step)]
        q = means + (onward @ values[step + 1]).reshape(means.shape)
        values[step] = np.einsum("sa,sak->sk", weights_at(mdp, policy, step), q)
    return values


def occupancy(
    mdp: MDP,
    policy: Ints | Floats,
    horizon: int | None = None,
    discount: float = 1.0,
    straying: float = 0.0,
) -> Floats:
    """(H + 1, S): the discounted chance that an episode is in each state, and not over.

    With the chance `straying`, an action is drawn at random.
    """
    horizon = horizon or len(policy)
    shares = np.zeros((horizon + 1, mdp.states))
    shares[0] = mdp.start
    for step in range(horizon):
        weights = weights_at(mdp, policy, step)
        if straying:
            weights = weights + straying * (uniform_weights(mdp) - weights)
        flow = (shares[step][:, None] * weights).ravel()
        shares[step + 1] += discount * (mdp.onward[mdp.layer(step)].T @ flow)
    return shares


def frontiers(mdp: MDP) -> Iterator[Bools]:
    """For steps 0, 1, 2 and so on, (S,): the states where some policy can be and still act."""
    here, step = mdp.start > 0, 0
    while True:
        yield here
        here = mdp.onward[mdp.layer(step)].T @ np.repeat(here, mdp.actions).astype(float) > 0
        step += 1


def ever_reachable(mdp: MDP) -> Bools:
    """(S,): the states where some policy can be and still act, at any step."""
    seen = np.zeros(mdp.states, dtype=bool)
    for here in frontiers(mdp):
        if not (here & ~seen).any():
            break
        seen |= here
    return seen


def longest_episode(mdp: MDP, limit: int = 1000) -> int | None:
    """The most steps that any episode takes, or None if that is more than `limit`."""
    earlier = None
    for step, here in zip(range(limit + 1), frontiers(mdp), strict=False):
        if not here.any():
            return step
        if step > mdp.layers and np.array_equal(here, earlier):  # type: ignore[arg-type]
            break
        earlier = here
    return None
