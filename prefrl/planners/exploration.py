"""`Discrete` and `Box` actions behind one face, and the policies that explore with them."""

import itertools
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from prefrl.base.arrays import Bools, Floats
from prefrl.models.network import Network
from prefrl.protocols.continuous_world import Actor, ContinuousWorld

MENU = {1: 5, 2: 3, 3: 3}  # parts of a Box action -> the values of each that a table weighs
LEVELS = 5  # into which a quantity is cut where it has to be a choice
MOST_LEVELS = 16  # of a whole number that is a choice as it is


class Actions:
    """An action space. It is `finite` if it is a `Discrete`, or a few whole numbers in each part.

    `levels` has the values to choose from in each part of a `Box`. `menu` has the actions that a
    table chooses from, and is empty if they would be too many.
    """

    def __init__(self, space: Any) -> None:
        self.choices = int(getattr(space, "n", 0))
        self.menu: NDArray[Any] = np.arange(self.choices)
        self.size, self.finite = self.choices or int(space.shape[0]), True
        if not self.choices:
            self.low, self.high = low, high = space.low.astype(float), space.high.astype(float)
            self.middle = (low + high) / 2
            self.reach = np.where(high > low, high - self.middle, 1.0)
            self.finite = space.dtype.kind in "iu" and bool((high - low).max() < MOST_LEVELS)
            counts = (high - low + 1).astype(int) if self.finite else [LEVELS] * self.size
            self.levels = [*map(np.linspace, low, high, counts)]
            grid = np.linspace(low, high, MENU.get(self.size, 0))
            self.menu = np.array([*itertools.product(*grid.T)])

    def code(self, actions: NDArray[Any]) -> Floats:
        """What a linear fit reads: one-hot rows, or each part in [-1, 1] and its square."""
        if self.choices:
            return np.asarray(np.eye(self.choices)[actions])
        scaled = (actions - self.middle) / self.reach
        return np.hstack([scaled, scaled**2])

    def best(self, scores: Network) -> Network:
        """The policy that takes the action of the `menu` with the highest score."""
        return scores.pick(None if self.choices else self.menu)

    def resting(self, width: int) -> Network:
        """The policy that always takes the first action, or the middle of a `Box`."""
        blind = Network().affine(np.zeros((width, self.size)), 0 if self.choices else self.middle)
        return blind.pick() if self.choices else blind

    def linear(self, seen: Floats, unit: Floats, rng: Generator) -> Network:
        """A random linear policy. Such feedback swings and balances, as noise never does."""
        slopes = rng.standard_normal((len(unit), self.size))
        scores = Network().scale(seen.mean(axis=0), 1 / unit).affine(slopes)
        if self.choices:
            return scores.pick()
        return scores.scale(-self.middle / self.reach, self.reach).clip(self.low, self.high)

    def random(self, mask: Bools | None, rng: Generator) -> Any:
        """A choice that the mask allows, or one of the `levels` in each part."""
        if not self.choices:
            return np.array([values[rng.integers(len(values))] for values in self.levels])
        allowed = self.menu if mask is None else np.flatnonzero(mask)
        return allowed[rng.integers(len(allowed))]

    def with_random(
        self, world: ContinuousWorld, policy: Actor, share: float, hold: float
    ) -> Actor:
        """`policy`, but for a `share` of random actions, each held for `hold` steps on average."""
        network, rng, left, held = as_network(policy), world.rng, 0, None

        def act(observation: Floats) -> Any:
            nonlocal left, held
            mask = world.mask
            if not left or (held is not None and mask is not None and not mask[held]):
                left = rng.geometric(1 / hold)
                held = self.random(mask, rng) if rng.random() < share else None
            left -= 1
            return network(observation, world.clock, mask) if held is None else held

        return act

    def with_noise(self, world: ContinuousWorld, policy: Actor, scale: float) -> Actor:
        """`policy` with Gaussian noise, whose `scale` takes the range of a `Box` as [-1, 1]."""
        network, spread = as_network(policy), scale * self.reach

        def act(observation: Floats) -> Any:
            return network(observation, world.clock) + spread * world.rng.standard_normal(self.size)

        return act


def as_network(policy: Actor) -> Network:
    """Any policy, as one that can be given the step and the mask."""
    return policy if isinstance(policy, Network) else Network().function(policy)
