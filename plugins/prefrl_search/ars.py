"""Augmented Random Search.

Follows version V2-t of Mania, Guy and Recht (2018), "Simple random search provides a competitive
approach to reinforcement learning". A policy is M times the standardised observation. Each round:

    draw N directions δ with standard normal entries, and play M + νδ and M - νδ, for r₊ and r₋
    keep the b directions with the largest max(r₊, r₋), whose 2b returns have the deviation σ
    M += α / (bσ) Σ (r₊ - r₋) δ
    add the round's observations to the mean and variance
"""

from typing import ClassVar, NamedTuple

import attrs
import numpy as np

from prefrl import Budget, ContinuousWorld, Floats, InputError, Need, Offer, parameter
from prefrl_search.linear import Linear

IDLE_SHARE = 0.9  # below 1, so that where lasting is all that pays, it still does


class Trial(NamedTuple):
    """One episode of a round."""

    direction: Floats
    seed: int
    earned: float
    duration: float  # what a reward of 1 at each step would have earned
    opening: float  # the reward of the first step


class Search(NamedTuple):
    """All that there is to go on from."""

    policies: Linear  # standardised as when the round began
    following: Linear  # and with its observations so far
    weights: Floats
    trials: tuple[Trial, ...] = ()  # of this round: + and - in turn

    @property
    def midway(self) -> bool:
        """The last direction has been tried on one side only."""
        return len(self.trials) % 2 == 1


def idling(trials: tuple[Trial, ...]) -> float:
    """An estimate of what a step pays for nothing, so low that every return stays positive."""
    at_rest = np.mean([trial.opening for trial in trials])
    return IDLE_SHARE * max(min(float(at_rest), *(t.earned / t.duration for t in trials)), 0.0)


def ascent(returns: Floats, directions: Floats, best: int) -> Floats:
    """The update for α = 1, from `returns` (N, 2) on the + and - sides of `directions` (N, ...)."""
    kept = np.argsort(-returns.max(axis=1), kind="stable")[:best]
    leads, deviation = returns[kept, 0] - returns[kept, 1], returns[kept].std()
    return np.tensordot(leads, directions[kept], 1) / (best * deviation or 1.0)


@attrs.frozen
class ARS:
    """Search among linear policies by trying random changes, with numeric rewards.

    Departures, each explained on the learner's page:

    - The policy has a constant term, and takes `Discrete` actions by the largest score.
    - Both sides of a direction share the environment's randomness.
    - The bonus for staying alive, which the paper takes off by hand, is estimated.
    - `length` shortens the trials, and `slack` keeps the origin of the observations.
    - A search can be left and taken up in the middle of a round.
    """

    directions: int = parameter(8, "N, the directions tried in a round.", at_least=1)
    best: int = parameter(4, "b, how many of them make the update.", at_least=1)
    noise: float = parameter(0.03, "ν, the size of a trial change.", above=0)
    step_size: float = parameter(0.02, "α, the size of an update.", above=0)
    alive_bonus: float | None = parameter(
        None, "Taken off each step's reward, lest it idle. By default it is estimated."
    )
    length: int | None = parameter(None, "Cut each trial off after so many steps.", at_least=1)
    slack: float = parameter(
        0.0, "Leave so many deviations of its mean in an observation.", at_least=0
    )

    needs: ClassVar[frozenset[Need]] = frozenset({Need.NUMBERS})
    offers: ClassVar[frozenset[Offer]] = frozenset({Offer.CONTINUOUS, Offer.PLANNER})
    default_budget: ClassVar[Budget] = Budget(steps=200_000)

    def __attrs_post_init__(self) -> None:
        if self.best > self.directions:
            raise InputError(
                f"best is {self.best}, but only {self.directions} directions are tried. "
                "Lower best, or raise directions."
            )

    def learn(self, world: ContinuousWorld) -> None:
        self.planner().learn(world)

    def planner(self) -> "Searcher":
        return Searcher(self)

    def short_trials(self, length: int) -> "ARS":
        """A variant for long episodes that never end, whose openings tell as much as the whole."""
        return attrs.evolve(self, length=length, slack=2.0)


@attrs.define
class Searcher:
    """A search, which each call takes further."""

    ars: ARS
    search: Search | None = None

    def learn(self, world: ContinuousWorld) -> None:
        search = self._begin(world)
        while True:
            self.search = search
            world.recommend(search.policies.policy(search.weights))
            if not world.running():
                return
            search = self._try(world, search)
            if len(search.trials) >= 2 * self.ars.directions and not search.midway:
                search = self._update(search)

    def _begin(self, world: ContinuousWorld) -> Search:
        if (search := self.search) is None:
            policies = Linear.over(world, self.ars.noise, self.ars.slack)
            return Search(policies, policies, np.zeros(policies.shape))
        # The reward may have changed since, so a pair is split only if it might never fit whole.
        fits = world.budget.steps is None or world.budget.steps >= 2 * world.horizon
        return search._replace(trials=search.trials[:-1]) if fits and search.midway else search

    def _try(self, world: ContinuousWorld, search: Search) -> Search:
        """Play the round's next episode. One that a cap cuts short does not count."""
        if search.midway:
            direction, seed, *_ = search.trials[-1]
        else:
            direction = world.rng.standard_normal(search.weights.shape)
            seed = int(world.rng.integers(2**31))
        noise, length = self.ars.noise, self.ars.length
        tried = search.weights + (-noise if search.midway else noise) * direction
        played = world.play(search.policies.policy(tried), seed, length)
        if not (played.terminated or played.truncated or len(played) == length):
            return search
        rewards, discounts = world.rewards(), world.discount ** np.arange(len(played))
        trial = Trial(direction, seed, float(rewards @ discounts), discounts.sum(), rewards[0])
        return search._replace(
            following=search.following.including([played]),
            trials=(*search.trials, trial),
        )

    def _update(self, search: Search) -> Search:
        ars = self.ars
        bonus = idling(search.trials) if ars.alive_bonus is None else ars.alive_bonus
        returns = np.reshape([t.earned - bonus * t.duration for t in search.trials], (-1, 2))
        directions = np.array([trial.direction for trial in search.trials[::2]])
        weights = search.weights + ars.step_size * ascent(returns, directions, ars.best)
        return Search(search.following, search.following, weights)
