"""Learns the states of a raw log: bins within which the readings tell no more about what follows.

As in U-Tree (McCallum 1996), a bin is split where that helps to predict each action's outcomes and
the value of the next state. Values are the logged behaviour's, so no taste is needed. Unlike there,
one cut is chosen for all bins at once. That pools the evidence against irrelevant columns, and a
reading that changes slowly is not forgotten when another one moves the state to a different bin.
"""

import math
from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from prefrl import MDP, Bins, Bools, Dataset, Floats, Ints, Labels, Reading, Split
from prefrl.planners import estimate_table

MOST_COLUMNS = 100
MOST_NAMES = 40  # of a column. Rarer ones count as one.
MOST_BINS = 300  # and at most the root of the count of steps
MOST_STEPS = 60_000  # that choose the cuts
MOST_ACTIONS, MOST_NAMED_ACTIONS, LEVELS = 16, 100, 7
CUTS = 32  # candidates at quantiles, and as many evenly spaced, for the tails
FEWEST = 15  # steps in a bin
EVIDENCE = 2.5  # what a cut must explain in each bin and action, in variances of the noise
NEGLIGIBLE = 0.01  # a variance that is not worth explaining, even where there is no noise
LOOKAHEAD = 0.97  # the discount of the values
MARGIN = 0.5  # standard deviations beyond the logged values, from which a reading is unlike them


def levels(actions: Floats) -> tuple[Ints, Floats]:
    """Clusters actions (N, m) by k-means: each one's cluster, and the clusters' medians."""
    from scipy.cluster.vq import kmeans, vq

    distinct, clusters = np.unique(actions, axis=0, return_inverse=True)
    if len(distinct) <= MOST_ACTIONS:
        return clusters.ravel(), distinct
    scaled = actions / np.maximum(actions.std(axis=0), 1e-100)
    count = min(LEVELS * actions.shape[1], MOST_ACTIONS)
    clusters = vq(scaled, kmeans(scaled[:: len(scaled) // 5000 + 1], count, 3, seed=0)[0])[0]
    used, clusters = np.unique(clusters, return_inverse=True)
    medians = [
        np.quantile(actions[clusters == at], 0.5, 0, method="lower") for at in range(len(used))
    ]
    found, order = np.unique(medians, axis=0, return_inverse=True)
    return order.ravel()[clusters], found


def binned_table(
    log: Dataset, columns: Mapping[str, Sequence[str]], labels: Labels, levels: Floats | None = None
) -> MDP:
    """The problem of a `log` that has readings, and no states yet.

    `columns` has each one's names, or none if it holds numbers. NaN is a missing reading.
    """
    count = len(log.states)
    points = np.vstack([np.asarray(log.readings), np.asarray(log.final_readings)])
    following = np.arange(1, count + 1)
    following[log.offsets[1:] - 1] = count + np.arange(len(log))
    recorded = [c for c in (log.outcomes, log.rewards, log.ends) if c is not None]
    amounts = np.asarray(np.column_stack(recorded), dtype=float)
    readings = [
        _reading(name, names, values, amounts)
        for (name, names), values in zip(columns.items(), points.T, strict=True)
    ]
    rows = np.sort(np.random.default_rng(0).permutation(count)[:MOST_STEPS])
    steps = points[rows], log.actions[rows], points[following[rows]], ~log.ends[rows]
    bins = Bins(readings, _splits(*steps, amounts[rows]), () if levels is None else levels.tolist())
    states, attributes = bins.states(points), {}
    members = np.split(np.argsort(states), np.cumsum(np.bincount(states))[:-1])
    for at in bins.tested:
        readings[at] = _ranged(readings[at], points[:, at], members)
        attributes[readings[at].name] = list(map(readings[at].decode, readings[at].typical))
    log = attrs.evolve(
        log,
        states=states[:count],
        next_states=states[following],
        readings=points[:count],
        final_readings=points[count:],
    )
    labels = attrs.evolve(labels, states=bins.names(), attributes=attributes, bins=bins)
    return estimate_table(log, len(members), len(labels.actions), labels)


def _reading(name: str, names: Sequence[str], values: Floats, amounts: Floats) -> Reading:
    """It fills in missing `values`, and renumbers names so that those with like amounts are
    neighbours."""
    known = ~np.isnan(values)
    if not names:
        usual = float(np.quantile(values[known], 0.5, method="lower"))
    else:
        places = values[known].astype(int)
        ranked = np.argsort(-np.bincount(places, minlength=len(names)), kind="stable")
        names = [*(names[at] for at in ranked[:MOST_NAMES]), Bins.OTHER][: len(names)]
        places = np.minimum(np.argsort(ranked), MOST_NAMES)[places]
        stepped = places[: known[: len(amounts)].sum()]
        scaled = (amounts - amounts.mean(axis=0)) / np.maximum(amounts.std(axis=0), 1e-100)
        sizes = np.maximum(np.bincount(stepped, minlength=len(names)), 1)
        means = [
            np.bincount(stepped, c, len(names)) / sizes for c in scaled[known[: len(amounts)]].T
        ]
        order = np.argsort(max(means, key=lambda mean: sizes @ mean**2), kind="stable")
        names, values[known] = [names[at] for at in order], np.argsort(order)[places]
        usual = float(np.argmin(order))
    values[~known] = usual
    return _ranged(Reading(name, names, usual, (), (), ()), values, [np.arange(len(values))])


def _ranged(reading: Reading, values: Floats, members: Sequence[Ints]) -> Reading:
    """With the typical value and the range of each group of `members`."""
    margin = MARGIN * values.std()
    found = [np.quantile(values[group], [0.5, 0, 1], method="lower") for group in members]
    typical, low, high = np.add(found, [0, -margin, margin]).T.tolist()
    return reading._replace(typical=typical, low=low, high=high)


def _cuts(values: Floats) -> Floats:
    """Candidates, rounded as a person would write them."""
    if len(distinct := np.unique(values)) < CUTS:
        return distinct
    quantiles = np.quantile(values, np.arange(1, CUTS) / CUTS, method="lower")
    low, high = np.quantile(values, [0.0005, 0.9995])
    cuts = np.append(quantiles, np.linspace(low, high, CUTS))
    if (distinct % 1 == 0).all():
        return np.unique(np.floor(cuts))
    spread = np.ptp(quantiles[CUTS // 4 : -CUTS // 4]) or np.ptp(distinct)
    return np.unique(cuts.round(-math.floor(math.log10(spread / 5))) + 0.0)


def _splits(
    before: Floats, actions: Ints, after: Floats, going: Bools, amounts: Floats
) -> list[Split]:
    """The tree for steps from readings `before` (N, d) to those `after`, unless they end."""
    cuts = [_cuts(values) for values in before.T]
    ranks = [np.searchsorted(c, values) for c, values in zip(cuts, before.T, strict=True)]
    states, arrivals = np.zeros_like(actions), np.zeros_like(actions)
    splits, most = list[Split](), min(math.isqrt(len(actions)), MOST_BINS)
    while (count := len(splits) + 1) < most:
        values = _values(states, arrivals, going, amounts, count)
        later = values[arrivals] * going[:, None]
        gains = _gains(states, actions, np.hstack([amounts[:, :-1], later]), ranks, count)
        totals = [np.nansum(gain, axis=0) for gain in gains]
        column = int(np.argmax([total.max() for total in totals]))
        if totals[column].max() <= 2 * math.log(sum(map(len, cuts)) + 1):  # as the best by chance
            break
        cut, gain = (
            float(cuts[column][totals[column].argmax()]),
            gains[column][:, totals[column].argmax()],
        )
        chosen = np.sort(np.argsort(-gain)[: min(np.isfinite(gain).sum(), most - count)])
        splits += [Split(source, column, cut) for source in chosen[::-1].tolist()]
        for bins, rows in (states, before), (arrivals, after):
            bins += chosen.searchsorted(bins) + (np.isin(bins, chosen) & (rows[:, column] > cut))
    return splits


def _values(states: Ints, arrivals: Ints, going: Bools, amounts: Floats, count: int) -> Floats:
    """(S, C): the logged behaviour's discounted totals from each bin."""
    moves = np.bincount(states * count + arrivals, going, count**2).reshape(count, count)
    paid = np.column_stack([np.bincount(states, column, count) for column in amounts.T])
    return np.linalg.solve(np.diag(np.bincount(states)) - LOOKAHEAD * moves, paid)


def _gains(
    states: Ints, actions: Ints, targets: Floats, ranks: Sequence[Ints], count: int
) -> list[Floats]:
    """For each column (S, cuts): how much more of the `targets` a cut explains in a bin than noise
    would. It is NaN where a part would be too small."""
    shape = count, int(actions.max()) + 1
    cells, size = states * shape[1] + actions, math.prod(shape)
    spreads = targets.std(axis=0)
    targets = targets[:, varied := spreads > 1e-9 * np.abs(targets).max(axis=0)]
    records = np.bincount(cells, minlength=size)
    errors = [t - (np.bincount(cells, t, size) / np.maximum(records, 1))[cells] for t in targets.T]
    # A target that is explained almost wholly no longer counts as much as the others.
    errors = [e / max(e.std(), 0.1 * s) for e, s in zip(errors, spreads[varied], strict=True)]
    squares = np.bincount(cells, sum(e**2 for e in errors) + 0.0 * cells, size).reshape(shape)
    records = records.reshape(shape)
    noise = (squares + 3 * squares.sum(axis=0) / np.maximum(records.sum(axis=0), 1)) / (records + 2)
    noise += NEGLIGIBLE

    gains = []
    for rank in ranks:
        width = int(rank.max()) + 1
        places = cells * width + rank
        below, *sums = (
            np.bincount(places, weights, size * width).reshape(*shape, width).cumsum(axis=2)
            for weights in (None, *errors)
        )
        above = records[..., None] - below
        explained = sum(s**2 for s in sums) * (1 / np.maximum(below, 1) + 1 / np.maximum(above, 1))
        gain = (explained - EVIDENCE * noise[..., None] * (below * above > 0)).sum(axis=1)
        gains.append(
            np.where(np.minimum(below.sum(axis=1), above.sum(axis=1)) < FEWEST, np.nan, gain)
        )
    return gains
