"""A person's part of a study: what defines it, their answers, and the open question."""

import datetime
import functools
import json
import secrets
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import attrs

from prefrl.base.errors import InputError
from prefrl.data.declarations import Stop
from prefrl.data.feedback import Feedback
from prefrl.data.labels import Labels
from prefrl.data.routes import Routes
from prefrl.data.trajectories import Answer
from prefrl.models import saving
from prefrl.models.policy import Policy
from prefrl.models.result import Result
from prefrl.problems.base import Problem
from prefrl.storage.migration import INSERT
from prefrl.storage.store import Configuration, Row, Store, decoded, dumps, encoded
from prefrl.storage.table_copy import pack_table, unpack_table
from prefrl.tabular.table import MDP

LEARNED = "policy", "reward_model", "value", "value_interval", "outcomes", "weights"
KEPT = (
    "The policy is the one from when the study was last finished. It stays until the study is "
    "finished again, and does not yet reflect the answers that were given or undone since."
)
UNDONE = "The policy still rests on an answer that was undone."
WARNING = "Warning: "  # marks the notes that are warnings


THEIRS = "FROM feedback WHERE configuration IS NULL AND seed IS NULL AND NOT undone"


class Header(NamedTuple):
    """What defines the study. The first `carried` answers are data, and the rest are replayed."""

    configuration: Configuration
    seed: int
    carried: int
    notes: tuple[str, ...]
    plugins: tuple[str, ...]
    drawn: bool
    warnings: tuple[str, ...]


class Journal:
    """Answers are only ever added, or marked as undone. Each change is committed."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def exists(self) -> bool:
        """Whether the file holds a person's study."""
        return any(self.store.read("SELECT 1 FROM interview"))

    def ever_answered(self) -> bool:
        """Whether there is anything to lose."""
        query = "SELECT 1 FROM feedback WHERE configuration IS NULL AND number > 0 LIMIT 1"
        return any(self.store.read(query))

    def _get(self, column: str) -> Any:
        ((value,),) = self.store.read(f"SELECT {column} FROM interview")
        return value

    def update(self, **columns: object) -> None:
        """Commit new values for the study's own row."""
        assignments = ", ".join(f"{name} = ?" for name in columns)
        with self.store.writing() as connection:
            connection.execute(f"UPDATE interview SET {assignments}", [*columns.values()])

    def begin(
        self,
        number: int,
        seed: int,
        problem: Problem,
        earlier: Iterable[Feedback],
        plugins: list[str],
    ) -> None:
        """Start a study of the mix `number`, in place of one that was never answered."""
        if self.exists():
            self.switch(number)
        copy, drawn = problem.mdp and pack_table(problem.mdp), problem.labels.draw is not None
        with self.store.writing() as connection:
            connection.execute("DELETE FROM interview")
            connection.execute("DELETE FROM feedback WHERE configuration IS NULL")
            connection.execute("DELETE FROM runs WHERE configuration = ?", (number,))
            labels = dumps(problem.labels.to_dict())
            connection.execute(
                "UPDATE configurations SET labels = ? WHERE id = ?", (labels, number)
            )
            connection.execute(
                "INSERT INTO interview VALUES (?, ?, 0, '[]', ?, ?, ?, NULL, NULL)",
                (number, seed, json.dumps(plugins), drawn, copy),
            )
            connection.executemany(
                INSERT, [(None, None, *a, None, 0, None) for a in encoded(earlier)]
            )

    def header(self) -> Header:
        """The study's definition."""
        if not self.exists():
            raise InputError(
                f"{self.store.name} holds no study with a person's answers. If a program or a "
                "language model answered, repeat the command that made it: that goes on from what "
                "is stored."
            )
        query = "SELECT configuration, seed, carried, notes, plugins, drawn FROM interview"
        with self.store.reading("its settings"):
            ((number, seed, carried, notes, plugins, drawn),) = self.store.read(query)
            (configuration,) = (c for c in self.store.configurations() if c.id == number)
            notes, plugins = tuple(json.loads(notes)), tuple(json.loads(plugins))
        warnings = tuple(text.removeprefix(WARNING) for text in notes if text.startswith(WARNING))
        notes = tuple(text for text in notes if not text.startswith(WARNING))
        return Header(configuration, seed, carried, notes, plugins, bool(drawn), warnings)

    def remark(self, notes: Iterable[str], warnings: Iterable[str]) -> None:
        """Keep what was said of the study's inputs, which may be gone when it is resumed."""
        self.update(notes=json.dumps([*notes, *(WARNING + text for text in warnings)]))

    def switch(self, number: int) -> None:
        """Move the study to another mix, such as one with a larger budget. It stays one run."""
        if number != (old := self._get("configuration")):
            with self.store.writing() as connection:
                self.update(configuration=number)
                moving = "UPDATE OR REPLACE runs SET configuration = ? WHERE configuration = ?"
                connection.execute(moving, (number, old))
                connection.execute("DELETE FROM configurations WHERE id = ?", (old,))

    def table(self) -> MDP | None:
        """The copy of the problem's table. A simulator has none."""
        copy = self._get("problem")
        return None if copy is None else unpack_table(copy, self.header().configuration)

    def baseline(self) -> Policy | None:
        """The policy that the study's own is compared with."""
        with self.store.reading("its baseline"):
            return (
                Policy._from_tree(saving.unpack(copy)) if (copy := self._get("baseline")) else None
            )

    def set_baseline(self, policy: Policy) -> None:
        """Keep a copy of that policy."""
        self.update(baseline=saving.pack(policy._tree()))

    @functools.cached_property
    def _labels(self) -> Labels:
        return self.header().configuration.labels

    def _feedback(self, condition: str, *parameters: object) -> tuple[Feedback, ...]:
        query = f"SELECT id, number, record {THEIRS} AND {condition} ORDER BY rowid"
        with self.store.reading("an answer"):
            return decoded(self.store.read(query, *parameters), self._labels)

    def earlier(self) -> tuple[Feedback, ...]:
        """The answers from elsewhere that the study began with."""
        return self._feedback("number IS NULL")

    def answers(self, since: int = 1) -> tuple[Feedback, ...]:
        """The person's own from number `since` on, less those that were undone."""
        return self._feedback("number >= ?", since)

    def answered(self) -> int:
        """How many of those stand."""
        return int(next(self.store.read(f"SELECT ifnull(max(number), 0) {THEIRS}"))[0])

    def stands(self, feedback: Feedback) -> bool:
        """The answer has not been undone."""
        query = f"SELECT 1 {THEIRS} AND number = ? AND id = ?"
        return any(self.store.read(query, feedback.number, feedback.id))

    def question(self) -> Feedback | None:
        """The open question, which until it is answered reads as skipped."""
        with self.store.reading("the open question"):
            if (text := self._get("question")) is None:
                return None
            name, number, record, _ = json.loads(text)
            return Feedback.from_record(record, self._labels, id=name, number=number)

    def is_current(self) -> bool:
        """The learner has had its say on every answer: there is a next question, or an end."""
        stored = self.result()
        if stored is None or stored.queries != self.answered():
            return False
        return stored.stop != Stop.PAUSED or self.question() is not None

    def loss_bounds(self) -> tuple[float, ...]:
        """The learner's bound before each question that stands, unless it now has none."""
        latest = "SELECT json_extract(result, '$.loss_bound') FROM runs WHERE configuration = ?"
        if next(self.store.read(latest, self._get("configuration")), [None])[0] is None:
            return ()
        bounds = [
            bound for (bound,) in self.store.read(f"SELECT loss_bound {THEIRS} ORDER BY rowid")
        ]
        bounds.append(self._get("json_extract(question, '$[3]')"))
        return tuple(bound for bound in bounds if bound is not None)

    def pose(self, sides: Sequence[Routes] | None, loss_bound: float | None = None) -> None:
        """Commit the open question under a new id, or that there is none."""
        number = self.answered() + 1
        record = sides and Feedback.of(sides, Answer.SKIP).to_record()
        name = f"{number}-{secrets.token_hex(6)}"
        self.update(question=dumps([name, number, record, loss_bound]) if record else None)

    def answer(self, name: str, answer: Answer, rater: str | None = None) -> bool:
        """Commit an answer. False, with no change, unless `name` is the open question's id."""
        if (posed := self.question()) is None or posed.id != name:
            return False
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        (row,) = encoded([attrs.evolve(posed, answer=answer, rater=rater)])
        bound = self._get("json_extract(question, '$[3]')")
        with self.store.writing() as connection:
            connection.execute(INSERT, (None, None, *row, now, 0, bound))
            self.update(question=None)
        return True

    def undo(self, reopen: bool = False) -> bool:
        """Take back the last answer, which stays on record. False if there is none.

        With `reopen` its question is posed again, since no replay will bring it back, and the
        policy stays as it is until the next answer.
        """
        if not (number := self.answered()):
            return False
        (last,), stored = self.answers(number), self.result() if reopen else None
        with self.store.writing() as connection:
            undoing = "UPDATE feedback SET undone = 1 WHERE configuration IS NULL AND number = ?"
            connection.execute(undoing, (number,))
            self.update(question=None, carried=min(self._get("carried"), number - 1))
            if reopen:
                self.pose(last.sides)
            if stored:
                answers = [feedback.answer for feedback in self.answers()]
                undone = attrs.evolve(
                    stored,
                    stop=Stop.PAUSED,
                    queries=number - 1,
                    ties=answers.count(Answer.TIE),
                    skips=answers.count(Answer.SKIP),
                    notes=(*(note for note in stored.notes if note != UNDONE), UNDONE),
                )
                self.save(undone)
        return True

    def save(self, result: Result) -> None:
        """Commit the study's result so far."""
        self.store.save([Row.of(self._get("configuration"), self.standing(result))])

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
