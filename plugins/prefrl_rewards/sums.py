"""The rewards for which Bellman's equations hold."""

from typing import ClassVar

import attrs
import numpy as np

from prefrl import Need, Trajectory, parameter


@attrs.frozen
class Additive:
    """The sum of the step rewards."""

    needs: ClassVar[frozenset[Need]] = frozenset({Need.STEP_REWARDS})

    def score(self, trajectory: Trajectory) -> float:
        return float(trajectory.rewards.sum())

    def step_discount(self) -> float:
        return 1.0


@attrs.frozen
class Discounted:
    """The discounted sum of the step rewards, counted from the trajectory's first step."""

    discount: float = parameter(0.9, "What each further step multiplies by.", above=0, at_most=1)

    needs: ClassVar[frozenset[Need]] = frozenset({Need.STEP_REWARDS})

    def score(self, trajectory: Trajectory) -> float:
        return float(trajectory.rewards @ self.discount ** np.arange(len(trajectory)))

    def step_discount(self) -> float:
        return self.discount
