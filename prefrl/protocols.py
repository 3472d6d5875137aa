"""The four parts of a run, their optional abilities, and the world where they meet.

A part is any object with the right methods. It may also declare `needs`, a set of `Need`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from numpy.random import Generator

from prefrl.arrays import Bools, Floats, Ints
from prefrl.declarations import Assessment, Budget, Fold
from prefrl.rater import Rater
from prefrl.trajectories import Answer, Batch, Comparison, Episodes, Trajectory

if TYPE_CHECKING:
    from prefrl.mdp.table import MDP


@runtime_checkable
class Environment(Protocol):
    """A decision problem with finitely many states and actions."""

    def build(self) -> MDP | Simulator:
        """The problem as a table, which runs compiled and is solved exactly, or a black box."""
        ...


@runtime_checkable
class Simulator(Protocol):
    """An environment that can only be stepped. States and actions count from 0.

    Optional attributes: `horizon`; `labels`; `allowed`, a boolean array (S, A); `reward_range`,
    the least and greatest step reward, or None if there are no rewards (without it, random play
    estimates the range); and a method `table()` that returns the same problem as an `MDP`,
    which is then used in its place.
    """

    @property
    def states(self) -> int:
        """How many states there are."""
        ...

    @property
    def actions(self) -> int:
        """How many actions there are."""
        ...

    def reset(self, rng: Generator) -> int:
        """Begin an episode and return its first state. Take all randomness from `rng`."""
        ...

    def step(self, state: int, action: int, rng: Generator) -> tuple[int, float, bool]:
        """Act in `state`, the latest one. Return the next state, the reward, and if it is over."""
        ...


@runtime_checkable
class TrajectoryReward(Protocol):
    """How good a trajectory is. Oracles judge by it, and values are its expectation."""

    def score(self, trajectory: Trajectory) -> float:
        """A finite number for a whole episode or for its tail."""
        ...


@runtime_checkable
class AdditiveReward(Protocol):
    """Optional: the score is a discounted sum of step rewards, so Bellman's equations hold."""

    def step_discount(self) -> float:
        """The discount per step, counted from the trajectory's first step. 1 for a plain sum."""
        ...


@runtime_checkable
class FoldedReward(Protocol):
    """Optional: the score runs compiled."""

    def fold(self) -> Fold:
        """The same function as `score`, in a form that the world can compile."""
        ...


@runtime_checkable
class SolvableReward(Protocol):
    """Optional: a non-additive reward with its own exact evaluation and planning."""

    def value(self, mdp: MDP, policy: Ints) -> float | None:
        """The expected score of `policy` (H, S), or None if that is intractable."""
        ...

    def best_policy(self, mdp: MDP, horizon: int) -> Ints | None:
        """A best Markov policy (H, S), or None if that is intractable."""
        ...


@runtime_checkable
class PreferenceOracle(Protocol):
    """Judges two batches of trajectories. A learner sees its answers, never a reward."""

    def compare(self, first: Batch, second: Batch, rng: Generator) -> Answer:
        """Say which batch is better on average, taking any noise from `rng`.

        The world has shuffled the sides. In a sweep, each run gets a copy of the oracle.
        Raise `Pause` to end the run without answering.
        """
        ...


@runtime_checkable
class SimulatedOracle(Protocol):
    """Optional: the oracle is a `Rater`, so it runs compiled and can be analysed."""

    def rater(self) -> Rater:
        """The rater whose answers this oracle gives."""
        ...


@runtime_checkable
class NumericOracle(Protocol):
    """Takes an oracle's place for learners that read the true step rewards."""

    def reveals_rewards(self) -> bool:
        """True."""
        ...


@runtime_checkable
class Learner(Protocol):
    """Looks for a good policy. It may declare a `default_budget`."""

    def learn(self, world: World) -> None:
        """Call `world.recommend`, then play and ask for as long as `world.running()`.

        Keep no state between calls, and take all randomness from the world.
        """
        ...


@runtime_checkable
class FramedLearner(Protocol):
    """Optional: a learner that chooses the horizon of a continuing problem."""

    def frame_length(self, discount: float) -> int:
        """Steps in a frame, unless the user gives a horizon."""
        ...


class World(Protocol):
    """All that a learner touches. It owns the budgets, counters, randomness and records.

    Steps count from 0. A policy is an integer array (H, S). Members marked "Python only" are
    for set-up; the rest also work inside `jit` functions.
    """

    # The problem's shape

    @property
    def states(self) -> int:
        """S."""
        ...

    @property
    def actions(self) -> int:
        """A."""
        ...

    @property
    def horizon(self) -> int:
        """H, the most steps in an episode."""
        ...

    @property
    def discount(self) -> float:
        """What each further step multiplies a reward by. 1 if the reward is not discounted."""
        ...

    @property
    def additive(self) -> bool:
        """False if the reward is known not to be a sum of step rewards. Python only."""
        ...

    @property
    def continuing(self) -> bool:
        """Episodes are frames of one long run, and only row 0 of the policy is kept."""
        ...

    @property
    def stationary(self) -> bool:
        """Transitions and rewards are the same at every step."""
        ...

    @property
    def reward_low(self) -> float:
        """The least step reward. The range includes 0 if episodes can end early."""
        ...

    @property
    def reward_high(self) -> float:
        """The greatest step reward, which is above `reward_low`."""
        ...

    @property
    def allowed(self) -> Bools:
        """(S, A): the actions of each state. A state with none is terminal. Python only."""
        ...

    @property
    def reachable(self) -> Bools:
        """(H, S): where an episode can be and still act. Python only."""
        ...

    @property
    def black_box(self) -> bool:
        """There is no table, so `reachable` rules nothing out."""
        ...

    @property
    def branching(self) -> int:
        """The most successors that any state and action has. Python only."""
        ...

    def dynamics(self) -> MDP:
        """The table without its rewards, for a learner with `Need.DYNAMICS`. Python only."""
        ...

    # Budgets and randomness

    @property
    def budget(self) -> Budget:
        """The caps of this run. Python only."""
        ...

    @property
    def episodes(self) -> int:
        """Episodes begun so far."""
        ...

    @property
    def queries(self) -> int:
        """Comparisons asked so far."""
        ...

    def running(self) -> bool:
        """False once a cap is reached or the run is paused. Ask before each episode."""
        ...

    @property
    def rng(self) -> Generator:
        """The learner's generator. Python only, but it can be passed to a `jit` function."""
        ...

    def random(self) -> float:
        """A uniform number in [0, 1). Compiled, it is cheaper than `rng`."""
        ...

    # Episodes

    def reset(self) -> int:
        """Begin an episode and return its first state."""
        ...

    def step(self, action: int) -> int:
        """Take an allowed action while `live`, and return the next state."""
        ...

    @property
    def live(self) -> bool:
        """The episode can take another step."""
        ...

    @property
    def terminated(self) -> bool:
        """The episode ended by itself, and earns nothing more."""
        ...

    @property
    def clock(self) -> int:
        """Steps taken in this episode, which is the `h` of the next action."""
        ...

    def finish(self, policy: Ints) -> None:
        """Follow `policy` for whatever is left of this episode."""
        ...

    def play(self, policy: Ints) -> None:
        """Play one whole episode."""
        ...

    def episode(self) -> tuple[Ints, Ints]:
        """The states and actions so far. In compiled code they last until the next `reset`."""
        ...

    def rewards(self) -> Floats:
        """A finished episode's step rewards, undiscounted, for a learner with `Need.NUMBERS`."""
        ...

    def with_rewards(self, source: Callable[[], Floats], low: float, high: float) -> World:
        """This world for a learner that takes numbers, which from now on come from `source`.

        `source` is called once for a finished episode, and returns a number in [low, high] for
        each step. It may read the episode, file it and compare, but not play. Python only.
        """
        ...

    # Comparisons

    def new_batch(self, readable: bool = False) -> int:
        """The handle of an empty batch. Only a `readable` one can be read. Python only."""
        ...

    def new_batches(self, count: int, readable: bool = False) -> Ints:
        """The handles of `count` empty batches. Python only."""
        ...

    def file(self, batch: int, start: int) -> None:
        """Add the finished episode, from step `start` on, to a batch."""
        ...

    def collect(self, batch: int, policy: Ints, count: int) -> None:
        """Play `count` whole episodes into a batch, or fewer if the run ends."""
        ...

    def size(self, batch: int) -> int:
        """How many trajectories a batch holds."""
        ...

    def clear(self, batch: int) -> None:
        """Empty a batch, so that it can be filled again."""
        ...

    def read(self, batch: int) -> Episodes:
        """The states and actions in a readable batch. Python only."""
        ...

    def compare(self, first: int, second: int) -> Answer:
        """Ask the oracle about two batches, which keep their contents. It costs one query."""
        ...

    def earlier_comparisons(self) -> Sequence[Comparison]:
        """Stored answers that could not be replayed, to start from as data. Python only.

        Only a learner that declares `takes_comparisons = True` is given any.
        """
        ...

    # Results, all Python only

    def recommend(self, policy: Ints | Callable[[], Ints]) -> None:
        """Name the best guess: an array that the learner keeps up to date, or a function.

        It is read at any `reset` or `compare`, and at the end. A function must change nothing,
        so it must not draw from the world's randomness either.
        """
        ...

    def assess(self, assessment: Callable[[], Assessment]) -> None:
        """Name a function that says how sure each decision is, under the same rules."""
        ...

    def identified(self) -> None:
        """Declare that the stopping rule has fired, just before returning."""
        ...

    def expect_queries(self, count: int) -> None:
        """Estimate the run's queries, so that a person can be told before the first."""
        ...

    def note(self, text: str) -> None:
        """Add a remark to the result."""
        ...

    def warn(self, text: str) -> None:
        """Add a warning to the result, such as an assumption that fails."""
        ...

    @property
    def rater(self) -> Rater | None:
        """The simulated rater, if there is one, for warnings about assumptions. Python only."""
        ...
