"""Linear RLSVI on a table. Repeated steps are merged, so a plan does not slow down with time."""

import numpy as np

from prefrl import Floats, Ints, World
from prefrl.toolkit import (
    greedy_policy,
    new_model,
    play_and_record,
    random_policy,
    steps_left,
)
from prefrl_rlsvi.linear.regression import Regressions, Rule


class Data:
    """All that the regression needs of the past. L is 1 if steps are pooled, else H."""

    def __init__(self, world: World, features: Floats | None, pooled: bool, ridge: float) -> None:
        if features is None:
            features = np.zeros((*world.allowed.shape, world.allowed.sum()))
            features[world.allowed] = np.eye(world.allowed.sum())
        self.world, self.ridge = world, ridge
        self.model = new_model(world, pooled and features.ndim == 3)
        layers, size = len(self.model.sums), features.shape[-1]
        given = np.asarray(features, dtype=float).reshape(-1, world.allowed.size, size)
        self.phi = np.broadcast_to(given, (layers, *given.shape[1:]))  # (L, S A, d)
        self.grams = np.zeros((layers, size, size))
        # (L, d): the θ whose Q comes nearest to 1 everywhere. The prior is a multiple of it.
        allowed = world.allowed.ravel()
        level = [np.linalg.lstsq(phi[allowed], np.ones(allowed.sum()))[0] for phi in given]
        self.level = np.broadcast_to(level, (layers, size))

    def play(self, policy: Ints) -> None:
        """Play an episode and add it."""
        play_and_record(self.world, self.model, policy)
        states, actions = self.world.episode()
        layers = np.minimum(np.arange(len(actions)), len(self.grams) - 1)
        rows = self.phi[layers, states[:-1] * self.world.actions + actions]
        if len(self.grams) == 1:
            self.grams[0] += rows.T @ rows
        else:
            self.grams[layers] += rows[:, :, None] * rows[:, None]

    def values(self, bound: float, noise: Floats) -> Floats:
        """Q (H, S, A), for a prior of `bound` a step, and `noise` (L, d) from Normal(0, β I)."""
        world, counts, fits = self.world, self.model.counts, Regressions(self.grams, self.ridge)
        priors, w = bound * steps_left(world), fits.spread(noise)
        q = np.where(world.allowed, np.zeros((world.horizon, 1, 1)), -np.inf)
        v, acting = np.zeros(world.states), world.allowed.any(axis=1)
        for h in reversed(range(world.horizon)):
            layer = min(h, len(w) - 1)
            onward = (counts.tallies[layer] * v[counts.successors[layer]]).sum(axis=-1)
            sums = self.model.sums[layer] + world.discount * onward  # Σ y of each state and action
            mean = fits.mean(layer, sums.ravel() @ self.phi[layer], priors[h] * self.level[layer])
            q[h] += (self.phi[layer] @ (mean + w[layer])).reshape(sums.shape)
            v = np.where(acting, q[h].max(axis=1), 0.0)
        return q


def learn(world: World, rule: Rule, features: Floats | None, pooled: bool) -> None:
    """Draw Q, follow it for an episode, and add that to the data."""
    data, fallback = Data(world, features, pooled, rule.ridge), random_policy(world)
    low, high, calm = world.reward_low, world.reward_high, np.zeros(data.level.shape)
    world.recommend(lambda: greedy_policy(data.values(low, calm), world.allowed, fallback))
    while world.running():
        # The last step's noise comes first, as in rlsvi, so that a seed gives both the same draws.
        noise = rule.noise * (high - low) * world.rng.standard_normal(calm.shape)[::-1]
        q = data.values(high if rule.optimistic else low, noise)
        data.play(greedy_policy(q, world.allowed, fallback))
