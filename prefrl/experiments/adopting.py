"""Reads a policy from wherever a user keeps one, and fits it to a problem by names."""

import heapq
import itertools
import math
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

import prefrl.limits as limits
from prefrl.base.arrays import Floats, Ints
from prefrl.base.errors import InputError, suggest
from prefrl.experiments.posing import AnyProblem
from prefrl.experiments.result import Result
from prefrl.experiments.store import Configuration, Store
from prefrl.experiments.study_file import is_study
from prefrl.learned.network import Network
from prefrl.learned.policy import Policy
from prefrl.mdp import planning
from prefrl.problems.problem import Problem
from prefrl.sheets import read_bytes, read_sheet, source_of
from prefrl.vocabulary.labels import Labels, loosely
from prefrl.vocabulary.routes import comparison_to_record

PolicyLike = Policy | Result | str | os.PathLike[str]


class _Written(Policy):
    """From a table that a person keeps, in which a missing row is a mistake.

    It is `continuing` if it has a row without a step.
    """


def families(store: Store) -> list[list[Configuration]]:
    """A study's mixes, with those together that differ only in their budgets."""
    found: dict[object, list[Configuration]] = {}
    for mix in store.configurations():
        bare = attrs.evolve(mix.settings, max_episodes=None, max_queries=None, max_steps=None)
        found.setdefault((bare, mix.mdp_hash, mix.labels), []).append(mix)
    return list(found.values())


def standing_results(store: Store) -> Iterator[Result]:
    """A study's runs, in which the longest stands for those that differ from it only in budget."""
    for family in families(store):
        by_seed = heapq.merge(*map(store.results, family), key=lambda result: result.seed)
        for _, runs in itertools.groupby(by_seed, lambda result: result.seed):
            *shorter, longest = sorted(runs, key=lambda result: (result.queries, result.steps))
            yield from (result for result in shorter if _answered_otherwise(result, longest))
            yield longest


def _answered_otherwise(one: Result, other: Result) -> bool:
    """Equal specs can hide different oracles, as when a prompt's file is edited."""
    for ours, theirs in zip(one.answers, other.answers, strict=False):
        alike = attrs.evolve(theirs, answer=ours.answer)
        if comparison_to_record(ours) != comparison_to_record(alike):
            break
        if ours.answer != theirs.answer:
            return True
    return False


def sole_result(study: str | os.PathLike[str]) -> Result:
    """The run of a study that has one."""
    with Store(study) as store:
        found = list(itertools.islice(standing_results(store), 2))
    if len(found) != 1:
        raise InputError(
            f"{str(study)!r} holds {'several runs' if found else 'no finished run'}, so it is "
            "not one policy. Save the one that you mean with result.policy.save(path)."
        )
    return found[0]


def read_policy(given: PolicyLike) -> Policy:
    """A saved policy, that of a study with one run, or a table of states and actions."""
    if isinstance(given, Policy | Result):
        return given.policy if isinstance(given, Result) else given
    if not isinstance(given, str | os.PathLike):
        raise InputError(
            "A policy is a Policy, a Result, or the path of a study, a saved policy or a table of "
            f"states and actions. Its type is {type(given).__name__}."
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


def _heading(cell: str) -> str:
    return re.sub(r"[^a-z]", "", cell.lower())


def _from_sheet(content: bytes, options: dict[str, str]) -> Policy:
    sheet = read_sheet(
        content,
        lambda row: {"state", "action"} <= set(map(_heading, row)),
        "a study, a saved policy, or a table with the columns state and action",
        **options,
    )
    header, lines = [_heading(cell) for cell in sheet.cells[0]], sheet.lines[1:]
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


def adopt(given: PolicyLike, problem: AnyProblem, warn: Callable[[str], None]) -> Any:
    """The policy as the problem's world plays it: a table (H, S), or a network."""
    policy = read_policy(given)
    name = "The policy" if isinstance(given, Policy | Result) else f"The policy {str(given)!r}"
    if isinstance(problem, Problem) != (policy.network is None):
        kinds = ("tabular", "continuous")[:: 1 if policy.network is None else -1]
        raise InputError(f"{name} is for a {kinds[0]} problem, and this one is {kinds[1]}.")
    if isinstance(problem, Problem):
        return _table(policy, problem, name, warn)
    model = problem.model
    if policy.network is None or policy.table.shape[1] != model.states:
        raise InputError(
            f"{name} reads {policy.table.shape[1]} numbers, and an observation has {model.states}."
        )
    if np.shape(policy.network(np.zeros(model.states))) != (
        () if model.choices else (model.actions,)
    ):
        raise InputError(f"{name} is for a problem with other actions.")
    theirs = policy.network._bounds()
    ours = None if model.choices else model.bounded(Network())._bounds()
    if theirs and ours and not all(map(np.allclose, theirs, ours)):
        spans = [" to ".join(map(_listed, ends)) for ends in (theirs, ours)]
        warn(
            f"{name} acts from {spans[0]}, and this problem's actions go from {spans[1]}. "
            "It may have been made for another problem."
        )
    return policy.network


def _listed(numbers: Floats) -> str:
    return " / ".join(f"{number:g}" for number in np.ravel(numbers)[:6])


def _positions(theirs: list[str], ours: list[str]) -> Ints:
    """Where each of `theirs` is among `ours`, or -1. Letter case counts only where it must."""
    exact = {name: at for at, name in enumerate(ours)}
    loose = {loosely(name): at for at, name in enumerate(ours)}
    loose = loose if len(loose) == len(ours) else {}
    return np.array([exact.get(name, loose.get(loosely(name), -1)) for name in theirs])


def _table(policy: Policy, problem: Problem, name: str, warn: Callable[[str], None]) -> Ints:
    allowed, labels, written = problem.model.allowed, problem.labels, isinstance(policy, _Written)
    counts = policy.table.shape[1], max(int(policy.table.max()) + 1, 1)
    places = []
    for what, count, size in zip(("state", "action"), counts, allowed.shape, strict=True):
        theirs = [getattr(policy.labels, what)(index) for index in range(count)]
        ours = [getattr(labels, what)(index) for index in range(size)]
        found, first = _positions(theirs, ours), labels.first_action * (what == "action")
        if found.max() < 0:  # numbers stand for names
            found = _positions(theirs, [str(index + first) for index in range(size)])
        if found.max() < 0 or (written and found.min() < 0):
            odd = theirs[int(found.argmin())]
            raise InputError(
                f"{name} has the {what} {odd!r}, and the problem does not. "
                f"{suggest(odd, ours[:1000])}"
            )
        places.append(found)

    steps, shared = len(policy.table), places[0] >= 0
    if 1 < steps < problem.policy_rows and not written:
        warn(f"{name} ends at step {steps}, so its last row, the end game, goes on.")
    if problem.discount and (policy.table != policy.table[0]).any():
        warn(
            f"{name} changes with the step, and a continuing problem counts no steps. "
            "Its actions for step 0 are taken throughout."
        )
    rows = np.minimum(np.arange(problem.horizon), 0 if problem.discount else steps - 1)
    table = np.full((problem.horizon, len(allowed)), -1)
    choices, targets = np.append(places[1], -1)[policy.table[rows][:, shared]], places[0][shared]
    np.maximum.at(table.T, targets, choices.T)  # two spellings may name one state
    for clash in np.argwhere((choices >= 0) & (table[:, targets] != choices))[:1]:
        raise InputError(f"{name} has two actions for {labels.state(targets[clash[1]])!r}.")
    gaps = (table < 0) | ~allowed[np.arange(len(allowed)), table]
    habit = np.bincount(table[~gaps], minlength=allowed.shape[1])
    filled = np.where(gaps, np.where(allowed, habit, -1).argmax(axis=1), table)

    met = (
        problem.reachable
        if problem.mdp is None
        else planning.occupancy(problem.mdp, filled)[:-1] > 0
    )
    met = met & gaps & ((allowed.sum(axis=1) > 1) | ((table >= 0) & allowed.any(axis=1)))
    if met.any():
        step, state = np.argwhere(met)[0]
        place = f"{labels.state(state)!r} at step {step}"
        if written and (problem.mdp or table[step, state] >= 0):
            raise InputError(
                f"{name} leads to the state {place}, and has no action that is allowed there."
            )
        warn(
            f"{name} has no allowed action for {met.any(axis=0).sum():,} states that it can reach, "
            f"such as {place}. There it takes its most frequent one."
        )
    return np.asarray(filled)


def as_policy(played: Any, problem: AnyProblem) -> Policy:
    """The inverse of `adopt`: a table or a network as a policy for the user."""
    if not isinstance(problem, Problem):
        return Policy.of(played, problem.labels, problem.model.states)
    table = np.where(problem.model.allowed.any(axis=1), played[: problem.policy_rows], -1)
    decisions = problem.decisions[: problem.policy_rows]
    return Policy(table, problem.labels, decisions, continuing=problem.discount is not None)
