"""The environments that stand for a Gymnasium id and for a Gymnasium object."""

from collections.abc import Mapping
from typing import Any

import attrs

from prefrl import MDP, Simulator, parameter


@attrs.frozen
class Gym:
    """Any Gymnasium environment with discrete observations and actions.

    It runs from its table `P` if that agrees with `step()`, and otherwise as a black box.
    """

    id: str = parameter(help="The registered id, such as FrozenLake-v1.")
    options: Mapping[str, Any] = parameter(help="Other keys go to gymnasium.make.", rest=True)

    @classmethod
    def example(cls) -> "Gym":
        return cls("Blackjack-v1")

    def build(self) -> MDP | Simulator:
        from prefrl_envs.gym.adapting import adapt
        from prefrl_envs.gym.making import make

        return adapt(make(self.id, self.options))


@attrs.frozen(eq=False)
class GymObject:
    """A Gymnasium environment that was passed as an object. `traits` make up its spec."""

    traits: Mapping[str, Any] = parameter(rest=True)
    _problem: MDP | Simulator = attrs.field(init=False, repr=False)

    @classmethod
    def of(cls, problem: MDP | Simulator, traits: Mapping[str, Any]) -> "GymObject":
        """The environment that builds `problem`."""
        made = cls(traits)
        object.__setattr__(made, "_problem", problem)  # a field of __init__ would enter the spec
        return made

    def build(self) -> MDP | Simulator:
        return self._problem

    def fingerprint(self) -> str:
        """Nothing beyond its spec, since an environment's attributes change as it is played."""
        return ""
