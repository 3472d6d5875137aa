"""What the two kinds of world share. See `protocols.BaseWorld`."""

import contextlib
import json
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

import prefrl.limits as limits
from prefrl.base.arrays import Floats
from prefrl.base.errors import ContractError
from prefrl.base.warnings import warn
from prefrl.data.declarations import Assessment, Requirement, Status
from prefrl.data.feedback import Feedback
from prefrl.data.trajectories import Answer, Trajectory
from prefrl.engine.base_host import BaseHost
from prefrl.models.policy import Policy
from prefrl.models.reward_model import RewardModel
from prefrl.problems.base import Problem


@attrs.define
class RunOutputs:
    """What the learner has told the world."""

    policy: Any = None
    assessment: Callable[[], Assessment] | None = None
    reward_model: Callable[[], RewardModel] | None = None
    identified: bool = False
    expected_queries: int | None = None
    progress: tuple[str, float, float] | None = None
    notes: list[str] = attrs.Factory(list)
    warnings: list[str] = attrs.Factory(list)

    def assessed(self, problem: Problem) -> Assessment:
        """A checked copy of the assessment, with as many rows as the policy."""
        told = Assessment() if self.assessment is None else self.assessment()
        findings = json.loads(json.dumps(dict(told.findings), allow_nan=False))
        if not problem.state_space.finite:
            return attrs.evolve(told, findings=findings, status=None, confidence=None)
        shape, rows = problem.decisions.shape, problem.policy_rows
        for table in told.status, told.confidence:
            if table is not None and (table.shape != shape or not np.isfinite(table).all()):
                raise ContractError(f"an assessment must hold finite arrays of shape {shape}")
        if told.status is not None and not np.isin(told.status, list(Status)).all():
            raise ContractError("an assessment's status must hold values of Status")
        return attrs.evolve(
            told,
            findings=findings,
            status=None if told.status is None else told.status[:rows].astype(np.int64),
            confidence=None if told.confidence is None else told.confidence[:rows].astype(float),
        )


@attrs.frozen
class RunInputs:
    """What a run hands to its learner besides the problem."""

    adopt: Callable[[Any], Any]
    earlier: Sequence[Feedback] = ()
    knows_dynamics: bool = False
    start: Any = None
    rater: str | None = None
    baseline: Any = None
    requirements: tuple[Requirement, ...] = ()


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

    def __init__(self, host: BaseHost, outputs: RunOutputs, inputs: RunInputs) -> None:
        self._host, self._core, self._outputs, self._inputs = host, host.core, outputs, inputs
        self.budget, self.rng, self.rater = host.budget, host.learner_rng, host.rater
        self.additive, self.labels = host.problem.additive, host.problem.labels
        self.baseline, self.requirements = inputs.baseline, inputs.requirements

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

    def adopt(self, policy: Policy | str | Callable[..., Any]) -> Any:
        return self._inputs.adopt(policy)

    def ask(self, first: Sequence[Trajectory], second: Sequence[Trajectory]) -> Answer:
        self._outputs.progress = None
        return self._host.ask(first, second)

    @property
    def answered_by(self) -> str | None:
        return self._host.answered_by or self._inputs.rater

    def earlier_comparisons(self) -> Sequence[Feedback]:
        return self._inputs.earlier

    def recommend(self, policy: Any) -> None:
        self._outputs.policy = policy

    def assess(self, assessment: Callable[[], Assessment]) -> None:
        self._outputs.assessment = assessment

    def believe(self, model: Callable[[], RewardModel]) -> None:
        self._outputs.reward_model = model

    def identified(self) -> None:
        self._outputs.identified = True

    def expect_queries(self, count: int) -> None:
        self._outputs.expected_queries = int(count)

    def progress(self, text: str, done: float, total: float) -> None:
        self._outputs.progress = text, done, total

    def note(self, text: str) -> None:
        if text not in self._outputs.notes:
            self._outputs.notes.append(text)

    def warn(self, text: str) -> None:
        if text not in self._outputs.warnings:
            self._outputs.warnings.append(text)
            warn(text)
