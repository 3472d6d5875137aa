"""Action masks, wherever a Gymnasium environment keeps them."""

from collections.abc import Mapping
from typing import Any

import gymnasium
from gymnasium.envs.toy_text import TaxiEnv

from prefrl import Bools, InputError
from prefrl.toolkit import joint_mask
from prefrl_envs.gym.spaces import Numbering, whole

KEY = "action_mask"


class Masks:
    """Reads the mask from a Dict observation, from `info`, or from a method `action_masks()`."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        # Taxi's mask is a hint: its other actions are legal, and its table says what they cost.
        self._hinted = isinstance(env.unwrapped, TaxiEnv)
        self.moves = Numbering.of(env.action_space) if all(whole(env.action_space)) else None
        self._method = env.has_wrapper_attr("action_masks")

    def read(self, env: Any, observation: Any, info: Mapping[str, Any]) -> Bools | None:
        """(A,): what is allowed after `env` has given this observation, if it has a mask."""
        if self.moves is None:
            return None
        if isinstance(observation, dict) and KEY in observation:
            given = observation[KEY]
        elif KEY in info and not self._hinted:
            given = info[KEY]
        elif self._method:
            given = env.get_wrapper_attr("action_masks")()
        else:
            return None
        mask = joint_mask(given, self.moves.sizes)
        if len(mask) != self.moves.size:
            raise InputError(
                f"The action mask has {len(mask)} entries, and the actions are {self.moves.space}. "
                "Give one entry for each action, or for each choice of each part."
            )
        return mask
