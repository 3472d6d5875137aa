"""Quantities that need only the table: how well states can be reached, and the range of returns."""

import numpy as np

from prefrl.base.arrays import Floats
from prefrl.problems.tabular import TabularProblem
from prefrl.tabular.table import MDP

MAX_WORK = 1e10


def best_reach(problem: TabularProblem) -> Floats | None:
    """(H, S): the highest chance, over policies, of being in each state at each step.

    One backward induction serves all targets at once: `toward[s, g]` is the best chance of going
    from `s` to `g` in the steps covered so far. None if that is too much work.
    """
    mdp, horizon = problem.mdp, problem.horizon
    assert mdp is not None
    passes = horizon if mdp.layers == 1 else horizon**2 / 2
    work = passes * mdp.states * (len(mdp.probabilities) / mdp.layers + 5 * mdp.allowed.size)
    if work > MAX_WORK or mdp.states * mdp.allowed.size > 5e7:
        return None

    def back(step: int, toward: Floats) -> Floats:
        moved = mdp.onward[mdp.layer(step)] @ toward
        return np.asarray(moved.reshape(mdp.states, mdp.actions, mdp.states).max(axis=1))

    reach, toward = np.empty((horizon, mdp.states)), np.eye(mdp.states)
    for target in range(horizon):
        if mdp.layers > 1:
            toward = np.eye(mdp.states)
            for step in reversed(range(target)):
                toward = back(step, toward)
        elif target:
            toward = back(0, toward)
        reach[target] = mdp.start @ toward
    return reach


def return_range(mdp: MDP, horizon: int, discount: float) -> float:
    """D: the length of an interval that holds 0 and the return of every tail."""
    extent = 0.0
    for sign in 1, -1:
        best, top = np.zeros(mdp.states), 0.0
        for now in map(mdp.at_step, reversed(range(horizon))):
            assert now.rewards is not None
            outcomes = sign * now.rewards + discount * np.where(now.ends, 0, best[now.next_states])
            filled = now.widths.ravel() > 0
            rows = np.full(len(filled), -np.inf)
            rows[filled] = np.maximum.reduceat(outcomes, now.offsets[:-1][filled])
            best = rows.reshape(mdp.states, mdp.actions).max(axis=1)
            top = max(top, float(best.max()))
            best[np.isneginf(best)] = 0
        extent += top
    return extent
