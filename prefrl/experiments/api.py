"""The one-call way to run prefrl from Python."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from prefrl.experiments.composition import assemble
from prefrl.experiments.result import Result
from prefrl.protocols import (
    Environment,
    Learner,
    NumericOracle,
    PreferenceOracle,
    Simulator,
    TrajectoryReward,
    World,
)
from prefrl.trajectories import Answer, Trajectory

if TYPE_CHECKING:
    import gymnasium

LearnerLike: TypeAlias = str | Learner | Callable[[World], None]
OracleLike: TypeAlias = str | PreferenceOracle | NumericOracle | Callable[..., Answer]
RewardLike: TypeAlias = str | TrajectoryReward | Callable[[Trajectory], float]
EnvironmentLike: TypeAlias = "str | Environment | Simulator | gymnasium.Env[Any, Any]"


def compose(
    learner: LearnerLike,
    oracle: OracleLike | None = None,
    env: EnvironmentLike = "lottery",
    reward: RewardLike | None = None,
    *,
    horizon: int | None = None,
    discount: float | None = None,
    episodes: int | None = None,
    queries: int | None = None,
    seed: int = 0,
    curve: bool = False,
) -> Result:
    """Run one learner, as `prefrl compose` does. Each part is a spec, an object or a function.

    With `curve`, the result holds its learning curve. Ctrl-C returns the best policy so far.
    """
    from prefrl.experiments.run import Run

    caps = {"horizon": horizon, "episodes": episodes, "queries": queries}
    composition = assemble(learner, oracle, env, reward, discount=discount, **caps)
    return Run(composition, seed, curve=curve).execute()
