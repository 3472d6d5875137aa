"""The world of a continuous problem. See `protocols.ContinuousWorld`."""

import contextlib
import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from prefrl.base.arrays import Bools, Floats
from prefrl.base.errors import ContractError, Stopped
from prefrl.data.dataset import Dataset
from prefrl.data.declarations import Budget
from prefrl.data.trajectories import Answer, Batch, Origin, Trajectory
from prefrl.engine.base_host import BaseHost
from prefrl.engine.base_world import RunInputs, RunOutputs, SharedWorld
from prefrl.engine.episodes import is_running
from prefrl.models.network import Network
from prefrl.problems.continuous import ContinuousProblem
from prefrl.protocols.continuous_world import Actor
from prefrl.protocols.parts import Learner, Planning


class ContinuousHost(BaseHost):
    """Steps the simulator, and keeps the episode in play."""

    problem: ContinuousProblem

    def __init__(self, problem: ContinuousProblem, oracle: Any, budget: Budget, seed: int) -> None:
        super().__init__(problem, oracle, budget, seed)
        self._seeds = int(self.environment_rng.integers(2**62))  # where a learner's seeds begin
        self.meanwhile: Callable[[], None] | None = None
        self.mask: Bools | None = None
        self._begin(0, [])

    def consult(self, first: Batch, second: Batch) -> Answer:
        """The learner's work comes between question and answer, whether or not a person thinks."""
        work, self.meanwhile = self.meanwhile, None
        if work is None:
            return super().consult(first, second)
        if hasattr(self.oracle, "meanwhile") and self._copyable:
            self.oracle.meanwhile = lambda: self.attempt("learner", work)
            return super().consult(first, second)
        answer = super().consult(first, second)
        self.attempt("learner", work)
        return answer

    @functools.cached_property
    def _copyable(self) -> bool:
        """If not, a person's clips are drawn on the simulator itself, so it must stand still."""
        try:
            copy.deepcopy(self.problem.model)
        except Exception:
            return False
        return True

    def _begin(self, seed: int, states: list[Floats]) -> None:
        self._seed, self._states = seed, states
        self._actions: list[Any] = []
        self._facts: list[Floats | None] = []
        self._masks = [self.mask]
        self.paid: list[float] = []

    def reset(self, seed: int | None) -> Floats:
        """Begin an episode."""
        core = self.core
        self.tick()
        if not is_running(core):
            raise Stopped
        own = self.environment_rng.integers(2**62) if seed is None else self._seeds + int(seed)
        self._rng = np.random.default_rng(own := int(own) % 2**62)
        if (state := self.attempt("environment", self.problem.model.reset, self._rng)) is None:
            raise Stopped
        self.mask = self.attempt("environment", self.problem.model.mask)
        self._begin(own, [state])
        core.episodes += 1
        core.clock, core.live, core.terminated = 0, True, False
        return state.copy()

    def step(self, action: Any) -> Floats:
        """Take an action."""
        core, model = self.core, self.problem.model
        if not core.live:
            raise ContractError("it called step() with no episode in play; check world.live")
        action = model.action(action)
        step = self.attempt("environment", model.step, self._states[-1], action, self._rng)
        if step is None:
            raise Stopped
        self._states.append(step.arrival)
        self._actions.append(action)
        self._facts.append(step.outcomes)
        self.mask = self.attempt("environment", model.mask)
        self._masks.append(self.mask)
        self.paid.append(step.reward)
        core.clock = clock = len(self.paid)
        core.steps += 1
        self._cut = not step.terminated and (step.truncated or clock == core.horizon)
        if step.terminated or self._cut or core.steps > core.last_start:
            core.live, core.terminated = False, step.terminated
            core.terminations += step.terminated
        arrival: Floats = step.arrival.copy()
        return arrival

    def play(self, policy: Actor, seed: int | None = None, steps: int | None = None) -> Trajectory:
        state, core = self.reset(seed), self.core
        network = policy if isinstance(policy, Network) else lambda state, *_: policy(state)
        while core.live and core.clock != steps:
            state = self.step(network(state, core.clock, self.mask))
        core.live = False
        return self.trajectory()

    def trajectory(self, start: int = 0) -> Trajectory:
        """The episode so far, with its true rewards. Only a whole one has an `origin`."""
        actions, masks = np.array(self._actions[start:]), None
        if any(mask is not None for mask in self._masks):
            every = np.ones(self.problem.model.choices, dtype=bool)
            masks = np.array([every if mask is None else mask for mask in self._masks[start:]])
        return Trajectory(
            np.array(self._states[start:]),
            actions,
            np.array(self.paid[start:]),
            start,
            self.core.terminated,
            bool(self.paid) and self._cut,
            np.array(self._facts[start:]) if self.problem.labels.outcomes else None,
            None if start else Origin(self._seed, actions[:0]),
            masks,
        )


class PlainWorld(SharedWorld):
    """Implements `ContinuousWorld`. With a `source`, it is the world that `train` makes."""

    _host: ContinuousHost
    continuous = True

    def __init__(
        self,
        host: ContinuousHost,
        outputs: RunOutputs,
        inputs: RunInputs,
        source: Callable[[Trajectory], Floats] | None = None,
        watch: Callable[[Trajectory], None] | None = None,
        replay: Sequence[Trajectory] = (),
    ) -> None:
        super().__init__(host, outputs, inputs)
        simulator = host.problem.model.simulator
        self.observation_space = simulator.observation_space
        self.action_space = simulator.action_space
        self.start: Actor | None = inputs.start
        self.later_steps = 0
        self._source, self._watch, self._replay = source, watch, replay
        # By the id of the policy that a planner gave last: that policy, its learner and the planner
        self._planners: dict[int, tuple[Actor, Learner, Learner]] = {}
        self._before = host.tally()

    @property
    def episodes(self) -> int:
        return self._core.episodes - self._before.episodes

    @property
    def steps(self) -> int:
        return self._core.steps - self._before.steps

    @property
    def mask(self) -> Bools | None:
        return self._host.mask

    def meanwhile(self, work: Callable[[], None] | None) -> None:
        self._host.meanwhile = work

    def running(self) -> bool:
        return is_running(self._core)

    def reset(self, seed: int | None = None) -> Floats:
        return self._host.reset(seed)

    def step(self, action: Any) -> Floats:
        arrival = self._host.step(action)
        if self._watch and not self._core.live:
            self._watch(self.trajectory())
        return arrival

    def play(self, policy: Actor, seed: int | None = None, steps: int | None = None) -> Trajectory:
        played = self._host.hide(self._host.play(policy, seed, steps))
        if self._watch:
            self._watch(played)
        return played

    def sample(self, policy: Actor, count: int = 1) -> list[Trajectory]:
        played = [self.play(policy) for _ in range(count) if self.running()]
        return [t for t in played if t.terminated or t.truncated]

    def _trajectory(self) -> Trajectory:
        return self._host.trajectory()

    def rewards(self) -> Floats:
        return self._numbers(0)

    def reward(self) -> float:
        return float(self._numbers(self._core.clock - 1)[0])

    def _numbers(self, start: int) -> Floats:
        if self._source is None:
            if not self._core.numbers:
                raise ContractError("it read rewards without declaring Need.NUMBERS in its `needs`")
            return np.array(self._host.paid[start:])
        return self._relabelled(self._host.hide(self._host.trajectory(start)))

    def replay(self) -> Dataset | None:
        if not self._replay:
            return None
        rewards = np.concatenate([self._relabelled(episode) for episode in self._replay])
        return attrs.evolve(Dataset.of(self._replay), rewards=rewards)

    def _relabelled(self, steps: Trajectory) -> Floats:
        assert self._source is not None
        labels = np.asarray(self._source(steps), dtype=float)
        if labels.shape != (len(steps),) or not np.isfinite(labels).all():
            raise ContractError("a source of rewards must give a finite number for each step")
        return labels

    def train(
        self,
        learner: Learner,
        source: Callable[[Trajectory], Floats],
        steps: int,
        start: Actor | None = None,
        watch: Callable[[Trajectory], None] | None = None,
        replay: Sequence[Trajectory] = (),
        later_steps: int = 0,
    ) -> Actor:
        _, owner, planner = self._planners.pop(id(start), (None, None, learner))
        if owner != learner:
            planner = learner.planner() if isinstance(learner, Planning) else learner
        core = self._core
        outputs = RunOutputs(start, notes=self._outputs.notes, warnings=self._outputs.warnings)
        inputs = attrs.evolve(self._inputs, earlier=(), start=start)
        inner = PlainWorld(self._host, outputs, inputs, source, watch, replay)
        cap, core.last_start = core.last_start, min(core.last_start, core.steps + steps - 1)
        inner.budget = Budget(steps=max(core.last_start + 1 - core.steps, 0))
        inner.later_steps = later_steps
        try:
            with self.practice(), contextlib.suppress(Stopped):
                planner.learn(inner)
        finally:
            core.last_start, core.live = cap, False
        if not callable(outputs.policy):
            raise ContractError("its planner never called world.recommend() with a policy")
        policy: Actor = outputs.policy
        self._planners[id(policy)] = policy, learner, planner
        return policy
