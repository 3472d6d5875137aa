"""What components declare about themselves, and what learners say of their results."""

import enum
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs

from prefrl.base.arrays import Floats, Ints
from prefrl.data.labels import Labels


class Need(enum.StrEnum):
    """What a component lists in `needs`, so that a mix that cannot work is refused up front."""

    NUMBERS = "numbers"  # a learner that reads step rewards
    DYNAMICS = "dynamics"  # a learner that reads the transition table
    ADDITIVE = "additive"  # a trajectory's reward must be a (discounted) sum of step rewards
    EPISODIC = "episodic"  # cannot run on a continuing problem
    SCORES = "scores"  # an oracle that judges by the trajectory reward
    STEP_REWARDS = "step rewards"  # a trajectory reward made from the environment's rewards


class Offer(enum.StrEnum):
    """What a learner lists in `offers`. One that names no kind of problem is tabular.

    The last four are roles. The core names no plugin, so it looks for a learner by its role.
    """

    TABULAR = "tabular"  # learns in a `World`
    CONTINUOUS = "continuous"  # learns in a `ContinuousWorld`
    EARLIER_ANSWERS = "earlier answers"  # starts from `world.earlier_comparisons()`
    STATEMENTS = "statements"  # takes every kind of `Feedback`, and `world.requirements`
    FEW_QUESTIONS = "few questions"  # is suggested when another would wear a person out
    NUMBERS = "numbers"  # turns comparisons into numbers for its parameter `inner`
    PLANNER = "planner"  # trains on a learned reward, unless the user names another
    DUEL = "duel"  # tests its policy `first` against `second`


@attrs.frozen
class Budget:
    """Caps on a run. A learner's `default_budget` applies when the user gives none.

    A learner that stops by itself declares `Budget()`. One that declares nothing gets 10,000
    episodes.
    """

    episodes: int | None = None
    queries: int | None = None
    steps: int | None = None


@attrs.frozen
class Requirement:
    """An outcome's expected total is at most `bound` if `sign` is 1, and at least that if -1."""

    outcome: int
    sign: int
    bound: float

    def met(self, totals: Sequence[float]) -> bool:
        """Whether these expected totals meet it, up to rounding. Unknown ones do not."""
        slack = 1e-9 * (1 + abs(self.bound))
        return bool(len(totals)) and self.sign * (totals[self.outcome] - self.bound) <= slack

    def text(self, labels: Labels) -> str:
        """As a user writes it."""
        return f"{labels.outcomes[self.outcome]}{'<=' if self.sign > 0 else '>='}{self.bound:.15g}"


@attrs.frozen
class Shape:
    """The size of a run. A learner or oracle with a method `validate(shape)` is shown it before
    any run starts, and can refuse by raising `InputError`.

    In a `continuous` problem `states` counts the numbers in an observation, and `actions` the
    choices or the numbers in an action.
    """

    states: int
    actions: int
    horizon: int
    stationary: bool
    branching: int
    budget: Budget
    labels: Labels = attrs.Factory(Labels)
    continuous: bool = False


class Stop(enum.StrEnum):
    """Why a run ended."""

    IDENTIFIED = "identified"
    FINISHED = "finished"
    EPISODES = "episodes"
    QUERIES = "queries"
    PAUSED = "paused"
    STEPS = "steps"


class Status(enum.IntEnum):
    """What a learner knows about one decision, that is, one state at one step."""

    OPEN = 0
    SETTLED = 1  # the action beats every other
    EQUIVALENT = 2  # no other action beats it by more than the tolerance
    RARE = 3  # reached too seldom to matter
    NO_CHOICE = 4  # cannot occur, or has fewer than two actions


@attrs.frozen
class Guarantee:
    """With probability `1 - delta`, each settled or equivalent action wins a comparison of
    `batch_size` trajectories a side at least `1/2 - tolerance` of the time, given the later
    choices."""

    delta: float
    batch_size: int
    tolerance: float


@attrs.frozen(eq=False)
class Assessment:
    """What a learner, or an oracle with a method `assess()`, says of the run as it stands.

    Per decision (H, S) there is a `Status`, and the chance that no other action is noticeably
    better. With 95% probability the policy loses at most `loss_bound` of optimal - uniform.
    `findings` holds further keys for the run's JSON line.
    """

    status: Ints | None = None
    confidence: Floats | None = None
    guarantee: Guarantee | None = None
    loss_bound: float | None = None
    findings: Mapping[str, Any] = attrs.Factory(dict)
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


@attrs.frozen
class Fold:
    """A trajectory reward as a running summary of step rewards, which the world compiles.

    The summary begins at `start`, becomes `update(summary, reward, parameter)` at each step,
    and is scored by `finish(summary, parameter)`. Both are plain functions of floats.
    """

    start: float
    update: Callable[[float, float, float], float]
    finish: Callable[[float, float], float]
    parameter: float = 0.0

    def score(self, rewards: Floats) -> float:
        """The score of a trajectory with these step rewards."""
        summary = self.start
        for reward in rewards:
            summary = self.update(summary, float(reward), self.parameter)
        return self.finish(summary, self.parameter)
