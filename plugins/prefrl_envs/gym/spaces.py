"""Gymnasium's spaces as prefrl sees them: numbered from 0 if finite, and otherwise flat."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, TypeAlias

import attrs
import numpy as np
from gymnasium import spaces

from prefrl import InputError, limits
from prefrl.toolkit import Finite

Space: TypeAlias = spaces.Space[Any]
SMALLEST_PICTURE = 7  # pixels on a side, as in MiniGrid. Anything smaller is a board.


def leaves(space: Space, name: str = "") -> Iterator[tuple[str, Any]]:
    """The spaces inside a Dict or Tuple, each with its key, in the order that `flatten` has."""
    if isinstance(space, spaces.Dict):
        for key in sorted(space.spaces):
            yield from leaves(space[key], f"{name}.{key}" if name else str(key))
    elif isinstance(space, spaces.Tuple):
        for at, part in enumerate(space.spaces):
            yield from leaves(part, f"{name}[{at}]")
    else:
        yield name, space


def keys_of(space: Any) -> list[Any]:
    """What indexes the parts of a Dict or Tuple, in the same order."""
    return sorted(space.spaces) if isinstance(space, spaces.Dict) else list(range(len(space)))


def part_names(space: Space) -> tuple[str, ...]:
    """A name for each number in a member of a Dict. Other spaces have none."""
    if not isinstance(space, spaces.Dict):
        return ()
    sized = ((name, math.prod(leaf.shape)) for name, leaf in leaves(space))
    return tuple(name if n == 1 else f"{name}[{at}]" for name, n in sized for at in range(n))


def form_of(space: Any) -> Any:
    """What `Labels.action_form` says of its members."""
    if isinstance(space, spaces.Dict):
        return {key: form_of(part) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map(form_of, space))
    return " ".join(map(str, (space.dtype, *space.shape)))


def require_numbers(space: Space, what: str) -> None:
    """Refuse pictures, text and the like. `what` names the members of the space."""
    for name, leaf in leaves(space):
        where = f"{what} {f'hold {name!r}, which is' if name else 'are'}"
        if _bounds(leaf) is None:
            raise InputError(
                f"{where} a {type(leaf).__name__} space, but prefrl needs a fixed count of "
                "numbers: Box, Discrete, MultiDiscrete, MultiBinary, or a Dict or Tuple of these. "
                "Wrap the environment to make them so, and pass that object from Python."
            )
        sides = [side for side in leaf.shape if side >= SMALLEST_PICTURE]
        if len(sides) >= 2 and (len(leaf.shape) > 2 or np.max(getattr(leaf, "high", 0)) == 255):
            raise InputError(
                f"{where} an image of shape {leaf.shape}. prefrl learns rewards and policies from "
                "a few meaningful numbers, and a few dozen answers cannot tell what matters among "
                "pixels. Observe positions, speeds and the like, or wrap the environment in "
                "gymnasium.wrappers.TransformObservation with an encoder of your own."
            )


def _bounds(leaf: Space) -> tuple[Any, Any] | None:
    """The least and the greatest value of each number."""
    if isinstance(leaf, spaces.Discrete):
        return int(leaf.start), int(leaf.start) + int(leaf.n) - 1
    if isinstance(leaf, spaces.MultiDiscrete):
        return leaf.start, leaf.start + (leaf.nvec - 1)
    if isinstance(leaf, spaces.MultiBinary):
        return np.zeros(leaf.shape, dtype=int), np.ones(leaf.shape, dtype=int)
    return (leaf.low, leaf.high) if isinstance(leaf, spaces.Box) else None


def _rows(space: Space) -> tuple[list[Any], list[Any]]:
    """`_bounds` of all leaves, as Python's numbers, which cannot overflow."""
    low, high = zip(*(_bounds(leaf) or () for _, leaf in leaves(space)), strict=True)
    return (
        [bound for part in low for bound in np.ravel(part).tolist()],
        [bound for part in high for bound in np.ravel(part).tolist()],
    )


def whole(space: Space) -> list[bool]:
    """For each leaf, whether it holds whole numbers."""
    return [leaf.dtype.kind in "biu" for _, leaf in leaves(space)]


def flat_box(space: Space, dtype: Any = np.float64) -> spaces.Box:
    """The Box of one axis in which the flattened members lie."""
    low, high = (np.array(row, dtype=dtype) for row in _rows(space))
    limits.require_at_most(len(low), limits.OBSERVATION, "numbers in an observation or action")
    return spaces.Box(low, high, dtype=dtype)


@attrs.frozen
class Numbering(Finite):
    """A Gymnasium space whose leaves are all `whole`."""

    space: Space = attrs.field(kw_only=True)

    @classmethod
    def of(cls, space: Space) -> "Numbering":
        """The numbering of its members."""
        low, high = _rows(space)
        sizes = tuple(int(top) - int(least) + 1 for least, top in zip(low, high, strict=True))
        form = None if isinstance(space, spaces.Discrete) else form_of(space)
        return cls(sizes, tuple(map(int, low)), form, space=space)

    def encode(self, member: Any) -> int:
        try:
            return Finite.encode(self, member)
        except InputError:  # which is the environment's fault, and not the user's
            raise ValueError(f"{member!r} is outside the space {self.space}") from None

    def written(self) -> list[str]:
        """Each member as text, in order."""
        ranges = (range(at, at + n) for at, n in zip(self.starts, self.sizes, strict=True))
        rows = itertools.product(*ranges)
        if keys := part_names(self.space):
            return [", ".join(map("{} {}".format, keys, row)) for row in rows]
        return [str(row[0] if len(row) == 1 else row) for row in rows]

    def parts(self) -> list[Any]:
        """For each part, its value in each member."""
        return list(np.indices(self.sizes).reshape(len(self.sizes), -1) + np.c_[list(self.starts)])
