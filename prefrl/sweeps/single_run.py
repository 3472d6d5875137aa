"""Makes one run into a row, and keeps the start-up of a process from spoiling it.

A run that a person watches does not wait for the compiler if it is small. A run that is stored
has no start-up in its seconds. Either may take a second attempt, whose result is the same.
"""

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import attrs

from prefrl.base.errors import PrefrlError
from prefrl.base.warnings import collect_warnings
from prefrl.protocols.parts import NumericOracle, SimulatedOracle
from prefrl.registry.describing import entry_of, parameters
from prefrl.runs.composition import Composition
from prefrl.storage.store import Row, encoded

Watcher = Callable[[Any], None]  # is shown the `Run`, if that is in this process

GRACE_SECONDS = 0.2
UNCOMPILED_SECONDS = 4.0  # for a whole run, which is less than compiling a learner takes
UNCOMPILED_CELLS = 10_000  # steps × states × actions, so that no plan runs long unwatched
SHORT_SECONDS = 2.0  # start-up is a small part of a longer run


class Attempt(NamedTuple):
    """A row with the run's `live` result or error."""

    row: Row
    interrupted: bool = False


def run_once(
    configuration: int, composition: Composition, seed: int, curve: bool, watch: Watcher | None
) -> Attempt:
    """Only a run with a `curve` is stored."""
    from prefrl.runs.run import Run

    def attempt(watch: Watcher | None) -> Attempt:
        run = None
        try:
            run = Run(composition, seed, curve=curve, on_progress=watch)
            return Attempt(Row(configuration, seed, live=run.execute()), run.interrupted)
        except PrefrlError as error:
            answers = encoded(run.answers() if run else ())
            return Attempt(Row(configuration, seed, error=str(error), answers=answers, live=error))

    with collect_warnings():  # so that a second attempt repeats none
        if curve:
            return _without_start_up(composition, lambda: attempt(watch))
        if watch and _is_repeatable(composition, UNCOMPILED_CELLS):
            return _uncompiled_if_small(attempt, watch)
        return attempt(watch)


def _is_repeatable(composition: Composition, most_cells: float = math.inf) -> bool:
    """Nobody would notice a second attempt: it has a table, a simulated rater and our learners."""
    learner, mdp = composition.learner, composition.problem.mdp
    inner = [value for value, _ in parameters(learner).values() if hasattr(value, "learn")]
    entries = [entry_of(part) for part in (learner, *inner)]
    return (
        mdp is not None
        and composition.problem.horizon * mdp.allowed.size <= most_cells
        and isinstance(composition.oracle, SimulatedOracle | NumericOracle)
        and all(entry and entry.package == "prefrl" for entry in entries)
    )


def _without_start_up(composition: Composition, attempt: Callable[[], Attempt]) -> Attempt:
    """A short run that had to import or load code is made again."""
    from prefrl.engine.compiler import compiler_seconds, learning_clock

    began, before = learning_clock(), (len(sys.modules), compiler_seconds())
    first = attempt()
    loaded = before != (len(sys.modules), compiler_seconds())
    short = learning_clock() - began < SHORT_SECONDS and not (first.interrupted or first.row.error)
    return attempt() if loaded and short and _is_repeatable(composition) else first


def _uncompiled_if_small(attempt: Callable[[Watcher], Attempt], watch: Watcher) -> Attempt:
    """Begin as plain Python, and begin again compiled as soon as the run falls behind."""
    from prefrl.engine.interpreting import interpreting

    def keep_pace(run: Any) -> None:
        watch(run)
        if interpreter.seconds > GRACE_SECONDS + UNCOMPILED_SECONDS * _share_done(run):
            raise PrefrlError("The run is too large to go on uncompiled.")

    with interpreting() as interpreter:
        first = attempt(keep_pace)
    return attempt(watch) if first.row.error and interpreter.seconds else first


def _share_done(run: Any) -> float:
    """By the nearest cap, or by the learner's estimate of its queries."""
    caps = attrs.asdict(run.composition.budget).items()
    ends = [*caps, ("queries", run.outputs.expected_queries)]
    return min(max((getattr(run.world, unit) / end for unit, end in ends if end), default=0.0), 1.0)
