"""One session: a person answers a study's questions until it ends or they stop."""

import itertools
import os
import shlex
import sys
from pathlib import Path
from typing import Protocol, runtime_checkable

import prefrl.limits as limits
from prefrl.base.errors import InputError, Interrupted
from prefrl.base.text import printable
from prefrl.base.warnings import warn
from prefrl.data.declarations import Stop
from prefrl.limits import require_count
from prefrl.models.result import Result
from prefrl.registry.blaming import blaming
from prefrl.registry.components import create
from prefrl.registry.describing import describe, name_of
from prefrl.runs.composition import Composition
from prefrl.runs.policy_io import PolicyLike
from prefrl.session.resuming import Absent
from prefrl.session.session import Session, begin, reopen
from prefrl.storage.journal import Journal
from prefrl.storage.store import Store


@runtime_checkable
class Person(Protocol):
    """An oracle whose answers are too dear to lose, so that each goes into a study's file.

    One that sets `shows_results` is also consulted on a study that has no question left.
    """

    def consult(self, session: Session) -> None:
        """Ask and tell until there is no question left, or return earlier to pause the study."""


def run_session(
    composition: Composition,
    seed: int = 0,
    out: Path | None = None,
    baseline: PolicyLike | None = None,
) -> Result:
    """Have the composition's person answer, into `out` or else a new file.

    After Ctrl-C it saves the paused result and raises `Interrupted`.
    """
    person = _person(composition.oracle)
    require_count(seed, "seed", 0, limits.BUDGET)
    return _consult(
        person, begin(_new_file() if out is None else Path(out), composition, seed, baseline)
    )


def resume(
    path: str | os.PathLike[str],
    queries: int | None = None,
    oracle: str | Person | None = None,
    rater: str | None = None,
    baseline: PolicyLike | None = None,
) -> Result:
    """Carry a person's study on at its next question, as `prefrl resume` does.

    `queries` is a new budget, which counts the answers so far. `oracle` replaces the study's own.
    """
    if oracle is None:
        with Store(path) as store:
            spec = Journal(store).header().configuration.settings.oracle
        oracle = "terminal" if spec == Absent.spec else spec
    person = _person(create("oracle", oracle))
    session = reopen(Path(path), queries, describe(person), rater)
    if baseline is not None:
        session.compare_with(baseline)
    return _consult(person, session)


def _person(oracle: object) -> Person:
    if not isinstance(oracle, Person):
        raise InputError(f"The oracle {name_of(oracle)!r} is not a person. Use terminal or web.")
    return oracle


def _new_file() -> Path:
    for number in itertools.count(1):
        path = Path(f"study-{number}.db")
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            continue
        except OSError as error:
            raise InputError(
                f"Cannot make a file for the answers in this folder: {error.strerror}. "
                "Name one elsewhere with --out."
            ) from None
        break
    return path


def _consult(person: Person, session: Session) -> Result:
    name = printable(shlex.quote(str(session.path)))
    try:
        with session:
            print(f"Every answer is saved in {name}", file=sys.stderr)
            if getattr(person, "shows_results", False) or session.ask() is not None:
                with blaming("oracle", person):
                    person.consult(session)
                session.result()
    except KeyboardInterrupt:
        if (result := _close(session, name)) is None:
            raise
        raise Interrupted(result) from None
    result = _close(session, name)
    assert result is not None
    return result


def _close(session: Session, name: str) -> Result | None:
    """The stored result, with a word on how to go on from it."""
    with Store(session.path) as store:
        result = Journal(store).result()
    for warning in result.warnings if result else ():
        warn(warning)
    if result is not None and result.stop == Stop.PAUSED:
        print(f"To carry on: prefrl resume {name}", file=sys.stderr)
    elif result is not None and result.stop == Stop.QUERIES:
        more = f"prefrl resume {name} --queries {result.queries + 20}"
        print(f"The budget is used up. To answer more: {more}", file=sys.stderr)
    if result is not None and result.queries:
        print(f"For a page that explains it: prefrl report {name} --out report", file=sys.stderr)
    return result
