"""What REGIME, DPS and PR-LSVI share: a round of two episodes, and the model that it feeds."""

import numpy as np

from prefrl import Answer, Floats, Ints, World, jit
from prefrl.toolkit import (
    Counts,
    RewardFit,
    greedy_policy,
    new_counts,
    plan,
    random_policy,
    record_episode,
    steps_left,
)

STALE = 1.05  # the growth in answers after which a reward that steers play is fitted again


class Rounds:
    """Plays pairs of policies, and keeps the transitions seen and the answers given."""

    def __init__(self, world: World, ridge: float) -> None:
        self.counts = new_counts(world)
        self.fit = RewardFit(world, ridge)
        self.features = self.fit.features
        self.theta = np.zeros(self.features.size)  # the fit as of the latest `refit`
        self.fallback = random_policy(world)
        self._world = world
        self._batches = world.new_batch(), world.new_batch()
        self._fitted = 0

    def play(self, first: Ints, second: Ints) -> Floats | None:
        """Play both policies and return x = φ(first) - φ(second).

        It is None if there is nothing to ask: the run is over, or both sides did the same.
        """
        world, visits = self._world, []
        for policy, batch in zip((first, second), self._batches, strict=True):
            _play(world, policy, batch, self.counts)
            if not world.running():
                return None
            visits.append(self.features.of(*world.episode()))
        x = visits[0] - visits[1]
        return x if x.any() else None

    def ask(self, x: Floats) -> Answer:
        """Compare the episodes just played, whose difference is `x`, and keep the answer."""
        answer = self._world.compare(*self._batches)
        self.fit.add(x, answer)
        return answer

    def refit(self) -> bool:
        """Update `theta` if it is stale, and say so. All fits together take linear time."""
        if self.fit.answers <= STALE * self._fitted:
            return False
        self.theta, self._fitted = self.fit.solve(self.theta), self.fit.answers
        return True

    def best_policy(self) -> Ints:
        """The best policy of the empirical model under a fit to all answers. It changes nothing."""
        world, rewards = self._world, self.features.table(self.fit.solve(self.theta))
        # Zero means nothing in a fitted reward, so an untried action gets the worst return.
        worst = min(rewards.min(), 0.0) * steps_left(world)[:, None, None]
        q = np.empty((world.horizon, world.states, world.actions))
        rewards = np.where(self.counts.visits > 0, rewards, worst)
        plan(self.counts, rewards, world.allowed, world.discount, q)
        return greedy_policy(q, world.allowed, self.fallback)


def most_pairs(world: World, episodes: int) -> int:
    """How many comparisons `episodes` can give within the cap on queries."""
    cap = world.budget.queries
    return episodes // 2 if cap is None else min(episodes // 2, cap)


@jit
def _play(world: World, policy: Ints, batch: int, counts: Counts) -> None:
    world.play(policy)
    world.clear(batch)
    world.file(batch, 0)
    states, actions = world.episode()
    record_episode(counts, states, actions, world.terminated)
