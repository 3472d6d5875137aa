"""Where compiled code is kept, so that it is never stale or damaged.

numba notices only changes to a function's own file, but it also freezes in the functions that it
calls and the globals that it reads. So a function's folder is named by a hash of its package's
sources, the engine's, and everything that it names.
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
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core import caching, compiler, serialize

from prefrl.base.files import write_whole

ROOT = Path(__file__).parent.parent
SHARED = ("engine", "toolkit", "data")
# Only the framework files that compiled code can depend on go into the hash.
ENTERS_COMPILED_CODE = re.compile(rb"@(jit|inline|native)|numba|IntEnum|def chances")


class DiskCache(caching.NullCache):
    """Takes the place of numba's cache, which loads its files unchecked.

    Each compiled form is one file that begins with its own hash. One that is damaged, or cannot be
    read or written, only costs a compilation.
    """

    def __init__(self, function: Callable[..., Any], package: Path, form: object) -> None:
        base = os.environ.get("PREFRL_CACHE") or platformdirs.user_cache_dir("prefrl")
        code = function.__module__, function.__qualname__, form, *_frozen(function, set())
        self.folder = Path(base) / _sources_digest(package)[:16] / _name(code)

    def _file(self, signature: Any, codegen: Any) -> Path:
        return self.folder / f"{_name((signature, codegen.magic_tuple()))}.nbc"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        with contextlib.suppress(Exception):  # which unpickling a type that has gone can raise
            content = self._file(sig, target_context.codegen()).read_bytes()
            if hashlib.sha256(content[32:]).digest() == content[:32]:
                stored, payload = pickle.loads(content[32:])
                if stored == sig:
                    return compiler.CompileResult._rebuild(target_context, *payload)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if not (cres.lifted or cres.library.has_dynamic_globals):  # which hold addresses
            content = serialize.dumps((sig, cres._reduce()))
            with contextlib.suppress(OSError):
                self.folder.mkdir(parents=True, exist_ok=True)
                signed = hashlib.sha256(content).digest() + content
                write_whole(self._file(sig, cres.codegen), signed)


def _name(key: object) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()[:16]


def keep_on_disk(compiled: Any, function: Callable[..., Any], form: object) -> None:
    """Have numba's object cache this `form` of `function`, unless that was typed at a prompt."""
    package = sys.modules.get((function.__module__ or "").partition(".")[0])
    source = Path(function.__code__.co_filename)
    if source.is_file() and package is not None:
        folder = next(iter(getattr(package, "__path__", [source])))
        compiled._cache = DiskCache(function, Path(folder), form)


@functools.cache
def _sources_digest(package: Path) -> str:
    digest = hashlib.sha256(f"{numba.__version__} {sys.implementation.cache_tag}".encode())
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
        for name in used:
            yield from _frozen(function.__globals__.get(name), seen, used)
        for cell in cells:
            yield from _frozen(cell.cell_contents, seen, used)
