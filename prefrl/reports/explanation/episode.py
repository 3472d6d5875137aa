"""A typical episode of the policy beside today's rule, as tracks along its steps."""

from typing import Any, NamedTuple

import numpy as np

from prefrl.data.trajectories import Trajectory
from prefrl.problems.base import Problem
from prefrl.reports.explanation.player import AS_TODAY, POLICY, Player, observe
from prefrl.reports.explanation.rules import Choice, Rules
from prefrl.runs.monte_carlo import LEARNED

MOST_STEPS, ENDLESS_STEPS = 1000, 60
MOST_TRACKS = 4  # of each kind


class Episode(NamedTuple):
    """Each pair has today's rule first, and a name or a number for each step on either side."""

    actions: list[list[str]]
    states: list[list[str]]
    tracks: dict[str, list[list[Any]]]
    totals: dict[str, list[list[float]]]  # of each outcome, so far


def typical_episode(player: Player, rules: Rules) -> Episode:
    """Among the first episodes, the one whose totals on both sides are nearest to their means."""
    problem, labels = player.problem, player.problem.labels
    before, after = (player.episodes(who)[:, LEARNED:] for who in (AS_TODAY, POLICY))
    totals = np.nan_to_num(np.hstack([before, after, after - before]))
    distances = np.square((totals - totals.mean(axis=0)) / totals.std(axis=0).clip(1e-12))
    index = int(distances[: max(len(totals) // 20, 3)].sum(axis=1).argmin())
    most = ENDLESS_STEPS if problem.discount else MOST_STEPS
    sides = [player.episode(who, index) for who in (AS_TODAY, POLICY)]
    sides = [side.part(0, min(len(side), most)) for side in sides]

    actions = [[_words(problem, action) for action in side.actions.tolist()] for side in sides]
    tracks: dict[str, list[list[Any]]] = {"Action": actions}
    if not problem.action_space.finite:
        parts = labels.actions or [f"action {at}" for at in range(problem.action_space.size)]
        amounts = [side.actions.T.tolist() for side in sides]
        tracks = {name: pair for name, *pair in zip(parts[:MOST_TRACKS], *amounts, strict=False)}
    theirs, ours = (observe(problem, side.states[:-1]) for side in sides)
    read = {player.names[condition.column] for clause in rules for condition in clause.conditions}
    shown = sorted(
        ours, key=lambda name: (np.array_equal(theirs[name], ours[name]), name not in read)
    )
    tracks |= {name: [theirs[name].tolist(), ours[name].tolist()] for name in shown[:MOST_TRACKS]}
    states: list[list[int]] = [
        side.states.tolist() if problem.state_space.finite else [] for side in sides
    ]
    sums = zip(labels.outcomes, *map(_so_far, sides), strict=True)
    return Episode(
        actions=actions,
        states=[[*map(labels.state, side)] for side in states],
        tracks=tracks,
        totals={name: pair for name, *pair in sums},
    )


def _words(problem: Problem, action: Any) -> str:
    return Choice(tuple(action) if isinstance(action, list) else action).words(problem.labels)


def _so_far(side: Trajectory) -> list[list[float]]:
    return [] if side.outcomes is None else [[0.0, *row] for row in side.outcomes.cumsum(axis=0).T]
