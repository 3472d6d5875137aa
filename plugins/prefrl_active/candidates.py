"""The sides on offer for a question, and what has been asked about them."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from prefrl import Answer, Feedback, Floats, Ints, Trajectory
from prefrl.toolkit import FeatureMap, Features

Segments: TypeAlias = tuple[Trajectory, ...]  # an episode, a clip, or a batch of either

REPEAT = 0.5  # what an old question's gain is multiplied by, so that new ones come first
UNLIKE = 0.6  # and that of sides that start in different states, which are harder to judge
BATCH = b"batch"  # the mark under which skipped batches are counted
ENOUGH = 5  # times that a question is put to a rater who has never changed an answer


def fingerprints(counts: csr_array) -> list[bytes]:
    """For each row, a mark that another shares just if it has the same features."""
    places, amounts = counts.indices.astype(np.int64), counts.data.round(9)
    return [
        hashlib.sha256(places[begin:end].tobytes() + amounts[begin:end].tobytes()).digest()
        for begin, end in zip(counts.indptr, counts.indptr[1:], strict=False)
    ]


class Candidates:
    """N distinct `sides`, with their features `counts` (N, size)."""

    def __init__(self, features: FeatureMap) -> None:
        self._features = features
        self.sides: list[Segments] = []
        self.counts = csr_array((0, features.size))
        self._prints: list[bytes] = []
        self._answers: defaultdict[tuple[bytes, bytes], list[Answer]] = defaultdict(list)
        self._skips: Counter[bytes] = Counter()
        self._wavered = False

    def add(self, sides: Sequence[Segments]) -> None:
        """Offer these sides too, unless they are like some that are on offer."""
        if not sides:
            return
        counts = self.count(sides)
        self.sides += sides
        self._prints += fingerprints(counts)
        self.counts = csr_array(sparse.vstack([self.counts, counts]))
        self.keep(np.array(list({mark: row for row, mark in enumerate(self._prints)}.values())))

    def keep(self, rows: Ints) -> None:
        """Forget all other sides."""
        self.sides = [self.sides[row] for row in rows]
        self._prints = [self._prints[row] for row in rows]
        self.counts = self.counts[rows]

    def count(self, sides: Sequence[Segments]) -> csr_array:
        """(N, size): the mean features of each side."""
        features, every = self._features, [trajectory for side in sides for trajectory in side]
        if not (isinstance(features, Features) and all(map(len, every))):
            return csr_array(np.array([features.mean(side) for side in sides]))
        sizes = np.array([len(side) for side in sides])
        shares = np.repeat(1 / sizes, sizes), np.arange(len(every)), np.append(0, np.cumsum(sizes))
        return csr_array(csr_array(shares) @ features.count(every)).sorted_indices()

    def join(self, rows: Iterable[int]) -> Segments:
        """One side made of several."""
        return tuple(trajectory for row in rows for trajectory in self.sides[row])

    def record(self, asked: Feedback) -> None:
        """Remember an answer, so that its question is not put too often."""
        first, second = fingerprints(self.count([asked.first, asked.second]))
        answer = asked.answer
        if second < first:
            first, second = second, first
            answer = Answer(1 - answer) if answer < Answer.TIE else answer
        answers = self._answers[first, second]
        answers.append(answer)
        if answer == Answer.SKIP:
            self._skips.update((first, second) if len(asked.first) == 1 else [BATCH])
        elif answer != answers[0]:
            self._wavered = True

    def welcome(self) -> Floats:
        """(N, N): 1 for a new pair of sides that start alike, less for others, and 0 if barred."""
        rows = {mark: row for row, mark in enumerate(self._prints)}
        patience = np.array([0.5 ** self._skips[mark] for mark in self._prints])
        starts = np.array([np.ravel(side[0].states[0]) for side in self.sides])
        start = np.unique(starts, axis=0, return_inverse=True)[1].ravel()
        welcome = np.outer(patience, patience) * np.where(start == start[:, None], 1, UNLIKE)
        np.fill_diagonal(welcome, 0.0)
        for (first, second), answers in self._answers.items():
            if first in rows and second in rows:
                pair = [rows[first], rows[second]]
                welcome[pair, pair[::-1]] *= self._again(answers)
        return np.asarray(welcome)

    def patience(self, first: Ints, second: Ints) -> float:
        """As `welcome`, for two batches of these rows. Each one skipped puts off all others."""
        low, high = sorted(fingerprints(self.count([self.join(first), self.join(second)])))
        answers = self._answers.get((low, high))
        return float(0.5 ** self._skips[BATCH] * (self._again(answers) if answers else 1))

    def _again(self, answers: list[Answer]) -> float:
        barred = Answer.SKIP in answers or (len(answers) >= ENOUGH and not self._wavered)
        return 0.0 if barred else REPEAT
