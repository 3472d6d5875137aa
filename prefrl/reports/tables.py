"""The report's numbers: a summary of each mix, and paired differences between learners."""

import enum
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from prefrl.data.declarations import Stop
from prefrl.reports.intervals import LEVEL, Mean, mean_of, seeds_needed, share_of
from prefrl.reports.series import EQUAL_REGRET, MEASURES, Panel, Series

NEAR = 0.01
MAX_ALL_PAIRS = 12  # with more learners, each is compared with the best only


class Summary(NamedTuple):
    """One mix. Runs that failed count in `runs`, and as not right."""

    series: Series
    runs: int
    stops: dict[str, int]
    means: dict[str, Mean | None]  # MEASURES, and the shares "optimal" and "right" (or NEAR it)


class Verdict(enum.StrEnum):
    """What the one test of two learners finds, for the headline and for the table."""

    BETTER = "better"
    SAME = "the same"
    UNCLEAR = "no clear difference"
    FEW_SEEDS = "too few seeds"
    FEW_DIFFER = "too few seeds differ"
    FAILED = "runs failed"


class Difference(NamedTuple):
    """`first` less `second`, on the seeds that both have."""

    first: str
    second: str
    measure: str
    seeds: int
    difference: Mean
    winner: str | None
    verdict: Verdict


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


def level_of(panel: Panel) -> float:
    """The chance of a false verdict that each pair gets, since any two could come out on top."""
    return LEVEL / max(math.comb(sum(bool(series.seeds) for series in panel.series), 2), 1)


def ranked(panel: Panel) -> list[Series]:
    """The mixes with values and no failed run: by value, then by fewer queries and less play."""
    whole = [s for s in panel.series if not (s.errors or np.isnan(s.mean("value")))]
    return sorted(
        whole,
        key=lambda s: (-float(f"{s.mean('value'):.10g}"), s.mean("queries"), s.mean(panel.play)),
    )


def difference(first: Series, second: Series, measure: str, level: float) -> Difference | None:
    """A paired t test. The better one has more value, or less of anything else.

    A few gaps can be alike by luck, so enough seeds must differ for a sign test to say as much.
    The runs that a learner finished need not be like those that it failed, so it is not judged.
    """
    key = EQUAL_REGRET if measure == "regret" else measure
    _, ours, theirs = np.intersect1d(first.seeds, second.seeds, return_indices=True)
    mine, other = first.measures[key][ours], second.measures[key][theirs]
    gaps = np.where(np.isclose(mine, other, rtol=1e-12, atol=0), 0.0, mine - other)
    (low, high), (least, most) = first.possible(measure), second.possible(measure)
    if (mean := mean_of(gaps, (low - most, high - least), level)) is None:
        return None
    winner = None
    if first.errors or second.errors:
        verdict = Verdict.FAILED
    elif not gaps.any():
        verdict = Verdict.SAME
    elif mean.low is None or mean.high is None or len(gaps) < seeds_needed(level):
        verdict = Verdict.FEW_SEEDS
    elif mean.low <= 0 <= mean.high:
        verdict = Verdict.UNCLEAR
    elif np.count_nonzero(gaps) < seeds_needed(level):
        verdict = Verdict.FEW_DIFFER
    else:
        verdict = Verdict.BETTER
        winner = first.name if (mean.mean > 0) == (measure == "value") else second.name
    return Difference(first.name, second.name, measure, len(gaps), mean, winner, verdict)


def differences(panel: Panel) -> Iterator[Difference]:
    """For each measure but time, and each pair of learners. Regret is over equal episodes."""
    pairs = list(itertools.combinations(panel.series, 2))
    if len(panel.series) > MAX_ALL_PAIRS:
        best = next(iter(ranked(panel)), panel.series[0])
        pairs = [pair for pair in pairs if best in pair]
    for measure in "value", panel.play, "queries", "regret":
        for first, second in pairs:
            both_ask = first.settings.oracle == second.settings.oracle != "numeric"
            found = difference(first, second, measure, level_of(panel))
            if found and (both_ask or measure != "queries"):
                yield found


def columns(name: str, mean: Mean | None) -> dict[str, float | None]:
    """A mean as three columns of a CSV file."""
    keys = name, f"{name}_low", f"{name}_high"
    return dict(zip(keys, mean or (None, None, None), strict=True))
