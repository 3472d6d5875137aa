"""What a component is called, and its spec."""

import enum
import functools
import hashlib
import inspect
import os
from collections.abc import Collection
from typing import Any

import attrs
import numpy as np

from prefrl.models.policy import Policy
from prefrl.registry import specs
from prefrl.registry.functions import FunctionComponent, unwrapped
from prefrl.registry.loading import Entry, default_registry
from prefrl.tabular.table import MDP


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


def parameters(component: object) -> dict[str, tuple[object, object]]:
    """Each parameter's value and its default."""
    component = unwrapped(component)
    values: dict[str, tuple[object, object]] = {}
    if isinstance(component, FunctionComponent):
        if isinstance(partial := component.function, functools.partial):
            given = {f"_{at}": value for at, value in enumerate(partial.args)} | partial.keywords
            values = {key: (value, attrs.NOTHING) for key, value in given.items()}
    elif attrs.has(type(component)):
        for field in fields_of(type(component)):
            value, default = getattr(component, field.name), field.default
            if field.metadata.get("rest"):
                values |= {key: (item, attrs.NOTHING) for key, item in value.items()}
            elif factory := getattr(default, "factory", None):
                own = [component] if getattr(default, "takes_self", False) else []
                values[field.name] = value, factory(*own)
            else:
                values[field.name] = value, default
    else:
        for key, listed in inspect.signature(type(component).__init__).parameters.items():
            for attribute in (name for name in (f"_{key}", key) if hasattr(component, name)):
                values[key] = getattr(component, attribute), listed.default
    return values


def unspoken(component: object, spoken: Collection[str] | None) -> set[str]:
    """The parameters that are at their defaults, and not among those that were `spoken` of."""
    if spoken is None:
        return set()
    return {
        key
        for key, (value, default) in parameters(component).items()
        if key not in spoken and _plain(value, None) == _plain(default, None)
    }


def describe(component: object, spoken: Collection[str] | None = None) -> str:
    """The component's spec with every default filled in. Studies tell runs apart by it.

    Given the names that an earlier spec has `spoken` of, it leaves out any other that is at its
    default, and so gives the spec as it was before that parameter existed.
    """
    if isinstance(component, MDP):
        return f"table:hash={component.digest[:16]}"
    left_out = unspoken(component, spoken)
    values = {
        k: _plain(v, spoken) for k, (v, _) in parameters(component).items() if k not in left_out
    }
    return specs.write(name_of(component), values)


def _plain(value: object, spoken: Collection[str] | None) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Policy):
        return f"policy-{value._digest()[:12]}"
    if isinstance(value, np.ndarray):
        return f"array-{hashlib.sha256(value.tobytes()).hexdigest()[:12]}"
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, set | frozenset):
        return sorted((_plain(item, spoken) for item in value), key=str)
    if isinstance(value, list | tuple | range):
        return [_plain(item, spoken) for item in value]
    if value is None or isinstance(value, str | int | float | dict):
        return value
    if inspect.isfunction(value) or isinstance(value, functools.partial):
        return specs.Nested(describe(FunctionComponent(value)))
    if inspect.isroutine(value) or isinstance(value, type):
        return getattr(value, "__name__", "function")
    return specs.Nested(describe(value, spoken))
