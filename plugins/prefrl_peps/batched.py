"""The batched, model-free PEPS that Zhang, Wei and Ying (2024) compare BSAD with, in section 5.

It explores and duels as their Algorithm 1 does, and moves back a step after N episodes, however
the duels stand. With k the episodes spent on a step, ι = c log(S A H k / δ).
"""

import math
from typing import ClassVar, NamedTuple

import attrs
import numpy as np

from prefrl import Bools, Budget, Floats, Ints, Need, Shape, World, jit, limits, parameter
from prefrl.toolkit import (
    Duels,
    Explorer,
    duel_once,
    explore_step,
    leader,
    new_duels,
    new_explorer,
    random_policy,
)

UNCAPPED_BATCHES = 2_000  # N / M for a run with no cap


class Stage(NamedTuple):
    """The work on one step."""

    step: int
    episodes: int  # N
    batch_size: int  # M
    c: float
    log_cells: float  # log(S A H / δ)
    choice: Bools  # (S,) the states with a choice
    arrivals: Floats  # (S,)


@attrs.frozen
class BatchedPEPS:
    """BSAD's batched duels with a fixed number of episodes per step, in place of its stopping rule.

    The paper says only that this baseline is model-free and batched, explores with UCBZero, and has
    a fixed exploration horizon. The rest is our variant, which differs from `bsad` in nothing else.
    """

    batch_size: int = parameter(
        32, "Trajectories on each side of a comparison (M).", at_least=1, at_most=limits.BATCH_SIZE
    )
    episodes_per_step: int | None = parameter(
        None,
        "The exploration horizon (N). Unset, the run's caps are shared out evenly; with no cap it "
        f"is {UNCAPPED_BATCHES:,} batches.",
        at_least=1,
        at_most=limits.BUDGET,
    )
    delta: float = parameter(0.05, "As in bsad, for the bonuses alone.", above=0, below=1)
    c: float = parameter(1.0, "As in bsad, scales the squared bonuses.", above=0)

    needs: ClassVar[frozenset[Need]] = frozenset({Need.EPISODIC})
    default_budget: ClassVar[Budget] = Budget()

    def validate(self, shape: Shape) -> None:
        limits.require_memory(8 * shape.states * shape.actions**2, "peps-batched's table of duels")

    def learn(self, world: World) -> None:
        choices = world.reachable & (world.allowed.sum(axis=1) > 1)
        steps = np.flatnonzero(choices.any(axis=1)).tolist()
        policy, judged = random_policy(world), np.zeros_like(choices)

        def best_guess() -> Ints:
            """Where nothing has been asked, the same state's choice at the next judged step."""
            rows = np.where(judged, np.arange(world.horizon)[:, None], world.horizon - 1)
            return np.take_along_axis(policy, np.minimum.accumulate(rows[::-1])[::-1], axis=0)

        world.recommend(best_guess if world.stationary else policy)
        episodes = self._episodes_per_step(world.budget, max(len(steps), 1))
        world.expect_queries(len(steps) * (episodes // (2 * self.batch_size)))

        log_cells = math.log(world.allowed.size * world.horizon) - math.log(self.delta)
        constants = episodes, self.batch_size, float(self.c), log_cells
        batches = None
        for step in reversed(steps):
            if not world.running():
                return
            stage = Stage(step, *constants, choices[step], np.zeros(world.states))
            duels = new_duels(world, batches)
            batches = duels.batches
            _run_stage(world, stage, new_explorer(world, step), duels, policy, judged)

    def _episodes_per_step(self, caps: Budget, steps: int) -> int:
        if self.episodes_per_step is not None:
            return self.episodes_per_step
        totals = [] if caps.episodes is None else [caps.episodes]
        if caps.queries is not None:
            totals.append(min(2 * self.batch_size * caps.queries, limits.BUDGET))
        return max(min(totals) // steps, 1) if totals else UNCAPPED_BATCHES * self.batch_size


@jit
def _run_stage(
    world: World, stage: Stage, explorer: Explorer, duels: Duels, policy: Ints, judged: Bools
) -> None:
    """Explore up to the stage's step, and duel in whichever state that leads to."""
    for k in range(1, stage.episodes + 1):
        if not world.running():
            return
        iota = stage.c * (stage.log_cells + math.log(k))
        width = math.sqrt(world.horizon * iota)
        s = world.reset()
        while world.live and world.clock < stage.step:
            s = explore_step(world, explorer, world.clock, s, width)
        if not world.live:
            continue
        stage.arrivals[s] += 1
        explorer.worth[stage.step, s] = min(1.0, width / math.sqrt(stage.arrivals[s]))
        if not stage.choice[s]:
            world.finish(policy)
        elif duel_once(world, duels, s, policy, stage.batch_size, iota):
            policy[stage.step, s] = leader(duels, s, policy[stage.step, s])
            judged[stage.step, s] = True
