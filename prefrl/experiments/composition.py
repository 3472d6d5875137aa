"""Puts the four parts together, and refuses a mix that cannot work before anything runs."""

import numbers
from functools import cached_property
from typing import Any

import attrs
import numpy as np

import prefrl.limits as limits
from prefrl.declarations import Budget, Need
from prefrl.errors import ContractError, InputError
from prefrl.mdp import planning
from prefrl.mdp.blackbox import BlackBox
from prefrl.mdp.problem import Problem, frame_length, reward_range
from prefrl.mdp.table import MDP
from prefrl.protocols import (
    Environment,
    FramedLearner,
    Learner,
    NumericOracle,
    PreferenceOracle,
    Simulator,
    TrajectoryReward,
)
from prefrl.registry.blaming import blaming
from prefrl.registry.components import create
from prefrl.registry.describing import describe, name_of
from prefrl.registry.fingerprints import fingerprint
from prefrl.registry.loading import default_registry

FALLBACK_BUDGET = Budget(episodes=10_000)


@attrs.frozen
class Settings:
    """What defines a run, apart from its seed. Components are specs with every default."""

    learner: str
    oracle: str
    env: str
    reward: str | None
    horizon: int
    discount: float | None
    max_episodes: int | None
    max_queries: int | None


@attrs.frozen(eq=False, slots=False)
class Composition:
    """A checked mix, ready to run with any seed."""

    learner: Learner
    oracle: PreferenceOracle | NumericOracle
    problem: Problem
    settings: Settings
    notes: tuple[str, ...] = ()
    black_box: str = ""  # its fingerprint. A table has a hash instead.

    @cached_property
    def budget(self) -> Budget:
        """The caps."""
        return Budget(self.settings.max_episodes, self.settings.max_queries)


@attrs.frozen(eq=False, slots=False)
class BuiltEnvironment:
    """An environment that has been read, and the problems posed on it, which runs share."""

    spec: str
    model: MDP | BlackBox
    black_box: str = ""
    problems: dict[tuple[str | None, int, float | None], Problem] = attrs.Factory(dict)


def needs(component: object) -> frozenset[Need]:
    """What a component declares that it needs."""
    with blaming("component", component):
        return frozenset(map(Need, getattr(component, "needs", ())))


def build_environment(given: object) -> BuiltEnvironment:
    """Create the environment and have it build its table or simulator."""
    if isinstance(given, BuiltEnvironment):
        return given
    environment: Environment = create("environment", given)
    spec = describe(environment)
    with blaming("environment", environment):
        built = environment.build()
        if not isinstance(built, MDP) and hasattr(built, "table"):
            built = built.table()
        if not isinstance(built, MDP | Simulator):
            raise ContractError(f"build() gave a {type(built).__name__}, not an MDP or a Simulator")
        model = built if isinstance(built, MDP) else BlackBox(built)
        reward_range(model)
        black_box = "" if isinstance(model, MDP) else fingerprint(environment)
    return BuiltEnvironment(spec, model, black_box)


def pose(
    env: BuiltEnvironment, reward: object, horizon: int | None, discount: float | None
) -> tuple[Problem, str | None]:
    """The problem, and the spec of its reward, which is None if it has none."""
    if isinstance(discount, float) and 0 < discount < 1:
        frames = horizon or frame_length(discount)
        if isinstance(frames, int) and frames > limits.HORIZON:
            raise InputError(
                f"With a discount of {discount}, frames have {frames:,} steps, and the most is "
                f"{limits.HORIZON:,}. Use a smaller discount, or set their length with --horizon."
            )
    require_count(horizon, "horizon", 1, limits.HORIZON)
    if discount is not None and not (isinstance(discount, float) and 0 < discount < 1):
        raise InputError(f"The discount must be above 0 and below 1, not {discount}.")
    scorer: TrajectoryReward | None = create("reward", "additive" if reward is None else reward)
    if Need.STEP_REWARDS in needs(scorer) and reward_range(env.model) is None:
        if reward not in (None, "additive"):
            raise InputError(
                f"The reward {name_of(scorer)!r} needs step rewards, and {env.spec} has none."
            )
        scorer = None
    spec = None if scorer is None else describe(scorer)
    horizon = horizon or (frame_length(discount) if discount else _own_horizon(env))
    key = spec, horizon, discount
    if key not in env.problems or not isinstance(reward, str | None):
        with blaming("reward", scorer):
            env.problems[key] = Problem(env.model, scorer, horizon, discount)
    return env.problems[key], spec


def _own_horizon(env: BuiltEnvironment) -> int:
    model = env.model
    horizon = model.horizon or (planning.longest_episode(model) if isinstance(model, MDP) else None)
    if horizon is None:
        raise InputError(
            f"{env.spec} has no horizon of its own. Give the steps in an episode with --horizon, "
            "or make it a continuing problem with --discount."
        )
    require_count(horizon, "environment's horizon", 1, limits.HORIZON)
    return int(horizon)


def require_count(count: object, what: str, least: int, most: int) -> None:
    """Refuse anything but None or a whole number in the range."""
    whole = isinstance(count, numbers.Integral) and not isinstance(count, bool)
    if count is not None and not (whole and least <= int(count) <= most):  # type: ignore[call-overload]
        raise InputError(
            f"The {what} must be a whole number from {least} to {most:,}, not {count!r}."
        )


def _whole(count: Any) -> Any:
    """A numpy integer, or a float such as 1e6, as Python's own integer."""
    whole = isinstance(count, np.integer) or (isinstance(count, float) and count.is_integer())
    return int(count) if whole else count


def assemble(
    learner: object,
    oracle: object = None,
    env: object = "lottery",
    reward: object = None,
    *,
    horizon: int | None = None,
    discount: float | None = None,
    episodes: int | None = None,
    queries: int | None = None,
) -> Composition:
    """Create the parts, fill in the defaults, and check that they fit each other."""
    horizon, episodes, queries = (
        n if n is None else _whole(n) for n in (horizon, episodes, queries)
    )
    require_count(episodes, "cap on episodes", 0, limits.BUDGET)
    require_count(queries, "cap on queries", 0, limits.BUDGET)
    agent = create("learner", learner)
    takes_numbers = Need.NUMBERS in needs(agent)
    default_oracle = "numeric" if takes_numbers else "zero-one"
    judge = create("oracle", default_oracle if oracle is None else oracle)
    built = build_environment(env)
    if (
        isinstance(agent, FramedLearner)
        and horizon is None
        and isinstance(discount, float)
        and 0 < discount < 1
    ):
        with blaming("learner", agent):
            horizon = agent.frame_length(discount)
    problem, reward_spec = pose(built, reward, horizon, discount)
    _check_mix(agent, judge, problem, built.spec)

    notes = []
    if takes_numbers and not isinstance(judge, NumericOracle):
        notes.append(f"{name_of(agent)} takes numbers, so it learns from comparisons through p2r.")
        agent = create("learner", default_registry().find("learner", "p2r").factory(inner=agent))
    budget = fill_budget(agent, episodes, queries, notes)
    settings = Settings(
        *(describe(agent), describe(judge), built.spec, reward_spec),
        *(problem.horizon, discount, budget.episodes, budget.queries),
    )
    with blaming("learner", agent):
        getattr(agent, "validate", lambda *_: None)(problem.shape(budget))
    with blaming("oracle", judge):
        getattr(judge, "validate", lambda *_: None)(problem.shape(budget))
    return Composition(agent, judge, problem, settings, tuple(notes), built.black_box)


def _check_mix(learner: object, oracle: object, problem: Problem, env: str) -> None:
    if isinstance(oracle, NumericOracle) and Need.NUMBERS not in needs(learner):
        raise InputError(
            f"{name_of(learner)} learns from comparisons, and the oracle {name_of(oracle)!r} gives "
            "numbers. Use one that compares, such as zero-one or bt."
        )
    for component in learner, oracle:
        name, needed = name_of(component), needs(component)
        if Need.SCORES in needed and problem.reward is None:
            raise InputError(
                f"The oracle {name!r} judges by rewards, and {env} has none. Let a person judge, "
                "with the oracle terminal or web, or add rewards."
            )
        if needed & {Need.ADDITIVE, Need.NUMBERS} and not problem.additive:
            raise InputError(
                f"{name} adds up step rewards, and the reward {name_of(problem.reward)!r} is not "
                "additive. Use a learner that only compares, such as bsad or bsad-lean."
            )
        if Need.DYNAMICS in needed and problem.mdp is None:
            raise InputError(f"{name} needs known dynamics, and {env} is a black box.")
        if Need.EPISODIC in needed and problem.discount is not None:
            raise InputError(f"{name} works only in episodes. Give a horizon, not a discount.")


def fill_budget(
    learner: object, episodes: int | None, queries: int | None, notes: list[str]
) -> Budget:
    """The user's caps, with the learner's defaults where they are needed, which `notes` tells."""
    default: Budget = getattr(learner, "default_budget", FALLBACK_BUDGET)
    if episodes is not None or default == Budget():
        return Budget(episodes, queries)
    if queries is None:
        budget, what = default, (default.episodes, default.queries)
    elif default.episodes is None:
        return Budget(None, queries)
    else:  # a learner may stop asking, and would then never reach its cap on queries
        most = min(max(default.episodes, 10 * queries), limits.BUDGET)
        budget, what = Budget(most, queries), (most, None)
    caps = [f"{n:,} {unit}" for n, unit in zip(what, ("episodes", "queries"), strict=True) if n]
    notes.append(f"{name_of(learner)} has no stopping rule, so it gets {' or '.join(caps)}.")
    return budget
