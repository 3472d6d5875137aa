"""What a worker process does: unpack a mix, run some seeds, and send back rows.

A table travels as a parcel of its own, named by its hash, so that a worker gets it only once.
"""

import contextlib
import hashlib
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import cloudpickle

from prefrl.base.errors import InputError
from prefrl.base.warnings import collect_warnings
from prefrl.models.result import Result
from prefrl.registry.loading import default_registry
from prefrl.registry.plugin_files import PluginFile
from prefrl.storage.store import Row
from prefrl.sweeps.single_run import run_once

KEPT_UNPACKED = 4
_parcels: dict[str, bytes] = {}
_thread = threading.local()  # a black box has state, so threads must not share one


class Task(NamedTuple):
    """Some seeds of one mix. `parcel` is set only if the worker may not have the problem."""

    configuration: int
    seeds: Sequence[int]
    curves: bool
    plugin_files: list[PluginFile]
    parts: bytes
    problem: str
    parcel: bytes | None = None


def pack(value: object) -> tuple[str, bytes]:
    """A parcel and its name. It refers to code by name, so an edited plugin file renames it."""
    try:
        parcel = cloudpickle.dumps(value)
    except Exception as error:
        raise InputError(
            f"A component cannot be sent to other processes ({error}). Run with one job."
        ) from error
    code = "".join(file.digest() for file in default_registry().files.values())
    return hashlib.sha256(parcel + code.encode()).hexdigest(), parcel


def receive(parcels: dict[str, bytes]) -> None:
    """Keep parcels for the tasks to come."""
    _parcels.update(parcels)


def forget(names: Sequence[str]) -> None:
    """Drop the parcels of a sweep that has ended."""
    for name in names:
        _parcels.pop(name, None)


def start_local(parcels: dict[str, bytes], parent: int) -> None:
    """Set up a local worker. Ctrl-C is the parent's to handle, and without it the worker exits."""
    import psutil

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    sys.stdout = sys.stderr  # standard output is for results, which the parent prints
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    receive(parcels)


def perform(task: Task) -> tuple[list[Row], float] | None:
    """The rows and the seconds that they took, or None if this worker lacks the parcel."""
    unpacked: dict[str, Any] = vars(_thread)
    for file in task.plugin_files:
        default_registry().load_source(file)
    if task.problem not in unpacked:
        if (parcel := task.parcel or _parcels.get(task.problem)) is None:
            return None
        if len(unpacked) >= KEPT_UNPACKED:
            del unpacked[next(iter(unpacked))]
        unpacked[task.problem] = pickle.loads(parcel)
    began, problem = time.perf_counter(), unpacked[task.problem]
    rows = []
    for seed in task.seeds:  # each gets its own learner and oracle, in case they keep state
        composition = attrs.evolve(pickle.loads(task.parts), problem=problem)
        with collect_warnings(quiet=True):  # the result takes them to the user's own process
            row, _ = run_once(task.configuration, composition, seed, task.curves, None)
        finished = isinstance(row.live, Result) and Row.of(row.configuration, row.live)
        rows.append(finished or row._replace(live=None))
    return rows, time.perf_counter() - began
