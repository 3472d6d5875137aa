"""A problem whose observations are rows of floats."""

import math
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

import prefrl.limits as limits
from prefrl.base.arrays import Bools, Floats
from prefrl.base.errors import ContractError, InputError
from prefrl.base.warnings import warn
from prefrl.data.declarations import Budget, Offer, Shape
from prefrl.data.spaces import Real, Space
from prefrl.data.trajectories import Trajectory
from prefrl.models.network import Network
from prefrl.models.policy import Policy
from prefrl.problems.base import Problem
from prefrl.problems.simulated import Simulated, Step
from prefrl.protocols.parts import ContinuousSimulator


class ContinuousBox(Simulated):
    """A continuous simulator, with every reply checked. `choices` is 0 for `Box` actions, which
    are rounded if they are `whole` numbers."""

    def __init__(self, simulator: ContinuousSimulator) -> None:
        super().__init__(simulator)
        seen, moves = simulator.observation_space, simulator.action_space
        self.choices, self.whole = int(getattr(moves, "n", 0)), moves.dtype.kind in "iu"
        self._masked = bool(self.choices) and hasattr(simulator, "action_mask")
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
            self.bounds = Real(moves.low.astype(float), moves.high.astype(float))
            if self.labels.action_form is None:
                shape = self.labels.action_sizes or moves.shape
                form = " ".join(map(str, [moves.low.dtype, *shape]))
                self.labels = attrs.evolve(self.labels, action_form=form)
            if not np.isfinite([moves.low, moves.high]).all():
                raise InputError(
                    f"Actions need finite bounds, and these are {moves}. Give the Box the least "
                    "and greatest action worth taking. If ClipAction hides its bounds, take that "
                    "off: prefrl clips actions itself."
                )

    @property
    def has_rewards(self) -> bool:
        """The simulator does not say that it has none, or they are made from its outcomes."""
        return self._weights is not None or getattr(self.simulator, "reward_range", ()) is not None

    def mask(self) -> Bools | None:
        """(A,): the actions that are allowed at present, if the simulator says."""
        mask = self.simulator.action_mask() if self._masked else None
        return None if mask is None else np.array(mask, dtype=bool)

    def action(self, action: Any) -> Any:
        """A learner's action as the simulator takes it."""
        if self.choices:
            if not (np.asarray(action).dtype.kind in "biu" and 0 <= action < self.choices):
                raise ContractError(f"it took {action!r}, but actions are 0 to {self.choices - 1}")
            mask = self.mask()
            return int(action if mask is None or mask[int(action)] else np.argmax(mask))
        move = self.bounds.clip(action)
        if move.shape != (self.actions,):
            raise ContractError(f"it took {action!r}, but actions have the shape {(self.actions,)}")
        if math.isnan(sum(move.tolist())):
            raise ContractError(f"it took {action!r}, but an action may not hold NaN")
        return np.rint(move) if self.whole else move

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


class ContinuousProblem(Problem):
    """Each episode begins afresh, also with a `discount`."""

    model: ContinuousBox
    offer = Offer.CONTINUOUS
    default_budget = Budget(steps=200_000)  # as its episodes may cost far more than a table's

    @property
    def state_space(self) -> Space:
        return Real.unbounded(self.model.states)

    @property
    def action_space(self) -> Space:
        return super().action_space if self.model.choices else self.model.bounds

    def shape(self, budget: Budget) -> Shape:
        model = self.model
        return Shape(model.states, model.actions, self.horizon, True, 0, budget, self.labels, True)

    def playable(self, recommended: Any) -> Network:
        model, network = self.model, recommended
        if recommended is None:
            network = Network().affine(np.zeros((model.states, model.actions)))
            network = network.pick() if model.choices else network
        elif not callable(recommended):
            raise ContractError("it recommended something that is not a function of an observation")
        elif not isinstance(recommended, Network):
            network = Network().function(recommended)
        played: Network = network
        if model.choices:
            return played
        rounded = played.apply("rint") if model.whole else played
        return rounded.clip(model.bounds.low, model.bounds.high)

    def adopt(self, policy: Policy, name: str, strict: bool = False) -> Network:
        model, network, reads = self.model, policy.network, policy.table.shape[1]
        if network is None:
            raise InputError(f"{name} is for a tabular problem, and this one is continuous.")
        if reads != model.states:
            raise InputError(
                f"{name} reads {reads} numbers, and an observation has {model.states}."
            )
        if np.shape(network(np.zeros(reads))) != (() if model.choices else (model.actions,)):
            raise InputError(f"{name} is for a problem with other actions.")
        theirs = network._bounds()
        ours = () if model.choices else (model.bounds.low, model.bounds.high)
        if not all(map(np.allclose, theirs, ours)):
            spans = [" to ".join(map(_listed, ends)) for ends in (theirs, ours)]
            warn(
                f"{name} acts from {spans[0]}, and this problem's actions go from {spans[1]}. "
                "It may have been made for another problem."
            )
        return network

    def policy(self, played: Network) -> Policy:
        return Policy.of(played, self.labels, self.model.states)


def _listed(values: Floats) -> str:
    return " / ".join(f"{value:g}" for value in np.ravel(values)[:6])
