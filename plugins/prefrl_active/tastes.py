"""Several raters' own tastes, from the toolkit's hierarchical model."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_array

from prefrl import Answer, Floats, Singles
from prefrl.toolkit import Panel, fit_panel
from prefrl_active.likelihood import Raters
from prefrl_active.moves import Particles
from prefrl_active.prior import OUTCOMES, Prior

AXES = 10  # along which tastes may differ, where there are no outcomes
LAPSE, MARGIN = 0.02, 0.1  # of a rater with a taste of their own, in choosing their questions


class Tastes(NamedTuple):
    """A `panel` of R raters, whose K weights stand for effects along `axes` (D, K).

    `spreads` (R, M) are those of returns under each rater's draws.
    """

    panel: Panel
    axes: Floats
    spreads: Floats

    @classmethod
    def fit(
        cls, particles: Particles, prior: Prior, sides: csr_array, rng: Generator
    ) -> "Tastes | None":
        """Over the outcomes, or else the main axes of the answers. None for a single rater."""
        design = particles.design
        if len(np.unique(particles.who)) < 2:
            return None
        if prior.families[0].name == OUTCOMES:
            axes = np.eye(len(prior.family), prior.families[0].effects.shape[1])
        else:
            main = np.linalg.svd(design.leads[:, 1:], full_matrices=False)[2][:AXES]
            axes = np.zeros((len(prior.family), len(main)))
            axes[design.judged] = main.T
        leads = design.leads[:, 1:] @ axes[design.judged]
        scale = np.sqrt((leads**2).mean()) or 1.0
        answers = np.where(particles.ties, Answer.TIE, Answer.FIRST)
        counts = particles.counts[:, 0].astype(float)
        panel = fit_panel(leads / scale, answers, particles.who, counts, rng)
        amounts = np.asarray(sides @ (prior.basis @ axes)) / scale
        covariance = np.atleast_2d(np.cov(amounts.T))
        spreads = np.sqrt((panel.own @ covariance * panel.own).sum(axis=2) + 3)
        return cls(panel, axes / scale, spreads)

    def careless(self, rater: int) -> float:
        """The probability that a rater's answers are no better than chance."""
        return float(self.panel.careless[rater]) if rater < len(self.spreads) else 0.0

    def of(self, rater: int) -> tuple[Singles, Raters]:
        """One rater's effects (D, M) and traits (M,)."""
        rater = min(rater, len(self.spreads) - 1)
        noise = (1 / self.spreads[rater]).astype(np.float32)
        effects = (self.axes @ self.panel.own[rater].T).astype(np.float32) * noise
        return effects, Raters(noise, np.full_like(noise, MARGIN), np.full_like(noise, LAPSE))

    def everyone(self, count: int) -> tuple[Singles, Floats]:
        """Draws (D, count) from all raters who are not careless alike, and their mean (D,)."""
        careful = self.panel.careless <= max(self.panel.careless.min(), 0.5)
        own = (self.panel.own / self.spreads[..., None])[careful]
        each = np.arange(count)
        drawn = own[each % len(own), each // len(own) % own.shape[1]]
        return (self.axes @ drawn.T).astype(np.float32), self.axes @ own.mean(axis=(0, 1))

    def weights(self, weighing: Floats) -> tuple[Floats, Floats]:
        """Draws of the outcomes' weights: the typical ones (M, K), and each rater's (R, M, K)."""
        turn = (weighing @ self.axes).T
        return self.panel.typical @ turn, self.panel.own @ turn
