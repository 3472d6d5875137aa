"""The rules as files: a table to read, a table to play, and a plain Python function.

A user's text enters the code only through `repr`, or as a comment with no control character.
"""

import io
import keyword
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from prefrl.base.arrays import flatten, unflatten
from prefrl.base.text import printable
from prefrl.data.bins import Bins
from prefrl.data.spaces import Real
from prefrl.problems.base import Problem
from prefrl.reports.explanation.account import Account
from prefrl.reports.explanation.player import likeliest, state_columns
from prefrl.reports.explanation.rules import Choice, Condition
from prefrl.reports.rendering import render
from prefrl.runs.policy_io import observation_of
from prefrl.views.csv_export import write_csv


def downloads(account: Account) -> dict[str, bytes]:
    """By name."""
    player, problem, name = account.player, account.player.problem, "rules"
    files = {"rules.csv": _csv(_readable(account))}
    if problem.labels.bins:
        known = _readings(problem.labels.bins)
    elif problem.state_space.finite:
        known, files["rules-by-state.csv"] = _states(account), _csv(_by_state(account))
    elif account.always:
        known = {"always": _action(problem, account.always)}
    elif rule := player.baseline.rule_of:
        path, _, function = rule.source.rpartition(":")
        module = PurePath(path).stem if path else getattr(rule.function, "__module__", "")
        plain = (
            p.isidentifier() and not keyword.iskeyword(p) for p in [*module.split("."), function]
        )
        known = {"rule": rule, "path": path, "function": function, "module": all(plain) and module}
        if module.startswith("rules"):  # these amend earlier rules, which they have to import
            name = f"{module}_next"
    else:
        with tempfile.TemporaryDirectory() as folder:
            problem.policy(player.baseline).save(saved := Path(folder, "today.npz"))
            known, files[saved.name] = {}, saved.read_bytes()
    clauses = [
        {
            "words": printable(f"{change.when or 'Otherwise'}: {change.action}"),
            "tests": [test for each in change.clause.conditions for test in _tests(account, each)],
            "action": _action(problem, change.clause.choice),
        }
        for change in account.changes
        if change.clause.choice
    ]
    nested = not isinstance(problem.labels.state_form or "", str)
    source = render(Path(), "explanation_rules.txt", clauses=clauses, nested=nested, **known)
    return files | {f"{name}.py": f"{source.rstrip()}\n".encode()}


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
        yield {"when": "otherwise", "do": account.otherwise}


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


def _readings(bins: Bins) -> dict[str, Any]:
    """For each column of a raw log: any names, and what stands in for an unknown value."""
    readings = [bins.readings[at] for at in bins.tested]
    usual = [Bins.OTHER if Bins.OTHER in r.names else r.decode(r.usual) for r in readings]
    return {"readings": {r.name: (list(r.names), u) for r, u in zip(readings, usual, strict=True)}}


def _states(account: Account) -> dict[str, Any]:
    """For each state: its attributes, today's actions by step, and the actions that it allows."""
    problem, today = account.player.problem, likeliest(account.player.baseline)
    allowed, columns, states = problem.model.allowed, state_columns(problem), {}
    single = np.isscalar(observation_of(problem, 0))
    own = [_own(problem, Choice(action)) for action in range(allowed.shape[1])]
    for state in np.flatnonzero(allowed.any(axis=1)).tolist():
        steps = today[:, state] if np.ptp(today[:, state]) else today[:1, state]
        seen = observation_of(problem, state)
        states[str(seen if single else flatten(seen).tolist())] = (
            {name: column[state].item() for name, column in columns.items()},
            [own[action] for action in steps],
            [own[action] for action in np.flatnonzero(allowed[state])],
        )
    return {"states": states, "single": single, "masked": not allowed[allowed.any(axis=1)].all()}


def _tests(account: Account, condition: Condition) -> Iterator[str]:
    names, finite = account.player.names, account.player.problem.state_space.finite
    key = names[condition.column] if finite else condition.column
    subject = "step" if condition.column == len(names) - 1 else f"x[{key!r}]"
    for relation, value in condition.tests:
        if isinstance(value, tuple) and len(value) == 1:
            relation, value = "==" if relation == "in" else "!=", value[0]
        yield f"{subject} {relation} {value!r}".removesuffix(".0")


def _action(problem: Problem, choice: Choice) -> str:
    if choice.relative and isinstance(space := problem.action_space, Real):
        bounds = f"{space.low.tolist()}, {space.high.tolist()}"
        return f"np.clip(np.ravel(usual) + {np.array(choice.action).tolist()}, {bounds})"
    return repr(_own(problem, choice))


def _own(problem: Problem, choice: Choice) -> Any:
    """An action as the user's environment takes it, or by name in a table of names."""
    labels, space = problem.labels, problem.action_space
    if isinstance(space, Real):
        return _plain(unflatten(labels.action_form, space.clip(choice.action)))
    assert isinstance(choice.action, int)
    named = problem.mdp and labels.actions and not (labels.state_form or labels.bins)
    return labels.action(choice.action) if named else _plain(space.decode(choice.action))


def _plain(value: Any) -> Any:
    """Without numpy's types, and without the stray digits of single precision."""
    if isinstance(value, Mapping):
        return {key: _plain(part) for key, part in value.items()}
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    array = np.asarray(value)
    return (array.astype(str).astype(float) if array.dtype.kind == "f" else array).tolist()
