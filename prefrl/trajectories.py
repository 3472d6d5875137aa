"""What passes between the parts of a run: trajectories, batches and answers."""

import enum
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from prefrl.arrays import Bools, Floats, Ints


class Answer(enum.IntEnum):
    """An oracle's verdict on two batches. A tie is half a win for each; a skip is no vote."""

    FIRST = 0
    SECOND = 1
    TIE = 2
    SKIP = 3


@attrs.frozen(eq=False)
class Trajectory:
    """An episode, or its tail from step `start`.

    `states` has one more entry than `actions`. `rewards` holds the environment's step rewards,
    or zeros where it has none or they are hidden. `terminated` tells an episode that ended by
    itself from one that the horizon cut off.
    """

    states: Ints
    actions: Ints
    rewards: Floats
    start: int = 0
    terminated: bool = False

    def __len__(self) -> int:
        return len(self.actions)


class Batch:
    """The trajectories on one side of a comparison.

    `scores` has the trajectory reward of each and `mean` their average. In a problem without a
    reward they are NaN. Trajectories may be given as a function that is called on first use.
    """

    __slots__ = ("_trajectories", "mean", "scores")

    def __init__(
        self,
        trajectories: Sequence[Trajectory] | Callable[[], Sequence[Trajectory]],
        scores: Floats,
        mean: float | None = None,
    ) -> None:
        self._trajectories = trajectories
        self.scores = scores
        self.mean = float(np.mean(scores)) if mean is None else mean

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: int) -> Trajectory:
        if callable(self._trajectories):
            self._trajectories = self._trajectories()
        return self._trajectories[index]

    def __iter__(self) -> Iterator[Trajectory]:
        return (self[index] for index in range(len(self)))


class Episodes(NamedTuple):
    """A batch as a learner reads it: N rows, indexed by step and padded with -1 (rewards: 0)."""

    states: Ints  # (N, H + 1)
    actions: Ints  # (N, H)
    rewards: Floats | None  # (N, H), for a learner that takes numbers
    lengths: Ints  # (N,) the step at which each episode ended
    terminated: Bools  # (N,)


@attrs.frozen
class Comparison:
    """A question and its answer from an earlier sitting. The trajectories carry no rewards."""

    first: tuple[Trajectory, ...]
    second: tuple[Trajectory, ...]
    answer: Answer
