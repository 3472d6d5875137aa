"""M particles, and the Markov moves that leave their posterior as it is.

A particle's `position` is a column of the standard normals of `prior`:

    x (G)    y (1)    v (J slots)    u (r coordinates)
"""

import math

import numpy as np
from numpy.random import Generator

from prefrl import Bools, Floats, Ints, Singles
from prefrl_active.design import Design
from prefrl_active.likelihood import Likelihood, Raters
from prefrl_active.prior import OUTLIER_SCALE, SCALE, Prior, stated_sizes

LEAPS = 14  # in a Hamiltonian move, or fewer if that would take more than WORK operations
WORK = 1e9
ACCEPTANCE = 0.65  # the share of Hamiltonian moves that the step size is tuned to have accepted
JUMPS, SHIFTS = 10, 4  # effects tried in a slot in each move: any, and neighbours of the one held
BLIND = 0.3  # the share of them that are drawn from the prior, so that any can be


class Particles:
    """Each has a `position`, an effect in each of its `slots` (J, M), where D stands for none, and
    `rater_parameters` (3, R, M) for R raters. The effects whose sizes were stated have `signs`.
    Answer n may be one of `ties`, is `who[n]`'s, and was given `counts[n]` times."""

    def __init__(self, prior: Prior, count: int, rng: Generator) -> None:
        self._prior, self._rng, self._count = prior, rng, count
        self.design = Design(prior)
        self.ties, self.who = np.zeros(0, dtype=bool), np.zeros(0, dtype=np.int64)
        self._y = len(prior.lifts)
        self.v = slice(self._y + 1, self._y + 1 + prior.slots)
        self.u = slice(self.v.stop, None)
        self._odds = np.append(prior.outliers, prior.slots - prior.outliers.sum()) / prior.slots
        self.position = self._normals(self.u.start + len(self.design.family))
        self.slots = rng.choice(len(self._odds), (prior.slots, count), p=self._odds)
        self.rater_parameters = self._normals(3, 1)
        given = self.design.signs[self.design.stated, None]
        self.signs = np.where(given, given, np.sign(self._normals(len(given))))
        self.counts = np.zeros((0, 1), np.float32)
        self._step = 0.3

    def add(self, row: Floats, tie: bool, rater: int) -> None:
        """Append an answer, with whatever it is the first to bear on drawn from the prior."""
        self.position = np.vstack([self.position, self._normals(self.design.add(row))])
        self._members = (self.design.family == np.arange(self._y)[:, None]).astype(np.float32)
        self.ties, self.who = np.append(self.ties, tie), np.append(self.who, rater)
        self.counts = np.vstack([self.counts, [0]], dtype=np.float32)
        if (more := rater + 1 - self.rater_parameters.shape[1]) > 0:
            self.rater_parameters = np.hstack([self.rater_parameters, self._normals(3, more)])

    def keep(self, kept: Ints) -> None:
        self.position = self.position.take(kept, axis=-1)
        self.slots, self.signs = self.slots.take(kept, axis=-1), self.signs.take(kept, axis=-1)
        self.rater_parameters = self.rater_parameters.take(kept, axis=-1)

    def scales(self, position: Singles) -> Singles:
        """(G, M)."""
        return np.asarray(SCALE * np.maximum(position[: self._y] + self._prior.lifts, 0))

    def folded(self, position: Singles) -> Singles:
        """(r, M): u, with the signs that are known and the sizes that were stated."""
        u = position[self.u].copy()
        u[: len(self.design.signs)] = self._signed(position)[0]
        return u

    def _signed(self, position: Singles) -> tuple[Singles, Singles]:
        """The first rows of `folded`, which are those that differ from u, and their derivatives."""
        design, stated = self.design, self.design.stated
        signs, u = design.signs[:, None], position[self.u][: len(design.signs)]
        slopes = np.where(signs, signs * np.sign(u), 1)
        values = slopes * u
        if len(stated):
            found = stated_sizes(u[stated], design.widths[stated, None])
            values[stated], slopes[stated] = self.signs * found
        return values, slopes

    def outlier_scale(self, position: Singles) -> Singles:
        """(M,)."""
        return np.asarray(OUTLIER_SCALE * np.exp(position[self._y]))

    def leads(self, answers: slice = slice(None)) -> Singles:
        """(N, M): the winner's lead in each of these answers."""
        design, position = self.design, self.position
        spread = design.spread[answers] @ (
            self.scales(position)[design.family] * self.folded(position)
        )
        heavy = self.outlier_scale(position) * np.sinh(position[self.v])
        return np.asarray(spread + np.einsum("njm,jm->nm", self._held(answers), heavy))

    def likelihood(self, answers: slice = slice(None), traits: Singles | None = None) -> Likelihood:
        raters = Raters.from_normals(self.rater_parameters if traits is None else traits)
        who = self.who[answers] if len(raters.noise) > 1 else 0
        each = Raters(*(trait[who] for trait in raters))
        return Likelihood(self.ties[answers], each, self.counts[answers])

    def move(self) -> None:
        self.position, self.slots = self.position.copy(), self.slots.copy()  # draws share the old
        likelihood = self.likelihood()
        self._redraw_families(likelihood)
        self._redraw_stated(likelihood)
        self._jump(likelihood)
        self._hmc_step(likelihood)
        self._move_raters()

    def gradient(self, position: Singles, held: Singles, likelihood: Likelihood) -> Singles:
        """Of the log posterior, where the slots `held` (N, J, M) these leads."""
        design, scales, outlier_scale = (
            self.design,
            self.scales(position),
            self.outlier_scale(position),
        )
        u, scale = self.folded(position), scales[design.family]
        heavy = outlier_scale * np.sinh(position[self.v])
        slopes = likelihood.slopes(
            design.spread @ (scale * u) + np.einsum("njm,jm->nm", held, heavy)
        )
        pull, tug = design.spread.T @ slopes, np.einsum("njm,nm->jm", held, slopes)
        gradient = np.empty_like(position)
        gradient[: self._y] = self._members @ (pull * u) * (scales > 0) * SCALE
        gradient[self._y] = np.einsum("jm,jm->m", tug, heavy)
        gradient[self.v] = tug * outlier_scale * np.cosh(position[self.v])
        np.multiply(pull, scale, out=gradient[self.u])
        gradient[self.u][: len(design.signs)] *= self._signed(position)[1]
        gradient -= position
        return gradient

    def _held(self, answers: slice = slice(None)) -> Singles:
        return self.design.leads[answers].take(self.design.columns[self.slots], axis=1)

    def _hmc_step(self, likelihood: Likelihood) -> None:
        """One Hamiltonian move of every position."""
        # A sharper rater needs shorter steps. The jitter serves particles of every stiffness.
        noise = Raters.from_normals(self.rater_parameters).noise.min(axis=0)
        step = np.minimum(self._step * noise**0.8 * np.exp(self._normals() / 2), 0.25)
        start, held, momentum = self.position, self._held(), self._normals(len(self.position))
        leap_work = self._count * (len(start) + 200) * (len(self.ties) / 8 + 30)

        def log_density() -> Floats:
            energy = (self.position**2 + momentum**2).sum(axis=0, dtype=float) / 2
            return np.asarray(_fit(likelihood, self.leads()) - energy)

        before, self.position = log_density(), start.copy()
        with np.errstate(all="ignore"):  # a path that blows up is rejected
            kick = step * self.gradient(start, held, likelihood)
            momentum += kick / 2
            for _ in range(int(np.clip(WORK // leap_work, 5, LEAPS))):
                self.position += step * momentum
                kick = step * self.gradient(self.position, held, likelihood)
                momentum += kick
            momentum -= kick / 2
            accepted = self._accept(log_density() - before)
        self.position = np.where(accepted, self.position, start)
        self._step = min(self._step * math.exp(accepted.mean() - ACCEPTANCE), 5.0)

    def _redraw_families(self, likelihood: Likelihood) -> None:
        """Propose a third of the families afresh from the prior, so that they can come and go."""
        design, position, leads = self.design, self.position, self.leads()
        fit, scales, u = _fit(likelihood, leads), self.scales(position), self.folded(position)
        for family in self._rng.permutation(self._y)[::3]:
            if self._prior.families[family].widths is None:
                own, signs = (
                    np.flatnonzero(design.family == family),
                    self._prior.families[family].signs,
                )
                rows, fresh = np.append(family, self.u.start + own), self._normals(1 + len(own))
                scale = SCALE * np.maximum(fresh[0] + self._prior.lifts[family], 0)
                new = fresh[1:]
                if signs is not None:
                    new = np.where(signs[:, None], design.signs[own, None] * np.abs(new), new)
                change = scale * new - scales[family] * u[own]
                accepted = self._try(likelihood, leads, fit, design.spread[:, own] @ change)
                position[rows] = np.where(accepted, fresh, position[rows])

    def _redraw_stated(self, likelihood: Likelihood) -> None:
        """Propose each effect whose size was stated afresh, with its sign if that is open."""
        design, position = self.design, self.position
        if not len(design.stated):
            return
        leads, u, scales = self.leads(), self.folded(position), self.scales(position)
        fit = _fit(likelihood, leads)
        for signs, j in zip(self.signs, design.stated, strict=True):
            fresh, sign = self._normals(), design.signs[j] or np.sign(self._normals())
            change = sign * stated_sizes(fresh, design.widths[j])[0] - u[j]
            change = design.spread[:, [j]] * (scales[design.family[j]] * change)
            accepted = self._try(likelihood, leads, fit, change)
            position[self.u][j, accepted] = fresh[accepted]
            signs[:] = np.where(accepted, sign, signs)

    def _jump(self, likelihood: Likelihood) -> None:
        """Propose other effects for the slots, mostly ones that side with the winners where the
        particles fail to, or that other particles hold."""
        design, leads, odds = self.design, self.leads(), self._odds
        fit, outlier_scale = _fit(likelihood, leads), self.outlier_scale(self.position)
        misfit = (1 - likelihood.chances(leads).mean(axis=1)) * ~self.ties
        votes = (misfit @ design.leads) ** 2 / (misfit**2 @ design.leads**2 + 1e-12)
        hopeful = odds * np.exp(np.minimum(votes, 12.0))[design.columns] * (design.columns > 0)
        popular = np.bincount(self.slots.ravel(), minlength=len(odds)) * (design.columns > 0)
        offer = BLIND * odds + sum(
            share * part / max(part.sum(), 1e-300)
            for share, part in ((0.5, hopeful), (0.2, popular))
        )
        offer /= offer.sum()
        excess, sizes = np.log(odds / offer), self.position[self.v]
        tried = self._rng.choice(len(odds), (JUMPS, self._count), p=offer)
        turns = self._rng.integers(len(sizes), size=JUMPS)

        def propose(slots: tuple[Ints, Ints], effect: Ints, size: Singles, bias: Floats) -> None:
            held = self.slots[slots]
            old, new = (design.leads.take(design.columns[e], 1) for e in (held, effect))
            change = outlier_scale * (new * np.sinh(size) - old * np.sinh(sizes[slots]))
            accepted = self._try(likelihood, leads, fit, change, bias[effect] - bias[held])
            self.slots[slots] = np.where(accepted, effect, held)
            sizes[slots] = np.where(accepted, size, sizes[slots])

        each = np.arange(self._count)
        for slot, effect, size in zip(turns, tried, self._normals(JUMPS), strict=True):
            propose((slot, each), effect, size, excess)
        # The largest outlier may lie a little to one side, as a threshold between two answers does.
        largest = (np.abs(sizes) * (self.slots < len(odds) - 1)).argmax(axis=0), each
        for shift in self._rng.integers(-3, 4, (SHIFTS, self._count)):
            held = self.slots[largest]
            inside = (held + shift >= 0) & (np.maximum(held, held + shift) < len(odds) - 1)
            propose(largest, held + shift * inside, sizes[largest], np.log(odds))

    def _try(
        self,
        likelihood: Likelihood,
        leads: Singles,
        fit: Floats,
        change: Singles,
        bias: Floats | float = 0.0,
    ) -> Bools:
        """Which particles accept this `change` to their `leads`. It updates those and the `fit`."""
        score = _fit(likelihood, leads + change)
        accepted = self._accept(score - fit + bias)
        leads += change * accepted
        fit[accepted] = score[accepted]
        return accepted

    def _move_raters(self) -> None:
        """A Metropolis step on each trait of each rater, by a proposal that keeps its prior."""
        leads, raters = self.leads(), self.rater_parameters.shape[1]
        answered = (self.who == np.arange(raters)[:, None]).astype(np.float32)

        def fit(traits: Singles) -> Singles:
            return np.asarray(answered @ self.likelihood(traits=traits).logs(leads))

        held = fit(self.rater_parameters)
        for trait, kept in (0, 0.8), (1, 0.8), (2, 0.8), (0, 0.97):
            proposed = self.rater_parameters.copy()
            proposed[trait] = kept * proposed[trait] + (1 - kept**2) ** 0.5 * self._normals(raters)
            score = fit(proposed)
            accepted = self._accept(score - held)
            self.rater_parameters = np.where(accepted, proposed, self.rater_parameters)
            held = np.where(accepted, score, held)

    def _normals(self, *shape: int) -> Singles:
        return self._rng.standard_normal((*shape, self._count), np.float32)

    def _accept(self, gains: Floats | Singles) -> Bools:
        return gains > -self._rng.standard_exponential(gains.shape)


def _fit(likelihood: Likelihood, leads: Singles) -> Floats:
    """(M,): the log likelihood of all answers."""
    return np.asarray(likelihood.logs(leads).sum(axis=0), dtype=float)
