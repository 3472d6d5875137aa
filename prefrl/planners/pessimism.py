"""Pessimism about a table that was estimated from a log."""

import numpy as np

from prefrl.base.arrays import Singles
from prefrl.data.dataset import Dataset
from prefrl.planners.dynamics import Penalty
from prefrl.tabular.table import MDP

ERRORS = 1.0  # standard errors that are taken off each action's value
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
