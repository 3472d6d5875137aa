"""Episodes that only measure a policy, on a world of their own."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from prefrl.base.arrays import Floats, Ints
from prefrl.base.errors import PluginError, PrefrlError, Stopped
from prefrl.data.declarations import Budget
from prefrl.data.trajectories import Trajectory
from prefrl.engine import batches
from prefrl.engine.base_host import BaseHost
from prefrl.engine.opening import open_host
from prefrl.problems.base import Problem
from prefrl.registry.blaming import blame, what_happened

# Added to a run's seed, so that luck in training is not reused, and the errors of seeds are
# independent, as an interval over seeds assumes.
EVALUATION_SEED = 2**63


class PolicyError(PluginError):
    """A continuous policy failed when it was played. The cause says how."""


def trials(problem: Problem, policy: Any, seed: int) -> Iterator[tuple[Trajectory, float]]:
    """Episodes without end, each with its score, which is NaN without a reward."""
    host = _open(problem, seed)
    policy = policy.astype(np.int64) if problem.state_space.finite else policy
    try:
        for index in itertools.count():
            if problem.state_space.finite:  # as a continuous host does by itself
                host.environment_rng = np.random.default_rng([EVALUATION_SEED + seed, index])
            played = host.play(policy)
            if (score := host.attempt("reward", host.score, played)) is None:
                raise Stopped
            yield played, score
    except Stopped:
        raise _failure(host) from host.failure and host.failure[1]
    except Exception as error:
        if problem.state_space.finite or isinstance(error, PrefrlError):
            raise
        raise PolicyError(f"The policy {what_happened(error)}") from error


def sample_scores(problem: Problem, policy: Ints, count: int, seed: int = 0) -> Floats:
    """The scores of `count` episodes of a tabular problem, played in compiled code."""
    host, scores = _open(problem, seed), np.empty(count)
    try:
        batches.sample_scores(host.core, policy.astype(np.int64), scores)
    except Stopped:
        raise _failure(host) from host.failure and host.failure[1]
    return scores


def _open(problem: Problem, seed: int) -> BaseHost:
    host = open_host(problem, None, Budget(), EVALUATION_SEED + seed)
    host.core.continuing = False
    return host


def _failure(host: BaseHost) -> BaseException:
    if host.failure is None:
        return KeyboardInterrupt()
    kind, error = host.failure
    return blame(kind, host.problem.reward if kind == "reward" else host.problem.source, error)
