"""A Gymnasium environment as a black box."""

import logging
import pickle
from collections.abc import Iterator
from typing import Any, TypeAlias

import cloudpickle
import gymnasium
from gymnasium import wrappers
from numpy.random import Generator

from prefrl import Bools, Labels, limits
from prefrl_envs.gym.spaces import Numbering

log = logging.getLogger("prefrl")
Env: TypeAlias = gymnasium.Env[Any, Any]

# prefrl keeps the horizon and the order of calls itself, and draws nothing.
DROPPED = (
    wrappers.TimeLimit,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.HumanRendering,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
)
COPIES_KEPT = 4


def wrappers_of(env: Env) -> Iterator[gymnasium.Wrapper[Any, Any, Any, Any]]:
    """From the outermost in."""
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


def name_of(env: Env) -> str:
    """The registered id, or else the class."""
    spec = env.unwrapped.spec
    return spec.id if spec else type(env.unwrapped).__name__


def _stripped(env: Env) -> Env:
    if not isinstance(env, gymnasium.Wrapper):
        if env.render_mode == "human":
            env.render_mode = None
        return env
    env.env = _stripped(env.env)
    return env.env if type(env) in DROPPED else env


class GymSimulator:
    """Steps a fresh copy of the environment for each generator that it is given.

    So a run depends on its seed alone, even under wrappers that remember earlier episodes, and
    the user's own object is left as it was.
    """

    allowed: Bools  # these two are set only where they are known
    reward_range: tuple[float, float]

    def __init__(self, env: Env) -> None:
        self.name = name_of(env)
        self.observations = Numbering.of(env.observation_space, f"The observations of {self.name}")
        self.moves = Numbering.of(env.action_space, f"The actions of {self.name}")
        self.states, self.actions = self.observations.count, self.moves.count
        # A picture has more states than Python will print digits of.
        limits.require_at_most(min(self.states, 10**18), limits.STATES, "or more states")
        limits.require_at_most(min(self.actions, 10**18), limits.ACTIONS, "or more actions")
        self.labels = Labels()
        stated = [w.spec.max_episode_steps for w in (*wrappers_of(env), env.unwrapped) if w.spec]
        timed = [
            wrapper._max_episode_steps  # an environment with no spec shows its limit nowhere else
            for wrapper in wrappers_of(env)
            if isinstance(wrapper, wrappers.TimeLimit)
        ]
        self.horizon: int | None = min(timed or filter(None, stated), default=None)
        self._original: bytes | Env
        try:
            self._original = cloudpickle.dumps(_stripped(pickle.loads(cloudpickle.dumps(env))))
        except Exception as error:
            self._original = env
            log.warning(
                "%s cannot be copied (%s), so runs step the object itself, with its time limit, "
                "and may depend on each other.",
                self.name,
                error,
            )
        self._copies: dict[Generator, Env] = {}
        self._clock = 0
        self._warned = False

    def copy(self) -> Env:
        """The environment as it was given, without its time limit."""
        original = self._original
        env: Env = pickle.loads(original) if isinstance(original, bytes) else original
        return env

    def reset(self, rng: Generator) -> int:
        env, seed = self._copies.pop(rng, None), None
        if env is None:
            env, seed = self.copy(), int(rng.integers(2**31 - 1))
            env.action_space.seed(seed + 1)  # wrappers draw random actions from it
            if len(self._copies) >= COPIES_KEPT:
                del self._copies[next(iter(self._copies))]
        self._env = self._copies[rng] = env
        self._clock = 0
        return self.observations.index(env.reset(seed=seed)[0])

    def step(self, state: int, action: int, rng: Generator) -> tuple[int, float, bool]:
        seen, reward, terminated, truncated, _ = self._env.step(self.moves.member(action))
        self._clock += 1
        if truncated and not (terminated or self._warned):
            self._warned = True
            log.warning(
                "%s truncated an episode by itself after %d steps. Such an episode ends there, "
                "whatever the horizon.",
                self.name,
                self._clock,
            )
        return self.observations.index(seen), float(reward), bool(terminated or truncated)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_copies": {}, "_env": None}
