"""95% intervals over seeds. One seed has none."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from prefrl.base.arrays import Floats

RESAMPLES = 2000
# With fewer seeds a bootstrap is too narrow, and with more it agrees with Student's t.
RESAMPLED = range(8, 2001)


class Mean(NamedTuple):
    """A mean and its interval."""

    mean: float
    low: float | None = None
    high: float | None = None


def bootstrap_band(samples: Floats) -> tuple[Floats, Floats]:
    """The ends of the interval for the mean of each column of `samples` (seeds, columns).

    The percentiles' levels are widened as Student's t would widen a normal interval.
    """
    count = len(samples)
    spread = float(special.stdtrit(count - 1, 0.975))
    if count not in RESAMPLED:
        offsets = samples - samples[0]
        radius = spread * offsets.std(axis=0, ddof=1) / math.sqrt(count)
        centre = samples[0] + offsets.mean(axis=0)
        return centre - radius, centre + radius
    weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    tail = float(special.ndtr(-math.sqrt(count / (count - 1)) * spread))
    low, high = samples[0] + np.quantile(
        weights @ (samples - samples[0]) / count, [tail, 1 - tail], axis=0
    )
    return low, high


def mean_of(samples: Floats) -> Mean | None:
    """None if there are no samples, or one is unknown."""
    if not len(samples) or np.isnan(samples).any():
        return None
    if len(samples) == 1:
        return Mean(float(samples[0]))
    low, high = bootstrap_band(samples[:, None])
    return Mean(float(samples[0] + (samples - samples[0]).mean()), float(low[0]), float(high[0]))


def within(mean: Mean | None, least: float, most: float) -> Mean | None:
    """The same, with an interval that keeps to what is possible."""
    if mean is None or mean.low is None or mean.high is None:
        return mean
    return Mean(
        mean.mean, min(max(mean.low, least), mean.mean), max(min(mean.high, most), mean.mean)
    )


def method(seeds: int) -> str:
    """How an interval over this many seeds is made."""
    return "the bootstrap" if seeds in RESAMPLED else "Student's t"


def share_of(successes: int, count: int) -> Mean:
    """With Wilson's interval, since a bootstrap of 100 successes in 100 has no width."""
    if count == 1:
        return Mean(successes)
    low, high = stats.binomtest(successes, count).proportion_ci(method="wilson")
    return Mean(successes / count, float(low), float(high))
