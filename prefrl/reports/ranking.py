"""A panel's headline: which learner did best, and how surely, by the test of its table."""

from collections import defaultdict
from collections.abc import Iterator

from prefrl.base.numerals import counted, figure
from prefrl.base.text import listing
from prefrl.reports.intervals import seeds_needed
from prefrl.reports.series import Panel, Series, progress
from prefrl.reports.tables import Verdict, difference, level_of, ranked

SIMILAR_COST = 1.1


def ranking(panel: Panel) -> str:
    """It is empty if there is nothing to compare and nothing failed."""
    order, said = ranked(panel), []
    for series in (series for series in panel.series if series.errors):
        runs = counted(len(series.errors) + len(series.seeds), "seeds")
        said.append(f"{series.name} failed on {len(series.errors):,} of {runs}, so it has no rank.")
    if len(order) > 1:
        values = listing(f"{series.name} ({figure(series.mean('value'), 4)})" for series in order)
        one_seed = all(len(series.seeds) == 1 for series in order)
        basis = "On one seed, which may be luck," if one_seed else "By mean value,"
        said += [f"{basis} the order is {values}.", *_verdicts(panel, order), *_costs(panel, order)]
        done, planned = progress([*order, *panel.unrun])
        if done < planned:
            said.append(f"This rests on {done:,} of {planned:,} planned runs.")
    return " ".join(said)


def _verdicts(panel: Panel, order: list[Series]) -> Iterator[str]:
    """How the first fares against each of the others."""
    (best, *rest), level = order, level_of(panel)
    groups: dict[tuple[Verdict, int, bool], list[Series]] = defaultdict(list)
    for other in rest:
        if found := difference(best, other, "value", level):  # they may share no seed
            groups[found.verdict, found.seeds, found.winner == other.name].append(other)
    for (verdict, count, behind), others in groups.items():
        names, seeds = listing(other.name for other in others), counted(count, "seeds")
        if behind:
            yield f"On the {seeds} that they share, though, {best.name} loses to {names}."
        elif verdict == Verdict.BETTER:
            yield f"{best.name} beats {names} with 95% confidence."
        elif verdict == Verdict.SAME:
            units = "queries", panel.play
            fewer = [u for u in units if any(best.mean(u) < other.mean(u) for other in others)]
            where = "that seed" if count == 1 else f"all {seeds}"
            why = f", and is listed first for its fewer {fewer[0]}" if fewer else ""
            yield f"{best.name} has the same value as {names} on {where}{why}."
        elif verdict == Verdict.FEW_SEEDS:
            yield (
                f"There are too few seeds to say whether {best.name} beats {names}: "
                f"it takes at least {seeds_needed(level)}."
            )
        elif verdict == Verdict.FEW_DIFFER:
            yield f"{best.name} differs from {names} on too few seeds to tell."
        else:
            yield f"{best.name} cannot be told from {names} on these {seeds}."


def _costs(panel: Panel, order: list[Series]) -> Iterator[str]:
    ranges = []
    for unit in "queries", panel.play:
        costs = [cost for series in order if (cost := series.mean(unit))]
        if costs and max(costs) > SIMILAR_COST * min(costs):
            ranges.append(f"from {figure(min(costs))} to {figure(max(costs))} {unit}")
    if ranges:
        yield f"Their costs differ: {', and '.join(ranges)}."
