"""A comparison as a person reads it: in the problem's own names, and with no reward."""

import itertools
import math
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from prefrl.base.errors import ContractError
from prefrl.base.numerals import counted, figure
from prefrl.base.text import printable
from prefrl.data.labels import Labels
from prefrl.data.routes import Route, Routes, distinct, trajectories
from prefrl.data.trajectories import Batch
from prefrl.registry.blaming import blaming
from prefrl.registry.functions import FunctionComponent
from prefrl.views.blocks import Table, to_html
from prefrl.views.cards import Card, Statement, cards

AMOUNT = "amount"
NOTEBOOK = 2000  # characters of a side in a notebook's cell
SAMPLED_ROUTES = 4  # in a summary
MOST_PARTS = 12  # of a continuous observation, in a summary


def shown(batch: Batch) -> Routes:
    """What a person sees of a batch. Where a table's only numbers are rewards, they are amounts."""
    tabular = all(trajectory.states.ndim == 1 for trajectory in batch)
    return distinct(batch, tabular and not batch.labels.outcomes and not np.isnan(batch.mean))


@attrs.frozen
class Side:
    """One side of a question. `str(side)` lists all of it, as text that is safe to print."""

    routes: Routes
    labels: Labels = attrs.field(repr=False)
    _forced: frozenset[int] = attrs.field(default=frozenset(), repr=False)  # with one action
    _film: Callable[..., Iterator[Any]] | None = attrs.field(default=None, eq=False, repr=False)
    fps: float = attrs.field(default=30.0, repr=False)  # steps a second, when a clip is played
    timed: bool = attrs.field(default=False, repr=False)  # the step at which it begins matters

    @property
    def continuous(self) -> bool:
        """Its states are rows of numbers, which have no names."""
        return self.routes[0].continuous

    def totals(self) -> dict[str, float]:
        """Each outcome's total in an episode, on average. Without outcomes, any `amount`."""
        names = self.labels.outcomes if self.routes[0].outcomes else ()
        if not names and not self.routes[0].amounts:
            return {}
        sums = sum(r.count * np.sum(r.outcomes or r.amounts, axis=0) for r in self.routes)
        means = np.ravel(sums / self.size).tolist()
        return dict(zip(map(printable, names or (AMOUNT,)), means, strict=True))

    def starts(self) -> list[str]:
        """The states of a tabular problem in which its episodes begin."""
        first = (route.states[0] for route in self.routes if route.states and not self.continuous)
        return [self.state(index) for index in sorted(set(first))]

    def frames(self, route: Route, stride: int = 1) -> Iterator[NDArray[np.uint8]]:
        """Pictures (height, width, 3) of every `stride`-th step of a continuous route, if the
        environment draws any."""
        if self._film is not None:
            with blaming("environment's drawing function", FunctionComponent(self._film)):
                yield from self._film(route.trajectory(), stride)

    def part(self, index: int) -> str:
        """The name of one number in a continuous observation."""
        return (
            printable(self.labels.states[index]) if self.labels.states else f"observation {index}"
        )

    def _clip_line(self, route: Route) -> str:
        seen, moves = np.array(route.states).T, np.array(route.actions)
        ending = ", then the episode ends by itself" if route.terminated else ""
        parts = [f"{len(moves):,} steps{ending}"] + [
            f"{self.part(at)} goes from {row[0]:.2f} to {row[-1]:.2f} (mean {row.mean():.2f})"
            for at, row in enumerate(seen[:MOST_PARTS])
        ]
        if moves.ndim == 2:
            return "; ".join([*parts, f"mean size of the action {np.abs(moves).mean():.2f}"])
        used = Counter(moves.tolist()).most_common(MOST_PARTS)
        return "; ".join([*parts, ", ".join(f"{self.action(a)} × {count}" for a, count in used)])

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
        if not route.states:
            return "only its totals are known"
        if self.continuous:
            return self._clip_line(route)
        steps = (
            f" [{action}] → {state}" + (f" ({repeats} times)" if repeats > 1 else "")
            for action, state, repeats in self.steps(route)
        )
        line = self.state(route.states[0]) + "".join(steps)
        if route.amounts and self.size > 1:
            line += f" (amount {figure(sum(route.amounts))})"
        return line

    def text(self, most: int) -> str:
        """`str(side)` if that has at most so many characters, and otherwise a summary that has."""
        if len(whole := str(self)) <= most:
            return whole
        lengths = [len(route.actions) for route in self.routes]
        lines = [f"{counted(self.size, 'episodes')} of {min(lengths):,} to {max(lengths):,} steps."]
        if not self.continuous:
            endings = itertools.islice(self.endings().items(), MOST_PARTS)
            habits = itertools.islice(self.habits().items(), MOST_PARTS)
            lines.append("The commonest ends: " + "; ".join(f"{s} × {n:,}" for s, n in endings))
            lines.append("Times an episode: " + "; ".join(f"{s} {figure(n)}" for s, n in habits))
        sample = self.routes[:: math.ceil(len(self.routes) / SAMPLED_ROUTES)]
        lines.append(f"{len(sample)} of its {len(self.routes):,} routes:")
        lines += [f"{route.count} × {self.line(route)}" for route in sample]
        half = most // len(lines) // 2 - 3
        return "\n".join(s if len(s) <= 2 * half else f"{s[:half]} … {s[-half:]}" for s in lines)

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
    `loss_bounds` has the learner's `loss_bound` before each question so far, if it gives one.
    `alerts` say what is wrong with the answers so far. The first question has what is `stated` of
    each outcome, if the learner takes statements.
    """

    id: str
    number: int
    first: Side
    second: Side
    expected: int | None = None
    budget: int | None = None
    briefing: str = attrs.field(default="", repr=False)
    warning: str | None = attrs.field(default=None, repr=False)
    loss_bounds: tuple[float, ...] = attrs.field(default=(), repr=False)
    alerts: tuple[str, ...] = attrs.field(default=(), repr=False)
    stated: tuple[Statement, ...] = attrs.field(default=(), repr=False)

    @classmethod
    def of(cls, first: Batch, second: Batch) -> "Question":
        """The question that an oracle's `compare` is given, as a person would see it."""
        return cls("", 0, Side(shown(first), first.labels), Side(shown(second), second.labels))

    def totals(self) -> list[tuple[str, str, str]]:
        """Each outcome with its total on each side, in as many digits as tell them apart."""
        rows, theirs = [], self.second.totals()
        for name, ours in self.first.totals().items():
            pairs = [(figure(ours, digits), figure(theirs[name], digits)) for digits in range(3, 7)]
            rows.append((name, *next((pair for pair in pairs if pair[0] != pair[1]), pairs[0])))
        return rows

    def cards(self) -> list[Card]:
        """What a screen shows of each side."""
        return cards(self)

    @property
    def loss(self) -> str | None:
        """The latest loss bound beside the first, in words. A bound is rounded up."""
        if not self.loss_bounds:
            return None
        first, last = (math.ceil(round(100 * self.loss_bounds[at], 6)) for at in (0, -1))
        if last >= 100:
            return "May still be no better than acting at random"
        fallen = f" (at first {first}%)" if last < first < 100 else ""
        gain = "the best policy’s gain over acting at random"
        return f"May still lose up to {last}%{fallen} of {gain}"

    @property
    def caution(self) -> str | None:
        """A sentence, if the two sides do not begin alike."""
        first, second = self.first.starts(), self.second.starts()
        if first == second:
            return None
        if len(first) == len(second) == 1:
            return f"They start in different states: {first[0]} and {second[0]}."
        return "They start in different states."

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

    def _repr_html_(self) -> str:
        sides = [["episodes", self.first.text(NOTEBOOK), self.second.text(NOTEBOOK)]]
        heading = " ".join(filter(None, (f"{self.title}.", self.prompt, self.caution)))
        return to_html([heading, Table(["", "Option 1", "Option 2"], [*self.totals(), *sides])])

    def __str__(self) -> str:
        return self.text(sys.maxsize)

    def text(self, most: int) -> str:
        """The whole question, with a summary for a side of more than `most` characters."""
        totals, paragraphs = self.totals(), [" ".join(filter(None, (self.prompt, self.caution)))]
        for number, side in (1, self.first), (2, self.second):
            lead = ", ".join(
                f"{row[0]} {row[number]}{' (same)' if row[1] == row[2] else ''}" for row in totals
            )
            average = " on average" if side.size > 1 else ""
            paragraphs.append(
                f"Option {number}:{f' {lead}{average}' if lead else ''}\n{side.text(most)}"
            )
        return "\n\n".join(paragraphs)
