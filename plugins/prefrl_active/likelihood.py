"""How a rater answers when the first side leads by f.

    perceived = f + logistic noise        a tie if |perceived| < margin × noise

Now and then the rater lapses, and answers at random. Noise, margin and lapse are inferred along
with the reward, so the reward's unit does not matter.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from prefrl import Bools, Singles

FLOOR = 0.02  # of the noise, as a sampler cannot follow a likelihood with a sheer edge


class Raters(NamedTuple):
    """Possible raters. The last axis runs over the draws."""

    noise: Singles
    margin: Singles
    lapse: Singles

    @classmethod
    def from_normals(cls, normals: Singles) -> "Raters":
        """The prior, as a function of standard normals (3, ...).

        Half of all raters lapse less than once in 30 answers, and one in 20 lapses mostly.
        """
        return cls(
            FLOOR + 0.25 * np.exp(1.5 * normals[0]),
            np.minimum(0.3 * np.exp(2 * normals[1]), 3),
            expit(1.2 * normals[2] - 3.4 + np.maximum(normals[2] - 0.5, 0) ** 2),
        )

    def slips(self) -> tuple[Singles, Singles]:
        """The chance of a lapse that names a given side, and of one that calls a tie.

        A rater who seldom calls equal sides a tie seldom does so by a lapse.
        """
        tied = np.minimum(np.tanh(self.margin / 2), 1 / 3)
        return self.lapse * (1 - tied) / 2, self.lapse * tied

    def reliability(self) -> Singles:
        """How much more often a side that leads by 1 is chosen than the other, ties aside."""
        return np.asarray((1 - self.lapse) * np.tanh(0.5 / self.noise))


class Likelihood:
    """N answers as M raters would give them. Each is a win for the first side, or one of `ties`.

    The raters' traits are (M,), or (N, M) if the answers come from several people. Each answer was
    given `counts` (N, 1) times.
    """

    def __init__(self, ties: Bools, raters: Raters, counts: Singles | float = 1.0) -> None:
        self._counts = counts
        # An answer puts the perceived lead in an interval, and σ(x) = (1 + tanh(x / 2)) / 2.
        half, (named, tied) = raters.margin / 2, raters.slips()
        self._low = np.where(ties[:, None], -half, half)
        self._high = np.where(ties[:, None], half, np.inf) if ties.any() else None
        self._sharpness = 0.5 / raters.noise
        self._slip = np.where(ties[:, None], tied, named) + 1e-20
        self._care = (1 - raters.lapse) / 2

    def chances(self, leads: Singles) -> Singles:
        """Each answer's chance given `leads` (N, M)."""
        above, beyond = self._edges(leads)
        return np.asarray(self._slip + self._care * (above - beyond))

    def logs(self, leads: Singles) -> Singles:
        """The log likelihood of each answer."""
        return np.asarray(self._counts * np.log(self.chances(leads)))

    def slopes(self, leads: Singles) -> Singles:
        """The derivatives of `logs`."""
        above, beyond = self._edges(leads)
        between = self._care * (above - beyond)
        slopes = between / (self._slip + between) * (above + beyond) * -self._sharpness
        return np.asarray(self._counts * slopes)

    def _edges(self, leads: Singles) -> tuple[Singles, Singles | float]:
        felt = leads * self._sharpness
        return np.tanh(felt - self._low), -1.0 if self._high is None else np.tanh(felt - self._high)
