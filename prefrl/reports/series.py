"""A study's runs as arrays, grouped into panels of mixes that can be compared."""

import collections
import itertools
from collections.abc import Container, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

import attrs
import numpy as np

from prefrl.base.arrays import Floats
from prefrl.data.declarations import Stop
from prefrl.models.settings import Settings
from prefrl.reports.figures import Curve, Guide, Lines
from prefrl.reports.names import short_names
from prefrl.storage.store import Configuration, Store

Axis = Literal["episodes", "queries"]
MEASURES = ("value", "episodes", "queries", "regret", "seconds", "steps")
EQUAL_REGRET = "regret_at_equal_episodes"
MOST_SPANS = 12
STOPPED = (Stop.IDENTIFIED, Stop.FINISHED)


@attrs.define(eq=False)
class Series:
    """The runs of one mix. Arrays have an entry per seed, with NaN for what is unknown."""

    number: int  # in the study
    name: str
    settings: Settings
    seeds: list[int]
    stops: list[Stop]
    errors: dict[int, str]  # by seed
    missing: list[int]  # seeds that were planned and have not run, or were paused
    warnings: collections.Counter[str]
    optimal_value: float | None
    least_value: float | None
    measures: dict[str, Floats]  # MEASURES, "optimal" as 0 or 1, and EQUAL_REGRET
    curves: list[Floats]  # (points, 4): episodes, queries, value, regret
    continuous: bool

    @property
    def stopped(self) -> bool:
        """Every run ended by itself, so its last policy stands for ever after."""
        return all(stop in STOPPED for stop in self.stops)

    def mean(self, measure: str) -> float:
        """The mean over seeds."""
        return float(self.measures[measure].mean())

    def failures(self) -> list[tuple[str, str]]:
        """Each distinct error, after the seeds that had it."""
        seeds = collections.defaultdict(list)
        for seed, error in self.errors.items():
            seeds[error].append(seed)
        return [(spans(some), error) for error, some in seeds.items()]

    def missing_seeds(self) -> str:
        """Such as "seeds 3 to 9"."""
        return spans(self.missing)

    def possible(self, measure: str) -> tuple[float, float]:
        """The range outside which no mean of this measure can lie."""
        if measure == "value":
            low, high = self.least_value, self.optimal_value
        else:
            low, high = 0.0, getattr(self.settings, f"max_{measure}", None)
        return -np.inf if low is None else low, np.inf if high is None else high

    def values_at(self, axis: Axis, grid: Floats) -> Floats:
        """(seeds, grid): the value of the latest recommendation."""
        column = 0 if axis == "episodes" else 1
        values = np.empty((len(self.curves), len(grid)))
        for row, curve in zip(values, self.curves, strict=True):
            row[:] = curve[np.maximum(np.searchsorted(curve[:, column], grid, "right") - 1, 0), 2]
        return values

    def regrets_at(self, grid: Floats) -> Floats:
        """(seeds, grid). A run that has ended is taken to go on playing its last policy."""
        best = np.nan if self.optimal_value is None else self.optimal_value
        regrets = np.empty((len(self.curves), len(grid)))
        for row, curve in zip(regrets, self.curves, strict=True):
            after = np.where(grid > curve[-1, 0], (grid - curve[-1, 0]) * (best - curve[-1, 2]), 0)
            row[:] = np.interp(grid, curve[:, 0], curve[:, 3]) + after
        return regrets


@attrs.frozen(eq=False)
class Panel:
    """The mixes on one problem under one oracle, with those that learn from its numbers."""

    title: str
    series: list[Series]
    unrun: list[Series] = attrs.Factory(list)  # planned, and without a result or an error

    @property
    def caption(self) -> str:
        """The title, with a word on any runs that are missing."""
        done, planned = progress([*self.series, *self.unrun])
        return self.title + (f" ({done:,} of {planned:,} runs)" if done < planned else "")

    @property
    def optimum(self) -> float | None:
        """The optimal value that the series share."""
        return next((s.optimal_value for s in self.series if s.optimal_value is not None), None)

    def chart(self, measure: str, axis: Axis, *guides: Guide) -> Lines:
        """The mean "value" or "regret". Learners that stopped by themselves go on to the end."""
        ends = [series.measures[axis].max(initial=0) for series in self.series]
        curves = []
        for series, end in zip(self.series, ends, strict=True):
            x = log_grid(max(ends) if series.stopped and end else end)
            samples = series.values_at(axis, x) if measure == "value" else series.regrets_at(x)
            known = np.flatnonzero(~np.isnan(samples).any(axis=0))
            curves.append(Curve(series.name, x[known], samples[:, known], series.possible(measure)))
        if measure == "regret":
            return Lines(self.caption, axis, "cumulative regret", curves, guides, log="")
        if self.optimum is not None:
            guides = Guide("optimum", y=self.optimum), *guides
        return Lines(self.caption, axis, "value of the recommended policy", curves, guides)

    @property
    def play(self) -> str:
        """The measure of what playing costs. Continuous episodes differ too much in length."""
        return "steps" if any(series.continuous for series in self.series) else "episodes"

    @property
    def equal_episodes(self) -> int:
        """The most episodes over which every run's regret is known.

        A run that stopped by itself goes on with its last policy, and one that was cut off cannot.
        """
        ends = [
            (int(count), stop in STOPPED)
            for series in self.series
            for count, stop in zip(series.measures["episodes"], series.stops, strict=True)
        ]
        return min((n for n, stopped in ends if not stopped), default=max(ends, default=[0])[0])


def progress(every: Iterable[Series]) -> tuple[int, int]:
    """How many runs have finished, and how many were planned."""
    mixes = {series.number: series for series in every}.values()
    done = sum(len(series.seeds) - series.stops.count(Stop.PAUSED) for series in mixes)
    return done, done + sum(len(series.missing) + len(series.errors) for series in mixes)


def log_grid(end: float) -> Floats:
    """The counts at which runs record their curves, from 1 up to and including `end`."""
    x = np.unique(np.round(10 ** (np.arange(int(20 * np.log10(end + 1)) + 1) / 20)))
    return np.append(x[x < end], [end] if end else []).astype(float)


def spans(seeds: Sequence[int]) -> str:
    """Rising seeds in words."""
    runs = [
        [seed for _, seed in run]
        for _, run in itertools.groupby(enumerate(seeds), lambda x: x[1] - x[0])
    ]
    words = [f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs]
    more = f" and {sum(map(len, runs[MOST_SPANS:])):,} more" if len(runs) > MOST_SPANS else ""
    return f"seed{'s' * (len(seeds) > 1)} {', '.join(words[:MOST_SPANS])}{more}"


def _load(store: Store, configuration: Configuration, only: Container[int] | None) -> Series:
    seeds, stops, curves, optimum, warnings = [], [], [], None, collections.Counter[str]()
    columns: dict[str, list[float | None]] = {name: [] for name in (*MEASURES, "optimal")}
    continuous = False
    for result in store.results(configuration):
        if only is None or result.seed in only:
            seeds.append(result.seed)
            stops.append(result.stop)
            last = result.episodes, result.queries, result.value, result.regret
            curves.append(np.array(result.curve or [last], dtype=float))
            optimum, continuous = result.optimal_value, result.policy.network is not None
            warnings.update(result.warnings)
            for name, column in columns.items():
                column.append(getattr(result, name))
    failures = store.failures(configuration.id)
    errors = {row.seed: row.error or "" for row in failures if only is None or row.seed in only}
    done = {seed for seed, stop in zip(seeds, stops, strict=True) if stop != Stop.PAUSED}
    wanted = {*(store.planned(configuration.id) if only is None else ()), *seeds}
    least = configuration.least_value
    if least is None and optimum is not None:  # format 1 has none, so take the least that was seen
        least = min(np.fmin.reduce(curve[:, 2], initial=optimum) for curve in curves)
    return Series(
        number=configuration.id,
        name="",
        settings=configuration.settings,
        seeds=seeds,
        stops=stops,
        errors=errors,
        missing=sorted(wanted - done - errors.keys()),
        warnings=warnings,
        optimal_value=optimum,
        least_value=least,
        measures={name: np.array(column, dtype=float) for name, column in columns.items()},
        curves=curves,
        continuous=continuous,
    )


def load_panels(
    path: Path, only: Mapping[int, Container[int]] | None = None, in_full: bool = False
) -> list[Panel]:
    """Every run, or `only` these seeds of these mixes, in the order in which they were added.

    A learner that is named `in_full` shows every parameter that is not at its default.
    """
    problems: dict[tuple[object, ...], list[Series]] = collections.defaultdict(list)
    with Store(path) as store:
        mixes = {configuration.id: configuration for configuration in store.configurations()}
        for number in mixes if only is None else only:
            mix = mixes[number].settings
            series = _load(store, mixes[number], None if only is None else only[number])
            if series.seeds or series.errors or series.missing:
                key = mix.env, mix.reward, mix.horizon, mix.discount, mixes[number].mdp_hash
                problems[key].append(series)
    every = [series for group in problems.values() for series in group]
    names = {
        kind: short_names(
            (getattr(series.settings, kind) or "none" for series in every),
            in_full or kind != "learner",
        )
        for kind in ("env", "reward", "oracle", "learner")
    }
    titles, members = [], []
    for group in problems.values():
        mix = group[0].settings
        problem = [names["env"][mix.env]]
        problem += [] if mix.reward in (None, "additive") else [names["reward"][str(mix.reward)]]
        problem += [f"discount {mix.discount:g}" if mix.discount else f"horizon {mix.horizon}"]
        oracles = dict.fromkeys(s.settings.oracle for s in group if s.settings.oracle != "numeric")
        for oracle in oracles or ["numeric"]:
            here = [s for s in group if s.settings.oracle in (oracle, "numeric")]
            titles.append(", ".join([*problem, f"oracle {names['oracle'][oracle]}"]))
            members.append(_named(here, names["learner"], oracle))
    return list(map(_panel, _numbered(titles), members))


def _panel(title: str, members: list[Series]) -> Panel:
    run = [series for series in members if series.seeds or series.errors]
    panel = Panel(title, run, [series for series in members if series not in run])
    at = np.array([float(panel.equal_episodes)])
    for series in run:
        series.measures = series.measures | {EQUAL_REGRET: series.regrets_at(at).ravel()}
    return panel


def _named(members: list[Series], learners: dict[str, str], oracle: str) -> list[Series]:
    names = []
    for series in members:
        mix = series.settings
        name = learners[mix.learner] + (" (numbers)" if mix.oracle != oracle else "")
        same = (s.settings for s in members if s.settings.learner == mix.learner)
        twins = [twin for twin in same if twin.oracle == mix.oracle]
        for unit in "episodes", "queries", "steps":
            cap = getattr(mix, f"max_{unit}")
            if cap is not None and any(getattr(twin, f"max_{unit}") != cap for twin in twins):
                name += f", {cap:,} {unit}"
        names.append(name)
    return [attrs.evolve(s, name=name) for s, name in zip(members, _numbered(names), strict=True)]


def _numbered(names: list[str]) -> list[str]:
    """Mixes differ although their names agree when an input file changed between sweeps."""
    return [
        f"{name} (version {names[: index + 1].count(name)})" if names.count(name) > 1 else name
        for index, name in enumerate(names)
    ]
