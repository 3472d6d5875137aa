"""The planner of a table: backward induction in the dynamics as they are known."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from prefrl import Answer, Assessment, Floats, Ints, Singles, Status, World
from prefrl.planners import Dynamics, ModelLearner, Pessimism, PlanningTask
from prefrl.toolkit import Features, frame_length, random_policy
from prefrl_active.belief import Belief
from prefrl_active.outcomes import SAMPLE, Bends
from prefrl_active.requirements import Lagrangian
from prefrl_active.tabular.constrained import ConstrainedPlanner

KINDS = "cells", "arrivals", "endings", "cutoffs", "outcomes"

FIRST_STEPS = 500_000  # of exploring, at most, before the first question
LATER_STEPS = 200_000  # and before every so many of the others
EVERY = 4
RIVALS = 24  # policies drawn for each question
UNNOTICED = 0.01  # a loss in one decision that does not count, as a share of optimal - uniform
SURE = 0.9  # the confidence at which nothing but ties makes a decision equivalent
WORK = 2e8  # operations to spend on planning for one question
FARTHEST = 1000  # steps planned in a continuing problem, unless its frame is longer


class PosteriorPlanning:
    """`policies` (P, rows, S) are the latest rivals. With a `focus`, they differ from the
    recommended policy only in those states."""

    def __init__(self, world: World, known_dynamics: bool, focus: Sequence[int] = ()) -> None:
        self._world, self._focus, steps = world, list(focus), world.horizon
        if world.continuing and world.discount < 1:
            steps = max(steps, min(frame_length(world.discount), FARTHEST))
        self._model_learner = None if known_dynamics or world.log else ModelLearner(world)
        if self._model_learner:
            self._model_learner.explore(FIRST_STEPS)
        mdp = self._model_learner.mdp if self._model_learner else world.dynamics()
        # Transitions at even intervals of probability, in an order that follows no pattern of rows
        marks = np.arange(1, SAMPLE) * (5**0.5 - 1) / 2 % 1 * mdp.probabilities.sum()
        drawn = np.searchsorted(np.cumsum(mdp.probabilities)[:-1], marks)
        self.bends = Bends(np.zeros((1, 0)) if mdp.outcomes is None else mdp.outcomes[drawn])
        self.features = features = self.bends.added_to(Features(world, KINDS, every_cell=True))
        self._task = PlanningTask(features, world.allowed, steps, world.continuing)
        self.dynamics = Dynamics(self._task, mdp)
        self._log = Pessimism(mdp, features, steps, world.continuing) if world.log else None
        # Breaks ties between actions, so that results do not depend on how they are numbered.
        self._tie_breaker = 1e-6 * world.rng.standard_normal(features.size, np.float32)
        self._tie_breaker[features.measured] = 0

    def extremes(self) -> Ints:
        """(P, rows, S): the policies that seek and shun each outcome, and random ones."""
        features, world = self._task.features, self._world
        rows = np.arange(features.size)[features.blocks["outcomes"]]
        units = (np.arange(features.size)[:, None] == rows).astype(np.float32)
        wild = [random_policy(world) for _ in range(max(len(rows), RIVALS * (not len(rows))))]
        seeking = list(self._plan(np.hstack([units, -units]))) if len(rows) else []
        return np.array([*seeking, *(p[: 1 if world.continuing else None] for p in wild)])

    def rivals(self, belief: Belief, optimistic_reward: Singles | None) -> Singles:
        if self._world.queries % EVERY == EVERY - 1:
            self._explore(LATER_STEPS)
        drawn = belief.sample(int(np.clip(WORK // self.dynamics.work, 2, RIVALS)))
        if optimistic_reward is not None:
            drawn[:, -1] = optimistic_reward
        rewards, binding, start = np.column_stack([belief.reward, drawn]), [], None
        if self._world.requirements:
            search = self._search(belief, final=False)
            rewards -= (self._multipliers(search, belief, rewards) @ search.rows).T
            binding = np.flatnonzero(search.multipliers @ np.abs(search.rows)).tolist()
        self.policies = self._plan(rewards)
        if self._focus:
            ours, actions = self.policies[0], self._task.allowed[self._focus].nonzero()
            self.policies = np.tile(ours, (1 + min(len(actions[0]), 4 * RIVALS), 1, 1))
            for policy, place, action in zip(self.policies[1:], *actions, strict=False):
                policy[:, self._focus[place]] = action
            start = (self.dynamics.start + np.isin(range(self._world.states), self._focus)) / 2
        expected = self.dynamics.expected_features(self.policies, start)
        expected[:, binding] = 0  # any policy that may be chosen has as much of these
        return expected

    def settle(self, belief: Belief) -> None:
        """Earlier answers came without the exploring that goes with each question."""
        if not self._world.queries and belief.heard:
            self._explore(LATER_STEPS * min(1 + belief.answers.total() // EVERY, 5))

    def policy(self, belief: Belief) -> Ints:
        """(H, S): the best policy for the mean reward."""
        return self._whole(self._search(belief).best(belief.reward))

    def _whole(self, policy: Ints) -> Ints:
        return np.broadcast_to(policy, (self._world.horizon, self._world.states)).copy()

    def _search(self, belief: Belief, final: bool = True) -> Lagrangian[Ints]:
        world, learner, reward = self._world, self._model_learner, belief.reward + self._tie_breaker
        if world.continuing and world.discount == 1:
            reward[self._task.features.blocks["cells"]] -= self._step_cost(reward)
        visits, episodes = (learner.visits, learner.starts.sum()) if learner else (None, 0)
        if world.log:
            visits, episodes = world.log.counts(world.states, world.actions), len(world.log)
        penalty = self._log.penalty(reward) if self._log else None
        planner = ConstrainedPlanner(self.dynamics, world.requirements, penalty, visits, episodes)
        return planner.search(reward, final)

    @staticmethod
    def _multipliers(search: Lagrangian[Ints], belief: Belief, rewards: Singles) -> Floats:
        """(P, C), for other `rewards` (size, P). One that binds offsets its outcome's weight."""
        shifted = search.multipliers + (rewards.T - belief.reward) @ search.rows.T
        return np.asarray(np.maximum(shifted, 0) * (search.multipliers > 0))

    def assess(self, belief: Belief) -> Assessment:
        """What the policy loses under each draw: in all, and in each decision."""
        world, dynamics, search = self._world, self.dynamics, self._search(belief)
        told, policy = search.assessment(belief.reward), self._whole(search.best(belief.reward))
        if not world.additive:
            return told
        count = int(np.clip(2 * WORK // dynamics.work, 40, min(belief.effects.shape[1], 256)))
        chosen = np.linspace(0, belief.effects.shape[1] - 1, count).astype(int)
        rewards = belief.basis @ belief.effects[:, chosen]
        rows = 1 if world.continuing else world.horizon
        gaps = np.empty((rows, world.states, count), np.float16)
        multipliers = self._multipliers(search, belief, rewards)
        penalised = rewards - (multipliers @ search.rows).T.astype(np.float32)
        luck = self._log.luck(belief.reward, count) if self._log else None
        for step, q, best in dynamics.backups(penalised, penalty=luck):
            if step < rows:
                gaps[step] = np.minimum(best - q[np.arange(world.states), policy[step]], 1e3)
        expected = np.vstack([dynamics.expected_features(p) for p in (policy[None], None)])
        ours, uniform = expected @ rewards
        # By weak duality, no policy that meets the requirements earns more.
        optimal = free = np.maximum(dynamics.start @ best + multipliers @ search.bounds, ours)
        if multipliers.any():
            *_, (_, _, best) = dynamics.backups(rewards, penalty=luck)
            free = np.maximum(dynamics.start @ best, ours)
        span = np.maximum(free - uniform, 1e-3)

        # Nor does a loss count if the rater would call it a tie.
        unnoticed = np.maximum(UNNOTICED * span, belief.indifference[chosen])
        confidence = self._tempered((gaps <= unnoticed).mean(axis=2), belief)
        losses = (np.minimum(optimal, free) - ours + belief.discrepancy()) / span
        bound = None if told.warnings else belief.bound(losses + self._unsupported(expected[0]))
        told = attrs.evolve(told, confidence=confidence, loss_bound=bound)
        if belief.heard != {Answer.TIE}:
            return told
        status = np.where(confidence >= SURE, Status.EQUIVALENT, Status.OPEN)
        choices = world.reachable & (world.allowed.sum(axis=1) > 1)
        return attrs.evolve(told, status=np.where(choices, status, Status.NO_CHOICE))

    def _unsupported(self, expected: Singles) -> float:
        """The share of a policy's steps that are in states where a log is too thin to judge it."""
        if not self._log:
            return 0.0
        visits = expected[self._task.features.blocks["cells"]].reshape(self._world.allowed.shape)
        return float(visits[self._log.thin].sum() / visits.sum())

    def _tempered(self, confidence: Floats, belief: Belief) -> Floats:
        """(H, S). The choice is a guess if the answers are worthless, or an action is untried."""
        world = self._world
        blind = np.full((world.horizon, world.states), not belief.heard)
        if self._model_learner:
            blind |= ((self._model_learner.visits == 0) & world.allowed).any(axis=2)
        options = np.maximum(world.allowed.sum(axis=1), 1)
        if self._log:  # where it is thin, the best action may be one that it lacks
            blind |= self._log.thin
            options[self._log.thin] = world.actions
        guess = 1 / options
        confidence = np.where(world.allowed.any(axis=1), confidence, 1.0)
        doubted = confidence - belief.doubt * np.maximum(confidence - guess, 0)
        return np.asarray(np.where(blind, guess, doubted))

    def _step_cost(self, reward: Singles) -> float:
        """A cost for each step under which no loop pays. Without a discount none truly does, and a
        policy that is the same at every step would never leave one."""
        steps, values = self._task.steps, {}
        for step, _, best in self.dynamics.backups(reward[:, None], 3 * steps):
            if step % steps == 0:
                values[step] = best[self._world.reachable[0]]
        gain = max(float((values[0] - values[steps]).max()) / steps, 0.0)
        return 1.05 * gain + 1e-4 * float(np.abs(values[2 * steps]).max()) / math.sqrt(steps)

    def _plan(self, rewards: Singles) -> Ints:
        """Best policies, with ties broken at random."""
        cells = self._task.features.blocks["cells"]
        rewards[cells] += 1e-5 * self._world.rng.random(rewards[cells].shape, np.float32) - 5e-6
        penalty = self._log.penalty(rewards[:, 0]) if self._log else None
        return self.dynamics.best_policies(rewards, penalty)

    def _explore(self, steps: int) -> None:
        if self._model_learner:
            self._model_learner.explore(steps)
            if self.dynamics.mdp is not self._model_learner.mdp:
                self.dynamics = Dynamics(self._task, self._model_learner.mdp)
