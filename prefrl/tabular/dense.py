"""Lists the transitions held in numpy and scipy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from prefrl.base.errors import InputError

Columns = tuple[NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any] | None]


def list_transitions(
    transitions: Any, rewards: Any, order: str | None, name: str = "rewards"
) -> tuple[Columns, int, int]:
    """The columns state, action, next state, probability and reward, then S and A."""
    matrix, shape = _flatten(transitions, "transitions")
    first, second, states = shape
    order = _order(shape, order)
    actions = second if order == "sas" else first
    entries = matrix.tocoo()
    outer, inner = np.divmod(entries.row.astype(np.int64), second)
    state, action = (outer, inner) if order == "sas" else (inner, outer)

    if rewards is None:
        paid = None
    elif _is_three_dimensional(rewards):
        table, reward_shape = _flatten(rewards, name)
        if reward_shape != shape:
            raise InputError(f"{name} has shape {reward_shape}, but transitions has {shape}.")
        paid = table[entries.row, entries.col]
    else:
        table = _mean_rewards(name, rewards, states, actions, shape)
        paid = table[state] if table.ndim == 1 else table[state, action]
    return (state, action, entries.col, entries.data, paid), states, actions


def _mean_rewards(
    name: str, rewards: Any, states: int, actions: int, shape: tuple[int, ...]
) -> NDArray[Any]:
    """Rewards of shape (S,) or (S, A). A sparse matrix is checked before it is filled in."""
    expected = f"Expected numbers of shape ({states},), ({states}, {actions}) or {shape}."
    try:
        table = rewards if hasattr(rewards, "toarray") else np.asarray(rewards)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length. {expected}") from None
    if table.shape not in ((states,), (states, actions)) or table.dtype.kind not in "biuf":
        raise InputError(f"{name} has shape {table.shape} and type {table.dtype}. {expected}")
    return np.asarray(table.toarray() if hasattr(table, "toarray") else table)


def _is_three_dimensional(array: Any) -> bool:
    if not isinstance(array, list | tuple) and getattr(array, "dtype", None) != np.dtype(object):
        return getattr(array, "ndim", 0) == 3
    try:
        return np.ndim(array[0]) == 2
    except (ValueError, IndexError):  # ragged, or empty
        return False


def _flatten(array: Any, name: str) -> tuple[Any, tuple[int, int, int]]:
    """A three-dimensional array as a sparse matrix with its first two axes merged."""
    from scipy import sparse

    def matrix(block: Any) -> Any:
        block = block if sparse.issparse(block) else np.asarray(block)
        if block.ndim != 2 or block.dtype.kind not in "biufO":
            raise ValueError(f"it holds {block.dtype} of shape {block.shape}")
        return sparse.csr_array(block.astype(float, copy=False), copy=True)

    try:
        if not _is_three_dimensional(array):
            raise ValueError(f"its shape is {np.shape(array)}")
        if getattr(array, "ndim", 0) == 3:
            first, second, third = array.shape
            flat = matrix(array.reshape(first * second, third))
        else:
            blocks = [matrix(block) for block in array]
            if len({block.shape for block in blocks}) > 1:
                raise ValueError("its matrices differ in shape")
            first, (second, third) = len(blocks), blocks[0].shape
            flat = sparse.csr_array(sparse.vstack(blocks))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must be a three-dimensional array of numbers or a list of matrices: {error}."
        ) from None
    flat.eliminate_zeros()
    return flat, (first, second, third)


def _order(shape: tuple[int, int, int], order: str | None) -> str:
    first, second, states = shape
    fits = [name for name, size in (("sas", first), ("ass", second)) if size == states]
    meaning = "'sas' is (state, action, next state) and 'ass' is (action, state, next state)"
    if order is None and len(fits) == 2 and states > 1:
        raise InputError(
            f"transitions has shape {shape}, so states and actions cannot be told apart. "
            f"Give the order: {meaning}."
        )
    if order not in (None, "sas", "ass"):
        raise InputError(f"The order cannot be {order!r}: {meaning}.")
    if not fits or (order is not None and order not in fits):
        which = "fits neither order" if order is None else f"does not fit the order {order!r}"
        raise InputError(f"transitions has shape {shape}, which {which}: {meaning}.")
    return order or fits[0]
