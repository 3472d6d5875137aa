"""`Discrete` and `Box` actions behind one face, and the policies that explore with them."""

import itertools
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from prefrl.base.arrays import Floats
from prefrl.models.network import Network
from prefrl.protocols.continuous_world import Actor

LEVELS = {1: 5, 2: 3, 3: 3}  # parts of a Box action -> the values of each that a table weighs
SAMPLE, BLUR = 3000, 0.6  # points to which a likeness is fitted, and their scatter in deviations
GAIN = 2.0  # a line through actions that are mostly at their limits is too shallow


class Actions:
    """`menu` has the actions that a table chooses from. It is empty if they would be too many."""

    def __init__(self, space: Any) -> None:
        self.choices = int(getattr(space, "n", 0))
        self.menu: NDArray[Any] = np.arange(self.choices)
        self.size = self.choices or int(space.shape[0])
        if not self.choices:
            self.low, self.high = space.low.astype(float), space.high.astype(float)
            self.middle = (self.low + self.high) / 2
            self.reach = np.where(self.high > self.low, self.high - self.middle, 1.0)
            levels = np.linspace(self.low, self.high, LEVELS.get(self.size, 0))
            self.menu = np.array([*itertools.product(*levels.T)])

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
        blind = np.zeros((width, self.size))
        return (
            Network().affine(blind).pick() if self.choices else Network().affine(blind, self.middle)
        )

    def linear(self, seen: Floats, unit: Floats, rng: Generator) -> Network:
        """A random linear policy. Such feedback swings and balances, as noise never does."""
        slopes = rng.standard_normal((len(unit), self.size))
        return self._taking(Network().scale(seen.mean(axis=0), 1 / unit).affine(slopes))

    def likeness(self, policy: Network, haunts: Floats, unit: Floats, rng: Generator) -> Network:
        """The linear policy most like `policy` around its `haunts`, without a table's jitter."""
        around = rng.choice(haunts, SAMPLE) + BLUR * unit * rng.standard_normal((SAMPLE, len(unit)))
        taken = self.code(policy(around))[:, : self.size]
        fit = GAIN * np.linalg.lstsq(np.column_stack([around, np.ones(SAMPLE)]), taken)[0]
        return self._taking(Network().affine(fit[:-1], fit[-1]))

    def _taking(self, scores: Network) -> Network:
        """The policy that has a score for each choice, or for each part of a `Box` as [-1, 1]."""
        if self.choices:
            return scores.pick()
        return scores.scale(-self.middle / self.reach, self.reach).clip(self.low, self.high)

    def astray(self, policy: Actor, share: float, hold: float, rng: Generator) -> Actor:
        """`policy`, but for a `share` of random actions, each held for `hold` steps on average."""
        left, whim = 0, None

        def act(observation: Floats) -> Any:
            nonlocal left, whim
            if not left:
                left, whim = (
                    rng.geometric(1 / hold),
                    self._any(rng) if rng.random() < share else None,
                )
            left -= 1
            return policy(observation) if whim is None else whim

        return act

    def _any(self, rng: Generator) -> Any:
        if len(self.menu):
            return self.menu[rng.integers(len(self.menu))]
        return rng.uniform(self.low, self.high)
