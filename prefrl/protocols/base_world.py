"""What every world has, whatever its problem."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from numpy.random import Generator

from prefrl.base.arrays import Floats
from prefrl.data.declarations import Assessment, Budget, Requirement
from prefrl.data.feedback import Feedback
from prefrl.data.labels import Labels
from prefrl.data.rater import Rater
from prefrl.data.trajectories import Answer, Trajectory
from prefrl.models.policy import Policy
from prefrl.models.reward_model import RewardModel


class BaseWorld(Protocol):
    """All that a learner touches. It owns the budgets, counters, randomness and records.

    Steps count from 0. A learner that uses only these members works on any problem.
    """

    # The problem

    @property
    def horizon(self) -> int:
        """H, the most steps in an episode."""

    @property
    def discount(self) -> float:
        """What each further step multiplies a reward by. 1 if the reward is not discounted."""

    @property
    def additive(self) -> bool:
        """False if the reward is known not to be a sum of step rewards."""

    @property
    def continuing(self) -> bool:
        """Episodes are frames of one long run, and only row 0 of the policy is kept."""

    @property
    def continuous(self) -> bool:
        """It is a `ContinuousWorld`, and not a `World`."""

    @property
    def labels(self) -> Labels:
        """The problem's names, with its outcomes, their signs and the attributes of its states."""

    @property
    def baseline(self) -> Any:
        """The policy to start from and to beat, as this world plays it, if the user gave one."""

    @property
    def requirements(self) -> tuple[Requirement, ...]:
        """Bounds on outcomes, for a learner that offers `Offer.STATEMENTS`."""

    # Budgets and randomness

    @property
    def budget(self) -> Budget:
        """The caps of this run."""

    @property
    def episodes(self) -> int:
        """Episodes begun so far."""

    @property
    def steps(self) -> int:
        """Steps taken so far."""

    @property
    def queries(self) -> int:
        """Comparisons asked so far."""

    def running(self) -> bool:
        """False once a cap is reached or the run is paused. Ask before each episode."""

    @property
    def rng(self) -> Generator:
        """The learner's generator. Python only, but it can be passed to a `jit` function."""

    def practice(self) -> AbstractContextManager[None]:
        """A block that asks nothing, and in which the cap on queries does not stop play."""

    # Episodes

    @property
    def live(self) -> bool:
        """The episode can take another step."""

    @property
    def terminated(self) -> bool:
        """The episode ended by itself, and earns nothing more."""

    @property
    def clock(self) -> int:
        """Steps taken in this episode, which is the `h` of the next action."""

    def rewards(self) -> Floats:
        """A finished episode's step rewards, undiscounted, for a learner with `Need.NUMBERS`."""

    def outcomes(self) -> Floats:
        """(steps, K): the outcomes of this episode so far."""

    def trajectory(self) -> Trajectory:
        """This episode so far. Its rewards are zeros, and the world remembers the true ones."""

    def sample(self, policy: Any, count: int = 1) -> list[Trajectory]:
        """Play `count` whole episodes, or fewer if the run ends."""

    def clip(self, trajectory: Trajectory, begin: int, end: int) -> Trajectory:
        """The steps `begin:end` of a trajectory from this world, to be asked about."""

    def adopt(self, policy: Policy | str | Callable[..., Any]) -> Any:
        """A policy or a user's function, or a file with either, as this world plays it."""

    # Comparisons

    def ask(self, first: Sequence[Trajectory], second: Sequence[Trajectory]) -> Answer:
        """Ask the oracle about trajectories from this world. It costs one query."""

    @property
    def answered_by(self) -> str | None:
        """The name of the rater who gave the last answer, if it is known."""

    def earlier_comparisons(self) -> Sequence[Feedback]:
        """Answers to start from as data, for a learner that offers `Offer.EARLIER_ANSWERS`."""

    @property
    def rater(self) -> Rater | None:
        """The simulated rater, if there is one, for warnings about assumptions."""

    # Results

    def recommend(self, policy: Any) -> None:
        """Name the best guess, in the form that this kind of world plays."""

    def assess(self, assessment: Callable[[], Assessment]) -> None:
        """Name a function that says how sure the learner is.

        It is called at any episode or question, and at the end. It must change nothing, so it must
        not draw from the world's randomness either.
        """

    def believe(self, model: Callable[[], RewardModel]) -> None:
        """Name a function that gives the reward as learned so far, under the same rules."""

    def identified(self) -> None:
        """Declare that the stopping rule has fired, just before returning."""

    def expect_queries(self, count: int) -> None:
        """Estimate the run's queries, so that a person can be told before the first."""

    def note(self, text: str) -> None:
        """Add a remark to the result."""

    def warn(self, text: str) -> None:
        """Add a warning to the result, such as an assumption that fails."""

    def progress(self, text: str, done: float, total: float) -> None:
        """Tell a person who is waiting what the learner is doing."""
