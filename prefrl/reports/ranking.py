"""The sentences that say which learner did best, and how surely."""

import math

import numpy as np
from scipy import special

from prefrl.reports.rendering import four_digits
from prefrl.reports.series import Panel, Series
from prefrl.reports.tables import paired

MOST_NAMES = 6
SIMILAR_COST = 1.1


def _listed(names: list[str]) -> str:
    shown = names[:MOST_NAMES] + [f"{len(names) - MOST_NAMES} more"] * (len(names) > MOST_NAMES)
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def _mean(series: Series, measure: str) -> float:
    return float(series.measures[measure].mean())


def chance_of_luck(first: Series, second: Series) -> float:
    """The p-value of a paired t test, but no less than if every seed that differs were a coin."""
    gaps = paired(first, second, "value")
    if len(gaps) < 2 or gaps.mean() <= 0:
        return 1.0
    error = gaps.std(ddof=1) / math.sqrt(len(gaps))
    student = 2 * special.stdtr(len(gaps) - 1, -gaps.mean() / error) if error else 0.0
    return max(float(student), 2.0 ** (1 - np.count_nonzero(gaps)))


def ranking(panel: Panel) -> str:
    """By mean value, then by fewer queries and less play. It is empty if there is none to give."""
    ranked = [s for s in panel.series if s.seeds and not np.isnan(s.measures["value"]).any()]
    if len(ranked) < 2:
        return ""
    units = "queries", panel.play
    ranked.sort(key=lambda s: (-float(f"{_mean(s, 'value'):.10g}"), *(_mean(s, u) for u in units)))
    best, *rest = ranked
    order = [f"{series.name} ({four_digits(_mean(series, 'value'))})" for series in ranked]
    said = [f"By mean value, the order is {_listed(order)}."]

    level = 0.05 / math.comb(len(ranked), 2)  # any two could have come out on top
    equal = [s for s in rest if (gaps := paired(best, s, "value")).size and not gaps.any()]
    beaten = [s for s in rest if chance_of_luck(best, s) <= level]
    unclear = [s for s in rest if s not in equal + beaten]
    fewer = [u for u in units if any(_mean(best, u) < _mean(s, u) for s in equal)]
    why = f", and is listed first for its fewer {fewer[0]}" if fewer else ""
    for some, words in (
        (beaten, "beats {} with 95% confidence"),
        (equal, "has the same value as {} on every seed" + why),
        (unclear, "cannot be told from {} on these seeds"),
    ):
        if some:
            said.append(f"{best.name} {words.format(_listed([s.name for s in some]))}.")
    ranges = []
    for unit in units:
        costs = [cost for series in ranked if (cost := _mean(series, unit))]
        if costs and max(costs) > SIMILAR_COST * min(costs):
            ranges.append(f"from {four_digits(min(costs))} to {four_digits(max(costs))} {unit}")
    if ranges:
        said.append(f"Their costs differ: {', and '.join(ranges)}.")
    return " ".join(said)
