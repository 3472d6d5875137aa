"""Rules as the source of a plain Python function. A user's text enters only as a literal, through
`repr`, or as a comment with its control characters spelled out."""

import keyword
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np

from prefrl.base.arrays import flatten, unflatten
from prefrl.base.text import printable
from prefrl.data.bins import Bins, Reading
from prefrl.data.spaces import Real
from prefrl.problems.base import Problem
from prefrl.reports.explanation.changes import Change, action_words
from prefrl.reports.explanation.player import Player, likeliest, state_columns
from prefrl.reports.explanation.rules import STEP, TODAY, Choice, Condition
from prefrl.runs.policy_io import observation_of

HEADER = '''"""Rules that prefrl made of a learned policy. Name them as rules.py:rule."""'''
SAVED_BASELINE = "today.npz"
READ = '''def read(column, value):
    """A missing value or an unknown name counts as the usual one."""
    if column in NAMES:
        known = {name.casefold(): name for name in NAMES[column]}
        return known.get(str(value).strip().casefold(), USUAL[column])
    missing = str(value).strip().casefold() in ("", "-", "?", "na", "n/a", "<na>", "null", "none")
    return USUAL[column] if missing or math.isnan(float(value)) else float(value)'''


def python_source(player: Player, changes: Sequence[Change], always: Choice | None) -> str:
    """A module with `rule(observation, step=0)`. Today's rule may be `always` one choice."""
    problem, clauses = player.problem, [change.clause for change in changes]
    read = {condition.column for clause in clauses for condition in clause.conditions}
    if bins := problem.labels.bins:
        top, body = _from_readings(
            [r for r in bins.readings if r.name in (player.names[at] for at in read)]
        )
    elif problem.state_space.finite:
        top, body = _from_table(player, changes, read)
    else:
        top, body = _from_simulator(player, always)
    for change in changes:
        choice = change.clause.choice
        assert choice is not None
        tests = [test for c in change.clause.conditions for test in _tests(player, c)]
        if _is_barred(problem, choice):
            tests.append(f"{_action(problem, choice)} in ALLOWED[state]")
        body += [f"# {printable(change.when or 'Otherwise')}: {printable(change.action)}"]
        given = f"return {_action(problem, choice)}"
        body += [f"if {' and '.join(tests)}:", f"    {given}"] if tests else [given]
    body += ["return usual"] if tests else []
    lines = [HEADER, "", *top, "", "", "def rule(observation, step=0):"]
    return "\n".join([*lines, *(f"    {line}" for line in body), ""])


def _from_readings(readings: Sequence[Reading]) -> tuple[list[str], list[str]]:
    """An observation maps a raw log's columns to values."""
    usual = {reading.name: reading.decode(reading.usual) for reading in readings}
    usual |= {reading.name: Bins.OTHER for reading in readings if Bins.OTHER in reading.names}
    names = {reading.name: list(reading.names) for reading in readings if reading.names}
    top = ["import math", "", f"USUAL = {usual!r}", f"NAMES = {names!r}", "", "", READ]
    return top, ["x = {column: read(column, observation[column]) for column in USUAL}"]


def _from_table(
    player: Player, changes: Sequence[Change], read: set[int]
) -> tuple[list[str], list[str]]:
    """Today's rule and the attributes are written out for each state."""
    problem, allowed = player.problem, player.problem.model.allowed
    states = np.flatnonzero(allowed.any(axis=1)).tolist()
    seen = {state: observation_of(problem, state) for state in states}
    whole = all(
        isinstance(observation, str | int | float | np.integer) for observation in seen.values()
    )
    keys = {s: str(o if whole else flatten(o).tolist()) for s, o in seen.items()}
    today = likeliest(player.baseline)
    decided = np.where(problem.decisions[: len(today)], today, -1)
    timed = bool(((decided >= 0) & (decided != decided.max(axis=0))).any())
    rows = today if timed else np.where(decided >= 0, decided, -1).max(axis=0, keepdims=True)
    rows = np.where(rows >= 0, rows, today[0])
    own = [_own(problem, Choice(action)) for action in range(allowed.shape[1])]
    columns = [(at, *pair) for at, pair in enumerate(state_columns(problem).items()) if at in read]
    tables: dict[str, Any] = {
        "TODAY": {
            keys[s]: [own[a] for a in rows[:, s]] if timed else own[rows[0, s]] for s in states
        },
        "FACTS": {keys[s]: {name: column[s].item() for _, name, column in columns} for s in states},
    }
    if any(_is_barred(problem, change.clause.choice) for change in changes):
        tables["ALLOWED"] = {keys[s]: [own[a] for a in np.flatnonzero(allowed[s])] for s in states}
    top = []
    for name, table in tables.items():
        top += [f"{name} = {{", *(f"    {key!r}: {row!r}," for key, row in table.items()), "}"]
    if any(column.dtype.kind == "f" and not np.isfinite(column).all() for *_, column in columns):
        top.insert(0, "from math import inf, nan")
    return top if whole else ["from prefrl.toolkit import flatten", *top], [
        f"state = str({'observation' if whole else 'flatten(observation).tolist()'})",
        f"x, usual = FACTS[state], TODAY[state]{f'[min(step, {len(rows) - 1})]' if timed else ''}",
    ]


def _from_simulator(player: Player, always: Choice | None) -> tuple[list[str], list[str]]:
    problem, top = player.problem, ["import numpy as np"]
    body = ["x = np.ravel(observation)"]
    if not isinstance(problem.labels.state_form or "", str):
        top, body = [*top, "from prefrl.toolkit import flatten"], ["x = flatten(observation)"]
    if always is not None:
        return top, [*body, f"usual = {_action(problem, always)}"]
    if (rule := player.baseline.rule_of) is None:
        top += ["import prefrl", "", f"today = prefrl.Policy.load({SAVED_BASELINE!r})"]
        return top, [*body, "usual = today(observation, step)"]
    path, _, name = rule.source.rpartition(":")
    module = PurePath(path).stem if path else getattr(rule.function, "__module__", "")
    names = [*module.split("."), name]
    if all(part.isidentifier() and not keyword.iskeyword(part) for part in names):
        top += ["", f"from {module} import {name} as today  # keep this file beside that one"]
    elif path:
        top += ["import runpy", "", f"today = runpy.run_path({path!r})[{name!r}]"]
    else:
        top += ["", "today = None  # put today's rule here"]
    given = ["observation", *(["step"] if rule._timed else [])]
    given += [f"**{dict(rule.constants)!r}"] if rule.constants else []
    return top, [*body, f"usual = today({', '.join(given)})"]


def _is_barred(problem: Problem, choice: Choice | None) -> bool:
    """Some state does not allow it."""
    if choice is None or problem.labels.bins or not problem.state_space.finite:
        return False
    allowed = problem.model.allowed
    return not allowed[allowed.any(axis=1), choice.action].all()


def _tests(player: Player, condition: Condition) -> Iterator[str]:
    problem, name = player.problem, player.names[condition.column]
    place = player.names.index(STEP)
    for relation, value in condition.tests:
        if condition.column < place:
            subject = f"x[{name if problem.state_space.finite else condition.column!r}]"
        elif name == TODAY:
            labels, space = problem.labels, problem.action_space
            chosen = [a for a in range(space.size) if labels.action(a) in value]
            spelt = [_own(problem, Choice(a)) for a in chosen] + list(
                value if labels.actions else ()
            )
            value = tuple(v for at, v in enumerate(spelt) if v not in spelt[:at])
            listed = isinstance(value[0], list) and not problem.state_space.finite
            subject = "np.asarray(usual).tolist()" if listed else "usual"
        else:
            subject = "step"
        if isinstance(value, tuple) and len(value) == 1:
            relation, value = "==" if relation == "in" else "!=", value[0]
        whole = isinstance(value, float) and value.is_integer()
        yield f"{subject} {relation} {int(value) if whole else value!r}"


def _action(problem: Problem, choice: Choice) -> str:
    if choice.relative and isinstance(space := problem.action_space, Real):
        bounds = f"{space.low.tolist()}, {space.high.tolist()}"
        return f"np.clip(np.ravel(usual) + {np.array(choice.action).tolist()}, {bounds})"
    return repr(_own(problem, choice))


def _own(problem: Problem, choice: Choice) -> Any:
    """An action as the user's environment takes it, or by name where states go by name."""
    labels, space = problem.labels, problem.action_space
    if isinstance(space, Real):
        return _plain(unflatten(_as_floats(labels.action_form), space.clip(choice.action)))
    assert isinstance(choice.action, int)
    named = labels.actions and isinstance(observation_of(problem, 0), str) if problem.mdp else False
    return action_words(problem, choice) if named else _plain(space.decode(choice.action))


def _as_floats(form: Any) -> Any:
    """Single precision would write 0.1 with many digits."""
    return form.replace("float32", "float64") if isinstance(form, str) else form


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(part) for key, part in value.items()}
    return tuple(map(_plain, value)) if isinstance(value, tuple) else np.asarray(value).tolist()
