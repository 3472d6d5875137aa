"""What tells apart two components whose specs agree, such as two lambdas."""

import contextlib
import dis
import functools
import hashlib
import inspect
import sys
import types
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from prefrl.registry.describing import entry_of, fields_of, unspoken
from prefrl.registry.functions import FunctionComponent, unwrapped
from prefrl.registry.loading import default_registry

DEPTH = 12


def fingerprint(component: object, spoken: Collection[str] | None = None) -> str:
    """A component's own `fingerprint()`. Without one, a registered component is known by its spec,
    and any other by a hash of the data that it holds and, for a function, of its code.

    `spoken` is as in `describe`.
    """
    component = unwrapped(component)
    if hasattr(component, "fingerprint"):
        return str(component.fingerprint())
    if entry_of(component):
        values = (getattr(component, field.name) for field in fields_of(type(component)))
        return "".join(fingerprint(v, spoken) for v in values if callable(v) or hasattr(v, "learn"))
    held: object = component.function if isinstance(component, FunctionComponent) else component
    if left_out := unspoken(component, spoken):
        if attrs.has(kind := type(held)):
            held = [
                getattr(held, f.name, None) for f in attrs.fields(kind) if f.name not in left_out
            ]
        else:
            held = [{k: v for k, v in vars(held).items() if k.removeprefix("_") not in left_out}]
    return hashlib.sha256(b"\0".join(_data(held, {}, DEPTH))).hexdigest()


def source_hash(component: object) -> str | None:
    """A hash of the plugin that a component comes from, or else of its class."""
    if (entry := entry_of(component)) is None:
        kind: Any = type(unwrapped(component))
        return _source_hash(kind)
    for loaded in default_registry().files.values():
        if Path(loaded.path).name == entry.package:
            return loaded.digest()
    return _source_hash(sys.modules.get(entry.factory.__module__.partition(".")[0]))


@functools.cache
def _source_hash(code: Any) -> str | None:
    """Of a class, a module, or all modules of a package. prefrl's own classes have none."""
    with contextlib.suppress(OSError, TypeError):  # typed at a prompt
        if hasattr(code, "__path__"):
            files = sorted(Path(code.__file__).parent.rglob("*.py"))
            return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:16]
        if not getattr(code, "__module__", "").startswith("prefrl."):
            return hashlib.sha256(inspect.getsource(code).encode()).hexdigest()[:16]
    return None


def _data(value: object, seen: dict[int, object], depth: int) -> Iterator[bytes]:
    if isinstance(value, np.ndarray) and value.dtype != object:
        yield value.tobytes()
    elif isinstance(value, str | bytes | int | float | np.generic):
        yield repr(value).encode()
    elif isinstance(value, set | frozenset):
        yield from sorted(b"".join(_data(item, seen, 1)) for item in value)
    elif depth > 0 and id(value) not in seen:
        seen[id(value)] = value  # which keeps it alive, and its id its own
        for part in _parts(value):
            yield from _data(part, seen, depth - 1)


def _parts(value: object) -> list[object]:
    """What a value holds. Modules and classes count as holding nothing."""
    match value:
        case dict():
            return list(value.items())
        case list() | tuple():
            return list(value)
        case functools.partial():
            return [value.func, value.args, value.keywords]
        case types.MethodType():
            return [value.__func__, value.__self__]
        case types.CodeType():
            return [value.co_code, value.co_consts, value.co_names]
        case types.FunctionType():
            return [value.__code__, value.__defaults__, value.__kwdefaults__, *_outer(value)]
        case types.ModuleType() | type():
            return []
    if attrs.has(kind := type(value)):
        return [getattr(value, field.name, None) for field in attrs.fields(kind)]
    return [getattr(value, "__dict__", None)]


def _outer(function: types.FunctionType) -> Iterator[object]:
    """The variables that a function closes over, and the plain data that it reads as globals."""
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # not yet assigned
            yield cell.cell_contents
    for name in _global_names(function.__code__):
        value = function.__globals__.get(name)
        if isinstance(value, str | int | float | list | tuple | dict | np.ndarray | np.generic):
            yield value


def _global_names(code: types.CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            yield instruction.argval
        elif isinstance(instruction.argval, types.CodeType):
            yield from _global_names(instruction.argval)
