"""The prior: a reward is a sum of effects, which come in families.

    reward = basis @ w,    w_j ~ N(0, unit_j² (scale_g + standout_j))    for effect j of family g

A family is either absent or has a log-normal variance, so the answers decide which kinds of
effect there are. Apart from that, a few single effects stand out, such as a goal or a cliff.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from prefrl import Floats, Ints
from prefrl_active.events import Events
from prefrl_active.tune import T


class Family(NamedTuple):
    """Effects of one kind."""

    effects: csr_array  # (events, effects) what each adds to the reward of each event
    presence: float  # the chance that the family is not absent
    standouts: float  # how many of its effects are expected to stand out


class Prior(NamedTuple):
    """All families, side by side. D counts effects and G families."""

    basis: csr_array  # (events, D)
    family: Ints  # (D,)
    presence: Floats  # (G,)
    standout: Floats  # (D,) the chance that an effect stands out


def new_prior(events: Events, continuing: bool) -> Prior:
    """The prior for a problem, in units in which a whole episode's return is about 1."""
    states, actions = events.states, events.actions
    cells, places = np.arange(events.cells), np.arange(states)
    state, action = cells // actions % states, cells % actions
    steps = float(np.sum(events.discount ** np.arange(events.horizon)))
    unit = T("unit", 1.0) / math.sqrt(steps)

    def each(rows: Ints, labels: Ints, size: float) -> csr_array:
        """An effect for each label."""
        shape = events.size, int(labels.max()) + 1
        return csr_array((np.full(len(rows), size), (rows, labels)), shape)

    def trend(rows: Ints, numbers: Ints) -> csr_array:
        """A slope and two ever smaller bends along the numbering."""
        position = 2 * numbers / max(int(numbers.max()), 1) - 1
        curves = np.zeros((events.size, 3))
        curves[rows] = np.polynomial.legendre.legvander(position, 3)[:, 1:] * [1.5, 0.75, 0.375]
        return csr_array(unit * curves)

    p, k = T("p", 0.5), T("k", 0.5)
    families = [
        Family(each(cells, 0 * cells, unit), T("pstep", 0.6), 0),
        Family(each(cells, action, unit), p, k),
        Family(each(cells, state, unit), p, k),
        Family(each(cells, state * actions + action, unit), T("ppair", 0.5), 2 * k),
        Family(each(events.cells + places, places, unit), p, k),
        Family(each(events.endings + places, places, T("end", 2.0)), 0.6, 2 * k),
        Family(trend(cells, action), T("pt", 0.4), 0),
        Family(trend(cells, state), T("pt", 0.4), 0),
        Family(trend(events.cells + places, places), T("pt", 0.4), 0),
    ]
    if not continuing:
        families.append(Family(each(events.cutoffs + places, places, 1.0), T("pcut", 0.15), 0))
    if events.layers > 1:
        families.append(Family(each(cells, cells, unit), 0.3, k))

    sizes = np.array([family.effects.shape[1] for family in families])
    chances = np.minimum([family.standouts for family in families] / sizes, 0.2)
    return Prior(
        csr_array(sparse.hstack([family.effects for family in families])),
        np.repeat(np.arange(len(families)), sizes),
        np.array([family.presence for family in families]),
        np.repeat(chances, sizes),
    )
