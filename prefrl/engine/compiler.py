"""numba's settings, the guards that they leave to us, and the time that compiling takes."""

import functools
import logging
import math
import time
from collections.abc import Callable
from typing import Any

import numba
from numba.core import config, event, types
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock

from prefrl.engine.cache import keep_on_disk

log = logging.getLogger("prefrl")
SAFE: dict[str, Any] = {"error_model": "numpy", "boundscheck": True}

if getattr(config, "DISABLE_JIT", False):
    vars(config)["DISABLE_JIT"] = 0
    log.warning("prefrl's engine is always compiled. NUMBA_DISABLE_JIT applies only to learners.")


def dispatcher(
    function: Callable[..., Any], inline: bool, signature: Any, from_python: bool = True
) -> Any:
    """The compiled form of `function`. An inline one does no reference counting."""
    if "flat" in function.__code__.co_names:
        raise TypeError(f"{function.__name__} uses .flat, which has no bounds checks; use .ravel()")
    options: dict[str, Any] = {"forceinline": inline, "_nrt": not inline, "no_cfunc_wrapper": True}
    options["no_cpython_wrapper"] = not from_python
    with global_compiler_lock:  # which stops the learning clock
        keep_on_disk(compiled := numba.njit(**SAFE, **options)(function), function, from_python)
    if signature is not None:
        compiled.compile(signature)
        compiled.disable_compile()
    elif inline:
        _refuse_array_results(compiled)
    return compiled


@functools.cache
def callback(function: Callable[..., float], arguments: int) -> Any:
    """A function of floats, compiled so that the world can call it by its address.

    No exception can pass through such a call, so one that is raised becomes NaN.
    """
    plain = getattr(function, "plain", function)
    inner = dispatcher(plain, False, None, from_python=False)

    def of_one(x: float) -> Any:
        try:
            return inner(x)
        except Exception:
            return math.nan

    def of_two(x: float, y: float) -> Any:
        try:
            return inner(x, y)
        except Exception:
            return math.nan

    def of_three(x: float, y: float, z: float) -> Any:
        try:
            return inner(x, y, z)
        except Exception:
            return math.nan

    guarded: Any = (of_one, of_two, of_three)[arguments - 1]
    signature = types.float64(*[types.float64] * arguments)
    keep_on_disk(
        compiled := CFunc(guarded, (signature.args, types.float64), {}, SAFE), plain, "callback"
    )
    compiled.compile()
    return compiled


def _refuse_array_results(compiled: Any) -> None:
    """An array returned without its reference counted would be freed twice."""
    add = compiled.add_overload

    def checked(result: Any) -> None:
        returned = result.signature.return_type
        if result.target_context.data_model_manager[returned].contains_nrt_meminfo():
            raise TypeError(f"{compiled.__name__} returns an array, so it needs @jit, not @inline")
        add(result)

    compiled.add_overload = checked


class _Watch(event.Listener):
    """Adds up the time spent compiling or loading code, and announces the first compilation."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._depth = 0
        self._began = 0.0
        self._announced = False

    def on_start(self, event: Any) -> None:
        if event.kind == "numba:compile" and not self._announced:
            self._announced = True
            log.info("Compiling for this machine. This takes a few seconds and happens once.")
        if self._depth == 0:
            self._began = time.perf_counter()
        self._depth += 1

    def on_end(self, event: Any) -> None:
        self._depth -= 1
        if self._depth == 0:
            self.seconds += time.perf_counter() - self._began


_watch = _Watch()
event.register("numba:compile", _watch)
event.register("numba:compiler_lock", _watch)


def compiler_seconds() -> float:
    """How long this process has spent on compiling or loading code."""
    return _watch.seconds


def learning_clock() -> float:
    """Seconds on a clock that stands still while code is compiled or loaded."""
    return time.perf_counter() - _watch.seconds
