"""Fits weights to a file of answers, and checks the fit."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

import prefrl.limits as limits
from prefrl.base.arrays import Bools, Floats, Ints
from prefrl.base.errors import InputError
from prefrl.base.text import loosely
from prefrl.data.trajectories import Answer
from prefrl.feedback.choices import Choices
from prefrl.inference.regression import Estimate, Link, information, regress, resampled
from prefrl.models.fit import Fit
from prefrl.protocols.parts import SimulatedOracle
from prefrl.registry.components import create
from prefrl.registry.describing import fields_of, name_of
from prefrl.registry.loading import default_registry

MOST_WEIGHTS = 5000
FOLDS = 5
MANY = 100_000  # with more answers one fold is enough, and raters are left out in three groups
FLAT = 1000.0  # the spread of a prior that changes nothing
# Where the answers leave a weight unbounded, this prior holds it: a typical difference in one
# outcome, or between two items, seldom turns even odds into more than 3,000 to 1.
WEAK = 4.0
UNBOUNDED = 15.0  # a standard error that only the flat prior limits
SAMPLED = 20_000  # the most answers × weights² for which a posterior is sampled
FINE = 1e-10  # nats of mean loss, which settles a weight to about five decimals
SLACK = 1e-4  # nats: fits that only predict need not be finer than their losses are shown
FAINT = 0.02  # a lead so small that the fit takes neither side
FEW_RATERS = 10  # up to so many, each is also fitted alone
Z90 = float(special.ndtri(0.95))


def _links(wanted: object) -> tuple[str, dict[str, Link]]:
    """The chosen link's name, and the link of every installed rater that makes mistakes."""
    chosen = create("oracle", wanted)
    if not isinstance(chosen, SimulatedOracle) or chosen.rater().sharp:
        raise InputError(f"{name_of(chosen)!r} has no smooth link. Use one such as bt or probit.")
    plain = [
        entry.factory()
        for entry in default_registry().entries
        if entry.kind == "oracle"
        and hasattr(entry.factory, "rater")
        and all(field.default is not attrs.NOTHING for field in fields_of(entry.factory))
    ]
    raters = {name_of(o): o.rater() for o in (*plain, chosen) if isinstance(o, SimulatedOracle)}
    return name_of(chosen), {name: Link(r.link) for name, r in raters.items() if not r.sharp}


class Fitter:
    """The answers as a design: `x` is first less second, in units of its typical size."""

    def __init__(self, choices: Choices, link: object) -> None:
        kept = choices.answers != Answer.SKIP
        if not kept.any():
            raise InputError("Every answer is a skip, so there is nothing to fit.")
        self.names, size = choices.names, len(choices.names)
        limits.require_at_most(size, MOST_WEIGHTS, "items or outcomes")
        self._wins: Floats = np.array([1.0, 0.0, 0.5])[choices.answers[kept]]
        self._raters, self._items = choices.raters[kept], choices.are_items
        first, second, count = choices.first[kept], choices.second[kept], int(kept.sum())
        self._x: Any
        if self._items:
            places = np.tile(np.arange(count), 2), np.concatenate([first, second])
            self._x = sparse.csr_array((np.repeat([1.0, -1.0], count), places), (count, size))
            self._units = np.ones(size)
        else:
            typical = np.sqrt(np.square(first - second).mean(axis=0))
            self._units = np.where(typical > 0, typical, 1.0)
            self._x = (first - second) / self._units
        self._name, self._links = _links(link)
        self._link = self._links[self._name]
        self._warnings: list[str] = []
        spellings = {loosely(name): name for name in self.names}
        for name in [name for name in self.names if spellings[loosely(name)] != name][:3]:
            self._warnings.append(f"{name!r} and {spellings[loosely(name)]!r} count as two items.")
        self._centring = self._groups() if self._items else np.zeros((size, size))

    def _groups(self) -> Floats:
        """The projection on the levels of groups of items, which no answer tells."""
        count, group = connected_components(self._x.T @ self._x, directed=False)
        if count > 1:
            ones = [self.names[int(np.argmax(group == number))] for number in range(2)]
            self._warnings.append(
                f"The items fall into {count:,} groups that never meet, such as those of "
                f"{ones[0]!r} and {ones[1]!r}. Each is centred on 0, so compare weights only "
                "within one."
            )
        return np.asarray((group[:, None] == group) / np.bincount(group)[group])

    def _estimate(self, x: Any, spread: float, start: Floats | None = None) -> Estimate:
        weights = regress(x, self._wins, self._link, spread, start, FINE)
        return Estimate(weights, information(x, self._link, spread, weights))

    def _covariance(self, fit: Estimate) -> Floats:
        covariance = np.linalg.inv(fit.information + self._centring)
        return np.asarray(covariance - self._centring @ covariance)

    def fit(self) -> Fit:
        """Everything that `prefrl fit` says."""
        fit = self._estimate(self._x, spread := FLAT)
        loose = np.flatnonzero(np.diag(self._covariance(fit)) > UNBOUNDED**2)
        if loose.size:
            fit = self._estimate(self._x, spread := WEAK)
            listed = ", ".join(self.names[at] for at in loose[:5]) + (
                ", ..." if loose.size > 5 else ""
            )
            self._warnings.append(
                f"The answers set no bound on the weight of {listed}: they separate perfectly, or "
                "never tell it from the others. A weak prior keeps it finite, so rely on the "
                "weights' order and ratios more than on their size."
            )
        covariance, size = self._covariance(fit), len(self.names)
        centre = fit.weights - self._centring @ fit.weights
        radii = Z90 * np.sqrt(np.maximum(np.diag(covariance), 0))
        centre[np.abs(centre) < 1e-6 * radii] = 0.0  # only rounding keeps it from that
        table, draws = np.array([centre, centre - radii, centre + radii]), None
        if not self._items and loose.size and len(self._wins) * size**2 <= SAMPLED:
            draws = resampled(self._x, self._wins, self._link, spread, fit)
            table = np.quantile(draws, [0.5, 0.05, 0.95], axis=0)
        elif not self._items:
            draws = np.random.default_rng(0).multivariate_normal(
                centre, covariance, 2000, method="eigh"
            )
        losses, accuracy = self._held_out()
        numbers: dict[str, int] = {}
        who = np.array([numbers.setdefault(name, len(numbers)) for name in self._raters.tolist()])
        self._warn_of_tastes(list(numbers), who, fit.weights)
        return Fit(
            answers=len(self._wins),
            ties=int((self._wins == 0.5).sum()),
            link=self._name,
            weights=dict(zip(self.names, map(_interval, (table / self._units).T), strict=True)),
            held_out_loss=losses[self._name],
            held_out_accuracy=accuracy,
            links=losses,
            side_bias=self._side_bias(fit.weights),
            raters=self._agreement(list(numbers), who),
            warnings=tuple(self._warnings),
            draws=None if draws is None else draws / self._units,
        )

    def _predictions(self, names: Sequence[str], parts: Iterable[Bools]) -> dict[str, Floats]:
        """For each named link, the lead of each answer in the `parts`, from a fit to the others.

        A fit stops early and remembers where it began, so none begins from one that saw the part.
        """
        leads = {name: np.full(len(self._wins), np.nan) for name in names}
        for held in parts:
            if held.any() and not held.all():
                x, wins, log_odds = self._x[~held], self._wins[~held], np.zeros(len(self.names))
                for name in names:
                    link = self._links[name]
                    weights = regress(x, wins, link, WEAK, log_odds / link.steepness, SLACK)
                    leads[name][held] = self._x[held] @ weights
                    log_odds = weights * link.steepness
        return leads

    def _rights(self, leads: Floats) -> Floats:
        """1 where a decisive answer went to the side that led, and NaN where that is not known."""
        rights = (1 + np.sign(leads) * (2 * self._wins - 1)) / 2
        return np.where(self._wins == 0.5, np.nan, rights)

    def _held_out(self) -> tuple[dict[str, float | None], float | None]:
        folds = np.random.default_rng(0).permutation(len(self._wins)) % FOLDS
        losses, accuracy = {}, None
        parts = (folds == fold for fold in range(1 if len(folds) > MANY else FOLDS))
        for name, leads in self._predictions(list(self._links), parts).items():
            known = ~np.isnan(leads)
            losses[name] = _mean(self._links[name].losses(leads[known], self._wins[known]))
            accuracy = _mean(self._rights(leads)) if name == self._name else accuracy
        return losses, accuracy

    def _side_bias(self, start: Floats) -> dict[str, float]:
        """The lead that a side has from being shown first."""
        ones = np.ones((len(self._wins), 1))
        x = (
            sparse.hstack([self._x, sparse.csr_array(ones)], "csr")
            if self._items
            else np.hstack([self._x, ones])
        )
        fit = self._estimate(x, WEAK, np.append(start, 0.0))
        radius = Z90 * np.sqrt(np.linalg.solve(fit.information, np.eye(len(fit.weights))[-1])[-1])
        return _interval(fit.weights[-1] + np.array([0, -radius, radius]))

    def _warn_of_tastes(self, names: list[str], who: Ints, start: Floats) -> None:
        """Name the raters whose answers point another way than the others', and not just vaguely.

        It is a likelihood-ratio test of their own weights against a multiple of the others'.
        """
        if not 1 < len(names) <= FEW_RATERS or len(who) > MANY or len(start) < 2:
            return

        def fitted(x: Any, wins: Floats) -> tuple[Floats, float]:
            weights = regress(x, wins, self._link, WEAK, slack=SLACK)
            return weights, float(self._link.losses(x @ weights, wins).sum())

        apart, needed = [], special.chdtri(len(start), 1e-3 / len(names)) / 2
        for at, name in enumerate(names):
            own, others = who == at, who != at
            if min(own.sum(), others.sum()) * np.log(2) < needed:
                continue
            (ours, loss), (theirs, rest) = (
                fitted(self._x[k], self._wins[k]) for k in (own, others)
            )
            gains = []
            for kept, weights, least in (own, theirs, loss), (others, ours, rest):
                leads = (self._x[kept] @ weights)[:, None]
                factor, scaled = fitted(leads, self._wins[kept])
                gains.append((scaled if factor[0] > 0 else len(leads) * np.log(2)) - least)
            if min(gains) > needed:
                apart.append(repr(name or "an unnamed rater"))
        if apart:
            self._warnings.append(
                f"The raters want different things: {' and '.join(apart)} cannot be fitted with "
                "the same weights as the others. These weights are a compromise. Fit each rater's "
                "answers on their own to see how they differ."
            )

    def _told_of(self, held: Bools) -> Bools:
        """Which of the `held` answers are about something that the others compare too."""
        others = self._x[~held]
        if self._items:
            group = connected_components(others.T @ others, directed=False)[1]
            return np.asarray(held & (self._x @ group == 0))
        return np.asarray(held & self._x[:, others.any(axis=0)].any(axis=1))

    def _agreement(self, names: list[str], who: Ints) -> Mapping[str, Mapping[str, Any]]:
        """How often each rater sides with a fit that none of their own answers went into."""
        groups = min(len(names), 3 if len(who) > MANY else 10)
        parts = [who % groups == group for group in range(groups)]
        leads = self._predictions([self._name], parts)[self._name]
        told = np.any([self._told_of(held) for held in parts], axis=0)
        rights = self._rights(np.where(told & (np.abs(leads) > FAINT), leads, np.nan))
        known = ~np.isnan(rights)
        right, judged = (np.bincount(who[known], w, len(names)) for w in (rights[known], None))
        return {
            name: {
                "answers": count,
                "agreement": float(right[at] / judged[at]) if judged[at] else None,
            }
            for at, (name, count) in enumerate(zip(names, np.bincount(who).tolist(), strict=True))
            if name
        }


def _mean(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if known.size else None


def _interval(three: Floats) -> dict[str, float]:
    return dict(zip(("estimate", "low", "high"), three.tolist(), strict=True))
