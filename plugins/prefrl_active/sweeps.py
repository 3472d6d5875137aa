"""Compiled: the parts of inference that go through answers or effects one at a time.

Answer i depends on f_i, the difference of two returns. Expectation propagation (Minka 2001)
stands in for it with a site: a reading `means[i]` of f_i with noise of variance `variances[i]`.
With K the prior covariance of f, every update needs only

    inverse = (K + diag(variances))⁻¹
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from prefrl import Floats, Ints, inline, jit

WEAKEST = 1e3  # a site that says nothing has this many times the variance of its cavity
NOISE, MARGIN, LAPSE = range(3)


class Sites(NamedTuple):
    """One entry per answer."""

    signs: Floats  # 1 if the first side won, -1 if the second did, 0 for a tie
    means: Floats
    variances: Floats


@inline
def _tail(x: float) -> float:
    return 0.5 * math.erfc(x / math.sqrt(2))


@inline
def _bounds(
    sign: float, mean: float, variance: float, noise: float, margin: float
) -> tuple[float, float, float, float]:
    """The standardised interval in which an answer puts ±(f + noise), the sign, and the spread."""
    spread = math.sqrt(variance + noise * noise)
    if sign == 0:
        side = -1.0 if mean > 0 else 1.0
        return (
            (-margin * noise + abs(mean)) / spread,
            (margin * noise + abs(mean)) / spread,
            side,
            spread,
        )
    return (margin * noise - sign * mean) / spread, 40.0, sign, spread


@inline
def tilt(
    sign: float, mean: float, variance: float, noise: float, margin: float
) -> tuple[float, float, float]:
    """An attentive answer's chance if f ~ N(mean, variance), and f's mean and variance given it."""
    low, high, side, spread = _bounds(sign, mean, variance, noise, margin)
    if low > 8:
        low, high = 8.0, high - low + 8 if sign == 0 else high
    chance = _tail(low) - _tail(high)
    at_low, at_high = math.exp(-low * low / 2), math.exp(-high * high / 2)
    shift = (at_low - at_high) / (math.sqrt(2 * math.pi) * chance)
    shrink = shift * shift - (low * at_low - high * at_high) / (math.sqrt(2 * math.pi) * chance)
    share = variance / (spread * spread)
    return chance, mean + side * shift * share * spread, variance * (1 - share * min(shrink, 1.0))


@inline
def _cavity(sites: Sites, inverse: Floats, i: int) -> tuple[float, float]:
    """The mean and variance of f_i given all other answers."""
    pull = 0.0
    for j in range(len(inverse)):
        pull += inverse[i, j] * sites.means[j]
    total = 1 / max(inverse[i, i], 1e-14)
    return sites.means[i] - pull * total, max(total - sites.variances[i], 1e-9 * total)


@inline
def _subtract_outer(inverse: Floats, column: Floats, factor: float) -> None:
    for i in range(len(inverse)):
        scaled = factor * column[i]
        for j in range(len(inverse)):
            inverse[i, j] -= scaled * column[j]


@jit
def update_sites(
    sites: Sites, inverse: Floats, rater: Floats, trusted: int, rng: Generator
) -> None:
    """Draw whether each answer was a lapse, and refit its site. Those from `trusted` on are not."""
    column = np.empty(len(inverse))
    for i in range(len(inverse)):
        mean, variance = _cavity(sites, inverse, i)
        chance, after, left = tilt(sites.signs[i], mean, variance, rater[NOISE], rater[MARGIN])
        slip = rater[LAPSE] / 3
        if i < trusted and rng.random() * (slip + (1 - rater[LAPSE]) * chance) < slip:
            after, left = mean, variance
        fitted = variance * left / max(variance - left, left / WEAKEST)
        fitted = max(fitted, 1e-2 * rater[NOISE] ** 2)
        for j in range(len(inverse)):
            column[j] = inverse[i, j]
        change = fitted - sites.variances[i]
        _subtract_outer(inverse, column, change / ((variance + fitted) * max(column[i], 1e-14)))
        sites.means[i] = mean + (after - mean) * (variance + fitted) / variance
        sites.variances[i] = fitted


@jit
def update_rater(
    sites: Sites, inverse: Floats, rater: Floats, belief: Floats, rng: Generator
) -> None:
    """Metropolis steps on the rater, by how well each answer is predicted from the others.

    `belief` (3, 4) has the mean, deviation and bounds of each parameter's normal logarithm.
    """
    count = len(inverse)
    means, variances = np.empty(count), np.empty(count)
    for i in range(count):
        means[i], variances[i] = _cavity(sites, inverse, i)
    held = -math.inf
    for attempt in range(10):
        which = attempt % 3
        old = rater[which]
        new = math.log(old) + (attempt > 0) * rng.standard_normal() * belief[which, 1] / 2
        if attempt > 0 and not belief[which, 2] <= new <= belief[which, 3]:
            continue
        rater[which] = math.exp(new)
        score = 0.0
        for k in range(3):
            z = (math.log(rater[k]) - belief[k, 0]) / belief[k, 1]
            score -= z * z / 2
        for i in range(count):
            low, high, _, _ = _bounds(
                sites.signs[i], means[i], variances[i], rater[NOISE], rater[MARGIN]
            )
            score += math.log(rater[LAPSE] / 3 + (1 - rater[LAPSE]) * (_tail(low) - _tail(high)))
        if score - held > -rng.standard_exponential():
            held = score
        else:
            rater[which] = old


@jit
def update_standouts(
    standouts: Floats,
    chances: Floats,
    spread: float,
    design: tuple[Ints, Ints, Floats],
    means: Floats,
    inverse: Floats,
    rng: Generator,
) -> None:
    """A Metropolis step on each effect's own variance, with the effects integrated out.

    `design` holds the columns of the (answers, effects) matrix, compressed.
    """
    offsets, rows, entries = design
    count = len(inverse)
    pulls, column = np.zeros(count), np.empty(count)
    for i in range(count):
        for k in range(count):
            pulls[i] += inverse[i, k] * means[k]
    for j in range(len(standouts)):
        old = standouts[j]
        if chances[j] == 0:
            continue
        if offsets[j] == offsets[j + 1]:
            stands = rng.random() < chances[j]
            standouts[j] = math.exp(2 * spread * rng.standard_normal()) if stands else 0.0
            continue
        new = math.exp(2 * spread * rng.standard_normal()) if rng.random() < 0.5 else 0.0
        if new == old:
            continue
        overlap = fit = 0.0
        for a in range(offsets[j], offsets[j + 1]):
            fit += entries[a] * pulls[rows[a]]
            for b in range(offsets[j], offsets[j + 1]):
                overlap += entries[a] * entries[b] * inverse[rows[a], rows[b]]
        growth = 1 + (new - old) * overlap
        if growth < 1e-7:
            continue
        gain = ((new - old) * fit * fit / growth - math.log(growth)) / 2
        gain += (int(new > 0) - int(old > 0)) * math.log(chances[j] / (1 - chances[j]))
        if gain > -rng.standard_exponential():
            standouts[j] = new
            for i in range(count):
                column[i] = 0.0
                for a in range(offsets[j], offsets[j + 1]):
                    column[i] += entries[a] * inverse[i, rows[a]]
                pulls[i] -= column[i] * fit * (new - old) / growth
            _subtract_outer(inverse, column, (new - old) / growth)
