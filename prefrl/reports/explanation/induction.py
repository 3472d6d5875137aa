"""Finds the decision set that saves the most regret on a sample of decisions.

A clause is a box, with an interval or a few names for each of a few columns. Boxes are added
greedily, and each is found by coordinate ascent, as in PRIM (Friedman and Fisher 1999).
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prefrl.base.arrays import Floats, Ints
from prefrl.reports.explanation.rules import Choice, Clause, Condition, Rules

MOST_CONDITIONS = 4
BINS = 32
PRICE = 0.002  # of a condition, as a share of all the regret that could be saved
# The harm that a box does is first discounted, since one condition alone seldom makes it pay.
SCHEDULES = (1.0,), (0.3, 1.0), (0.03, 0.1, 0.3, 0.6, 1.0)


class _Column(NamedTuple):
    codes: Ints  # (N,) each case's bin
    levels: NDArray[Any]  # a value from each bin
    tests: list[tuple[tuple[str, Any], ...]]  # of each condition that is tried


def _named(values: NDArray[Any], stakes: Floats) -> _Column:
    names, codes = np.unique(values, return_inverse=True)
    order = np.argsort(-np.bincount(codes, stakes), kind="stable")
    listed = sorted(names[order[:BINS]].tolist())
    tests: list[Any] = [(("in", (name,)),) for name in listed]
    tests += [(("not in", (name,)),) for name in listed]
    if len(listed) <= 8:
        tests += [(("in", pair),) for pair in itertools.combinations(listed, 2)]
    return _Column(np.minimum(order.argsort()[codes], BINS), names[order[: BINS + 1]], tests)


def _numeric(values: Floats, stakes: Floats, binned: bool) -> _Column:
    known = np.isfinite(values)
    levels = np.unique(values[known])
    if len(levels) <= BINS and not binned:
        cuts, above = levels.tolist(), ">="
        tests: list[Any] = [(("==", cut),) for cut in cuts]
    else:
        found, shares = levels[:-1], np.arange(1, BINS) / BINS
        if len(levels) > BINS:
            found = np.quantile(values[known], shares, weights=stakes[known], method="inverted_cdf")
        if not binned:
            spread = np.ptp(found) or np.ptp(levels)
            found = found.round(-int(np.floor(np.log10(spread / BINS)))) + 0.0
        cuts, above, tests = np.unique(found).tolist(), ">", []
        levels = np.append(cuts, np.inf)
    tests += [((relation, cut),) for relation in (above, "<=") for cut in cuts]
    tests += [((above, low), ("<=", high)) for low, high in itertools.combinations(cuts, 2)]
    codes = np.where(known, levels.searchsorted(values), len(levels))
    return _Column(codes, np.append(levels, np.nan), tests)


class _Found(NamedTuple):
    box: Ints
    choice: int
    score: float


class _Search:
    """A box is (F,) numbers: for each column, that of its condition, or 0 for none."""

    def __init__(self, columns: Sequence[NDArray[Any]], savings: Floats, binned: bool) -> None:
        best = savings.max(axis=1).clip(0)
        self._total = float(best.sum())
        stakes = best + best.mean()
        coded = [
            _numeric(values.astype(float), stakes, binned)
            if values.dtype.kind in "biuf"
            else _named(values, stakes)
            for values in columns
        ]
        self._codes = np.column_stack([column.codes for column in coded])
        self._conditions = [
            [Condition(at, tests) for tests in [(), *column.tests]]
            for at, column in enumerate(coded)
        ]
        shape = len(coded), max(map(len, self._conditions))
        self._masks = np.zeros((*shape, BINS + 1), np.float32)  # the bins that a condition passes
        self._prices = np.full(shape, np.inf)
        for at, column in enumerate(coded):
            for index, condition in enumerate(self._conditions[at]):
                self._masks[at, index, : len(column.levels)] = condition.holds(column.levels)
                # An earlier column wins a tie, and so does a shorter condition.
                length = (1 + 0.3 * len(condition.tests) + 1e-3 * at / shape[0]) * (index > 0)
                self._prices[at, index] = PRICE * self._total * length
        self._every = np.arange(shape[0])

    def clause(self, box: Ints, choice: Choice) -> Clause:
        """The box in the terms of its columns, less any condition that keeps no case out."""
        box = box.copy()
        for at in np.flatnonzero(box)[::-1]:
            passes = self._masks[self._every, box][self._every, self._codes] > 0
            if passes[np.delete(passes, at, axis=1).all(axis=1), at].all():
                box[at] = 0
        return Clause(tuple(self._conditions[at][box[at]] for at in np.flatnonzero(box)), choice)

    def best(
        self, table: Floats, others: Sequence[_Found], start: _Found | None = None
    ) -> _Found | None:
        """The box and choice that save most by this `table` (N, C) and overlap none of the
        `others`, if they are worth their price. With a `start`, only that is improved on."""
        free, meets = np.ones(len(self._codes), dtype=bool), np.zeros((0, *self._prices.shape))
        for box, *_ in others:
            bins = self._masks[self._every, box]
            free &= ~bins[self._every, self._codes].all(axis=1)
            meets = np.vstack([meets, (self._masks @ bins[..., None] > 0)[None, ..., 0]])
        top, found = PRICE * self._total, None
        promise = table[free].clip(0).sum(axis=0)
        for choice in [start.choice] if start else np.argsort(-promise, kind="stable").tolist():
            if promise[choice] <= top:
                break
            matters = free & (table[:, choice] != 0)
            codes, savings = self._codes[matters], table[matters, choice]
            boxes = [start.box] if start else []
            for schedule in () if start else SCHEDULES:
                box = np.zeros_like(self._every)
                for harm in schedule:
                    box, _ = self._ascend(
                        box, codes, np.maximum(savings, harm * savings), meets[:0]
                    )
                boxes.append(box)
            for box in np.unique(boxes, axis=0):
                apart, score = self._ascend(box, codes, savings, meets)
                if score > top:
                    top, found = score, _Found(apart, choice, score)
        return found

    def _ascend(self, box: Ints, codes: Ints, savings: Floats, meets: Floats) -> tuple[Ints, float]:
        """Change one condition at a time while that helps.

        `meets` (R, F, C) says whether each condition shares a bin with each of R other boxes.
        """
        box, every, width = box.copy(), self._every, BINS + 1
        while True:
            used = np.flatnonzero(box)
            fails = np.array([self._masks[at, box[at]][codes[:, at]] == 0 for at in used])
            failed = fails.sum(axis=0) if len(used) else np.zeros(len(codes))
            cells = (codes[failed == 0] + width * every).ravel()
            amounts = np.repeat(savings[failed == 0], len(box))
            sums = np.bincount(cells, amounts, width * len(box)).reshape(-1, width).astype(float)
            for at, here in zip(used, fails & (failed == 1) if len(used) else (), strict=True):
                sums[at] += np.bincount(codes[here, at], savings[here], width)
            paid, met = self._prices[every, box], meets[:, every, box]
            scores = (self._masks @ sums[..., None].astype(np.float32))[..., 0] - self._prices
            scores -= (paid.sum() - paid)[:, None]
            elsewhere = met.sum(axis=1, keepdims=True) - met == len(box) - 1
            scores -= 2 * self._total * np.einsum("rf,rfc->fc", elsewhere, meets)
            if len(used) == MOST_CONDITIONS:
                scores[box == 0, 1:] = -np.inf
            at, index = np.unravel_index(scores.argmax(), scores.shape)
            if scores[at, index] <= scores[0, box[0]] + 1e-4 * (self._total + abs(scores.max())):
                return box, float(scores[0, box[0]])
            box[at] = index


def induce(
    columns: Sequence[NDArray[Any]],
    savings: Floats,
    choices: Sequence[Choice],
    most: int,
    binned: bool,
) -> Rules:
    """Up to `most` clauses. `savings` (N, C) is what each choice would save in each case.

    A `binned` number is the upper end of an interval, and only such ends serve as thresholds.
    """
    if not (savings > 0).any():
        return ()
    savings = savings / savings.max()
    search, sets = _Search(columns, savings, binned), []
    # A wide first box can block better ones. So a second try charges for what others would save.
    for first in savings, 2 * savings - savings.max(axis=1, keepdims=True).clip(0):
        found: list[_Found] = []
        for table in first, savings:
            while len(found) < most and (new := search.best(table, found)):
                found.append(new)
            for _ in range(len(found)):  # each makes the most of the room that the others leave
                old = found.pop(0)
                if new := search.best(savings, found, old):
                    found.append(new)
        sets.append(found)
    found = max(sets, key=lambda found: sum(each.score for each in found))
    found.sort(key=lambda each: -each.score)
    return tuple(search.clause(box, choices[choice]) for box, choice, _ in found)
