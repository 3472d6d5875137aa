"""Builds an environment, and a problem on it."""

from collections.abc import Callable
from typing import TypeAlias

import attrs
import numpy as np

import prefrl.limits as limits
from prefrl.base.errors import ContractError, InputError
from prefrl.base.warnings import collect_warnings, warn
from prefrl.data.declarations import Need
from prefrl.limits import require_count
from prefrl.problems import endless
from prefrl.problems.base import Problem
from prefrl.problems.blackbox import BlackBox
from prefrl.problems.continuous import ContinuousBox, ContinuousProblem
from prefrl.problems.tabular import TabularProblem, frame_length, reward_range
from prefrl.protocols.parts import (
    ContinuousSimulator,
    Environment,
    ModelledReward,
    Simulator,
    TrajectoryReward,
    WeighingReward,
)
from prefrl.registry.abilities import needs
from prefrl.registry.blaming import blaming
from prefrl.registry.components import create
from prefrl.registry.describing import describe, name_of
from prefrl.registry.fingerprints import fingerprint
from prefrl.tabular import planning
from prefrl.tabular.table import MDP

Model: TypeAlias = MDP | BlackBox | ContinuousBox
RAW_LOG_DISCOUNT = 0.99  # how long its units were watched is no horizon


@attrs.frozen(eq=False, slots=False)
class BuiltEnvironment:
    """An environment that has been read, and the problems posed on it, which runs share."""

    spec: str
    model: Model
    black_box: str = ""  # its fingerprint. A table has a hash instead.
    component: object = None
    warnings: tuple[str, ...] = ()
    problems: dict[tuple[str | None, int | None, float | None], Problem] = attrs.Factory(dict)


def build_environment(
    given: object, foresee: Callable[[tuple[int, int, int]], None] | None = None
) -> BuiltEnvironment:
    """Create the environment and have it build its table or simulator.

    First `foresee` is shown its size, if the environment can tell that.
    """
    if isinstance(given, BuiltEnvironment):
        for warning in given.warnings:
            warn(warning)
        return given
    with collect_warnings() as warnings:
        built = _build(create("environment", given), foresee)
    return attrs.evolve(built, warnings=tuple(warnings))


def _build(
    environment: Environment, foresee: Callable[[tuple[int, int, int]], None] | None
) -> BuiltEnvironment:
    spec = describe(environment)
    with blaming("environment", environment):
        if foresee and hasattr(environment, "foretell"):
            foresee(environment.foretell())
        built, model = environment.build(), None
        if not isinstance(built, MDP) and hasattr(built, "table"):
            built = built.table()
        if isinstance(built, MDP | Simulator):
            model = built if isinstance(built, MDP) else BlackBox(built)
        elif not isinstance(built, ContinuousSimulator):
            raise ContractError(f"build() gave a {type(built).__name__}, not an MDP or a Simulator")
        made = model or ContinuousBox(built)
        _has_rewards(made)
        black_box = "" if isinstance(made, MDP) else fingerprint(environment)
    return BuiltEnvironment(spec, made, black_box, environment)


def _has_rewards(model: Model) -> bool:
    return model.has_rewards if isinstance(model, ContinuousBox) else bool(reward_range(model))


def build_problem(
    env: BuiltEnvironment,
    reward: object,
    horizon: int | None,
    discount: float | None,
    rewarded: bool = True,
) -> tuple[Problem, str | None]:
    """The problem, and the spec of its reward, which is None without one or if not `rewarded`."""
    if horizon is None and discount is None and env.model.labels.bins:
        discount = RAW_LOG_DISCOUNT
    discount = 1.0 if discount == 1 and discount is not True else discount
    if discount is not None and not (isinstance(discount, float) and 0 < discount <= 1):
        raise InputError(f"The discount must be above 0 and at most 1, not {discount}.")
    if discount and discount < 1:
        own = env.model.horizon if isinstance(env.model, ContinuousBox) else None
        horizon = horizon if horizon is not None else own or frame_length(discount)
        if isinstance(horizon, int) and horizon > limits.HORIZON:
            raise InputError(
                f"With a discount of {discount}, frames have {horizon:,} steps, and the most is "
                f"{limits.HORIZON:,}. Use a smaller discount, or set their length with --horizon."
            )
    require_count(horizon, "horizon", 1, limits.HORIZON)
    scorer: TrajectoryReward | None = create("reward", "additive" if reward is None else reward)
    if not rewarded:
        scorer = None
    elif Need.STEP_REWARDS in needs(scorer) and not _has_rewards(env.model):
        if reward not in (None, "additive"):
            raise InputError(
                f"The reward {name_of(scorer)!r} needs step rewards, and {env.spec} has none."
            )
        scorer = None
    spec = None if scorer is None else describe(scorer)
    key = spec, horizon, discount
    if key not in env.problems or not isinstance(reward, str | None):
        with blaming("reward", scorer):
            env.problems[key] = _problem(env, scorer, horizon, discount)
    return env.problems[key], spec


def _problem(
    env: BuiltEnvironment,
    reward: TrajectoryReward | None,
    horizon: int | None,
    discount: float | None,
) -> Problem:
    model = env.model
    if isinstance(reward, WeighingReward):
        if not (names := model.labels.outcomes):
            raise InputError(
                f"The reward {name_of(reward)!r} weighs outcomes, and {env.spec} has none. Name "
                "them, as in outcomes=[cost,late]."
            )
        weights = np.asarray(reward.weigh(names), dtype=float)
        if weights.shape != (len(names),) or not np.isfinite(weights).all():
            raise ContractError(f"weigh() gave {weights}, not a finite weight for each outcome")
        model = model.weighed(weights)
    if discount == 1:
        frame = model.horizon or endless.LONGEST_FRAME
        if isinstance(model, MDP):
            frame = endless.frame_until_the_end(model, model.rewards is not None)
        horizon = horizon or frame
    horizon = horizon or _own_horizon(env)
    if isinstance(reward, ModelledReward):
        if not isinstance(model, MDP):
            raise InputError(
                f"The reward {name_of(reward)!r} needs a table, and {env.spec} has none."
            )
        reward = reward.bind(model, horizon)
    kind = ContinuousProblem if isinstance(model, ContinuousBox) else TabularProblem
    return kind(model, reward, horizon, discount)


def require_whole_episodes(problem: Problem, horizon: int | None) -> None:
    """Refuse a frame that is too short to compare by, unless the user gave it as the `horizon`."""
    if horizon is None and problem.cut_short:
        raise InputError(problem.cut_short)


def _own_horizon(env: BuiltEnvironment) -> int:
    model = env.model
    horizon = model.horizon or (planning.longest_episode(model) if isinstance(model, MDP) else None)
    if horizon is None:
        can_end = not isinstance(model, MDP) or model.ends.any()
        advice = " To run each episode until it ends, give --discount 1." if can_end else ""
        raise InputError(
            f"{env.spec} has no horizon of its own. Give the steps in an episode with --horizon, "
            f"or make it a continuing problem with a discount, such as --discount 0.95.{advice}"
        )
    require_count(horizon, "environment's horizon", 1, limits.HORIZON)
    return int(horizon)
