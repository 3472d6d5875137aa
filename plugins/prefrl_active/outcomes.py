"""The prior on a problem's outcomes: their weights, what was stated of them, and their bends."""

import itertools
import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from scipy.sparse import csr_array

from prefrl import Answer, Feedback, Floats, Network, Trajectory
from prefrl.toolkit import FeatureMap
from prefrl_active.prior import BENDS, OUTCOMES, Family

SAMPLE = 2000  # steps that place the bends
RAMPS = 192  # shared among the outcomes, each of which gets at most a quarter
MOST_FOR_PRODUCTS = 8  # outcomes
BEND = 5.0  # an effect of this size makes a bend that is present about as large as a slope
CONCAVE, QUADRATIC, THRESHOLD = 0.3, 0.15, 0.2  # how likely each kind of bend is
WIDEST = 100  # the ratio between the ends of a stated worth

Map = TypeVar("Map", bound=FeatureMap)


class Bends:
    """Nonlinear terms in a step's outcomes, laid out from some `steps` (N, K).

    They are squares, products, and steep ramps between quantiles. Each has a spread of 1 and no
    slope over those steps, so an outcome's weight stays its average slope. `network` is None if no
    outcome takes more than two values.
    """

    def __init__(self, steps: Floats) -> None:
        self.network: Network | None = None
        self.owners = np.zeros((0, 2), dtype=int)  # the two outcomes of each term, often the same
        steps, count = steps[:: 1 + len(steps) // SAMPLE], steps.shape[1]
        graded = [k for k in range(count) if len(np.unique(steps[:, k].round(9))) > 2]
        if not graded:
            return
        self._spread = np.where(np.ptp(steps, axis=0) > 0, steps.std(axis=0), 1)
        inside = Network().clip(steps.min(axis=0), steps.max(axis=0))
        standard = inside.scale(steps.mean(axis=0), 1 / self._spread)
        z = standard(steps)

        pairs = [(k, k) for k in graded]
        pairs += itertools.combinations(graded, 2) if len(graded) <= MOST_FOR_PRODUCTS else ()
        levels = np.linspace(0, 1, 1 + max(RAMPS // max(len(graded), 4), 4))
        knots = {
            k: np.unique(np.quantile(z[:, k], levels, method="lower").round(9)) for k in graded
        }
        ramps = [(k, *ends) for k in graded for ends in itertools.pairwise(knots[k])]
        along, low, high = np.transpose(ramps)
        terms = Network().beside(
            Network(),
            Network().times(*(Network().columns(side) for side in np.transpose(pairs))),
            Network().columns(along).clip(low, high),
        )
        self._squares, self._quadratics = len(graded), len(pairs)
        self.owners = np.array([*pairs, *zip(along, along, strict=True)], dtype=int)

        values = terms(z)[:, count:]
        slopes = np.linalg.lstsq(z, values - values.mean(axis=0), rcond=1e-6)[0]
        spread = (values - z @ slopes).std(axis=0)
        # A term that is linear in other outcomes is left out.
        factor = (spread > 1e-3 * values.std(axis=0)) / np.maximum(spread, 1e-12)
        weights = np.vstack([-slopes, np.eye(len(spread))]) * factor
        at_rest = terms(standard(np.zeros(count))) @ weights  # so that idle steps earn nothing
        self.network = standard.beside(terms).affine(weights, -at_rest)

    def added_to(self, features: Map) -> Map:
        """The same features, with a block for these terms if there are any."""
        return features if self.network is None else features.with_bends(self.network)

    def families(self, features: FeatureMap, sizes: Floats) -> list[Family]:
        """A sweet spot or a growing cost, any quadratic, and a few thresholds.

        `sizes` (K,) are the units of the outcomes' weights.
        """
        if self.network is None:
            return []
        each = BEND * np.sqrt((sizes * self._spread)[self.owners].prod(axis=1))
        effects = _diagonal(features, "bends", each)
        squares, quadratics = self._squares, self._quadratics
        return [
            Family(BENDS, effects[:, :squares], CONCAVE, signs=np.full(squares, -1)),
            Family(BENDS, effects[:, :quadratics] * 0.5, QUADRATIC, THRESHOLD / 2),
            Family(BENDS, effects[:, quadratics:], 1e-6, THRESHOLD),
        ]


def stated_worths(earlier: Sequence[Feedback]) -> dict[int, tuple[float, float]]:
    """For each outcome that has one, the range of its worth in units of the first outcome."""
    worths = {}
    for statement in earlier:
        if statement.worth:
            outcome, unit = (_totals(side).argmax() for side in (statement.first, statement.second))
            if outcome and not unit:
                worths[int(outcome)] = statement.worth
    return worths


def with_outcomes(
    features: FeatureMap,
    bends: Bends,
    totals: Floats,
    earlier: Sequence[Feedback],
    others: Sequence[Family],
) -> list[Family]:
    """A weight for each of the problem's outcomes, if it has any, with the `others` in reserve.

    `totals` (N, K) are those of varied sides. An outcome's unit is its spread among them, unless
    the `earlier` feedback tells better.
    """
    if not (count := len(features.labels.outcomes)):
        return list(others)
    spread, level = totals.std(axis=0), np.abs(totals).max(axis=0)
    unit = np.where(spread > 1e-6 * level, spread, np.where(level > 0, level, 1))
    unit = _balanced(unit, earlier)
    free = 1 / (unit * math.sqrt(count))
    sizes, widths = free.copy(), np.full(count, np.nan)
    if worths := stated_worths(earlier):
        stated, ranges = [0, *worths], np.array([(1, 1), *worths.values()], float)
        high = np.maximum(ranges[:, 1], 1e-9)
        low = np.maximum(ranges[:, 0], high / WIDEST)
        middles, widths[stated] = np.sqrt(low * high), np.log(high / low) / 2
        sizes[stated] = middles / math.sqrt(np.mean((middles / free[stated]) ** 2))
    signs = np.array(features.labels.signs)
    return [
        Family(OUTCOMES, _diagonal(features, OUTCOMES, sizes), 1 - 1e-7, 0, signs, widths),
        # One outcome may dwarf the rest, or go against the sign that it was given.
        Family(OUTCOMES, _diagonal(features, OUTCOMES, 4 * free), 0.1, 1, reserve=True),
        *bends.families(features, sizes),
        *(family._replace(reserve=True) for family in others),
    ]


def _balanced(unit: Floats, earlier: Sequence[Feedback]) -> Floats:
    """The units (K,) in which the amounts that tables of totals set against each other are alike.

    Whoever weighs one speeding ticket against 1,000 minutes has told us the order of magnitude.
    """
    tables = [f for f in earlier if f.answer != Answer.SKIP and not len(f.first[0])]
    gaps = np.abs([_totals(f.first) - _totals(f.second) for f in tables]).reshape(-1, len(unit))
    gaps = gaps[np.count_nonzero(gaps, axis=1) > 1] / unit
    if not len(gaps):
        return unit
    differs, logs = gaps > 0, np.log(gaps, where=gaps > 0, out=np.zeros_like(gaps))
    shares = differs / differs.sum(axis=1, keepdims=True)
    # Ridge regression of the logarithms on the outcome, with a free level for each answer
    normal = np.diag(differs.sum(axis=0) + 0.1) - shares.T @ differs
    shift = np.linalg.solve(normal, logs.sum(axis=0) - logs.sum(axis=1) @ shares)
    return np.asarray(unit * np.exp(shift + np.median(((logs - shift) * shares).sum(axis=1))))


def _totals(side: Sequence[Trajectory]) -> Floats:
    return np.asarray(np.mean([np.sum(np.asarray(t.outcomes), axis=0) for t in side], axis=0))


def _diagonal(features: FeatureMap, block: str, sizes: Floats) -> csr_array:
    """One effect for each feature of a block."""
    each = np.arange(len(sizes))
    return csr_array(
        (sizes, (features.blocks[block].start + each, each)), (features.size, len(each))
    )
