"""Makes a component from a spec or an object, and writes the spec of a component."""

import contextlib
import enum
import functools
import hashlib
import inspect
import os
import traceback
import types
import typing
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, overload

import attrs
import numpy as np

from prefrl.errors import ContractError, InputError, PluginError, PrefrlError, suggest
from prefrl.mdp.table import MDP
from prefrl.protocols import (
    Environment,
    Learner,
    NumericOracle,
    PreferenceOracle,
    Simulator,
    TrajectoryReward,
)
from prefrl.registry import specs
from prefrl.registry.functions import FunctionComponent
from prefrl.registry.hooks import Kind
from prefrl.registry.loading import Entry, default_registry

METHODS: dict[Kind, tuple[str, ...]] = {
    "learner": ("learn",),
    "oracle": ("compare", "reveals_rewards", "consult"),
    "reward": ("score",),
    "environment": ("build",),
}
TYPE_WORDS: dict[object, str] = {int: "a whole number", float: "a number", bool: "true or false"}


@overload
def create(kind: Literal["learner"], given: object) -> Learner: ...
@overload
def create(kind: Literal["oracle"], given: object) -> PreferenceOracle | NumericOracle: ...
@overload
def create(kind: Literal["reward"], given: object) -> TrajectoryReward: ...
@overload
def create(kind: Literal["environment"], given: object) -> Environment: ...
def create(kind: Kind, given: object) -> object:
    """The component for a spec, a plain function, or an object that is one already."""
    if isinstance(given, str):
        spec = specs.parse(given)
        entry = default_registry().find(kind, spec.name)
        made = _instantiate(entry, spec)
        if not _has_method(kind, made):
            raise PluginError(f"{_owner(kind, made)} has no method {METHODS[kind][0]}().")
        return made
    if isinstance(given, type):
        raise InputError(f"Pass the {kind} as an instance, {given.__name__}(), not as a class.")
    if _has_method(kind, given):
        return given
    if kind == "environment":
        if adapted := default_registry().adapt_environment(given):
            return adapted
        if isinstance(given, Simulator):
            return SimulatorComponent(given)
    if callable(given):
        return FunctionComponent(given)
    raise InputError(
        f"The {kind} must be a spec, a function, or an object with a method {METHODS[kind][0]}(), "
        f"but it is of type {type(given).__name__}."
    )


@attrs.frozen
class SimulatorComponent:
    """A simulator that was passed as the environment itself."""

    simulator: Simulator

    def build(self) -> Simulator:
        return self.simulator


def _has_method(kind: Kind, component: object) -> bool:
    return any(hasattr(component, method) for method in METHODS[kind])


def fields_of(factory: object) -> list["attrs.Attribute[Any]"]:
    """A component's parameters, in order."""
    if not (isinstance(factory, type) and attrs.has(factory)):
        return []
    return [field for field in attrs.fields(factory) if field.init]


def _instantiate(entry: Entry, spec: specs.Spec) -> object:
    everything = fields_of(entry.factory)
    fields = {str(field.alias): field for field in everything if not field.metadata.get("rest")}
    rest = next((str(field.alias) for field in everything if field.metadata.get("rest")), None)
    arguments: dict[str, Any] = {}
    for given, value in spec.values.items():
        if not fields:
            raise InputError(f"{entry.name} takes no parameters.")
        key = given or next(iter(fields))
        if key in arguments:
            raise InputError(f"{entry.name}: {key} is given twice.")
        if key in fields:
            arguments[key] = _convert(entry, fields[key], value)
        elif rest:
            arguments.setdefault(rest, {})[key] = specs.guess(value)
        else:
            raise InputError(f"{entry.name} has no parameter {key!r}. {suggest(key, fields)}")
    for key, field in fields.items():
        if field.default is attrs.NOTHING and key not in arguments:
            raise InputError(f"{entry.name} needs its {key}, as in {entry.name}:{key}=...")

    if not isinstance(entry.factory, type):
        return FunctionComponent(entry.factory)
    try:
        return entry.factory(**arguments)
    except ValueError as error:
        raise InputError(f"{entry.name}: {error.args[0] if error.args else error}") from error
    except PrefrlError:
        raise
    except Exception as error:
        owner = f"The {entry.kind} {entry.name!r} of {entry.package}"
        raise PluginError(f"{owner} {_what_happened(error)}") from error


def _convert(entry: Entry, field: "attrs.Attribute[Any]", value: specs.Value) -> object:
    hint = field.type
    if isinstance(hint, str):
        hint = typing.get_type_hints(entry.factory)[field.name]
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    options = typing.get_args(hint) if is_union else (hint,)
    if type(None) in options and specs.guess(value) is None:
        return None
    if hint in (None, Any, object):
        return specs.guess(value)
    wanted = str if str in options else options[0]
    try:
        return _structure(value, wanted)
    except (ValueError, TypeError, OverflowError, ExceptionGroup):
        listed = typing.get_origin(wanted) in (tuple, list)
        words = TYPE_WORDS.get(wanted, "a list, such as [0,0.5,1]" if listed else "text")
        raise InputError(
            f"{entry.name}: {field.alias} must be {words}, not {specs.guess(value)!r}."
        ) from None


def _structure(value: specs.Value, wanted: Any) -> object:
    if isinstance(value, list) != (typing.get_origin(wanted) in (tuple, list)):
        raise TypeError
    if wanted is bool:
        if not isinstance(truth := specs.guess(value), bool):
            raise TypeError
        return truth
    if wanted is int:
        number = specs.guess(value)  # so that 1e6 is a whole number
        if isinstance(number, bool) or not isinstance(number, int | float) or number % 1:
            raise TypeError
        return int(number)
    if wanted in (float, str):
        return wanted(value)
    import cattrs

    return cattrs.structure(value, wanted)


def _entry_of(component: object) -> Entry | None:
    factory = component.function if isinstance(component, FunctionComponent) else type(component)
    return next((e for e in default_registry().entries if e.factory is factory), None)


def name_of(component: object) -> str:
    """The registered name, or else that of the class or function."""
    if entry := _entry_of(component):
        return entry.name
    if isinstance(component, FunctionComponent):
        function = getattr(component.function, "func", component.function)  # of a partial
        return str(getattr(function, "__name__", type(function).__name__))
    return type(component).__name__


def describe(component: object) -> str:
    """The component's spec with every default filled in. Studies tell runs apart by it."""
    if isinstance(component, MDP):
        return f"table:hash={component.digest[:16]}"
    if isinstance(component, SimulatorComponent):
        return describe(component.simulator)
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
    wrapped = inspect.isfunction(value) or isinstance(value, functools.partial)
    if not wrapped and (inspect.isroutine(value) or isinstance(value, type)):
        return getattr(value, "__name__", "function")
    return specs.Nested(describe(FunctionComponent(value) if wrapped else value))


def summary_of(factory: Callable[..., object]) -> str:
    """The first line of a component's docstring."""
    return (inspect.getdoc(factory) or "").partition("\n")[0]


def _owner(kind: str, component: object) -> str:
    entry = _entry_of(component)
    return f"The {kind} {name_of(component)!r}" + (f" of {entry.package}" if entry else "")


def _what_happened(error: BaseException) -> str:
    if isinstance(error, ContractError):
        return f"broke its protocol: {str(error).rstrip('.')}."
    package = f"{Path(__file__).parent.parent}{os.sep}"
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [f for f in frames if not f.filename.startswith(package)]
    own = [f for f in theirs if "site-packages" not in f.filename] or theirs
    place = f" at {own[-1].filename}, line {own[-1].lineno}" if own else ""
    return f"raised {type(error).__name__}{place}: {error}"


def blame(kind: str, component: object, error: BaseException) -> PrefrlError:
    """An exception from a component's code, reported as that component's."""
    if isinstance(error, PrefrlError):
        return error
    blamed = PluginError(f"{_owner(kind, component)} {_what_happened(error)}")
    blamed.__cause__ = error
    return blamed


@contextlib.contextmanager
def blaming(kind: str, component: object) -> Iterator[None]:
    """Report any exception in the block as the component's."""
    try:
        yield
    except PrefrlError:
        raise
    except Exception as error:
        raise blame(kind, component, error) from error
