"""Compiles functions on their first call. Importing this module does not import numba."""

import contextvars
import functools
import operator
import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


# If set, it is given each function that Python calls, and says what to run. See `interpreting`.
interceptor = contextvars.ContextVar[Callable[["Compiled"], Any] | None](
    "interceptor", default=None
)


class Compiled:
    """A function that numba compiles when Python or other compiled code first calls it."""

    def __init__(self, function: Callable[..., Any], inline: bool, signature: Any = None) -> None:
        functools.update_wrapper(self, function)
        self.plain = function
        self._inline = inline
        self._signature = signature

    @functools.cached_property
    def dispatcher(self) -> Any:
        """numba's own object for the function."""
        from prefrl.engine.compiler import dispatcher

        return dispatcher(self.plain, self._inline, self._signature)

    @functools.cached_property
    def _callee(self) -> Any:
        """The same for compiled callers, without the code that unpacks Python's arguments."""
        from prefrl.engine.compiler import dispatcher

        return dispatcher(self.plain, self._inline, None, from_python=False)

    @property
    def _numba_type_(self) -> Any:
        return self._callee._numba_type_

    @property
    def __call__(self) -> Any:
        intercept = interceptor.get()
        return intercept(self) if intercept else self.dispatcher

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.plain, self._inline, self._signature)


class Native(Compiled):
    """A function of the engine. With one signature, numba's search for the right one can be
    skipped, and its checks with it: the caller must pass arrays of the stated type."""

    @property
    def _numba_type_(self) -> Any:
        return self.dispatcher._numba_type_

    @functools.cached_property
    def compiled(self) -> Any:
        """numba's result for that signature."""
        (compiled,) = self.dispatcher.overloads.values()
        return compiled

    # A method would put a Python frame into every call, which costs as much as a short call.
    __call__: Any = property(operator.attrgetter("compiled.entry_point"))


def _plain() -> bool:
    return any(
        os.getenv(name, "0") not in ("", "0") for name in ("PREFRL_PLAIN", "NUMBA_DISABLE_JIT")
    )


def jit(function: Function) -> Function:
    """Compile `function` with numba, with bounds checks, and keep the result on disk.

    With the environment variable `PREFRL_PLAIN=1` it stays plain Python, for debuggers and
    coverage, and gives the same results.
    """
    return function if _plain() else cast(Function, Compiled(function, inline=False))


def inline(function: Function) -> Function:
    """Like `jit`, for a small helper in a hot loop, which is merged into its callers.

    It may create no array and may return only numbers. In exchange, passing it arrays is free.
    """
    return function if _plain() else cast(Function, Compiled(function, inline=True))


def native(signature: Any, *, inline: bool = True) -> Callable[[Function], Function]:
    """For the engine's own functions, which have one signature and are always compiled."""

    def decorate(function: Function) -> Function:
        return cast(Function, Native(function, inline, signature))

    return decorate
