"""What a given policy earns on a given problem."""

from collections.abc import Mapping
from typing import Any

import attrs

from prefrl.base.warnings import collect_warnings, warn
from prefrl.problems.building import build_environment, build_problem
from prefrl.protocols.likes import EnvironmentLike, RewardLike
from prefrl.runs.comparison import compare
from prefrl.runs.evaluator import Evaluator
from prefrl.runs.off_policy import off_policy_evaluation
from prefrl.runs.policy_io import PolicyLike, adopt, called, own_terms
from prefrl.runs.safeguard import unseen_outcomes
from prefrl.tabular import planning
from prefrl.tabular.table import MDP


@attrs.frozen(kw_only=True)
class Evaluation:
    """What cannot be known is None. The fields mean what those of a `Result` do."""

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
    outcome_intervals: Mapping[str, list[float]] | None = None
    baseline: Mapping[str, Any] | None = None
    notes: tuple[str, ...] = ()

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
    baseline: PolicyLike | None = None,
) -> Evaluation:
    """The value and outcomes of any policy, and its gain over a `baseline`.

    They are exact on a table. `seed` is for problems on which they have to be sampled.
    """
    return evaluations(policy, baseline, env, reward, horizon, discount, seed)[0]


def evaluations(
    policy: PolicyLike,
    baseline: PolicyLike | None,
    env: EnvironmentLike,
    reward: RewardLike | None,
    horizon: int | None,
    discount: float | None,
    seed: int,
) -> list[Evaluation]:
    """That of the policy, and of any baseline under the same luck."""
    given = [policy] if baseline is None else [policy, baseline]
    with collect_warnings() as warnings:
        built = build_environment(env)
        model = built.model
        timed = model.horizon or (isinstance(model, MDP) and planning.longest_episode(model))
        problem, spec = build_problem(
            built, reward, *own_terms(policy, horizon, discount, bool(timed))
        )
        played, evaluator = [adopt(one, problem) for one in given], Evaluator.of(problem)
        if baseline is None:
            estimates, against = [evaluator.value(played[0], seed)], None
        else:
            contrast = compare(problem, played[0], played[1], None, seed)
            estimates = [contrast.policy, contrast.baseline]
            against = contrast.to_dict(called(baseline), learned=False)
        rival = (None, "") if baseline is None else (played[1], called(baseline))
        logged = [off_policy_evaluation(problem, played[0], None, False, *rival)]
        logged += [off_policy_evaluation(problem, one) for one in played[1:]]
        for found, estimate in zip(logged, estimates, strict=True):
            for warning in found.warnings:
                warn(warning)
            if estimate.value is None and problem.reward is not None:
                warn("The policy can go on for ever without ending, so it has no finite value.")
    listed = [
        Evaluation(
            policy=called(one),
            env=built.spec,
            reward=spec,
            horizon=problem.horizon,
            discount=problem.discount,
            value=estimate.value,
            value_interval=estimate.interval,
            optimal_value=evaluator.optimal_value,
            outcomes=estimate.outcomes,
            warnings=tuple(warnings),
            outcome_intervals=estimate.outcome_intervals,
            baseline=compared,
            notes=tuple(unseen_outcomes(estimate)),
        )
        for one, estimate, compared in zip(given, estimates, [against, None], strict=False)
    ]
    return [attrs.evolve(one, **found.fields) for one, found in zip(listed, logged, strict=True)]
