"""The questions so far, and whether each rater agrees with themselves. It needs no model."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TypeAlias

import attrs
import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from prefrl import Answer, Feedback, Trajectory

Segments: TypeAlias = tuple[Trajectory, ...]  # an episode, a clip, or a batch of either
VERDICTS = {Answer.FIRST: 1, Answer.SECOND: -1, Answer.TIE: 0}


def fingerprints(counts: csr_array) -> list[bytes]:
    """For each row, a mark that another shares just if it has the same features."""
    places, amounts = counts.indices.astype(np.int64), counts.data.round(6)
    return [
        hashlib.sha256(places[at:end][kept].tobytes() + amounts[at:end][kept].tobytes()).digest()
        for at, end in zip(counts.indptr, counts.indptr[1:], strict=False)
        for kept in [amounts[at:end] != 0]
    ]


@attrs.define(eq=False)
class Question:
    """Two sides whose features differ by `difference` (1, size). A verdict is 1 if the first won,
    -1 if the second did, and 0 for a tie."""

    difference: csr_array
    verdicts: defaultdict[str | None, list[int]] = attrs.Factory(lambda: defaultdict(list))
    skipped: bool = False
    shown: tuple[Segments, Segments] | None = None  # as last asked in this run
    turn: int = 0  # when that was


class History:
    """`questions` are keyed by their sides' fingerprints, in rising order."""

    def __init__(self) -> None:
        self.questions: dict[tuple[bytes, bytes], Question] = {}
        self.turns = 0
        self.agreements: Counter[str | None] = Counter()  # with the rater's own first verdict
        self.reversals: Counter[str | None] = Counter()

    def record(self, feedback: Feedback, both: csr_array, live: bool) -> None:
        """An answer about sides with the features `both` (2, size), `live` if this run asked it."""
        first, second = fingerprints(both)
        order = 1 if first < second else -1
        key = min(first, second), max(first, second)
        question = self.questions.setdefault(key, Question(order * (both[[0]] - both[[1]])))
        self.turns += 1
        if live:
            question.shown, question.turn = (feedback.first, feedback.second), self.turns
        question.skipped |= feedback.answer == Answer.SKIP
        if feedback.answer != Answer.SKIP and feedback.count == 1 and first != second:
            verdicts, verdict = question.verdicts[feedback.rater], order * VERDICTS[feedback.answer]
            if verdicts:
                self.agreements[feedback.rater] += verdict * verdicts[0] > 0
                self.reversals[feedback.rater] += verdict * verdicts[0] < 0
            verdicts.append(verdict)

    def consistent(self) -> bool:
        """There was a chance to repeat a question, and nobody has reversed an answer."""
        live = any(question.shown for question in self.questions.values())
        return (live or self.agreements.total() > 0) and not self.reversals.total()

    def confirmed(self) -> list[csr_array]:
        """The winner's lead in features, wherever a rater has repeated a verdict every time."""
        return [
            verdicts[0] * question.difference
            for question in self.questions.values()
            for verdicts in question.verdicts.values()
            if abs(sum(verdicts)) == len(verdicts) > 1
        ]


def stacked(rows: Sequence[csr_array], size: int) -> csr_array:
    """(N, size), from any number of rows."""
    return csr_array(sparse.vstack([csr_array((0, size)), *rows], format="csr"))
