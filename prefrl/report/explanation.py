"""The page that explains what was learned, for someone who did not answer the questions."""

import itertools
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from prefrl.base.arrays import Floats
from prefrl.base.files import output_folder
from prefrl.experiments.adopting import adopt
from prefrl.experiments.logged import against_the_log
from prefrl.experiments.valuation import Valuation
from prefrl.learned.policy import Policy
from prefrl.mdp import planning
from prefrl.problems.problem import Problem
from prefrl.report import rules, trade_offs
from prefrl.report.account import Account, visits
from prefrl.report.pages import render, write_page, write_table
from prefrl.sheets import source_of
from prefrl.vocabulary.declarations import Status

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


def explanation_page(account: Account) -> str:
    """The page alone."""
    with tempfile.TemporaryDirectory() as folder:
        return render(Path(folder), "explanation.html", **_context(account, Path(folder)))


def write_explanation(account: Account, out: Path, inputs: Iterable[object]) -> Path:
    """The page, with its figure and tables beside it. It leaves the files `inputs` alone."""
    paths = [source_of(given)[0] for given in inputs if isinstance(given, str | os.PathLike)]
    with output_folder(out, paths) as folder:
        tables = {name: rows for name, rows in account.tables.items() if rows}
        for name, rows in tables.items():
            write_table(folder / f"{name}.csv", rows)
        write_page(folder, "explanation.html", **_context(account, folder), files=tables)
    return out / "index.html"


def _context(account: Account, folder: Path) -> dict[str, Any]:
    problem, policy = account.problem, account.policy
    context: dict[str, Any] = {
        "title": account.title,
        "account": account,
        "trade_offs": list(trade_offs.sentences(account.names, account.draws, account.unvaried)),
        "each_rater": {
            name: list(trade_offs.sentences(account.names, draws, account.unvaried))
            for name, draws in account.rater_draws.items()
        },
    }
    if problem is None or policy is None:
        return context
    played = adopt(policy, problem, lambda _: None)
    others = {OURS: played}
    if account.baseline is not None:
        others["Baseline"] = adopt(account.baseline, problem, lambda _: None)
    if isinstance(problem, Problem):
        table = played[: problem.policy_rows]
        context["rules"] = simple = rules.simplify(problem, table, account.taste)
        if simple is not None:
            others["The rules"] = simple.policy[
                np.minimum(np.arange(problem.horizon), len(table) - 1)
            ]
        often = visits(problem, table)
        states = np.argsort(-often.sum(axis=0), kind="stable")
        states = states[policy.decisions[:, states].any(axis=0)]
        choices = [
            c for s in states[:MOST_STATES].tolist() for c in _choices(account, policy, s, often)
        ]
        doubts = [
            c
            for c in choices
            if c.visits > 0 and (c.status == "open" or (c.confidence or 1) < DOUBTFUL)
        ]
        doubts.sort(key=lambda c: -c.visits * (1 - (c.confidence or 0)))
        assessed = account.confidence is not None or account.status is not None
        context |= {"choices": choices, "unlisted": max(len(states) - MOST_STATES, 0)}
        context |= {"doubts": doubts[:MOST_DOUBTS] if assessed else None, "doubted": len(doubts)}
    return context | _outcomes(account, others, folder)


def _outcomes(account: Account, policies: dict[str, Any], folder: Path) -> dict[str, Any]:
    problem = account.problem
    assert problem is not None
    if not problem.labels.outcomes:
        return {}
    totals = {
        name: Valuation.of(problem).value(played).outcomes for name, played in policies.items()
    }
    log = against_the_log(problem, policies[OURS]).findings
    if "logged" in log:
        totals["Logged"] = {name: row["logged"] for name, row in log["logged"].items()}
    elif "Baseline" not in totals and isinstance(problem, Problem) and problem.mdp:
        totals["At random"] = Valuation.of(problem).outcomes(planning.uniform_weights(problem.mdp))
    known = {name: found for name, found in totals.items() if found is not None}
    context = {"totals": known, "log": log, "outcomes": problem.labels.outcomes}
    if isinstance(problem, Problem) and account.draws is not None and OURS in known:
        found = trade_offs.frontier(problem, account.draws.mean(axis=0))
        if found is not None:
            drawn = {name: known[name] for name in (OURS, "Baseline", "Logged") if name in known}
            trade_offs.draw_frontier(folder / "trade-off", found, drawn)
            context["frontier"] = found.names
    return context


def _choices(account: Account, policy: Policy, state: int, often: Floats) -> Iterator[Choice]:
    """One state's decisions. Steps that agree are given as one."""
    labels, confidence, status = policy.labels, account.confidence, account.status
    steps = np.flatnonzero(policy.decisions[:, state]).tolist()

    def kind(step: int) -> tuple[int, str | None]:
        mark = None if status is None else Status(status[step, state]).name.lower()
        return int(policy.table[step, state]), mark

    for (action, mark), run in itertools.groupby(steps, kind):
        span = list(run)
        words = f"{span[0]}" if len(span) == 1 else f"{span[0]} to {span[-1]}"
        weights = often[span, state]
        sure = None
        if confidence is not None:
            sure = float(np.average(confidence[span, state], weights=weights + 1e-12))
        when = "any" if len(span) == len(steps) else words
        yield Choice(
            labels.state(state), when, labels.action(action), float(weights.sum()), sure, mark
        )
