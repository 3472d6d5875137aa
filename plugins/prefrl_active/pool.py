"""The trajectories on offer, and what has been asked about them."""

import hashlib
from collections import Counter, defaultdict

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csr_array

from prefrl import Answer, Episodes, Floats, Ints, World
from prefrl_active.events import Events

REPEAT = 0.5  # what an old question's lesson is multiplied by, so that new ones come first
ENOUGH = 5  # times that a question is put to a rater who has never changed an answer


def fingerprint(places: ArrayLike, counts: Floats) -> bytes:
    """The same for two trajectories just if they have the same events."""
    return hashlib.sha256(
        np.asarray(places, np.int64).tobytes() + counts.round(9).tobytes()
    ).digest()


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
    """The answers to each pair of fingerprints."""

    def __init__(self) -> None:
        self._answers: defaultdict[tuple[bytes, bytes], list[Answer]] = defaultdict(list)
        self._skips: Counter[bytes] = Counter()
        self._wavered = False

    def record(self, first: bytes, second: bytes, answer: Answer) -> None:
        if second < first:
            first, second = second, first
            answer = Answer(1 - answer) if answer < Answer.TIE else answer
        answers = self._answers[first, second]
        answers.append(answer)
        if answer == Answer.SKIP:
            self._skips.update((first, second))
        elif answer != answers[0]:
            self._wavered = True

    def welcome(self, prints: list[bytes]) -> Floats:
        """(N, N): 1 for a new pair, less if it or a side was put off, and 0 if it is barred."""
        rows = {mark: row for row, mark in enumerate(prints)}
        patience = np.array([0.5 ** self._skips[mark] for mark in prints])
        welcome = np.outer(patience, patience)
        np.fill_diagonal(welcome, 0.0)
        for (first, second), answers in self._answers.items():
            if first in rows and second in rows:
                barred = Answer.SKIP in answers or (len(answers) >= ENOUGH and not self._wavered)
                pair = [rows[first], rows[second]]
                welcome[pair, pair[::-1]] *= 0.0 if barred else REPEAT
        return welcome
