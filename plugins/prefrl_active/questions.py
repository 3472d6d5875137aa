"""The trajectories on offer, and the choice of the pair to ask about."""

import hashlib
from collections import Counter

import numpy as np
from numpy.random import Generator
from scipy import sparse
from scipy.sparse import csr_array

from prefrl import Answer, Episodes, Floats, Ints, World
from prefrl_active.events import Events
from prefrl_active.posterior import Draws
from prefrl_active.tune import T


def fingerprint(places: Ints, counts: Floats) -> bytes:
    """The same for two trajectories just if they have the same events."""
    return hashlib.sha256(places.astype(np.int64).tobytes() + counts.round(9).tobytes()).digest()


class Pool:
    """Distinct trajectories, each kept by the world as a batch of one."""

    def __init__(self, world: World, events: Events) -> None:
        self._world, self._events = world, events
        self._spare: list[int] = []
        self.batches: list[int] = []
        self.prints: list[bytes] = []
        self.counts = csr_array((0, events.size))  # (N, events)

    def play(self, policies: Ints) -> None:
        """Play an episode with each of `policies` (P, H, S), and keep those that are new."""
        world, batches, read = self._world, [], []
        for policy in policies:
            if not world.running():
                break
            batch = self._spare.pop() if self._spare else world.new_batch(readable=True)
            world.collect(batch, policy, 1)
            batches.append(batch)
            read.append(world.read(batch))
        if not batches:
            return
        states, actions, lengths, ended = (
            np.concatenate([episode[field] for episode in read]) for field in (0, 1, 3, 4)
        )
        counts = self._events.count(Episodes(states, actions, None, lengths, ended))
        self.batches += batches
        self.prints += [
            fingerprint(counts.indices[start:end], counts.data[start:end])
            for start, end in zip(counts.indptr, counts.indptr[1:], strict=False)
        ]
        self.counts = csr_array(sparse.vstack([self.counts, counts]))
        self.keep(np.array(list({mark: row for row, mark in enumerate(self.prints)}.values())))

    def keep(self, rows: Ints) -> None:
        """Forget all other trajectories."""
        for row in np.setdiff1d(np.arange(len(self.batches)), rows):
            self._world.clear(self.batches[row])
            self._spare.append(self.batches[row])
        self.batches = [self.batches[row] for row in rows]
        self.prints = [self.prints[row] for row in rows]
        self.counts = self.counts[rows]


class History:
    """Which pairs have been asked about, by fingerprint."""

    def __init__(self) -> None:
        self._pairs: dict[tuple[bytes, bytes], float] = {}
        self._skips: Counter[bytes] = Counter()

    def record(self, first: bytes, second: bytes, answer: Answer) -> None:
        self._pairs[first, second] = 0.0 if answer == Answer.SKIP else T("repeat", 0.5)
        self._pairs.pop((second, first), None)
        if answer == Answer.SKIP:
            self._skips.update((first, second))

    def welcome(self, prints: list[bytes]) -> Floats:
        """(N, N): 1 for a fresh pair, less for one like an earlier one, and 0 if it is barred."""
        rows = {mark: row for row, mark in enumerate(prints)}
        patience = np.array([0.5 ** self._skips[mark] for mark in prints])
        welcome = np.outer(patience, patience)
        np.fill_diagonal(welcome, 0.0)
        for (first, second), factor in self._pairs.items():
            if first in rows and second in rows:
                welcome[rows[first], rows[second]] *= factor
                welcome[rows[second], rows[first]] *= factor
        return welcome


def lessons(differences: Floats, draws: Draws, stakes: Floats) -> Floats:
    """(C,): how much of the variance of `stakes` (M, P) each question's answer would explain.

    `differences` (C, M) are in units of each draw's noise.
    """
    margin, lapse = (column.astype(np.float32) for column in (draws.margin, draws.lapse))
    # tanh(0.85 x) is within 0.02 of 2 Φ(x) - 1, and many times faster.
    scaled = np.float32(0.85) * differences
    weighted = np.column_stack([np.ones(len(lapse)), stakes]).astype(np.float32) / len(lapse)
    attentive = weighted * ((1 - lapse) / 2)[:, None]
    base = attentive.sum(axis=0) + lapse @ weighted / 3
    first = base + np.tanh(scaled - np.float32(0.85) * margin) @ attentive
    second = base - np.tanh(scaled + np.float32(0.85) * margin) @ attentive
    tie = weighted.sum(axis=0) - first - second
    if T("kg", 0):
        means = stakes.mean(axis=0) * 0 + MEANS[0]
        return (
            sum((m[:, 1:] + m[:, :1] * means).max(axis=1) for m in (first, second, tie))
            - means.max()
            + T("kg", 0)
            * np.sqrt(sum((m[:, 1:] ** 2).mean(axis=1) / m[:, 0] for m in (first, second, tie)))
        )
    return np.asarray(sum((m[:, 1:] ** 2).sum(axis=1) / m[:, 0] for m in (first, second, tie)))


MEANS: list[Floats] = [np.zeros(1)]


def choose_pair(
    returns: Floats, draws: Draws, stakes: Floats, welcome: Floats, rng: Generator
) -> tuple[int, int, Floats] | None:
    """The most instructive pair of trajectories, whose `returns` (N, M) differ by draw."""
    first, second = np.nonzero(np.triu(welcome))
    if not len(first):
        return None
    felt = (returns / draws.noise).astype(np.float32)
    tried = rng.permutation(len(first))[: int(T("pairs", 600))]
    first, second = first[tried], second[tried]
    scores = np.full(welcome.shape, -1.0)
    for _ in range(3):
        lesson = lessons(felt[first] - felt[second], draws, stakes) * welcome[first, second]
        scores[first, second] = scores[second, first] = lesson
        leaders = np.argsort(-scores.max(axis=1), kind="stable")[:2]
        index, second = np.nonzero((scores[leaders] < 0) & (welcome[leaders] > 0))
        first = leaders[index]
    best = np.unravel_index(scores.argmax(), scores.shape)
    return int(best[0]), int(best[1]), scores.max(axis=1)
