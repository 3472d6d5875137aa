"""One run on a continuous problem: look around, lay out the features, and begin the loop."""

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from prefrl import ContinuousWorld, Learner, RewardModel
from prefrl.planners import ReplayBuffer, Trainer, choose_planners, deviation
from prefrl_active.continuous.clips import Clips
from prefrl_active.continuous.features import RewardTerms
from prefrl_active.continuous.planning import ContinuousPlanning
from prefrl_active.loop import MOST_QUESTIONS, ActiveLoop


def learn(
    world: ContinuousWorld,
    planner: Learner | str | None,
    own: Callable[..., Any] | None,
    focus: Sequence[str] = (),
) -> None:
    buffer = ReplayBuffer(world)
    world.recommend(world.start or buffer.idle)
    world.expect_queries(min(world.budget.queries or 0, MOST_QUESTIONS))
    with world.practice():
        buffer.survey()
        if not buffer.played:
            world.note("The caps leave too few steps to learn from.")
            return
        table, trainers = choose_planners(buffer, planner)
        if table:
            table.scout()
        _show_sensible_play(buffer, None if table else trainers[0])
    clips, earlier = Clips(buffer, long=not table), world.earlier_comparisons()
    heard = [t for asked in earlier for t in (*asked.first, *asked.second) if len(t)]
    terms = RewardTerms(world, buffer.played + heard, clips.length, own)
    sample = clips.sample()
    planning = ContinuousPlanning(buffer, terms.features, table, trainers)
    loop = ActiveLoop(
        world,
        terms.features,
        terms.families(sample),
        clips.offer,
        planning,
        appeal=clips.appeal,
        focus=focus,
    )

    def model() -> RewardModel:
        found = loop.belief.model()
        shown = planning.best.episodes[:8] or sample[:40]  # the policy's, once it has played
        steps = np.vstack([terms.features.steps(episode) for episode in shown])
        return attrs.evolve(found, parts=terms.parts(found.weights, steps))

    world.believe(model)
    loop.run()


def _show_sensible_play(buffer: ReplayBuffer, trainer: Trainer | None) -> None:
    """Have the first questions be about a policy that someone might use, if one can be had.

    That is a given one, or else one trained on the outcomes' signs, each weighed by its spread.
    """
    world, signs = buffer.world, np.array(buffer.world.labels.signs)
    policy = world.start or world.baseline
    if trainer and not policy and signs.any():
        totals = np.array([t.outcomes.sum(axis=0) for t in buffer.played if t.outcomes is not None])
        weights = signs / deviation(totals)
        trainer.practise(lambda episode: episode.outcomes @ weights)
        policy = trainer.policy
    if policy:
        buffer.demonstrate(policy, alone=bool(trainer and signs.size))
