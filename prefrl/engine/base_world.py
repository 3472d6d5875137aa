"""What the two kinds of world share. See `protocols.BaseWorld`."""

import contextlib
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

import prefrl.limits as limits
from prefrl.base.arrays import Floats
from prefrl.base.errors import ContractError
from prefrl.base.warnings import warn
from prefrl.engine.base_host import BaseHost
from prefrl.learned.policy import Policy
from prefrl.learned.reward_model import RewardModel
from prefrl.vocabulary.declarations import Assessment
from prefrl.vocabulary.trajectories import Answer, Comparison, Trajectory


@attrs.define
class Statements:
    """What the learner has told the world."""

    policy: Any = None
    assessment: Callable[[], Assessment] | None = None
    reward_model: Callable[[], RewardModel] | None = None
    identified: bool = False
    expected_queries: int | None = None
    progress: tuple[str, float, float] | None = None
    notes: list[str] = attrs.Factory(list)
    warnings: list[str] = attrs.Factory(list)


@attrs.frozen
class Givens:
    """What a run hands to its learner besides the problem."""

    adopt: Callable[[Policy | str], Any]
    earlier: Sequence[Comparison] = ()
    knows_dynamics: bool = False
    start: Any = None
    rater: str | None = None


def field(name: str) -> Any:
    """A read-only view of a field of the core."""
    return property(operator.attrgetter(f"_core.{name}"))


class SharedWorld:
    """Implements what does not depend on the kind of problem."""

    horizon: int = field("horizon")
    discount: float = field("discount")
    continuing: bool = field("continuing")
    queries: int = field("queries")
    live: bool = field("live")
    terminated: bool = field("terminated")
    clock: int = field("clock")

    def __init__(self, host: BaseHost, statements: Statements, givens: Givens) -> None:
        self._host, self._core, self._said, self._givens = host, host.core, statements, givens
        self.budget, self.rng, self.rater = host.budget, host.learner_rng, host.rater
        self.additive, self.labels = host.problem.additive, host.problem.labels

    def _trajectory(self) -> Trajectory:
        """The episode so far, with its true rewards."""
        raise NotImplementedError

    def trajectory(self) -> Trajectory:
        return self._host.hide(self._trajectory())

    def outcomes(self) -> Floats:
        facts = self._trajectory().outcomes if self.labels.outcomes else None
        return np.zeros((self.clock, 0)) if facts is None else facts

    @contextlib.contextmanager
    def practice(self) -> Iterator[None]:
        core = self._core
        asked, cap, core.max_queries = core.queries, core.max_queries, limits.BUDGET
        try:
            yield
        finally:
            core.max_queries = cap
        if core.queries != asked:
            raise ContractError("it asked a question during practice()")

    def clip(self, trajectory: Trajectory, begin: int, end: int) -> Trajectory:
        if not 0 <= begin < end <= len(trajectory):
            raise ContractError(f"it clipped steps {begin}:{end} out of {len(trajectory)}")
        return self._host.hide(self._host.reveal(trajectory).part(int(begin), int(end)))

    def adopt(self, policy: Policy | str) -> Any:
        return self._givens.adopt(policy)

    def ask(self, first: Sequence[Trajectory], second: Sequence[Trajectory]) -> Answer:
        self._said.progress = None
        return self._host.ask(first, second)

    @property
    def answered_by(self) -> str | None:
        return self._host.answered_by or self._givens.rater

    def earlier_comparisons(self) -> Sequence[Comparison]:
        return self._givens.earlier

    def recommend(self, policy: Any) -> None:
        self._said.policy = policy

    def assess(self, assessment: Callable[[], Assessment]) -> None:
        self._said.assessment = assessment

    def believe(self, model: Callable[[], RewardModel]) -> None:
        self._said.reward_model = model

    def identified(self) -> None:
        self._said.identified = True

    def expect_queries(self, count: int) -> None:
        self._said.expected_queries = int(count)

    def progress(self, text: str, done: float, total: float) -> None:
        self._said.progress = text, done, total

    def note(self, text: str) -> None:
        if text not in self._said.notes:
            self._said.notes.append(text)

    def warn(self, text: str) -> None:
        if text not in self._said.warnings:
            self._said.warnings.append(text)
            warn(text)
