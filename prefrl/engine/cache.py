"""Where compiled code is kept, so that it is never stale or damaged.

numba notices only changes to a function's own file, but it also freezes in the functions that it
calls and the globals that it reads. So each function is cached in a folder named by a hash of
its package's sources, the engine's, and everything that it names.
"""

import contextlib
import enum
import functools
import hashlib
import inspect
import os
import pickle
import re
import sys
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core import config, serialize
from numba.core.compiler_lock import global_compiler_lock

ROOT = Path(__file__).parent.parent
SHARED = ("engine", "toolkit", "data")
# Only the framework files that compiled code can depend on go into the hash.
ENTERS_COMPILED_CODE = re.compile(rb"@(jit|inline|native)|numba|IntEnum|def chances")


@contextlib.contextmanager
def _cache_for(function: Callable[..., Any]) -> Iterator[bool]:
    """Point numba at the function's folder. Yields False if it has no file, or the user has no
    writable cache, in which case every process compiles."""
    package = sys.modules.get((function.__module__ or "").partition(".")[0])
    source, folder, writable = Path(function.__code__.co_filename), Path(), False
    if source.is_file() and package is not None:
        sources = _sources_digest(Path(next(iter(getattr(package, "__path__", [source])))))
        named = hashlib.sha256(b"".join(_frozen(function, set()))).hexdigest()
        base = os.environ.get("PREFRL_CACHE") or platformdirs.user_cache_dir("prefrl")
        folder = Path(base) / sources[:16] / named[:16]
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        writable = os.access(folder, os.W_OK)
    settings: Any = config
    with global_compiler_lock:
        before, settings.CACHE_DIR = settings.CACHE_DIR, str(folder)
        try:
            yield writable
        finally:
            settings.CACHE_DIR = before


class CheckedFiles:
    """Takes the place of numba's index and data files, which it loads unchecked.

    Each compiled form is one file that begins with its own hash. One that is damaged, or cannot be
    read or written, only costs a compilation.
    """

    def __init__(self, stem: Path) -> None:
        self._stem = stem

    def _file(self, key: tuple[Any, ...]) -> Path:
        """A key is a signature, a processor, and a hash of code, which the folder stands for."""
        return Path(f"{self._stem}.{hashlib.sha256(repr(key[:2]).encode()).hexdigest()[:16]}.nbc")

    def load(self, key: tuple[Any, ...]) -> Any:
        with contextlib.suppress(Exception):  # which unpickling a type that has gone can raise
            content = self._file(key).read_bytes()
            if hashlib.sha256(content[32:]).digest() == content[:32]:
                stored, compiled = pickle.loads(content[32:])
                return compiled if stored == key[:2] else None
        return None

    def save(self, key: tuple[Any, ...], compiled: Any) -> None:
        content, draft = (
            serialize.dumps((key[:2], compiled)),
            Path(f"{self._stem}.{uuid.uuid4().hex}"),
        )
        with contextlib.suppress(OSError):
            try:
                draft.write_bytes(hashlib.sha256(content).digest() + content)
                draft.replace(self._file(key))
            finally:
                draft.unlink(missing_ok=True)


def keep_on_disk(compiled: Any, function: Callable[..., Any]) -> None:
    """Have numba's object cache its code in the folder of `function`, if there is one."""
    with _cache_for(function) as writable, contextlib.suppress(RuntimeError):  # the disk is full
        if writable:
            compiled.enable_caching()
            cache = compiled._cache
            cache._cache_file = CheckedFiles(
                Path(cache.cache_path).parent / cache._impl.filename_base
            )
            cache._impl.locator.ensure_cache_path = lambda: None  # which writes a file to try


@functools.cache
def _sources_digest(package: Path) -> str:
    digest = hashlib.sha256(numba.__version__.encode())
    for place in [ROOT / name for name in SHARED] + ([] if package == ROOT else [package]):
        for file in sorted(place.rglob("*.py")) if place.is_dir() else [place]:
            source = file.read_bytes()
            if package == place or ENTERS_COMPILED_CODE.search(source):
                digest.update(source)
    return digest.hexdigest()


def _frozen(value: Any, seen: set[int], names: tuple[str, ...] = ()) -> Iterator[bytes]:
    """What numba would build into code that names `value` and uses these attribute `names`."""
    if isinstance(value, enum.EnumType):
        yield repr(list(value)).encode()
    elif isinstance(value, int | float | complex | str | bytes | np.generic):
        yield repr(value).encode()
    elif isinstance(value, np.ndarray):
        yield repr((value.shape, value.dtype)).encode() + value.tobytes()
    elif isinstance(value, tuple):
        for item in value:
            yield from _frozen(item, seen)
    elif isinstance(value, CodeType):
        yield value.co_code + repr(value.co_names).encode()
        yield from _frozen(value.co_consts, seen)
    elif inspect.ismodule(value):
        if value.__name__.partition(".")[0] not in ("numpy", "math"):
            yield from _frozen(tuple(vars(value).get(name) for name in names), seen)
    elif inspect.isfunction(function := inspect.unwrap(value)) and id(function) not in seen:
        seen.add(id(function))
        code, cells = function.__code__, function.__closure__ or ()
        yield from _frozen((code, function.__defaults__), seen)
        inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        used = tuple(name for block in (code, *inner) for name in block.co_names)
        for named in (
            *(function.__globals__.get(n) for n in used),
            *(c.cell_contents for c in cells),
        ):
            yield from _frozen(named, seen, used)
