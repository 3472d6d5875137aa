"""Weights in words, and the picture of what can be had of one outcome for another."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from prefrl.base.arrays import Floats
from prefrl.base.numerals import figure
from prefrl.models.reward_model import trade_offs
from prefrl.problems.base import Problem
from prefrl.reports import figures
from prefrl.reports.figures import lettered
from prefrl.runs.learned_reward import TabularReward
from prefrl.tabular import planning

ANGLES = 25  # weighings of two outcomes, whose best policies trace the frontier
MOST_WORK = 3e8  # transitions × steps × ANGLES, beyond which there is no picture


def sentences(names: Sequence[str], draws: Floats | None, unvaried: Sequence[str]) -> Iterator[str]:
    """A sentence for each outcome, in units of the first that the answers have varied."""
    if draws is None:
        return
    kept = [at for at, name in enumerate(names) if name not in unvaried]
    yield from _worths([names[at] for at in kept], draws[:, kept])
    for name in unvaried:
        yield f"“{name}” was the same on both sides of every question, so its worth is not known."


def _worths(names: Sequence[str], draws: Floats) -> Iterator[str]:
    if (found := trade_offs(names, draws)) is None:
        return
    unit, good = names[0], found[names[0]]["estimate"] > 0
    if 0.05 < np.mean(draws[:, 0] > 0) < 0.95:
        yield (
            f"The answers do not yet say whether more “{unit}” is good or bad, so what follows is "
            "rough."
        )
    else:
        yield f"{'More' if good else 'Less'} “{unit}” is better. The rest is measured in it."
    for name in names[1:]:
        estimate, low, high = found[name].values()
        if low < 0 < high:
            yield (
                f"It is open whether more “{name}” is good or bad: a unit is worth from a loss of "
                f"{figure(-low, 2)} to a gain of {figure(high, 2)} in “{unit}”."
            )
        else:
            least, most = (figure(end, 2) for end in sorted((abs(low), abs(high))))
            yield (
                f"One unit {'more' if estimate > 0 else 'less'} of “{name}” is worth about "
                f"{figure(abs(estimate), 2)} in “{unit}” ({least} to {most})."
            )


class Frontier(NamedTuple):
    """Expected totals (N, 2) of the best policies as two outcomes are weighed otherwise."""

    names: tuple[str, str]
    points: Floats


def frontier(problem: Problem, weights: Floats) -> Frontier | None:
    """For the two outcomes that matter most and pull apart. The others keep their weights."""
    mdp, names = problem.mdp, problem.labels.outcomes
    if mdp is None or len(names) < 2 or len(mdp.ends) * problem.horizon * ANGLES > MOST_WORK:
        return None

    def totals(weighing: Floats) -> Floats:
        policy = TabularReward(problem, mdp, mdp.mean_outcomes @ weighing).best_q().argmax(axis=2)
        return planning.expected_outcomes(mdp, policy, problem.horizon, problem.discount)

    # What each outcome gains, and each other gives up, if it counts ten times as much
    shifts = np.array([totals(weights * (1 + 9 * one)) for one in np.eye(len(names))])
    regrets = np.nan_to_num((totals(weights) - shifts) * weights)
    np.fill_diagonal(regrets, 0.0)
    pair = sorted(divmod(int(np.argmax(regrets + regrets.T)), len(names)))
    if pair[0] == pair[1]:
        return None
    points = []
    for ratio in np.geomspace(0.1, 10, ANGLES):
        weighing = weights.copy()
        weighing[pair] *= ratio, 1 / ratio
        points.append(totals(weighing)[pair])
    finite = np.array(points)[np.isfinite(points).all(axis=1)]
    return Frontier((names[pair[0]], names[pair[1]]), finite)


def draw_frontier(path: Path, found: Frontier, policies: Mapping[str, Mapping[str, float]]) -> None:
    """The frontier, with the first of the `policies` as a star and the others beside it."""
    with figures.figure(path, 4.4, 3.7, (*found.names, *policies)) as drawn:
        axes = drawn.subplots()
        axes.plot(
            *found.points.T, ".-", color="#888888", linewidth=1, label="best for other trade-offs"
        )
        for place, (name, totals) in enumerate(policies.items()):
            style: dict[str, Any] = figures.look(place) | {"linestyle": "none", "markersize": 7}
            style |= {} if place else {"marker": "*", "markersize": 15, "zorder": 3}
            axes.plot(*(totals[n] for n in found.names), label=lettered(name), **style)
        axes.set_xlabel(f"expected {lettered(found.names[0])}")
        axes.set_ylabel(f"expected {lettered(found.names[1])}")
        figures.legend_below(axes)
