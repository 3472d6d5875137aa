"""What a component is called, and its spec."""

import enum
import functools
import hashlib
import inspect
import os
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from prefrl.mdp.table import MDP
from prefrl.registry import specs
from prefrl.registry.functions import FunctionComponent, unwrapped
from prefrl.registry.loading import Entry, default_registry


def fields_of(factory: object) -> list["attrs.Attribute[Any]"]:
    """A component's parameters, in order."""
    if not (isinstance(factory, type) and attrs.has(factory)):
        return []
    return [field for field in attrs.fields(factory) if field.init]


def entry_of(component: object) -> Entry | None:
    component = unwrapped(component)
    factory = component.function if isinstance(component, FunctionComponent) else type(component)
    return next((e for e in default_registry().entries if e.factory is factory), None)


def name_of(component: object) -> str:
    """The registered name, or else that of the class or function."""
    component = unwrapped(component)
    if entry := entry_of(component):
        return entry.name
    if isinstance(component, FunctionComponent):
        function = getattr(component.function, "func", component.function)  # of a partial
        return str(getattr(function, "__name__", type(function).__name__))
    return type(component).__name__


def describe(component: object) -> str:
    """The component's spec with every default filled in. Studies tell runs apart by it."""
    if isinstance(component, MDP):
        return f"table:hash={component.digest[:16]}"
    component = unwrapped(component)
    values: dict[str, object] = {}
    if isinstance(component, FunctionComponent):
        if isinstance(component.function, functools.partial):
            values = {f"_{at}": value for at, value in enumerate(component.function.args)}
            values |= component.function.keywords
    elif attrs.has(type(component)):
        for field in fields_of(type(component)):
            value = getattr(component, field.name)
            values.update(value if field.metadata.get("rest") else {field.name: value})
    else:
        for key in inspect.signature(type(component).__init__).parameters:
            for attribute in (name for name in (f"_{key}", key) if hasattr(component, name)):
                values[key] = getattr(component, attribute)
    return specs.write(name_of(component), {key: _plain(value) for key, value in values.items()})


def _plain(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.ndarray):
        return f"array-{hashlib.sha256(value.tobytes()).hexdigest()[:12]}"
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value), key=str)
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, str | int | float | dict):
        return value
    if inspect.isfunction(value) or isinstance(value, functools.partial):
        return specs.Nested(describe(FunctionComponent(value)))
    if inspect.isroutine(value) or isinstance(value, type):
        return getattr(value, "__name__", "function")
    return specs.Nested(describe(value))


def summary_of(factory: Callable[..., object]) -> str:
    """The first line of a component's docstring."""
    return (inspect.getdoc(factory) or "").partition("\n")[0]
