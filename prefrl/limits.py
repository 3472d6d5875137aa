"""The largest sizes that prefrl accepts. Each is checked before anything is allocated."""

import contextlib
import functools
import numbers
import os
from collections.abc import Iterator
from pathlib import Path

from prefrl.base.errors import InputError

__all__ = [
    "ACTIONS",
    "BATCH_SIZE",
    "BUDGET",
    "FILE_BYTES",
    "HORIZON",
    "OBSERVATION",
    "OUTCOMES",
    "SEEDS",
    "STATES",
    "TRANSITIONS",
    "require_at_most",
    "require_memory",
]

STATES = 10_000_000
ACTIONS = 10_000
HORIZON = 100_000
OUTCOMES = 200
OBSERVATION = 2_000  # numbers in a continuous observation
TRANSITIONS = 200_000_000
BATCH_SIZE = 1_000_000
SEEDS = 1_000_000
BUDGET = 10**18
FILE_BYTES = 2_000_000_000


def require_at_most(count: int, limit: int, what: str) -> None:
    """Refuse `count` of `what` if that is past `limit`."""
    if count > limit:
        raise InputError(f"{count:,} {what} are more than prefrl's limit of {limit:,}.")


@functools.cache
def _memory() -> int:
    """The machine's memory, or less if a container or a SLURM job allows less."""
    import psutil

    allowed = [psutil.virtual_memory().total, *_control_group_limits(Path("/"))]
    per_core, cores = os.getenv("SLURM_MEM_PER_CPU", ""), os.getenv("SLURM_CPUS_ON_NODE", "1")
    for megabytes, times in (os.getenv("SLURM_MEM_PER_NODE", ""), "1"), (per_core, cores):
        if megabytes.isdigit() and times.isdigit():
            allowed.append(int(megabytes) * int(times) * 2**20)
    return min(filter(None, allowed))  # to SLURM, 0 means all


def _control_group_limits(root: Path) -> Iterator[int]:
    """Those of this process's groups on Linux, in version 1 or 2, and of the groups above them."""
    with contextlib.suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, kinds, name = line.split(":", 2)
            folder, file = ("memory", "memory.limit_in_bytes") if kinds else ("", "memory.max")
            for group in (own := Path(name.lstrip("/")), *own.parents):
                with contextlib.suppress(OSError, ValueError):  # it is absent, or says "max"
                    yield int((root / "sys/fs/cgroup" / folder / group / file).read_text())


def require_memory(size: float, what: str) -> None:
    """Refuse `what` if its `size`, in bytes, is more than three quarters of the memory."""
    total = _memory()
    if size > 0.75 * total:
        raise InputError(
            f"{what} would take {size / 1e9:,.1f} GB, and the limit here is "
            f"{0.75 * total / 1e9:,.1f} GB. Use fewer states, actions or steps."
        )


def require_count(count: object, what: str, least: int, most: int) -> None:
    """Refuse anything but None or a whole number in the range."""
    whole = isinstance(count, numbers.Integral) and not isinstance(count, bool)
    if count is not None and not (whole and least <= int(count) <= most):  # type: ignore[call-overload]
        raise InputError(
            f"The {what} must be a whole number from {least} to {most:,}, not {count!r}."
        )
