"""Fitting a file of answers, from Python."""

import os
from pathlib import Path

import attrs

from prefrl.base.errors import InputError
from prefrl.base.warnings import collect_warnings
from prefrl.feedback.choices import SKIP, Choices
from prefrl.feedback.files import Source, read_answers, title_of
from prefrl.feedback.matching import match
from prefrl.models.fit import Fit
from prefrl.problems.base import Problem
from prefrl.problems.building import build_environment, build_problem
from prefrl.protocols.likes import EnvironmentLike, OracleLike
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
    from prefrl.inference.fit import Fitter

    with collect_warnings() as warnings:
        notes, problem = list[str](), None
        if env is not None:
            any_length = out is None and horizon is None and discount is None
            built = build_environment(env)
            problem = build_problem(built, None, 1 if any_length else horizon, discount)[0]
        choices = _choices(answers, problem, discount or 1.0, notes)
        result = Fitter(choices, link).fit()
        kept = None if baseline is None or problem is None else kept_policy(baseline, problem)
    result = attrs.evolve(result, notes=tuple(notes), warnings=tuple(warnings))
    if out is not None:
        from prefrl.reports.fit import write_fit

        inputs = [title_of(given) for given in (answers, baseline) if isinstance(given, str | Path)]
        write_fit(result, choices, Path(title_of(answers)).name, problem, kept, Path(out), inputs)
    return result


def _choices(source: Source, problem: Problem | None, discount: float, notes: list[str]) -> Choices:
    found = read_answers(source)
    if problem is not None:
        if isinstance(found, Choices) and found.are_items:
            raise InputError(
                f"{title_of(source)} compares items, not episodes, so it takes no environment."
            )
        found = match(
            list(found.feedback()) if isinstance(found, Choices) else found, problem, notes
        )
    if not isinstance(found, Choices):
        if not (found := [feedback for feedback in found if feedback.worth is None]):
            raise InputError(f"{title_of(source)} holds stated worths, and no comparisons.")
        if not any(f.sides[0][0].outcomes or f.sides[0][0].amounts for f in found):
            notes.append(
                "The answers record no outcomes, so these are weights of states and actions. "
                "--env with outcomes=[...] supplies some."
            )
        found = Choices.of(found, discount)
    if skips := int((found.chosen == SKIP).sum()):
        notes.append(f"Skipped or blank answers are left out: {skips:,} of them.")
    return found
