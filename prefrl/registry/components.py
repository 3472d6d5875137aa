"""Makes a component from a spec or an object."""

import types
import typing
from typing import Any, Literal, overload

import attrs

from prefrl.base.errors import InputError, PluginError, PrefrlError, suggest
from prefrl.protocols.parts import (
    ContinuousSimulator,
    Environment,
    Learner,
    NumericOracle,
    PreferenceOracle,
    Simulator,
    TrajectoryReward,
)
from prefrl.registry import specs
from prefrl.registry.blaming import owner, what_happened
from prefrl.registry.describing import fields_of
from prefrl.registry.functions import FunctionComponent, SimulatorComponent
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
        simulates = isinstance(made, Simulator | ContinuousSimulator)
        if kind == "environment" and not _has_method(kind, made) and simulates:
            return SimulatorComponent(made)
        if not _has_method(kind, made):
            raise PluginError(f"{owner(kind, made)} has no method {METHODS[kind][0]}().")
        return made
    if isinstance(given, type):
        raise InputError(f"Pass the {kind} as an instance, {given.__name__}(), not as a class.")
    if _has_method(kind, given):
        return given
    if kind == "environment":
        if adapted := default_registry().adapt_environment(given):
            return adapted
        if isinstance(given, Simulator | ContinuousSimulator):
            return SimulatorComponent(given)
    if callable(given):
        return FunctionComponent(given)
    raise InputError(
        f"The {kind} must be a spec, a function, or an object with a method {METHODS[kind][0]}(), "
        f"but it is of type {type(given).__name__}."
    )


def _has_method(kind: Kind, component: object) -> bool:
    return any(hasattr(component, method) for method in METHODS[kind])


def _instantiate(entry: Entry, spec: specs.Spec) -> object:
    everything = fields_of(entry.factory)
    fields = {str(field.alias): field for field in everything if not field.metadata.get("rest")}
    rest = next((str(field.alias) for field in everything if field.metadata.get("rest")), None)
    arguments: dict[str, Any] = {}
    for given, value in spec.values.items():
        if not fields:
            hint = "" if entry.package == "prefrl" else " Only an attrs class's fields become any."
            raise InputError(f"{entry.name} takes no parameters.{hint}")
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
    except (Exception, SystemExit) as error:
        whose = f"The {entry.kind} {entry.name!r} of {entry.package}"
        raise PluginError(f"{whose} {what_happened(error)}") from error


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
