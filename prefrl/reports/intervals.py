"""Student's t intervals over seeds, at 95% unless a `level` is given. One seed has none."""

import math
from typing import NamedTuple

import numpy as np
from scipy import stats

from prefrl.base.arrays import Floats

LEVEL = 0.05
ANYTHING = -math.inf, math.inf


class Mean(NamedTuple):
    """A mean and its interval."""

    mean: float
    low: float | None = None
    high: float | None = None


def band(samples: Floats, possible: tuple[float, float] = ANYTHING, level: float = LEVEL) -> Floats:
    """(3, columns): the mean of each column of `samples` (seeds, columns), and its interval.

    That keeps to the `possible` range, and is NaN for one seed.
    """
    freedom, offsets = len(samples) - 1, samples - samples[0]  # so that equal ones have no width
    mean = samples[0] + offsets.mean(axis=0)
    radius = stats.t.isf(level / 2, freedom) * offsets.std(axis=0) / math.sqrt(max(freedom, 1))
    low, high = np.clip([mean - radius, mean + radius], *possible)
    return np.array([mean, np.minimum(low, mean), np.maximum(high, mean)])


def mean_of(
    samples: Floats, possible: tuple[float, float] = ANYTHING, level: float = LEVEL
) -> Mean | None:
    """None if there are no samples, or one is unknown."""
    if not len(samples) or np.isnan(samples).any():
        return None
    mean, low, high = band(samples[:, None], possible, level)[:, 0].tolist()
    return Mean(mean, low, high) if len(samples) > 1 else Mean(mean)


def seeds_needed(level: float = LEVEL) -> int:
    """With fewer, a coin would favour one side on every seed more often than `level`."""
    return math.ceil(1 - math.log2(level))


def share_of(successes: int, count: int) -> Mean:
    """With Wilson's interval, since Student's has no width for 100 successes in 100."""
    if count == 1:
        return Mean(successes)
    low, high = stats.binomtest(successes, count).proportion_ci(method="wilson")
    return Mean(successes / count, float(low), float(high))
