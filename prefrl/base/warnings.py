"""The one way in which a warning reaches the user: logged once, and kept with the result."""

import contextlib
import contextvars
import logging
from collections.abc import Iterator
from typing import NamedTuple

log = logging.getLogger("prefrl")


class _Collector(NamedTuple):
    texts: list[str]
    quiet: bool


_collectors = contextvars.ContextVar[tuple[_Collector, ...]]("collectors", default=())


def warn(text: str) -> None:
    """Log a warning, and add it to the `warnings` of the result that is being made."""
    collectors = _collectors.get()
    if not any(collector.quiet or text in collector.texts for collector in collectors):
        log.warning(text)
    for collector in collectors:
        if text not in collector.texts:
            collector.texts.append(text)


@contextlib.contextmanager
def collect_warnings(quiet: bool = False) -> Iterator[list[str]]:
    """The distinct warnings of this thread within a block. If `quiet`, they go nowhere else."""
    collector = _Collector([], quiet)
    token = _collectors.set((collector,) if quiet else (*_collectors.get(), collector))
    try:
        yield collector.texts
    finally:
        _collectors.reset(token)
