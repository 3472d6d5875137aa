"""Keeps the baseline unless the learned policy beats it, and checks the requirements."""

from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from prefrl.base.numerals import figure
from prefrl.data.declarations import Assessment, Requirement
from prefrl.models.result import KEPT, Result
from prefrl.models.reward_model import RewardModel
from prefrl.protocols.parts import NumericOracle
from prefrl.runs.comparison import compare
from prefrl.runs.composition import Composition
from prefrl.runs.evaluator import Estimate, Evaluator
from prefrl.runs.off_policy import off_policy_evaluation
from prefrl.runs.statements import requirements

SELECTION_SEED = 2**62  # added, so that the episodes that choose are not those that are reported


def against_baseline(
    mix: Composition,
    policy: Any,
    baseline: Any,
    told: Assessment,
    model: RewardModel | None,
    seed: int,
    count: int | None = None,
) -> tuple[Any, Estimate, Assessment]:
    """The policy to return, its estimate, and the learner's assessment as it then stands.

    It is judged only by what the learner knows: its learned reward, or the numbers that it saw.
    """
    problem, numbers = mix.problem, isinstance(mix.oracle, NumericOracle)
    model, notes, findings = None if numbers else model, [], dict(told.findings)
    contrast = compare(problem, policy, baseline, model, seed + SELECTION_SEED, count)
    if problem.dataset:  # the table flatters the policy that was fitted to it
        gains = off_policy_evaluation(problem, policy, model, True, baseline).gains
        contrast = contrast if gains is None else contrast._replace(gains=gains)
    if model is None and not numbers:
        contrast = contrast._replace(gains=None)
        notes.append(
            "The learner has no reward model, so whether its policy beats the baseline is "
            "untested. `prefrl duel` tests that."
        )
    elif not contrast.favours_policy(requirements(mix.settings.require, problem.labels)):
        choices = [problem.policy(played) for played in (policy, baseline)]
        if ((choices[0].table != choices[1].table) & choices[0].decisions).any():
            told = attrs.evolve(told, status=None, confidence=None, guarantee=None, loss_bound=None)
        notes.append("The learned policy did not beat the baseline, so the baseline is returned.")
        estimate = Evaluator.of(problem).value(baseline, seed, count=count)
        contrast = contrast._replace(policy=estimate, baseline=estimate, gains=np.zeros(1))
        policy, findings["planner"] = baseline, KEPT
    elif problem.mdp is None:
        contrast = compare(problem, policy, baseline, model, seed, count)
    findings["baseline"] = contrast.to_dict(mix.baseline_name, learned=model is not None)
    return (
        policy,
        contrast.policy,
        attrs.evolve(told, findings=findings, notes=(*told.notes, *notes)),
    )


def unmet(required: Sequence[Requirement], result: Result) -> Iterator[str]:
    """A warning for each requirement that the policy's expected totals do not meet."""
    totals, labels = [*(result.outcomes or {}).values()], result.policy.labels
    for requirement in required if totals else ():
        if not requirement.met(totals):
            total = figure(totals[requirement.outcome])
            yield f"The policy does not meet {requirement.text(labels)}: expect {total}."


def unseen_outcomes(estimate: Estimate) -> Iterator[str]:
    """A note on outcomes that no sampled episode had, by the rule of three."""
    if names := [n for n, ends in (estimate.outcome_intervals or {}).items() if not any(ends)]:
        yield (
            f"{estimate.episodes:,} episodes had no {' or '.join(names)}. That does not rule out "
            f"one episode in {estimate.episodes // 3:,}."
        )
