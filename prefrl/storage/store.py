"""The mixes, runs and answers in a study."""

import functools
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from prefrl.base.arrays import Bools
from prefrl.base.errors import PrefrlError
from prefrl.data.feedback import Feedback
from prefrl.data.labels import Labels
from prefrl.models.result import Result, pack_learned, result_from_dict
from prefrl.models.saving import unpack
from prefrl.models.settings import SPECS, Settings
from prefrl.problems.base import Problem
from prefrl.storage.file import StudyFile
from prefrl.storage.migration import INSERT

Encoded = tuple[str | None, int | None, str]  # an answer's id, number and record


def dumps(value: object) -> str:
    """Compact JSON."""
    return json.dumps(value, separators=(",", ":"))


def encoded(answers: Iterable[Feedback]) -> list[Encoded]:
    """Answers as rows of the table `feedback`."""
    return [(feedback.id, feedback.number, dumps(feedback.to_record())) for feedback in answers]


def decoded(rows: Iterable[Encoded], labels: Labels) -> tuple[Feedback, ...]:
    """The inverse of `encoded`."""
    return tuple(
        Feedback.from_record(json.loads(record), labels, id=name, number=number)
        for name, number, record in rows
    )


class Row(NamedTuple):
    """A run as it is stored, or else its error. One from this process is `live` until then."""

    configuration: int
    seed: int
    result: str | None = None
    curve: str | None = None
    error: str | None = None
    learned: bytes | None = None
    answers: Sequence[Encoded] = ()
    live: Result | PrefrlError | None = None

    @classmethod
    def of(cls, configuration: int, result: Result) -> "Row":
        """The row for a result."""
        line, curve, learned = dumps(result.to_dict()), dumps(result.curve), pack_learned(result)
        return cls(configuration, result.seed, line, curve, None, learned, encoded(result.answers))

    def read(self, labels: Labels, decisions: Bools) -> Result:
        """The inverse of `of`."""
        if isinstance(self.live, Result):
            return self.live
        record, curve = json.loads(self.result or ""), json.loads(self.curve or "[]")
        result = result_from_dict(record, labels, decisions, curve, self.learned)
        return attrs.evolve(result, answers=decoded(self.answers, labels))


class Configuration(NamedTuple):
    """What the runs of one mix share."""

    id: int
    settings: Settings
    labels: Labels
    mdp_hash: str | None
    least_value: float | None


class Store(StudyFile):
    """An open study."""

    @functools.cached_property
    def settings(self) -> frozenset[Settings]:
        """Those of the mixes that it held when this was first read."""
        return frozenset(mix.settings for mix in self.configurations())

    def configurations(self, only: int | None = None) -> list[Configuration]:
        """Every mix but those of blind tests, in the order in which they were added, or one."""
        tests = "SELECT configuration FROM interview WHERE test != ''"
        query = "SELECT id, settings, labels, mdp_hash, least_value FROM configurations WHERE "
        query += f"id NOT IN ({tests}) ORDER BY id" if only is None else f"id = {int(only)}"
        with self.reading("its settings"):
            return [
                Configuration(
                    number,
                    Settings(**json.loads(text)),
                    Labels.from_dict(json.loads(labels)),
                    *rest,
                )
                for number, text, labels, *rest in self.read(query)
            ]

    def find(self, key: str) -> int | None:
        """The number of the mix that has this key."""
        ((number,),) = self.read("SELECT max(id) FROM configurations WHERE key = ?", key)
        return None if number is None else int(number)

    def add(
        self, key: str, settings: Settings, problem: Problem, versions: object, least: float | None
    ) -> int:
        """Commit a new mix, and return its number."""
        decisions = np.packbits(problem.decisions[: problem.policy_rows]).tobytes()
        digest, labels = problem.mdp and problem.mdp.digest, dumps(problem.labels.to_dict())
        with self.writing() as connection:
            added = connection.execute(
                "INSERT INTO configurations VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
                (key, settings.to_json(), digest, labels, decisions, dumps(versions), least),
            )
        return int(added.lastrowid or 0)

    def versions(self, configuration: int) -> dict[str, Any]:
        """Those of the code that made a mix's first run."""
        ((text,),) = self.read("SELECT versions FROM configurations WHERE id = ?", configuration)
        with self.reading("its settings"):
            return dict(json.loads(text))

    def plan(self, wanted: Iterable[tuple[int, range]]) -> None:
        """Record the seeds that are wanted, so that a report can say what is missing."""
        rows = [(number, seeds.start, len(seeds)) for number, seeds in wanted]
        with self.writing() as connection:
            connection.executemany("INSERT OR IGNORE INTO plans VALUES (?, ?, ?)", rows)

    def planned(self, configuration: int) -> set[int]:
        """The seeds that were ever asked for."""
        query = "SELECT first_seed, seeds FROM plans WHERE configuration = ?"
        rows = self.read(query, configuration)
        return {seed for first, count in rows for seed in range(first, first + count)}

    def save(self, rows: Iterable[Row]) -> None:
        """Commit runs, in place of any earlier attempt at them."""
        packed = [
            Row.of(r.configuration, r.live) if isinstance(r.live, Result) else r for r in rows
        ]
        with self.writing() as connection:
            for row in packed:
                connection.execute("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?)", row[:6])
                run = row.configuration, row.seed
                # A failure keeps the answers of an earlier attempt, if that had more.
                if row.error is None or len(row.answers) >= len(self._answers(*run)):
                    connection.execute(
                        "DELETE FROM feedback WHERE configuration = ? AND seed = ?", run
                    )
                    connection.executemany(INSERT, [(*run, *a, None, 0, None) for a in row.answers])

    def row(self, configuration: int, seed: int) -> Row:
        """A stored run."""
        return next(self._rows(configuration, f"seed = {int(seed)}"))

    def finished_seeds(self, configuration: int) -> set[int]:
        """The seeds that need not run again. Failed and paused runs do.

        SQLite's own check misses damage to the last page of a long value, so each is parsed.
        """
        rows = self.read(
            "SELECT seed, json_type(curve) FROM runs WHERE configuration = ? "
            "AND json_extract(result, '$.stop') != 'paused'",
            configuration,
        )
        self.read(
            "SELECT max(json_type(record)) FROM feedback WHERE configuration = ?", configuration
        )
        for row in self._rows(configuration, "learned IS NOT NULL"):
            with self.reading(f"the run of seed {row.seed}"):
                unpack(row.learned or b"")
        return {seed for seed, _ in rows}

    def results(self, configuration: Configuration) -> Iterator[Result]:
        """The stored results of one mix, by seed, and all under the mix's own specs."""
        number = configuration.id
        ((packed,),) = self.read("SELECT decisions FROM configurations WHERE id = ?", number)
        decisions = np.unpackbits(np.frombuffer(packed, dtype=np.uint8)).astype(bool)
        specs = {name: getattr(configuration.settings, name) for name in SPECS}
        for row in self._rows(number, "result IS NOT NULL"):
            yield attrs.evolve(self.result(row, configuration.labels, decisions), **specs)

    def result(self, row: Row, labels: Labels, decisions: Bools) -> Result:
        """What a row of this study holds."""
        with self.reading(f"the run of seed {row.seed}"):
            return row.read(labels, decisions)

    def failures(self, configuration: int) -> Iterator[Row]:
        """The runs of a mix that raised an error, by seed."""
        return self._rows(configuration, "error IS NOT NULL")

    def _answers(self, configuration: int, seed: int) -> list[Encoded]:
        query = "SELECT id, number, record FROM feedback WHERE configuration = ? AND seed = ?"
        return list(self.read(f"{query} ORDER BY rowid", configuration, seed))

    def _rows(self, configuration: int, condition: str) -> Iterator[Row]:
        last = -1
        page = (
            f"SELECT * FROM runs WHERE configuration = ? AND seed > ? AND {condition} "
            "ORDER BY seed LIMIT 20"
        )
        while rows := [Row(*row) for row in self.read(page, configuration, last)]:
            last = rows[-1].seed
            yield from (
                row._replace(answers=self._answers(configuration, row.seed)) for row in rows
            )
