"""Opens a study's SQLite file, checks it, and holds its lock."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from prefrl.base.errors import InputError, PrefrlError
from prefrl.models.saving import DAMAGE
from prefrl.storage.migration import APPLICATION_ID, FORMAT, migrate

HEADER = 100  # bytes at the start of an SQLite file
JOURNAL = bytes.fromhex("d9d505f920a163d7")  # how SQLite's own journal begins, once it is synced
WAIT_SECONDS = 30


class StorageError(PrefrlError):
    """A study could not be written. What was committed before is safe."""


class LockedError(InputError):
    """Another process is writing to a study."""


def _header(path: str | os.PathLike[str]) -> bytes:
    with contextlib.suppress(OSError, ValueError):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                return file.read(HEADER)
    return b""


def is_study(path: str | os.PathLike[str]) -> bool:
    """Whether the file begins as a study does."""
    return _header(path)[68:72] == APPLICATION_ID.to_bytes(4, "big")


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()


class StudyFile:
    """Only one process at a time may open it to `write`.

    An earlier format is read from a migrated copy, and the first write migrates the file itself.
    """

    def __init__(self, path: str | os.PathLike[str], *, write: bool = False) -> None:
        self.path = Path(path)
        self.name = repr(str(self.path))
        if not write and not self.path.is_file():
            raise InputError(f"There is no study at {self.name}.")
        self._closing = contextlib.ExitStack()
        self._outdated: sqlite3.Connection | None = None
        try:
            self._open(write)
        except BaseException:
            self.close()
            raise

    def _open(self, write: bool) -> None:
        name, file = self.name, self.path.absolute()  # a relative file:x.db would be a URI
        if write:
            self._require_writable(file)
        try:
            self.connection = sqlite3.connect(file, timeout=WAIT_SECONDS, check_same_thread=False)
            self._closing.callback(self.connection.close)
            self.connection.execute("BEGIN")  # so that no writer changes the size meanwhile
            owner, version, pages, size = (
                self.connection.execute(f"PRAGMA {pragma}").fetchone()[0]
                for pragma in ("application_id", "user_version", "page_count", "page_size")
            )
            missing = pages * size - file.stat().st_size
            self.connection.rollback()
        except sqlite3.DatabaseError as error:
            raise self._unreadable(error) from None
        fresh = write and pages == 0 and missing == 0
        if not fresh and owner != APPLICATION_ID:
            raise InputError(f"{name} is not a prefrl study, so it is left as it is.")
        if missing > 0:
            raise self._damaged(f"its last {missing:,} bytes are missing")
        if version > FORMAT:
            raise InputError(
                f"{name} is in the newer format {version}, and this prefrl reads up to {FORMAT}. "
                "Upgrade prefrl to open it."
            )
        if write:
            self._lock()
            if (found := next(self.read("PRAGMA quick_check(1)"))[0]) != "ok":
                raise self._damaged(" ".join(found.split()))
            version = next(self.read("PRAGMA user_version"))[0]  # as it is under the lock
        if version < FORMAT:
            copy = sqlite3.connect("", check_same_thread=False)  # a file that SQLite deletes itself
            self._closing.callback(copy.close)
            with self.reading("its tables"):
                self.connection.backup(copy)
                migrate(copy)
            self.connection, self._outdated = copy, self.connection
        if fresh:
            with self.writing():
                pass

    @contextlib.contextmanager
    def reading(self, what: str) -> Iterator[None]:
        """Report a failure to parse `what` as damage."""
        try:
            yield
        except PrefrlError:
            raise
        except sqlite3.DatabaseError as error:
            raise self._unreadable(error) from None
        except DAMAGE:
            raise self._damaged(f"{what} cannot be read") from None

    def _require_writable(self, file: Path) -> None:
        if file.is_dir():
            raise InputError(f"{self.name} is a folder. A study is a file, such as study.db.")
        if not file.parent.is_dir():
            raise InputError(f"Cannot open {self.name}. Does its folder exist?")
        for beside in Path(f"{file}-journal"), Path(f"{file}-wal"):  # which SQLite would delete
            if beside.exists() and _header(beside)[:8].strip(b"\0") not in (b"", JOURNAL):
                raise InputError(f"{str(beside)!r} is in the way of {self.name}. Move it.")
        for place, what in (file.parent, "its folder"), (file, "it"):
            if place.exists() and not os.access(place, os.W_OK):
                raise InputError(f"Cannot write to {self.name}: {what} is read-only.")

    def _unreadable(self, error: sqlite3.DatabaseError) -> InputError:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in (
            sqlite3.SQLITE_BUSY,
            sqlite3.SQLITE_LOCKED,
        ):
            return InputError(
                f"{self.name} is busy: another program has it locked. Try again later."
            )
        if is_study(self.path):
            return self._damaged(str(error))
        if isinstance(error, sqlite3.OperationalError):
            return InputError(f"Cannot open {self.name}: {error}.")
        return InputError(f"{self.name} is not a prefrl study, so it is left as it is.")

    def _damaged(self, how: str) -> InputError:
        return InputError(f"{self.name} is damaged: {how}. It is left as it is.")

    def _lock(self) -> None:
        import filelock

        file = self.path.resolve()
        path = file.with_name(f".{file.name}.prefrl-lock")
        if _header(path):  # locking would empty it
            raise InputError(f"{str(path)!r} is in the way of {self.name}. Move it.")
        lock = filelock.FileLock(path, timeout=0, thread_local=False)
        try:
            self._closing.enter_context(lock)
        except filelock.Timeout:
            raise LockedError(f"Another process is writing to {self.name}.") from None
        except OSError as error:
            raise InputError(f"Cannot write beside {self.name}: {error.strerror}.") from None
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
        """One transaction, which is on disk when the outermost such block ends."""
        if self.connection.in_transaction:
            yield self.connection
            return
        try:
            if self._outdated:
                migrate(self._outdated)
                self.connection, self._outdated = self._outdated, None
            with self.connection:
                self.connection.execute("BEGIN IMMEDIATE")
                yield self.connection
        except sqlite3.DatabaseError as error:
            raise StorageError(
                f"Cannot write to {self.name}: {error}. What it holds so far is safe, and "
                "the same command carries on from there."
            ) from error

    def write(self, statement: str, *parameters: object) -> None:
        """One statement, in a transaction of its own unless one is open."""
        with self.writing() as connection:
            connection.execute(statement, parameters)

    def read(self, query: str, *parameters: object) -> Iterator[Any]:
        """The rows of a query, fetched at once, since an open cursor would block the writer."""
        try:
            return iter(self.connection.execute(query, parameters).fetchall())
        except sqlite3.DatabaseError as error:
            raise self._unreadable(error) from None
