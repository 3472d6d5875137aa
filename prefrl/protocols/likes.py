"""What a user may pass for each part of a run: a spec, an object or a function."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from prefrl.data.trajectories import Answer, Trajectory
from prefrl.protocols.parts import (
    ContinuousSimulator,
    Environment,
    Learner,
    NumericOracle,
    PreferenceOracle,
    Simulator,
    TrajectoryReward,
)

if TYPE_CHECKING:
    import gymnasium

LearnerLike: TypeAlias = str | Learner | Callable[[Any], None]
OracleLike: TypeAlias = str | PreferenceOracle | NumericOracle | Callable[..., Answer]
RewardLike: TypeAlias = str | TrajectoryReward | Callable[[Trajectory], float]
EnvironmentLike: TypeAlias = (
    "str | Environment | Simulator | ContinuousSimulator | gymnasium.Env[Any, Any]"
)
