"""Seeded random play, which shows what an environment does not state."""

import copy
import hashlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from prefrl.toolkit import flatten
from prefrl_envs.gym.masks import Masks

STEPS = 100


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
