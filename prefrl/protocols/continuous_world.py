"""The world of a continuous problem, in plain Python."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

from prefrl.base.arrays import Bools, Floats
from prefrl.data.dataset import Dataset
from prefrl.data.trajectories import Trajectory
from prefrl.protocols.base_world import BaseWorld
from prefrl.protocols.parts import Learner

Actor: TypeAlias = Callable[[Floats], Any]


class ContinuousWorld(BaseWorld, Protocol):
    """An observation is a row of floats, and a policy is any function from one to an action.

    Only a `Network` can be saved, so recommend one, and do so again whenever it improves. A
    `Network` is also given the step and the `mask`.
    """

    @property
    def observation_space(self) -> Any:
        """A `gymnasium.spaces.Box` with one axis, whose bounds may be infinite."""

    @property
    def action_space(self) -> Any:
        """A bounded `Box` with one axis, or a `Discrete` that counts from 0.

        A `Box` of integers rounds its actions. `labels.action_sizes` has the parts of a `Discrete`.
        """

    @property
    def mask(self) -> Bools | None:
        """(A,): the choices allowed at present, if there is a mask. The first stands in for any
        other."""

    def reset(self, seed: int | None = None) -> Floats:
        """Begin an episode. Those with the same `seed` share the environment's randomness."""

    def step(self, action: Any) -> Floats:
        """Act while `live`, and return the next observation. A `Box` action is clipped."""

    def play(self, policy: Actor, seed: int | None = None, steps: int | None = None) -> Trajectory:
        """Play one episode, or its first `steps`. The cap on steps can cut it short."""

    def reward(self) -> float:
        """The last step's reward, for a learner with `Need.NUMBERS`."""

    def meanwhile(self, work: Callable[[], None] | None) -> None:
        """Have `work` done during the next `ask`, while a person thinks. It may play and train.

        It must change nothing that the result shows, so it must not recommend.
        """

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
        """Let a learner that takes numbers play up to `steps` steps, and return its policy.

        Its world counts from 0, its step rewards come from `source`, and its `start` is this one.
        `watch` is shown each of its episodes, which can be asked about. It may learn from the
        episodes in `replay` too. If `start` is the policy that it gave last, its planner goes on
        with the state that it had: see `Planning`.
        """

    def replay(self) -> Dataset | None:
        """The stored steps that `train` was given, with the rewards that its source gives now."""

    @property
    def later_steps(self) -> int:
        """The steps that later calls of `train` are to bring, for a planner with a schedule."""

    @property
    def start(self) -> Actor | None:
        """A policy to improve on: from `train`, or the last one of a study that is resumed."""
