"""The prior: a reward is a sum of effects, which come in families. For effect j of family g,

    reward = basis @ w,    w_j = scale_g u_j + Σ outlier_scale sinh(v) over the slots that hold j

    scale_g = SCALE max(0, x_g + lift_g)       0 for a family that is absent
    outlier_scale = OUTLIER_SCALE exp(y)

with u, v, x and y all standard normal. Each of a few slots is empty, or holds an effect that stands
out. So the answers decide which kinds of effect there are, and whether the reward is spread over
everything or sits in a goal or a cliff. Where an effect's sign is known, u_j is folded to it. Where
its size was stated, u_j gives way to a log-normal with heavy tails, which answers can overrule.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array
from scipy.special import ndtri

from prefrl import Floats, Ints, Singles

SCALE = 0.7
OUTLIER_SCALE = 0.7
OUTCOMES = "outcomes"  # the name of the families that weigh the problem's own outcomes
BENDS = "bends"  # and of those that are nonlinear in them
TAIL_FROM, TAIL = (
    2.0,
    4.0,
)  # beyond so many deviations, the logarithm of a stated size has this slope
RARITY = 0.04  # what being in reserve multiplies a family's presence and outliers by
COMMONEST = 0.2  # no effect is expected to stand out more often, however small its family


class Family(NamedTuple):
    """Effects of one kind, in units in which they move a side's return by about 1 together."""

    name: str  # families of one name are reported together
    effects: csr_array  # (features, effects) what each adds to the weight of each feature
    presence: float  # the chance that the family is not absent
    outliers: float = 0.0  # how many of its effects are expected to stand out
    signs: Ints | None = None  # (effects,) -1 or 1 where the sign is known, and otherwise 0
    # (effects,) where a size was stated, 90% of it lies within exp(±width). Otherwise NaN.
    widths: Floats | None = None
    reserve: bool = False  # all but left out, until the others fail to explain the answers
    describe: Callable[[int], str] | None = None  # an effect in words


class Prior(NamedTuple):
    """All families, side by side. D counts effects and G families."""

    families: Sequence[Family]
    basis: "csr_array[np.float32]"  # (features, D)
    family: Ints  # (D,)
    lifts: Singles  # (G, 1)
    outliers: Floats  # (D,) how many slots are expected to hold each effect
    slots: int

    @classmethod
    def of(cls, families: Sequence[Family]) -> "Prior":
        sizes = np.array([family.effects.shape[1] for family in families])
        rarity = np.where([family.reserve for family in families], RARITY, 1)
        each = np.clip([family.outliers for family in families] / sizes, 1e-30, COMMONEST) * rarity
        return cls(
            families,
            csr_array(sparse.hstack([family.effects for family in families])).astype(np.float32),
            np.repeat(np.arange(len(families)), sizes),
            ndtri(rarity * [family.presence for family in families])[:, None].astype(np.float32),
            np.repeat(each, sizes),
            math.ceil(2 + 2 * each @ sizes),  # room for well over the expected number
        )


def stated_sizes(u: Singles, widths: Singles) -> tuple[Singles, Singles]:
    """The sizes that standard normals stand for where a size was stated, and their derivatives."""
    beyond, slope = u - np.clip(u, -TAIL_FROM, TAIL_FROM), widths / 1.645
    sizes = np.exp(slope * u + TAIL * beyond)
    return sizes, sizes * (slope + np.float32(TAIL) * (beyond != 0))
