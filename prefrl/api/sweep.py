"""Runs jobs into a study, skipping what it already holds."""

import os
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import TypeAlias

from prefrl.api.study import Study
from prefrl.base.errors import InputError
from prefrl.session.person import Person
from prefrl.sweeps.dispatch import Workers
from prefrl.sweeps.execution import run_jobs
from prefrl.sweeps.experiment import Experiment, Job, plan, read_experiments

Experiments: TypeAlias = Experiment | Sequence[Experiment] | str | os.PathLike[str]


def sweep(
    experiment: Experiments,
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


def jobs_of(source: Experiments) -> list[Job]:
    """Every job, checked."""
    if isinstance(source, str | os.PathLike):
        jobs = plan(read_experiments(source), Path(source).resolve().parent)
    else:
        jobs = plan([source] if isinstance(source, Experiment) else source)
    if any(isinstance(job.composition.oracle, Person) for job in jobs):
        raise InputError("A person cannot answer a sweep. Use compose, for one run.")
    return jobs
