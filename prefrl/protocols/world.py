"""The world of a tabular problem, which also works inside compiled code."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol

from prefrl.base.arrays import Bools, Floats, Ints
from prefrl.data.dataset import Dataset
from prefrl.data.trajectories import Answer, Episodes, Trajectory
from prefrl.protocols.base_world import BaseWorld
from prefrl.tabular.table import MDP


class World(BaseWorld, Protocol):
    """States and actions are numbers, and a policy is an integer array (H, S).

    Members marked "Python only" are for set-up, and the rest also work inside `jit` functions. So
    do these of `BaseWorld`: horizon, discount, continuing, episodes, steps, queries, running, live,
    terminated, clock and rewards.
    """

    # The problem's shape

    @property
    def states(self) -> int:
        """S."""

    @property
    def actions(self) -> int:
        """A."""

    @property
    def stationary(self) -> bool:
        """Transitions and rewards are the same at every step."""

    @property
    def reward_low(self) -> float:
        """The least step reward. The range includes 0 if episodes can end early."""

    @property
    def reward_high(self) -> float:
        """The greatest step reward, which is above `reward_low`."""

    @property
    def allowed(self) -> Bools:
        """(S, A): the actions of each state. A state with none is terminal. Python only."""

    @property
    def reachable(self) -> Bools:
        """(H, S): where an episode can be and still act. Python only."""

    @property
    def black_box(self) -> bool:
        """There is no table, so `reachable` rules nothing out."""

    @property
    def branching(self) -> int:
        """The most successors that any state and action has. Python only."""

    def dynamics(self) -> MDP:
        """The table without its rewards, for a learner with `Need.DYNAMICS`. Python only."""

    @property
    def log(self) -> Dataset | None:
        """The episodes from which the table was estimated, without rewards. Python only."""

    def recorded(self, episodes: Sequence[int]) -> list[Trajectory]:
        """These episodes of the log, to be asked about. They cost nothing. Python only."""

    # Episodes

    def random(self) -> float:
        """A uniform number in [0, 1). Compiled, it is cheaper than `rng`."""

    def reset(self) -> int:
        """Begin an episode and return its first state."""

    def step(self, action: int) -> int:
        """Take an allowed action while `live`, and return the next state."""

    def finish(self, policy: Ints) -> None:
        """Follow `policy` for whatever is left of this episode."""

    def play(self, policy: Ints) -> None:
        """Play one whole episode."""

    def episode(self) -> tuple[Ints, Ints]:
        """The states and actions so far. In compiled code they last until the next `reset`."""

    def outcome(self, index: int) -> float:
        """One outcome of the last step. Unlike `outcomes`, it works in compiled code."""

    def with_rewards(self, source: Callable[[], Floats], low: float, high: float) -> World:
        """This world for a learner that takes numbers, which from now on come from `source`.

        `source` is called once for a finished episode, and returns a number in [low, high] for
        each step. It may read the episode, file it and compare, but not play. Python only.
        """

    # Comparisons that keep no more than a sum

    def new_batch(self, readable: bool = False) -> int:
        """The handle of an empty batch. Only a `readable` one can be read. Python only."""

    def new_batches(self, count: int, readable: bool = False) -> Ints:
        """The handles of `count` empty batches. Python only."""

    def file(self, batch: int, start: int) -> None:
        """Add the finished episode, from step `start` on, to a batch."""

    def collect(self, batch: int, policy: Ints, count: int) -> None:
        """Play `count` whole episodes into a batch, or fewer if the run ends."""

    def size(self, batch: int) -> int:
        """How many trajectories a batch holds."""

    def clear(self, batch: int) -> None:
        """Empty a batch, so that it can be filled again."""

    def read(self, batch: int) -> Episodes:
        """The states and actions in a readable batch. Python only."""

    def compare(self, first: int, second: int) -> Answer:
        """Ask the oracle about two batches, which keep their contents. It costs one query."""

    def recommend(self, policy: Ints | Callable[[], Ints]) -> None:
        """Name the best guess: an array that the learner keeps up to date, or a function.

        It is read at any `reset` or `compare`, and at the end. A function must change nothing,
        so it must not draw from the world's randomness either.
        """
