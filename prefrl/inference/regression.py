"""Regression through a link: the first side wins with probability link(x · weights).

Among several options, each has the log odds against the first that it would have in a pair. Under
the logistic link that is the multinomial logit. Axes: J options, N questions, d weights.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, sparse, special

from prefrl.base.arrays import Floats

REACH, POINTS = 40.0, 16_001  # where a link is tabulated
STEERING = 100_000  # questions whose curvature is enough to steer the search
SURE = 1e-9  # beyond this chance of an upset, a link's log odds go on in a straight line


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


class Design(NamedTuple):
    """Questions, their answers, and the link between the two."""

    x: Any  # ((J - 1) N, d), sparse or dense: the first option less the second, then the third...
    offered: Floats  # (J, N) 0, or far below it for an option that a question did not have
    shares: Floats  # (J, N) of the answer that went to each option. A tie is shared.
    counts: Floats  # (N,)
    link: Link

    def counted(self, counts: Floats) -> "Design":
        """With other counts, and without the questions that have none."""
        kept = counts > 0
        x = self.x[np.tile(kept, len(self.shares) - 1)]
        offered, shares = (part.compress(kept, axis=1) for part in (self.offered, self.shares))
        return Design(x, offered, shares, counts[kept], self.link)

    def log_chances(self, weights: Floats) -> tuple[Floats, Floats]:
        """Those of the options (..., J, N) under `weights` (..., d), and the link's slopes."""
        leads = (self.x @ weights.T).T.reshape(*weights.shape[:-1], -1, len(self.counts))
        odds, slopes = self.link.log_odds(leads)
        logs = np.concatenate([np.zeros_like(odds[..., :1, :]), -odds], axis=-2) + self.offered
        logs -= logs.max(axis=-2, keepdims=True)
        return logs - np.log(np.exp(logs).sum(axis=-2, keepdims=True)), slopes

    def loss(self, weights: Floats) -> tuple[Floats, Floats]:
        """The log loss of all answers in nats, and its slope in the lead of each row of `x`."""
        if len(self.shares) == 2:  # the same, in half the time
            odds, slopes = self.link.log_odds((self.x @ weights.T).T)
            softplus = np.maximum(odds, 0) + np.log1p(np.exp(-np.abs(odds)))
            residuals = self.counts * slopes * (np.exp(odds - softplus) - self.shares[0])
            return (softplus - self.shares[0] * odds) @ self.counts, residuals
        logs, slopes = self.log_chances(weights)
        residuals = self.counts * slopes * (self.shares[1:] - np.exp(logs[..., 1:, :]))
        return -(self.shares * logs).sum(axis=-2) @ self.counts, residuals.ravel()

    def information(self, weights: Floats) -> Floats:
        """(d, d): Fisher's."""
        logs, slopes = self.log_chances(weights)
        pulls = np.exp(logs[1:]) * slopes
        if len(pulls) == 1:
            return self.squares(np.sqrt(self.counts * pulls * slopes * np.exp(logs[0])).ravel())
        spread = self.squares(np.sqrt(self.counts * pulls * slopes).ravel())
        questions = np.arange(len(self.counts))
        return spread - self.squares((np.sqrt(self.counts) * pulls).ravel(), questions)

    def squares(self, factors: Floats, groups: Any = None) -> Floats:
        """(d, d): Σ vvᵀ, for v a row of `x` times its factor, or their sum over a group (N,)."""
        rows = np.arange(len(factors))
        places = rows if groups is None else np.tile(groups, len(self.shares) - 1)
        sums = sparse.csr_array((factors, (places, rows))) @ self.x
        product = sums.T @ sums
        return np.asarray(product if isinstance(product, np.ndarray) else product.toarray())


def regress(design: Design, spread: float, slack: float, start: Floats | None = None) -> Floats:
    """The most probable weights under a normal prior of this `spread`, by Fisher scoring.

    It stops early once a step gains less than `slack` in mean log loss.
    """
    size, answers, stride = (
        design.x.shape[1],
        design.counts.sum(),
        1 + len(design.counts) // STEERING,
    )
    sample = design.counted(design.counts * stride * (np.arange(len(design.counts)) % stride == 0))

    def objective(weights: Floats) -> tuple[float, Floats]:
        loss, residuals = design.loss(weights)
        pull = weights / spread**2
        return float(loss + weights @ pull / 2), residuals @ design.x + pull

    losses = [np.inf]

    def stop_if_settled(intermediate_result: Any) -> None:
        losses.append(intermediate_result.fun)
        if 0 < losses[-2] - losses[-1] < slack * answers:
            raise StopIteration

    settings: Any = {"gtol": 1e-7 * answers**0.75, "maxiter": 60, "initial_trust_radius": 3.0}
    found = optimize.minimize(
        objective,
        np.zeros(size) if start is None else start,
        method="trust-ncg",
        jac=True,
        hess=lambda weights: sample.information(weights) + np.eye(size) / spread**2,
        callback=stop_if_settled,
        options=settings,
    )
    return np.asarray(found.x)


def resampled(design: Design, spread: float, weights: Floats, covariance: Floats) -> Floats:
    """(M, d) posterior draws where it is far from normal, by random-walk Metropolis in parallel."""
    rng, chains, size = np.random.default_rng(0), 1000, len(weights)
    stride = np.linalg.cholesky(covariance).T * 2.4 / np.sqrt(size)

    def energy(draws: Floats) -> Floats:
        return np.asarray(design.loss(draws)[0] + np.square(draws).sum(axis=1) / (2 * spread**2))

    draws = np.tile(weights, (chains, 1))
    energies = energy(draws)
    for _ in range(30 * size):
        moved = draws + rng.normal(size=draws.shape) @ stride
        better = (theirs := energy(moved)) < energies + rng.exponential(size=chains)
        draws[better], energies[better] = moved[better], theirs[better]
    return draws
