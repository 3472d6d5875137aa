"""The posterior over rewards and raters, by sequential Monte Carlo.

Each answer reweighs the particles. Before they are read, and whenever the weights grow uneven, they
are resampled and then moved.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from scipy.special import expit

from prefrl import Answer, Floats, Ints, Singles
from prefrl_active.likelihood import Raters
from prefrl_active.moves import Particles
from prefrl_active.prior import BENDS, OUTCOMES, Prior

PARTICLES = 192
MOVES = 2  # after each answer, and twice as many after one that few particles foresaw
DRAWN_EFFECTS = 4e6  # large problems get fewer draws, but at least FEWEST
FEWEST = 128
SPARE_NORMALS = 2**16  # ways to fill a draw in from one stock of normals, which saves drawing more


class Sample(NamedTuple):
    """M particles, with their normals turned into what they stand for."""

    scales: Singles  # (G, M)
    coordinates: Singles  # (r, M)
    slots: Ints  # (J, M)
    heavy: Singles  # (J, M) what each slot adds to its effect
    rater_parameters: Singles  # (3, R, M)


class Posterior:
    """`observe` each answer, and `draw` at any time."""

    def __init__(self, prior: Prior, rng: Generator) -> None:
        self._prior, self._rng = prior, rng
        self.particles = Particles(prior, PARTICLES, rng)
        self._weights = np.full(PARTICLES, 1 / PARTICLES)
        self._recent, self._stale = [self._sample()] * MOVES, False
        self._stock = rng.standard_normal(len(prior.family) + SPARE_NORMALS, np.float32)

    @property
    def judged(self) -> Ints:
        """The effects that answers bear on."""
        return self.particles.design.judged

    def observe(
        self, difference: Floats, answer: Answer, rater: int = 0, count: float = 1
    ) -> float:
        """Take in an answer, given `count` times, about sides that differ by `difference`.

        Returns the log odds by which it foresaw the winner better than a coin would have.
        """
        row = np.asarray(difference @ self._prior.basis) * (-1 if answer == Answer.SECOND else 1)
        row[np.abs(row) < 1e-7] = 0.0
        if answer == Answer.SKIP or not row.any():
            return 0.0
        particles, latest = self.particles, slice(-1, None)
        particles.add(row, answer == Answer.TIE, rater)
        likelihood, lead = particles.likelihood(latest), particles.leads(latest)
        chances, against = likelihood.chances(lead)[0], likelihood.chances(-lead)[0]
        foresight = math.log(2 * (self._weights @ chances) / (self._weights @ (chances + against)))
        while (taken := particles.counts[-1, 0]) < np.float32(count):  # doubling, to stay even
            particles.counts[-1] = min(max(2 * taken, 1), count)
            logs = np.log(particles.likelihood(latest).chances(particles.leads(latest))[0])
            self._weights *= np.exp((particles.counts[-1, 0] - taken) * (logs - logs.max()))
            self._weights /= self._weights.sum()
            self._stale = True
            if self._evenness() < 1 / 2:
                self._renew()
        return foresight

    def draw(self) -> tuple[Singles, Raters]:
        """Effects (D, M) and raters (R, M): the particles after each of the latest moves, filled in
        from the prior."""
        if self._stale:
            self._renew()
        prior, design = self._prior, self.particles.design
        every = [np.concatenate(parts, axis=-1) for parts in zip(*self._recent, strict=True)]
        count = int(np.clip(DRAWN_EFFECTS // len(prior.family), FEWEST, MOVES * PARTICLES))
        chosen = np.linspace(0, MOVES * PARTICLES - 1, count).astype(int)
        self._drawn = drawn = Sample(*(part.take(chosen, axis=-1) for part in every))

        effects, begin = np.zeros((len(prior.family) + 1, count), np.float32), 0
        for g, (family, span) in enumerate(zip(prior.families, design.spans, strict=True)):
            size, present = family.effects.shape[1], np.flatnonzero(drawn.scales[g])
            offsets = self._rng.integers(SPARE_NORMALS, size=len(present))
            free = sliding_window_view(self._stock, size)[offsets] * drawn.scales[g, present, None]
            axes, known = span.axes.astype(np.float32), span.effects - begin
            coordinates = drawn.coordinates[design.family == g][:, present].T
            free[:, known] += (coordinates - free[:, known] @ axes.T) @ axes
            effects[begin : begin + size, present] = free.T
            begin += size
        np.add.at(effects, (drawn.slots, np.arange(count)), drawn.heavy)
        return effects[:-1], Raters.from_normals(drawn.rater_parameters)

    def mean(self, weights: Singles) -> Floats:
        """(D,): the sum of the last draws times `weights` (M,), without the noise of filling in."""
        design, drawn = self.particles.design, self._drawn
        total = np.bincount(
            drawn.slots.ravel(), (drawn.heavy * weights).ravel(), len(design.columns)
        ) * (design.columns > 0)
        coordinates = drawn.coordinates @ weights
        for family, span in enumerate(design.spans):
            total[span.effects] += coordinates[design.family == family] @ span.axes
        return np.asarray(total[:-1], dtype=float)

    def jackpots(self) -> Floats:
        """(D,): for each effect, roughly the chance that it is a prize that dwarfs the rest.

        Were it one, the side with more of it would have won every time but for lapses. That is
        weighed against the particles' own account of the same answers, so it sees a prize that
        they have lost sight of by taking its wins for lapses.
        """
        particles, leads = self.particles, self.particles.design.leads[:, 1:]
        chances = particles.likelihood().chances(particles.leads())
        slip = (
            Raters.from_normals(particles.rater_parameters).lapse.mean(axis=1)[particles.who, None]
            / 3
        )
        won = (leads > 0) & ~particles.ties[:, None]
        ratios = np.where(won, 1 - 2 * slip, slip) / chances.mean(axis=1, keepdims=True)
        log_odds = np.log(self._prior.outliers)
        log_odds[self.judged] += np.log(ratios).sum(axis=0, where=leads != 0)
        places = np.array([family.name not in (OUTCOMES, BENDS) for family in self._prior.families])
        return np.asarray(expit(log_odds) * places[self._prior.family])

    def _evenness(self) -> float:
        """The effective share of the particles."""
        return float(1 / (PARTICLES * self._weights @ self._weights))

    def _renew(self) -> None:
        """Resample systematically, and move."""
        moves = MOVES * (2 if self._evenness() < 1 / 4 else 1)
        marks = (np.arange(PARTICLES) + self._rng.random()) / PARTICLES
        self.particles.keep(np.searchsorted(np.cumsum(self._weights)[:-1], marks))
        self._weights[:], self._stale = 1 / PARTICLES, False
        for _ in range(moves):
            self.particles.move()
            self._recent = [*self._recent[1:], self._sample()]

    def _sample(self) -> Sample:
        particles, position = self.particles, self.particles.position
        scales = particles.scales(position)
        return Sample(
            scales,
            scales[particles.design.family] * particles.folded(position),
            particles.slots,
            particles.outlier_scale(position) * np.sinh(position[particles.v]),
            particles.rater_parameters,
        )
