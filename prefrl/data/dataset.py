"""Stored steps: the log from which a problem was estimated, or a planner's replay buffer."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from prefrl.base.arrays import Bools, Floats, Ints
from prefrl.data.trajectories import Trajectory


@attrs.frozen(eq=False)
class Dataset:
    """N steps in the order in which they happened. Episode `e` is `offsets[e]:offsets[e + 1]`.

    States and actions are numbers (N,) or rows of floats (N, d), as in a `Trajectory`.
    """

    offsets: Ints
    states: NDArray[Any]
    actions: NDArray[Any]
    next_states: NDArray[Any]
    terminated: Bools  # for each episode
    rewards: Floats | None = None
    outcomes: Floats | None = None  # (N, K)
    next_masks: Bools | None = None  # (N, A): the actions that each next state allows
    units: Ints | None = None  # for each episode, the machine or customer that it watched
    readings: Floats | None = None  # (N, d): what a log's `Labels.bins` made its states from
    final_readings: Floats | None = None  # (E, d): those after each episode's last step

    @classmethod
    def of(cls, episodes: Sequence[Trajectory]) -> "Dataset":
        """The steps of one or more trajectories, without rewards."""
        outcomes = [t.outcomes for t in episodes if t.outcomes is not None]
        masks = [t.masks[1:] for t in episodes if t.masks is not None]
        return cls(
            offsets=np.cumsum([0, *map(len, episodes)]),
            states=np.concatenate([t.states[:-1] for t in episodes]),
            actions=np.concatenate([t.actions for t in episodes]),
            next_states=np.concatenate([t.states[1:] for t in episodes]),
            terminated=np.array([t.terminated for t in episodes]),
            outcomes=np.concatenate(outcomes) if outcomes else None,
            next_masks=np.concatenate(masks) if masks else None,
        )

    def __len__(self) -> int:
        return len(self.terminated)

    @property
    def ends(self) -> Bools:
        """(N,): the steps that terminated their episodes."""
        ends = np.zeros(len(self.states), dtype=bool)
        ends[self.offsets[1:] - 1] = self.terminated
        return ends

    @property
    def clock(self) -> Ints:
        """(N,): each step's place in its episode."""
        return np.arange(len(self.states)) - np.repeat(self.offsets[:-1], np.diff(self.offsets))

    def counts(self, states: int, actions: int) -> NDArray[Any]:
        """(S, A): how often each action was recorded in each state."""
        cells = np.bincount(self.states * actions + self.actions, minlength=states * actions)
        return cells.reshape(states, actions)

    def episode(self, index: int, horizon: int) -> Trajectory:
        """A recorded episode, cut off at `horizon`."""
        begin, end = self.offsets[index : index + 2].tolist()
        steps = slice(begin, min(end, begin + horizon))
        ended = bool(self.terminated[index]) and steps.stop == end
        return Trajectory(
            np.concatenate([self.states[begin : begin + 1], self.next_states[steps]]),
            self.actions[steps].copy(),
            np.zeros(steps.stop - begin) if self.rewards is None else self.rewards[steps].copy(),
            terminated=ended,
            truncated=not ended,
            outcomes=None if self.outcomes is None else self.outcomes[steps].copy(),
        )


Log = Dataset
