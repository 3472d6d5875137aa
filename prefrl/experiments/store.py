"""The mixes and runs in a study."""

import contextlib
import functools
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from prefrl.base.arrays import Bools
from prefrl.base.errors import PrefrlError
from prefrl.base.warnings import warn
from prefrl.experiments import identity
from prefrl.experiments.composition import Composition, Settings
from prefrl.experiments.posing import AnyProblem
from prefrl.experiments.result import Point, Result, pack_learned, result_from_dict
from prefrl.experiments.study_file import StorageError, StudyFile, is_study
from prefrl.experiments.valuation import Valuation
from prefrl.learned.saving import DAMAGE, unpack
from prefrl.problems.problem import Problem
from prefrl.vocabulary.labels import Labels
from prefrl.vocabulary.routes import comparison_from_record, comparison_to_record
from prefrl.vocabulary.trajectories import Comparison

__all__ = ["Configuration", "Row", "StorageError", "Store", "decisions_of", "dumps", "is_study"]


def dumps(value: object) -> str:
    """Compact JSON."""
    return json.dumps(value, separators=(",", ":"))


def _written(answers: Sequence[Comparison]) -> str | None:
    return dumps([*map(comparison_to_record, answers)]) if answers else None


class Row(NamedTuple):
    """A run as it is stored, or else its error. One from this process is `live` until then."""

    configuration: int
    seed: int
    result: str | None = None
    curve: str | None = None
    error: str | None = None
    learned: bytes | None = None
    answers: str | None = None
    live: Result | PrefrlError | None = None

    @classmethod
    def of(cls, configuration: int, result: Result) -> "Row":
        """The row for a result."""
        answers = _written(result.answers)
        texts = dumps(result.to_dict()), dumps(result.curve)
        return cls(configuration, result.seed, *texts, None, pack_learned(result), answers)

    @classmethod
    def failed(
        cls,
        configuration: int,
        seed: int,
        error: PrefrlError,
        answers: Sequence[Comparison] = (),
        end: Point | None = None,
    ) -> "Row":
        """The row for an error, with the answers that the run had by its `end`."""
        curve = dumps([end]) if answers else None
        return cls(configuration, seed, None, curve, str(error), None, _written(answers))

    def comparisons(self) -> tuple[Comparison, ...]:
        """The stored answers."""
        return tuple(map(comparison_from_record, json.loads(self.answers or "[]")))

    def read(self, labels: Labels, decisions: Bools) -> Result:
        """The inverse of `of`."""
        if isinstance(self.live, Result):
            return self.live
        record, curve = json.loads(self.result or ""), json.loads(self.curve or "[]")
        result = result_from_dict(record, labels, decisions, curve, self.learned)
        return attrs.evolve(result, answers=self.comparisons()) if self.answers else result


class Configuration(NamedTuple):
    """What the runs of one mix share."""

    id: int
    settings: Settings
    labels: Labels
    mdp_hash: str | None


def decisions_of(problem: AnyProblem) -> Bools:
    """The `decisions` of the problem's policies."""
    tabular = isinstance(problem, Problem)
    return problem.decisions[: problem.policy_rows] if tabular else np.zeros(0, dtype=bool)  # type: ignore[union-attr]


class Store(StudyFile):
    """An open study."""

    @functools.cached_property
    def _spellings(self) -> set[identity.Spelling]:
        rows = self.read("SELECT settings FROM configurations")
        with self._reading("its settings"):
            return {identity.spelling(Settings(**json.loads(text))) for (text,) in rows}

    @contextlib.contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        try:
            yield
        except PrefrlError:
            raise
        except DAMAGE:
            raise self._damaged(f"{what} cannot be read") from None

    def find(self, composition: Composition) -> int | None:
        """The number of this mix, also if it was stored before a part gained a parameter."""
        today = identity.spelling(composition.settings)
        earlier = (
            s for s in self._spellings if s != today and all(map(frozenset.issubset, s, today))
        )
        for like in (None, *sorted(earlier, key=lambda s: [sorted(names) for names in s])):
            key = identity.key(composition, like)
            for (number,) in self.read("SELECT id FROM configurations WHERE key = ?", key):
                return int(number)
        return None

    def register(self, composition: Composition) -> int:
        """The number of this mix, which is added if it is new. A changed table is a new mix."""
        if (known := self.find(composition)) is not None:
            return known
        problem, settings = composition.problem, composition.settings
        versions = identity.versions() | {"sources": identity.sources(composition)}
        with self.writing() as connection:
            added = connection.execute(
                "INSERT INTO configurations VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
                (
                    *(
                        identity.key(composition),
                        settings.to_json(),
                        problem.mdp and problem.mdp.digest,
                    ),
                    *(
                        dumps(problem.labels.to_dict()),
                        np.packbits(decisions_of(problem)).tobytes(),
                    ),
                    dumps(versions),
                    Valuation.of(problem).least_value,
                ),
            )
        return int(added.lastrowid or 0)

    def warn_of_edits(self, configuration: int, composition: Composition) -> None:
        """Say if the mix's stored runs came from other code than today's."""
        ((text,),) = self.read("SELECT versions FROM configurations WHERE id = ?", configuration)
        with self._reading("its settings"):
            then = json.loads(text).get("sources", {})
        for name, digest in identity.sources(composition).items():
            if then.get(name, digest) != digest:
                warn(
                    f"The code of {name!r} has changed since its runs in {self._name} were made. "
                    "They would mix with new ones. To run them again, name a new file."
                )

    def plan(self, wanted: Iterable[tuple[int, range]]) -> None:
        """Record the seeds that are wanted, so that a report can say what is missing."""
        rows = [(number, seeds.start, len(seeds)) for number, seeds in wanted]
        with self.writing() as connection:
            connection.executemany("INSERT OR IGNORE INTO plans VALUES (?, ?, ?)", rows)

    def planned(self, configuration: int) -> set[int]:
        """The seeds that were ever asked for."""
        rows = self.read(
            "SELECT first_seed, seeds FROM plans WHERE configuration = ?", configuration
        )
        return {seed for first, count in rows for seed in range(first, first + count)}

    def save(self, rows: Iterable[Row]) -> None:
        """Commit runs, in place of any earlier attempt at them."""
        packed = [*map(self._packed, rows)]
        with self.writing() as connection:
            connection.executemany(
                "INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?)", (r[:-1] for r in packed)
            )

    def _packed(self, row: Row) -> Row:
        """A failure keeps the answers of an earlier attempt, if that had more."""
        if isinstance(row.live, Result):
            return Row.of(row.configuration, row.live)
        if row.error is not None:
            for curve, answers in self.read(
                "SELECT curve, answers FROM runs WHERE configuration = ? AND seed = ? "
                "AND json_array_length(answers) > ifnull(json_array_length(?), 0)",
                *(row.configuration, row.seed, row.answers),
            ):
                return row._replace(curve=curve, answers=answers)
        return row

    def row(self, configuration: int, seed: int) -> Row:
        """A stored run."""
        query = "SELECT * FROM runs WHERE configuration = ? AND seed = ?"
        return Row(*next(self.read(query, configuration, seed)))

    def finished_seeds(self, configuration: int) -> set[int]:
        """The seeds that need not run again. Failed and paused runs do.

        SQLite's own check misses damage to the last page of a long value, so each is parsed.
        """
        rows = self.read(
            "SELECT seed, json_type(curve), json_type(answers) FROM runs WHERE configuration = ? "
            "AND json_extract(result, '$.stop') != 'paused'",
            configuration,
        )
        for row in self._rows(configuration, "learned IS NOT NULL"):
            with self._reading(f"the run of seed {row.seed}"):
                unpack(row.learned or b"")
        return {seed for seed, *_ in rows}

    def configurations(self) -> list[Configuration]:
        """Every mix, in the order in which they were added."""
        rows = self.read("SELECT id, settings, labels, mdp_hash FROM configurations ORDER BY id")
        with self._reading("its settings"):
            return [
                Configuration(
                    number,
                    Settings(**json.loads(text)),
                    Labels.from_dict(json.loads(labels)),
                    digest,
                )
                for number, text, labels, digest in rows
            ]

    def results(self, configuration: Configuration) -> Iterator[Result]:
        """The stored results of one mix, by seed, and all under the mix's own specs."""
        number = configuration.id
        ((packed,),) = self.read("SELECT decisions FROM configurations WHERE id = ?", number)
        decisions = np.unpackbits(np.frombuffer(packed, dtype=np.uint8)).astype(bool)
        specs = {name: getattr(configuration.settings, name) for name in identity.SPECS}
        for row in self._rows(number, "result IS NOT NULL"):
            yield attrs.evolve(self.result(row, configuration.labels, decisions), **specs)

    def result(self, row: Row, labels: Labels, decisions: Bools) -> Result:
        """What a row of this study holds."""
        with self._reading(f"the run of seed {row.seed}"):
            return row.read(labels, decisions)

    def salvaged(
        self, configuration: Configuration
    ) -> Iterator[tuple[Sequence[Comparison], int, int]]:
        """For each of a mix's failed runs: its answers, how many it asked itself, and its seed."""
        for row in self._rows(configuration.id, "result IS NULL AND answers IS NOT NULL"):
            with self._reading(f"the run of seed {row.seed}"):
                kept = row.comparisons(), Point(*json.loads(row.curve or "")[-1]).queries, row.seed
            yield kept

    def _rows(self, configuration: int, condition: str) -> Iterator[Row]:
        last = -1
        page = (
            f"SELECT * FROM runs WHERE configuration = ? AND seed > ? AND {condition} "
            "ORDER BY seed LIMIT 20"
        )
        while rows := [Row(*row) for row in self.read(page, configuration, last)]:
            last = rows[-1].seed
            yield from rows
