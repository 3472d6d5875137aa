"""Short names for array types. Docstrings give the axes: H steps, S states, A actions."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]


def flatten(observation: Any) -> NDArray[Any]:
    """An observation's numbers in one row. The parts of a dict go in the order of its keys."""
    if type(observation) is tuple and all(type(part) is int for part in observation):
        return np.array(observation)
    if isinstance(observation, Mapping):
        observation = tuple(observation[key] for key in sorted(observation))
    if isinstance(observation, tuple):
        return np.concatenate([flatten(part) for part in observation])
    return np.ravel(observation)


def joint_mask(mask: Any, sizes: Sequence[int] = ()) -> Bools:
    """(A,): the actions that a mask allows. For actions in parts of these `sizes`, it may hold the
    masks of the parts in turn."""
    flat = flatten(tuple(mask) if isinstance(mask, list) else mask).astype(bool)
    if len(sizes) < 2 or len(flat) != sum(sizes):
        return flat
    parts = np.split(flat, np.cumsum(sizes)[:-1])
    return np.ravel(functools.reduce(np.logical_and.outer, parts))


def unflatten(form: Any, row: NDArray[Any]) -> Any:
    """The inverse of `flatten`. `form` is the result with a text for each array in it, which has
    its type and its shape, such as "float32 2 3"."""
    if isinstance(form, str):
        kind, shape = _array_form(form)
        return np.array(row, dtype=kind).reshape(shape)[()]
    numbers = iter(row)

    def filled(part: Any) -> Any:
        if isinstance(part, Mapping):
            return {key: filled(part[key]) for key in sorted(part)}
        if not isinstance(part, str):
            return tuple(map(filled, part))
        kind, shape = _array_form(part)
        return np.fromiter(numbers, kind, math.prod(shape)).reshape(shape)[()]

    return filled(form)


@functools.cache
def _array_form(form: str) -> tuple[str, tuple[int, ...]]:
    kind, *sides = form.split()
    return kind, tuple(map(int, sides))


Singles: TypeAlias = NDArray[np.float32]  # twice as fast, and far finer than Monte Carlo error
