"""PPO and SAC, as Stable-Baselines3 has them."""

import importlib.util
from typing import ClassVar

import attrs

from prefrl import Budget, ContinuousWorld, Learner, Need, Offer, missing_extra, parameter


@attrs.frozen
class SB3:
    """Train a neural policy with PPO or SAC from Stable-Baselines3, on numeric rewards.

    Observations and rewards are standardised. Every setting that is not here is the library's.
    """

    algorithm: str = parameter("ppo", "sac takes Box actions only.", choices=("ppo", "sac"))
    width: int = parameter(64, "Units in each of two hidden layers.", at_least=1, at_most=4096)
    learning_rate: float = parameter(1e-3, "Adam's.", above=0)
    gamma: float = parameter(0.98, "Its discount, unless the problem has one.", above=0, at_most=1)
    rollout: int = parameter(
        1024, "Steps between recommendations, and ppo's updates.", at_least=2, at_most=1_000_000
    )

    needs: ClassVar[frozenset[Need]] = frozenset({Need.NUMBERS})
    offers: ClassVar[frozenset[Offer]] = frozenset({Offer.CONTINUOUS})
    default_budget: ClassVar[Budget] = Budget(steps=50_000)

    def __attrs_post_init__(self) -> None:
        # Refused here, and not when it learns: as a planner it starts after a person has answered.
        if importlib.util.find_spec("stable_baselines3") is None:
            raise missing_extra("The learner 'sb3'", "sb3")

    def learn(self, world: ContinuousWorld) -> None:
        self.planner().learn(world)

    def planner(self) -> Learner:
        from prefrl_search.sb3_training import Training

        return Training(self.algorithm, self.width, self.learning_rate, self.gamma, self.rollout)
