"""The four parts of a run, and their optional abilities.

A part is any object with the right methods. It may also declare `needs`, a set of `Need`,
and a learner `offers`, a set of `Offer`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

from numpy.random import Generator

from prefrl.base.arrays import Floats, Ints
from prefrl.data.declarations import Assessment, Fold
from prefrl.data.rater import Rater
from prefrl.data.trajectories import Answer, Batch, Trajectory
from prefrl.tabular.table import MDP


@runtime_checkable
class Environment(Protocol):
    """A decision problem.

    One that can be large may have a method `foretell()` that returns its states, actions and
    horizon, so that a learner can refuse it before it is built.
    """

    def build(self) -> Any:
        """An `MDP`, which runs compiled and is solved exactly, or a simulator of either kind."""


@runtime_checkable
class Simulator(Protocol):
    """An environment that can only be stepped. States and actions count from 0.

    Optional attributes: `horizon`; `labels`; `allowed`, a boolean array (S, A); `reward_range`,
    the least and greatest step reward, or None if there are no rewards (without it, random play
    estimates the range); and a method `table()` that returns the same problem as an `MDP`,
    which is then used in its place. `outcomes` lists names such as `cost:-`, and `attributes` maps
    names to a value for each state.
    """

    @property
    def states(self) -> int:
        """How many states there are."""

    @property
    def actions(self) -> int:
        """How many actions there are."""

    def reset(self, rng: Generator) -> int:
        """Begin an episode and return its first state. Take all randomness from `rng`."""

    def step(self, state: int, action: int, rng: Generator) -> tuple[Any, ...]:
        """Act in `state`, the latest one. Return the next state, the reward, and if it is over.

        As in Gymnasium, two more may follow: if it was truncated, and the step's outcomes, as a
        list or by name.
        """


@runtime_checkable
class ContinuousSimulator(Protocol):
    """A `Simulator` whose states are rows of floats.

    Optional attributes: `horizon`, `labels` and `outcomes`, as there; `reward_range = None` if
    there are no rewards; and a method `render()` that returns the present picture (height, width,
    3) or None, with its `fps`. An episode must depend on nothing but its `rng` and its actions.
    A method `action_mask()` may mark the choices that are allowed at present, of which the first
    stands in for any other.
    """

    @property
    def observation_space(self) -> Any:
        """A `gymnasium.spaces.Box` with one axis."""

    @property
    def action_space(self) -> Any:
        """A bounded `Box` with one axis, or a `Discrete` that counts from 0."""

    def reset(self, rng: Generator) -> Floats:
        """Begin an episode and return its first observation."""

    def step(self, state: Floats, action: Any, rng: Generator) -> tuple[Any, ...]:
        """As `Simulator.step`."""


@runtime_checkable
class TrajectoryReward(Protocol):
    """How good a trajectory is. Oracles judge by it, and values are its expectation."""

    def score(self, trajectory: Trajectory) -> float:
        """A finite number for a whole episode or for its tail."""


@runtime_checkable
class AdditiveReward(Protocol):
    """Optional: the score is a discounted sum of step rewards, so Bellman's equations hold."""

    def step_discount(self) -> float:
        """The discount per step, counted from the trajectory's first step. 1 for a plain sum."""


@runtime_checkable
class WeighingReward(Protocol):
    """Optional: the reward makes the step rewards itself, from the problem's outcomes."""

    def weigh(self, outcomes: Sequence[str]) -> Floats:
        """A weight for each of these outcomes."""


@runtime_checkable
class ModelledReward(Protocol):
    """Optional: the score depends on the table."""

    def bind(self, mdp: MDP, horizon: int) -> TrajectoryReward:
        """The reward that scores trajectories of this problem."""


@runtime_checkable
class FoldedReward(Protocol):
    """Optional: the score runs compiled."""

    def fold(self) -> Fold:
        """The same function as `score`, in a form that the world can compile."""


@runtime_checkable
class SolvableReward(Protocol):
    """Optional: a non-additive reward with its own exact evaluation and planning."""

    def value(self, mdp: MDP, policy: Ints) -> float | None:
        """The expected score of `policy` (H, S), or None if that is intractable."""

    def best_policy(self, mdp: MDP, horizon: int) -> Ints | None:
        """A best Markov policy (H, S), or None if that is intractable."""


@runtime_checkable
class PreferenceOracle(Protocol):
    """Judges two batches of trajectories. A learner sees its answers, never a reward."""

    def compare(self, first: Batch, second: Batch, rng: Generator) -> Answer:
        """Say which batch is better on average, taking any noise from `rng`.

        The world has shuffled the sides. In a sweep, each run gets a copy of the oracle.
        Raise `Pause` to end the run without answering. An oracle that speaks for several raters
        sets its attribute `answered_by` to the name of the one who answered.
        """


@runtime_checkable
class SimulatedOracle(Protocol):
    """Optional: the oracle is a `Rater`, so it runs compiled and can be analysed."""

    def rater(self) -> Rater:
        """The rater whose answers this oracle gives."""


@runtime_checkable
class AssessingOracle(Protocol):
    """Optional: the oracle has findings, notes or warnings for the result."""

    def assess(self) -> Assessment:
        """What it has to say of the run so far."""


@runtime_checkable
class NumericOracle(Protocol):
    """Takes an oracle's place for learners that read the true step rewards."""

    def reveals_rewards(self) -> bool:
        """True."""


@runtime_checkable
class Learner(Protocol):
    """Looks for a good policy. It may declare a `default_budget`."""

    def learn(self, world: Any) -> None:
        """Call `world.recommend`, then play and ask for as long as `world.running()`.

        It gets a `World`, or a `ContinuousWorld` if it offers that and the problem is one. Keep no
        state between calls, and take all randomness from the world.
        """


@runtime_checkable
class Planning(Protocol):
    """Optional: a learner of numbers that can be stopped, given another reward, and continued."""

    def planner(self) -> Learner:
        """A fresh learner that, unlike others, keeps its state from one `learn` to the next."""


@runtime_checkable
class FramedLearner(Protocol):
    """Optional: a learner that chooses the horizon of a continuing problem."""

    def frame_length(self, discount: float) -> int:
        """Steps in a frame, unless the user gives a horizon."""
