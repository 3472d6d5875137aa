"""The planner that the loop sees on a continuous problem.

A table, if there is one, plans between questions. Otherwise the first trainer trains while each
question is being answered. After the last answer each finishes one policy, and they play the same
episodes. Those are scored by the learned reward, so they cost no answer.
"""

import functools
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np

from prefrl import Actor, Assessment, Floats, Singles, Trajectory
from prefrl.planners import PrototypePlanner, ReplayBuffer, Trainer
from prefrl.toolkit import ContinuousFeatures
from prefrl_active.belief import Belief
from prefrl_active.requirements import Lagrangian

OUTING = 250  # steps for which the policy and a rival are played before a question
RIVALS = 24  # recent pairs of episodes that say what is at stake
TRIAL_STEPS, TRIALS = 10_000, (8, 200)  # of a finished policy, and its least and most episodes


ROUNDS = 8  # in which the last training is cut, if requirements have to be priced in between


class Finalist(NamedTuple):
    """A policy, the spec of the planner that made it, and episodes that it has played."""

    policy: Actor
    planner: str
    episodes: Sequence[Trajectory] = ()


class ContinuousPlanning:
    """`best` is what it recommends."""

    def __init__(
        self,
        buffer: ReplayBuffer,
        features: ContinuousFeatures,
        table: PrototypePlanner | None,
        trainers: Sequence[Trainer],
    ) -> None:
        self._buffer, self._world, self._features = buffer, buffer.world, features
        self._table, self._trainers = table, trainers
        self.best = Finalist(
            self._world.start or buffer.idle, "table" if table else trainers[0].spec
        )
        self._finalists = Lagrangian[Finalist](self._world.requirements, features)
        self._trials = self._tried = 0
        self._leads: deque[Floats] = deque(maxlen=RIVALS)  # rivals' features, less the policy's
        self._pair_off()

    def rivals(self, belief: Belief, optimistic_reward: Singles | None) -> Floats:
        """Bring the policy up to date, and play it and one rival from the same start."""
        world, buffer, features = self._world, self._buffer, self._features
        buffer.release()
        if self._table:
            self._table.update(features)
            self._recommend(Finalist(self._table.policy(belief.reward), "table"))
            policy = self.best.policy
            drawn = belief.sample(1)[:, 0] if optimistic_reward is None else optimistic_reward
            rival = buffer.slipping(self._table.policy(drawn))
        else:
            trainer = self._trainers[0]
            if trainer.policy and not world.start:
                self._recommend(Finalist(trainer.policy, trainer.spec))
            if belief.heard or trainer.policy:
                source = buffer.source(features, belief.reward)
                world.meanwhile(functools.partial(trainer.practise, source))
            self._pair_off()
            policy = world.start or trainer.policy or world.baseline or buffer.idle
            rival = buffer.varied(world.baseline or policy)
        seed = int(world.rng.integers(2**31))
        ours, theirs = buffer.play(policy, OUTING, seed), buffer.play(rival, OUTING, seed)
        if ours and theirs:
            self._leads.append(features.mean([theirs]) - features.mean([ours]))
        return np.array([np.zeros(features.size), *self._leads])

    def settle(self, belief: Belief) -> None:
        """Finish each planner's policy, and recommend the one that earns most on the same seeds."""
        world, buffer, features = self._world, self._buffer, self._features
        world.meanwhile(None)
        buffer.release(1.0)
        if not belief.heard:
            return
        rounds, finalists = ROUNDS if world.requirements else 1, self._finalists
        contests = bool(world.start) + rounds * (bool(self._table) + len(self._trainers))
        affordable = buffer.allowance(10**9) // (5 * contests * world.horizon)
        self._trials = max(min(int(np.clip(TRIAL_STEPS // world.horizon, *TRIALS)), affordable), 1)
        if world.start:
            self._try(self.best, belief)
        if table := self._table:
            table.refine(features, belief.reward)
            for _ in range(rounds):
                policy = table.policy(finalists.penalised(belief.reward), last=True)
                self._try(Finalist(policy, "table"), belief)
        spare = self._trials * world.horizon
        for trainer in self._trainers:
            trainer.left = max(buffer.allowance(trainer.left + rounds * spare) - rounds * spare, 0)
        total = sum(trainer.left for trainer in self._trainers)
        for trainer in self._trainers:
            for later in reversed(range(rounds)):
                source = buffer.source(features, finalists.penalised(belief.reward))
                bar = total - sum(other.left for other in self._trainers), total
                steps = buffer.allowance(trainer.left // (later + 1) + spare) - spare
                trainer.train(source, steps, self.best.policy if table else None, bar)
                if trainer.policy:
                    self._try(Finalist(trainer.policy, trainer.spec), belief)

    def assess(self, belief: Belief) -> Assessment:
        """No bound is claimed: no planner knows how far from the best its policy is."""
        met = self._finalists.assessment(belief.reward)
        return attrs.evolve(met, findings={**met.findings, "planner": self.best.planner})

    def _try(self, finalist: Finalist, belief: Belief) -> None:
        """Play its trials, and recommend the best so far. A cap or a pause may prevent that."""
        buffer, features, count = self._buffer, self._features, self._trials
        played = [buffer.play(finalist.policy, self._world.horizon, seed) for seed in range(count)]
        if len(episodes := [episode for episode in played if episode]) == count:
            means = np.array([features.mean([episode]) for episode in episodes])
            errors = means[:, features.blocks["outcomes"]].std(axis=0) / count**0.5
            self._finalists.add(finalist._replace(episodes=episodes), means.mean(axis=0), errors)
            self._finalists.update(belief.reward)
            self._tried += 1
        self._recommend(self._finalists.best(belief.reward) if self._tried else finalist)

    def _pair_off(self) -> None:
        """Take random pairs of the latest episodes as rivals."""
        fresh, rng = self._buffer.fresh or self._buffer.shown, self._world.rng
        for pair in rng.integers(len(fresh), size=(RIVALS, 2)):
            first, second = (self._features.mean([fresh[index]]) for index in pair)
            self._leads.append(second - first)

    def _recommend(self, finalist: Finalist) -> None:
        self.best = finalist
        self._world.recommend(finalist.policy)
