"""How many episodes to play, and the interval of their mean."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from prefrl.base.arrays import Floats
from prefrl.engine.trials import trials
from prefrl.models.reward_model import RewardModel
from prefrl.problems.base import Problem

FEWEST = 30  # episodes, however long they are
USUAL = 200, 6_000  # episodes or steps, whichever comes first
MOST = 4_000, 60_000
TRUE, LEARNED, TOTALS = 0, 1, slice(2, None)  # the columns of a sample


def sample(
    problem: Problem,
    policies: Sequence[Any],
    seed: int,
    model: RewardModel | None = None,
    count: int | None = None,
) -> Floats:
    """(P, N, 2 + K): each episode's true score, its score under `model`, and its outcomes' totals.

    The policies meet the same luck, episode by episode. Without a `count`, play goes on until every
    outcome has occurred and no mean is too skewed for its interval, or until `MOST`.
    """
    streams = zip(*(trials(problem, policy, seed) for policy in policies), strict=True)
    rows: list[list[list[float]]] = []
    steps, due = 0.0, 0
    for episodes in streams:
        rows.append([])
        for played, score in episodes:
            weights = (problem.discount or 1.0) ** np.arange(len(played))
            totals = [] if played.outcomes is None else weights @ played.outcomes
            rows[-1].append([score, model.score([played]) if model else math.nan, *totals])
            steps += len(played) / len(policies)
        if count is not None:
            if len(rows) == count:
                break
        elif _reached(MOST, len(rows), steps):
            break
        elif _reached(USUAL, len(rows), steps) and len(rows) >= due:
            if _enough(np.array(rows)):
                break
            due = len(rows) * 3 // 2
    return np.array(rows).swapaxes(0, 1)


def _reached(size: tuple[int, int], episodes: int, steps: float) -> bool:
    return episodes >= FEWEST and (episodes >= size[0] or steps >= size[1])


def _enough(rows: Floats) -> bool:
    """Cochran's rule, n > 25 skewness². For a rare event that means 25 occurrences."""
    occurred = rows[..., TOTALS].any(axis=(0, 1)).all()
    return bool(occurred and len(rows) > 25 * np.square(_skewness(rows)).max())


def _skewness(values: Floats) -> Floats:
    centred = np.nan_to_num(values - values.mean(axis=0))
    spread = centred.std(axis=0)
    varies = spread > 1e-9 * np.abs(np.nan_to_num(values)).max(axis=0)
    return np.asarray(((centred / np.where(varies, spread, np.inf)) ** 3).mean(axis=0))


def interval(values: Floats, level: float) -> tuple[float, float]:
    """For the mean: Student's interval, with Hall's (1992) cubic transformation for skewness."""
    from scipy.special import stdtrit

    count = len(values)
    ends = stdtrit(count - 1, (1 + level) / 2) * np.array([1, -1])
    # Past this bend, which a single rare event can reach, the cubic would fold over.
    bend = float(np.clip(_skewness(values) / (3 * math.sqrt(count)), -0.12, 0.12))
    if abs(bend) > 1e-6:
        ends = (np.cbrt(1 + 3 * bend * (ends - bend / 2)) - 1) / bend
    low, high = values.mean() - ends * values.std(ddof=1) / math.sqrt(count)
    if (values >= 0).all():
        low = max(low, 0.0)
    return float(low), float(high)
