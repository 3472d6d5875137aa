"""Pessimism about a table that was estimated from a log."""

from collections.abc import Callable
from typing import NamedTuple

import attrs
import numpy as np

from prefrl.base.arrays import Floats, Singles
from prefrl.data.bins import Bins
from prefrl.models.features import Features
from prefrl.planners.dynamics import Penalty
from prefrl.tabular import planning
from prefrl.tabular.table import MDP

ERRORS = 1.0  # standard errors that are taken off each action's value
FREEDOM = 5  # the least that is left over by the trends, for values to be pooled
ROUNDS = 2  # of planning, and measuring the errors under that plan
PRIOR = 10  # records that an action's pooled variance counts for in each state
LUCK = 1.5  # widens them for an assessment, as they are estimates too
THIN = 8  # logged steps for each action, on average, under which a state is too thin to judge
UNSEEN = 0.2  # the least noise of a step, as a share of the spread of the logged advantages


class Plan(NamedTuple):
    """`q` is (rows, S, A). `errors` (S, A) are standard errors of what a step leads to, and
    `offsets` (S, A) is all else that was taken off. `pool` is how estimates (S, A) were pooled."""

    q: Floats
    errors: Floats
    offsets: Floats
    pool: Callable[[Floats], Floats]


def best_q(mdp: MDP, rewards: Floats, horizon: int, discount: float | None) -> Floats:
    """Q* (rows, S, A) for mean step `rewards` (S, A). With a `discount` there is one row."""
    if discount is None:
        return planning.optimal_q(mdp, horizon, 1.0, rewards[None])
    paid = np.repeat(rewards.ravel(), mdp.widths.ravel())
    return planning.stationary_optimal_q(attrs.evolve(mdp, rewards=paid), discount)[None]


def plan_pessimistically(
    mdp: MDP, rewards: Floats, amounts: Floats, horizon: int, discount: float | None
) -> Plan:
    """Plan with each action's value lowered by its standard error, as VI-LCB does (Rashidinejad et
    al. 2021), and with a state where the log simply stops valued like the worst other one.

    `rewards` (S, A) are means, and `amounts` (N,) is the part of each logged step's reward that
    varies by chance. A cell's variance is shrunk toward its action's, since few records of a rare
    disaster usually show none.
    """
    log = mdp.log
    assert log is not None
    counts, cells = log.counts(mdp.states, mdp.actions), log.states * mdp.actions + log.actions
    freedom, live, going = np.maximum(counts - 1, 0), mdp.allowed.any(axis=1), ~log.ends
    stops = np.bincount(log.next_states[going], minlength=mdp.states)
    unknown = ~live & (np.bincount(log.next_states[~going], minlength=mdp.states) == 0)
    # A log that marks no endings may still have some: states where it stops time and again.
    doubt = unknown * (1 if log.terminated.any() else 3 / (2 + stops))
    steps = log.clock % horizon if discount is None else np.zeros_like(cells)

    def means(values: Floats) -> Floats:
        sums = np.bincount(cells, values, counts.size).reshape(counts.shape)
        return np.asarray(sums / np.maximum(counts, 1))

    stubs = mdp.expect(doubt[mdp.next_states])[0]
    known = ~going | np.asarray(live)[log.next_states]
    luck, lowered = amounts - means(amounts).ravel()[cells], rewards
    q = best_q(mdp, lowered, horizon, discount)
    pool: Callable[[Floats], Floats] = np.copy
    for _ in range(ROUNDS):
        values = planning.best_values(q)
        later = discount * values if discount else np.vstack([values[1:], np.zeros(mdp.states)])
        after = going * later[steps, log.next_states]
        expected = q[steps, log.states, log.actions] - lowered.ravel()[cells]
        squares = counts * means((luck + known * (after - expected)) ** 2)
        spread = np.var(amounts + after - values[steps, log.states])
        overall = max(squares.sum() / max(freedom.sum(), 1), UNSEEN**2 * spread)
        pooled = (squares.sum(axis=0) + overall) / (freedom.sum(axis=0) + 1)
        errors = np.sqrt((squares + PRIOR * pooled) / (freedom + PRIOR) / np.maximum(counts, 1))
        offsets = stubs * means(-np.minimum(later[:, live].min(axis=1), 0)[steps])
        if mdp.labels.bins and errors.all():
            estimates = np.where(mdp.allowed, q[0] - lowered + rewards, 0)
            pool, errors = _pooled(mdp, mdp.labels.bins, estimates, errors)
            offsets += estimates - pool(estimates)
        lowered = rewards - ERRORS * errors - offsets
        q = best_q(mdp, lowered, horizon, discount)
    return Plan(q, errors, offsets, pool)


def _pooled(
    mdp: MDP, bins: Bins, q: Floats, errors: Floats
) -> tuple[Callable[[Floats], Floats], Floats]:
    """Shrinks noisy values (S, A) toward a trend of each action along the readings, as far as they
    fit one (Fay and Herriot 1979). It gives that shrinking as a function, and the errors after it.
    """
    typical = np.array([np.ones(mdp.states), *(bins.readings[at].typical for at in bins.tested)]).T
    scaled = (typical - typical.mean(axis=0)) / np.maximum(typical.std(axis=0), 1e-100)
    trends = np.hstack([typical[:, :1], scaled[:, 1:], scaled[:, 1:] ** 2])
    design = np.einsum("ab,sm->sabm", np.eye(mdp.actions), trends).reshape(*q.shape, -1)
    freedom = mdp.allowed.sum() - mdp.states - (mdp.actions - 1) * trends.shape[1]
    if freedom < FREEDOM:
        return np.copy, errors

    def centred(values: Floats) -> Floats:
        """Each bin has a level of its own, so only differences between its actions count."""
        return np.asarray(values - np.einsum("sa,sa...->s...", shares, values)[:, None])

    def misfit(values: Floats) -> Floats:
        slopes = covariance @ np.einsum("sam,sa->m", terms, weights * centred(values))
        return np.asarray(centred(values) - terms @ slopes)

    for scatter in np.median(errors[mdp.allowed]) ** 2 * 2.0 ** np.arange(-3, 12):
        weights = mdp.allowed / (errors**2 + scatter)
        shares = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
        terms = centred(design)
        covariance = np.linalg.pinv(
            np.tensordot(terms * weights[..., None], terms, ((0, 1), (0, 1))),
            hermitian=True,
            rcond=1e-10,
        )
        if (weights * misfit(q) ** 2).sum() <= freedom:
            break
    shrink = weights * errors**2
    of_trend = ((terms @ covariance) * terms).sum(axis=2) + shares * (errors**2 + scatter)
    after = np.sqrt((1 - shrink) * errors**2 + shrink**2 * of_trend)
    return lambda values: values - shrink * misfit(values), after


class Pessimism:
    """Penalties for planning with `Dynamics` on a log, whose episodes have `horizon` steps."""

    def __init__(self, mdp: MDP, features: Features, horizon: int, continuing: bool) -> None:
        assert mdp.log is not None
        self._mdp, self._features, self._outcomes = mdp, features, mdp.log.outcomes
        self._terms = horizon, features.discount if continuing else None
        self._steps = len(mdp.log.states)
        self.thin = mdp.log.counts(mdp.states, mdp.actions).sum(axis=1) < THIN * mdp.actions  # (S,)

    def penalty(self, reward: Singles) -> Penalty:
        """What to take off Q when planning for rewards like this one (size,)."""
        plan = self._plan(reward)
        lowered = (ERRORS * plan.errors + plan.offsets)[..., None].astype(np.float32)
        return lambda *_: lowered

    def luck(self, reward: Singles, count: int) -> Penalty:
        """The same for `count` tables that the log might as well have come from."""
        errors = self._plan(reward).errors[..., None]
        # A generator of its own, as an assessment may not draw from the world's.
        normals = np.random.default_rng(0).standard_normal((*errors.shape[:2], count))
        shaken = (LUCK * normals * errors).astype(np.float32)
        return lambda *_: shaken

    def _plan(self, reward: Singles) -> Plan:
        mdp, weights = self._mdp, reward.astype(float)
        arrivals, endings, outcomes = (
            weights[self._features.blocks[kind]] for kind in ("arrivals", "endings", "outcomes")
        )
        rewards = self._features.table(weights)[0] + mdp.mean_outcomes[0] @ outcomes
        rewards += mdp.expect(arrivals[mdp.next_states] + endings[mdp.next_states] * mdp.ends)[0]
        amounts = np.zeros(self._steps) if self._outcomes is None else self._outcomes @ outcomes
        return plan_pessimistically(mdp, rewards, amounts, *self._terms)
