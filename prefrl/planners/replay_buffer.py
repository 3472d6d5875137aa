"""Plays episodes within the run's caps, and keeps enough of them."""

import math
import weakref
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from prefrl.base.arrays import Floats, Singles
from prefrl.data.dataset import Dataset
from prefrl.data.trajectories import Trajectory
from prefrl.models.features import ContinuousFeatures
from prefrl.planners.exploration import Actions
from prefrl.planners.prototypes import deviation
from prefrl.protocols.continuous_world import Actor, ContinuousWorld

SURVEY = 2000, 5000  # steps of held random actions, then of random linear policies
GLIMPSE = 200  # steps in an episode of the survey, as many short ones show more than few long ones
HOLDS = 2, 8, 30  # steps for which a random action is held, as time scales are not known
SLIPS = 0.15  # the share of random steps that shows what the other actions would have done
VARIETY = 0.25  # the greatest share of random steps, or noise, in an episode that is to be shown
DEMONSTRATION = 2000  # steps of a sensible policy before the first question
# Steps and their features, beyond which episodes after the survey are forgotten at random
MOST_STEPS, MOST_FEATURES = 300_000, 75_000_000
OPENING, CLOSING = 0.35, 0.2  # shares of a cap for before the first question, and after the last
USUAL_QUESTIONS = 50  # over which a cap is spread if questions have none


Source: TypeAlias = Callable[[Trajectory], Floats]  # a reward for each step


class ReplayBuffer:
    """`played` has the episodes that are kept, and `fresh` those that nobody has clipped yet."""

    def __init__(self, world: ContinuousWorld) -> None:
        self.world, self.actions = world, Actions(world.action_space)
        self.idle = self.actions.resting(world.observation_space.shape[0])
        self.played: list[Trajectory] = []
        self.fresh: list[Trajectory] = []
        self._surveyed = self._unshown = self._kept = 0
        self._share, self._capacity = 0.0, MOST_STEPS
        self._features = weakref.WeakKeyDictionary[Trajectory, Singles]()

    @property
    def shown(self) -> list[Trajectory]:
        """The episodes that are worth asking about."""
        return self.played[self._unshown :] or self.played

    def source(self, features: ContinuousFeatures, reward: Any) -> Source:
        """The reward with these weights. An episode's features are found once, for all rewards."""
        weights, known = np.asarray(reward, np.float32), self._features
        self._capacity = min(MOST_STEPS, MOST_FEATURES // features.size)

        def rewards(episode: Trajectory) -> Floats:
            if (found := known.get(episode)) is None:
                found = known[episode] = features.steps(episode).astype(np.float32)
            return np.asarray(found @ weights)

        return rewards

    def release(self, share: float | None = None) -> None:
        """Let play use this share of the caps on steps and episodes, or what is due by now."""
        world, cap = self.world, self.world.budget.queries
        asked = (world.queries + 1) / max(USUAL_QUESTIONS if cap is None else cap, 1)
        due = OPENING + (1 - OPENING - CLOSING) * asked
        self._share = min(due if share is None else share, 1.0)

    def room(self, share: float = 1.0) -> int | None:
        """The steps left within this share of the caps, if there are any caps. One step is held
        back, so that questions can go on."""
        world, budget, left = self.world, self.world.budget, []
        if budget.steps is not None:
            left.append(share * budget.steps - 1 - world.steps)
        if budget.episodes is not None:
            length = world.steps / world.episodes if world.episodes else world.horizon
            left.append((int(share * budget.episodes) - 1 - world.episodes) * length)
        return max(math.floor(min(left)), 0) if left else None

    def allowance(self, wanted: int) -> int:
        """How many of these steps can be played now."""
        room = self.room(self._share) if self.world.running() else 0
        return wanted if room is None else min(wanted, room)

    def play(self, policy: Actor, steps: int, seed: int | None = None) -> Trajectory | None:
        """An episode, or its first `steps`. None if the caps leave no room for that."""
        steps = min(steps, self.world.horizon)
        if self.allowance(steps) < steps:
            return None
        self.keep(played := self.world.play(policy, seed, steps))
        return played

    def wander(self, policies: Callable[[], Actor], steps: int) -> None:
        """Play so many steps, in short episodes of one policy each."""
        end = self.world.steps + steps
        while room := min(self.allowance(end - self.world.steps), GLIMPSE):
            self.play(policies(), room)

    def random(self) -> Actor:
        """A policy of random actions, which it holds for one of several times."""
        return self.actions.with_random(self.world, self.idle, 1, self.world.rng.choice(HOLDS))

    def slipping(self, policy: Actor) -> Actor:
        """The policy with a few random steps."""
        return self.actions.with_random(self.world, policy, SLIPS, 1)

    def varied(self, policy: Actor) -> Actor:
        """The policy with some slips or noise, as someone might really play it."""
        amount = VARIETY * self.world.rng.random()
        if self.actions.finite:
            return self.actions.with_random(self.world, policy, amount, 1)
        return self.actions.with_noise(self.world, policy, amount)

    def demonstrate(self, policy: Actor, alone: bool) -> None:
        """Play variations of a sensible policy. If `alone`, nothing earlier is shown any more."""
        if alone:
            self._unshown, self.fresh = len(self.played), []
        self.wander(lambda: self.varied(policy), DEMONSTRATION)

    def survey(self) -> None:
        """See what can happen, with no reward in mind."""
        world, actions, rng = self.world, self.actions, self.world.rng
        world.progress("Looking around", 0, sum(SURVEY))
        self.release(OPENING / 4)
        self.wander(self.random, SURVEY[0])
        self.release(OPENING * 2 / 3)
        world.progress("Looking around", SURVEY[0], sum(SURVEY))
        if self.played:
            seen = Dataset.of(self.played).next_states
            unit = deviation(seen)
            self.wander(lambda: self.slipping(actions.linear(seen, unit, rng)), SURVEY[1])
        self.release(OPENING)
        self._surveyed, self._kept = len(self.played), 0

    def keep(self, episode: Trajectory) -> None:
        """Take in an episode that was played."""
        self.played.append(episode)
        self.fresh.append(episode)
        self._kept += len(episode)
        while self._kept > self._capacity and len(self.played) > self._surveyed + 1:
            lost = self.played.pop(self.world.rng.integers(self._surveyed, len(self.played) - 1))
            self._kept -= len(lost)
        del self.fresh[: -len(self.played)]
