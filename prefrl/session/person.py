"""One session: a person answers a study's questions until it ends or they stop."""

import itertools
import os
import shlex
import sys
from pathlib import Path
from typing import Protocol, cast, runtime_checkable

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
from prefrl.session.resuming import Absent, changed, extended, restore
from prefrl.session.session import Session, started
from prefrl.storage.journal import Journal
from prefrl.storage.store import Store


@runtime_checkable
class Person(Protocol):
    """An oracle whose answers are too dear to lose, so that each goes into a study's file.

    One that sets `shows_results` is also consulted on a study that has no question left.
    """

    def consult(self, session: Session) -> None:
        """Ask and tell until there is no question left, or return earlier to pause the study."""


def run_session(composition: Composition, seed: int = 0, out: Path | None = None) -> Result:
    """Have the composition's person answer, into `out` or else a new file.

    After Ctrl-C it saves the paused result and raises `Interrupted`.
    """
    require_count(seed, "seed", 0, limits.BUDGET)  # before a file is made
    session = started(_new_file() if out is None else out, composition, seed)
    return _consult(cast(Person, composition.oracle), session)


def resume(
    path: str | os.PathLike[str],
    queries: int | None = None,
    oracle: str | Person | None = None,
    rater: str | None = None,
    baseline: PolicyLike | None = None,
    focus: str | None = None,
) -> Result:
    """Carry a person's study on at its next question, as `prefrl resume` does.

    `queries` is a new budget, which counts the answers so far. `oracle` replaces the study's own.
    `focus` names what to ask about. Without a `rater`, the last one goes on.
    """
    with Store(path, write=Path(path).is_file()) as store:
        journal = Journal(store)
        if oracle is None:
            spec = journal.header().configuration.settings.oracle
            oracle = "terminal" if spec == Absent.spec else spec
        if not isinstance(person := create("oracle", oracle), Person):
            raise InputError(
                f"{name_of(person)!r} is not a person. Use the oracle terminal or web."
            )
        mix = changed(restore(journal, baseline), oracle=describe(person))
        if queries is not None or focus is not None:
            mix = extended(mix, journal, queries, focus)
        if baseline is not None and mix.baseline:
            journal.set_baseline(mix.baseline, mix.baseline_name)
    session = Session(path, rater=rater)
    session._replay.choose(mix)
    result = _consult(person, session)
    if queries and result.queries < queries and result.stop in (Stop.IDENTIFIED, Stop.FINISHED):
        warn(f"{name_of(mix.learner)} has all that it needs, so it asks no more questions.")
    return result


def _new_file() -> Path:
    path = next(p for n in itertools.count(1) if not os.path.lexists(p := Path(f"study-{n}.db")))
    try:
        path.touch(exist_ok=False)
    except OSError as error:
        raise InputError(
            f"Cannot make a file for the answers in this folder: {error.strerror}. "
            "Name one elsewhere with --out."
        ) from None
    return path


def _consult(person: Person, session: Session) -> Result:
    name = printable(shlex.quote(str(session.path)))
    try:
        with session:
            print(f"Every answer is saved in {name}", file=sys.stderr)
            if session.rater is None and (last := session.last_answer) and last.rater:
                session.rater = last.rater
                print(
                    f"{printable(last.rater)} answers on. --rater names another.", file=sys.stderr
                )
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
    if result is None:
        return None
    for warning in result.warnings:
        warn(warning)
    if result.stop == Stop.PAUSED or result.findings.get("blind_test", {}).get("verdict") == "open":
        print(f"To carry on: prefrl resume {name}", file=sys.stderr)
    elif result.stop == Stop.QUERIES:
        more = f"prefrl resume {name} --queries {result.queries + 20}"
        print(f"The budget is used up. To answer more: {more}", file=sys.stderr)
    if result.queries:
        print(f"For a page that explains it: prefrl report {name} --out report", file=sys.stderr)
    return result
