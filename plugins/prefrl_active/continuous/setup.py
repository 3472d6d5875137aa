"""One run on a continuous problem: look around, lay out the features, and begin the loop."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from prefrl import ContinuousWorld, InputError, Learner, Offer, RewardModel, create
from prefrl.planners import PrototypePlanner, ReplayBuffer
from prefrl.toolkit import learner_for
from prefrl_active.continuous.clips import Clips
from prefrl_active.continuous.features import RewardTerms
from prefrl_active.continuous.policy_selection import PolicySelection
from prefrl_active.loop import MOST_QUESTIONS, ActiveLoop

WIDEST, MOST_ACTIONS = 6, 27  # the parts of an observation, and the actions, that a table can cover
SAMPLE = 200  # clips that show how much a feature varies
# Where nothing ends, an episode's opening often tells as much as the whole, at a part of the cost.
SPRINT = 300


def learn(
    world: ContinuousWorld, planner: Learner | str | None, own: Callable[..., Any] | None
) -> None:
    buffer = ReplayBuffer(world)
    world.recommend(world.start or buffer.idle)
    world.expect_queries(min(world.budget.queries or 0, MOST_QUESTIONS))
    fits = (
        world.observation_space.shape[0] <= WIDEST and 0 < len(buffer.actions.menu) <= MOST_ACTIONS
    )
    if planner == "table" and not len(buffer.actions.menu):
        raise InputError(
            f"planner=table cannot cover actions of {buffer.actions.size} numbers. Leave the "
            "planner out."
        )
    table = PrototypePlanner(buffer) if planner == "table" or (planner is None and fits) else None
    with world.practice():
        buffer.survey()
        if table and buffer.played:
            table.scout()
    if not buffer.played:
        world.note("The caps leave too few steps to learn from.")
        return
    clips, earlier = Clips(buffer), world.earlier_comparisons()
    heard = [t for asked in earlier for t in (*asked.first, *asked.second) if len(t)]
    terms = RewardTerms(world, buffer.played + heard, clips.length, own)
    sample = [clip for (clip,) in clips.cut(buffer.played, SAMPLE)] or buffer.played
    learner = None
    if planner != "table":
        learner = create("learner", planner or learner_for(Offer.PLANNER, "plan").factory())
    endless = world.horizon > 2 * SPRINT and not any(t.terminated for t in buffer.played)
    sprinter = None
    if endless and planner is None and learner and hasattr(learner, "short_trials"):
        sprinter = learner.short_trials(SPRINT)
    selection = PolicySelection(buffer, terms.features, table, learner, sprinter)
    loop = ActiveLoop(
        world, terms.features, terms.families(sample), clips.offer, selection, appeal=clips.appeal
    )
    counts = np.array([terms.features.mean([clip]) for clip in sample])

    def model() -> RewardModel:
        found = loop.belief.model()
        return attrs.evolve(found, parts=terms.parts(found.weights, counts))

    world.believe(model)
    loop.run()
