"""A Dask cluster as an executor."""

import contextlib
import logging
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from typing import Any

from prefrl.base.errors import InputError
from prefrl.sweeps.worker import forget, receive

try:
    import distributed
except ImportError:
    raise InputError("A scheduler needs Dask. Install prefrl with its extra 'dask'.") from None

log = logging.getLogger("prefrl")


class _Parcels(distributed.WorkerPlugin):
    """Dask gives a plugin to each worker once, also to those that join or restart later."""

    def __init__(self, parcels: dict[str, bytes]) -> None:
        self.parcels = parcels

    def setup(self, worker: Any) -> None:
        receive(self.parcels)

    def teardown(self, worker: Any) -> None:
        forget(list(self.parcels))


@contextlib.contextmanager
def dask_executor(
    address: str, parcels: dict[str, bytes]
) -> Iterator[tuple[Executor, Callable[[], int]]]:
    """The executor, and a function that says how many runs the cluster can do at once."""
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address!r}: {error}") from None
    name, known = f"prefrl-{uuid.uuid4()}", {"at": 0.0, "threads": 1}

    def threads() -> int:
        if time.monotonic() - known["at"] > 2 and client.status == "running":
            known.update(at=time.monotonic(), threads=max(1, sum(client.nthreads().values())))
        return int(known["threads"])

    with client:
        if not client.nthreads():
            log.info("The scheduler has no workers yet. Waiting for one.")
        client.register_plugin(_Parcels(parcels), name=name)
        try:
            yield client.get_executor(pure=False), threads
        finally:
            if client.status == "running":
                client.unregister_worker_plugin(name)
