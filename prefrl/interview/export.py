"""A study's answers in the problem's own names. It takes only the file, so it works for ever."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import attrs

from prefrl.experiments.adopting import standing_results
from prefrl.experiments.composition import Settings
from prefrl.experiments.result import Result
from prefrl.experiments.store import Store, dumps
from prefrl.interview.journal import Journal
from prefrl.interview.questions import Side
from prefrl.vocabulary.labels import Labels
from prefrl.vocabulary.routes import Route, Routes, distinct, from_records, to_records
from prefrl.vocabulary.trajectories import Answer, Comparison

NAMED = "states", "actions"


class Told(NamedTuple):
    """An answer with the names of its problem. One that a study began with has no `number`."""

    sides: tuple[Routes, Routes]
    answer: Answer
    rater: str | None
    labels: Labels
    number: int | None = None
    id: str | None = None

    @classmethod
    def of(cls, told: Comparison, labels: Labels, number: int | None = None) -> "Told":
        """From a learner's form."""
        sides = distinct(told.first), distinct(told.second)
        return cls(sides, told.answer, told.rater, labels, number, told.id)

    def identified(self, *origin: object) -> "Told":
        """With an id that is made from its `origin` and its sides, unless it has one."""
        if self.id is not None:
            return self
        text = dumps([origin, self.portable()])
        return self._replace(id=f"a{hashlib.sha256(text.encode()).hexdigest()[:20]}")

    def portable(self) -> dict[str, Any]:
        """The sides for JSON, with names in place of numbers."""
        labels = self.labels

        def named(route: Route) -> Route:
            if route.states and isinstance(route.states[0], tuple):
                return attrs.evolve(route, seed=None, lead=())
            states, actions = map(labels.state, route.states), map(labels.action, route.actions)
            return attrs.evolve(route, states=states, actions=actions)

        first, second = (to_records(tuple(map(named, side))) for side in self.sides)
        return {"outcomes": labels.outcomes, "first": first, "second": second}

    @classmethod
    def from_portable(cls, record: dict[str, Any], answer: Answer, rater: str | None) -> "Told":
        """The inverse of `portable`."""
        names: dict[str, dict[str, int]] = {kind: {} for kind in NAMED}

        def numbered(route: dict[str, Any]) -> dict[str, Any]:
            if not any(isinstance(state, str) for state in route["states"]):
                return route
            return route | {
                kind: [known.setdefault(name, len(known)) for name in route[kind]]
                for kind, known in names.items()
            }

        first, second = (from_records(map(numbered, record[side])) for side in ("first", "second"))
        for route in (*first, *second):
            t = route.trajectory()
            shape = max(len(t), 1), len(record["outcomes"])
            fits = t.outcomes is None or t.outcomes.shape == shape
            if not fits or len(t.states) != len(t) + bool(len(t)) or not 0 < route.count <= 10**6:
                raise ValueError
        labels = Labels(names["states"], names["actions"], outcomes=record["outcomes"])
        return cls((first, second), answer, rater, labels)


def stored_answers(store: Store) -> Iterator[Told]:
    """Those of a person, or else those that simulated runs have kept."""
    journal = Journal(store)
    if journal.exists():
        configuration = journal.header().configuration
        labels = configuration.labels
        for at, told in enumerate(journal.earlier()):
            yield Told.of(told, labels).identified(configuration.settings.earlier, at)
        for entry in journal.entries():
            if entry.answer is not None:
                yield Told(entry.sides, entry.answer, entry.rater, labels, entry.number, entry.id)
        return
    for result in standing_results(store):
        yield from run_answers(result)
    for configuration in store.configurations():
        for answers, queries, seed in store.salvaged(configuration):
            yield from _numbered(
                answers, queries, configuration.labels, configuration.settings, seed
            )


def run_answers(result: Result) -> Iterator[Told]:
    """Those that a run has kept, after any that it began with."""
    return _numbered(result.answers, result.queries, result.policy.labels, result, result.seed)


def _numbered(
    answers: Sequence[Comparison], queries: int, labels: Labels, run: Result | Settings, seed: int
) -> Iterator[Told]:
    """A run that is made again gives the same answers, so their ids come from its settings."""
    origin = run.learner, run.oracle, run.env, run.reward, seed
    for number, comparison in enumerate(answers, 1 + queries - len(answers)):
        told = Told.of(comparison, labels, number if number > 0 else None)
        yield told.identified(origin, number, told.answer, told.rater)


def answer_rows(store: Store) -> Iterator[dict[str, object]]:
    """A row per answer that stands, with the sides as they were shown."""
    answers = list(stored_answers(store))
    outcomes = dict.fromkeys(name for told in answers for name in told.labels.outcomes)
    for told in answers:
        first, second = (Side(routes, told.labels) for routes in told.sides)
        row: dict[str, object] = {
            "question": told.number,
            "answer": told.answer.name.lower(),
            "first": str(first).replace("\n", " | "),
            "second": str(second).replace("\n", " | "),
            "first_episodes": first.size,
            "second_episodes": second.size,
            "rater": told.rater,
        }
        for which, side in ("first", first), ("second", second):
            totals = dict(zip(told.labels.outcomes, side.totals().values(), strict=False))
            row |= {f"{which}_{name}": totals.get(name) for name in outcomes if name != "episodes"}
        yield row | {"sides": dumps(told.portable()), "id": told.id}
