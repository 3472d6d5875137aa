"""A comparison as a person reads it: in the problem's own names, and with no reward."""

import itertools
from collections import Counter
from collections.abc import Iterable
from typing import TypeAlias

import attrs
import numpy as np

from prefrl.errors import ContractError
from prefrl.labels import Labels, printable
from prefrl.registry.blaming import blaming
from prefrl.registry.functions import FunctionComponent
from prefrl.trajectories import Trajectory


@attrs.frozen(order=True)
class Route:
    """A distinct trajectory from step `start`, which `count` episodes of a side took."""

    start: int
    states: tuple[int, ...] = attrs.field(converter=tuple)
    actions: tuple[int, ...] = attrs.field(converter=tuple)
    terminated: bool
    count: int = 1


Routes: TypeAlias = tuple[Route, ...]


def distinct(batch: Iterable[Trajectory]) -> Routes:
    """A batch's routes, the most frequent first. The batch's own order leaves no trace."""
    counts = Counter(
        Route(t.start, t.states.tolist(), t.actions.tolist(), t.terminated) for t in batch
    )
    ranked = sorted(counts, key=lambda route: (-counts[route], route))
    return tuple(attrs.evolve(route, count=counts[route]) for route in ranked)


def trajectories(routes: Routes) -> tuple[Trajectory, ...]:
    """The batch that `routes` stands for, without rewards."""
    return tuple(
        Trajectory(
            np.array(r.states), np.array(r.actions), np.zeros(len(r.actions)), r.start, r.terminated
        )
        for r in routes
        for _ in range(r.count)
    )


@attrs.frozen
class Side:
    """One side of a question. `str(side)` lists all of it, as text that is safe to print."""

    routes: Routes
    labels: Labels = attrs.field(repr=False)
    _forced: frozenset[int] = attrs.field(default=frozenset(), repr=False)  # with one action

    @property
    def size(self) -> int:
        """How many episodes there are."""
        return sum(route.count for route in self.routes)

    def state(self, index: int) -> str:
        """A state's name, or else its place on the map or its number."""
        labels = self.labels
        if labels.states:
            return printable(labels.states[index])
        if labels.grid:
            row, column = divmod(index, labels.grid.width)
            kinds = {"S": "start", "G": "goal", "H": "hazard", "C": "hazard"}
            kind = kinds.get(labels.grid.rows[row][column], "cell")
            return f"{kind} ({row}, {column})"
        return f"state {index}"

    def action(self, index: int) -> str:
        """An action's name, or else its number."""
        name = printable(self.labels.action(index))
        return name if self.labels.actions else f"action {name}"

    def steps(self, route: Route) -> list[tuple[str, str, int]]:
        """Each action of a route, the state that it led to, and how often in a row."""
        moves = list(zip(route.states, route.actions, route.states[1:], strict=False))
        before, _, after = moves[-1]
        if route.terminated and before == after and after in self._forced and len(moves) > 1:
            moves.pop()  # a table's way to end an episode, with nothing in it to judge
        return [
            (self.action(move[1]), self._arrival(*move), len(list(repeats)))
            for move, repeats in itertools.groupby(moves)
        ]

    def _arrival(self, state: int, action: int, arrival: int) -> str:
        cliff = None if self.labels.grid is None else self.labels.grid.fall(state, action, arrival)
        fall = "" if cliff is None else f"a fall at {self.state(cliff)}, and back to "
        return fall + self.state(arrival)

    def endings(self) -> dict[str, int]:
        """How many episodes end in each state, the most frequent first."""
        counts = Counter[str]()
        for route in self.routes:
            counts[self.state(route.states[-1])] += route.count
        return dict(counts.most_common())

    def habits(self) -> dict[str, float]:
        """How often an episode takes each action in each state, on average, the most first."""
        counts = Counter[tuple[int, int]]()
        for route in self.routes:
            for pair in zip(route.states, route.actions, strict=False):
                counts[pair] += route.count
        size = self.size
        return {
            f"{self.state(s)}: {self.action(a)}": n / size for (s, a), n in counts.most_common()
        }

    def drawing(self) -> str | None:
        """The environment's own SVG picture of this side, if it makes one. It is not trusted."""
        if (draw := self.labels.draw) is None:
            return None
        with blaming("environment's drawing function", FunctionComponent(draw)):
            picture = draw(trajectories(self.routes))
            if not isinstance(picture, str):
                raise ContractError(f"it gave a {type(picture).__name__}, not the text of an SVG")
        return picture

    def line(self, route: Route) -> str:
        """A route on one line, with its actions in brackets."""
        steps = (
            f" [{action}] → {state}" + (f" ({repeats} times)" if repeats > 1 else "")
            for action, state, repeats in self.steps(route)
        )
        return self.state(route.states[0]) + "".join(steps)

    def __str__(self) -> str:
        if self.size == 1:
            return self.line(self.routes[0])
        return "\n".join(f"{route.count} × {self.line(route)}" for route in self.routes)


@attrs.frozen
class Question:
    """Which of two sides is better? They are shuffled. `str(question)` is the whole question.

    `id` is never used again, not even when an undo brings the same question back. `number`
    counts from 1. `expected` is about how many there will be in all, if that is known, and
    `budget` the most. `briefing` says so in words, and `warning` if they are too many.
    """

    id: str
    number: int
    first: Side
    second: Side
    expected: int | None
    budget: int | None
    briefing: str = attrs.field(repr=False)
    warning: str | None = attrs.field(repr=False)

    @property
    def title(self) -> str:
        """Such as "Question 3 of 40"."""
        if self.expected is None:
            return f"Question {self.number:,}"
        about = "" if self.expected == self.budget else "about "
        return f"Question {self.number:,} of {about}{self.expected:,}"

    @property
    def prompt(self) -> str:
        """What the person is asked."""
        if self.first.routes == self.second.routes:
            return "These two are the same. Is it a tie?"
        if self.first.size == self.second.size == 1:
            return "Which of these went better?"
        return "Which of these went better on average?"

    def __str__(self) -> str:
        return f"{self.prompt}\n\nOption 1:\n{self.first}\n\nOption 2:\n{self.second}"
