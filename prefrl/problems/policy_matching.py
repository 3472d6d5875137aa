"""Fits a tabular policy from elsewhere to a problem, by the names of its states and actions."""

from typing import TYPE_CHECKING

import numpy as np

from prefrl.base.arrays import Ints
from prefrl.base.errors import InputError, suggest
from prefrl.base.text import loosely
from prefrl.base.warnings import warn
from prefrl.models.policy import Policy
from prefrl.tabular import planning

if TYPE_CHECKING:
    from prefrl.problems.tabular import TabularProblem


def _positions(theirs: list[str], ours: list[str]) -> Ints:
    """Where each of `theirs` is among `ours`, or -1. Letter case counts only where it must."""
    exact = {name: at for at, name in enumerate(ours)}
    loose = {loosely(name): at for at, name in enumerate(ours)}
    loose = loose if len(loose) == len(ours) else {}
    return np.array([exact.get(name, loose.get(loosely(name), -1)) for name in theirs])


def match_policy(policy: Policy, problem: "TabularProblem", name: str, written: bool) -> Ints:
    """(H, S). In a policy that a person has `written`, a gap or an unknown name is a mistake."""
    allowed, labels = problem.model.allowed, problem.labels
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
    if len(faults := np.argwhere((choices >= 0) & (table[:, targets] != choices))):
        clash = faults[0]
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
