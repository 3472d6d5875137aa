"""What a given policy earns on a given problem."""

import os
from collections.abc import Mapping
from typing import Any

import attrs

from prefrl.base.warnings import collect_warnings, warn
from prefrl.models.policy import Policy
from prefrl.models.result import Result
from prefrl.problems.building import build_environment, build_problem
from prefrl.protocols.likes import EnvironmentLike, RewardLike
from prefrl.runs.evaluator import Evaluator
from prefrl.runs.off_policy import off_policy_evaluation
from prefrl.runs.policy_io import PolicyLike, adopt, own_terms
from prefrl.tabular import planning
from prefrl.tabular.table import MDP


@attrs.frozen(kw_only=True)
class Evaluation:
    """What cannot be known is None. A `value` from sampling has a `value_interval` (95%)."""

    policy: str
    env: str
    reward: str | None
    horizon: int
    discount: float | None
    value: float | None
    value_interval: tuple[float, float] | None
    optimal_value: float | None
    outcomes: Mapping[str, float] | None
    warnings: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """The line that `--json` prints."""
        return attrs.asdict(self)


def evaluate(
    policy: PolicyLike,
    env: EnvironmentLike,
    reward: RewardLike | None = None,
    *,
    horizon: int | None = None,
    discount: float | None = None,
    seed: int = 0,
) -> Evaluation:
    """The value and outcomes of a policy, a result, a study, or a table of states and actions.

    They are exact on a table. `seed` is for problems on which they have to be sampled.
    """
    with collect_warnings() as warnings:
        built = build_environment(env)
        model = built.model
        timed = model.horizon or (isinstance(model, MDP) and planning.longest_episode(model))
        problem, spec = build_problem(
            built, reward, *own_terms(policy, horizon, discount, bool(timed))
        )
        played, evaluator = adopt(policy, problem), Evaluator.of(problem)
        estimate = evaluator.value(played, seed)
        for warning in off_policy_evaluation(problem, played).warnings:
            warn(warning)
        if estimate.value is None and problem.reward is not None:
            warn("The policy can go on for ever without ending, so it has no finite value.")
    return Evaluation(
        policy="policy" if isinstance(policy, Policy | Result) else os.fspath(policy),
        env=built.spec,
        reward=spec,
        horizon=problem.horizon,
        discount=problem.discount,
        value=estimate.value,
        value_interval=estimate.interval,
        optimal_value=evaluator.optimal_value,
        outcomes=estimate.outcomes,
        warnings=tuple(warnings),
    )
