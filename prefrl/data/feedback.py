"""What a rater has said: the one record of an answer, and its one codec."""

import hashlib
import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from prefrl.data.labels import Labels
from prefrl.data.routes import Route, Routes, distinct, trajectories
from prefrl.data.trajectories import Answer, Trajectory

MOST_EPISODES = 10**6  # that one route in a file may stand for


@attrs.frozen
class Feedback:
    """A verdict on segments of trajectories. Each side is a batch of them, with no rewards.

    It is a comparison of `first` with `second`, unless it has
    - `others`: it is then a choice among several, in which `first` was chosen over all the rest
    - a `worth`: it then states that `first` is worth from `worth[0]` to `worth[1]` times `second`

    It was given `count` times, by `rater` if that is known. A stored answer keeps its `id` in every
    file that it is copied to, and has a `number` only in the run that asked for it. `labels` name
    its states, actions and outcomes.
    """

    first: tuple[Trajectory, ...]
    second: tuple[Trajectory, ...]
    answer: Answer
    rater: str | None = None
    id: str | None = None
    others: tuple[tuple[Trajectory, ...], ...] = ()
    worth: tuple[float, float] | None = None
    count: int = 1
    number: int | None = None
    labels: Labels = attrs.field(factory=Labels, repr=False)
    shown: tuple[Routes, ...] | None = attrs.field(default=None, eq=False, repr=False)

    @property
    def sides(self) -> tuple[Routes, ...]:
        """The routes of every side, with any amounts that the rater was `shown`."""
        return self.shown or tuple(map(distinct, (self.first, self.second, *self.others)))

    @classmethod
    def of(cls, sides: Sequence[Routes], answer: Answer, **fields: Any) -> "Feedback":
        """From the routes of two or more sides."""
        first, second, *others = map(trajectories, sides)
        return cls(first, second, answer, others=tuple(others), shown=tuple(sides), **fields)

    def about(self, sides: Sequence[Routes], labels: Labels) -> "Feedback":
        """The same answer, with its sides put in other terms."""
        kept = {name: getattr(self, name) for name in ("rater", "id", "worth", "count")}
        return Feedback.of(sides, self.answer, labels=labels, **kept)

    def pairs(self) -> Iterator["Feedback"]:
        """The single comparisons that it implies, for a learner that takes nothing else."""
        for other in self.second, *self.others:
            pair = attrs.evolve(self, second=other, others=(), count=1, shown=None)
            yield from itertools.repeat(pair, self.count)

    def identified(self, *origin: object) -> "Feedback":
        """With an id, unless it has one. It is a hash of its sides and of their `origin`."""
        if self.id is not None:
            return self
        digest = hashlib.sha256(json.dumps(origin).encode())
        for t in (*self.first, *self.second):
            digest.update(t.states.tobytes() + t.actions.tobytes())
            digest.update(b"" if t.outcomes is None else t.outcomes.tobytes())
        return attrs.evolve(self, id=f"a{digest.hexdigest()[:20]}")

    def to_record(self, named: bool = False) -> dict[str, Any]:
        """For JSON, without its id and number. A `named` record needs no labels to be read."""
        first, second, *others = (
            [_to_record(route, self.labels if named else None) for route in side]
            for side in self.sides
        )
        record: dict[str, Any] = {"outcomes": self.labels.outcomes} if named else {}
        record |= {"first": first, "second": second}
        record |= {"answer": self.answer.name.lower(), "rater": self.rater}
        rare = {"others": others, "worth": self.worth, "count": self.count > 1 and self.count}
        return record | {key: value for key, value in rare.items() if value}

    @classmethod
    def from_record(
        cls, record: Mapping[str, Any], labels: Labels | None = None, **fields: Any
    ) -> "Feedback":
        """The inverse of `to_record`. Without `labels`, the record must be a named one."""
        written = [record["first"], record["second"], *record.get("others", ())]
        if labels is None:
            written, labels = _numbered(written, record["outcomes"])
        return cls.of(
            [tuple(Route(**route) for route in side) for side in written],
            Answer[record["answer"].upper()],
            rater=record["rater"],
            worth=record.get("worth") and tuple(record["worth"]),
            count=record.get("count", 1),
            labels=labels,
            **fields,
        )


Comparison = Feedback


def _to_record(route: Route, labels: Labels | None) -> dict[str, Any]:
    """What a route does not have is left out. With `labels`, it has names and no origin."""
    if labels and route.continuous:
        route = attrs.evolve(route, seed=None, lead=())
    elif labels:
        states, actions = map(labels.state, route.states), map(labels.action, route.actions)
        route = attrs.evolve(route, states=states, actions=actions)
    return attrs.asdict(
        route, recurse=False, filter=lambda f, v: v != f.default or f.name == "count"
    )


def _numbered(sides: list[Any], outcomes: Sequence[str]) -> tuple[list[Any], Labels]:
    """Named routes with numbers in order of appearance. Ill-formed ones raise a ValueError."""
    names: dict[str, dict[str, int]] = {"states": {}, "actions": {}}
    sides = [[dict(route) for route in side] for side in sides]
    for route in (route for side in sides for route in side):
        if any(isinstance(state, str) for state in route["states"]):
            for kind, known in names.items():
                route[kind] = [known.setdefault(name, len(known)) for name in route[kind]]
        steps, facts = len(route["actions"]), route.get("outcomes")
        fits = not facts or np.shape(facts) == (max(steps, 1), len(outcomes))
        counted = 0 < route.get("count", 1) <= MOST_EPISODES
        if not (fits and counted and len(route["states"]) == steps + bool(steps)):
            raise ValueError
    return sides, Labels(names["states"], names["actions"], outcomes=outcomes)
