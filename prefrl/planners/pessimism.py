"""Pessimism about a table that was estimated from a log."""

from typing import NamedTuple

import attrs
import numpy as np

from prefrl.base.arrays import Floats, Singles
from prefrl.data.dataset import Dataset
from prefrl.models.features import Features
from prefrl.planners.dynamics import Penalty
from prefrl.tabular import planning
from prefrl.tabular.table import MDP

ERRORS = 1.0  # standard errors that are taken off each action's value
ROUNDS = 2  # of planning, and measuring the errors under that plan
PRIOR = 10  # records that an action's pooled variance counts for in each state
LUCK = 1.5  # widens them for an assessment, as they leave out the noise of a step's own outcomes
THIN = 8  # logged steps for each action, on average, under which a state is too thin to judge
UNSEEN = 0.2  # the least noise of a step, as a share of the spread of the values that it leads to


class LogPessimism:
    """Lowers an action's value by its standard error, and values a state where the log simply
    stops like the worst state that it goes on from."""

    def __init__(self, mdp: MDP, log: Dataset) -> None:
        counts = log.counts(mdp.states, mdp.actions)
        self._counts = counts.ravel().astype(np.float32)
        self._arrivals = (self._counts @ mdp.onward[0]).astype(np.float32)
        self._freedom = max(int(counts.sum() - np.count_nonzero(counts)), 1)
        self._thinness = (1 / np.sqrt(np.maximum(counts, 1)))[..., None].astype(np.float32)

        self.thin = counts.sum(axis=1) < THIN * mdp.actions  # (S,)
        self._live = mdp.allowed.any(axis=1)
        finals = log.next_states[log.offsets[1:] - 1]
        unknown = ~self._live & (np.bincount(finals[log.terminated], minlength=mdp.states) == 0)
        # A log that marks no endings may still have some: states where it stops time and again.
        doubt = 1 if log.terminated.any() else 3 / (2 + np.bincount(finals, minlength=mdp.states))
        stubs = mdp.expect((unknown * doubt)[mdp.next_states])
        self._stubs = stubs[0, ..., None].astype(np.float32)

    def pessimism(self, later: Singles, means: Singles) -> Singles:
        """What to take off Q, given the next step's values (S, P) and their `means` (S, A, P)."""
        worst = np.minimum(later[self._live].min(axis=0), 0)
        return np.asarray(ERRORS * self._errors(later, means) - self._stubs * worst)

    def luck(self, count: int) -> Penalty:
        """The same for `count` tables that the log might as well have come from."""
        # A generator of its own, as an assessment may not draw from the world's.
        shape = *self._thinness.shape[:2], count
        normals = LUCK * np.random.default_rng(0).standard_normal(shape, np.float32)
        return lambda later, means: normals * self._errors(later, means)

    def _errors(self, later: Singles, means: Singles) -> Singles:
        """(S, A, P): standard errors, from a step's noise pooled over the whole log."""
        squares = self._arrivals @ later**2
        within = squares - self._counts @ means.reshape(len(self._counts), -1) ** 2
        steps = max(float(self._arrivals.sum()), 1.0)
        overall = np.maximum(squares / steps - (self._arrivals @ later / steps) ** 2, 0)
        variance = np.maximum(within / self._freedom, UNSEEN**2 * overall)
        return np.asarray(self._thinness * np.sqrt(variance))


class Plan(NamedTuple):
    """`q` is (rows, S, A). `errors` (S, A) are standard errors of what a step leads to, and
    `blanks` (S, A) is what may be lost where the log simply stops."""

    q: Floats
    errors: Floats
    blanks: Floats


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
    known = ~going | live[log.next_states]
    luck, lowered = amounts - means(amounts).ravel()[cells], rewards
    q = best_q(mdp, lowered, horizon, discount)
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
        blanks = stubs * means(-np.minimum(later[:, live].min(axis=1), 0)[steps])
        lowered = rewards - ERRORS * errors - blanks
        q = best_q(mdp, lowered, horizon, discount)
    return Plan(q, errors, blanks)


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
        lowered = (ERRORS * plan.errors + plan.blanks)[..., None].astype(np.float32)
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
