"""What passes between the parts of a run: trajectories, batches and answers."""

import enum
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from prefrl.base.arrays import Bools, Floats, Ints


class Answer(enum.IntEnum):
    """An oracle's verdict on two batches. A tie is half a win for each; a skip is no vote."""

    FIRST = 0
    SECOND = 1
    TIE = 2
    SKIP = 3


class Origin(NamedTuple):
    """How to play a continuous episode again: its seed, and its actions before `start`."""

    seed: int
    lead: NDArray[Any]


@attrs.frozen(eq=False)
class Trajectory:
    """An episode, or a part of it from step `start`.

    `states` has one more entry than `actions`. Both hold numbers in a tabular problem, and in a
    continuous one the observations and any `Box` actions are rows of floats. `rewards` holds the
    environment's step rewards, or zeros where it has none or they are hidden. `outcomes` is
    (steps, K), if the problem has any. An episode that ended by itself is `terminated`, and one
    that was cut off is `truncated`. A clip that stops earlier is neither. `masks` has the allowed
    actions (A,) beside each state, in a continuous problem that has an action mask.

    Where only the totals of an episode are known, it has no steps and one row of `outcomes`.
    """

    states: NDArray[Any]
    actions: NDArray[Any]
    rewards: Floats
    start: int = 0
    terminated: bool = False
    truncated: bool = False
    outcomes: Floats | None = None
    origin: Origin | None = attrs.field(default=None, repr=False)
    masks: Bools | None = attrs.field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.actions)

    def part(self, begin: int, end: int) -> "Trajectory":
        """Its steps `begin:end`, counted from its own first."""
        last, origin = end == len(self), self.origin
        return Trajectory(
            self.states[begin : end + 1],
            self.actions[begin:end],
            self.rewards[begin:end],
            self.start + begin,
            self.terminated and last,
            self.truncated and last,
            None if self.outcomes is None else self.outcomes[begin:end],
            origin and Origin(origin.seed, np.concatenate([origin.lead, self.actions[:begin]])),
            None if self.masks is None else self.masks[begin : end + 1],
        )


class Batch:
    """The trajectories on one side of a comparison.

    `scores` has the trajectory reward of each and `mean` their average. In a problem without a
    reward they are NaN. Trajectories may be given as a function that is called on first use.
    `labels` are the problem's, with which `Question.of` puts two batches into words, and
    `discount` is the world's.
    """

    __slots__ = ("_trajectories", "discount", "labels", "mean", "scores")

    def __init__(
        self,
        trajectories: Sequence[Trajectory] | Callable[[], Sequence[Trajectory]],
        scores: Floats,
        mean: float | None = None,
        labels: Any = None,
        discount: float = 1.0,
    ) -> None:
        self._trajectories = trajectories
        self.scores = scores
        self.labels = labels
        self.discount = discount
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
