"""The sides of a question as plain values, which can be compared and stored as JSON."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, TypeAlias

import attrs
import numpy as np

from prefrl.data.trajectories import Origin, Trajectory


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
            t.start,
            t.states.tolist(),
            t.actions.tolist(),
            t.terminated,
            truncated=t.truncated,
            outcomes=() if t.outcomes is None else t.outcomes.tolist(),
            amounts=t.rewards.tolist() if amounts else (),
            seed=origin.seed if origin else None,
            lead=origin.lead.tolist() if origin else (),
        )

    @property
    def continuous(self) -> bool:
        """Its states are rows of numbers, which have no names."""
        return bool(self.states) and isinstance(self.states[0], tuple)

    def trajectory(self) -> Trajectory:
        """The trajectory that it stands for, without rewards."""
        actions = np.array(self.actions) if self.actions else np.zeros(0, dtype=np.int64)
        lead = np.array(self.lead, actions.dtype).reshape(-1, *actions.shape[1:])
        return Trajectory(
            np.array(self.states) if self.states else actions,
            actions,
            np.zeros(len(actions)),
            self.start,
            self.terminated,
            self.truncated,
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
    return merged(attrs.evolve(Route.of(t, amounts), count=n) for t, n in Counter(batch).items())


def trajectories(routes: Routes) -> tuple[Trajectory, ...]:
    """The batch that `routes` stands for, without rewards."""
    return tuple(t for route in routes for t in [route.trajectory()] * route.count)


def totals_only(totals: list[float], count: int = 1) -> Route:
    """An episode of which only the totals are known."""
    return Route(0, (), (), False, count, False, [totals])
