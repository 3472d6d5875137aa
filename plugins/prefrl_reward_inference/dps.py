"""Dueling Posterior Sampling, after Novoseller, Wei, Sui, Yue and Burdick (2020).

x     φ(first) - φ(second)
y     +1/2 if the first side wins, -1/2 if it loses, and 0 for a tie
G     the precision of the reward's Gaussian posterior, up to the factor 1 / noise²
"""

from functools import partial
from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from prefrl import (
    Answer,
    Assessment,
    Budget,
    Floats,
    Ints,
    Offer,
    RewardModel,
    Shape,
    World,
    jit,
    limits,
    parameter,
)
from prefrl.toolkit import Counts, greedy_policy, layer_of, mean_next
from prefrl_reward_inference.assumptions import EPISODES, warn_of_rater
from prefrl_reward_inference.effects import (
    Effects,
    cells,
    features_parameter,
    mean_rewards,
    require_features,
)
from prefrl_reward_inference.ellipsoid import Ellipsoid
from prefrl_reward_inference.rounds import Rounds, most_pairs, without_loops

TARGETS = {Answer.FIRST: 0.5, Answer.SECOND: -0.5, Answer.TIE: 0.0}
OPINIONS = 100  # posterior draws behind a confidence


@attrs.frozen
class DPS:
    """Compare the best policies of two models drawn from the posterior.

    Each round draws transitions and rewards twice, plans in each draw, plays both policies, and
    updates the posteriors with both episodes and the answer.

    Departures, each explained on the learner's page:

    - Rewards may also depend on the state that a step arrives in, and on its outcomes.
    - It recommends the best policy under the posterior means; the paper recommends nothing.
    - The end of an episode is one more outcome of each transition.
    - A tie is half a win for each side, and two episodes that are the same cost no query.
    - The logistic posterior is fitted again once the answers have grown by a twentieth.
    """

    model: str = parameter("logistic", "The reward's posterior.", choices=("logistic", "linear"))
    ridge: float | None = parameter(
        None,
        "The prior precision of a reward. Unset: 1 if logistic, 0.1 if linear.",
        at_least=1e-9,
        at_most=1e9,
    )
    noise: float | None = parameter(
        None,
        "Scales the posterior's spread. Unset: 1 if logistic, 0.5 if linear.",
        at_least=1e-3,
        at_most=1e9,
    )
    prior: float = parameter(
        1.0, "The Dirichlet weight of each next state.", at_least=1e-6, at_most=1e9
    )
    features: tuple[str, ...] = features_parameter()

    offers: ClassVar[frozenset[Offer]] = frozenset({Offer.EARLIER_ANSWERS})
    default_budget: ClassVar[Budget] = Budget(episodes=EPISODES)

    def validate(self, shape: Shape) -> None:
        require_features(shape, self.features, 1 if self.model == "linear" else 5, "dps")
        limits.require_memory(32.0 * cells(shape) * (shape.states + 1), "dps's transition model")

    def learn(self, world: World) -> None:
        linear = self.model == "linear"
        warn_of_rater(world, "dps", "linear" if linear else "bt")
        ridge = self.ridge or (0.1 if linear else 1.0)
        noise = self.noise or (0.5 if linear else 1.0)
        rounds = Rounds(world, ridge, self.features)
        reward = (LinearPosterior if linear else LogisticPosterior)(rounds, noise)
        assessment_seed = int(world.rng.integers(2**63))

        def solve(weights: Floats, theta: Floats) -> Floats:
            return without_loops(world, partial(q_values, world, rounds.effects, weights, theta))

        def sampled_q(weights: Floats, rng: Generator) -> Floats:
            theta = reward.draw(rng)
            return solve(rng.standard_gamma(weights), theta)

        def recommendation() -> Ints:
            q = solve(dirichlet(rounds.counts, self.prior), reward.mean())
            return greedy_policy(q, world.allowed, rounds.fallback)

        def assessment() -> Assessment:
            """The share of posterior draws in which the recommended action is a best one."""
            weights, chosen = dirichlet(rounds.counts, self.prior), recommendation()[..., None]
            rng, agreed = np.random.default_rng(assessment_seed), np.zeros(chosen.shape[:2])
            for _ in range(OPINIONS):
                q = sampled_q(weights, rng)
                agreed += np.take_along_axis(q, chosen, axis=-1)[..., 0] >= q.max(axis=-1)
            return Assessment(confidence=agreed / OPINIONS)

        world.recommend(recommendation)
        world.assess(assessment)
        world.believe(lambda: RewardModel(rounds.features, reward.mean()))
        world.expect_queries(most_pairs(world, world.budget.episodes or 0))

        while world.running():
            weights = dirichlet(rounds.counts, self.prior)
            first, second = (sampled_q(weights, world.rng).argmax(axis=-1) for _ in range(2))
            if (x := rounds.play(first, second)) is not None:
                reward.update(x, rounds.ask(x))
        rounds.play_on()


class LinearPosterior:
    """Bayesian linear regression of y on x: G = noise² ridge I + Σ x x', with mean G⁻¹ Σ x y."""

    def __init__(self, rounds: Rounds, noise: float) -> None:
        self.noise = noise
        self.design = Ellipsoid(rounds.features.size, noise**2 * rounds.fit.ridge)
        self._moment = np.zeros(rounds.features.size)
        for x, wins, total in rounds.fit.tallies():
            self.design.add(total**0.5 * x)
            self._moment += (wins - total / 2) * x

    def update(self, x: Floats, answer: Answer) -> None:
        if answer != Answer.SKIP:
            self.design.add(x)
            self._moment += TARGETS[answer] * x

    def mean(self) -> Floats:
        return self.design.solve(self._moment)

    def draw(self, rng: Generator) -> Floats:
        return self.mean() + self.noise * self.design.draw(rng)


class LogisticPosterior:
    """Laplace's approximation: the mean is the penalised fit, and G is the Hessian there."""

    def __init__(self, rounds: Rounds, noise: float) -> None:
        self.noise = noise
        self.design = Ellipsoid(rounds.features.size, rounds.fit.ridge)
        self._rounds = rounds
        self._refit()

    def update(self, x: Floats, answer: Answer) -> None:
        self._refit()  # the rounds have kept the answer

    def mean(self) -> Floats:
        return self._rounds.fit.solve(self._rounds.theta)

    def draw(self, rng: Generator) -> Floats:
        return self._rounds.theta + self.noise * self.design.draw(rng)

    def _refit(self) -> None:
        if self._rounds.refit():
            self.design.reset(self._rounds.fit.hessian(self._rounds.theta))


def dirichlet(counts: Counts, prior: float) -> Floats:
    """(L, S, A, S + 1): the posterior weight of each next state, and last of the episode's end."""
    outcomes = counts.visits.shape[1] + 1
    rows = np.arange(counts.visits.size).reshape(*counts.visits.shape, 1)
    places = (rows * outcomes + counts.successors).ravel()
    seen = np.bincount(places, counts.tallies.ravel(), rows.size * outcomes)
    weights = seen.reshape(*counts.visits.shape, outcomes) + prior
    weights[..., -1] += counts.visits - counts.tallies.sum(axis=-1)
    return np.asarray(weights, dtype=float)


@jit
def q_values(world: World, effects: Effects, weights: Floats, theta: Floats, toll: float) -> Floats:
    """(H, S, A) by backward induction, with transitions in proportion to `weights`.

    These also decide the arrivals that pay. An episode's end pays as the ends seen so far did.
    """
    horizon, states, actions = world.horizon, world.states, world.actions
    counts, allowed, rewards = effects.counts, effects.allowed, mean_rewards(effects, theta)
    q, later, paid = np.zeros((horizon, states, actions)), np.zeros(states), np.zeros(states)
    for s in range(states if effects.first_arrival >= 0 else 0):
        later[s] = paid[s] = theta[effects.first_arrival + s]
    for h in range(horizon - 1, -1, -1):
        layer = layer_of(counts, h)
        for s in range(states):
            for a in range(actions):
                seen, row = mean_next(effects.arrivals, layer, s, a, paid), weights[layer, s, a]
                n = ends = counts.visits[layer, s, a]
                for slot in range(counts.widths[layer, s, a]):
                    ends -= counts.tallies[layer, s, a, slot]
                at_end = n * (seen - mean_next(counts, layer, s, a, paid)) / max(ends, 1.0)
                worth, total = row[-1] * at_end, row[-1] + 1e-300  # small weights underflow
                for arrival in range(states):
                    worth, total = worth + row[arrival] * later[arrival], total + row[arrival]
                value = rewards[layer, s, a] - toll - seen + worth / total
                q[h, s, a] = value if allowed[s, a] else -np.inf
        for s in range(states):
            best = -np.inf
            for a in range(actions):
                best = max(best, q[h, s, a])
            later[s] = paid[s] + (world.discount * best if best > -np.inf else 0.0)
    return q
