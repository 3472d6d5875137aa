"""Plays episodes within the run's caps, and keeps enough of them."""

import math
from collections.abc import Callable

from prefrl.data.dataset import Dataset
from prefrl.data.trajectories import Trajectory
from prefrl.planners.exploration import Actions
from prefrl.planners.prototypes import deviation
from prefrl.protocols.continuous_world import Actor, ContinuousWorld

SURVEY = 2000, 5000  # steps of held random actions, then of random linear policies
GLIMPSE = 200  # steps in an episode of the survey, as many short ones show more than few long ones
HOLDS = 2, 8, 30  # steps for which a random action is held, as time scales are not known
SLIPS = 0.15  # the share of random steps that shows what the other actions would have done
REMEMBERED = 80_000  # steps, beyond which episodes after the survey are forgotten at random
OPENING, CLOSING = 0.35, 0.2  # shares of a cap for before the first question, and after the last
USUAL_QUESTIONS = 50  # over which a cap is spread if questions have none


class ReplayBuffer:
    """`played` has the episodes that are kept, and `fresh` those that nobody has clipped yet."""

    def __init__(self, world: ContinuousWorld) -> None:
        self.world, self.actions = world, Actions(world.action_space)
        self.idle = self.actions.resting(world.observation_space.shape[0])
        self.played: list[Trajectory] = []
        self.fresh: list[Trajectory] = []
        self._surveyed = self._kept = 0
        self._share = 0.0

    def release(self, share: float | None = None) -> None:
        """Let play use this share of the caps on steps and episodes, or what is due by now."""
        world, cap = self.world, self.world.budget.queries
        asked = (world.queries + 1) / max(USUAL_QUESTIONS if cap is None else cap, 1)
        due = OPENING + (1 - OPENING - CLOSING) * asked
        self._share = min(due if share is None else share, 1.0)

    def allowance(self, wanted: int) -> int:
        """How many of these steps can be played. One is held back, so that questions can go on."""
        world, budget, left = self.world, self.world.budget, float(wanted)
        if budget.steps is not None:
            left = min(left, self._share * budget.steps - 1 - world.steps)
        if budget.episodes is not None:
            length = world.steps / world.episodes if world.episodes else world.horizon
            left = min(left, (int(self._share * budget.episodes) - 1 - world.episodes) * length)
        return max(math.floor(left), 0) if world.running() else 0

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

    def slipping(self, policy: Actor) -> Actor:
        """The policy with a few random steps."""
        return self.actions.astray(policy, SLIPS, 1, self.world.rng)

    def survey(self) -> None:
        """See what can happen, with no reward in mind."""
        world, actions, rng = self.world, self.actions, self.world.rng
        world.progress("Looking around", 0, sum(SURVEY))
        self.release(OPENING / 4)
        self.wander(lambda: actions.astray(self.idle, 1, rng.choice(HOLDS), rng), SURVEY[0])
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
        while self._kept > REMEMBERED and len(self.played) > self._surveyed + 1:
            lost = self.played.pop(self.world.rng.integers(self._surveyed, len(self.played) - 1))
            self._kept -= len(lost)
        del self.fresh[: -len(self.played)]
