"""The page that explains what was learned, for someone who did not answer the questions."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from prefrl.base.arrays import Floats
from prefrl.base.files import output_folder
from prefrl.base.warnings import collect_warnings
from prefrl.models.decisions import Decision, decisions
from prefrl.models.policy import Policy
from prefrl.problems.tabular import TabularProblem
from prefrl.reports import rules, trade_offs
from prefrl.reports.evidence import Evidence, visits
from prefrl.reports.rendering import render, write_page, write_table
from prefrl.runs.evaluator import Evaluator
from prefrl.runs.off_policy import off_policy_evaluation
from prefrl.runs.policy_io import adopt
from prefrl.sheets import source_of
from prefrl.tabular import planning

DOUBTFUL = 0.9
MOST_DOUBTS = 10
MOST_STATES = 1000  # in the page's table. The CSV file has them all.
OURS = "This policy"


class Choice(NamedTuple):
    """What the policy does in a state, over a span of steps. `visits` is per episode."""

    state: str
    steps: str
    action: str
    visits: float
    confidence: float | None
    status: str | None


class Explanation(str):
    """The page's HTML, which needs no other file. Its `article` can stand inside another page."""

    article: str

    def _repr_html_(self) -> str:
        return self.article


def explanation_page(evidence: Evidence) -> Explanation:
    """The page alone."""
    with tempfile.TemporaryDirectory() as name:
        context = _context(evidence, folder := Path(name))
        page = Explanation(render(folder, "explanation.html", **context))
        page.article = render(folder, "explanation.html", **context, embedded=True)
    return page


def write_explanation(evidence: Evidence, out: Path, inputs: Iterable[object]) -> Path:
    """The page, with its figure and tables beside it. It leaves the files `inputs` alone."""
    paths = [source_of(given)[0] for given in inputs if isinstance(given, str | os.PathLike)]
    with output_folder(out, paths) as folder:
        tables = {name: rows for name, rows in evidence.tables.items() if rows}
        for name, rows in tables.items():
            write_table(folder / f"{name}.csv", rows)
        write_page(folder, "explanation.html", **_context(evidence, folder), files=tables)
    return out / "index.html"


def _context(evidence: Evidence, folder: Path) -> dict[str, Any]:
    problem, policy = evidence.problem, evidence.policy
    context: dict[str, Any] = {
        "title": evidence.title,
        "evidence": evidence,
        "trade_offs": list(trade_offs.sentences(evidence.names, evidence.draws, evidence.unvaried)),
        "each_rater": {
            name: list(trade_offs.sentences(evidence.names, draws, evidence.unvaried))
            for name, draws in evidence.rater_draws.items()
        },
    }
    if problem is None or policy is None:
        return context
    with collect_warnings(quiet=True):  # both were fitted to this problem, with their warnings
        others = {OURS: (played := adopt(policy, problem))}
        if evidence.baseline is not None:
            others["Baseline"] = adopt(evidence.baseline, problem)
    if problem.state_space.finite:
        table = played[: problem.policy_rows]
        context["rules"] = simple = rules.simplify(problem, table, evidence.reward)
        if simple is not None:
            others["The rules"] = simple.policy[
                np.minimum(np.arange(problem.horizon), len(table) - 1)
            ]
        often = visits(problem, table)
        states = np.argsort(-often.sum(axis=0), kind="stable")
        states = states[policy.decisions[:, states].any(axis=0)]
        listed = decisions(policy, evidence.status, evidence.confidence, states[:MOST_STATES])
        choices = [_choice(policy, decision, often) for decision in listed]
        doubts = [
            c
            for c in choices
            if c.visits > 0 and (c.status == "open" or (c.confidence or 1) < DOUBTFUL)
        ]
        doubts.sort(key=lambda c: -c.visits * (1 - (c.confidence or 0)))
        assessed = evidence.confidence is not None or evidence.status is not None
        context |= {"choices": choices, "unlisted": max(len(states) - MOST_STATES, 0)}
        context |= {"doubts": doubts[:MOST_DOUBTS] if assessed else None, "doubted": len(doubts)}
    return context | _outcomes(evidence, others, folder)


def _outcomes(evidence: Evidence, policies: dict[str, Any], folder: Path) -> dict[str, Any]:
    problem = evidence.problem
    assert problem is not None
    if not problem.labels.outcomes:
        return {}
    totals = {
        name: Evaluator.of(problem).value(played).outcomes for name, played in policies.items()
    }
    log = off_policy_evaluation(problem, policies[OURS]).findings
    if "logged" in log:
        totals["Logged"] = {name: row["logged"] for name, row in log["logged"].items()}
    elif "Baseline" not in totals and isinstance(problem, TabularProblem) and problem.mdp:
        totals["At random"] = Evaluator.of(problem).outcomes(planning.uniform_weights(problem.mdp))
    known = {name: found for name, found in totals.items() if found is not None}
    context = {"totals": known, "log": log, "outcomes": problem.labels.outcomes}
    if evidence.draws is not None and OURS in known:
        found = trade_offs.frontier(problem, evidence.draws.mean(axis=0))
        if found is not None:
            drawn = {name: known[name] for name in (OURS, "Baseline", "Logged") if name in known}
            trade_offs.draw_frontier(folder / "trade-off", found, drawn)
            context["frontier"] = found.names
    return context


def _choice(policy: Policy, decision: Decision, often: Floats) -> Choice:
    state, always = decision.state, policy.decisions[:, decision.state].sum() == len(decision.steps)
    return Choice(
        policy.labels.state(state),
        "any" if always else decision.span(" to "),
        policy.labels.action(decision.action),
        float(often[decision.steps, state].sum()),
        decision.confidence,
        None if decision.status is None else decision.status.name.lower(),
    )
