"""Puts a table's features, sides and planner together."""

from collections.abc import Sequence

import numpy as np

from prefrl import World
from prefrl_active.history import Segments
from prefrl_active.loop import MOST_QUESTIONS, ActiveLoop
from prefrl_active.outcomes import with_outcomes
from prefrl_active.tabular.features import rare_arrivals, table_families
from prefrl_active.tabular.posterior_planning import PosteriorPlanning
from prefrl_active.tabular.segments import SegmentSampler


def learn(
    world: World,
    known_dynamics: bool,
    tolerance: float | None,
    batches: bool,
    focus: Sequence[str | int],
) -> None:
    sides = SegmentSampler(world)
    states = [entry for entry in focus if isinstance(entry, int)]
    world.recommend(np.tile(world.allowed.argmax(axis=1), (world.horizon, 1)))  # while it explores
    with world.practice():
        planner = PosteriorPlanning(world, known_dynamics, states)
        opening = sides.of(planner.extremes())
    features, outcomes = planner.features, planner.features.blocks["outcomes"]
    totals = np.array([features.mean(side) for side in opening] or [np.zeros(features.size)])
    effects = table_families(features, sides.length, world.continuing)
    effects += rare_arrivals(features, planner.dynamics.arriving, world.allowed)
    earlier = world.earlier_comparisons()
    families = with_outcomes(features, planner.bends, totals[:, outcomes], earlier, effects)

    def source() -> list[Segments]:
        found, opening[:] = [*opening, *sides.of(planner.policies)], []
        return found

    loop = ActiveLoop(world, features, families, source, planner, tolerance, None, batches, focus)
    world.recommend(lambda: planner.policy(loop.belief))
    caps = world.budget.queries, world.budget.episodes and world.budget.episodes // sides.plays
    world.expect_queries(min(cap for cap in (*caps, MOST_QUESTIONS) if cap is not None))
    if (world.reachable & (world.allowed.sum(axis=1) > 1)).any():
        loop.run()
    else:
        world.note("No state has a choice of action, so there is nothing to ask.")
