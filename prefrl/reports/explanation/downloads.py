"""The rules as files: a table to read, a table to play, and a Python function."""

import io
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from prefrl.reports.explanation.account import Account
from prefrl.reports.explanation.changes import action_words
from prefrl.reports.explanation.player import likeliest
from prefrl.reports.explanation.source import SAVED_BASELINE, python_source
from prefrl.views.csv_export import write_csv


def downloads(account: Account) -> dict[str, bytes]:
    """By name. There are none if there are no rules."""
    if not account.changes:
        return {}
    player, problem = account.player, account.player.problem
    source = python_source(player, account.changes, account.always)
    files = {"rules.csv": _csv(_readable(account))}
    if problem.state_space.finite:
        if not problem.labels.bins:
            files["rules-by-state.csv"] = _csv(_by_state(account))
        return files | {"rules.py": source.encode()}
    today = None if account.always else player.baseline.rule_of
    # Rules may be exceptions to earlier ones, which they import, and so need another name.
    earlier = PurePath(today.source.rpartition(":")[0]).stem if today else ""
    files[f"{earlier}_next.py" if earlier.startswith("rules") else "rules.py"] = source.encode()
    if not (account.always or today):
        with tempfile.TemporaryDirectory() as folder:
            problem.policy(player.baseline).save(path := Path(folder, SAVED_BASELINE))
            files[SAVED_BASELINE] = path.read_bytes()
    return files


def _readable(account: Account) -> Iterator[dict[str, object]]:
    for change in account.changes:
        yield {
            "when": change.when or "otherwise",
            "do": change.action,
            "instead of": " or ".join(change.instead),
            "share of decisions": round(change.often, 3),
            "gain": change.gain and float(f"{change.gain.estimate:.3g}"),
            "chance that it is right": change.chance and round(min(change.chance, 0.99), 2),
        }
    if account.changes[-1].when:
        always = account.always and action_words(account.player.problem, account.always)
        yield {"when": "otherwise", "do": always or "as today"}


def _by_state(account: Account) -> Iterator[dict[str, object]]:
    """A state has one row with no step, unless its action changes with the step."""
    problem, labels = account.player.problem, account.player.problem.labels
    table = likeliest(account.player.follow(tuple(change.clause for change in account.changes)))
    for state in np.flatnonzero(problem.model.allowed.any(axis=1)).tolist():
        actions = table[: problem.policy_rows, state].tolist()
        timed: Any = enumerate(actions) if len(set(actions)) > 1 else [(None, actions[0])]
        for step, action in timed:
            yield {"state": labels.state(state), "action": labels.action(action), "step": step}


def _csv(rows: Iterable[Mapping[str, object]]) -> bytes:
    write_csv(rows, text := io.StringIO(), terminal=True)
    return text.getvalue().encode("utf-8-sig")
