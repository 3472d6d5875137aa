"""95% intervals over seeds. One seed has none."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from prefrl.base.arrays import Floats

RESAMPLES = 2000
# With fewer seeds a bootstrap is too narrow, and with more it agrees with Student's t.
RESAMPLED = range(8, 2001)
ANYTHING = -math.inf, math.inf


class Mean(NamedTuple):
    """A mean and its interval."""

    mean: float
    low: float | None = None
    high: float | None = None


def band(samples: Floats, possible: tuple[float, float] = ANYTHING) -> Floats:
    """(3, columns): the mean of each column of `samples` (seeds, columns), and its interval.

    That keeps to the `possible` range, and is NaN for one seed. The bootstrap's levels are widened
    as Student's t would widen a normal interval.
    """
    count, offsets = len(samples), samples - samples[0]  # so that equal samples have no width
    mean, spread = samples[0] + offsets.mean(axis=0), float(special.stdtrit(count - 1, 0.975))
    if count in RESAMPLED:
        weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
        tail = float(special.ndtr(-math.sqrt(count / (count - 1)) * spread))
        low, high = samples[0] + np.quantile(weights @ offsets / count, [tail, 1 - tail], axis=0)
    else:
        radius = spread * offsets.std(axis=0) / math.sqrt(max(count - 1, 1))
        low, high = mean - radius, mean + radius
    low, high = np.clip([low, high], *possible)
    return np.array([mean, np.minimum(low, mean), np.maximum(high, mean)])


def mean_of(samples: Floats, possible: tuple[float, float] = ANYTHING) -> Mean | None:
    """None if there are no samples, or one is unknown."""
    if not len(samples) or np.isnan(samples).any():
        return None
    mean, low, high = band(samples[:, None], possible)[:, 0].tolist()
    return Mean(mean, low, high) if len(samples) > 1 else Mean(mean)


def method(seeds: int) -> str:
    """How an interval over this many seeds is made."""
    return "the bootstrap" if seeds in RESAMPLED else "Student's t"


def share_of(successes: int, count: int) -> Mean:
    """With Wilson's interval, since a bootstrap of 100 successes in 100 has no width."""
    if count == 1:
        return Mean(successes)
    low, high = stats.binomtest(successes, count).proportion_ci(method="wilson")
    return Mean(successes / count, float(low), float(high))
