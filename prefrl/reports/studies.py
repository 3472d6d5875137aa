"""Gathers from a study what its explanation needs."""

import itertools
import shlex
import sys
from collections import Counter
from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from prefrl.base.errors import InputError, PrefrlError
from prefrl.base.numerals import counted
from prefrl.base.text import listing
from prefrl.base.warnings import collect_warnings, warn
from prefrl.data.declarations import Stop
from prefrl.data.feedback import Feedback
from prefrl.data.routes import trajectories
from prefrl.data.trajectories import Answer
from prefrl.feedback.export import answer_rows
from prefrl.models.policy import Policy
from prefrl.models.result import Result
from prefrl.models.reward_model import RewardModel
from prefrl.models.rule import NAMED
from prefrl.problems.base import Problem
from prefrl.problems.building import BuiltEnvironment, build_environment, build_problem
from prefrl.registry.components import create
from prefrl.reports.evidence import Disagreement, Evidence, unvaried
from prefrl.runs.duels import VERDICTS
from prefrl.runs.learned_reward import TabularReward
from prefrl.runs.policy_io import PolicyLike, kept_policy
from prefrl.runs.statements import requirements
from prefrl.storage.journal import Journal
from prefrl.storage.reading import families, sole_result, standing_results, stored_answers
from prefrl.storage.store import Store
from prefrl.views.csv_export import policy_rows
from prefrl.views.question import Question, Side
from prefrl.views.verdict import verdict_of

LONGEST_SIDE = 300  # characters
MOST_PARTS = 3  # of an observation, that tell two clips apart
ENDINGS = {
    Stop.PAUSED: "More are to come.",
    Stop.IDENTIFIED: "The learner then had all that it needed.",
    Stop.QUERIES: "That is as many questions as were planned.",
    Stop.EPISODES: "The learner then reached its cap on episodes.",
    Stop.STEPS: "The learner then reached its cap on steps.",
    Stop.FINISHED: "The learner then had no more to ask.",
}


def explained(store: Store, baseline: PolicyLike | None, env: object = None) -> Evidence | None:
    """The account of a study that is about one policy, or None for one that compares runs."""
    journal = Journal(store)
    if journal.exists():
        if (result := journal.result()) is None:
            raise InputError(f"{str(store.path)!r} holds no result yet. Run `prefrl resume` on it.")
    elif baseline is not None:
        result = sole_result(store.path)
    else:
        seeds = set[int]().union(*(store.planned(mix.id) for mix in store.configurations()))
        if len(seeds) != 1 or len(families(store)) != 1:
            return None
        found = list(itertools.islice(standing_results(store), 2))
        if len(found) != 1 or not (found[0].weights or found[0].baseline):
            return None
        result = found[0]
    if baseline is None and env is None:
        return evidence_of(store, result)
    with collect_warnings() as warnings:
        problem = stored_problem(journal, result, env)
        kept = None if baseline is None else kept_policy(baseline, problem)
    return evidence_of(store, result.with_warnings(warnings), problem, kept)


def evidence_of(
    store: Store, result: Result, problem: Problem | None = None, baseline: Policy | None = None
) -> Evidence:
    """The `problem` and the `baseline` are by default the study's own, if they can be had."""
    journal, answers = Journal(store), list(stored_answers(store))
    model, missing = result.reward_model, []
    if problem is None:
        try:
            problem = stored_problem(journal, result)
        except PrefrlError as error:
            missing.append(f"The policy is left out, since its problem cannot be built. {error}")
    own = journal.baseline() if journal.exists() else result.baseline_policy
    baseline = baseline or own
    test = journal.blind_test(result.policy) if journal.exists() and baseline == own else None
    rules = [policy.rule for policy in (result.policy, baseline) if policy and policy.rule]
    if unnamed := [rule.source for rule in rules if not (rule.function or rule.code in NAMED)]:
        problem = None
        missing.append(
            f"The study does not hold the code of {unnamed[0]}. To see what changes and what that "
            f"gains, name it again: add --baseline {shlex.quote(unnamed[0])}"
        )
    for message in missing:
        warn(message)
    before = baseline.rule.defaults() if problem and baseline and baseline.rule else {}
    tuned = (result.tuned or {}).items()
    weights = result.weights or {}
    specs = [("Problem", result.env), ("Learner", result.learner), ("Answered with", result.oracle)]
    evidence = Evidence(
        title=store.path.name,
        lead=_lead(result, answers),
        verdict=verdict_of(test, ("The policy", "Today’s rule")) if test else None,
        partial=result.stop == Stop.PAUSED,
        resume=f"prefrl resume {shlex.quote(store.path.name)}" if journal.exists() else None,
        specs=specs,
        notes=result.notes,
        warnings=[*missing, *result.warnings],
        problem=problem,
        policy=None if "verdict" in result.findings else result.policy,
        baseline=baseline,
        seed=result.seed,
        loss_bound=result.loss_bound,
        requirements=requirements(result.require or (), result.policy.labels),
        tuned=[(name, before[name], now) for name, now in tuned if before.get(name, now) != now],
        findings=result.findings,
        confidence=result.confidence,
        status=result.status,
        tables={
            "policy": list(policy_rows(result)),
            "answers": list(answer_rows(answers)),
            "weights": [{"outcome": name, **weight} for name, weight in weights.items()],
        },
    )
    if model is None:
        return evidence
    mdp = problem.mdp if problem else None
    try:
        disagreements = list(_disagreements(answers, model))
    except PrefrlError:  # its features are a Python function, which was not stored
        disagreements = None
    return attrs.evolve(
        evidence,
        names=model.features.labels.outcomes,
        draws=model.draws,
        unvaried=_unvaried(answers, model.features.labels.outcomes),
        model=model,
        disagreements=disagreements,
        reward=TabularReward.of(problem, mdp, model) if problem and mdp else None,
    )


def _unvaried(answers: Sequence[Feedback], names: Sequence[str]) -> tuple[str, ...]:
    totals = [
        [list(Side(routes, feedback.labels).totals().values()) for routes in feedback.sides[:2]]
        for feedback in answers
        if feedback.answer != Answer.SKIP and feedback.labels.outcomes == names
    ]
    return unvaried(names, *np.swapaxes(totals, 0, 1)) if names and totals else ()


def _lead(result: Result, answers: Sequence[Feedback]) -> str:
    """Who gave the answers, and why there are no more."""
    votes = [feedback for feedback in answers if feedback.answer != Answer.SKIP]
    raters = Counter[str | None]()
    for feedback in votes:
        raters[feedback.rater or None] += feedback.count
    said = f"This rests on {counted(raters.total(), 'answers')}"
    if len(raters) > 1:
        each = (f"{n:,} by {name or 'someone unnamed'}" for name, n in raters.most_common())
        said += f" ({listing(each)})"
    elif any(raters):
        said += f" by {next(iter(raters))}"
    if earlier := sum(feedback.count for feedback in votes if feedback.number is None):
        said += f", {earlier:,} of them from earlier"
    if stated := sum(feedback.worth is not None for feedback in answers):
        said += f", and on {counted(stated, 'stated worths')}"
    if skips := len(answers) - len(votes) - stated:
        said += f" ({skips:,} more {'was' if skips == 1 else 'were'} skipped)"
    said += (
        ". No new question was asked." if result.max_queries == 0 else f". {ENDINGS[result.stop]}"
    )
    if verdict := result.findings.get("verdict"):
        said += f" The verdict: {VERDICTS[verdict]}."
    if result.findings.get("thin"):
        said += " The log has few records of some actions, which more answers cannot mend."
    return said


def _disagreements(answers: Sequence[Feedback], model: RewardModel) -> Iterator[Disagreement]:
    """Where raters want different things, each is judged by their own weights of the outcomes."""
    for feedback in answers:
        if feedback.answer < Answer.TIE:
            chosen, other = feedback.sides[:2][:: 1 if feedback.answer == Answer.FIRST else -1]
            weights = model.weights.copy()
            if (own := model.raters.get(feedback.rater or "")) is not None:
                weights[model.features.blocks["outcomes"]] = own.mean(axis=0)
            ours, theirs = (model.features.mean(trajectories(side)) for side in (chosen, other))
            if (ours - theirs) @ weights < -1e-12:
                texts = _briefs(Side(chosen, feedback.labels), Side(other, feedback.labels))
                yield Disagreement(str(feedback.number or "earlier"), feedback.rater, *texts)


def _briefs(first: Side, second: Side) -> list[str]:
    """Each side in a few words, on what tells it from the other."""
    rows = Question("", 0, first, second).totals()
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


def stored_problem(journal: Journal, result: Result, env: object = None) -> Problem:
    """A run's problem without its reward, from the study's copy or else from its spec.

    A study may be a stranger's, so a spec that imports a module must also be given as `env`.
    """
    if journal.exists() and (copy := journal.table()) is not None:
        built = BuiltEnvironment(result.env, copy)
    elif env is not None:
        built = build_environment(env)
        if built.spec != result.env:
            raise InputError(f"The study's environment is {result.env}, and not {built.spec}.")
    else:
        component = create("environment", result.env)
        module = getattr(component, "imports", None)
        if module is not None and module not in sys.modules:
            raise InputError(
                f"Building it would run the module {module!r}, which the study names. If you "
                f"trust that, add --env {shlex.quote(result.env)}"
            )
        built = build_environment(component)
    problem = build_problem(built, None, result.horizon, result.discount)[0]
    if problem.mdp and not journal.exists():
        table = build_problem(built, result.reward, result.horizon, result.discount)[0].mdp
        if table and table.digest not in {mix.mdp_hash for mix in journal.store.configurations()}:
            raise InputError("Its file or its code has changed since the run.")
    return problem
