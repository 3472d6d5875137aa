"""An additive reward, fitted to comparisons by logistic regression. For Python, not for `jit`.

    φ(τ)   the discounted `Features` of a trajectory, so that a return is φ(τ)·θ
    x      φ(first) - φ(second); the first side wins with probability 1 / (1 + exp(-x·θ))

Comparisons fix θ only up to terms that cancel between trajectories, so judge it by differences
in return and not entry by entry.
"""

import array
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from prefrl.base.arrays import Floats, Ints
from prefrl.data.trajectories import Answer
from prefrl.engine.jit import inline, jit
from prefrl.models.features import Features
from prefrl.models.reward_model import RewardModel
from prefrl.protocols.world import World

SHARES = {Answer.FIRST: 1.0, Answer.SECOND: 0.0, Answer.TIE: 0.5}
NEWTON_STEPS = 200


class _Rows(NamedTuple):
    """The distinct x as compressed sparse rows, with the answers that each has had."""

    offsets: Ints
    columns: Ints
    values: Floats
    wins: Floats
    totals: Floats


class RewardFit:
    """Answers, and the θ that minimises their logistic loss plus `ridge` |θ|² / 2.

    The penalty keeps θ finite when the answers separate perfectly. A tie is half a win for each
    side, and a skip is dropped. Comparisons with the same x share one sparse row. It starts from
    `world.earlier_comparisons()`.
    """

    def __init__(self, world: World, ridge: float = 1.0, features: Features | None = None) -> None:
        if not ridge > 0:
            raise ValueError(f"ridge must be above 0, not {ridge}")
        self.features = features = features or Features(world)
        self.ridge = float(ridge)
        self.answers = 0  # how many have been kept
        self._solved: tuple[tuple[int, bytes], Floats] | None = None
        self._row_of: dict[bytes, int] = {}
        self._offsets, self._columns = array.array("q", [0]), array.array("q")
        self._values, self._wins, self._totals = (array.array("d") for _ in range(3))
        for told in world.earlier_comparisons():
            for other in told.second, *told.others:
                self.add(features.mean(told.first) - features.mean(other), told.answer, told.count)

    def add(self, x: Floats, answer: Answer, count: int = 1) -> None:
        """Record that the comparison `x` (d,) got `answer`, `count` times."""
        columns = x.nonzero()[0]
        if answer == Answer.SKIP or not len(columns):
            return
        where, values = columns.astype(np.int64).tobytes(), x[columns].astype(float).tobytes()
        row = self._row_of.setdefault(where + values, len(self._wins))
        if row == len(self._wins):
            self._columns.frombytes(where)
            self._values.frombytes(values)
            self._offsets.append(len(self._columns))
            self._wins.append(0.0)
            self._totals.append(0.0)
        self._wins[row] += SHARES[answer] * count
        self._totals[row] += count
        self.answers += count

    def tallies(self) -> Iterator[tuple[Floats, float, float]]:
        """Each distinct x (d,), with the first side's wins and the number of answers."""
        for row, (wins, total) in enumerate(zip(self._wins, self._totals, strict=True)):
            span = slice(self._offsets[row], self._offsets[row + 1])
            x = np.zeros(self.features.size)
            x[self._columns[span]] = self._values[span]
            yield x, wins, total

    def solve(self, start: Floats | None = None) -> Floats:
        """θ (d,). It changes nothing. An earlier fit as `start` saves time."""
        theta = np.zeros(self.features.size) if start is None else np.array(start, dtype=float)
        asked = self.answers, theta.tobytes()  # a policy and a reward model want the same fit
        if self._solved is None or self._solved[0] != asked:
            _minimise(self._rows(), self.ridge, theta)
            self._solved = asked, theta
        return self._solved[1].copy()

    def hessian(self, theta: Floats) -> Floats:
        """(d, d): the curvature at `theta`, which is the precision of Laplace's approximation."""
        from scipy.sparse import csr_array

        rows, size = self._rows(), self.features.size
        x = csr_array((rows.values, rows.columns, rows.offsets), shape=(len(rows.wins), size))
        odds = np.exp(-np.abs(np.asarray(x @ theta)))
        curvature = rows.totals * odds / (1 + odds) ** 2
        hessian: Floats = (x.T @ x.multiply(curvature[:, None])).toarray()
        hessian[np.diag_indices(size)] += self.ridge
        return hessian

    def model(self, start: Floats | None = None) -> RewardModel:
        """The fit as a reward model, for `world.believe`. It changes nothing."""
        return RewardModel(self.features, self.solve(start))

    def _rows(self) -> _Rows:
        stores = self._offsets, self._columns, self._values, self._wins, self._totals
        offsets, columns, values, wins, totals = (np.array(store) for store in stores)
        return _Rows(offsets.view(np.int64), columns.view(np.int64), values, wins, totals)


@jit
def _minimise(rows: _Rows, ridge: float, theta: Floats) -> None:
    """Newton's method with step halving, in place. It never forms a d × d matrix."""
    work, curvature = np.zeros((7, len(theta))), np.zeros(len(rows.wins))
    gradient, step, trial = work[0], work[1], work[2]
    loss = _loss(rows, ridge, theta, gradient, curvature)
    for _ in range(NEWTON_STEPS):
        _newton_step(rows, ridge, curvature, gradient, step, work[3:])
        promise, length = _dot(gradient, step), 1.0
        while True:
            if not length * promise > 1e-14 * (1 + loss):  # below the rounding of the loss
                return
            for j in range(len(theta)):
                trial[j] = theta[j] - length * step[j]
            reached = _loss(rows, ridge, trial, gradient, curvature)
            if reached <= loss - 0.1 * length * promise:
                break
            length /= 2
        loss = reached
        for j in range(len(theta)):
            theta[j] = trial[j]


@inline
def _loss(rows: _Rows, ridge: float, theta: Floats, gradient: Floats, curvature: Floats) -> float:
    """The penalised loss. It also fills its `gradient` (d,) and each row's `curvature`."""
    loss = ridge * _dot(theta, theta) / 2
    for j in range(len(theta)):
        gradient[j] = ridge * theta[j]
    for row in range(len(rows.wins)):
        lead, wins, total = _row_dot(rows, row, theta), rows.wins[row], rows.totals[row]
        odds = math.exp(-abs(lead))
        upsets = total - wins if lead > 0 else wins
        loss += total * math.log1p(odds) + upsets * abs(lead)
        surprise = upsets - total * odds / (1 + odds)
        _add_row(rows, row, surprise if lead > 0 else -surprise, gradient)
        curvature[row] = total * odds / ((1 + odds) * (1 + odds))
    return loss


@inline
def _newton_step(
    rows: _Rows, ridge: float, curvature: Floats, gradient: Floats, step: Floats, work: Floats
) -> None:
    """Solve Hessian · `step` = `gradient` by conjugate gradients, scaled by the diagonal."""
    diagonal, residual, direction, image = work[0], work[1], work[2], work[3]
    size = len(step)
    for j in range(size):
        diagonal[j], residual[j], direction[j], step[j] = ridge, gradient[j], 0.0, 0.0
    for row in range(len(curvature)):
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            diagonal[rows.columns[at]] += curvature[row] * rows.values[at] * rows.values[at]

    before, enough = 1.0, 0.0
    for turn in range(2 * size + 10):
        error = 0.0
        for j in range(size):
            error += residual[j] * residual[j] / diagonal[j]
        enough = 1e-6 * error if turn == 0 else enough
        if error <= enough:
            return
        for j in range(size):
            direction[j] = residual[j] / diagonal[j] + error / before * direction[j]
            image[j] = ridge * direction[j]
        for row in range(len(curvature)):
            _add_row(rows, row, curvature[row] * _row_dot(rows, row, direction), image)
        length, before = error / _dot(direction, image), error
        for j in range(size):
            step[j] += length * direction[j]
            residual[j] -= length * image[j]


@inline
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for j in range(len(first)):
        total += first[j] * second[j]
    return total


@inline
def _row_dot(rows: _Rows, row: int, vector: Floats) -> float:
    total = 0.0
    for at in range(rows.offsets[row], rows.offsets[row + 1]):
        total += rows.values[at] * vector[rows.columns[at]]
    return total


@inline
def _add_row(rows: _Rows, row: int, times: float, vector: Floats) -> None:
    for at in range(rows.offsets[row], rows.offsets[row + 1]):
        vector[rows.columns[at]] += times * rows.values[at]
