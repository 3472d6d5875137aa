"""Action masks, and seeded random play that shows what an environment does not state."""

import copy
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.envs.toy_text import TaxiEnv

from prefrl import Bools, InputError, limits
from prefrl.toolkit import flatten, joint_mask
from prefrl_envs.gym.spaces import Numbering, whole

KEY = "action_mask"
STEPS = 100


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
        limits.require_at_most(min(self.moves.size, 10**18), limits.ACTIONS, "masked actions")
        mask = joint_mask(given, self.moves.sizes)
        if len(mask) != self.moves.size:
            raise InputError(
                f"The action mask has {len(mask)} entries, and the actions are {self.moves.space}. "
                "Give one entry for each action, or for each choice of each part."
            )
        return mask


class Step(NamedTuple):
    """What Gymnasium's `step` returns."""

    observation: Any
    reward: Any
    terminated: bool
    truncated: bool
    info: dict[str, Any]


def play(env: gymnasium.Env[Any, Any], seed: int, steps: int = STEPS) -> Iterator[Step]:
    """Random steps that any action mask allows, through as many episodes as that takes."""
    moves, masks = copy.deepcopy(env.action_space), Masks(env)
    moves.seed(seed)
    mask = masks.read(env, *begin(env, seed))
    for _ in range(steps):
        if masks.moves is None or mask is None or not mask.any():
            action = moves.sample()
        else:
            action = masks.moves.decode(int(moves.np_random.choice(np.flatnonzero(mask))))
        yield (step := Step(*env.step(action)))
        over = step.terminated or step.truncated
        mask = None if over else masks.read(env, step.observation, step.info)
        if over or (mask is not None and not mask.any()):
            mask = masks.read(env, *env.reset())


def begin(env: gymnasium.Env[Any, Any], seed: int) -> tuple[Any, dict[str, Any]]:
    """The first observation and info of the episode that `seed` decides."""
    env.action_space.seed(seed + 1)  # wrappers draw random actions from it
    return env.reset(seed=seed)


def summary(steps: Iterable[Step]) -> str:
    """A hash of the observations, rewards and endings."""
    digest = hashlib.sha256()
    for step in steps:
        digest.update(flatten(step[:4]).astype(float).tobytes())
    return digest.hexdigest()
