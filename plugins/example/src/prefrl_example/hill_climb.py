"""A learner."""

import attrs
import numpy as np

from prefrl import Answer, World, parameter
from prefrl.toolkit import random_policy


@attrs.frozen
class HillClimb:
    """Change one decision at a time, and keep the change if it wins a comparison."""

    batch_size: int = parameter(16, "Episodes on each side of a comparison.", at_least=1)

    def learn(self, world: World) -> None:
        policy = random_policy(world)
        world.recommend(policy)
        decisions = np.argwhere(world.reachable & (world.allowed.sum(axis=1) > 1))
        holder, challenger = world.new_batch(), world.new_batch()
        while len(decisions) and world.running():
            step, state = world.rng.choice(decisions)
            others = np.setdiff1d(np.flatnonzero(world.allowed[state]), policy[step, state])
            changed = policy.copy()
            changed[step, state] = world.rng.choice(others)
            for batch, played in (holder, policy), (challenger, changed):
                world.clear(batch)
                world.collect(batch, played, self.batch_size)
            if world.running() and world.compare(holder, challenger) == Answer.SECOND:
                policy[:] = changed
