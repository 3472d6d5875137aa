"""The prior: a reward is a sum of effects, which come in families. For effect j of family g,

    reward = basis @ w,    w_j = scale_g u_j + boldness excess(v_j)

    scale_g = SCALE max(0, x_g + lift_g)       0 for a family that is absent
    excess(v) = the part of v beyond ±bar_j    0 but for the few effects that stand out
    boldness = BOLDNESS exp(y)

with u, v, x and y all standard normal. So the answers decide which kinds of effect there are, and
whether the reward is spread over everything or sits in a goal or a cliff.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array
from scipy.special import ndtri

from prefrl import Ints
from prefrl_active.events import Events

Singles: TypeAlias = NDArray[np.float32]  # twice as fast, and far finer than Monte Carlo error

SCALE = 0.7
BOLDNESS = 2.0


class Family(NamedTuple):
    """Effects of one kind."""

    effects: csr_array  # (events, effects) what each adds to the reward of each event
    presence: float  # the chance that the family is not absent
    standouts: float  # how many of its effects are expected to stand out


class Prior(NamedTuple):
    """All families, side by side. D counts effects and G families."""

    basis: "csr_array[np.float32]"  # (events, D)
    family: Ints  # (D,)
    lifts: Singles  # (G, 1)
    bars: Singles  # (D, 1)
    standouts: Singles  # (D, 1) the chance that each effect stands out


def new_prior(events: Events, continuing: bool) -> Prior:
    """The prior for a problem, in units in which an episode's return is of the order of 1."""
    families = _families(events, continuing)
    sizes = np.array([family.effects.shape[1] for family in families])
    chances = np.clip([family.standouts for family in families] / sizes, 1e-30, 0.2)
    return Prior(
        csr_array(sparse.hstack([family.effects for family in families])).astype(np.float32),
        np.repeat(np.arange(len(families)), sizes),
        ndtri([[family.presence] for family in families]).astype(np.float32),
        np.repeat(-ndtri(chances / 2), sizes)[:, None].astype(np.float32),
        np.repeat(chances, sizes)[:, None].astype(np.float32),
    )


def _families(events: Events, continuing: bool) -> list[Family]:
    cells, places = np.arange(events.cells), np.arange(events.states)
    state, action = cells // events.actions % events.states, cells % events.actions
    step = 1 / math.sqrt(np.sum(events.discount ** np.arange(events.horizon)))

    def each(rows: Ints, labels: Ints, size: float) -> csr_array:
        """An effect for each label."""
        shape = events.size, int(labels.max()) + 1
        return csr_array((np.full(len(rows), size), (rows, labels)), shape)

    def trend(rows: Ints, numbers: Ints) -> csr_array:
        """A slope and two ever smaller bends along the numbering."""
        position = 2 * numbers / max(int(numbers.max()), 1) - 1
        curves = np.zeros((events.size, 3))
        curves[rows] = np.polynomial.legendre.legvander(position, 3)[:, 1:] * [1.5, 0.75, 0.375]
        return csr_array(step * curves)

    families = [
        Family(each(cells, 0 * cells, step), 0.6, 0),  # a cost or gain at every step
        Family(each(cells, action, step), 0.5, 0.5),
        Family(each(cells, state, step), 0.5, 0.5),
        Family(each(cells, state * events.actions + action, step), 0.6, 1),
        Family(each(events.cells + places, places, step), 0.5, 0.5),
        Family(each(events.endings + places, places, 2.0), 0.6, 1),
        Family(trend(cells, action), 0.4, 0),
        Family(trend(cells, state), 0.4, 0),
        Family(trend(events.cells + places, places), 0.4, 0),
    ]
    if not continuing:
        families.append(Family(each(events.cutoffs + places, places, 1.0), 0.15, 0))
    if events.layers > 1:
        families.append(Family(each(cells, cells, step), 0.3, 0.5))
    return families


def excess(values: Singles, bars: Singles) -> Singles:
    """The part of each value that lies beyond ±bar."""
    return values - np.minimum(np.maximum(values, -bars), bars)
