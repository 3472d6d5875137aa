"""Finite distributions of scores, and the chance that one batch of them beats another."""

import functools
import math
from typing import NamedTuple

import attrs
import numpy as np
from scipy import fft

from prefrl.base.arrays import Floats
from prefrl.data.rater import Rater, chances

LATTICE_CELLS = 2**17  # the largest exact convolution
GRID_CELLS = 2**14  # the size of an approximate one


class Distribution(NamedTuple):
    """A distribution on finitely many values, in rising order."""

    values: Floats
    weights: Floats
    exact: bool = True

    @property
    def mean(self) -> float:
        return float(self.values @ self.weights)

    @property
    def variance(self) -> float:
        return float((self.values - self.mean) ** 2 @ self.weights)


def merged(values: Floats, weights: Floats, atoms: int, exact: bool = True) -> Distribution:
    """Equal values as one. Beyond `atoms` values, neighbours merge too, keeping the mean."""
    order = np.argsort(values, kind="stable")
    values, weights = values[order], weights[order]
    noise = 1e-12 * max(abs(values[0]), abs(values[-1]))
    firsts = np.flatnonzero(np.diff(values, prepend=-np.inf) > noise)
    if len(firsts) > atoms:
        # Half of the cuts are even in probability and half in value, which keeps rare extremes.
        by_mass = np.searchsorted(np.cumsum(weights), np.linspace(0, 1, atoms // 2, endpoint=False))
        by_value = np.searchsorted(values, np.linspace(values[0], values[-1], atoms // 2))
        firsts, exact = np.union1d(np.minimum(by_mass, len(values) - 1), by_value), False
    mass = np.add.reduceat(weights, firsts)
    kept = mass > 0
    if exact:
        return Distribution(values[firsts][kept], mass[kept])
    means = np.add.reduceat(values * weights, firsts)[kept] / mass[kept]
    return Distribution(means, mass[kept], False)


def difference(first: Distribution, second: Distribution) -> Distribution:
    """The distribution of one draw from `first` less one from `second`."""
    values = np.subtract.outer(first.values, second.values).ravel()
    noise = 1e-12 * max(np.abs(first.values).max(), np.abs(second.values).max())
    weights = np.outer(first.weights, second.weights).ravel()
    values = np.where(np.abs(values) <= noise, 0.0, values)
    return merged(values, weights, 4096, first.exact and second.exact)


def batch_mean(distribution: Distribution, size: int) -> Distribution:
    """The distribution of the mean of `size` draws, by a Fourier transform on a grid through 0.

    It is exact if the values are multiples of one step. Otherwise each is split between its two
    neighbours on the grid, which keeps the mean.
    """
    if size == 1 or len(distribution.values) == 1:
        return distribution
    span = distribution.values[-1] - distribution.values[0]
    step = _common_step(distribution.values)
    exact = step > 0 and span / step * size <= LATTICE_CELLS
    if not exact:
        step = span / max(GRID_CELLS // size, 64)
    places = np.rint(distribution.values / step) if exact else distribution.values / step
    lowest = math.floor(places[0])
    below, upper = np.divmod(places - lowest, 1)
    cells = int(below[-1]) + 2
    grid = np.bincount(below.astype(int), distribution.weights * (1 - upper), cells)
    grid = grid + np.bincount(below.astype(int) + 1, distribution.weights * upper, cells)
    length = fft.next_fast_len((cells - 1) * size + 1, real=True)
    sums = fft.irfft(fft.rfft(grid, length) ** size, length)
    kept = np.flatnonzero(sums > 1e-14)
    return Distribution(
        (kept + float(lowest) * size) * step / size, sums[kept], distribution.exact and exact
    )


def _common_step(values: Floats) -> float:
    """The largest step of which all values are multiples, to nine digits, or else 0."""
    unit = 10.0 ** (math.floor(math.log10(np.abs(values).max())) - 8)
    whole = np.rint(values / unit)
    if np.abs(values / unit - whole).max() > 1e-3:
        return 0.0
    return float(np.gcd.reduce(whole.astype(np.int64))) * unit


class Judge:
    """A rater behind shuffled sides. Skips are left out, since they are not votes."""

    def __init__(self, rater: Rater) -> None:
        self.rater = attrs.evolve(rater, skip_below=-math.inf)

    @functools.cached_property
    def _table(self) -> tuple[Floats, Floats]:
        leads = np.geomspace(1e-9, 1e9, 20_000) / self.rater.scale
        leads = np.concatenate([-leads[::-1], [0.0], leads])
        return leads, np.array([self._share(value) for value in leads.tolist()])

    def _share(self, lead: float) -> float:
        as_first, _, tie = chances(self.rater, lead, 0.0)
        return (as_first + chances(self.rater, 0.0, lead)[1] + tie) / 2

    def win_chance(self, lead: Distribution, batch_size: int) -> tuple[float, bool]:
        """The chance of a win, a tie being half, and whether it is exact, given a `difference`."""
        means = batch_mean(lead, batch_size)
        if len(means.values) <= 300:
            shares = np.array([self._share(value) for value in means.values.tolist()])
        else:
            shares = np.interp(means.values, *self._table)
        return float(shares @ means.weights / means.weights.sum()), bool(means.exact)
