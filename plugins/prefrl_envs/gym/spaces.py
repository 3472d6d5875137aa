"""Numbers the members of a discrete Gymnasium space from 0."""

import itertools
import math
from typing import Any

import attrs
import numpy as np
from gymnasium import spaces

from prefrl import InputError


@attrs.frozen
class Numbering:
    """A member is a row of whole numbers, the i-th being one of `sizes[i]` from `starts[i]`."""

    space: spaces.Space[Any]
    sizes: tuple[int, ...]
    starts: tuple[int, ...]
    single: bool

    @classmethod
    def of(cls, space: spaces.Space[Any], what: str) -> "Numbering":
        """The numbering of a space. `what` names its members in the refusal of other spaces."""
        sizes: Any
        starts: Any
        if isinstance(space, spaces.Discrete):
            sizes, starts = space.n, space.start
        elif isinstance(space, spaces.MultiDiscrete):
            sizes, starts = space.nvec, space.start
        elif isinstance(space, spaces.MultiBinary):
            sizes, starts = np.full(space.shape, 2), np.zeros(space.shape, dtype=int)
        elif isinstance(space, spaces.Box) and space.dtype.kind in "iu":
            sizes, starts = space.high.astype(object) - space.low + 1, space.low
        elif isinstance(space, spaces.Tuple) and (parts := _discrete_parts(space)):
            sizes, starts = [part.n for part in parts], [part.start for part in parts]
        else:
            raise InputError(
                f"{what} are a {type(space).__name__} space, but prefrl needs finitely many: "
                "Discrete, MultiDiscrete, MultiBinary, a Box of integers or a Tuple of Discrete. "
                "Wrap the environment to make them so, as gymnasium.wrappers."
                "DiscretizeObservation and DiscretizeAction do, and pass that object from Python."
            )
        rows = (tuple(np.ravel(row).tolist()) for row in (sizes, starts))
        return cls(space, next(rows), next(rows), isinstance(space, spaces.Discrete))

    @property
    def count(self) -> int:
        """How many members the space has."""
        return math.prod(self.sizes)

    def index(self, member: Any) -> int:
        """The number of a member, with the last part counting fastest."""
        if self.single:
            parts = (member,)
        else:
            parts = member if isinstance(member, tuple) else np.ravel(member).tolist()
        index = 0
        for part, size, start in zip(parts, self.sizes, self.starts, strict=True):
            if not start <= part < start + size or part != int(part):
                raise ValueError(f"{member!r} is outside the space {self.space}")
            index = index * size + int(part) - start
        return index

    def member(self, index: int) -> Any:
        """The inverse of `index`, in the form that the space holds."""
        if self.single:
            return index + self.starts[0]
        parts = np.add(np.unravel_index(index, self.sizes), self.starts)
        if isinstance(self.space, spaces.Tuple):
            return tuple(parts.tolist())
        return parts.astype(self.space.dtype).reshape(self.space.shape or ())

    def names(self) -> list[str]:
        """Each member as text, in order."""
        ranges = (range(at, at + n) for at, n in zip(self.starts, self.sizes, strict=True))
        return [str(row[0] if len(row) == 1 else row) for row in itertools.product(*ranges)]


def _discrete_parts(space: "spaces.Tuple[Any]") -> list["spaces.Discrete[Any]"]:
    parts = [part for part in space.spaces if isinstance(part, spaces.Discrete)]
    return parts if len(parts) == len(space.spaces) else []
