"""The prior: a reward is a sum of effects, which come in families. For effect j of family g,

    reward = basis @ w,    w_j = scale_g u_j + Σ outlier_scale sinh(v) over the slots that hold j

    scale_g = SCALE max(0, x_g + lift_g)       0 for a family that is absent
    outlier_scale = OUTLIER_SCALE exp(y)

with u, v, x and y all standard normal. Each of a few slots is empty, or holds an effect that stands
out. So the answers decide which kinds of effect there are, and whether the reward is spread over
everything or sits in a goal or a cliff. Where an effect's sign is known, u_j is folded to it.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array
from scipy.special import ndtri

from prefrl import Floats, Ints, Singles
from prefrl.toolkit import FeatureMap

SCALE = 0.7
OUTLIER_SCALE = 0.7
OUTCOMES = "outcomes"  # the name of the families that weigh the problem's own outcomes
RARITY = 0.04  # what being in reserve multiplies a family's presence and outliers by
COMMONEST = 0.2  # no effect is expected to stand out more often, however small its family


class Family(NamedTuple):
    """Effects of one kind, in units in which they move a side's return by about 1 together."""

    name: str  # families of one name are reported together
    effects: csr_array  # (features, effects) what each adds to the weight of each feature
    presence: float  # the chance that the family is not absent
    outliers: float = 0.0  # how many of its effects are expected to stand out
    signs: Ints | None = None  # (effects,) -1 or 1 where the sign is known, and otherwise 0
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


def with_outcomes(features: FeatureMap, totals: Floats, others: Sequence[Family]) -> list[Family]:
    """A weight for each of the problem's outcomes, if it has any, with the `others` in reserve.

    `totals` (N, K) are those of varied sides. An outcome's unit is its spread among them.
    """
    if not (count := len(features.labels.outcomes)):
        return list(others)
    spread, signs = totals.std(axis=0), np.array(features.labels.signs)
    level = np.abs(totals).max(axis=0)
    unit = np.where(spread > 1e-6 * level, spread, np.where(level > 0, level, 1))
    rows = features.blocks["outcomes"].start + np.arange(count)
    sizes = 1 / (unit * math.sqrt(count))
    effects = csr_array((sizes, (rows, np.arange(count))), (features.size, count))
    return [
        Family(OUTCOMES, effects, 1 - 1e-7, signs=signs),
        # One outcome may dwarf the rest, or go against the sign that it was given.
        Family(OUTCOMES, 4 * effects, 0.1, 1, reserve=True),
        *(family._replace(reserve=True) for family in others),
    ]
