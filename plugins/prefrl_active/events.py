"""What can earn a reward, and how often an episode does each such thing.

An episode is a vector of discounted counts over four blocks of events, and a reward is a vector
over the same events, so a return is a dot product.

    cells      (L, S, A)  taking an action in a state. L is 1 if all steps are alike, else H.
    arrivals   (S,)       arriving in a state
    endings    (S,)       arriving there as the episode ends by itself
    cutoffs    (S,)       being there when the horizon cuts the episode off
"""

from collections.abc import Sequence

import attrs
import numpy as np
from scipy.sparse import csr_array

from prefrl import Episodes, Floats, Trajectory, World


@attrs.frozen
class Events:
    """The layout of the vector."""

    horizon: int
    layers: int
    states: int
    actions: int
    discount: float

    @classmethod
    def of(cls, world: World) -> "Events":
        layers = 1 if world.stationary else world.horizon
        return cls(world.horizon, layers, world.states, world.actions, world.discount)

    @property
    def cells(self) -> int:
        """The size of the first block, and so where the arrivals begin."""
        return self.layers * self.states * self.actions

    @property
    def endings(self) -> int:
        """Where the endings begin."""
        return self.cells + self.states

    @property
    def cutoffs(self) -> int:
        """Where the cutoffs begin."""
        return self.cells + 2 * self.states

    @property
    def size(self) -> int:
        return self.cells + 3 * self.states

    def count(self, episodes: Episodes) -> csr_array:
        """(N, size): the events of each episode, discounted from its first step."""
        played = episodes.actions >= 0
        row, step = np.nonzero(played)
        first, every = played.argmax(axis=1), np.arange(len(played))
        layer = np.minimum(step, self.layers - 1)
        cell = (layer * self.states + episodes.states[row, step]) * self.actions
        last = episodes.states[every, episodes.lengths]
        columns = (
            cell + episodes.actions[row, step],
            self.cells + episodes.states[row, step + 1],
            np.where(episodes.terminated, self.endings, self.cutoffs) + last,
        )
        delays = step - first[row], step - first[row], episodes.lengths - 1 - first
        places = np.concatenate((row, row, every)), np.concatenate(columns)
        return csr_array((self.discount ** np.concatenate(delays), places), (len(every), self.size))

    def mean(self, trajectories: Sequence[Trajectory]) -> Floats:
        """(size,): the mean events of one side of a stored comparison."""
        states = np.full((len(trajectories), self.horizon + 1), -1)
        actions = np.full((len(trajectories), self.horizon), -1)
        lengths = np.array([trajectory.start + len(trajectory) for trajectory in trajectories])
        for row, trajectory in enumerate(trajectories):
            states[row, trajectory.start : lengths[row] + 1] = trajectory.states
            actions[row, trajectory.start : lengths[row]] = trajectory.actions
        terminated = np.array([trajectory.terminated for trajectory in trajectories])
        counts = self.count(Episodes(states, actions, None, lengths, terminated))
        return np.asarray(counts.sum(axis=0) / len(trajectories))
