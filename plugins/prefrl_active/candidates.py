"""The sides on offer for a question."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse import csr_array

from prefrl import Floats, Ints
from prefrl.toolkit import FeatureMap, Features
from prefrl_active.history import History, Segments, fingerprints, stacked

REPEAT = 0.5  # what an old question's value is multiplied by, so that new ones come first
UNLIKE = 0.6  # and that of sides that start in different states, which are harder to judge


class Candidates:
    """N distinct `sides`, with their features `counts` (N, size)."""

    def __init__(self, features: FeatureMap) -> None:
        self._features = features
        self.sides: list[Segments] = []
        self.counts = csr_array((0, features.size))
        self._prints: list[bytes] = []

    def add(self, sides: Sequence[Segments]) -> None:
        """Offer these sides too, unless they are like some that are on offer."""
        if not sides:
            return
        counts = mean_features(self._features, sides)
        self.sides += sides
        self._prints += fingerprints(counts)
        self.counts = stacked([self.counts, counts], self._features.size)
        self.keep(np.array(list({mark: row for row, mark in enumerate(self._prints)}.values())))

    def keep(self, rows: Ints) -> None:
        """Forget all other sides."""
        self.sides = [self.sides[row] for row in rows]
        self._prints = [self._prints[row] for row in rows]
        self.counts = self.counts[rows]

    def join(self, rows: Iterable[int]) -> Segments:
        """One side made of several."""
        return tuple(trajectory for row in rows for trajectory in self.sides[row])

    def welcome(self, history: History) -> Floats:
        """(N, N): 1 for a new pair of sides that start alike, and less for others.

        It is 0 for a pair that was skipped, or that this run has asked and so can only repeat.
        """
        rows = {mark: row for row, mark in enumerate(self._prints)}
        skips = Counter(mark for key, q in history.questions.items() if q.skipped for mark in key)
        patience = np.array([0.5 ** skips[mark] for mark in self._prints])
        starts = np.array([np.ravel(side[0].states[0]) for side in self.sides])
        start = np.unique(starts, axis=0, return_inverse=True)[1].ravel()
        welcome = np.outer(patience, patience) * np.where(start == start[:, None], 1, UNLIKE)
        np.fill_diagonal(welcome, 0.0)
        for (first, second), question in history.questions.items():
            if first in rows and second in rows:
                pair = [rows[first], rows[second]]
                welcome[pair, pair[::-1]] *= 0 if question.skipped or question.shown else REPEAT
        return np.asarray(welcome)


def mean_features(features: FeatureMap, sides: Sequence[Segments]) -> csr_array:
    """(N, size): the mean features of each side."""
    every = [trajectory for side in sides for trajectory in side]
    if not (isinstance(features, Features) and all(map(len, every))):
        return csr_array(np.array([features.mean(side) for side in sides]))
    sizes = np.array([len(side) for side in sides])
    shares = np.repeat(1 / sizes, sizes), np.arange(len(every)), np.append(0, np.cumsum(sizes))
    return csr_array(csr_array(shares) @ features.count(every)).sorted_indices()
