"""Augmented Random Search.

Follows version V2-t of Mania, Guy and Recht (2018), "Simple random search provides a competitive
approach to reinforcement learning". A policy is M times the standardised observation. Each round:

    draw N directions δ with standard normal entries, and play M + νδ and M - νδ, for r₊ and r₋
    keep the b directions with the largest max(r₊, r₋), whose 2b returns have the deviation σ
    M += α / (bσ) Σ (r₊ - r₋) δ
    add the round's observations to the mean and variance
"""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import attrs
import numpy as np

from prefrl import Budget, ContinuousWorld, Floats, InputError, Need, Offer, parameter
from prefrl_search.linear import Linear

LONG = 500  # steps of an episode
IDLE_SHARE = 0.9  # below 1, so that where lasting is all that pays, it still does


class Trial(NamedTuple):
    """One episode of a round."""

    direction: Floats
    seed: int
    earned: float
    duration: float  # what a reward of 1 at each step would have earned
    opening: float  # the reward of the first step


def idling(trials: Sequence[Trial]) -> float:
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
    planning_steps: ClassVar[int] = 1_000_000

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

    def suitability(self, world: ContinuousWorld) -> int:
        """It judges whole episodes, so it finds gaits that pay later than any critic can see."""
        return int(world.horizon > LONG and not hasattr(world.action_space, "n"))


class Searcher:
    """A search, which each call takes further."""

    def __init__(self, ars: ARS) -> None:
        self._ars, self._begun = ars, False
        self._trials: list[Trial] = []  # of this round: + and - in turn

    def learn(self, world: ContinuousWorld) -> None:
        ars, trials = self._ars, self._trials
        if not self._begun:
            # Standardised as when the round began, and with its observations so far
            self._policies = self._following = Linear.over(world, ars.noise, ars.slack)
            self._weights, self._begun = np.zeros(self._policies.shape), True
        # The reward may have changed since, so a pair is split only if it might never fit whole.
        if len(trials) % 2 and (
            world.budget.steps is None or world.budget.steps >= 2 * world.horizon
        ):
            trials.pop()
        world.recommend(self._policies.policy(self._weights))
        while world.running():
            self._try(world)
            if len(trials) == 2 * ars.directions:
                self._update()
                world.recommend(self._policies.policy(self._weights))

    def _try(self, world: ContinuousWorld) -> None:
        """Play the round's next episode. One that a cap cuts short does not count."""
        noise, length = self._ars.noise, self._ars.length
        if len(self._trials) % 2:
            (direction, seed, *_), noise = self._trials[-1], -noise
        else:
            direction = world.rng.standard_normal(self._weights.shape)
            seed = int(world.rng.integers(2**31))
        played = world.play(self._policies.policy(self._weights + noise * direction), seed, length)
        if played.terminated or played.truncated or len(played) == length:
            rewards, discounts = world.rewards(), world.discount ** np.arange(len(played))
            earned = float(rewards @ discounts)
            self._trials.append(Trial(direction, seed, earned, discounts.sum(), rewards[0]))
            self._following = self._following.including([played])

    def _update(self) -> None:
        ars, trials = self._ars, self._trials
        bonus = idling(trials) if ars.alive_bonus is None else ars.alive_bonus
        returns = np.reshape([t.earned - bonus * t.duration for t in trials], (-1, 2))
        directions = np.array([trial.direction for trial in trials[::2]])
        self._weights = self._weights + ars.step_size * ascent(returns, directions, ars.best)
        self._policies = self._following
        trials.clear()
