"""A tabular policy as rows that a person reads. Every screen and page shows these."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from prefrl.base.arrays import Floats, Ints
from prefrl.data.declarations import Status
from prefrl.models.policy import Policy


class Decision(NamedTuple):
    """A state's action over `steps` that agree. `confidence` is the least among them."""

    state: int
    steps: list[int]
    action: int
    status: Status | None
    confidence: float | None

    def span(self, between: str) -> str:
        """The step, or the first and the last with this text between them."""
        return between.join(map(str, sorted({self.steps[0], self.steps[-1]})))


def decisions(policy: Policy, status: Ints | None, confidence: Floats | None) -> Iterator[Decision]:
    """Those that can occur and have a choice, in the order in which episodes can reach them."""
    states = np.flatnonzero(policy.decisions.any(axis=0)).tolist()
    for state in sorted(states, key=lambda state: policy.decisions[:, state].argmax()):
        steps = np.flatnonzero(policy.decisions[:, state]).tolist()
        marks = [None if status is None else Status(status[step, state]) for step in steps]
        rows = zip(policy.table[steps, state].tolist(), marks, steps, strict=True)
        for (action, mark), run in itertools.groupby(rows, lambda row: row[:2]):
            span = [step for *_, step in run]
            least = None if confidence is None else float(confidence[span, state].min())
            yield Decision(state, span, action, mark, least)
