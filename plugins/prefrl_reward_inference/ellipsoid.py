"""What comparisons have left unknown about a reward vector."""

import math

import numpy as np
from numpy.random import Generator

from prefrl import Floats


class Ellipsoid:
    """G = λI + Σ x x', kept as a square `root` M (d, d) of its inverse: M M' = G⁻¹.

    Adding an x costs O(d²), and rounding cannot make M M' indefinite (Potter's update).
    """

    def __init__(self, size: int, ridge: float) -> None:
        self.root: Floats = np.eye(size)
        self.root /= math.sqrt(ridge)

    def add(self, x: Floats) -> None:
        """G += x x'."""
        from scipy.linalg.blas import dger

        v = self._whiten(x)
        growth = 1 + float(v @ v)
        shrink = -1 / (growth + math.sqrt(growth))
        self.root = np.asarray(dger(shrink, v, self.root @ v, a=self.root.T, overwrite_a=1)).T

    def reset(self, matrix: Floats) -> None:
        """G = `matrix`."""
        from scipy.linalg import cholesky, solve_triangular

        self.root = np.ascontiguousarray(solve_triangular(cholesky(matrix), np.eye(len(matrix))))

    def variance(self, x: Floats) -> float:
        """x' G⁻¹ x."""
        v = self._whiten(x)
        return float(v @ v)

    def solve(self, b: Floats) -> Floats:
        """G⁻¹ b."""
        return self.root @ (b @ self.root)

    def draw(self, rng: Generator) -> Floats:
        """A draw from Normal(0, G⁻¹)."""
        return self.root @ rng.standard_normal(len(self.root))

    def _whiten(self, x: Floats) -> Floats:
        used = x.nonzero()[0]  # a trajectory visits few of the cells
        return x[used] @ self.root[used]
