"""Searches the constants of a user's own rule by CMA-ES (Hansen and Ostermeier, 2001).

Each generation, every candidate plays the same few episodes (common random numbers), and is ranked
by its mean return. The result is the mean of the search distribution, which averages out luck.
"""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import attrs
import numpy as np

from prefrl import (
    Actor,
    Budget,
    ContinuousWorld,
    Floats,
    InputError,
    Need,
    Offer,
    Shape,
    parameter,
    read_rule,
)

GENERATIONS = 40  # that the steps are spread over, as far as `episodes` allows
SMALLEST_POPULATION = 8  # above the usual 4 + 3 ln n for few constants, as returns are noisy
MOST_CONSTANTS = 200


def example_rule(observation: Floats, level: float = 0.0) -> Any:
    """For the conformance checks."""
    return int(observation[0] > level)


@attrs.frozen
class Tune:
    """Search the numeric keyword defaults of your own rule, with numeric rewards."""

    rule: str | Callable[..., Any] = parameter(help="FILE.py:NAME, or from Python a function.")
    spread: float = parameter(
        0.25, "The first steps, as a share of each constant's size, or of 1 if that is 0.", above=0
    )
    episodes: int = parameter(32, "The most that one candidate plays.", at_least=1)

    needs: ClassVar[frozenset[Need]] = frozenset({Need.NUMBERS})
    offers: ClassVar[frozenset[Offer]] = frozenset({Offer.CONTINUOUS})
    default_budget: ClassVar[Budget] = Budget(steps=200_000)

    @classmethod
    def example(cls) -> "Tune":
        return cls(example_rule)

    def fingerprint(self) -> str:
        return read_rule(self.rule).code

    def validate(self, shape: Shape) -> None:
        rule = read_rule(self.rule)
        if not 0 < len(rule.defaults()) <= MOST_CONSTANTS:
            raise InputError(
                f"tune searches 1 to {MOST_CONSTANTS} numeric keyword defaults, as in "
                f"def rule(observation, level=20.0), and {rule.name} has {len(rule.defaults())}."
            )

    def learn(self, world: ContinuousWorld) -> None:
        self.planner().learn(world)

    def planner(self) -> "Tuner":
        return Tuner(self)


class Tuner:
    """A later call starts a new search from the last mean, since the reward may have changed."""

    def __init__(self, tune: Tune) -> None:
        self._tune, self._rule = tune, read_rule(tune.rule)
        self._defaults = self._rule.defaults()
        self._mean = np.zeros(len(self._defaults))  # each constant's change, in its own scale

    def learn(self, world: ContinuousWorld) -> None:
        from cmaes import CMA

        size = max(4 + int(3 * math.log(len(self._mean))), SMALLEST_POPULATION)
        seed = int(world.rng.integers(2**31))
        search = CMA(self._mean, self._tune.spread, seed=seed, population_size=size)
        room = (world.budget.steps or math.inf) / world.horizon
        room = min(room, world.budget.episodes or room) / (GENERATIONS * size)
        count = max(int(min(room, self._tune.episodes)), 1)
        world.recommend(self._policy(world, self._mean))
        while not search.should_stop():
            seeds, ranked = world.rng.integers(2**31, size=count).tolist(), []
            for _ in range(size):
                point, earned = search.ask(), 0.0
                # Rounding at random keeps a narrow search from resting on one whole number.
                policy = self._policy(world, point, world.rng.uniform(-0.5, 0.5, len(point)))
                for seed in seeds:
                    if not world.running():
                        return
                    played = world.play(policy, seed)
                    if not (played.terminated or played.truncated):
                        return
                    earned += float(world.rewards() @ world.discount ** np.arange(len(played)))
                ranked.append((point, -earned))
            if len({loss for _, loss in ranked}) > 1:  # or the mean would drift at random
                search.tell(ranked)
                self._mean = search.mean.copy()
                world.recommend(self._policy(world, self._mean))

    def _policy(self, world: ContinuousWorld, point: Floats, dither: Floats | float = 0) -> Actor:
        constants: dict[str, float] = {}
        changes = zip(point.tolist(), np.broadcast_to(dither, len(point)).tolist(), strict=True)
        for (name, default), (change, shift) in zip(self._defaults.items(), changes, strict=True):
            if isinstance(default, int):  # whose first steps must reach the next whole number
                constants[name] = round(default + change * max(abs(default), 3) + shift)
            else:
                constants[name] = float(f"{default + change * (abs(default) or 1.0):.4g}")
        policy: Actor = world.adopt(attrs.evolve(self._rule, constants=constants))
        return policy
