"""Gathers from a study what its explanation needs."""

import itertools
from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from prefrl.base.errors import InputError, PrefrlError
from prefrl.base.numerals import figure
from prefrl.base.warnings import collect_warnings
from prefrl.experiments.adopting import PolicyLike, families, sole_result, standing_results
from prefrl.experiments.csv_export import policy_rows
from prefrl.experiments.duels import VERDICTS
from prefrl.experiments.posing import AnyProblem
from prefrl.experiments.result import Result
from prefrl.experiments.store import Store
from prefrl.interview.export import Told, answer_rows, stored_answers
from prefrl.interview.journal import Journal
from prefrl.interview.questions import Question, Side
from prefrl.interview.restoring import kept_policy, stored_problem
from prefrl.learned.reward_model import RewardModel
from prefrl.problems.problem import Problem
from prefrl.report.account import Account, Disagreement, Taste, unvaried
from prefrl.report.names import short_names
from prefrl.vocabulary.declarations import Stop
from prefrl.vocabulary.routes import trajectories
from prefrl.vocabulary.trajectories import Answer

LONGEST_SIDE = 300  # characters
MOST_PARTS = 3  # of an observation, that tell two clips apart
ENDINGS = {
    Stop.PAUSED: "The study is not finished, so this is a partial result.",
    Stop.IDENTIFIED: "The learner then had all that it needed.",
    Stop.QUERIES: "That is as many questions as were planned.",
    Stop.EPISODES: "The learner then reached its cap on episodes.",
    Stop.STEPS: "The learner then reached its cap on steps.",
    Stop.FINISHED: "The learner then had no more to ask.",
}


def explained(store: Store, baseline: PolicyLike | None, env: object = None) -> Account | None:
    """The account of a study that is about one policy, or None for one that compares runs."""
    journal = Journal(store)
    if journal.exists():
        if (result := journal.result()) is None:
            raise InputError(f"{str(store.path)!r} holds no result yet. Run `prefrl resume` on it.")
    elif baseline is not None:
        result = sole_result(store.path)
    else:
        ((seeds,),) = store.read("SELECT max(first_seed + seeds) - min(first_seed) FROM plans")
        if seeds != 1 or len(families(store)) != 1:
            return None
        found = list(itertools.islice(standing_results(store), 2))
        if len(found) != 1 or (result := found[0]).weights is None:
            return None
    if baseline is None and env is None:
        return account_of(store, result)
    with collect_warnings() as warnings:
        problem = stored_problem(journal, result, env)
        kept = None if baseline is None else kept_policy(baseline, problem)
    account = account_of(store, result.with_warnings(warnings), problem)
    return attrs.evolve(account, baseline=kept or account.baseline)


def account_of(store: Store, result: Result, problem: AnyProblem | None = None) -> Account:
    """Without the `problem`, it is put together from the study if that can be done."""
    journal, answers = Journal(store), list(stored_answers(store))
    model, notes = result.reward_model, list(result.notes)
    if problem is None:
        try:
            problem = stored_problem(journal, result)
        except PrefrlError as error:
            notes.append(f"The policy is left out, since its problem cannot be built. {error}")
    weights = result.weights or {}
    specs = [("Problem", result.env), ("Learner", result.learner), ("Answered with", result.oracle)]
    account = Account(
        title=store.path.name,
        lead=_lead(result, answers),
        checks=[(what, short_names([spec])[spec]) for what, spec in specs],
        specs=specs,
        notes=notes,
        warnings=result.warnings,
        raters=result.findings.get("raters") or {},
        problem=problem,
        policy=None if "verdict" in result.findings else result.policy,
        baseline=journal.baseline() if journal.exists() else None,
        confidence=result.confidence,
        status=result.status,
        tables={
            "policy": list(policy_rows(result)),
            "answers": list(answer_rows(store)),
            "weights": [{"outcome": name, **weight} for name, weight in weights.items()],
        },
    )
    if model is None:
        return account
    mdp = problem.mdp if problem else None
    try:
        disagreements = list(_disagreements(answers, model))
    except PrefrlError:  # its features are a Python function, which was not stored
        disagreements = None
    return attrs.evolve(
        account,
        names=model.features.labels.outcomes,
        draws=model.draws,
        unvaried=_unvaried(answers, model.features.labels.outcomes),
        rater_draws=model.raters,
        parts=model.parts,
        disagreements=disagreements,
        taste=Taste.of(problem, mdp, model) if isinstance(problem, Problem) and mdp else None,
    )


def _unvaried(answers: Sequence[Told], names: Sequence[str]) -> tuple[str, ...]:
    totals = [
        [list(Side(routes, told.labels).totals().values()) for routes in told.sides]
        for told in answers
        if told.answer != Answer.SKIP and told.labels.outcomes == names
    ]
    return unvaried(names, *np.swapaxes(totals, 0, 1)) if names and totals else ()


def _lead(result: Result, answers: Sequence[Told]) -> str:
    votes = [told for told in answers if told.answer != Answer.SKIP]
    raters = ", ".join(dict.fromkeys(told.rater for told in votes if told.rater))
    earlier, skips = sum(told.number is None for told in votes), len(answers) - len(votes)
    said = f"This rests on {len(votes):,} answer{'s' * (len(votes) != 1)}" + f" by {raters}" * bool(
        raters
    )
    said += f", {earlier:,} of them from earlier" * bool(earlier)
    said += f" ({skips:,} more {'was' if skips == 1 else 'were'} skipped)" * bool(skips)
    said += ". " + (
        "No new question was asked." if result.max_queries == 0 else ENDINGS[result.stop]
    )
    if verdict := result.findings.get("verdict"):
        said += f" The verdict: {VERDICTS[verdict]}."
    if result.loss_bound is not None and result.loss_bound < 1:
        said += (
            " With 95% probability, the policy gives up at most "
            f"{figure(100 * result.loss_bound, 2)}% of what the best one would gain over acting at "
            "random."
        )
    elif result.loss_bound is not None:
        grounds = "The answers and the log" if "thin" in result.findings else "The answers"
        said += (
            f" {grounds} do not yet rule out that the policy is no better than acting at random."
        )
    if result.findings.get("thin"):
        said += " The log has few records of some of its actions, which more answers cannot mend."
    return said


def _disagreements(answers: Sequence[Told], model: RewardModel) -> Iterator[Disagreement]:
    for told in answers:
        if told.answer < Answer.TIE:
            chosen, other = told.sides[:: 1 if told.answer == Answer.FIRST else -1]
            if model.score(trajectories(chosen)) < model.score(trajectories(other)) - 1e-12:
                texts = _briefs(Side(chosen, told.labels), Side(other, told.labels))
                yield Disagreement(str(told.number or "earlier"), told.rater, *texts)


def _briefs(first: Side, second: Side) -> list[str]:
    """Each side in a few words, on what tells it from the other."""
    rows = Question("", 0, first, second, None, None, "", None).totals()
    rows = [row for row in rows if row[1] != row[2]]
    if not rows and first.continuous:
        seen = [np.concatenate([route.states for route in side.routes]) for side in (first, second)]
        means, spans = [steps.mean(axis=0) for steps in seen], np.ptp(np.concatenate(seen), axis=0)
        apart = np.abs(means[0] - means[1]) / np.where(spans > 0, spans, np.inf)
        rows = [
            (f"mean {first.part(at)}", f"{means[0][at]:.2f}", f"{means[1][at]:.2f}")
            for at in np.argsort(-apart)[: min(MOST_PARTS, np.count_nonzero(apart))]
        ]
    texts = (
        ", ".join(f"{row[0]} {row[at]}" for row in rows) or str(side).replace("\n", "; ")
        for at, side in ((1, first), (2, second))
    )
    return [text if len(text) <= LONGEST_SIDE else text[:LONGEST_SIDE] + "…" for text in texts]
