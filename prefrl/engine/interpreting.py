"""Runs a learner's loops as plain Python while they are too little used to repay compiling.

The seconds that a function has run in this way are kept beside its compiled code. Once they are a
fair part of what compiling takes, it is compiled, so no later run stays slow.
"""

import contextlib
import functools
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from prefrl.base.arrays import Floats
from prefrl.engine.compiler import learning_clock
from prefrl.engine.jit import Compiled, interceptor
from prefrl.engine.world import CompiledWorld

HOT_SECONDS = 2.0


class Interpreter:
    """Only a function of the world is interpreted, with all that it calls, since the world can
    stop it if it takes too long."""

    def __init__(self) -> None:
        self._began: Floats | None = None
        self._inside = False
        self._logs: dict[Compiled, Path | None] = {}

    @property
    def seconds(self) -> float:
        """Since it first interpreted anything, less the share that other programs took."""
        if self._began is None:
            return 0.0
        learning, working, elapsed = _clocks() - self._began
        return float(learning * working / elapsed)

    def intercept(self, function: Compiled) -> Any:
        return function.plain if self._inside else functools.partial(self._call, function)

    def _call(self, function: Compiled, *arguments: Any, **named: Any) -> Any:
        if function not in self._logs:
            has_world = any(isinstance(argument, CompiledWorld) for argument in arguments)
            self._logs[function] = _log_if_cold(function) if has_world else None
        if self._logs[function] is None:
            return function.dispatcher(*arguments, **named)
        if self._began is None:
            self._began = _clocks()
        self._inside = True
        try:
            with np.errstate(all="ignore"):  # as in compiled code
                return function.plain(*arguments, **named)
        finally:
            self._inside = False

    def record(self) -> None:
        """Add its seconds to the log of each function that it ran."""
        for log in filter(None, self._logs.values()):
            with contextlib.suppress(OSError):
                log.parent.mkdir(parents=True, exist_ok=True)
                with log.open("a") as file:
                    print(self.seconds, file=file)


def _clocks() -> Floats:
    return np.array([learning_clock(), time.thread_time(), time.perf_counter()])


def _log_if_cold(function: Compiled) -> Path | None:
    """The log of a function that is neither compiled nor due to be."""
    folder: Path | None = getattr(function.dispatcher._cache, "folder", None)
    if folder is None or function.dispatcher.overloads:
        return None
    log = folder / "interpreted.txt"
    with contextlib.suppress(OSError, ValueError):  # a damaged log counts as hot
        spent = sum(map(float, log.read_text().split())) if log.exists() else 0.0
        if spent < HOT_SECONDS and not any(folder.glob("*.nbc")):
            return log
    return None


@contextlib.contextmanager
def interpreting() -> Iterator[Interpreter]:
    """Within the block, cold functions are not compiled."""
    interpreter = Interpreter()
    token = interceptor.set(interpreter.intercept)
    try:
        yield interpreter
    finally:
        interceptor.reset(token)
        interpreter.record()
