"""A problem whose observations are rows of floats."""

import math
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

import prefrl.limits as limits
from prefrl.base.arrays import Floats
from prefrl.base.errors import ContractError, InputError
from prefrl.learned.network import Network
from prefrl.problems.base import BaseProblem
from prefrl.problems.simulated import Simulated, Step
from prefrl.protocols import ContinuousSimulator
from prefrl.vocabulary.declarations import Budget, Shape
from prefrl.vocabulary.trajectories import Trajectory


class ContinuousBox(Simulated):
    """A continuous simulator, with every reply checked. `choices` is 0 for `Box` actions."""

    def __init__(self, simulator: ContinuousSimulator) -> None:
        super().__init__(simulator)
        seen, moves = simulator.observation_space, simulator.action_space
        self.choices = int(getattr(moves, "n", 0))
        if len(seen.shape or ()) != 1 or not (self.choices or len(moves.shape or ()) == 1):
            raise ContractError(f"its spaces {seen} and {moves} must have one axis")
        if self.choices and (getattr(moves, "start", 0) or getattr(moves, "shape", ())):
            raise ContractError(
                f"its actions are {moves}, but choices must be a Discrete that counts from 0. "
                "Translate them in step()"
            )
        self.states, self.actions = int(seen.shape[0]), self.choices or int(moves.shape[0])
        limits.require_at_most(self.states, limits.OBSERVATION, "numbers in an observation")
        limits.require_at_most(self.actions, limits.ACTIONS, "actions")
        if not self.choices:
            self._low, self._high = moves.low.astype(float), moves.high.astype(float)
            if self.labels.action_form is None:
                form = " ".join(
                    map(str, [moves.low.dtype, *(self.labels.action_sizes or moves.shape)])
                )
                self.labels = attrs.evolve(self.labels, action_form=form)
            if not np.isfinite([self._low, self._high]).all():
                raise InputError(
                    f"Actions need finite bounds, and these are {moves}. Give the Box the least "
                    "and greatest action worth taking. If ClipAction hides its bounds, take that "
                    "off: prefrl clips actions itself."
                )

    @property
    def has_rewards(self) -> bool:
        """The simulator does not say that it has none, or they are made from its outcomes."""
        return self._weights is not None or getattr(self.simulator, "reward_range", ()) is not None

    def action(self, action: Any) -> Any:
        """A learner's action as the simulator takes it."""
        if self.choices:
            if not (np.asarray(action).dtype.kind in "biu" and 0 <= action < self.choices):
                raise ContractError(f"it took {action!r}, but actions are 0 to {self.choices - 1}")
            mask = self.simulator.action_mask() if hasattr(self.simulator, "action_mask") else None
            return int(action if mask is None or mask[int(action)] else np.argmax(mask))
        move = np.minimum(np.maximum(action, self._low), self._high)
        if move.shape != self._low.shape:
            raise ContractError(f"it took {action!r}, but actions have the shape {self._low.shape}")
        if math.isnan(sum(move.tolist())):
            raise ContractError(f"it took {action!r}, but an action may not hold NaN")
        return move

    def bounded(self, network: Network) -> Network:
        """A policy of `Box` actions that keeps within their bounds."""
        return network.clip(self._low, self._high)

    def reset(self, rng: Generator) -> Floats:
        """The first observation of a new episode."""
        return self._checked(self.simulator.reset(rng))

    def step(self, state: Floats, action: Any, rng: Generator) -> Step:
        """What comes of an action."""
        step = self._read(self.simulator.step(state, action, rng))
        return Step(self._checked(step.arrival), *step[1:])

    def _checked(self, observation: Any) -> Floats:
        seen = np.array(observation, dtype=float)
        if seen.shape != (self.states,) or not math.isfinite(sum(seen.tolist())):
            raise ContractError(f"it gave the observation {seen}, not {self.states} finite numbers")
        return seen

    def frames(self, clip: Trajectory, stride: int = 1) -> Iterator[NDArray[np.uint8]]:
        """Pictures of every `stride`-th state of a clip, from playing its episode again.

        There are none if the simulator draws nothing, and they stop if it no longer plays the same.
        """
        if clip.origin is None or not hasattr(self.simulator, "render"):
            return
        rng, lead = np.random.default_rng(clip.origin.seed), len(clip.origin.lead)
        state = self.reset(rng)
        for at, action in enumerate([*clip.origin.lead, *clip.actions, None], -lead):
            if at >= 0 and (at % stride == 0 or action is None):
                same = np.allclose(state, clip.states[at], rtol=1e-3, atol=1e-3)
                if not same or (frame := self.simulator.render()) is None:
                    return
                yield np.array(frame, dtype=np.uint8)
            if action is not None:
                state = self.step(state, self.action(action), rng).arrival


class ContinuousProblem(BaseProblem):
    """Each episode begins afresh, also with a `discount`."""

    model: ContinuousBox

    def shape(self, budget: Budget) -> Shape:
        """The size of a run on this problem."""
        model = self.model
        return Shape(model.states, model.actions, self.horizon, True, 0, budget, self.labels, True)
