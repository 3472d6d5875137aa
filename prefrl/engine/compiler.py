"""numba's settings, and a cache that cannot go stale.

numba keeps old machine code when a function that it calls changes in another file. So each
package's code is cached in a folder named by a hash of its own sources and the engine's.
"""

import contextlib
import functools
import hashlib
import logging
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import config, event, types
from numba.core.compiler_lock import global_compiler_lock as _settings_lock

log = logging.getLogger("prefrl")
SAFE: dict[str, Any] = {"error_model": "numpy", "boundscheck": True}
ROOT = Path(__file__).parent.parent
SHARED = ("engine", "toolkit", "rater.py", "trajectories.py", "declarations.py")

# Only the framework files that compiled code can depend on go into the hash.
ENTERS_COMPILED_CODE = re.compile(rb"@(jit|inline|native)|numba|IntEnum|def chances")


def dispatcher(function: Callable[..., Any], inline: bool, signature: Any) -> Any:
    """The compiled form of `function`. An inline one does no reference counting."""
    options: dict[str, Any] = SAFE | {
        "forceinline": inline,
        "_nrt": not inline,
        "no_cfunc_wrapper": True,
    }
    with _cache_for(function) as cache:
        compiled = numba.njit(cache=cache, **options)(function)
    if signature is not None:
        compiled.compile(signature)
        compiled.disable_compile()
    elif inline:
        _refuse_array_results(compiled)
    return compiled


@functools.cache
def callback(function: Callable[..., float], arguments: int) -> Any:
    """A function of floats, compiled so that the world can call it by its address."""
    plain = getattr(function, "plain", function)
    signature = types.float64(*[types.float64] * arguments)
    with _cache_for(plain) as cache:
        return numba.cfunc(signature, cache=cache, **SAFE)(plain)


def _refuse_array_results(compiled: Any) -> None:
    """An array returned without its reference counted would be freed twice."""
    add = compiled.add_overload

    def checked(result: Any) -> None:
        returned = result.signature.return_type
        if result.target_context.data_model_manager[returned].contains_nrt_meminfo():
            raise TypeError(f"{compiled.__name__} returns an array, so it needs @jit, not @inline")
        add(result)

    compiled.add_overload = checked


@contextlib.contextmanager
def _cache_for(function: Callable[..., Any]) -> Iterator[bool]:
    package = sys.modules.get(function.__module__.partition(".")[0])
    source = Path(function.__code__.co_filename)
    folder = None
    if source.is_file() and package is not None:
        folder = _cache_folder(Path(next(iter(getattr(package, "__path__", [source])))))
    settings: Any = config
    with _settings_lock:
        before, settings.CACHE_DIR = settings.CACHE_DIR, str(folder or "")
        try:
            yield folder is not None
        finally:
            settings.CACHE_DIR = before


@functools.cache
def _cache_folder(package: Path) -> Path | None:
    """None if the user has no writable cache, in which case every process compiles."""
    digest = hashlib.sha256(numba.__version__.encode())
    for place in [ROOT / name for name in SHARED] + ([] if package == ROOT else [package]):
        for file in sorted(place.rglob("*.py")) if place.is_dir() else [place]:
            source = file.read_bytes()
            if package == place or ENTERS_COMPILED_CODE.search(source):
                digest.update(source)
    base = os.environ.get("PREFRL_CACHE") or platformdirs.user_cache_dir("prefrl")
    folder = Path(base) / digest.hexdigest()[:16]
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None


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


def learning_clock() -> float:
    """Seconds on a clock that stands still while code is compiled or loaded."""
    return time.perf_counter() - _watch.seconds
