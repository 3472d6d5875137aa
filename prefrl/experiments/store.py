"""A study: one SQLite file with the settings, results and curves of many runs.

docs/storage.md describes the format. A change to it needs a new `FORMAT` and a migration.
"""

import contextlib
import functools
import hashlib
import importlib.metadata
import json
import os
import platform
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import attrs
import numpy as np

from prefrl.errors import InputError, PrefrlError
from prefrl.experiments.composition import Composition, Settings
from prefrl.experiments.result import Result, result_from_dict
from prefrl.labels import Grid, Labels
from prefrl.registry.fingerprints import fingerprint
from prefrl.registry.loading import default_registry

APPLICATION_ID = 0x5052464C  # "PRFL"
FORMAT = 1
SCHEMA = f"""
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE configurations (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    settings TEXT NOT NULL,
    mdp_hash TEXT,
    labels TEXT NOT NULL,
    decisions BLOB NOT NULL,
    versions TEXT NOT NULL
);
CREATE TABLE runs (
    configuration INTEGER NOT NULL REFERENCES configurations,
    seed INTEGER NOT NULL,
    result TEXT,
    curve TEXT,
    error TEXT,
    PRIMARY KEY (configuration, seed)
);
COMMIT;
"""


class StorageError(PrefrlError):
    """A study could not be written. What was committed before is safe."""


class Row(NamedTuple):
    """A run as it is stored: JSON for a result and its curve, or else an error."""

    configuration: int
    seed: int
    result: str | None = None
    curve: str | None = None
    error: str | None = None

    @classmethod
    def of(cls, configuration: int, result: Result) -> "Row":
        """The row for a result."""
        return cls(configuration, result.seed, _dumps(result.to_dict()), _dumps(result.curve))


class Configuration(NamedTuple):
    """What the runs of one mix share."""

    id: int
    settings: Settings
    labels: Labels
    mdp_hash: str | None


def _dumps(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def labels_to_json(labels: Labels) -> str:
    """Everything but the drawing function."""
    return _dumps(attrs.asdict(labels, filter=attrs.filters.exclude("draw")))


def labels_from_json(text: str) -> Labels:
    """The inverse of `labels_to_json`."""
    fields = json.loads(text)
    grid = fields.pop("grid")
    fields = {key: tuple(v) if isinstance(v, list) else v for key, v in fields.items()}
    return Labels(**fields, grid=grid and Grid(tuple(grid["rows"]), grid["arrows"]))


@functools.cache
def _versions() -> str:
    versions = {"python": platform.python_version()}
    plugins = sorted({entry.package for entry in default_registry().entries})
    for package in "numpy", "numba", "scipy", *plugins:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return _dumps(versions)


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()


class Store:
    """An open study. Only one process at a time may open it to `write`."""

    def __init__(self, path: str | os.PathLike[str], *, write: bool = False) -> None:
        self.path = Path(path)
        if not write and not self.path.is_file():
            raise InputError(f"There is no study at {str(path)!r}.")
        self._closing = contextlib.ExitStack()
        try:
            self._open(write)
        except BaseException:
            self.close()
            raise

    def _open(self, write: bool) -> None:
        name = repr(str(self.path))
        try:
            self.connection = sqlite3.connect(self.path, timeout=30, check_same_thread=False)
            self._closing.callback(self.connection.close)
            owner, version, pages = (
                self.connection.execute(f"PRAGMA {pragma}").fetchone()[0]
                for pragma in ("application_id", "user_version", "page_count")
            )
        except sqlite3.OperationalError as error:
            raise InputError(f"Cannot open {name}: {error}. Does its folder exist?") from None
        except sqlite3.DatabaseError:
            raise InputError(f"{name} is not a prefrl study, so it is left as it is.") from None
        fresh = write and pages == 0 and self.path.stat().st_size == 0
        if not fresh and owner != APPLICATION_ID:
            raise InputError(f"{name} is not a prefrl study, so it is left as it is.")
        if version > FORMAT:
            raise InputError(
                f"{name} is in the newer format {version}, and this prefrl reads up to {FORMAT}. "
                "Upgrade prefrl to open it."
            )
        if write:
            self._lock()
        if fresh:
            with self.writing():
                self.connection.executescript(SCHEMA)

    def _lock(self) -> None:
        import filelock

        lock = filelock.FileLock(f"{self.path.resolve()}.lock", timeout=0, thread_local=False)
        try:
            self._closing.enter_context(lock)
        except filelock.Timeout:
            raise InputError(f"Another process is writing to {str(self.path)!r}.") from None
        except OSError as error:
            raise InputError(f"Cannot write beside {str(self.path)!r}: {error.strerror}.") from None
        self._closing.callback(_remove, Path(lock.lock_file))  # first, while it is still held

    def close(self) -> None:
        """Release the file."""
        self._closing.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextlib.contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, which is on disk when the block ends."""
        try:
            with self.connection:
                yield self.connection
        except sqlite3.DatabaseError as error:
            raise StorageError(
                f"Cannot write to {str(self.path)!r}: {error}. What it holds so far is safe, and "
                "the same command carries on from there."
            ) from error

    def read(self, query: str, *parameters: object) -> Iterator[Any]:
        """The rows of a query, fetched at once, since an open cursor would block the writer."""
        try:
            return iter(self.connection.execute(query, parameters).fetchall())
        except sqlite3.DatabaseError as error:
            raise InputError(f"{str(self.path)!r} is damaged: {error}.") from None

    def register(self, composition: Composition) -> int:
        """The number of this mix, which is added if it is new. A changed table is a new mix."""
        settings, mdp = _dumps(attrs.asdict(composition.settings)), composition.problem.mdp
        digest = mdp and mdp.digest
        parts = composition.learner, composition.oracle, composition.problem.reward
        contents = *map(fingerprint, parts), composition.black_box
        key = hashlib.sha256(f"{settings}{digest}{''.join(contents)}".encode()).hexdigest()
        for (known,) in self.read("SELECT id FROM configurations WHERE key = ?", key):
            return int(known)
        problem = composition.problem
        decisions = np.packbits(problem.decisions[: problem.policy_rows]).tobytes()
        with self.writing() as connection:
            added = connection.execute(
                "INSERT INTO configurations VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                (key, settings, digest, labels_to_json(problem.labels), decisions, _versions()),
            )
        return int(added.lastrowid or 0)

    def save(self, rows: Iterable[Row]) -> None:
        """Commit runs, in place of any earlier attempt at them."""
        with self.writing() as connection:
            connection.executemany("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?)", rows)

    def row(self, configuration: int, seed: int) -> Row:
        """A stored run."""
        query = "SELECT * FROM runs WHERE configuration = ? AND seed = ?"
        return Row(*next(self.read(query, configuration, seed)))

    def finished_seeds(self, configuration: int) -> set[int]:
        """The seeds that need not run again. Failed and paused runs do."""
        rows = self.read(
            "SELECT seed FROM runs WHERE configuration = ? "
            "AND json_extract(result, '$.stop') != 'paused'",
            configuration,
        )
        return {seed for (seed,) in rows}

    def configurations(self) -> list[Configuration]:
        """Every mix, in the order in which they were added."""
        rows = self.read("SELECT id, settings, labels, mdp_hash FROM configurations ORDER BY id")
        return [
            Configuration(
                number, Settings(**json.loads(settings)), labels_from_json(labels), digest
            )
            for number, settings, labels, digest in rows
        ]

    def results(self, configuration: Configuration) -> Iterator[Result]:
        """The stored results of one mix, by seed."""
        number, last = configuration.id, -1
        ((packed,),) = self.read("SELECT decisions FROM configurations WHERE id = ?", number)
        bits = np.unpackbits(np.frombuffer(packed, dtype=np.uint8)).astype(bool)
        page = (
            "SELECT seed, result, curve FROM runs WHERE configuration = ? AND seed > ? "
            "AND result IS NOT NULL ORDER BY seed LIMIT 20"
        )
        while rows := list(self.read(page, number, last)):
            last = rows[-1][0]
            for _, text, curve in rows:
                record = json.loads(text)
                shape = len(record["policy"]), len(record["policy"][0])
                decisions = bits[: shape[0] * shape[1]].reshape(shape)
                yield result_from_dict(record, configuration.labels, decisions, json.loads(curve))
