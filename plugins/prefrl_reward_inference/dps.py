"""Dueling Posterior Sampling, after Novoseller, Wei, Sui, Yue and Burdick (2020).

x     φ(first) - φ(second)
y     +1/2 if the first side wins, -1/2 if it loses, and 0 for a tie
G     the precision of the reward's Gaussian posterior, up to the factor 1 / noise²
"""

from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from prefrl import Answer, Assessment, Budget, Floats, Ints, Shape, World, limits, parameter
from prefrl.toolkit import Counts, greedy_policy
from prefrl_reward_inference.assumptions import EPISODES, cells, require_matrices, warn_of_rater
from prefrl_reward_inference.ellipsoid import Ellipsoid
from prefrl_reward_inference.rounds import Rounds, most_pairs

TARGETS = {Answer.FIRST: 0.5, Answer.SECOND: -0.5, Answer.TIE: 0.0}
OPINIONS = 100  # posterior draws behind a confidence


@attrs.frozen
class DPS:
    """Compare the best policies of two models drawn from the posterior.

    Each round draws transitions and rewards twice, plans in each draw, plays both policies, and
    updates the posteriors with both episodes and the answer.

    Departures, each explained on the learner's page:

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

    takes_comparisons: ClassVar[bool] = True
    default_budget: ClassVar[Budget] = Budget(episodes=EPISODES)

    def validate(self, shape: Shape) -> None:
        require_matrices(shape, 1 if self.model == "linear" else 5, "dps")
        limits.require_memory(32.0 * cells(shape) * (shape.states + 1), "dps's transition model")

    def learn(self, world: World) -> None:
        linear = self.model == "linear"
        warn_of_rater(world, "dps", "linear" if linear else "bt")
        ridge, noise = (
            self.ridge or (0.1 if linear else 1.0),
            self.noise or (0.5 if linear else 1.0),
        )
        rounds = Rounds(world, ridge)
        reward = (LinearPosterior if linear else LogisticPosterior)(rounds, noise)
        assessment_seed = int(world.rng.integers(2**63))

        def sampled_q(weights: Floats, rng: Generator) -> Floats:
            rewards = rounds.features.table(reward.draw(rng))
            return q_values(world, rng.standard_gamma(weights), rewards)

        def recommendation() -> Ints:
            weights, rewards = dirichlet(rounds.counts, self.prior), reward.mean()
            q = q_values(world, weights, rounds.features.table(rewards))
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
        world.expect_queries(most_pairs(world, world.budget.episodes or 0))

        while world.running():
            weights = dirichlet(rounds.counts, self.prior)
            first, second = (sampled_q(weights, world.rng).argmax(axis=-1) for _ in range(2))
            if (x := rounds.play(first, second)) is not None:
                reward.update(x, rounds.ask(x))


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


def q_values(world: World, weights: Floats, rewards: Floats) -> Floats:
    """(H, S, A) by backward induction, with transitions in proportion to `weights`."""
    totals = np.maximum(weights.sum(axis=-1, keepdims=True), 1e-300)  # small weights underflow
    moves, rewards = (
        world.discount * weights[..., :-1] / totals,
        np.where(world.allowed, rewards, -np.inf),
    )
    q, values = np.empty((world.horizon, *world.allowed.shape)), np.zeros(world.states)
    acts = world.allowed.any(axis=1)
    for h in reversed(range(world.horizon)):
        layer = min(h, len(rewards) - 1)
        q[h] = rewards[layer] + moves[layer] @ values
        np.copyto(values, q[h].max(axis=1), where=acts)
    return q
