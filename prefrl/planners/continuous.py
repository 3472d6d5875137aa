"""Two ways from a reward to a policy: a table of prototype states, and a learner of numbers."""

from typing import Any

import numpy as np

from prefrl.base.arrays import Floats
from prefrl.base.errors import InputError
from prefrl.data.dataset import Dataset
from prefrl.data.declarations import Budget, Offer
from prefrl.data.trajectories import Trajectory
from prefrl.models.features import ContinuousFeatures
from prefrl.planners.prototypes import PrototypeMDP, unforeseen
from prefrl.planners.replay_buffer import USUAL_QUESTIONS, ReplayBuffer, Source
from prefrl.protocols.continuous_world import Actor
from prefrl.protocols.parts import Learner
from prefrl.registry.abilities import learner_for, learners_with
from prefrl.registry.components import create
from prefrl.registry.describing import describe

PROTOTYPES = 600, 1200, 2500  # in a table for exploring, for questions, and for the last policy
MOST_MOVES = 20_000  # prototypes × actions
SCOUTINGS, SCOUTING = 3, 1500  # tables made to find new places, and the steps played on each
FORESIGHT, LAST_FORESIGHT = 100, 200  # steps, or 1 / (1 - discount)
REHEARSAL = 2000  # steps that show the last table where its policy goes
GROWTH = 1.3  # of the steps played, at which a table is out of date


WIDEST, MOST_ACTIONS = 6, 27  # the parts of an observation, and the actions, that a table can cover
FORESEEABLE = 0.04  # the most that a table may leave `unforeseen`, since it models no noise
BESIDE_TABLE, FEWEST = 8, 5000  # a learner then gets this part of its steps, if that is so many
USUAL_STEPS = 200_000  # for a learner that declares none
ENOUGH_EPISODES = 6000  # if they are short, though a learner always gets a twentieth of its steps
PRACTICE = 0.6  # the share of all training that comes before the last answer
STRETCHES = 40  # no stretch is more than this part of all training, so that nobody waits for it
SHORTEST = 1000  # steps in a stretch, unless ten episodes are fewer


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
        self._features = np.hstack([found, features.measure(steps.outcomes)], dtype=np.float32)

    def policy(self, reward: Any, last: bool = False) -> Actor:
        """The best one for these weights of the features. The `last` looks further ahead."""
        rewards = self._features @ reward.astype(np.float32)
        return self._solve(rewards, LAST_FORESIGHT if last else FORESIGHT)

    def refine(self, features: ContinuousFeatures, reward: Any) -> None:
        """Make a fine table, which has seen where a coarser one's policy goes."""
        self._world.progress("Planning", 0, 1)
        self.update(features)
        coarse = self.policy(reward, last=True)
        self._buffer.wander(lambda: coarse, self._buffer.allowance(4 * REHEARSAL) // 4)
        self._redraw(features, PROTOTYPES[2])

    def _build(self, size: int) -> None:
        buffer = self._buffer
        size = min(size, 1 + MOST_MOVES // len(buffer.actions.menu))
        self._table = PrototypeMDP(Dataset.of(buffer.played), buffer.actions, size, self._world.rng)

    def _roam(self, steps: int) -> None:
        policy = self._solve(self._table.room, FORESIGHT)
        self._buffer.wander(lambda: self._buffer.slipping(policy), steps)

    def _solve(self, rewards: Floats, foresight: int) -> Actor:
        world = self._world
        return self._table.solve(
            rewards, min(world.discount, 1 - 1 / min(foresight, world.horizon))
        )


class Trainer:
    """Lets a learner that takes numbers play `total` steps on learned rewards, in stretches.

    `policy` is its latest. With `stores`, it learns from the buffer's episodes and adds its own.
    """

    def __init__(self, buffer: ReplayBuffer, learner: Learner, total: int, stores: bool) -> None:
        self._buffer, self._world, self._learner = buffer, buffer.world, learner
        self._total, self._stores = total, stores
        self.spec, self.left = describe(learner), total
        self.policy: Actor | None = None

    def practise(self, source: Source) -> None:
        """Train for one of the stretches between questions."""
        world, total = self._world, self._total
        questions = max(world.budget.queries or USUAL_QUESTIONS, PRACTICE * STRETCHES)
        least = max(2 * world.horizon, min(10 * world.horizon, SHORTEST))
        steps = max(int(PRACTICE * total / questions), least)
        spare = self.left - (1 - PRACTICE) * total / 2
        if steps <= min(spare, self._buffer.allowance(steps)):
            self.train(source, steps)

    def train(
        self,
        source: Source,
        steps: int,
        start: Actor | None = None,
        bar: tuple[int, int] | None = None,
    ) -> None:
        """Go on for so many steps, if two episodes fit. The first time, begin from `start`.

        `bar` has the steps done so far and the total, if this is a part of a longer training.
        """
        buffer, world = self._buffer, self._world
        if steps < 2 * np.mean([len(t) for t in buffer.played[-8:]]):
            return
        begun, (done, total) = world.steps, bar or (0, steps)

        def watch(episode: Trajectory) -> None:
            world.progress("Training the policy", done + world.steps - begun, total)
            if self._stores:
                buffer.keep(episode)

        start, replay = self.policy or start or world.start, buffer.played if self._stores else ()
        later = max(self.left - steps, 0)
        self.policy = world.train(self._learner, source, steps, start, watch, replay, later)
        self.left -= world.steps - begun


def choose_planners(
    buffer: ReplayBuffer, named: Learner | str | None
) -> tuple[PrototypePlanner | None, list[Trainer]]:
    """The planner that was `named`, or else the two that suit the steps played so far best."""
    world, actions, seen = buffer.world, buffer.actions, Dataset.of(buffer.played)
    if named == "table":
        if not len(actions.menu):
            raise InputError(
                f"planner=table cannot cover actions of {actions.size} numbers. Leave it out."
            )
        return PrototypePlanner(buffer), []
    learners = [create("learner", named)] if named else suitable_planners(buffer)
    steps, room = [_usual_steps(learner, world.horizon) for learner in learners], buffer.room()
    narrow = seen.states.shape[1] <= WIDEST and 0 < len(actions.menu) <= MOST_ACTIONS
    plain = narrow and not named and seen.next_masks is None
    hurried = room is not None and room < FEWEST
    if plain and (hurried or unforeseen(seen, actions) <= FORESEEABLE):
        total = _usual_steps(learners[0], world.horizon, BESIDE_TABLE)
        total = total if room is None else min(total, room // 2)
        beside = [Trainer(buffer, learners[0], total, stores=True)] if total >= FEWEST else []
        return PrototypePlanner(buffer), beside
    if room is not None:  # the last gets what the first leaves of a cap
        steps = [room] if len(steps) == 1 or room <= 2 * steps[0] else [steps[0], room - steps[0]]
    pairs = enumerate(zip(learners, steps, strict=False))
    return None, [Trainer(buffer, learner, total, stores=not at) for at, (learner, total) in pairs]


def suitable_planners(buffer: ReplayBuffer) -> list[Learner]:
    """One or two installed planners, by the `suitability` that each declares."""
    learner_for(Offer.PLANNER, "plan")  # which refuses if there is none
    learners = [create("learner", entry.factory()) for entry in learners_with(Offer.PLANNER)]
    ranks = [x.suitability(buffer.world) if hasattr(x, "suitability") else 0 for x in learners]
    first, *others = np.argsort(np.negative(ranks), kind="stable")
    return [learners[first], *(learners[at] for at in others[:1] if ranks[at])]


def _usual_steps(learner: Learner, horizon: int, part: int = 1) -> int:
    budget: Budget = getattr(learner, "default_budget", Budget())
    steps = getattr(learner, "planning_steps", None) or budget.steps or USUAL_STEPS
    return min(steps // part, max(steps // 20, ENOUGH_EPISODES * horizon))
