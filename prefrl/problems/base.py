"""What every problem has."""

from functools import cached_property
from typing import Any, ClassVar

import attrs
import numpy as np

import prefrl.limits as limits
from prefrl.base.arrays import Bools
from prefrl.base.errors import InputError
from prefrl.data.dataset import Dataset
from prefrl.data.declarations import Budget, Offer, Shape
from prefrl.data.labels import Labels
from prefrl.data.spaces import Space
from prefrl.models.policy import Policy
from prefrl.problems.simulated import Simulated
from prefrl.protocols.parts import AdditiveReward, TrajectoryReward
from prefrl.tabular.table import MDP


@attrs.frozen(eq=False, slots=False)
class Problem:
    """An environment with a reward and a horizon. Ask what it can do, and not what kind it is.

    It has a `state_space` and an `action_space`, and may have a table `mdp` and a `dataset`.
    `discount` makes it a continuing one, and `horizon` is then a frame's length.
    """

    model: Any
    reward: TrajectoryReward | None
    horizon: int
    discount: float | None = None

    offer: ClassVar[Offer]  # what a learner must offer to work on it
    default_budget: ClassVar[Budget]  # for a learner that has none

    def __attrs_post_init__(self) -> None:
        limits.require_at_most(self.horizon, limits.HORIZON, "steps in an episode")
        summed = self.reward is None or self._own_discount() in (1.0, self.discount)
        if self.discount is not None and not summed:
            raise InputError(
                "A continuing problem discounts the sum of its step rewards, so it takes "
                "only the reward 'additive'. Leave out the reward or the discount."
            )

    def _own_discount(self) -> float | None:
        return self.reward.step_discount() if isinstance(self.reward, AdditiveReward) else None

    @property
    def mdp(self) -> MDP | None:
        """The table, unless the environment is a simulator."""
        return self.model if isinstance(self.model, MDP) else None

    @property
    def dataset(self) -> Dataset | None:
        """The recorded episodes from which it was estimated, if it was."""
        return self.mdp.log if self.mdp else None

    @property
    def state_space(self) -> Space:
        """Where its states lie."""
        return self.labels.state_space(self.model.states)

    @property
    def action_space(self) -> Space:
        """Where its actions lie."""
        return self.labels.action_space(self.model.actions)

    @cached_property
    def decisions(self) -> Bools:
        """(H, S): where an episode can be and have a choice, if states are finitely many."""
        return np.zeros((0, self.model.states), dtype=bool)

    @property
    def policy_rows(self) -> int:
        """A continuing problem's policy has one row, and any other's has one for each step."""
        return self.horizon if self.discount is None else 1

    @cached_property
    def cut_short(self) -> str | None:
        """Why its frames do not stand for whole episodes, as a discount of 1 needs, if known."""
        return None

    def shape(self, budget: Budget) -> Shape:
        """The size of a run on this problem."""
        raise NotImplementedError

    def playable(self, recommended: Any) -> Any:
        """What a learner has recommended, if anything, checked and in the form that is played."""
        raise NotImplementedError

    def adopt(self, policy: Policy, name: str, strict: bool = False) -> Any:
        """A policy from elsewhere in the form that is played. A `strict` one may have no gaps."""
        raise NotImplementedError

    def policy(self, played: Any) -> Policy:
        """The inverse of `adopt`."""
        raise NotImplementedError

    @property
    def source(self) -> object:
        """The plugin's own object behind `model`."""
        return self.model.simulator if isinstance(self.model, Simulated) else self.model

    @property
    def labels(self) -> Labels:
        """The problem's own names."""
        labels: Labels = self.model.labels
        return labels

    @property
    def additive(self) -> bool:
        """False if the reward is known not to be a sum of step rewards."""
        return self.reward is None or self.step_discount is not None

    @cached_property
    def step_discount(self) -> float | None:
        """The discount of an additive reward. None if the reward is of another kind or absent."""
        own = self._own_discount()
        return own if own is None or self.discount is None else self.discount

    def __getstate__(self) -> dict[str, object]:
        return attrs.asdict(self, recurse=False)
