"""Preference-based Exploration and Policy Search.

After Xu, Wang, Yang, Singh and Dubrawski (2020), "Preference-based Reinforcement Learning with
Finite-Time Guarantees". For each step, from the last, and each target state of that step:

    1   aim a navigator at the target, and start a dueling routine over its actions
    2   for up to N₀ episodes, steer there, play the routine's action, and follow the policy
    3   compare each two such tails
    4   keep the routine's best action
"""

import math
from typing import ClassVar

import attrs
import numpy as np

from prefrl import Assessment, Budget, InputError, Need, Shape, Status, World, limits, parameter
from prefrl.toolkit import aim_navigator, new_counts, new_navigator, random_policy, require_room
from prefrl_peps.arena import Arena
from prefrl_peps.routines import Goal, beat_the_mean, knockout, sequential

ROUTINES = {"beat-the-mean": beat_the_mean, "knockout": knockout, "sequential": sequential}
UNCAPPED_EPISODES = 20_000  # N₀ for a run with no cap
MOST_PLANNING = 10**12  # (H S)² A, the backups of one plan per target


@attrs.frozen
class PEPS:
    """Duel single trajectories at one state after another, with no reward model.

    Departures, each explained on the learner's page:

    - One optimistic navigator, which keeps its counts, stands in for a new EULER per target.
    - Only states that can occur and have a choice are targets, and they share the run's caps.
    - The matches of Knockout and sequential elimination share their target's budget.
    - Beat-the-Mean asks nothing when an arm draws itself.
    - A tie is half a win, and a target is given up if the oracle keeps skipping.
    """

    routine: str = parameter("beat-the-mean", "The dueling routine.", choices=tuple(ROUTINES))
    episodes_per_state: int | None = parameter(
        None,
        "The most episodes for one target (N0). Unset, the run's caps are shared out evenly; "
        f"with no cap it is {UNCAPPED_EPISODES:,}.",
        at_least=1,
        at_most=limits.BUDGET,
    )
    epsilon: float = parameter(
        0.01, "The routine's accuracy, in win probability.", at_least=1e-6, at_most=0.5
    )
    delta: float = parameter(0.05, "The routine's failure probability.", above=0, below=1)
    theory: bool = parameter(
        False, "Split delta among the targets, and use Beat-the-Mean's published radius."
    )

    needs: ClassVar[frozenset[Need]] = frozenset({Need.EPISODIC})
    default_budget: ClassVar[Budget] = Budget()

    def validate(self, shape: Shape) -> None:
        require_room(shape, 0, "peps's counts")
        limits.require_memory(16 * shape.actions**2, "peps's table of duels")
        decisions = shape.horizon * shape.states
        if decisions**2 * shape.actions > MOST_PLANNING:
            raise InputError(
                f"peps plans a route to each of {decisions:,} steps and states, which would take "
                "hours or more. Use fewer of them, or peps-batched, which does not plan."
            )

    def learn(self, world: World) -> None:
        choices = world.reachable & (world.allowed.sum(axis=1) > 1)
        targets = np.argwhere(choices)[::-1].tolist()
        policy = random_policy(world)
        status = np.where(choices, Status.OPEN, Status.NO_CHOICE)
        world.recommend(policy)
        world.assess(lambda: Assessment(status))
        if not targets:
            return
        episodes, queries = self._allowance(world, len(targets))
        world.expect_queries(len(targets) * min(episodes // 2, queries))
        if world.rater is not None and world.rater.sharp:
            world.warn(
                "peps assumes that the better action wins most single comparisons. Under "
                "zero-one that can fail wherever returns are random: try bsad or peps-batched."
            )

        confidence = -math.log(self.delta) + (math.log(4 * len(targets)) if self.theory else 0.0)
        goal = Goal(float(self.epsilon), confidence, 3.0 if self.theory else 0.5)
        navigator, batches = new_navigator(world, new_counts(world)), world.new_batches(2)
        for done, (step, state) in enumerate(targets):
            if not world.running():
                return
            aim_navigator(world, navigator, step, 1.0 * (np.arange(world.states) == state))
            episodes, queries = self._allowance(world, len(targets) - done)
            ends = world.episodes + episodes, world.queries + queries
            arena = Arena(step, state, *ends, navigator, policy, batches)
            arms = world.rng.permutation(np.flatnonzero(world.allowed[state]))
            status[step, state] = ROUTINES[self.routine](world, arena, arms, goal)

    def _allowance(self, world: World, targets: int) -> tuple[int, int]:
        """The episodes and queries for the next of `targets`. What one leaves, the rest share."""
        caps = world.budget
        if self.episodes_per_state is not None:
            return self.episodes_per_state, limits.BUDGET
        queries = limits.BUDGET
        if caps.queries is not None:
            queries = max((caps.queries - world.queries) // targets, 1)
        if caps.episodes is not None:
            return max((caps.episodes - world.episodes) // targets, 2), queries
        if caps.queries is not None:  # enough for a target that one episode in four meets
            return min(max(UNCAPPED_EPISODES, 8 * queries), limits.BUDGET), queries
        return UNCAPPED_EPISODES, queries
