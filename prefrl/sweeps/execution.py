"""The one way in which runs are made and stored: skip what a study holds, and commit the rest."""

import contextlib
import logging
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from prefrl.base.errors import Interrupted, PluginError, PrefrlError
from prefrl.base.warnings import collect_warnings
from prefrl.models.result import Result
from prefrl.runs.composition import Composition
from prefrl.runs.identity import register, warn_of_edits
from prefrl.storage.store import Row, Store
from prefrl.sweeps import single_run
from prefrl.sweeps.dispatch import Work, Workers, dispatch
from prefrl.sweeps.experiment import Job

log = logging.getLogger("prefrl")
Watcher: TypeAlias = single_run.Watcher


class Progress(NamedTuple):
    """How far a sweep has come."""

    total: int
    stored: int  # found in the study at the start
    done: int = 0
    failed: int = 0
    error: str | None = None  # the first


def _remaining(jobs: Sequence[Job], store: Store | None) -> tuple[list[Work], int]:
    """Each distinct mix with the seeds that the store lacks, and how many runs the jobs hold."""
    wanted: dict[int, tuple[Job, list[range]]] = {}
    for index, job in enumerate(jobs):
        number = register(store, job.composition) if store else index
        wanted.setdefault(number, (job, []))[1].append(job.seeds)
    if store:
        store.plan((number, seeds) for number, (_, ranges) in wanted.items() for seeds in ranges)
    work, total = [], 0
    for number, (job, ranges) in wanted.items():
        seeds: Sequence[int] = ranges[0] if len(set(ranges)) == 1 else sorted(set().union(*ranges))
        total += len(seeds)
        if store and (finished := store.finished_seeds(number)):
            warn_of_edits(store, number, job.composition)
            seeds = [seed for seed in seeds if seed not in finished]
        work.append(Work(number, job.composition, seeds))
    return work, total


def _commit(
    work: Sequence[Work], store: Store | None, workers: Workers, curves: bool, watch: Watcher | None
) -> Generator[list[Row], None, None]:
    """Run the work, and save each run as it arrives. The only run is saved also if interrupted."""
    work = [item for item in work if item.seeds]
    try:
        with contextlib.closing(dispatch(work, workers, curves or bool(store), watch)) as batches:
            for rows in batches:
                if store:
                    store.save(rows)
                yield rows
    except Interrupted as interrupt:
        if store and len(work) == 1:
            store.save([Row.of(work[0].configuration, interrupt.result)])
        raise


def run_jobs(
    jobs: Sequence[Job],
    out: str | os.PathLike[str],
    workers: Workers,
    on_progress: Callable[[Progress], None] = lambda _: None,
) -> Progress:
    """Run what `out` lacks."""
    with Store(out, write=True) as store, collect_warnings():  # so that each is logged once
        work, total = _remaining(jobs, store)
        tally = Progress(total, total - sum(len(item.seeds) for item in work))
        on_progress(tally)
        try:
            for rows in _commit(work, store, workers, True, None):
                errors = [row.error for row in rows if row.error]
                tally = tally._replace(
                    done=tally.done + len(rows),
                    failed=tally.failed + len(errors),
                    error=tally.error or next(iter(errors), None),
                )
                on_progress(tally)
        except Interrupted:
            raise KeyboardInterrupt from None
    return tally


def results(
    composition: Composition,
    seeds: range,
    out: str | os.PathLike[str] | None = None,
    workers: Workers | None = None,
    curves: bool = False,
    watch: Watcher | None = None,
) -> Iterator[Result]:
    """The results of one mix, in the order of the seeds. Runs that failed raise at the end."""
    problem, failed = composition.problem, []
    with contextlib.ExitStack() as stack:
        store = None if out is None else stack.enter_context(Store(out, write=True))
        with collect_warnings() as edits:
            (work,), _ = _remaining([Job(composition, seeds)], store)
        if len(work.seeds) < len(seeds):
            log.info(f"{len(seeds) - len(work.seeds):,} of these runs are read from {out}.")
        batches = _commit([work], store, workers or Workers(1), curves, watch)
        stack.enter_context(contextlib.closing(batches))
        fresh, arrived = set(work.seeds), dict[int, Row]()
        for seed in seeds:
            while seed in fresh and seed not in arrived:
                arrived.update((row.seed, row) for row in next(batches))
            row = (
                arrived.pop(seed)
                if seed in fresh or not store
                else store.row(work.configuration, seed)
            )
            if row.error is None:
                read = store.result if store else Row.read
                result = read(row, problem.labels, problem.decisions)
                yield result.with_warnings([*composition.warnings, *edits])
            else:
                failed.append(row)
    if out is not None and any(row.answers for row in failed):
        log.info(f"The answers from before the failure are kept in {out}, for --answers.")
    if failed and len(seeds) == 1 and isinstance(failed[0].live, PrefrlError):
        raise failed[0].live
    if failed:
        count = f"{len(failed):,} of {len(seeds):,} runs failed. Seed {failed[0].seed}: "
        raise PluginError(f"{count if len(seeds) > 1 else ''}{failed[0].error}")
