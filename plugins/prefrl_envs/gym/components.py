"""The environment that stands for a Gymnasium id."""

from collections.abc import Mapping
from typing import Any

import attrs

from prefrl import MDP, ContinuousSimulator, Simulator, parameter


@attrs.frozen
class Gym:
    """Any Gymnasium environment whose observations and actions are numbers, and not pictures.

    A finite one runs from its table `P` if that agrees with `step()`, and otherwise as a black
    box. Any other is a continuous problem.
    """

    id: str = parameter(help="The registered id, such as FrozenLake-v1.")
    options: Mapping[str, Any] = parameter(
        help="Other keys go to gymnasium.make, except action_names=[...].", rest=True
    )
    outcomes: tuple[str, ...] = parameter(
        (), "Names for the parts of a vector reward, then keys of info, as in [cost:-,served:+]."
    )
    attributes: tuple[str, ...] = parameter((), "Names for the parts of an observation.")

    @classmethod
    def example(cls) -> "Gym":
        return cls("Blackjack-v1")

    @property
    def imports(self) -> str | None:
        """The module in an id such as MODULE:Name-v0."""
        return self.id.rpartition(":")[0] or None

    def build(self) -> MDP | Simulator | ContinuousSimulator:
        from prefrl_envs.gym.adapting import adapt_id

        options = dict(self.options)
        action_names = options.pop("action_names", ())  # as a field it would change stored specs
        return adapt_id(self.id, options, self.outcomes, self.attributes, action_names)
