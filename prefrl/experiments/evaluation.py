"""What a given policy earns on a given problem."""

import os
from collections.abc import Mapping
from typing import Any

import attrs

from prefrl.base.warnings import collect_warnings, warn
from prefrl.experiments.adopting import PolicyLike, adopt, read_policy, sole_result
from prefrl.experiments.logged import against_the_log
from prefrl.experiments.posing import build_environment, pose
from prefrl.experiments.result import Result
from prefrl.experiments.study_file import is_study
from prefrl.experiments.valuation import Valuation
from prefrl.learned.policy import Policy
from prefrl.mdp import planning
from prefrl.mdp.table import MDP
from prefrl.protocols.likes import EnvironmentLike, RewardLike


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


def own_terms(
    policy: PolicyLike, horizon: int | None, discount: float | None, timed: bool = True
) -> tuple[int | None, float | None]:
    """The horizon and discount: those given, or else the ones that the policy was learned for.

    The steps in a written table give a horizon only to a problem that is not `timed` itself.
    """
    if horizon is not None or discount is not None:
        return horizon, discount
    if isinstance(policy, str | os.PathLike) and is_study(policy):
        policy = sole_result(policy)
    if isinstance(policy, Result):
        return (None if policy.discount else policy.horizon), policy.discount
    read = read_policy(policy)
    counts = type(read) is Policy or not (timed or read.continuing)
    return (len(read.table) if counts and len(read.table) > 1 else None), None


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
        problem, spec = pose(built, reward, *own_terms(policy, horizon, discount, bool(timed)))
        played, valuation = adopt(policy, problem, warn), Valuation.of(problem)
        estimate = valuation.value(played, seed)
        for warning in against_the_log(problem, played).warnings:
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
        optimal_value=valuation.optimal_value,
        outcomes=estimate.outcomes,
        warnings=tuple(warnings),
    )
