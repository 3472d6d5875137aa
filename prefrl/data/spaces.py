"""What a state or an action can be, and the translation between a user's terms and prefrl's.

Inside prefrl, a member of a finite space is a number from 0, and one of a real space is a row of
floats. `encode` takes a user's own member there, and `decode` takes it back.
"""

import math
from typing import Any, ClassVar, TypeAlias

import attrs
import numpy as np

from prefrl.base.arrays import Floats, flatten, unflatten
from prefrl.base.errors import InputError, suggest


@attrs.frozen
class Finite:
    """A member is a row of whole numbers, the i-th being one of `sizes[i]` from `starts[i]`.

    Members are numbered with the last part counting fastest. `form` is as for `unflatten`, and
    None for a plain number. `what` is a member's name in a message.
    """

    sizes: tuple[int, ...]
    starts: tuple[int, ...]
    form: Any = None
    names: tuple[str, ...] = attrs.field(default=(), repr=False)
    what: str = "member"

    finite: ClassVar[bool] = True

    @property
    def size(self) -> int:
        """How many members there are."""
        return math.prod(self.sizes)

    def encode(self, member: Any) -> int:
        """The number of a member, which may also be given by its name."""
        if isinstance(member, str):
            return self._named(member)
        parts = [member] if type(member) is int else flatten(member).tolist()
        index = 0
        try:
            for part, size, start in zip(parts, self.sizes, self.starts, strict=True):
                if not start <= part < start + size or part != int(part):
                    raise ValueError
                index = index * size + int(part) - start
        except (TypeError, ValueError):
            article = "an" if self.what[0] in "aeiou" else "a"
            raise InputError(f"{member!r} is not {article} {self.what} of this problem.") from None
        return index

    def decode(self, index: int) -> Any:
        """The member that has this number."""
        if self.form is None and len(self.sizes) == 1:
            return index + self.starts[0]
        parts = np.add(np.unravel_index(index, self.sizes), self.starts)
        return parts if self.form is None else unflatten(self.form, parts)

    def _named(self, name: str) -> int:
        names = self.names or tuple(str(at + self.starts[0]) for at in range(self.size))
        if name not in names:
            raise InputError(f"Unknown {self.what} {name!r}. {suggest(name, names)}")
        return names.index(name)


@attrs.frozen(eq=False)
class Real:
    """A member has a float from `low` to `high` in each place. `form` is as for `unflatten`."""

    low: Floats
    high: Floats
    form: Any = None

    finite: ClassVar[bool] = False

    @classmethod
    def unbounded(cls, size: int, form: Any = None) -> "Real":
        """All rows of so many floats."""
        return cls(np.full(size, -np.inf), np.full(size, np.inf), form)

    @property
    def size(self) -> int:
        """How many numbers a member has."""
        return len(self.low)

    def encode(self, member: Any) -> Floats:
        """An observation's numbers in one row."""
        row = flatten(member)
        if row.shape != self.low.shape or row.dtype.kind not in "biuf":
            raise InputError(f"An observation has {self.size} numbers, and {member!r} does not.")
        if not np.isfinite(row).all():
            raise InputError(f"An observation has finite numbers, and {member!r} does not.")
        return row.astype(float)

    def decode(self, row: Floats) -> Any:
        """The member that has these numbers."""
        return row if self.form is None else unflatten(self.form, row)

    def clip(self, rows: Any) -> Floats:
        """The nearest members."""
        return np.asarray(np.minimum(np.maximum(rows, self.low), self.high))


Space: TypeAlias = Finite | Real


def require_step(step: Any) -> None:
    """Refuse anything but a whole number from 0."""
    if not isinstance(step, int | np.integer) or step < 0:
        raise InputError(f"Steps are whole numbers that count from 0, and {step!r} is not one.")
