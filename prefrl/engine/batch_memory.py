"""The memory behind batches, and reading their rows back as trajectories."""

import functools

import numpy as np

import prefrl.limits as limits
from prefrl.base.arrays import Floats, Ints
from prefrl.data.labels import Labels
from prefrl.data.trajectories import Batch, Episodes, Trajectory
from prefrl.engine.batches import END, HEADER, KEEP, SCORE, START, STATES, TERMINATED, gather
from prefrl.engine.core import Core


class BatchMemory:
    """Owns the arrays that `batches` works on, and doubles them as they fill."""

    def __init__(self, core: Core, labels: Labels) -> None:
        self._core, self._labels = core, labels
        core.row_width = STATES + (3 + core.outcomes) * core.horizon + 1
        core.free_row = -1
        self._headers = np.zeros((0, HEADER), dtype=np.int64)
        self._sums = np.zeros((0, 2))
        self._rows = np.zeros((0, core.row_width))
        self._links = np.zeros(0, dtype=np.int64)
        self.outbox = np.zeros((0, core.row_width))

    def new_batches(self, count: int, keep: bool) -> Ints:
        """Handles of empty batches."""
        first, end = self._core.batches, self._core.batches + count
        if end > len(self._headers):
            limits.require_memory(200 * end, f"{end:,} batches")
            extra = (0, max(end, 2 * len(self._headers)) - len(self._headers)), (0, 0)
            self._headers, self._sums = np.pad(self._headers, extra), np.pad(self._sums, extra)
            self._core.attach("headers", self._headers)
            self._core.attach("sums", self._sums)
        self._headers[first:end, KEEP] = keep
        self._core.batches = end
        return np.arange(first, end)

    def grow(self, outbox_rows: int) -> None:
        """Make the outbox hold that many rows or, given 0, add free rows to the pool."""
        core = self._core
        old = self.outbox if outbox_rows else self._rows
        size = max(64, 2 * len(old), outbox_rows)
        limits.require_memory(16 * size * core.row_width, f"{size:,} stored trajectories")
        new = np.concatenate([old, np.empty((size - len(old), core.row_width))])
        if outbox_rows:
            self.outbox, core.outbox_rows = new, size
            core.attach("outbox", new)
        else:
            self._rows, core.free_row = new, len(old)
            self._links = np.concatenate([self._links, np.arange(len(old) + 1, size), [-1]])
            core.attach("pool", new)
            core.attach("links", self._links)

    def read(self, batch: int) -> Episodes:
        """A batch as a learner reads it, with rewards only if it may see them."""
        core = self._core
        count = gather(core, batch, 0)  # which may replace the outbox
        rows = self.outbox[:count]
        states, actions, rewards, _ = _columns(rows, core.horizon)
        shown = rewards.copy() if core.numbers and not core.relabelling else None
        ends = rows[:, END].astype(np.int64)
        return Episodes(states, actions, shown, ends, rows[:, TERMINATED] == 1)

    def batch(self, rows: Floats, mean: float) -> Batch:
        """Rows as an oracle gets them."""
        read = functools.partial(_trajectories, rows, self._core.horizon)
        return Batch(read, rows[:, SCORE], mean, self._labels, self._core.discount)


def _columns(rows: Floats, horizon: int) -> tuple[Ints, Ints, Floats, Floats]:
    """The states, actions, rewards and flattened outcomes of each row."""
    split, rewards = horizon + 1, STATES + 2 * horizon + 1
    whole, numbers = rows[:, STATES:rewards].astype(np.int64), rows[:, rewards:]
    return whole[:, :split], whole[:, split:], numbers[:, :horizon], numbers[:, horizon:]


def _trajectories(rows: Floats, horizon: int) -> list[Trajectory]:
    states, actions, rewards, facts = _columns(rows, horizon)
    facts = facts.reshape(len(rows), horizon, -1)
    spans = rows[:, START:STATES].astype(np.int64).tolist()
    return [
        Trajectory(
            states[index, start : end + 1],
            actions[index, start:end],
            rewards[index, start:end],
            start,
            bool(terminated),
            not terminated,
            facts[index, start:end] if facts.size else None,
        )
        for index, (start, end, terminated) in enumerate(spans)
    ]
