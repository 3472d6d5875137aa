"""Episodes that only measure a policy, on a world of their own."""

from typing import Any, NamedTuple

import numpy as np

from prefrl.base.arrays import Floats
from prefrl.base.errors import Stopped
from prefrl.data.declarations import Budget
from prefrl.data.trajectories import Trajectory
from prefrl.engine import batches
from prefrl.engine.opening import open_host
from prefrl.problems.base import Problem

# Added to a run's seed, so that luck in training is not reused, and the errors of seeds are
# independent, as an interval over seeds assumes.
EVALUATION_SEED = 2**63


class Failed(Exception):
    """Its arguments are a kind of component, and the error that it raised."""


class Trials(NamedTuple):
    """N episodes from the start."""

    scores: Floats  # (N,), NaN without a reward
    outcomes: Floats  # (N, K) totals, discounted if the problem is
    first: Trajectory | None = None


def try_policy(problem: Problem, policy: Any, count: int, seed: int) -> Trials:
    """Play `count` episodes."""
    scores, totals, first = np.empty(count), np.empty((count, len(problem.labels.outcomes))), None
    host = open_host(problem, None, Budget(), EVALUATION_SEED + seed)
    host.core.continuing = False
    if tabular := problem.state_space.finite:
        policy = policy.astype(np.int64)
    try:
        if tabular and (problem.mdp or not totals.size) and count > 1:
            batches.sample_scores(host.core, policy, scores)
            return Trials(scores, totals[:, :0])
        for index in range(count):
            played = host.play(policy)
            if (score := host.attempt("reward", host.score, played)) is None:
                raise Stopped
            first, scores[index] = first or played, score
            if played.outcomes is not None:
                discounts = (problem.discount or 1.0) ** np.arange(len(played))
                totals[index] = discounts @ played.outcomes
    except Stopped:
        raise (Failed(*host.failure) if host.failure else KeyboardInterrupt) from None
    return Trials(scores, totals, first)
