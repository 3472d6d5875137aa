"""Fitting a file of answers, from Python."""

import collections
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import attrs
import numpy as np

from prefrl.base.errors import InputError
from prefrl.base.numerals import counted
from prefrl.base.warnings import collect_warnings, warn
from prefrl.experiments.adopting import PolicyLike
from prefrl.experiments.posing import AnyProblem, build_environment, pose
from prefrl.fitting.record import Fit
from prefrl.interview.answer_files import Choices, Source, read_answers, title_of
from prefrl.interview.earlier import match
from prefrl.interview.export import Told
from prefrl.interview.questions import Side
from prefrl.interview.restoring import kept_policy
from prefrl.learned.policy import Policy
from prefrl.protocols.likes import EnvironmentLike, OracleLike
from prefrl.report.account import Account, planned, unvaried
from prefrl.vocabulary.trajectories import Answer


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
        account = _account(result, choices, Path(title_of(answers)).name, problem, kept)
        from prefrl.report.explanation import write_explanation

        write_explanation(account, Path(out), [answers, baseline])
    return result


def _fit(
    answers: Source,
    env: object,
    link: OracleLike,
    horizon: int | None,
    discount: float | None,
    unplanned: bool,
) -> tuple[Fit, Choices, AnyProblem | None]:
    from prefrl.fitting.fit import Fitter

    found, notes, problem = read_answers(answers), list[str](), None
    if env is not None:
        if isinstance(found, Choices) and found.are_items:
            raise InputError(
                f"{title_of(answers)} compares items, not episodes, so it takes no environment."
            )
        built = build_environment(env)
        any_length = unplanned and horizon is None and discount is None
        problem = pose(built, None, 1 if any_length else horizon, discount)[0]
        matched = match(list(found.told()) if isinstance(found, Choices) else found, problem, notes)
        found = [Told.of(comparison, problem.labels) for comparison in matched]
    choices = found if isinstance(found, Choices) else _as_totals(found, notes, discount or 1.0)
    if skips := int((choices.answers == Answer.SKIP).sum()):
        notes.append(f"Skipped or blank answers are left out: {skips:,} of them.")
    return attrs.evolve(Fitter(choices, link).fit(), notes=tuple(notes)), choices, problem


def _as_totals(answers: Sequence[Told], notes: list[str], discount: float) -> Choices:
    """Totals of outcomes or amounts or, where there are none, counts of states and actions."""
    counted = []
    for side in (Side(routes, told.labels) for told in answers for routes in told.sides):
        totals = collections.defaultdict[str, float](float)
        for route in side.routes:
            if side.continuous and not route.outcomes:
                raise InputError("These answers are about clips with no outcomes to weigh.")
            names = side.labels.outcomes if route.outcomes else ("amount",)
            steps = [
                zip(names, np.ravel(row), strict=True) for row in route.outcomes or route.amounts
            ]
            for step, pairs in enumerate(
                steps or map(_events(side), route.actions, route.states[1:])
            ):
                for name, amount in pairs:
                    totals[name] += discount**step * amount * route.count / side.size
        counted.append(totals)
    if not any(route.outcomes or route.amounts for told in answers for route in told.sides[0]):
        notes.append(
            "The answers record no outcomes, so these are weights of states and actions. "
            "--env with outcomes=[...] supplies some."
        )
    every = tuple(dict.fromkeys(name for totals in counted for name in totals))
    table = np.array([[totals[name] for name in every] for totals in counted])
    verdicts, raters = [told.answer for told in answers], [told.rater or "" for told in answers]
    return Choices(every, table[::2], table[1::2], np.array(verdicts), np.array(raters))


def _events(side: Side) -> Callable[[int, int], list[tuple[str, float]]]:
    return lambda action, arrival: [(f"[{side.action(action)}]", 1.0), (side.state(arrival), 1.0)]


def _account(
    result: Fit, choices: Choices, title: str, problem: AnyProblem | None, baseline: Policy | None
) -> Account:

    voted = choices.answers != Answer.SKIP
    account = Account(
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
        return account
    return attrs.evolve(planned(account, problem), baseline=baseline)
