"""Reads a policy from wherever a user keeps one."""

import functools
import math
import os
import re
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

import prefrl.limits as limits
from prefrl.base.arrays import unflatten
from prefrl.base.errors import InputError
from prefrl.base.text import heading_key
from prefrl.data.labels import Labels
from prefrl.models.network import Network
from prefrl.models.policy import Policy
from prefrl.models.result import Result
from prefrl.models.rule import Rule
from prefrl.problems.base import Problem
from prefrl.registry import specs
from prefrl.registry.rules import is_rule, read_rule
from prefrl.runs.applying import on_bins
from prefrl.sheets import read_bytes, read_sheet, source_of
from prefrl.storage.file import is_study
from prefrl.storage.reading import sole_result

PolicyLike = Policy | Result | str | os.PathLike[str] | Callable[..., Any]
MOST_CALLS = 5_000_000  # of a rule, to make a table of it


class _Written(Policy):
    """From a table that a person keeps, in which a missing row is a mistake.

    It is `continuing` if it has a row without a step.
    """


def read_policy(given: PolicyLike) -> Policy:
    """A saved policy, that of a study with one run, or a table of states and actions."""
    if isinstance(given, Policy | Result):
        return given.policy if isinstance(given, Result) else given
    if not isinstance(given, str | os.PathLike):
        raise InputError(
            "A policy is a Policy, a Result, a function, or the path of a study, a saved policy or "
            f"a table of states and actions. Its type is {type(given).__name__}."
        )
    if is_study(given):
        return sole_result(given).policy
    try:
        path, options = source_of(given)
        content = read_bytes(path)
        if b"outline.npy" not in content[:200]:
            return _from_sheet(content, options)
    except InputError as error:
        raise InputError(f"The policy {str(given)!r}: {error}") from None
    return Policy.load(given)


def _from_sheet(content: bytes, options: dict[str, str]) -> Policy:
    sheet = read_sheet(
        content,
        lambda row: {"state", "action"} <= set(map(heading_key, row)),
        "a study, a saved policy, or a table with the columns state and action",
        **options,
    )
    header, lines = [heading_key(cell) for cell in sheet.cells[0]], sheet.lines[1:]
    columns = {name: sheet.cells[1:, header.index(name)].tolist() for name in header}
    # An export shields names such as -1 from spreadsheets with an apostrophe.
    states, actions = (
        [re.sub(r"^'(?=[-+=@])", "", c) for c in columns[k]] for k in ("state", "action")
    )
    if not states:
        raise InputError("It has no rows.")
    labels = Labels(tuple(dict.fromkeys(states)), tuple(dict.fromkeys(actions)))
    numbers = [{name: at for at, name in enumerate(n)} for n in (labels.states, labels.actions)]
    chosen: dict[tuple[int, int], int] = {}  # step -1 stands for every step
    steps = np.full(len(states), np.nan)
    if "step" in header:
        rows = attrs.evolve(sheet, cells=sheet.cells[1:], lines=lines)
        steps = rows.numbers([header.index("step")], ["step"])[:, 0]
    for line, state, action, step in zip(lines, states, actions, steps.tolist(), strict=True):
        at = -1 if math.isnan(step) else int(step)
        if not (state and action) or not (math.isnan(step) or 0 <= at == step < limits.HORIZON):
            raise InputError(f"At line {line}: expected a state, an action, and any step from 0.")
        if chosen.setdefault((at, numbers[0][state]), numbers[1][action]) != numbers[1][action]:
            raise InputError(f"At line {line}: the state {state!r} already has another action.")
    last = max(at for at, _ in chosen)
    limits.require_memory(24 * (last + 2) * len(labels.states), "Its table")
    table = np.full((last + 1 + any(at < 0 for at, _ in chosen), len(labels.states)), -1)
    for (at, number), choice in sorted(chosen.items()):
        table[slice(None) if at < 0 else at, number] = choice
    return _Written(table, labels, table >= 0, continuing=any(at < 0 for at, _ in chosen))


def adopt(given: PolicyLike, problem: Problem) -> Any:
    """The policy as the problem's world plays it: a table (H, S), or a network."""
    policy = None if is_rule(given) else read_policy(given)
    name = "The policy" if isinstance(given, Policy | Result) else f"The policy {called(given)!r}"
    if policy and policy.labels.bins and policy.labels.states != problem.labels.states:
        given, policy = functools.partial(policy), None  # elsewhere it is a rule of the readings
    if policy and policy.rule is None:
        return problem.adopt(policy, name, strict=isinstance(policy, _Written))
    rule, actions = read_rule(policy.rule if policy else given), problem.action_space  # type: ignore[arg-type]
    if problem.labels.bins:
        return problem.adopt(on_bins(rule, problem, name), name)
    if problem.state_space.finite:
        return problem.adopt(_tabulated(rule, problem), name, strict=True)
    rule = attrs.evolve(rule, labels=problem.labels, choices=actions.size * actions.finite)
    return problem.playable(Network().rule(rule))


def called(given: PolicyLike) -> str:
    """What a result calls a policy that was given."""
    if isinstance(given, str | os.PathLike):
        return os.fspath(given)
    rule = read_policy(given).rule if isinstance(given, Policy | Result) else read_rule(given)
    return rule.name if rule else "policy"


def _tabulated(rule: Rule, problem: Any) -> Policy:
    """The rule's action wherever there is a choice. It is not shown a state that cannot occur."""
    decisions, labels = problem.decisions[: problem.policy_rows], problem.labels
    decisions = decisions if rule._timed else decisions.any(axis=0, keepdims=True)
    limits.require_at_most(int(decisions.sum()), MOST_CALLS, "decisions for a Python rule")
    table, encode = np.full(decisions.shape, -1), problem.action_space.encode
    for step, state in np.argwhere(decisions).tolist():
        table[step, state] = rule.act(observation_of(problem, state), step, encode)
    return Policy(table, labels, decisions)


def observation_of(problem: Any, state: int) -> Any:
    """A simulator's own observation, or the name that a table gives the state."""
    labels, own = problem.labels, problem.state_space.decode(state)
    if labels.state_form is not None:
        return unflatten(labels.state_form, np.ravel(own))
    return specs.guess(labels.state(state)) if problem.mdp and labels.states else own


def kept_policy(given: PolicyLike, problem: Problem) -> Policy:
    """A policy in the problem's own terms, for a study to keep."""
    return problem.policy(adopt(given, problem))


def own_terms(
    policy: PolicyLike, horizon: int | None, discount: float | None, timed: bool = True
) -> tuple[int | None, float | None]:
    """The horizon and discount: those given, or else the ones that the policy was learned for.

    The steps in a written table give a horizon only to a problem that is not `timed` itself.
    """
    if horizon is not None or discount is not None or is_rule(policy):
        return horizon, discount
    if isinstance(policy, str | os.PathLike) and is_study(policy):
        policy = sole_result(policy)
    if isinstance(policy, Result):
        return (None if policy.discount else policy.horizon), policy.discount
    read = read_policy(policy)
    counts = type(read) is Policy or not (timed or read.continuing)
    return (len(read.table) if counts and len(read.table) > 1 else None), None
