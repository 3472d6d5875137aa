"""The posterior over rewards and raters, by sequential Monte Carlo.

Each answer reweighs and resamples the particles. Hamiltonian Monte Carlo then moves them all at
once. A particle is a column of the standard normals of `prior`:

    x (G)    y (1)    u (d)    v (d)

It holds only the d effects that some answer bears on. The others are still as in the prior.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logit

from prefrl import Answer, Bools, Floats
from prefrl_active.likelihood import Likelihood, Raters
from prefrl_active.prior import BOLDNESS, SCALE, Prior, Singles, excess

PARTICLES = 128
MOVES = 4  # after each answer
LEAPS = 25  # in each move, or fewer if a move would take more than WORK operations
WORK = 5e8
ACCEPTANCE = 0.65  # the share of moves that the step size is tuned to have accepted
DRAWN_EFFECTS = 3e6  # large problems get fewer draws


class Draws(NamedTuple):
    """M draws from the posterior."""

    effects: Singles  # (D, M)
    raters: Raters


class Posterior:
    """`observe` each answer, and `draw` at any time."""

    def __init__(self, prior: Prior, rng: Generator) -> None:
        self._prior, self._rng = prior, rng
        self._families = len(prior.lifts)
        self.judged = np.zeros(0, dtype=np.int64)  # (d,) the effects that answers bear on
        self._design = np.zeros((0, 0), dtype=np.float32)  # (N, d) winner's lead = design @ w
        self._ties = np.zeros(0, dtype=bool)
        self._particles = self._normals(self._families + 1)
        self._temperaments = self._normals(3)
        self._recent = [(self._particles, self._temperaments)] * MOVES
        self._step = 0.3
        self._index()

    def observe(self, difference: Floats, answer: Answer) -> None:
        """Take in an answer about two sides whose events differ by `difference`."""
        row = np.asarray(difference @ self._prior.basis) * (-1 if answer == Answer.SECOND else 1)
        row[np.abs(row) < 1e-9] = 0.0
        if answer == Answer.SKIP or not row.any():
            return
        fresh = np.setdiff1d(np.flatnonzero(row), self.judged)
        head, tail = np.split(self._particles, [self._families + 1 + len(self.judged)])
        blocks = head, self._normals(len(fresh)), tail, self._normals(len(fresh))
        self._particles, self.judged = np.vstack(blocks), np.append(self.judged, fresh)
        padded = np.pad(self._design, ((0, 0), (0, len(fresh))))
        self._design = np.vstack([padded, row[self.judged]], dtype=np.float32)
        self._ties = np.append(self._ties, answer == Answer.TIE)
        self._index()

        self._resample()
        self._recent = []
        for _ in range(MOVES):
            self._move_rewards()
            self._move_raters()
            self._recent.append((self._particles, self._temperaments))

    def draw(self) -> Draws:
        """The particles after each of the latest moves, filled in from the prior."""
        prior = self._prior
        rounds = int(np.clip(DRAWN_EFFECTS // (PARTICLES * len(prior.family)), 1, MOVES))
        particles, temperaments = map(np.hstack, zip(*self._recent[-rounds:], strict=True))
        scales, boldness = self._sizes(particles)
        shape = len(prior.family), len(boldness)
        effects = scales[prior.family] * self._rng.standard_normal(shape, np.float32)
        effects += boldness * excess(self._rng.standard_normal(shape, np.float32), prior.bars)
        effects[self.judged] = self._effects(particles)
        return Draws(effects, Raters.from_normals(temperaments))

    def jackpots(self) -> Singles:
        """(D, 1): for each effect, roughly the chance that it is a prize that dwarfs the rest.

        Were it one, the side with more of it would have won every time but for lapses. That is
        weighed against the particles' own account of the same answers, so it sees a prize that
        they have lost sight of by taking its wins for lapses.
        """
        raters = Raters.from_normals(self._temperaments)
        chances, _ = Likelihood(self._ties, raters)(self._design @ self._effects(self._particles))
        slip = raters.lapse.mean() / 3
        won = (self._design > 0) & ~self._ties[:, None]
        ratios = np.where(won, 1 - 2 * slip, slip) / chances.mean(axis=1, keepdims=True)
        log_odds = logit(self._prior.standouts)
        log_odds[self.judged, 0] += np.log(ratios).sum(axis=0, where=self._design != 0)
        return np.asarray(expit(log_odds))

    def _normals(self, rows: int) -> Singles:
        return self._rng.standard_normal((rows, PARTICLES), np.float32)

    def _index(self) -> None:
        """Look up the prior of the judged effects."""
        self._family, self._bars = self._prior.family[self.judged], self._prior.bars[self.judged]
        self._members = (self._family == np.arange(self._families)[:, None]).astype(np.float32)
        self._u = slice(self._families + 1, self._families + 1 + len(self.judged))
        self._v = slice(self._u.stop, None)

    def _sizes(self, particles: Singles) -> tuple[Singles, Singles]:
        """Each family's scale (G, M), and the boldness (M,)."""
        x, y = particles[: self._families], particles[self._families]
        return SCALE * np.maximum(x + self._prior.lifts, 0), BOLDNESS * np.exp(y)

    def _effects(self, particles: Singles) -> Singles:
        scales, boldness = self._sizes(particles)
        spread = scales[self._family] * particles[self._u]
        return spread + boldness * excess(particles[self._v], self._bars)

    def _slope(self, particles: Singles, likelihood: Likelihood) -> tuple[Singles, Singles]:
        """Each answer's chance, and the gradient of the log posterior."""
        scales, boldness = self._sizes(particles)
        u, scale = particles[self._u], scales[self._family]
        standing = boldness * excess(particles[self._v], self._bars)
        chances, slopes = likelihood(self._design @ (scale * u + standing))
        pull = self._design.T @ slopes
        gradient = np.empty_like(particles)
        gradient[: self._families] = self._members @ (pull * u) * (scales > 0) * SCALE
        gradient[self._families] = np.einsum("dm,dm->m", pull, standing)
        np.multiply(pull, scale, out=gradient[self._u])
        np.multiply(pull * boldness, standing != 0, out=gradient[self._v])
        gradient -= particles
        return chances, gradient

    def _resample(self) -> None:
        """Systematic resampling, by the chance of the latest answer."""
        latest = Likelihood(self._ties[-1:], Raters.from_normals(self._temperaments))
        chances, _ = latest(self._design[-1:] @ self._effects(self._particles))
        totals = np.cumsum(chances[0], dtype=float)
        marks = (np.arange(PARTICLES) + self._rng.random()) / PARTICLES * totals[-1]
        kept = np.searchsorted(totals[:-1], marks)
        self._particles = self._particles.take(kept, axis=1)
        self._temperaments = self._temperaments.take(kept, axis=1)

    def _move_rewards(self) -> None:
        """One Hamiltonian move of every particle, with its rater held still."""
        raters = Raters.from_normals(self._temperaments)
        likelihood = Likelihood(self._ties, raters)
        # A sharper rater needs shorter steps. The jitter serves particles of every stiffness.
        step = np.minimum(self._step * raters.noise**0.8 * np.exp(self._normals(1)[0] / 2), 0.25)
        leap_work = PARTICLES * (len(self.judged) + 20) * (len(self._ties) / 8 + 30)
        position, momentum = self._particles.copy(), self._normals(len(self._particles))

        def log_density(chances: Singles) -> Floats:
            energy = (position**2 + momentum**2).sum(axis=0, dtype=float) / 2
            return np.asarray(np.log(chances).sum(axis=0) - energy)

        chances, gradient = self._slope(position, likelihood)
        before = log_density(chances)
        momentum += step / 2 * gradient
        with np.errstate(all="ignore"):  # a path that blows up is rejected
            for _ in range(int(np.clip(WORK // leap_work, 5, LEAPS))):
                position += step * momentum
                chances, gradient = self._slope(position, likelihood)
                momentum += step * gradient
            momentum -= step / 2 * gradient
            accepted = self._accept(log_density(chances) - before)
        self._particles = np.where(accepted, position, self._particles)
        self._step = min(self._step * math.exp(accepted.mean() - ACCEPTANCE), 5.0)

    def _move_raters(self) -> None:
        """A Metropolis step on each trait, with a proposal that keeps its normal prior."""
        leads = self._design @ self._effects(self._particles)

        def fit(temperaments: Singles) -> Floats:
            chances, _ = Likelihood(self._ties, Raters.from_normals(temperaments))(leads)
            return np.asarray(np.log(chances).sum(axis=0, dtype=float))

        held = fit(self._temperaments)
        for trait, jolt in enumerate(self._normals(3)):
            proposed = self._temperaments.copy()
            proposed[trait] = 0.8 * proposed[trait] + 0.6 * jolt
            score = fit(proposed)
            accepted = self._accept(score - held)
            self._temperaments = np.where(accepted, proposed, self._temperaments)
            held = np.where(accepted, score, held)

    def _accept(self, gains: Floats) -> Bools:
        return gains > -self._rng.standard_exponential(PARTICLES)
