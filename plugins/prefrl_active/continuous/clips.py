"""The sides of a question: clips of one length, and shorter ones that reach an ending.

Without the short ones, no answer could tell whether it is good to end an episode.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import pdist, squareform

from prefrl import Dataset, Floats, Trajectory
from prefrl.planners import ReplayBuffer, deviation
from prefrl_active.history import Segments

LENGTH = 50  # steps: a second or two of most simulators
LONG = 150  # steps of a clip that is to show how an episode ends, or its totals
PARTS = 4  # a clip is at most this part of an episode, so that the way and the goal show apart
SHORTEST = 10  # steps of a clip that reaches an ending, unless its episode is shorter
FRESH, OLD = 30, 15  # clips offered for each question, of the latest episodes and of any
EACH = 6  # the most clips of one fresh episode
SAMPLE = 200  # clips that show how much a feature varies
GLANCES = 8  # moments at which two clips are compared for how alike they look
PLAIN = 0.5  # a difference that anyone sees, in standard deviations of an observation


class Clips:
    """Cuts clips from what a `ReplayBuffer` has played.

    They may be `long`, and so often whole episodes, if those have outcomes or end by themselves.
    """

    def __init__(self, buffer: ReplayBuffer, long: bool) -> None:
        self._buffer, self._world, horizon = buffer, buffer.world, buffer.world.horizon
        self.length = min(LENGTH, horizon, max(SHORTEST, horizon // PARTS))
        if long and (buffer.world.labels.outcomes or any(t.terminated for t in buffer.played)):
            self.length = min(LONG, horizon)
        self._unit = deviation(Dataset.of(buffer.shown).next_states)

    def sample(self) -> list[Trajectory]:
        """Clips like those that will be offered."""
        shown = self._buffer.shown
        return [clip for (clip,) in self.cut(shown, SAMPLE) + self._rarities()] or shown

    def offer(self) -> list[Segments]:
        """Further sides for the next question."""
        buffer = self._buffer
        fresh, buffer.fresh = buffer.fresh, []
        clips = self.cut(fresh, min(FRESH, EACH * len(fresh))) + self.cut(buffer.shown, OLD)
        return clips + self._rarities()

    def _rarities(self) -> list[Segments]:
        """For each outcome, a clip in which it occurs, from the latest episode that has one.

        A sensible policy may avoid an outcome, whose weight would then never be asked about.
        """
        world, played = self._world, self._buffer.played
        clips: list[Segments] = []
        missing = set(range(len(world.labels.outcomes)))
        for episode in reversed(played) if missing else ():
            assert episode.outcomes is not None
            for outcome in sorted(
                missing.intersection(np.flatnonzero(episode.outcomes.any(axis=0)))
            ):
                end = max(int(np.abs(episode.outcomes[:, outcome]).argmax()) + 1, self.length)
                clips.append((world.clip(episode, end - self.length, min(end, len(episode))),))
                missing.remove(outcome)
            if not missing:
                break
        return clips

    def cut(self, episodes: Sequence[Trajectory], count: int) -> list[Segments]:
        """Up to `count` clips. Starts and endings get more than their share, as they are brief."""
        rng, clips = self._world.rng, []
        for index in rng.integers(len(episodes), size=count) if episodes else ():
            episode, kind = episodes[index], rng.random()
            steps, length = len(episode), self.length
            if episode.terminated and (kind < 0.35 or steps < length):
                begin = steps - int(rng.integers(min(SHORTEST, length), length + 1))
            elif steps >= length or episode.truncated:
                begin = 0 if kind > 0.8 else int(rng.integers(max(steps - length, 0) + 1))
            else:
                continue
            begin = max(begin, 0)
            clips.append(self._world.clip(episode, begin, min(begin + length, steps)))
        return [(clip,) for clip in clips]

    def appeal(self, sides: Sequence[Segments]) -> Floats:
        """(N, N): from 0 for two clips that look the same, to 1 if they plainly differ."""
        moments = np.linspace(0, self.length, GLANCES).astype(int)
        looks = np.array([t.states[np.minimum(moments, len(t))] / self._unit for (t,) in sides])
        apart = np.max([pdist(look) for look in looks.transpose(2, 0, 1)], axis=0) / GLANCES**0.5
        lengths = np.array([[len(t) / SHORTEST] for (t,) in sides])
        return np.asarray(squareform(np.minimum(np.maximum(apart, pdist(lengths)) / PLAIN, 1)))
