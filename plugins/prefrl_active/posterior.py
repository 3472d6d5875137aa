"""The posterior over rewards, as a mixture of Gaussians.

A rater sees the difference f of two returns through normal noise, calls it a tie within a margin,
and now and then lapses and answers at random. Given the prior's variances and which answers were
lapses, expectation propagation makes the posterior Gaussian. Markov chains move over those
unknowns, and go on from one question to the next. Each state that they visit is one Gaussian.
"""

import math
from typing import NamedTuple

import attrs
import numpy as np
from numpy.random import Generator
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse import csr_array

from prefrl import Answer, Floats
from prefrl_active.prior import Prior
from prefrl_active.sweeps import Sites, update_rater, update_sites, update_standouts
from prefrl_active.tune import T

SIGNS = {Answer.FIRST: 1.0, Answer.SECOND: -1.0, Answer.TIE: 0.0}


def rater_belief() -> Floats:
    return np.array(
        [
            [
                math.log(T("noise", 0.1)),
                T("noisesd", 2.0),
                math.log(T("floor", 0.003)),
                math.log(30),
            ],
            [math.log(0.5), 2.0, math.log(0.01), math.log(4)],
            [math.log(T("lapse", 0.03)), 1.2, math.log(0.002), math.log(0.5)],
        ]
    )


class Draws(NamedTuple):
    """M draws from the posterior."""

    effects: Floats  # (D, M)
    noise: Floats  # (M,)
    margin: Floats  # (M,) in units of the noise
    lapse: Floats  # (M,)


@attrs.define(eq=False)
class Chain:
    """One setting of everything but the effects themselves."""

    scales: Floats  # (G,) each family's variance
    standouts: Floats  # (D,) each effect's own
    rater: Floats  # noise, margin, lapse
    sites: Sites


class Posterior:
    """Call `observe` with each answer, and then `draw`."""

    def __init__(self, prior: Prior, rng: Generator) -> None:
        self.prior, self._rng = prior, rng
        self._design = csr_array((0, len(prior.family)))  # (N, D) f = design @ effects
        self._grams = np.zeros((len(prior.presence), 0, 0))  # (G, N, N) each family's part of K
        self._trusted = 0
        self._belief = rater_belief()
        self._chains = [
            Chain(
                np.array([self._prior_scale(g) for g in range(len(prior.presence))]),
                np.zeros(len(prior.family)),
                np.exp(self._belief[:, 0]),
                Sites(*np.zeros((3, 0))),
            )
            for _ in range(int(T("chains", 8)))
        ]

    def observe(self, difference: Floats, answer: Answer) -> None:
        """Take in an answer about two sides whose events differ by `difference`."""
        row = difference @ self.prior.basis
        if answer == Answer.SKIP or not row.any():
            return
        self._design = csr_array(sparse.vstack([self._design, csr_array(row[None])]))
        self._grams = np.pad(self._grams, ((0, 0), (0, 1), (0, 1)))
        for g, gram in enumerate(self._grams):
            gram[-1] = gram[:, -1] = self._design @ (row * (self.prior.family == g))
        for chain in self._chains:
            vague = 100 * (float(row**2 @ self._variances(chain)) + chain.rater[0] ** 2)
            chain.sites = Sites(*map(np.append, chain.sites, (SIGNS[answer], 0.0, vague)))

    def draw(self, count: int) -> Draws:
        """Move the chains on, and draw about `count` rewards."""
        answers = self._design.shape[0]
        steps = int(T("steps", 4))
        each = max(1, count // (2 * steps * len(self._chains)))
        columns = self._design.tocsc()
        self._columns = (
            columns.indptr.astype(np.int64),
            columns.indices.astype(np.int64),
            columns.data,
        )
        self._dense = columns
        self._transposed = columns.T
        effects, raters = [], []
        for chain in self._chains:
            for step in range(steps):
                trusted = self._trusted if step == 0 and T("trust", 1) else answers
                if answers:
                    inverse = self._move(chain, trusted)
                else:
                    inverse = np.zeros((0, 0))
                    chain.scales = np.array(
                        [self._prior_scale(g) for g in range(len(chain.scales))]
                    )
                    self._move_standouts(chain, inverse)
                effects.append(self._sample(chain, inverse, each))
                raters.append(chain.rater.copy())
        self._trusted = answers
        self.each = 2 * each
        return Draws(np.hstack(effects), *np.repeat(raters, 2 * each, axis=0).T)

    def _prior_scale(self, g: int) -> float:
        present = self._rng.random() < self.prior.presence[g]
        return math.exp(2 * (T("mu", -0.5) + T("sd", 1.0) * self._rng.standard_normal())) * present

    def _variances(self, chain: Chain) -> Floats:
        return np.asarray(chain.scales[self.prior.family] + chain.standouts)

    def _covariance(self, chain: Chain) -> Floats:
        """K + diag(variances)."""
        count = len(chain.sites.means)
        total = (chain.scales @ self._grams.reshape(len(chain.scales), -1)).reshape(count, count)
        offsets, rows, entries = self._columns
        active = np.flatnonzero(chain.standouts)
        block = np.zeros((len(active), count))
        for k, j in enumerate(active):
            block[k, rows[offsets[j] : offsets[j + 1]]] = entries[offsets[j] : offsets[j + 1]]
        total += (block.T * chain.standouts[active]) @ block
        total.flat[:: count + 1] = total.diagonal() * (1 + 1e-10) + chain.sites.variances
        return np.asarray(total)

    def _move(self, chain: Chain, trusted: int) -> Floats:
        rng = self._rng
        inverse = _inverse(self._covariance(chain))
        if trusted < len(inverse):
            update_sites(chain.sites, inverse, chain.rater, trusted, rng)
        self._move_standouts(chain, inverse)
        inverse = _inverse(self._move_scales(chain))
        update_rater(chain.sites, inverse, chain.rater, self._belief, rng)
        for _ in range(int(T("sweeps", 1))):
            update_sites(chain.sites, inverse, chain.rater, len(inverse), rng)
        return inverse

    def _move_standouts(self, chain: Chain, inverse: Floats) -> None:
        update_standouts(
            chain.standouts,
            self.prior.standout,
            T("spread", 1.2),
            self._columns,
            chain.sites.means,
            inverse,
            self._rng,
        )

    def _move_scales(self, chain: Chain) -> Floats:
        rng, covariance = self._rng, self._covariance(chain)
        held = _evidence(covariance, chain.sites.means)
        for g, old in enumerate(chain.scales):
            if old > 0 and rng.random() < 0.5:
                # A step that leaves the log-normal prior as it is (Crank-Nicolson)
                centre = 2 * T("mu", -0.5)
                jump = 2 * T("sd", 1.0) * 0.6 * rng.standard_normal()
                new = math.exp(centre + 0.8 * (math.log(old) - centre) + jump)
            elif (new := self._prior_scale(g)) == old or (old == 0 and rng.random() < 0.5):
                continue
            proposed = covariance + (new - old) * self._grams[g]
            score = _evidence(proposed, chain.sites.means)
            if score - held > -rng.standard_exponential():
                chain.scales[g], covariance, held = new, proposed, score
        return covariance

    def _sample(self, chain: Chain, inverse: Floats, pairs: int) -> Floats:
        """(D, 2 pairs): draws from a chain's Gaussian, mirrored about its mean (Matheron's rule)."""
        variances, sites = self._variances(chain)[:, None], chain.sites
        free = np.sqrt(variances) * self._rng.standard_normal((len(variances), pairs))
        noise = np.sqrt(sites.variances)[:, None] * self._rng.standard_normal((len(inverse), pairs))
        readings = np.column_stack([sites.means, self._design @ free + noise])
        fitted = variances * (self._transposed @ (inverse @ readings))
        mean, deviations = fitted[:, :1], free - fitted[:, 1:]
        return np.hstack([mean + deviations, mean - deviations])


def _inverse(matrix: Floats) -> Floats:
    factor, failed = lapack.dpotrf(matrix, lower=True)
    if failed:
        return np.linalg.pinv(matrix, hermitian=True)
    root = lapack.dtrtri(factor, lower=True)[0]
    return np.ascontiguousarray(root.T @ root)


def _evidence(covariance: Floats, readings: Floats) -> float:
    """The log density of `readings` under N(0, covariance), up to a constant."""
    factor, failed = lapack.dpotrf(covariance, lower=True, clean=False)
    if failed:
        return -math.inf
    whitened = lapack.dtrtrs(factor, readings, lower=True)[0]
    return float(-np.log(factor.diagonal()).sum() - whitened @ whitened / 2)
