"""A person's tables in a study. docs/storage.md describes them."""

import datetime
import json
import secrets
from collections.abc import Iterator
from typing import NamedTuple

import attrs

from prefrl.base.errors import InputError
from prefrl.experiments.composition import Composition
from prefrl.experiments.result import Result
from prefrl.experiments.store import Configuration, Row, Store, dumps
from prefrl.learned import saving
from prefrl.learned.policy import Policy
from prefrl.vocabulary.declarations import Stop
from prefrl.vocabulary.routes import (
    Routes,
    comparison_from_record,
    comparison_to_record,
    from_records,
    to_records,
    trajectories,
)
from prefrl.vocabulary.trajectories import Answer, Comparison

LEARNED = "policy", "reward_model", "value", "value_interval", "outcomes", "weights"
KEPT = (
    "The policy is the one from when the study was last finished. It stays until the study is "
    "finished again, and does not yet reflect the answers that were given or undone since."
)
UNDONE = "The policy still rests on an answer that was undone."
WARNING = "Warning: "  # marks the notes that are warnings


def _remarks(composition: Composition) -> str:
    return json.dumps([*composition.notes, *(WARNING + text for text in composition.warnings)])


class Header(NamedTuple):
    """What defines the study. The first `carried` answers are data, and the rest are replayed."""

    configuration: Configuration
    seed: int
    carried: int
    notes: tuple[str, ...]
    plugins: tuple[str, ...]
    drawn: bool
    warnings: tuple[str, ...]


class Entry(NamedTuple):
    """A question as it was shown, and its answer if it has one."""

    id: str
    number: int
    sides: tuple[Routes, Routes]
    answer: Answer | None
    rater: str | None = None

    def comparison(self) -> Comparison:
        """An answered question, for a learner."""
        assert self.answer is not None
        first, second = map(trajectories, self.sides)
        return Comparison(first, second, self.answer, self.rater, self.id)


class Journal:
    """Questions form a stack: all are answered but perhaps the last. Each change is committed."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def exists(self) -> bool:
        """Whether the file holds a person's study."""
        return any(self.store.read("SELECT 1 FROM interview"))

    def ever_answered(self) -> bool:
        """Whether there is anything to lose."""
        query = "SELECT 1 FROM questions WHERE answer IS NOT NULL LIMIT 1"
        return self.exists() and any(self.store.read(query))

    def begin(
        self, composition: Composition, seed: int, plugins: list[str], problem: bytes | None
    ) -> None:
        """Start a study, in place of one that was never answered."""
        if self.exists():
            self.switch(composition)
        number = self.store.register(composition)
        drawn = composition.problem.labels.draw is not None
        earlier = dumps([*map(comparison_to_record, composition.earlier)])
        with self.store.writing() as connection:
            connection.execute("DELETE FROM interview")
            connection.execute("DELETE FROM questions")
            connection.execute("DELETE FROM runs WHERE configuration = ?", (number,))
            connection.execute(
                "UPDATE configurations SET labels = ? WHERE id = ?",
                (dumps(composition.problem.labels.to_dict()), number),
            )
            connection.execute(
                "INSERT INTO interview VALUES (?, ?, 0, ?, ?, ?, ?, ?, NULL)",
                (
                    number,
                    seed,
                    _remarks(composition),
                    json.dumps(plugins),
                    drawn,
                    problem,
                    earlier,
                ),
            )

    def header(self) -> Header:
        """The study's definition."""
        name = repr(str(self.store.path))
        if not self.exists():
            raise InputError(
                f"{name} holds no study with a person's answers. If a program or a language model "
                "answered, repeat the command that made it: that goes on from what is stored."
            )
        query = "SELECT configuration, seed, carried, notes, plugins, drawn FROM interview"
        try:
            ((number, seed, carried, notes, plugins, drawn),) = self.store.read(query)
            (configuration,) = (c for c in self.store.configurations() if c.id == number)
            notes, plugins = tuple(json.loads(notes)), tuple(json.loads(plugins))
        except (ValueError, TypeError):
            raise InputError(f"{name} is damaged: its settings cannot be read.") from None
        warnings = tuple(text.removeprefix(WARNING) for text in notes if text.startswith(WARNING))
        notes = tuple(text for text in notes if not text.startswith(WARNING))
        return Header(configuration, seed, carried, notes, plugins, bool(drawn), warnings)

    def problem(self) -> bytes | None:
        """The copy of the table. A black box has none."""
        ((copy,),) = self.store.read("SELECT problem FROM interview")
        return None if copy is None else bytes(copy)

    def earlier(self) -> list[Comparison]:
        """The answers from elsewhere that the study began with."""
        ((text,),) = self.store.read("SELECT earlier FROM interview")
        return [comparison_from_record(record) for record in json.loads(text or "[]")]

    def baseline(self) -> Policy | None:
        """The policy that the study's own is compared with."""
        ((copy,),) = self.store.read("SELECT baseline FROM interview")
        return copy and Policy._from_tree(saving.unpack(copy))

    def set_baseline(self, policy: Policy) -> None:
        """Keep a copy of that policy."""
        with self.store.writing() as connection:
            connection.execute("UPDATE interview SET baseline = ?", (saving.pack(policy._tree()),))

    def loss_bounds(self) -> tuple[float, ...]:
        """The learner's bound before each question that stands, unless it now has none."""
        query = (
            "SELECT loss_bound FROM questions WHERE NOT undone AND EXISTS (SELECT 1 FROM runs JOIN "
            "interview USING (configuration) WHERE json_extract(result, '$.loss_bound') NOT NULL) "
            "ORDER BY number"
        )
        return tuple(bound for (bound,) in self.store.read(query) if bound is not None)

    def switch(self, composition: Composition) -> None:
        """Move the study to other settings, such as a larger budget. It stays one run."""
        old, new = self.header().configuration.id, self.store.register(composition)
        if new != old:
            with self.store.writing() as connection:
                connection.execute(
                    "UPDATE interview SET configuration = ?, notes = ?",
                    (new, _remarks(composition)),
                )
                connection.execute(
                    "UPDATE OR REPLACE runs SET configuration = ? WHERE configuration = ?",
                    (new, old),
                )
                connection.execute("DELETE FROM configurations WHERE id = ?", (old,))

    def carry(self, count: int) -> None:
        """From now on, give the first `count` answers to the learner as data."""
        with self.store.writing() as connection:
            connection.execute("UPDATE interview SET carried = ?", (count,))

    def entries(self, since: int = 1) -> Iterator[Entry]:
        """The questions from number `since` on, less those that were undone."""
        for name, number, first, second, answer, rater in self.store.read(
            "SELECT id, number, first, second, answer, rater FROM questions "
            "WHERE NOT undone AND number >= ? ORDER BY number",
            since,
        ):
            try:
                sides = from_records(json.loads(first)), from_records(json.loads(second))
            except (ValueError, TypeError):
                raise InputError(
                    f"{str(self.store.path)!r} is damaged: question {number} cannot be read."
                ) from None
            yield Entry(name, number, sides, answer and Answer[answer.upper()], rater)

    def answered(self) -> int:
        """How many answers stand."""
        for (number,) in self.store.read(
            "SELECT number FROM questions WHERE NOT undone AND answer IS NOT NULL "
            "ORDER BY number DESC LIMIT 1"
        ):
            return int(number)
        return 0

    def pose(self, sides: tuple[Routes, Routes] | None, result: Result) -> None:
        """Commit the result so far and the open question, which keeps its id if posed again."""
        number = self.answered() + 1
        known = [entry.sides for entry in self.entries(number)] == [sides]
        with self.store.writing() as connection:
            if not known:
                connection.execute(
                    "DELETE FROM questions WHERE NOT undone AND number = ?", (number,)
                )
            if sides and not known:
                self._open(number, sides, result.loss_bound)
            self.save(result)

    def _open(self, number: int, sides: tuple[Routes, Routes], loss_bound: float | None) -> None:
        texts = (dumps(to_records(side)) for side in sides)
        self.store.connection.execute(
            "INSERT INTO questions (id, number, first, second, loss_bound) VALUES (?, ?, ?, ?, ?)",
            (f"{number}-{secrets.token_hex(6)}", number, *texts, loss_bound),
        )

    def answer(self, name: str, answer: Answer, rater: str | None = None) -> bool:
        """Commit an answer. False, with no change, unless `name` is the open question."""
        if not any(
            self.store.read("SELECT 1 FROM questions WHERE id = ? AND answer IS NULL", name)
        ):
            return False
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        with self.store.writing() as connection:
            connection.execute(
                "UPDATE questions SET answer = ?, answered_at = ?, rater = ? WHERE id = ?",
                (answer.name.lower(), now, rater, name),
            )
        return True

    def undo(self, reopen: bool = False) -> bool:
        """Take back the last answer, which stays on record. False if there is none.

        With `reopen` its question is posed again, since no replay will bring it back, and the
        policy stays as it is until the next answer.
        """
        if not (last := self.answered()):
            return False
        entry, stored = next(self.entries(last)), self.result()
        with self.store.writing() as connection:
            connection.execute("DELETE FROM questions WHERE answer IS NULL")
            connection.execute("UPDATE questions SET undone = 1 WHERE number = ?", (last,))
            connection.execute("UPDATE interview SET carried = min(carried, ?)", (last - 1,))
            if reopen:
                self._open(last, entry.sides, None)
            if reopen and stored:
                answers = [standing.answer for standing in self.entries()]
                undone = attrs.evolve(
                    stored,
                    stop=Stop.PAUSED,
                    queries=last - 1,
                    ties=answers.count(Answer.TIE),
                    skips=answers.count(Answer.SKIP),
                    notes=(*(note for note in stored.notes if note != UNDONE), UNDONE),
                )
                self.save(undone)
        return True

    def save(self, result: Result) -> None:
        """Commit the study's result so far."""
        ((number,),) = self.store.read("SELECT configuration FROM interview")
        self.store.save([Row.of(number, self.standing(result))])

    def standing(self, result: Result) -> Result:
        """The result, with the last finished policy for as long as no new one is finished.

        Only a policy that takes training has to be finished. A table is planned at each answer.
        """
        if result.stop != Stop.PAUSED or result.policy.network is None:
            return result
        stored = self.result()
        if stored is None or (stored.stop == Stop.PAUSED and KEPT not in stored.notes):
            return result
        learned = {name: getattr(stored, name) for name in LEARNED}
        return attrs.evolve(result, notes=tuple(dict.fromkeys([*result.notes, KEPT])), **learned)

    def result(self) -> Result | None:
        """The result that was saved last."""
        return next(self.store.results(self.header().configuration), None)
