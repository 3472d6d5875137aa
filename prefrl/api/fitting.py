"""Fitting a file of answers, from Python."""

import os
from pathlib import Path

import attrs

from prefrl.base.errors import InputError
from prefrl.base.numerals import counted
from prefrl.base.warnings import collect_warnings, warn
from prefrl.data.trajectories import Answer
from prefrl.feedback.choices import Choices
from prefrl.feedback.files import Source, read_answers, title_of
from prefrl.feedback.matching import match
from prefrl.models.fit import Fit
from prefrl.models.policy import Policy
from prefrl.problems.base import Problem
from prefrl.problems.building import build_environment, build_problem
from prefrl.protocols.likes import EnvironmentLike, OracleLike
from prefrl.reports.evidence import Evidence, planned, unvaried
from prefrl.runs.policy_io import PolicyLike, kept_policy


def fit(
    answers: Source,
    env: "EnvironmentLike | None" = None,
    link: OracleLike = "bt",
    *,
    horizon: int | None = None,
    discount: float | None = None,
    out: str | os.PathLike[str] | None = None,
    baseline: PolicyLike | None = None,
) -> Fit:
    """Fit weights to the comparisons in a file, a result or a DataFrame, as `prefrl fit` does.

    `env` supplies outcomes for answers that lack them. The folder `out` gets a page, on which a
    table also has the policy that is best under the weights.
    """
    if baseline is not None and (env is None or out is None):
        raise InputError("A baseline is compared on the page, so it needs --env and --out.")
    with collect_warnings() as warnings:
        result, choices, problem = _fit(answers, env, link, horizon, discount, out is None)
        kept = None if baseline is None or problem is None else kept_policy(baseline, problem)
        for warning in result.warnings:
            warn(warning)
    result = attrs.evolve(result, warnings=tuple(warnings))
    if out is not None:
        evidence = _evidence(result, choices, Path(title_of(answers)).name, problem, kept)
        from prefrl.reports.explanation import write_explanation

        write_explanation(evidence, Path(out), [answers, baseline])
    return result


def _fit(
    answers: Source,
    env: object,
    link: OracleLike,
    horizon: int | None,
    discount: float | None,
    unplanned: bool,
) -> tuple[Fit, Choices, Problem | None]:
    from prefrl.inference.fit import Fitter

    found, notes, problem = read_answers(answers), list[str](), None
    if env is not None:
        if isinstance(found, Choices) and found.are_items:
            raise InputError(
                f"{title_of(answers)} compares items, not episodes, so it takes no environment."
            )
        built = build_environment(env)
        any_length = unplanned and horizon is None and discount is None
        problem = build_problem(built, None, 1 if any_length else horizon, discount)[0]
        given = list(found.feedback()) if isinstance(found, Choices) else found
        found = match(given, problem, notes)
    choices = found if isinstance(found, Choices) else Choices.of(found, discount or 1.0)
    routes = () if isinstance(found, Choices) else [f.sides[0][0] for f in found]
    if routes and not any(route.outcomes or route.amounts for route in routes):
        notes.append(
            "The answers record no outcomes, so these are weights of states and actions. "
            "--env with outcomes=[...] supplies some."
        )
    if skips := int((choices.answers == Answer.SKIP).sum()):
        notes.append(f"Skipped or blank answers are left out: {skips:,} of them.")
    return attrs.evolve(Fitter(choices, link).fit(), notes=tuple(notes)), choices, problem


def _evidence(
    result: Fit, choices: Choices, title: str, problem: Problem | None, baseline: Policy | None
) -> Evidence:

    voted = choices.answers != Answer.SKIP
    evidence = Evidence(
        title=title,
        lead=f"This rests on {counted(result.answers, 'answers')}.",
        checks=result.checks(),
        names=tuple(result.weights),
        draws=result.draws,
        unvaried=()
        if choices.are_items
        else unvaried(choices.names, choices.first[voted], choices.second[voted]),
        scores=result.weights,
        raters=result.raters,
        notes=result.notes,
        warnings=result.warnings,
    )
    if problem is None:
        return evidence
    return attrs.evolve(planned(evidence, problem), baseline=baseline)
