"""Puts a table's features, sides and planner together."""

import numpy as np

from prefrl import World
from prefrl.toolkit import Features
from prefrl_active.candidates import Segments
from prefrl_active.loop import MOST_QUESTIONS, ActiveLoop
from prefrl_active.prior import with_outcomes
from prefrl_active.tabular.features import rare_arrivals, table_families
from prefrl_active.tabular.posterior_planning import PosteriorPlanning
from prefrl_active.tabular.segments import SegmentSampler

KINDS = "cells", "arrivals", "endings", "cutoffs", "outcomes"


def learn(world: World, known_dynamics: bool, tolerance: float | None, batches: bool) -> None:
    features, sides = Features(world, KINDS, every_cell=True), SegmentSampler(world)
    world.recommend(np.tile(world.allowed.argmax(axis=1), (world.horizon, 1)))  # while it explores
    with world.practice():
        planner = PosteriorPlanning(world, features, known_dynamics)
        opening = sides.of(planner.extremes())
    outcomes = features.blocks["outcomes"]
    totals = [features.mean(side)[outcomes] for side in opening]
    effects = table_families(features, sides.length, world.continuing)
    effects += rare_arrivals(features, planner.dynamics.arriving, world.allowed)
    families = with_outcomes(
        features, np.array(totals or [np.zeros(features.size)[outcomes]]), effects
    )

    def source() -> list[Segments]:
        found, opening[:] = [*opening, *sides.of(planner.policies)], []
        return found

    loop = ActiveLoop(world, features, families, source, planner, tolerance, batches=batches)
    world.recommend(lambda: planner.policy(loop.belief))
    caps = world.budget.queries, world.budget.episodes and world.budget.episodes // sides.plays
    world.expect_queries(min(cap for cap in (*caps, MOST_QUESTIONS) if cap is not None))
    if (world.reachable & (world.allowed.sum(axis=1) > 1)).any():
        loop.run()
    else:
        world.note("No state has a choice of action, so there is nothing to ask.")
