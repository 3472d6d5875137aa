"""Two ways from a reward to a policy: a table of prototype states, and a learner of numbers."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from prefrl.base.arrays import Floats
from prefrl.data.dataset import Dataset
from prefrl.data.trajectories import Trajectory
from prefrl.models.features import ContinuousFeatures
from prefrl.models.network import Network
from prefrl.planners.prototypes import PrototypeMDP, deviation
from prefrl.planners.replay_buffer import ReplayBuffer
from prefrl.protocols.continuous_world import Actor
from prefrl.protocols.parts import Learner

PROTOTYPES = 600, 1200, 2500  # in a table for exploring, for questions, and for the last policy
MOST_MOVES = 20_000  # prototypes × actions
SCOUTINGS, SCOUTING = 3, 1500  # tables made to find new places, and the steps played on each
FORESIGHTS = 100, 300, 100  # steps, or 1 / (1 - discount). The longer shows up distant prizes.
GROWTH = 1.3  # of the steps played, at which a table is out of date


class PrototypePlanner:
    """Plans in a `PrototypeMDP` of the steps played so far, which takes a moment for any reward."""

    def __init__(self, buffer: ReplayBuffer) -> None:
        self._buffer, self._world = buffer, buffer.world
        self._drawn = 0  # the steps played by the time of the latest table

    def scout(self) -> None:
        """Head for where the prototypes are sparse, over and over."""
        for done in range(SCOUTINGS):
            self._world.progress("Looking for new places", done, SCOUTINGS)
            self._build(PROTOTYPES[0])
            self._roam(self._buffer.allowance(SCOUTING * (SCOUTINGS - done)) // (SCOUTINGS - done))

    def update(self, features: ContinuousFeatures) -> None:
        """Make the table anew, if much has been played since."""
        if self._world.steps > GROWTH * self._drawn:
            self._redraw(features, PROTOTYPES[1])

    def _redraw(self, features: ContinuousFeatures, size: int) -> None:
        self._build(size)
        self._drawn = self._world.steps
        steps = self._table.steps
        found = features.network(features.rows(*steps[:4]))
        self._features = np.hstack([found, steps.outcomes], dtype=np.float32)

    def policy(self, reward: Any, foresight: int = FORESIGHTS[0]) -> Actor:
        """The best one for these weights of the features."""
        return self._solve(self._features @ reward.astype(np.float32), foresight)

    def finalists(self, features: ContinuousFeatures, reward: Any) -> Iterator[Actor]:
        """Policies from fine tables, each of which has seen the trials of those before."""
        for done, foresight in enumerate(FORESIGHTS):
            self._world.progress("Planning", done, len(FORESIGHTS))
            self._redraw(features, PROTOTYPES[2])
            yield self.policy(reward, foresight)

    def likeness(self, policy: Network, played: Sequence[Trajectory]) -> Network:
        """A linear policy like this one, which has `played` these episodes."""
        buffer = self._buffer
        unit = deviation(Dataset.of(buffer.played).states)
        return buffer.actions.likeness(policy, Dataset.of(played).states, unit, self._world.rng)

    def _build(self, size: int) -> None:
        buffer = self._buffer
        size = min(size, 1 + MOST_MOVES // len(buffer.actions.menu))
        self._table = PrototypeMDP(Dataset.of(buffer.played), buffer.actions, size, self._world.rng)

    def _roam(self, steps: int) -> None:
        policy = self._solve(self._table.room, FORESIGHTS[0])
        self._buffer.wander(lambda: self._buffer.slipping(policy), steps)

    def _solve(self, rewards: Floats, foresight: int) -> Actor:
        world = self._world
        return self._table.solve(
            rewards, min(world.discount, 1 - 1 / min(foresight, world.horizon))
        )


class Trainer:
    """Lets a learner that takes numbers play on the learned reward, a stretch at a time.

    It goes on from `policy`.
    """

    def __init__(self, buffer: ReplayBuffer, learner: Learner, start: Actor | None) -> None:
        self._buffer, self._world, self._learner = buffer, buffer.world, learner
        self.policy = start

    def train(
        self, features: ContinuousFeatures, reward: Any, steps: int, text: str
    ) -> Actor | None:
        """Improve on its last policy. None if the caps leave no room for that."""
        buffer, world = self._buffer, self._world
        begun, steps = world.steps, buffer.allowance(steps)
        if steps < 2 * np.mean([len(t) for t in buffer.played[-8:]]):
            return None

        def watch(episode: Trajectory) -> None:
            world.progress(text, world.steps - begun, steps)
            buffer.keep(episode)

        def source(episode: Trajectory) -> Floats:
            return np.asarray(features.steps(episode) @ reward)

        self.policy = world.train(self._learner, source, steps, self.policy, watch, buffer.played)
        return self.policy
