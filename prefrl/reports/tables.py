"""The report's numbers: a summary of each mix, and paired differences between learners."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from prefrl.base.arrays import Floats
from prefrl.data.declarations import Stop
from prefrl.reports.intervals import Mean, mean_of, share_of
from prefrl.reports.series import EQUAL_REGRET, MEASURES, Panel, Series

MIN_SEEDS_FOR_VERDICT = 6  # with fewer, even a clean sweep is not significant at 5%
NEAR = 0.01
MAX_ALL_PAIRS = 12  # with more learners, each is compared with the first only


class Summary(NamedTuple):
    """One mix. Runs that failed count in `runs`, and as not right."""

    series: Series
    runs: int
    stops: dict[str, int]
    means: dict[str, Mean | None]  # MEASURES, and the shares "optimal" and "right" (or NEAR it)


class Difference(NamedTuple):
    """`first` less `second`, on the seeds that both have."""

    first: str
    second: str
    measure: str
    seeds: int
    difference: Mean
    winner: str | None


def summarise(series: Series) -> Summary:
    """Means over all runs, however they stopped."""
    runs, exact = len(series.seeds) + len(series.errors), series.measures["optimal"]
    stops = {stop.value: series.stops.count(stop) for stop in Stop} | {"failed": len(series.errors)}
    means = {
        name: mean_of(series.measures[name], series.possible(name))
        for name in (*MEASURES, EQUAL_REGRET)
    }
    means["right"] = means["optimal"] = None
    if not np.isnan(exact).any():
        best = series.optimal_value or 0.0
        near = (exact == 1) | (series.measures["value"] >= best - NEAR * abs(best))
        means["right"], means["optimal"] = (share_of(int(x.sum()), runs) for x in (near, exact))
    return Summary(series, runs, stops, means)


def paired(first: Series, second: Series, measure: str) -> Floats:
    """`first` less `second`, on each seed that both have."""
    _, ours, theirs = np.intersect1d(first.seeds, second.seeds, return_indices=True)
    mine, other = first.measures[measure][ours], second.measures[measure][theirs]
    return np.where(np.isclose(mine, other, rtol=1e-12, atol=0), 0.0, mine - other)


def difference(first: Series, second: Series, measure: str) -> Difference | None:
    """There is a winner if the interval excludes 0: more value, or less of anything else."""
    gaps = paired(first, second, EQUAL_REGRET if measure == "regret" else measure)
    (low, high), (least, most) = first.possible(measure), second.possible(measure)
    if (mean := mean_of(gaps, (low - most, high - least))) is None:
        return None
    winner = None
    enough = len(gaps) >= MIN_SEEDS_FOR_VERDICT
    if enough and mean.low is not None and mean.high is not None and not mean.low <= 0 <= mean.high:
        winner = first.name if (mean.mean > 0) == (measure == "value") else second.name
    return Difference(first.name, second.name, measure, len(gaps), mean, winner)


def differences(panel: Panel) -> Iterator[Difference]:
    """For each pair of learners and each measure but time. Regret is over equal episodes."""
    pairs = list(itertools.combinations(panel.series, 2))
    if len(panel.series) > MAX_ALL_PAIRS:
        pairs = pairs[: len(panel.series) - 1]
    for (first, second), measure in itertools.product(
        pairs, ("value", panel.play, "queries", "regret")
    ):
        comparable = (
            measure != "queries" or first.settings.oracle == second.settings.oracle != "numeric"
        )
        if comparable and (found := difference(first, second, measure)):
            yield found


def columns(name: str, mean: Mean | None) -> dict[str, float | None]:
    """A mean as three columns of a CSV file."""
    keys = name, f"{name}_low", f"{name}_high"
    return dict(zip(keys, mean or (None, None, None), strict=True))
