"""What a run produced."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import attrs
import numpy as np

from prefrl.base.arrays import Bools, Floats, Ints
from prefrl.data.declarations import Guarantee, Status, Stop
from prefrl.data.feedback import Feedback
from prefrl.data.labels import Labels
from prefrl.models import saving
from prefrl.models.decisions import Decision, decisions
from prefrl.models.policy import Policy
from prefrl.models.reward_model import RewardModel

SAME_ARRAY = attrs.cmp_using(eq=np.array_equal)
KEPT = "baseline"  # a result's `planner`, if the learned policy did not beat it
APART = "curve", "findings", "reward_model", "answers", "baseline_policy"  # not in the JSON line


def reaches(value: float, optimum: float) -> bool:
    """Equal up to rounding, or greater."""
    return value >= optimum - 1e-9 * abs(optimum) - 1e-14


class Point(NamedTuple):
    """A point of a learning curve: the recommended policy's value, and the regret so far."""

    episodes: int
    queries: int
    value: float | None
    regret: float | None


@attrs.frozen(kw_only=True)
class Result:
    """One run. What cannot be known is None. Two results are equal whatever their `seconds`.

    `value` is the true expected score of `policy`. It has a `value_interval` (95%) if it is a
    Monte Carlo estimate. `rater_error_rate` is the share of decisive answers that picked the
    batch with the lower true mean. `status` and `confidence` are shaped like the policy.
    `outcomes` has the policy's expected totals, and `weights` the learned trade-offs between them.
    Sampled totals have `outcome_intervals` (90%). `baseline` has the baseline's `outcomes` and the
    policy's `gain` over it, and `tuned` the constants that were found for a user's rule.
    `findings` holds what else the parts have to report. A run is not `graded` if a person answered
    and stated no reward: `value` then only sums the problem's own numbers.

    An oracle that finds the answers `one_sided` voids whatever the learner claims to know.
    """

    learner: str
    oracle: str
    env: str
    reward: str | None
    seed: int
    stop: Stop
    episodes: int
    steps: int
    queries: int
    value: float | None
    optimal_value: float | None
    regret: float | None
    policy: Policy = attrs.field(repr=False)
    seconds: float = attrs.field(eq=False)
    horizon: int
    discount: float | None
    max_episodes: int | None
    max_queries: int | None
    value_interval: tuple[float, float] | None
    ties: int
    skips: int
    rater_error_rate: float | None
    guarantee: Guarantee | None
    status: Ints | None = attrs.field(eq=SAME_ARRAY, repr=False)
    confidence: Floats | None = attrs.field(eq=SAME_ARRAY, repr=False)
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    curve: tuple[Point, ...] = attrs.field(default=(), eq=False, repr=False)
    max_steps: int | None = None
    outcomes: Mapping[str, float] | None = None
    weights: Mapping[str, Mapping[str, float]] | None = None
    loss_bound: float | None = None
    graded: bool = True
    outcome_intervals: Mapping[str, list[float]] | None = None
    planner: str | None = None
    baseline: Mapping[str, Any] | None = None
    tuned: Mapping[str, float] | None = None
    require: tuple[str, ...] = attrs.field(default=(), converter=tuple)
    findings: Mapping[str, Any] = attrs.Factory(dict)
    reward_model: RewardModel | None = attrs.field(default=None, eq=False, repr=False)
    answers: tuple[Feedback, ...] = attrs.field(default=(), eq=False, repr=False)

    baseline_policy: Policy | None = attrs.field(default=None, eq=False, repr=False)

    def __attrs_post_init__(self) -> None:
        if not self.findings.get("one_sided"):
            return
        voided: dict[str, Any] = {"loss_bound": None, "guarantee": None}
        if self.confidence is not None:
            guess = 1 / max(len(self.policy.labels.actions), self.policy.table.max() + 1, 2)
            voided["confidence"] = np.minimum(self.confidence, guess)
        if self.status is not None:
            claimed = np.isin(self.status, [Status.SETTLED, Status.EQUIVALENT])
            voided["status"] = np.where(claimed, Status.OPEN, self.status)
        for name, value in voided.items():
            object.__setattr__(self, name, value)

    @property
    def optimal(self) -> bool | None:
        """Whether the policy's value equals the optimum, up to rounding or sampling error."""
        if self.value is None or self.optimal_value is None or not self.graded:
            return None
        best = self.value_interval[1] if self.value_interval else self.value
        return reaches(best, self.optimal_value)

    def decisions(self) -> Iterator[Decision]:
        """A tabular policy's choices, with the steps that agree as one."""
        return decisions(self.policy, self.status, self.confidence)

    def _repr_html_(self) -> str:
        from prefrl.views.blocks import to_html
        from prefrl.views.result import result_view

        return to_html([*result_view(self), *(f"Warning: {text}" for text in self.warnings)])

    def with_warnings(self, warnings: Iterable[str]) -> "Result":
        """The same result, with any of these that it lacks."""
        return attrs.evolve(self, warnings=tuple(dict.fromkeys([*self.warnings, *warnings])))

    def to_dict(self) -> dict[str, Any]:
        """The line that `--json` prints. A list of these makes a DataFrame."""
        record = attrs.asdict(self, recurse=False, filter=attrs.filters.exclude(*APART))
        names = np.array([status.name.lower() for status in Status])
        findings = {key: value for key, value in self.findings.items() if key not in record}
        return (
            record
            | findings
            | {
                "stop": self.stop.value,
                "policy": None if self.policy.network else self.policy.tolist(),
                "value_interval": self.value_interval and list(self.value_interval),
                "guarantee": self.guarantee and attrs.asdict(self.guarantee),
                "status": None if self.status is None else names[self.status].tolist(),
                "confidence": None if self.confidence is None else self.confidence.tolist(),
                "require": list(self.require),
                "notes": list(self.notes),
                "warnings": list(self.warnings),
            }
        )


def pack_learned(result: Result) -> bytes | None:
    """What the run has learned that its JSON line does not hold."""
    policy = result.policy if result.policy.network else None
    parts = {"policy": policy, "model": result.reward_model, "baseline": result.baseline_policy}
    trees = {name: part._tree() for name, part in parts.items() if part is not None}
    return saving.pack(trees) if trees else None


def result_from_dict(
    record: dict[str, Any],
    labels: Labels,
    decisions: Bools,
    curve: list[list[Any]],
    learned: bytes | None = None,
) -> Result:
    """The inverse of `Result.to_dict` and `pack_learned`. `decisions` may be flat and padded."""
    first, status, confidence = labels.first_action, record["status"], record["confidence"]
    trees = saving.unpack(learned) if learned else {}
    if record["policy"] is None:
        policy = Policy._from_tree(trees["policy"])
    else:
        table = np.array(
            [[-1 if a is None else a - first for a in row] for row in record["policy"]]
        )
        marks = decisions.ravel()[: table.size].reshape(table.shape)
        policy = Policy(table, labels, marks, continuing=record["discount"] is not None)
    fields = attrs.fields_dict(Result).keys() - APART
    parsed: dict[str, Any] = {
        "stop": Stop(record["stop"]),
        "policy": policy,
        "value_interval": record["value_interval"] and tuple(record["value_interval"]),
        "guarantee": record["guarantee"] and Guarantee(**record["guarantee"]),
        "status": status and np.array([[Status[name.upper()] for name in row] for row in status]),
        "confidence": confidence and np.array(confidence),
        "notes": tuple(record["notes"]),
        "warnings": tuple(record["warnings"]),
        "curve": tuple(Point(*point) for point in curve),
        "findings": {key: value for key, value in record.items() if key not in fields},
        "baseline_policy": trees.get("baseline") and Policy._from_tree(trees["baseline"]),
        "reward_model": trees.get("model") and RewardModel._from_tree(trees["model"]),
    }
    return Result(**({key: record[key] for key in fields & record.keys()} | parsed))
