"""Runs jobs into a study, skipping what it already holds."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import NamedTuple, TypeAlias

from prefrl.api.study import Study
from prefrl.errors import InputError, Interrupted
from prefrl.experiments.dispatch import Work, Workers, dispatch
from prefrl.experiments.experiment import Experiment, Job, plan, read_experiments
from prefrl.experiments.store import Store
from prefrl.interview import Person

Source: TypeAlias = Experiment | Sequence[Experiment] | str | os.PathLike[str]


class Tally(NamedTuple):
    """How far a sweep has come."""

    total: int
    stored: int  # found in the study at the start
    done: int = 0
    failed: int = 0
    error: str | None = None  # the first


def sweep(
    experiment: Source,
    out: str | os.PathLike[str],
    *,
    jobs: int | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
) -> Study:
    """Run an experiment, several, or a TOML file into the study `out`, as `prefrl sweep` does.

    It uses `jobs` local processes (all cores by default), or else `executor` or the Dask cluster
    at `scheduler`. Runs that fail do not raise: see `Study.failures`.
    """
    run_jobs(jobs_of(experiment), out, Workers(jobs, executor, scheduler))
    return Study(out)


def jobs_of(source: Source) -> list[Job]:
    """Every job, checked."""
    if isinstance(source, str | os.PathLike):
        jobs = plan(read_experiments(source), Path(source).resolve().parent)
    else:
        jobs = plan([source] if isinstance(source, Experiment) else source)
    if any(isinstance(job.composition.oracle, Person) for job in jobs):
        raise InputError("A person cannot answer a sweep. Use compose, for one run.")
    return jobs


def remaining_work(jobs: Sequence[Job], store: Store) -> tuple[list[Work], int]:
    """What the store lacks, and how many distinct runs the jobs hold."""
    wanted: dict[int, tuple[Job, list[range]]] = {}
    for job in jobs:
        wanted.setdefault(store.register(job.composition), (job, []))[1].append(job.seeds)
    work, total = [], 0
    for number, (job, ranges) in wanted.items():
        seeds: Sequence[int] = ranges[0] if len(set(ranges)) == 1 else sorted(set().union(*ranges))
        total += len(seeds)
        if finished := store.finished_seeds(number):
            seeds = [seed for seed in seeds if seed not in finished]
        if seeds:
            work.append(Work(number, job.composition, seeds))
    return work, total


def run_jobs(
    jobs: Sequence[Job],
    out: str | os.PathLike[str],
    workers: Workers,
    on_progress: Callable[[Tally], None] = lambda _: None,
) -> Tally:
    """Run what `out` lacks, and commit each run as it arrives."""
    with Store(out, write=True) as store:
        work, total = remaining_work(jobs, store)
        tally = Tally(total, total - sum(len(item.seeds) for item in work))
        on_progress(tally)
        try:
            for rows in dispatch(work, workers, curves=True):
                store.save(rows)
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
