"""The sides of a question as plain values, which can be compared and stored as JSON."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, TypeAlias

import attrs
import numpy as np

from prefrl.vocabulary.trajectories import Answer, Comparison, Origin, Trajectory


def _rows(values: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(tuple(value) if isinstance(value, list) else value for value in values)


@attrs.frozen(order=True)
class Route:
    """A distinct trajectory from step `start`, which `count` episodes of a side took.

    `outcomes` has a row for each step, if the problem has any. `amounts` has the step rewards of
    a problem whose only numbers they are. `seed` and `lead` are a continuous clip's `Origin`.
    """

    start: int
    states: tuple[Any, ...] = attrs.field(converter=_rows)
    actions: tuple[Any, ...] = attrs.field(converter=_rows)
    terminated: bool
    count: int = 1
    truncated: bool = attrs.Factory(lambda self: not self.terminated, takes_self=True)
    outcomes: tuple[tuple[float, ...], ...] = attrs.field(default=(), converter=_rows)
    amounts: tuple[float, ...] = attrs.field(default=(), converter=_rows)
    seed: int | None = None
    lead: tuple[Any, ...] = attrs.field(default=(), converter=_rows, repr=False)

    @classmethod
    def of(cls, trajectory: Trajectory, amounts: bool = False) -> "Route":
        """The route of one trajectory. Its rewards are left out, unless they are `amounts`."""
        t, origin = trajectory, trajectory.origin
        return cls(
            *(t.start, t.states.tolist(), t.actions.tolist(), t.terminated, 1, t.truncated),
            () if t.outcomes is None else t.outcomes.tolist(),
            t.rewards.tolist() if amounts else (),
            origin.seed if origin else None,
            origin.lead.tolist() if origin else (),
        )

    def trajectory(self) -> Trajectory:
        """The trajectory that it stands for, without rewards."""
        actions = np.array(self.actions) if self.actions else np.zeros(0, dtype=np.int64)
        lead = np.array(self.lead, actions.dtype).reshape(-1, *actions.shape[1:])
        return Trajectory(
            np.array(self.states) if self.states else actions,
            *(actions, np.zeros(len(actions)), self.start, self.terminated, self.truncated),
            np.array(self.outcomes, dtype=float) if self.outcomes else None,
            None if self.seed is None else Origin(self.seed, lead),
        )


Routes: TypeAlias = tuple[Route, ...]


def merged(routes: Iterable[Route]) -> Routes:
    """Equal routes as one, the most frequent first. Their own order leaves no trace."""
    counts = Counter[Route]()
    for route in routes:
        counts[route if route.count == 1 else attrs.evolve(route, count=1)] += route.count
    ranked = sorted(counts, key=lambda route: (-counts[route], route))
    return tuple(attrs.evolve(route, count=counts[route]) for route in ranked)


def distinct(batch: Iterable[Trajectory], amounts: bool = False) -> Routes:
    """A batch's routes."""
    return merged(Route.of(trajectory, amounts) for trajectory in batch)


def trajectories(routes: Routes) -> tuple[Trajectory, ...]:
    """The batch that `routes` stands for, without rewards."""
    return tuple(t for route in routes for t in [route.trajectory()] * route.count)


def to_records(routes: Routes) -> list[dict[str, Any]]:
    """For JSON. What a route does not have is left out."""
    return [
        attrs.asdict(r, recurse=False, filter=lambda f, v: v != f.default or f.name == "count")
        for r in routes
    ]


def from_records(records: Iterable[dict[str, Any]]) -> Routes:
    """The inverse of `to_records`."""
    return tuple(Route(**fields) for fields in records)


def comparison_to_record(comparison: Comparison) -> dict[str, Any]:
    """For JSON."""
    first, second = (to_records(distinct(side)) for side in (comparison.first, comparison.second))
    verdict = comparison.answer.name.lower()
    record = {"first": first, "second": second, "answer": verdict, "rater": comparison.rater}
    return record if comparison.id is None else record | {"id": comparison.id}


def comparison_from_record(record: dict[str, Any]) -> Comparison:
    """The inverse of `comparison_to_record`."""
    first, second = (trajectories(from_records(record[side])) for side in ("first", "second"))
    answer = Answer[record["answer"].upper()]
    return Comparison(first, second, answer, record["rater"], record.get("id"))
