"""The answers as a regression, in as few coordinates as they need.

A family may have thousands of effects, but N answers bear on at most N combinations of them. As the
effects are independent normals, so are their coordinates along any orthonormal axes. So the sampler
moves only the coordinates along axes that span the answers, and the rest stay as in the prior.
"""

import numpy as np

from prefrl import Floats, Singles
from prefrl_active.prior import Prior

NEGLIGIBLE = 1e-5  # of a row's length: what is left of it by rounding, beside the axes so far


class Span:
    """Orthonormal `axes` (r, d) among the d `effects` of one family that answers bear on."""

    def __init__(self, effects: np.ndarray) -> None:
        self.effects, self.axes = effects, np.eye(len(effects))

    def take(self, row: Floats, touched: np.ndarray) -> Floats:
        """The coordinates of `row` (D,), with one more axis if it needs one."""
        if len(fresh := np.setdiff1d(touched, self.effects, assume_unique=True)):
            self.effects = np.append(self.effects, fresh)
            self.axes = np.hstack([self.axes, np.zeros((len(self.axes), len(fresh)))])
        part = row[self.effects]
        rest = part - self.axes @ part @ self.axes
        if (length := np.linalg.norm(rest)) > NEGLIGIBLE * np.linalg.norm(part):
            self.axes = np.vstack([self.axes, rest / length])
        return np.asarray(self.axes @ part)


class Design:
    """The winner's lead in each of N answers is `spread @ coordinates`, plus the outliers' share.

    `family` (r,) says whose each coordinate is. An effect with a sign is a coordinate of its own.
    """

    def __init__(self, prior: Prior) -> None:
        self._prior = prior
        signed = [np.flatnonzero(prior.family == g) for g in range(len(prior.families))]
        signs = [family.signs for family in prior.families]
        self.spans = [Span(e[:0] if s is None else e) for e, s in zip(signed, signs, strict=True)]
        self.family = np.repeat(np.arange(len(signs)), [len(span.axes) for span in self.spans])
        self.signs = np.concatenate([[], *(s for s in signs if s is not None)], dtype=np.float32)
        widths = [
            np.full(len(f.signs), np.nan) if f.widths is None else f.widths
            for f in prior.families
            if f.signs is not None
        ]
        self.widths = np.concatenate([[], *widths], dtype=np.float32)
        self.stated = np.flatnonzero(np.isfinite(self.widths))
        self.spread = np.zeros((0, len(self.family)), np.float32)  # (N, r)
        self.judged = np.zeros(0, dtype=np.int64)  # (d,) the effects that answers bear on
        # Each effect's column in `leads`. Column 0 is zeros, for the others and for an empty slot.
        self.columns = np.zeros(len(prior.family) + 1, dtype=np.int64)
        self.leads: Singles = np.zeros((0, 1), np.float32)  # (N, 1 + d)

    def add(self, row: Floats) -> int:
        """Append an answer whose effects differ by `row` (D,). Returns how many axes are new."""
        touched, before = np.flatnonzero(row), len(self.family)
        fresh = touched[self.columns[touched] == 0]
        self.columns[fresh] = 1 + len(self.judged) + np.arange(len(fresh))
        self.judged = np.append(self.judged, fresh)
        self.leads = _stack(self.leads, np.append(0, row[self.judged]))

        owners, coordinates = self._prior.family[touched], np.zeros(before + len(self.spans))
        for family in np.unique(owners):
            span = self.spans[family]
            axes, found = len(span.axes), span.take(row, touched[owners == family])
            self.family = np.append(self.family, np.full(len(found) - axes, family))
            coordinates[np.flatnonzero(self.family == family)] = found
        self.spread = _stack(self.spread, coordinates[: len(self.family)])
        return len(self.family) - before


def _stack(matrix: Singles, row: Floats) -> Singles:
    """`matrix` with a further row, which may be longer."""
    grown = np.zeros((len(matrix) + 1, len(row)), np.float32)
    grown[:-1, : matrix.shape[1]], grown[-1] = matrix, row
    return grown
