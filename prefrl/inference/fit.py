"""Fits weights to a file of answers, and checks the fit."""

from collections.abc import Iterable, Iterator
from typing import Any

import attrs
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

import prefrl.limits as limits
from prefrl.base.arrays import Floats
from prefrl.base.errors import InputError
from prefrl.base.text import listing
from prefrl.base.warnings import warn
from prefrl.data.trajectories import Answer
from prefrl.feedback.choices import SKIP, TIE, Choices
from prefrl.inference import pooled
from prefrl.inference.pooled import FLAT, WEAK, Z90, Estimate
from prefrl.inference.regression import Design, Link, regress, resampled
from prefrl.models.fit import Fit
from prefrl.protocols.parts import SimulatedOracle
from prefrl.registry.components import create
from prefrl.registry.describing import fields_of, name_of
from prefrl.registry.loading import default_registry
from prefrl.sheets import codes

MOST_WEIGHTS = 5000
FOLDS = 5
MANY = 100_000  # with more questions one fold is enough, and raters are left out in three groups
UNBOUNDED = 15.0  # a standard error that only the flat prior limits
SAMPLED = 20_000  # the most questions × weights² for which a posterior is sampled
SLACK = 1e-4  # nats: fits that only predict need not be finer than their losses are shown
FAINT = 0.02  # a lead so small that the fit takes neither side
CLEAR, SLIGHT = 3.0, 0.2  # a side bias is clear beyond so many standard errors, and these log odds
CONTENDERS = 50  # items among which the best is sought
PANEL_RATERS = 3000  # the busiest ones
# With more items or outcomes, or more raters × weights², raters have no weights of their own.
PANEL_ITEMS, PANEL_OUTCOMES, PANEL_WORK = 12, 40, 600_000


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
    """The answers as a design, with each outcome in units of its typical difference."""

    def __init__(self, choices: Choices, link: object) -> None:
        kept = (choices.chosen != SKIP) & (choices.counts > 0)
        if not kept.any():
            raise InputError("Every answer is a skip, so there is nothing to fit.")
        self._names, self._size = choices.names, len(choices.names)
        limits.require_at_most(self._size, MOST_WEIGHTS, "items or outcomes")
        self._items, self._ordered = choices.are_items, choices.ordered
        self._chosen, options = choices.chosen[kept], choices.options[:, kept]
        (_, *self._raters), (_, who) = codes([np.array([""]), choices.raters[kept]])
        self._who, self._units, count = who - 1, np.ones(self._size), len(who)
        self._name, self._links = _links(link)
        if len(options) > 2:
            if self._name != "bt":
                raise InputError("Only the link bt extends to a choice among several options.")
            self._links = {"bt": self._links["bt"]}
        x: Any
        if self._items:
            places = np.tile(np.arange(count), 2), options.ravel()
            x = sparse.csr_array((np.repeat([1.0, -1.0], count), places), (count, self._size))
        else:
            x = (options[0] - options[1:]).reshape(-1, self._size)
            typical = np.sqrt(np.square(x).mean(axis=0))
            self._units = np.where(typical > 0, typical, 1.0)
            x /= self._units
        numbers, sizes = np.arange(len(options))[:, None], choices.sizes[kept]
        shares = np.where(self._chosen == TIE, (numbers < sizes) / sizes, numbers == self._chosen)
        offered, counts = np.where(numbers < sizes, 0.0, -1e9), choices.counts[kept] * 1.0
        self._design = Design(x, offered, shares, counts, self._links[self._name])
        self._levels = self._groups() if self._items else np.zeros((0, 0))

    def _groups(self) -> Floats:
        """The projection on the levels of groups of items, which no answer tells."""
        count, group = connected_components(self._design.x.T @ self._design.x, directed=False)
        if count > 1:
            ones = [self._names[int(np.argmax(group == number))] for number in range(2)]
            warn(
                f"The items fall into {count:,} groups that never meet, such as those of "
                f"{ones[0]!r} and {ones[1]!r}. Each is centred on 0, so compare weights only "
                "within one."
            )
        return np.asarray((group[:, None] == group) / np.bincount(group)[group])

    def _estimate(self, design: Design, spread: float) -> Estimate:
        return pooled.estimate(design, self._who, spread, self._levels)

    def fit(self) -> Fit:
        """Everything that `prefrl fit` says."""
        size, side_bias = self._size, self._fit_side_bias() if self._ordered else None
        design = self._design
        fit = self._estimate(design, FLAT)
        loose = np.flatnonzero(np.diag(fit.covariance)[:size] > UNBOUNDED**2)
        if loose.size:
            fit = self._estimate(design, WEAK)
            listed = listing(self._names[at] for at in loose)
            warn(
                f"The answers set no bound on the weight of {listed}: they separate perfectly, or "
                "never tell it from the others. A weak prior keeps it finite, so rely on the "
                "weights' order and ratios more than on their size."
            )
        centre = np.where(np.abs(fit.weights) < 1e-6 * fit.radii, 0.0, fit.weights)  # rounding
        table, draws = np.array([centre, centre - fit.radii, centre + fit.radii]), None
        if not self._items:
            draws = fit.draws()
            if loose.size and design.x.size * size <= SAMPLED and np.diag(fit.excess).max() <= 0:
                draws = resampled(design, WEAK, fit.weights, fit.covariance)
                table = np.quantile(draws, [0.5, 0.05, 0.95], axis=0)
        losses, accuracy = self._held_out()
        luck, spread = pooled.against_chance(design, size)
        leads, biased = self._leads_by_the_others(), len(centre) > size
        return Fit(
            answers=int(design.counts.sum()),
            ties=int(design.counts[self._chosen == TIE].sum()),
            link=self._name,
            weights=self._named(map(_interval, (table[:, :size] / self._units).T)),
            held_out_loss=losses[self._name],
            held_out_accuracy=accuracy,
            chance_loss=float(np.average(np.log((design.offered == 0).sum(0)), 0, design.counts)),
            links=losses,
            side_bias=side_bias,
            side_bias_fitted=biased,
            p_value=luck,
            best=self._best(spread) if self._items and self._levels.all() else None,
            raters=dict(self._agreement(leads)),
            panel=self._panel(leads, centre[size] if biased else 0.0),
            draws=None if draws is None else draws[:, :size] / self._units,
        )

    def _named(self, values: Iterable[Any]) -> dict[str, Any]:
        return dict(zip(self._names, values, strict=True))

    def _fit_side_bias(self) -> dict[str, float]:
        """It joins the design if it is clear, or is likely and would move a weight by its error."""
        sided = pooled.with_side_bias(self._design)
        fit = self._estimate(sided, WEAK)
        bias, error = fit.weights[-1], np.sqrt(fit.covariance[-1, -1])
        moves = np.abs(fit.covariance[-1, :-1] * bias) / error**2 > fit.radii[:-1] / Z90
        clear = abs(bias) > max(CLEAR * error, SLIGHT / sided.link.steepness)
        # Where one side always wins, the file may simply list the winner there.
        varied = np.count_nonzero(sided.shares[:, self._chosen != TIE].any(axis=1)) > 1
        if varied and (clear or (moves.any() and abs(bias) > Z90 * error)):
            self._design = sided
        return _interval(bias + Z90 * np.array([0, -error, error]))

    def _best(self, spread: float) -> dict[str, float]:
        """The likeliest items' chances of being the best, if all are drawn with this `spread`.

        Unlike the weights, that does not take a few lucky wins at face value.
        """
        design, size = self._design, self._size
        scales = np.where(np.arange(design.x.shape[1]) < size, spread, WEAK)
        fit = self._estimate(
            design._replace(x=design.x @ sparse.diags_array(scales, format="csr")), 1.0
        )
        top = np.argsort(-(fit.weights + 2 * fit.radii)[:size])[:CONTENDERS]
        rivals = Estimate(fit.weights[top], *(part[np.ix_(top, top)] for part in fit[1:]))
        wins = np.bincount(rivals.draws(10_000).argmax(axis=1), minlength=len(top))
        chances = (wins + 1 / size) / (wins.sum() + 1)
        return {self._names[top[at]]: float(chances[at]) for at in np.argsort(-wins)[:5]}

    def _held_out(self) -> tuple[dict[str, float | None], float | None]:
        """A fit stops early and remembers where it began, so none begins from one that saw its
        fold. The answers of a row with a count are dealt out to the folds in turn."""
        design, totals, rights = self._design, np.zeros(len(self._links)), np.zeros(2)
        first, answers = np.random.default_rng(0).permutation(len(design.counts)), 0.0
        for fold in range(1 if len(first) > MANY else FOLDS):
            held = design.counts // FOLDS + ((fold - first) % FOLDS < design.counts % FOLDS)
            if not 0 < held.sum() < design.counts.sum():
                continue
            rest, test = design.counted(design.counts - held), design.counted(held)
            log_odds, answers = np.zeros(design.x.shape[1]), answers + held.sum()
            for at, (name, link) in enumerate(self._links.items()):
                weights = regress(rest._replace(link=link), WEAK, SLACK, log_odds / link.steepness)
                log_odds = weights * link.steepness
                totals[at] += test._replace(link=link).loss(weights)[0]
                if name == self._name:
                    decisive = test.counts * (test.shares.max(axis=0) == 1)
                    rights += decisive @ _rights(test, test.x @ weights), decisive.sum()
        losses = (float(total / answers) if answers else None for total in totals)
        accuracy = float(rights[0] / rights[1]) if rights[1] else None
        return dict(zip(self._links, losses, strict=True)), accuracy

    def _leads_by_the_others(self) -> Floats:
        """(J - 1, N), from fits that none of the rater's own answers went into, or else 0."""
        design, who = self._design, self._who
        x, leads = design.x[:, : self._size], np.zeros_like(design.shares[1:])
        groups = min(len(self._raters), 3 if len(who) > MANY else 10)
        for group in range(groups):
            if not (held := (who >= 0) & (who % groups == group)).all():
                rest = design.counted(design.counts * ~held)
                found = x @ regress(rest, WEAK, SLACK)[: self._size]
                if self._items:  # the others may not have compared the two, even indirectly
                    met = (rest.x.T @ rest.x)[: self._size, : self._size]
                    found *= x @ connected_components(met, directed=False)[1] == 0
                leads[:, held] = found.reshape(leads.shape)[:, held]
        return leads

    def _agreement(self, leads: Floats) -> Iterator[tuple[str, dict[str, Any]]]:
        """How often each rater sides with the others, where those take a side."""
        design = self._design
        judged = design.counts * (self._chosen != TIE) * (np.abs(leads).max(axis=0) > FAINT)
        tallies = design.counts, judged * _rights(design, leads), judged
        each = (np.bincount(self._who + 1, tally)[1:].tolist() for tally in tallies)
        for name, answers, right, known in zip(self._raters, *each, strict=True):
            yield name, {"answers": int(answers), "agreement": right / known if known else None}

    def _panel(self, leads: Floats, side_bias: float) -> dict[str, Any] | None:
        """The hierarchical model of the named raters, if there are several."""
        from prefrl.toolkit import fit_panel

        design, size, steepness = self._design, self._size, self._design.link.steepness
        decisive = np.bincount(self._who + 1, self._chosen != TIE)[1:]
        busiest = np.argsort(-decisive, kind="stable")[: min(PANEL_RATERS, (decisive > 0).sum())]
        busiest.sort()
        if len(names := [self._raters[at] for at in busiest]) < 2:
            return None
        # A choice among J options is J - 1 comparisons, which tell as much as 2 / J of one each.
        rivals = (design.offered == 0) & (design.shares == 0) & np.isin(self._who, busiest)
        loser, question = np.nonzero(rivals)
        winner, count = self._chosen[question], len(self._who)
        own = size <= (PANEL_ITEMS if self._items else PANEL_OUTCOMES)
        own &= len(names) * size**2 <= PANEL_WORK
        x = design.x[:, :size] if own else leads.reshape(-1, 1)
        x = np.vstack(
            [np.zeros((count, x.shape[1])), x if isinstance(x, np.ndarray) else x.toarray()]
        )
        earlier, later = np.minimum(winner, loser), np.maximum(winner, loser)
        if not (differences := x[later * count + question] - x[earlier * count + question]).any():
            return None
        panel = fit_panel(
            differences,
            np.where(winner < loser, Answer.FIRST, Answer.SECOND),
            np.searchsorted(busiest, self._who[question]),
            (design.counts * 2 / (design.offered == 0).sum(axis=0))[question],
            side_bias=side_bias * steepness * (earlier == 0),
        )
        found = {"careless": dict(zip(names, panel.careless.tolist(), strict=True))}
        if not own:
            return found | dict.fromkeys(["differ", "typical", "spread", "tastes"])
        if panel.differ:
            warn("The raters want different things, so the pooled weights are a compromise.")
        tastes = np.vstack([panel.typical.mean(axis=0), panel.means])
        tastes = tastes - tastes @ self._levels if self._items else tastes
        typical, *each = map(self._named, (tastes / (self._units * steepness)).tolist())
        return found | {
            "differ": panel.differ,
            "typical": typical,
            "spread": self._named((panel.spread / (self._units * steepness)).tolist()),
            "tastes": dict(zip(names, each, strict=True)),
        }


def _rights(design: Design, leads: Floats) -> Floats:
    """(N,): the share of each answer that went to the option that leads, or to those that do."""
    values = np.vstack([np.zeros(len(design.counts)), -leads.reshape(-1, len(design.counts))])
    values += design.offered
    leading = values == values.max(axis=0)
    return np.asarray((design.shares * leading).sum(axis=0) / leading.sum(axis=0))


def _interval(three: Floats) -> dict[str, float]:
    return dict(zip(("estimate", "low", "high"), three.tolist(), strict=True))
