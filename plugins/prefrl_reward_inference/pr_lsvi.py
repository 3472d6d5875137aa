"""Preference-based Randomised Least-Squares Value Iteration (Wu and Sun 2023), for tables.

θ     the logistic fit to the answers
G     I + Σ x x' over the pairs that were asked about, where x = φ(first) - φ(second)
u     1 / √(n + 1) for a cell with n visits
ρ     how far a cell's estimated future is trusted: 0 at u ≥ U_HIGH, 1 at u ≤ U_LOW
"""

import itertools
import math
from typing import ClassVar

import attrs
import numpy as np

from prefrl import Answer, Bools, Budget, Floats, Offer, Shape, World, jit, parameter
from prefrl.toolkit import Counts, layer_of, mean_next, steps_left
from prefrl_reward_inference.assumptions import EPISODES, warn_of_rater
from prefrl_reward_inference.effects import features_parameter, mean_rewards, require_features
from prefrl_reward_inference.ellipsoid import Ellipsoid
from prefrl_reward_inference.rounds import Rounds, most_pairs

U_HIGH = 0.9
U_LOW = U_HIGH / 2


@attrs.frozen
class PRLSVI:
    """Plan under a randomised reward, and ask only about pairs whose order is uncertain.

    Each round draws a reward around the fit, plans with noisy values, and plays the result against
    the previous round's policy.

    Departures, each explained on the learner's page:

    - Rewards may also depend on the state that a step arrives in, and on its outcomes.
    - The threshold for asking falls with the rounds, where the paper fixes it from their number.
    - A rarely tried cell's future is valued at the largest drawn reward for each step left.
    - Both episodes of a round are counted, and steps are pooled where the problem allows.
    - A penalty on |θ|² keeps the fit finite, and it is redone once the answers grow by a twentieth.
    - It recommends the best policy of the empirical model under the fit.
    """

    threshold: float = parameter(
        0.5, "Ask if two drawn rewards would disagree on the pair by more.", at_least=0, at_most=1e9
    )
    decay: float = parameter(
        0.25, "In round t, the threshold is divided by t^decay.", at_least=0, at_most=0.5
    )
    reward_noise: float = parameter(
        2.0, "The spread of the drawn reward (σ_r).", above=0, at_most=1e9
    )
    value_noise: float = parameter(1.0, "The noise on a next value (σ_P).", at_least=0, at_most=1e9)
    ridge: float = parameter(1.0, "The weight of |θ|² / 2 in the reward fit.", at_least=1e-9)
    features: tuple[str, ...] = features_parameter()

    offers: ClassVar[frozenset[Offer]] = frozenset({Offer.EARLIER_ANSWERS})
    default_budget: ClassVar[Budget] = Budget(episodes=EPISODES)

    def validate(self, shape: Shape) -> None:
        require_features(shape, self.features, 1, "pr-lsvi")

    def learn(self, world: World) -> None:
        warn_of_rater(world, "pr-lsvi", "bt")
        rounds = Rounds(world, self.ridge, self.features)
        design = Ellipsoid(rounds.features.size, 1.0)
        for earlier, _, total in rounds.fit.tallies():
            design.add(math.sqrt(total) * earlier)
        world.recommend(rounds.best_policy)
        world.believe(rounds.model)
        world.expect_queries(self._expected_queries(world, rounds.features.size))

        previous, later = rounds.fallback, np.append(steps_left(world)[1:], 0)
        for t in itertools.count(1):
            if not world.running():
                break
            rounds.refit()
            drawn = rounds.theta + self.reward_noise * design.draw(world.rng)
            noise = world.rng.normal(0, self.value_noise, (world.horizon, *world.allowed.shape))
            rewards = mean_rewards(rounds.effects, drawn)
            most = max(rewards.max(), 0.0) * later
            q = randomised_q(rounds.counts, rewards, noise, most, world.allowed, world.discount)
            policy = q.argmax(axis=-1)

            x, previous = rounds.play(policy, previous), policy
            if x is None or self.disagreement(design, x) <= self.threshold / t**self.decay:
                continue
            if rounds.ask(x) != Answer.SKIP:
                design.add(x)
        rounds.play_on()

    def disagreement(self, design: Ellipsoid, x: Floats) -> float:
        """E |x·r - x·r'| for two independent draws of the reward."""
        return 2 * self.reward_noise * math.sqrt(design.variance(x) / math.pi)

    def _expected_queries(self, world: World, size: int) -> int:
        """Each of d directions is asked about until its variance meets the last threshold."""
        episodes = world.budget.episodes or 0
        last = self.threshold / max(episodes / 2, 1) ** self.decay
        needed = size * 4 * self.reward_noise**2 / max(math.pi * last**2, 1e-18)
        return int(min(needed, most_pairs(world, episodes)))


@jit
def randomised_q(
    counts: Counts, rewards: Floats, noise: Floats, most: Floats, allowed: Bools, discount: float
) -> Floats:
    """(H, S, A): value iteration with `noise` (H, S, A). `most` (H,) bounds what follows step h."""
    horizon, states, actions = noise.shape
    q, values = np.zeros((horizon, states, actions)), np.zeros((horizon + 1, states))
    for h in range(horizon - 1, -1, -1):
        layer = layer_of(counts, h)
        for s in range(states):
            best = -np.inf
            for a in range(actions):
                n = counts.visits[layer, s, a]
                u = 1 / math.sqrt(n + 1)
                estimate = mean_next(counts, layer, s, a, values[h + 1]) * n / (n + 1)
                trust = min(max((U_HIGH - u) / (U_HIGH - U_LOW), 0.0), 1.0)
                future = trust * (estimate + u * noise[h, s, a]) + (1 - trust) * most[h]
                value = rewards[layer, s, a] + (discount * future if h + 1 < horizon else 0.0)
                q[h, s, a] = value if allowed[s, a] else -np.inf
                best = max(best, q[h, s, a])
            values[h, s] = best if best > -np.inf else 0.0
    return q
