"""Where the sides of a question come from: play, or a log. Long episodes are cut into clips."""

import numpy as np

from prefrl import Ints, Trajectory, World
from prefrl.toolkit import random_policy
from prefrl_active.history import Segments

PLAYS = 48  # episodes for each question
SLIPS = 1.5  # random steps in a side that is meant to stray from its policy
CLIP = 10  # steps in a side of a continuing problem: about as many as a person reads with care


class SegmentSampler:
    """Sides of at most `length` steps, about `plays` at a time."""

    def __init__(self, world: World) -> None:
        self._world, cap = world, world.budget.episodes
        self.plays = PLAYS if cap is None or world.log else int(np.clip(cap // 100, 2, PLAYS))
        self.length = min(world.horizon, CLIP) if world.continuing else world.horizon

    def of(self, policies: Ints) -> list[Segments]:
        """Sides that show `policies` (P, rows, S). A log shows whatever it has."""
        world = self._world
        if world.log:
            # One that was cut off early would differ from the others mainly by its length.
            whole = world.log.terminated | (np.diff(world.log.offsets) >= self.length)
            among = np.flatnonzero(whole) if whole.sum() > 1 else np.arange(len(whole))
            count = min(len(among), 2 * self.plays)
            episodes = world.recorded(world.rng.choice(among, count, False).tolist())
        else:
            episodes = [t for policy in self._varied(policies) for t in world.sample(policy)]
        return [(t,) for t in (self._clips(episodes) if world.continuing else episodes)]

    def _varied(self, policies: Ints) -> Ints:
        """The policies to play, half of them with a few random steps."""
        world, wild = self._world, random_policy(self._world)
        plays = np.empty((self.plays, world.horizon, world.states), np.int64)
        plays[:] = policies[np.arange(self.plays) % len(policies)]
        for policy in plays[len(plays) // 2 :]:
            steps = world.rng.random(world.horizon) < SLIPS / self.length
            policy[steps] = wild[world.rng.permutation(world.horizon)[: steps.sum()]]
        return plays

    def _clips(self, episodes: list[Trajectory]) -> list[Trajectory]:
        """From each episode, a clip that starts in a state common to many if it can, and another
        that shows its ending or, if it has none, lies anywhere."""
        world, clips = self._world, []
        if not episodes:
            return []
        starts = [t.states[: max(len(t) - self.length, 0) + 1] for t in episodes]
        common = np.bincount(np.concatenate([np.unique(s) for s in starts])).argmax()
        for episode, states in zip(episodes, starts, strict=True):
            alike = np.flatnonzero(states == common)
            first = world.rng.choice(alike if len(alike) else len(states))
            second = len(states) - 1 if episode.terminated else world.rng.integers(len(states))
            for begin in sorted({int(first), int(second)}):
                clips.append(world.clip(episode, begin, min(begin + self.length, len(episode))))
        return clips
