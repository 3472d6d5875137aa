"""How a rater answers when the first side leads by f.

    perceived = f + logistic noise        a tie if |perceived| < margin × noise

Now and then the rater lapses, and says first, second or tie at random. Noise, margin and lapse
are inferred along with the reward, so the reward's unit does not matter.
"""

from typing import NamedTuple

import numpy as np

from prefrl import Bools
from prefrl_active.prior import Singles


class Raters(NamedTuple):
    """M possible raters."""

    noise: Singles
    margin: Singles
    lapse: Singles

    @classmethod
    def from_normals(cls, normals: Singles) -> "Raters":
        """The prior, as a function of standard normals (3, M).

        The noise has a floor, as a sampler cannot follow a likelihood with a sheer edge.
        """
        return cls(
            0.02 + 0.25 * np.exp(1.5 * normals[0]),
            np.minimum(0.3 * np.exp(2 * normals[1]), 3),
            0.5 / (1 + np.exp(2.5 - 1.2 * normals[2])),
        )


class Likelihood:
    """N answers as M raters would give them. Each is a win for the first side, or one of `ties`."""

    def __init__(self, ties: Bools, raters: Raters) -> None:
        # An answer puts the perceived lead in an interval, and σ(x) = (1 + tanh(x / 2)) / 2.
        half = raters.margin / 2
        self._low = np.where(ties[:, None], -half, half)
        self._high = np.where(ties[:, None], half, np.inf)
        self._sharpness = 0.5 / raters.noise
        self._slip, self._care = raters.lapse / 3, (1 - raters.lapse) / 2

    def __call__(self, leads: Singles) -> tuple[Singles, Singles]:
        """Each answer's chance given `leads` (N, M), and the slope of its logarithm."""
        felt = leads * self._sharpness
        above, beyond = np.tanh(felt - self._low), np.tanh(felt - self._high)
        between = self._care * (above - beyond)
        chances = self._slip + between
        return chances, between / chances * (above + beyond) * -self._sharpness
