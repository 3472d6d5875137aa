"""The learners and their parameters. Their work is elsewhere, since it imports JAX."""

from typing import ClassVar

import attrs

from prefrl import Budget, ContinuousWorld, Learner, Need, Offer, parameter

QUESTIONS = 400  # that pebble asks, unless it has a cap on them


@attrs.frozen
class OffPolicy:
    """What `dqn` and `td3` share."""

    width: int = parameter(64, "Units in each of two hidden layers.", at_least=1, at_most=4096)
    learning_rate: float = parameter(1e-3, "Adam's at first. It falls to a twentieth.", above=0)
    gamma: float = parameter(0.99, "Its discount, unless the problem has one.", above=0, at_most=1)
    n_step: int | None = parameter(
        None, "Rewards in a target: 3, or 1 if the horizon is 50 or less.", at_least=1, at_most=100
    )

    needs: ClassVar[frozenset[Need]] = frozenset({Need.NUMBERS})
    offers: ClassVar[frozenset[Offer]] = frozenset({Offer.CONTINUOUS, Offer.PLANNER})

    def learn(self, world: ContinuousWorld) -> None:
        self.planner().learn(world)

    def planner(self) -> Learner:
        raise NotImplementedError


@attrs.frozen
class DQN(OffPolicy):
    """Deep Q-learning for finitely many actions, with numeric rewards.

    It has double Q-learning, n-step returns, and an advantage head for each part of an action.
    It obeys action masks, and cuts a float action into five levels.
    """

    batch_size: int = parameter(64, "Steps in an update.", at_least=1, at_most=4096)

    default_budget: ClassVar[Budget] = Budget(steps=300_000)

    def planner(self) -> Learner:
        from prefrl_deep.dqn import DQNPlanner

        return DQNPlanner(self)

    def suitability(self, world: ContinuousWorld) -> int:
        from prefrl.planners import Actions

        return 2 if Actions(world.action_space).finite else 0


@attrs.frozen
class TD3(OffPolicy):
    """Twin Delayed DDPG for actions that are quantities, with numeric rewards.

    A deterministic actor climbs the first of two critics, which learn from the lesser of them.
    """

    batch_size: int = parameter(128, "Steps in an update.", at_least=1, at_most=4096)
    noise: float = parameter(0.1, "Of exploration and targets, on actions in [-1, 1].", at_least=0)

    default_budget: ClassVar[Budget] = Budget(steps=200_000)

    def planner(self) -> Learner:
        from prefrl_deep.td3 import TD3Planner

        return TD3Planner(self)

    def suitability(self, world: ContinuousWorld) -> int:
        from prefrl.planners import Actions

        return 0 if Actions(world.action_space).finite else 2


@attrs.frozen
class PEBBLE:
    """Learn an ensemble of neural rewards from comparisons of clips, and train a policy on it.

    It asks where the ensemble disagrees, and relabels its stored steps after each session.
    """

    ensemble: int = parameter(3, "Reward networks.", at_least=2, at_most=100)
    segment: int = parameter(50, "Steps in a clip.", at_least=1)
    sessions: int = parameter(10, "Rounds of questions.", at_least=1)

    offers: ClassVar[frozenset[Offer]] = frozenset({Offer.CONTINUOUS, Offer.EARLIER_ANSWERS})
    default_budget: ClassVar[Budget] = Budget(queries=QUESTIONS, steps=200_000)

    def learn(self, world: ContinuousWorld) -> None:
        from prefrl_deep.pebble import learn

        questions = QUESTIONS if world.budget.queries is None else world.budget.queries
        learn(world, questions, self.ensemble, self.segment, self.sessions)
