"""The one-call ways to use prefrl from Python."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from prefrl.analysis.record import Analysis
from prefrl.declarations import Stop
from prefrl.errors import Interrupted
from prefrl.experiments.composition import assemble
from prefrl.experiments.result import Result
from prefrl.experiments.store import Row, Store
from prefrl.interview import Person, conduct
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
    out: str | os.PathLike[str] | None = None,
) -> Result:
    """Run one learner, as `prefrl compose` does. Each part is a spec, an object or a function.

    With `curve`, the result holds its learning curve. With `out`, it is added to that study.
    Ctrl-C returns the best policy so far.
    """
    from prefrl.experiments.run import Run

    caps = {"horizon": horizon, "episodes": episodes, "queries": queries}
    composition = assemble(learner, oracle, env, reward, discount=discount, **caps)
    try:
        if isinstance(composition.oracle, Person):
            return conduct(composition, seed, None if out is None else Path(out))
        with contextlib.nullcontext() if out is None else Store(out, write=True) as store:
            result = Run(composition, seed, curve=curve or store is not None).execute()
            if store:
                number = store.register(composition)
                if result.stop != Stop.PAUSED or seed not in store.finished_seeds(number):
                    store.save([Row.of(number, result)])
            return result
    except Interrupted as interrupt:
        return interrupt.result


def analyze(
    env: EnvironmentLike = "lottery",
    oracle: OracleLike | None = None,
    reward: RewardLike | None = None,
    *,
    horizon: int | None = None,
    discount: float | None = None,
) -> Analysis:
    """How hard a problem is to learn from comparisons, as `prefrl analyze` says it."""
    from prefrl.analysis.instance import analyze_problem

    oracles = ["zero-one", "bt", "probit"] if oracle is None else [oracle]
    return analyze_problem(env, oracles, reward, horizon, discount)
