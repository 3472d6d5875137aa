"""Regression through a link: the first side wins with probability link(x · weights)."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, sparse, special

from prefrl.base.arrays import Floats

REACH, POINTS = 40.0, 16_001  # where a link is tabulated
STEERING = 100_000  # answers whose curvature is enough to steer the search
SURE = 1e-9  # beyond this chance of an upset, a link's log odds go on in a straight line


def _softplus(odds: Floats) -> Floats:
    """log(1 + exp(odds)), several times as fast as np.logaddexp."""
    return np.asarray(np.maximum(odds, 0) + np.log1p(np.exp(-np.abs(odds))))


class Link:
    """Any rater's link, as a table of log odds, so that it applies to a million leads at once."""

    def __init__(self, function: Callable[[float], float]) -> None:
        grid = np.linspace(-REACH, REACH, POINTS)
        chances = np.array([function(lead) for lead in grid.tolist()])
        inside = (chances > SURE) & (chances < 1 - SURE)
        self._start, self._step = float(grid[inside][0]), float(grid[1] - grid[0])
        self._odds = special.logit(chances[inside])
        self._rises = np.diff(self._odds)
        self.steepness = float(self.log_odds(np.zeros(1))[1][0])

    def log_odds(self, leads: Floats) -> tuple[Floats, Floats]:
        """The log odds of a win, and their slope."""
        place = (leads - self._start) / self._step
        at = np.clip(place, 0, len(self._rises) - 1).astype(np.int64)
        return self._odds[at] + (place - at) * self._rises[at], self._rises[at] / self._step

    def losses(self, leads: Floats, wins: Floats) -> Floats:
        """The log loss of each answer, in nats."""
        odds = self.log_odds(leads)[0]
        return _softplus(odds) - wins * odds


class Estimate(NamedTuple):
    """The most probable weights (d,), and the information (d, d) in the answers and prior."""

    weights: Floats
    information: Floats


def regress(
    x: Any, wins: Floats, link: Link, spread: float, start: Floats | None = None, slack: float = 0.0
) -> Floats:
    """Fit `x` (N, d), sparse or dense, under a normal prior of this `spread`, by Fisher scoring.

    It stops early once a step gains less than `slack` in mean log loss.
    """
    size, stride = x.shape[1], 1 + len(wins) // STEERING
    sample = x[::stride]

    def objective(weights: Floats) -> tuple[float, Floats]:
        odds, slopes = link.log_odds(x @ weights)
        loss = _softplus(odds).sum() - wins @ odds + weights @ weights / (2 * spread**2)
        return float(loss), ((special.expit(odds) - wins) * slopes) @ x + weights / spread**2

    losses = [np.inf]

    def stop_if_settled(intermediate_result: Any) -> None:
        losses.append(intermediate_result.fun)
        if 0 < losses[-2] - losses[-1] < slack * len(wins):
            raise StopIteration

    settings: Any = {"gtol": 1e-7 * len(wins) ** 0.75, "maxiter": 60, "initial_trust_radius": 3.0}
    found = optimize.minimize(
        objective,
        np.zeros(size) if start is None else start,
        method="trust-ncg",
        jac=True,
        hess=lambda weights: information(sample, link, spread, weights, stride),
        callback=stop_if_settled,
        options=settings,
    )
    return np.asarray(found.x)


def information(x: Any, link: Link, spread: float, weights: Floats, times: int = 1) -> Floats:
    """(d, d): what the prior and the answers `x`, each that many `times`, tell of the weights."""
    odds, slopes = link.log_odds(x @ weights)
    chances = special.expit(odds)
    product = x.T @ (sparse.diags_array(times * chances * (1 - chances) * slopes**2) @ x)
    dense = product if isinstance(product, np.ndarray) else product.toarray()
    return np.asarray(dense + np.eye(len(weights)) / spread**2)


def resampled(x: Floats, wins: Floats, link: Link, spread: float, fit: Estimate) -> Floats:
    """(N, d) posterior draws where it is far from normal, by random-walk Metropolis in parallel."""
    rng, chains, size = np.random.default_rng(0), 1000, len(fit.weights)
    stride = np.linalg.cholesky(np.linalg.inv(fit.information)).T * 2.4 / np.sqrt(size)

    def energy(weights: Floats) -> Floats:
        prior = np.square(weights).sum(axis=1) / (2 * spread**2)
        return np.asarray(link.losses(weights @ x.T, wins).sum(axis=1) + prior)

    draws = np.tile(fit.weights, (chains, 1))
    energies = energy(draws)
    for _ in range(30 * size):
        moved = draws + rng.normal(size=draws.shape) @ stride
        better = (theirs := energy(moved)) < energies + rng.exponential(size=chains)
        draws[better], energies[better] = moved[better], theirs[better]
    return draws
