"""One set of weights for all raters, with intervals that allow for repeated answers."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from prefrl.base.arrays import Floats, Ints
from prefrl.inference.regression import Design, regress

FLAT = 1000.0  # the spread of a prior that changes nothing
# Where the answers leave a weight unbounded, this prior holds it: a typical difference in one
# outcome, or between two items, seldom turns even odds into more than 3,000 to 1.
WEAK = 4.0
FINE = 1e-10  # nats of mean loss, which settles a weight to about five decimals
Z90 = float(special.ndtri(0.95))


class Estimate(NamedTuple):
    """Weights (d,), with their covariance if all answers were independent, and with what raters'
    own tastes add to that."""

    weights: Floats
    covariance: Floats
    excess: Floats

    @property
    def radii(self) -> Floats:
        """Half the width of each 90% interval."""
        variances = np.diag(self.covariance) + np.maximum(np.diag(self.excess), 0)
        return np.asarray(Z90 * np.sqrt(np.maximum(variances, 0)))

    def draws(self, count: int = 2000) -> Floats:
        """(count, d) from the normal approximation. The excess never narrows it."""
        values, vectors = np.linalg.eigh(self.excess)
        covariance = self.covariance + vectors * np.maximum(values, 0) @ vectors.T
        rng = np.random.default_rng(0)
        return rng.multivariate_normal(self.weights, covariance, count, method="eigh")


def estimate(design: Design, who: Ints, spread: float, levels: Floats) -> Estimate:
    """Fit under a normal prior. `who` (N,) numbers the raters, and is -1 where they are unknown.

    `levels` projects on what no answer can tell, which is set to 0. It may lack the last weights.
    The excess is that of the sandwich estimate, clustered by rater. As it rests on as many
    observations as there are raters, it is widened by Student's t.
    """
    weights = regress(design, spread, FINE)
    levels = np.pad(levels, (0, len(weights) - len(levels)))
    prior = np.eye(len(weights)) / spread**2
    covariance: Any = np.linalg.inv(design.information(weights) + prior + levels)
    covariance -= levels @ covariance
    excess, answers = np.zeros_like(covariance), np.bincount(who + 1, design.counts)
    if np.count_nonzero(answers[1:]) > 1 and answers[1:].max() > 1:
        named = design.counted(design.counts * (who >= 0))
        freedom = max(answers[1:].sum() ** 2 / np.square(answers[1:]).sum() - 1, 1)
        residuals = named.loss(weights)[1]
        pull = residuals @ named.x  # against the prior, which is no disagreement among raters
        scatter = named.squares(residuals, who[who >= 0]) - np.outer(pull, pull) / (freedom + 1)
        excess = (
            covariance @ (scatter * (1 + 1 / freedom) - named.information(weights)) @ covariance
        )
        excess *= (special.stdtrit(freedom, 0.95) / Z90) ** 2
    return Estimate(weights - levels @ weights, covariance, excess)


def with_side_bias(design: Design) -> Design:
    """With a last weight: the lead that an option has from being shown first."""
    ones = np.ones((design.x.shape[0], 1))
    if isinstance(design.x, np.ndarray):
        return design._replace(x=np.hstack([design.x, ones]))
    return design._replace(x=sparse.hstack([design.x, sparse.csr_array(ones)], "csr"))


def against_chance(design: Design, size: int) -> tuple[float, float]:
    """A score test that the first `size` weights are all 0, which no separation can mislead.

    Returns its p-value, and the spread of those weights that would explain its statistic.
    """
    weights = np.zeros(design.x.shape[1])
    if size < len(weights):
        weights[size:] = regress(design._replace(x=design.x[:, size:]), WEAK, FINE)
    score, information = design.loss(weights)[1] @ design.x, design.information(weights)
    inverse = np.linalg.inv(information + np.eye(len(weights)) * 1e-9 * (1 + information.max()))
    statistic = max(score @ inverse @ score, 0)
    freedom = max(round(np.sum(inverse * information)) - len(weights) + size, 1)
    variance = (statistic - freedom) / (np.trace(information[:size, :size]) + 1e-12)
    return float(special.chdtrc(freedom, statistic)), float(np.sqrt(max(variance, 1e-6)))
