"""Teaches numba to treat the address of a ctypes structure as an object with attributes."""

import ctypes
import functools
import typing
from collections.abc import Mapping
from typing import Any

from llvmlite import ir
from numba import extending
from numba.core import imputils, types
from numba.core.datamodel import models
from numba.core.typing import templates

numba_api: Any = extending  # numba's extension decorators carry no types

SCALARS = {
    int: (ctypes.c_int64, types.int64),
    float: (ctypes.c_double, types.float64),
    bool: (ctypes.c_bool, types.boolean),
}
# Kept outside the types, which numba pickles into its cache.
_MEMBERS: dict[str, dict[str, tuple[int, Any]]] = {}
_METHODS: dict[str, Any] = {}


class Record(types.Type):
    """The type of a structure's address."""

    @property
    def members(self) -> dict[str, tuple[int, Any]]:
        """The offset and type of each attribute."""
        return _MEMBERS[self.name]


class View(Record):
    """The same address with fewer attributes, none of which can be set."""


def record_type(structure: Any, annotations: Mapping[str, Any]) -> Record:
    """Lay out `structure` from its annotations, and make its instances valid arguments."""
    fields = {}
    for name, hint in annotations.items():
        if hint in SCALARS:
            fields[name] = SCALARS[hint]
        else:
            kind = typing.get_args(hint)[1]
            fields[name] = ctypes.c_uint64 if kind == types.uint64 else ctypes.c_void_p, kind
    structure._fields_ = [(name, c_type) for name, (c_type, _) in fields.items()]
    record = structure._numba_type_ = Record(f"prefrl.{structure.__name__}")
    # numba would take it for a buffer, and then fail to convert the arguments passed beside it.
    numba_api.typeof_impl.register(structure)(lambda *_: record)
    _MEMBERS[record.name] = {
        name: (getattr(structure, name).offset, kind) for name, (_, kind) in fields.items()
    }
    return record


def view_type(name: str, record: Record, attributes: list[str]) -> View:
    """A read-only view of some of a record's attributes."""
    _MEMBERS[name] = {attribute: record.members[attribute] for attribute in attributes}
    return View(name)


def add_method(name: str, function: Any) -> None:
    """Make `view.name(*arguments)` call the native `function(record, *arguments)` directly."""

    @imputils.lower_builtin(f"prefrl.{name}", View, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
    def call(context: Any, builder: Any, _: Any, values: Any) -> Any:
        compiled = function.compiled
        context.add_linking_libs([compiled.library])
        return context.call_internal(builder, compiled.fndesc, compiled.signature, values)

    _METHODS[name] = function


@functools.cache
def _method_type(view: View, name: str) -> Any:
    whole = _METHODS[name].compiled.signature
    case = whole.replace(args=whole.args[1:], recvr=view)
    template = templates.make_concrete_template(name, f"prefrl.{name}", [case])
    return types.BoundFunction(template, view)


class _Attributes(templates.AttributeTemplate):
    key = Record

    def generic_resolve(self, record: Record, name: str) -> Any:  # type: ignore[override]
        if isinstance(record, View) and name in _METHODS:
            return _method_type(record, name)
        return record.members[name][1] if name in record.members else None


def _slot(context: Any, builder: Any, record: Record, address: Any, name: str) -> tuple[Any, Any]:
    offset, kind = record.members[name]
    model = context.data_model_manager[kind]
    place = builder.gep(address, [ir.Constant(ir.IntType(64), offset)], inbounds=True)
    return model, builder.bitcast(place, model.get_data_type().as_pointer())


def _get(context: Any, builder: Any, record: Record, address: Any, name: str) -> Any:
    model, place = _slot(context, builder, record, address, name)
    return model.load_from_data_pointer(builder, place)


def _set(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    record, given = signature.args
    if isinstance(record, View):
        raise TypeError(f"world.{name} is read-only")
    model, place = _slot(context, builder, record, values[0], name)
    value = context.cast(builder, values[1], given, record.members[name][1])
    builder.store(model.as_data(builder, value), place)


def _unbox(record: Record, instance: Any, c: Any) -> Any:
    number = c.pyapi.object_getattr_string(instance, "_address")
    address = c.pyapi.long_as_voidptr(number)
    c.pyapi.decref(number)
    return numba_api.NativeValue(address)


for _kind in Record, View:
    numba_api.register_model(_kind)(models.OpaqueModel)
numba_api.infer_getattr(_Attributes)
numba_api.unbox(Record)(_unbox)
imputils.lower_getattr_generic(Record)(_get)
imputils.lower_setattr_generic(Record)(_set)
