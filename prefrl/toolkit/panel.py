"""A hierarchical model of several raters' tastes. For Python, not for `jit`.

    t_r ~ N(μ, Σ)                 rater r's taste, around the typical one
    P(first wins) = Φ(s_r x·t_r)  but for a rare lapse; x is first less second

A rater is of one of five kinds: three with such a taste and a sharpness s_r, an outlier whose taste
owes nothing to μ, and a coin. So a dissenter who is consistent is not taken for a careless one.

It is fitted by expectation propagation (EP), which replaces each answer's likelihood by a normal
"site". Each rater is judged against μ as the others tell it. Σ has an inverse-Wishart prior, and is
set to its mode. Axes: C kinds with a taste, R raters, T answers of one rater, K weights, M draws.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from prefrl.base.arrays import Floats, Ints
from prefrl.data.trajectories import Answer

SHARPNESS = np.array([0.4, 1.0, 2.5, 1.0])  # of each kind with a taste. The last is the outlier.
SHARES = np.array([0.22, 0.44, 0.22, 0.04, 0.08])  # of each kind beforehand, ending with the coin
SHARES_WEIGHT, SPREAD_WEIGHT = 20, 4  # how many raters the priors of the shares and of Σ count for
SPREAD = 0.4  # the prior's deviation of a weight among raters, over a weight's typical size
LAPSE = 0.02
FAINT = 0.125  # a typical lead at which a rater is right only 55% of the time
LOGIT = 1.6  # log odds for each unit of a probit's lead
ROUNDS, DAMPING = 30, 0.7
MOST_ANSWERS = 60_000  # beyond which the busiest raters' answers are sampled
MOST_DRAWN = 2_000_000  # numbers in `Panel.own`


class Panel(NamedTuple):
    """Tastes as weights on the scale of log odds. A rater's own assumes that they have one."""

    typical: Floats  # (M, K) posterior draws of the mean taste of those who are not careless
    spread: Floats  # (K,) each weight's standard deviation among them, at equal sharpness
    own: Floats  # (R, M, K) posterior draws of each rater's taste
    means: Floats  # (R, K) and their means
    careless: Floats  # (R,) the probability that a rater's answers are no better than chance
    evidence: float  # log odds that tastes differ in direction, and not just in sharpness

    @property
    def differ(self) -> bool:
        """The raters clearly want different things."""
        return self.evidence > math.log(20)


def fit_panel(
    differences: Floats,
    answers: Ints,
    raters: Ints,
    counts: Floats | None = None,
    rng: Generator | None = None,
    side_bias: Floats | float = 0.0,
) -> Panel:
    """Fit N `answers`, each given `counts` times by one of the `raters` 0 to R - 1.

    `differences` (N, K) are first less second, in any units. Ties and skips are left out.
    `side_bias` is the log odds that a side is known to gain from being first.
    """
    rng, raters = rng or np.random.default_rng(0), np.asarray(raters)
    units = np.sqrt(np.square(differences).mean(axis=0))
    units = np.where(units > 0, units, 1.0)
    signs = np.equal(answers, Answer.FIRST) * 1.0 - np.equal(answers, Answer.SECOND)
    rows = _by_rater(raters, np.flatnonzero(signs), rng)
    x = (differences / units * signs[:, None])[rows]
    weights = np.where(rows >= 0, 1.0 if counts is None else np.asarray(counts)[rows], 0.0)
    offsets = (signs * side_bias / LOGIT)[rows]
    varied, alike = (_Posterior(x, weights, offsets, vary) for vary in (True, False))
    size, people = len(units), len(rows)
    overfit = (size - 1) * min(people - 1, size / 2) / 2  # half a nat for each free entry of Σ
    evidence = float(varied.evidence - alike.evidence - overfit)
    typical, spread, own, means = (part * LOGIT / units for part in varied.tastes(rng))
    return Panel(typical, spread, own, means, varied.careless(), evidence)


def _by_rater(raters: Ints, kept: Ints, rng: Generator) -> Ints:
    """(R, T): each rater's answers among those `kept`, filled up with -1."""
    people, kept = int(raters.max()) + 1, rng.permutation(kept)
    kept = kept[np.argsort(raters[kept], kind="stable")]
    places = np.arange(len(kept)) - np.searchsorted(raters[kept], raters[kept])
    width = min(places.max(initial=0) + 1, max(MOST_ANSWERS // people, 20))
    rows, fits = np.full((people, width), -1), places < width
    rows[raters[kept[fits]], places[fits]] = kept[fits]
    return rows


class _Posterior:
    """`x` (R, T, K) is the winner less the loser. Unless tastes `vary`, only sharpness does."""

    def __init__(self, x: Floats, counts: Floats, offsets: Floats, vary: bool) -> None:
        people, _, size = x.shape
        self._x, self._counts, self._offsets = SHARPNESS[:, None, None, None] * x, counts, offsets
        self._vary, self._eye = vary, np.eye(size)
        self._precisions, self._shifts = np.zeros((2, len(SHARPNESS), *counts.shape))  # the sites
        self._size = 1 / size  # the mean square of a weight
        self._sigma = self._eye * self._size * SPREAD**2 * vary
        self._kinds = np.tile(SHARES[:, None], people)  # (C + 1, R) the chance of each
        for turn in range(ROUNDS):
            self._update(settled=turn > 2)

    def _update(self, settled: bool) -> None:
        """One round of EP. The kinds and Σ wait until the sites have `settled` a little."""
        told = self._x.mT @ (self._x * (self._counts * self._precisions)[..., None])
        pull = self._x.mT @ (self._counts * self._shifts)[..., None]
        centres, precisions = self._priors(told, pull)
        self._covariances = np.linalg.inv(precisions + told)
        natural = precisions @ centres + pull
        self._means = self._covariances @ natural
        volumes = np.linalg.slogdet(self._covariances @ precisions)[1]
        squares = self._means.mT @ natural - centres.mT @ precisions @ centres
        evidence = (volumes + squares[..., 0, 0]) / 2 + self._match_moments()
        if settled:
            self._sort_raters(evidence)
            self._estimate_spread(centres, precisions)

    def _priors(self, told: Floats, pull: Floats) -> tuple[Floats, Floats]:
        """The mean (C, R, K, 1) and precision of each taste, given the other raters' sites."""
        share = self._kinds[:-2, :, None, None]
        both = np.concatenate([told[:-1], pull[:-1]], axis=-1)
        messages = (share * np.linalg.solve(self._eye + told[:-1] @ self._sigma, both)).sum(axis=0)
        total = messages.sum(axis=0)
        total[:, :-1] += self._eye / (2 * self._size + 0.5)
        self._mu_covariance = np.linalg.inv(total[:, :-1])
        self._mu = self._mu_covariance @ total[:, -1:]
        doubt = np.linalg.inv((total - messages)[..., :-1])
        centres, precisions = np.zeros_like(pull), np.empty_like(told)
        centres[:-1] = doubt @ (total - messages)[..., -1:]
        precisions[:-1] = np.linalg.inv(self._sigma + doubt)
        precisions[-1] = self._eye / (self._size + 0.5 / len(self._eye))
        return centres, precisions

    def _match_moments(self) -> Floats:
        """Refit every site to its answer. Returns what they add to the log evidence (C, R)."""
        lead = (self._x @ self._means)[..., 0]
        variance = ((self._x @ self._covariances) * self._x).sum(axis=-1)
        self._lead_squares = lead**2 + variance
        precisions, shifts, one = self._precisions, self._shifts, np.minimum(self._counts, 1)
        rest = 1 - one * precisions * variance
        lead, variance = (lead - one * shifts * variance) / rest, variance / rest  # the cavity
        width = np.sqrt(1 + variance)
        z = (lead + self._offsets) / width
        chance = _chance(z)
        slope = (1 - LAPSE) * np.exp(-(z**2) / 2) / (math.sqrt(2 * math.pi) * chance * width)
        bend = np.maximum(slope * (slope + z / width), 0)
        self._precisions = precisions + DAMPING * (bend / (1 - bend * variance) - precisions)
        self._shifts = shifts + DAMPING * ((slope + bend * lead) / (1 - bend * variance) - shifts)
        narrowed = 1 + precisions * variance
        site = (2 * lead * shifts + variance * shifts**2 - precisions * lead**2) / narrowed
        each = np.log(chance) - (site - np.log(narrowed)) / 2
        return np.asarray(np.sum(self._counts * each, axis=-1))

    def _sort_raters(self, evidence: Floats) -> None:
        """The chance of each kind for each rater. How common each kind is, is learned too."""
        shares = SHARES_WEIGHT * SHARES + self._kinds.sum(axis=1)
        coin = np.sum(self._counts * np.log(_chance(self._offsets)), axis=-1)
        joint = np.vstack([evidence, coin]) + np.log(shares / shares.sum())[:, None]
        if not self._vary:
            joint[-2] = -np.inf
        each = np.logaddexp.reduce(joint, axis=0)
        self._kinds = self._kinds + DAMPING * (np.exp(joint - each) - self._kinds)
        self.evidence = each.sum()

    def _estimate_spread(self, centres: Floats, precisions: Floats) -> None:
        """A minorise-maximise step for Σ, which settles in far fewer rounds than EM's."""
        moments = self._covariances + self._means @ self._means.mT
        self._size = float(np.trace(self._average(moments)) / len(self._eye))
        sharpness = self._mu @ self._mu.T / 8  # what lies between the kinds
        if not self._vary:
            self._sigma = sharpness
            return
        share, sigma = self._kinds[:-2, :, None, None], self._sigma
        scores = (precisions @ (self._means - centres))[:-1]
        information = (precisions - precisions @ self._covariances @ precisions)[:-1]
        seen = sigma @ (share * scores @ scores.mT).sum(axis=(0, 1)) @ sigma
        seen += SPREAD_WEIGHT * (sharpness + SPREAD**2 * self._size * self._eye)
        expected = (share * information).sum(axis=(0, 1)) + SPREAD_WEIGHT * np.linalg.inv(sigma)
        root = np.linalg.cholesky(expected)  # solve Σ @ expected @ Σ = seen
        values, vectors = np.linalg.eigh(root.T @ seen @ root)
        half = np.linalg.solve(root.T, vectors * values**0.25)
        self._sigma = half @ half.T

    def _average(self, values: Floats) -> Floats:
        """The mean of (C, R, ...) over the raters who have a taste."""
        shares = self._kinds[:-1] + 1e-12
        return np.tensordot(shares / shares.sum(), values, 2)

    def careless(self) -> Floats:
        """(R,): the chance of being a coin, or of a taste too faint to tell from one."""
        squares = (self._counts * self._lead_squares).sum(axis=-1)
        faint = squares < FAINT**2 * self._counts.sum(axis=-1)
        return np.asarray(self._kinds[-1] + (self._kinds[:-1] * faint).sum(axis=0))

    def tastes(self, rng: Generator) -> tuple[Floats, Floats, Floats, Floats]:
        """The first four fields of a `Panel`, on the probit's scale."""
        means, (people, _, size) = self._means[..., 0], self._x.shape[1:]
        count = int(np.clip(MOST_DRAWN // (people * size), 4, 1000))
        centre = self._average(means)
        typical = rng.multivariate_normal(centre, self._mu_covariance, count, method="eigh")
        variances = np.diagonal(self._covariances, axis1=-2, axis2=-1) + (means - centre) ** 2
        shares = (self._kinds[:-1] + 1e-12) / (self._kinds[:-1] + 1e-12).sum(axis=0)
        kinds = (rng.random((people, count)) > shares.cumsum(axis=0)[:-1, :, None]).sum(axis=0)
        noise = rng.normal(size=(people, count, size)) @ np.linalg.cholesky(self._covariances).mT
        own = SHARPNESS[:, None, None, None] * (means[:, :, None] + noise)
        own = np.take_along_axis(own, kinds[None, :, :, None], axis=0)[0]
        own_means = np.einsum("c,cr,crk->rk", SHARPNESS, shares, means)
        return typical, np.sqrt(self._average(variances)), own, own_means


def _chance(z: Floats) -> Floats:
    from scipy.special import ndtr

    return np.asarray(LAPSE / 2 + (1 - LAPSE) * ndtr(z))
