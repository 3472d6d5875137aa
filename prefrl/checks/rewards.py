"""What every trajectory reward must do."""

import math

import numpy as np

from prefrl.checks.fixtures import random_trajectory, require, small_mdp
from prefrl.data.trajectories import Trajectory
from prefrl.problems.enumeration import enumerated_value
from prefrl.problems.tabular import TabularProblem
from prefrl.protocols.parts import (
    AdditiveReward,
    FoldedReward,
    ModelledReward,
    SolvableReward,
    TrajectoryReward,
)


def _trajectories() -> list[Trajectory]:
    rng = np.random.default_rng(0)
    return [random_trajectory(rng, index % 3, 1 + index % 5) for index in range(60)]


def _bound(reward: TrajectoryReward) -> TrajectoryReward:
    """Ready for `_trajectories`, the longest of which ends at step 7."""
    return reward.bind(small_mdp(), 7) if isinstance(reward, ModelledReward) else reward


def scores_are_finite(reward: TrajectoryReward) -> None:
    reward = _bound(reward)
    for trajectory in _trajectories():
        score = reward.score(trajectory)
        require(math.isfinite(score), f"a trajectory of {len(trajectory)} steps scored {score}.")


def same_trajectory_same_score(reward: TrajectoryReward) -> None:
    reward = _bound(reward)
    forward = [reward.score(trajectory) for trajectory in _trajectories()]
    backward = [reward.score(trajectory) for trajectory in reversed(_trajectories())]
    require(forward == backward[::-1], "a trajectory's score changed between two calls.")


def shortcuts_agree_with_score(reward: TrajectoryReward) -> None:
    """The world trusts `step_discount`, `fold` and `value` in place of `score`."""
    reward = _bound(reward)
    for trajectory in _trajectories():
        score, paid = reward.score(trajectory), trajectory.rewards
        if isinstance(reward, AdditiveReward):
            total = paid @ reward.step_discount() ** np.arange(len(paid))
            require(np.isclose(score, total), "score() is not the sum that step_discount() states.")
        if isinstance(reward, FoldedReward):
            require(np.isclose(score, reward.fold().score(paid)), "fold() and score() disagree.")
    if isinstance(reward, SolvableReward):
        mdp, policy = small_mdp(), np.random.default_rng(0).integers(3, size=(4, 4))
        stated = reward.value(mdp, policy)
        listed = enumerated_value(TabularProblem(mdp, reward, 4), policy)
        require(
            stated is None or listed is None or np.isclose(stated, listed),
            f"value() gave {stated}, but the mean of score() over all trajectories is {listed}.",
        )


CHECKS = (scores_are_finite, same_trajectory_same_score, shortcuts_agree_with_score)
