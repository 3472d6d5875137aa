"""A typical episode of the policy beside today's rule, as tracks along its steps."""

import itertools
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prefrl.data.trajectories import Trajectory
from prefrl.problems.base import Problem
from prefrl.reports.explanation.changes import action_words
from prefrl.reports.explanation.player import AS_TODAY, POLICY, Player, observe
from prefrl.reports.explanation.rules import Choice, Rules
from prefrl.runs.monte_carlo import LEARNED

MOST_STEPS = 1000
MOST_TRACKS = 4  # of each kind
COLOURS = 7


class Strip(NamedTuple):
    """Names along the steps. Each side has runs of (first step, length, place in the `legend`)."""

    name: str
    legend: list[str]
    sides: list[list[tuple[int, int, int]]]


class Plot(NamedTuple):
    """Numbers along the steps. Each side has points (step, height from 0 at `high` to 1)."""

    name: str
    low: float
    high: float
    sides: list[str]


class Episode(NamedTuple):
    """Today's rule comes first in each pair. `rows` has each side's state and action at a step."""

    steps: int
    strips: list[Strip]
    plots: list[Plot]
    rows: list[tuple[tuple[str, str] | None, ...]]
    totals: list[tuple[str, float, float]]


def typical_episode(player: Player, rules: Rules) -> Episode:
    """Among the first episodes, the one whose totals on both sides are nearest to their means."""
    problem, labels = player.problem, player.problem.labels
    before, after = (player.episodes(who)[:, LEARNED:] for who in (AS_TODAY, POLICY))
    totals = np.nan_to_num(np.hstack([before, after, after - before]))
    distances = np.square((totals - totals.mean(axis=0)) / totals.std(axis=0).clip(1e-12))
    index = int(distances[: max(len(totals) // 20, 3)].sum(axis=1).argmin())
    most = min(problem.horizon, 60 if problem.discount else MOST_STEPS)
    sides = [player.episode(who, index) for who in (AS_TODAY, POLICY)]
    sides = [side.part(0, min(len(side), most)) for side in sides]

    actions = [[_words(problem, action) for action in side.actions.tolist()] for side in sides]
    theirs, ours = (observe(problem, side.states[:-1]) for side in sides)
    seen = {name: [theirs[name], ours[name]] for name in ours}
    read = {player.names[c.column] for clause in rules for c in clause.conditions}
    shown = sorted(seen, key=lambda name: (np.array_equal(*seen[name]), name not in read))
    tracks: dict[str, Any] = {"Action": [*map(np.array, actions)]}
    if not problem.action_space.finite:
        parts = labels.actions or [f"action {at}" for at in range(problem.action_space.size)]
        tracks = {n: [s.actions[:, at] for s in sides] for at, n in enumerate(parts[:MOST_TRACKS])}
    tracks |= {name: seen[name] for name in shown[:MOST_TRACKS]}
    sums = [np.cumsum(side.outcomes, axis=0).T for side in sides if side.outcomes is not None]
    running = list(zip(labels.outcomes, *sums, strict=False)) if sums else []
    tracks |= {
        f"{name}, so far": [np.append(0, s) for s in pair] for name, *pair in running[:MOST_TRACKS]
    }
    named = {name: pair for name, pair in tracks.items() if pair[0].dtype.kind not in "biuf"}
    listed = (
        zip(_states(problem, s), a, strict=False) for s, a in zip(sides, actions, strict=True)
    )
    return Episode(
        steps=max(map(len, sides)),
        strips=[_strip(name, pair) for name, pair in named.items()],
        plots=[_plot(name, pair) for name, pair in tracks.items() if name not in named],
        rows=list(itertools.zip_longest(*listed)),
        totals=[(name, ours[-1], theirs[-1]) for name, ours, theirs in running],
    )


def _words(problem: Problem, action: Any) -> str:
    return action_words(problem, Choice(tuple(action) if isinstance(action, list) else action))


def _states(problem: Problem, side: Trajectory) -> list[str]:
    finite = problem.state_space.finite
    return [problem.labels.state(state) if finite else "" for state in side.states.tolist()]


def _strip(name: str, sides: list[NDArray[Any]]) -> Strip:
    counts = Counter(np.concatenate(sides).tolist())
    legend = sorted(value for value, _ in counts.most_common(COLOURS))
    runs = []
    for side in sides:
        places = [legend.index(value) if value in legend else COLOURS for value in side.tolist()]
        lengths = [(len(list(run)), place) for place, run in itertools.groupby(places)]
        starts = itertools.accumulate((length for length, _ in lengths), initial=0)
        runs.append([(start, *run) for start, run in zip(starts, lengths, strict=False)])
    return Strip(name, legend + (["another"] if len(counts) > COLOURS else []), runs)


def _plot(name: str, sides: list[NDArray[Any]]) -> Plot:
    both = np.nan_to_num(np.concatenate(sides).astype(float))
    low, high = float(both.min()), float(both.max())
    heights = [
        (high - np.nan_to_num(side * 1.0)) / (high - low or np.inf) + (low == high)
        for side in sides
    ]
    lines = [" ".join(f"{step},{y:.3f}" for step, y in enumerate(side)) for side in heights]
    return Plot(name, low, high, lines)
