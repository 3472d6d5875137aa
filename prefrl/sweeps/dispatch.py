"""Hands runs to an executor, a few at a time, and yields their rows as they finish."""

import collections
import concurrent.futures as futures
import contextlib
import copy
import itertools
import os
import signal
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from multiprocessing import resource_tracker
from typing import NamedTuple

import attrs

from prefrl.base.errors import Interrupted, PrefrlError
from prefrl.limits import require_count
from prefrl.registry.loading import default_registry
from prefrl.runs.composition import Composition
from prefrl.storage.store import Row
from prefrl.sweeps import worker
from prefrl.sweeps.single_run import Watcher, run_once

TASK_SECONDS = 0.1  # quick runs are sent, and so committed, in groups that take about this long
MAX_TASK_RUNS = 64
MAX_JOBS = 1024
SMALL_PARCEL = 20_000


class Work(NamedTuple):
    """The seeds of one mix that are still to run."""

    configuration: int
    composition: Composition
    seeds: Sequence[int]


@attrs.frozen
class Workers:
    """Where to run: on `executor`, on the Dask cluster at `scheduler`, or in `jobs` processes."""

    jobs: int | None = None
    executor: futures.Executor | None = None
    scheduler: str | None = None

    def __attrs_post_init__(self) -> None:
        require_count(self.jobs, "number of jobs", 1, MAX_JOBS)


def dispatch(
    work: Sequence[Work], workers: Workers, curves: bool, on_progress: Watcher | None
) -> Generator[list[Row], None, None]:
    """Run everything. A run that fails gives a row with its error, and the others go on."""
    runs = sum(len(item.seeds) for item in work)
    elsewhere = workers.executor is not None or workers.scheduler is not None
    if runs == 0 or (not elsewhere and (runs == 1 or _jobs(workers) == 1)):
        yield from _run_here(work, curves, on_progress)
        return
    queue = _Queue(work, curves)
    if workers.executor is not None:
        while queue:
            yield from queue.drain(workers.executor, lambda: 2 * (workers.jobs or 32))
    elif workers.scheduler is not None:
        from prefrl.sweeps.cluster import dask_executor

        with dask_executor(workers.scheduler, queue.parcels) as (executor, threads):
            while queue:
                yield from queue.drain(executor, lambda: 2 * threads())
    else:
        jobs = min(_jobs(workers), runs)
        while queue:  # a pool that a crash has broken is replaced
            with _local_pool(jobs, queue.parcels) as executor:
                yield from queue.drain(executor, lambda: 2 * jobs, replaceable=True)


def _jobs(workers: Workers) -> int:
    if workers.jobs:
        return workers.jobs
    import joblib

    return joblib.cpu_count()


def _run_here(
    work: Sequence[Work], curves: bool, on_progress: Watcher | None
) -> Iterator[list[Row]]:
    for configuration, composition, seeds in work:
        for seed in seeds:
            own = composition if len(work) == len(seeds) == 1 else _own_parts(composition)
            row, interrupted = run_once(configuration, own, seed, curves, on_progress)
            if interrupted:
                raise Interrupted(row.live)
            yield [row]


def _own_parts(composition: Composition) -> Composition:
    """As on a worker, a run gets its own learner and oracle, unless they cannot be copied."""
    with contextlib.suppress(Exception):
        learner, oracle = copy.deepcopy((composition.learner, composition.oracle))
        return attrs.evolve(composition, learner=learner, oracle=oracle)
    return composition


@contextlib.contextmanager
def _local_pool(jobs: int, parcels: dict[str, bytes]) -> Iterator[futures.Executor]:
    from joblib.externals.loky import ProcessPoolExecutor

    one_thread = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    pool = ProcessPoolExecutor(
        jobs, initializer=worker.start_local, initargs=(parcels, os.getpid()), env=one_thread
    )
    try:
        with _deferring_interrupts():  # workers inherit this, so none hears Ctrl-C while it starts
            pool.submit(int)
        yield pool
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise
    pool.shutdown()


@contextlib.contextmanager
def _deferring_interrupts() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":
            resource_tracker.ensure_running()  # now, since starting it would lift the block
            before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


class _Queue:
    """The tasks still to be done. They are cut as needed, to the size that earlier ones suggest."""

    def __init__(self, work: Sequence[Work], curves: bool) -> None:
        self.parcels: dict[str, bytes] = {}
        self._sizes: dict[int, int] = collections.defaultdict(lambda: 1)
        self._resend: collections.deque[worker.Task] = collections.deque()
        self._suspects: collections.deque[worker.Task] = collections.deque()
        self._waiting: collections.deque[tuple[worker.Task, Iterator[int]]] = collections.deque()
        names: dict[int, str] = {}
        for configuration, composition, seeds in work:
            if id(composition.problem) not in names:
                name, parcel = worker.pack(composition.problem)
                names[id(composition.problem)], self.parcels[name] = name, parcel
            name = names[id(composition.problem)]
            parts = worker.pack(attrs.evolve(composition, problem=None, parts={}))[1]  # type: ignore[arg-type]
            small = self.parcels[name] if len(self.parcels[name]) < SMALL_PARCEL else None
            files = list(default_registry().files.values())
            task = worker.Task(configuration, (), curves, files, parts, name, small)
            self._waiting.append((task, iter(seeds)))

    def __bool__(self) -> bool:
        return bool(self._waiting or self._resend or self._suspects)

    def _next(self) -> worker.Task | None:
        if self._resend:
            return self._resend.popleft()
        while self._waiting:
            task, seeds = self._waiting[0]
            if some := list(itertools.islice(seeds, self._sizes[task.configuration])):
                return task._replace(seeds=some)
            self._waiting.popleft()
        return None

    def drain(
        self, executor: futures.Executor, window: Callable[[], int], replaceable: bool = False
    ) -> Iterator[list[Row]]:
        """Yield rows until nothing is left or, if it is `replaceable`, the executor breaks."""
        while self._suspects:  # alone, so that a crash can be pinned on one run
            task = self._suspects.popleft()
            try:
                yield self._collect(task, executor.submit(worker.perform, task), alone=True)
            except futures.BrokenExecutor as error:
                if not replaceable:
                    raise PrefrlError(f"The executor stopped working: {error}") from error
                yield _failed(task, "The process that ran it died.")
                return
        flying: dict[futures.Future[tuple[list[Row], float] | None], worker.Task] = {}
        pending: worker.Task | None = None
        try:
            while True:
                while len(flying) < window() and (pending := self._next()):
                    flying[executor.submit(worker.perform, pending)] = pending
                    pending = None
                if not flying:
                    return
                for future in futures.wait(flying, 1, futures.FIRST_COMPLETED).done:
                    rows = self._collect(flying[future], future)
                    del flying[future]
                    yield rows
        except futures.BrokenExecutor as error:
            if not replaceable:
                raise PrefrlError(f"The executor stopped working: {error}") from error
            lost = [*flying.values(), *([pending] if pending else [])]
            self._suspects += [t._replace(seeds=[seed]) for t in lost for seed in t.seeds]
        finally:
            if not replaceable:
                for future in flying:
                    future.cancel()

    def _collect(
        self,
        task: worker.Task,
        future: "futures.Future[tuple[list[Row], float] | None]",
        alone: bool = False,
    ) -> list[Row]:
        try:
            outcome = future.result()
        except futures.BrokenExecutor:
            raise
        except futures.CancelledError as error:
            raise futures.BrokenExecutor("it cancelled the runs") from error
        except Exception as error:
            if alone:
                return _failed(task, f"The worker failed with {type(error).__name__}: {error}")
            # A run that kills its worker takes down all that were queued there.
            self._suspects += [task._replace(seeds=[seed]) for seed in task.seeds]
            return []
        if outcome is None:
            (self._suspects if alone else self._resend).append(
                task._replace(parcel=self.parcels[task.problem])
            )
            return []
        rows, seconds = outcome
        fitting = int(TASK_SECONDS * len(rows) / max(seconds, 1e-6))
        self._sizes[task.configuration] = min(max(fitting, 1), MAX_TASK_RUNS)
        return rows


def _failed(task: worker.Task, error: str) -> list[Row]:
    return [Row(task.configuration, seed, error=error) for seed in task.seeds]
