"""A person's part of a study: what defines it, their answers, and the open question."""

import datetime
import json
import secrets
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import attrs

from prefrl.base.errors import InputError
from prefrl.data.declarations import Stop
from prefrl.data.feedback import Feedback
from prefrl.data.routes import Routes
from prefrl.data.trajectories import Answer
from prefrl.models import saving
from prefrl.models.policy import Policy
from prefrl.models.result import Result
from prefrl.problems.base import Problem
from prefrl.storage.store import Configuration, Row, Store, decoded, dumps, encoded
from prefrl.storage.table_copy import pack_table, unpack_table
from prefrl.tabular.table import MDP

LEARNED = (
    *("policy", "reward_model", "value", "value_interval", "outcomes", "outcome_intervals"),
    *("weights", "planner", "baseline", "tuned"),
)
KEPT = (
    "The policy is the one from when the study was last finished. It stays until the study is "
    "finished again, and does not yet reflect the answers that were given or undone since."
)
UNDONE = "The policy still rests on an answer that was undone."
WARNING = "Warning: "  # marks the notes that are warnings
STANDING = "configuration IS NULL AND test = ? AND NOT undone"


class Header(NamedTuple):
    """What defines the study. The first `carried` answers are data, and the rest are replayed."""

    configuration: Configuration
    seed: int
    carried: int
    notes: tuple[str, ...]
    plugins: tuple[str, ...]
    drawn: bool
    warnings: tuple[str, ...]
    baseline_name: str


class Journal:
    """That of the study itself, or of its blind test with the key `test`.

    Answers are only ever added, or marked as undone. Each change is committed.
    """

    def __init__(self, store: Store, test: str = "") -> None:
        self.store, self.test = store, test

    def exists(self) -> bool:
        """Whether the file holds it."""
        return any(self.store.read("SELECT 1 FROM interview WHERE test = ?", self.test))

    def ever_answered(self) -> bool:
        """Whether there is anything to lose. A study's blind tests count with it."""
        query = "SELECT 1 FROM feedback WHERE configuration IS NULL AND number AND ? IN (test, '')"
        return any(self.store.read(f"{query} LIMIT 1", self.test))

    def _get(self, column: str) -> Any:
        ((value,),) = self.store.read(f"SELECT {column} FROM interview WHERE test = ?", self.test)
        return value

    def update(self, **columns: object) -> None:
        """Commit new values for its own row."""
        assignments = ", ".join(f"{name} = ?" for name in columns)
        self.store.write(
            f"UPDATE interview SET {assignments} WHERE test = ?", *columns.values(), self.test
        )

    def begin(self, number: int, seed: int, problem: Problem, plugins: list[str]) -> None:
        """Start a study of the mix `number`, in place of one that was never answered."""
        if self.exists():
            self.switch(number)
        copy = pack_table(problem.mdp) if problem.mdp and not self.test else None
        row = number, seed, dumps(plugins), problem.labels.draw is not None, copy, self.test
        columns = "configuration, seed, plugins, drawn, problem, test"
        self.store.write(f"REPLACE INTO interview ({columns}) VALUES (?, ?, ?, ?, ?, ?)", *row)
        self.store.write("DELETE FROM runs WHERE configuration = ?", number)
        labels = dumps(problem.labels.to_dict())
        self.store.write("UPDATE configurations SET labels = ? WHERE id = ?", labels, number)

    def header(self) -> Header:
        """The study's definition."""
        if not self.exists():
            raise InputError(
                f"{self.store.name} holds no study with a person's answers. If a program or a "
                "language model answered, repeat the command that made it: that goes on from what "
                "is stored."
            )
        query = "SELECT configuration, seed, carried, notes, plugins, drawn, baseline_name"
        with self.store.reading("its settings"):
            (row,) = self.store.read(f"{query} FROM interview WHERE test = ?", self.test)
            number, seed, carried, notes, plugins, drawn, name = row
            (configuration,) = self.store.configurations(only=number)
            notes, plugins = tuple(json.loads(notes)), tuple(json.loads(plugins))
        warnings = tuple(text.removeprefix(WARNING) for text in notes if text.startswith(WARNING))
        notes = tuple(text for text in notes if not text.startswith(WARNING))
        return Header(configuration, seed, carried, notes, plugins, bool(drawn), warnings, name)

    def keep_inputs(
        self, earlier: Iterable[Feedback], notes: Iterable[str], warnings: Iterable[str]
    ) -> None:
        """Keep the inputs and what was said of them, since their files may be gone on resuming."""
        self.update(notes=dumps([*notes, *(WARNING + text for text in warnings)]))
        self.store.write(f"DELETE FROM feedback WHERE {STANDING} AND number IS NULL", self.test)
        self._add(earlier)

    def switch(self, number: int) -> None:
        """Move the study to another mix, such as one with a larger budget. It stays one run."""
        if number != (old := self._get("configuration")):
            self.update(configuration=number)
            moving = "UPDATE OR REPLACE runs SET configuration = ? WHERE configuration = ?"
            self.store.write(moving, number, old)
            self.store.write("DELETE FROM configurations WHERE id = ?", old)

    def table(self) -> MDP | None:
        """The copy of the problem's table. A simulator has none."""
        copy = self._get("problem")
        return None if copy is None else unpack_table(copy, self.header().configuration)

    def baseline(self) -> Policy | None:
        """The policy that the study's own is compared with."""
        with self.store.reading("its baseline"):
            copy = self._get("baseline")
            return Policy._from_tree(saving.unpack(copy)) if copy else None

    def set_baseline(self, policy: Policy, name: str) -> None:
        """Keep a copy of that policy."""
        self.update(baseline=saving.pack(policy._tree()), baseline_name=name)

    def _add(self, answers: Iterable[Feedback], *asked: object) -> None:
        """`asked` is the time and the loss bound, if the study itself asked."""
        columns = "id, number, record, test, answered_at, loss_bound"
        rows = [(*row, self.test, *(asked or (None, None))) for row in encoded(answers)]
        with self.store.writing() as connection:
            connection.executemany(f"INSERT INTO feedback ({columns}) VALUES (?,?,?,?,?,?)", rows)

    def _select(self, columns: str, condition: str, *parameters: object) -> list[Any]:
        query = f"SELECT {columns} FROM feedback WHERE {STANDING} AND {condition} ORDER BY rowid"
        return list(self.store.read(query, self.test, *parameters))

    def _feedback(self, condition: str, *parameters: object) -> tuple[Feedback, ...]:
        rows = self._select("id, number, record", condition, *parameters)
        with self.store.reading("an answer"):
            return decoded(rows, self.header().configuration.labels)

    def earlier(self) -> tuple[Feedback, ...]:
        """The answers from elsewhere that the study began with, and its stated worths."""
        return self._feedback("number IS NULL")

    def answers(self, since: int = 1) -> tuple[Feedback, ...]:
        """The person's own from number `since` on, less those that were undone."""
        return self._feedback("number >= ?", since)

    def answered(self) -> int:
        """How many of those stand."""
        return int(self._select("ifnull(max(number), 0)", "number")[0][0])

    def stands(self, feedback: Feedback) -> bool:
        """The answer has not been undone."""
        return any(self._select("1", "number = ? AND id = ?", feedback.number, feedback.id))

    def question(self) -> Feedback | None:
        """The open question, which until it is answered reads as skipped."""
        with self.store.reading("the open question"):
            if (text := self._get("question")) is None:
                return None
            name, number, record, _ = json.loads(text)
            labels = self.header().configuration.labels
            return Feedback.from_record(record, labels, id=name, number=number)

    def is_current(self) -> bool:
        """The learner has had its say on every answer: there is a next question, or an end."""
        stored = self.result()
        if stored is None or stored.queries != self.answered():
            return False
        return stored.stop != Stop.PAUSED or self._get("question") is not None

    def loss_bounds(self) -> tuple[float, ...]:
        """The learner's bound before each question that stands, and before the open one."""
        bounds = [bound for (bound,) in self._select("loss_bound", "number")]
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
        bound = self._get("json_extract(question, '$[3]')")
        with self.store.writing():
            self._add([attrs.evolve(posed, answer=answer, rater=rater)], now, bound)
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
        with self.store.writing():
            undoing = f"UPDATE feedback SET undone = 1 WHERE {STANDING} AND number = ?"
            self.store.write(undoing, self.test, number)
            self.update(carried=min(self._get("carried"), number - 1))
            self.pose(last.sides if reopen else None)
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

    def result(self) -> Result | None:
        """The result that was saved last."""
        return next(self.store.results(self.header().configuration), None)

    def save(self, result: Result) -> None:
        """Commit the result so far. That of a blind test also shows in its study's."""
        with self.store.writing():
            self.store.save([Row.of(self._get("configuration"), self.standing(result))])
            if self.test and (tested := Journal(self.store).result()):
                Journal(self.store).save(tested)

    def standing(self, result: Result) -> Result:
        """The result with any blind test of it, and with the last finished policy until a new one
        is finished. Only a policy that takes training has to be. A table is planned at each answer.
        """
        stored = self.result() if result.stop == Stop.PAUSED and result.policy.network else None
        if stored and (stored.stop != Stop.PAUSED or KEPT in stored.notes):
            learned = {name: getattr(stored, name) for name in LEARNED}
            notes = tuple(dict.fromkeys([*result.notes, KEPT]))
            result = attrs.evolve(result, notes=notes, **learned)
        findings = {key: value for key, value in result.findings.items() if key != "blind_test"}
        if test := self.blind_test(result.policy):
            findings["blind_test"] = {
                "verdict": test.findings["verdict"],
                "wins": test.findings["wins"],
                "ties": test.ties,
                "raters": list(dict.fromkeys(feedback.rater for feedback in test.answers)),
            }
        return attrs.evolve(result, findings=findings)

    def test_key(self, policy: Policy) -> str | None:
        """The key of the blind test of this policy against the baseline, if there is one."""
        baseline = self.baseline()
        return saving.digest([policy._digest(), baseline._digest()])[:16] if baseline else None

    def blind_test(self, policy: Policy | None = None) -> Result | None:
        """That test so far, with its answers. By default the policy is the stored one."""
        if policy is None and (stored := self.result()):
            policy = stored.policy
        key = policy and self.test_key(policy)
        if not (key and (test := Journal(self.store, key)).exists() and (result := test.result())):
            return None
        begun = result.queries or result.stop != Stop.PAUSED
        return attrs.evolve(result, answers=test.answers()) if begun else None
