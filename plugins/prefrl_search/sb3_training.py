"""Runs Stable-Baselines3 in a world. This module alone imports torch."""

import contextlib
import random
from collections.abc import Iterator
from typing import Any

import attrs
import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from prefrl import ContinuousWorld, Floats, InputError, Network

MINIBATCH = 64  # the library's, for PPO


class WorldEnv(gymnasium.Env[Any, Any]):
    """A world as a Gymnasium environment, with `Box` actions in [-1, 1]."""

    def __init__(self, world: ContinuousWorld) -> None:
        self._world, moves = world, world.action_space
        self._start = np.zeros(world.observation_space.shape)
        self.observation_space = Box(-np.inf, np.inf, world.observation_space.shape, np.float64)
        if isinstance(moves, Discrete):
            self.action_space, self.unscale = Discrete(moves.n), Network()
        else:
            low, high = moves.low.astype(float), moves.high.astype(float)
            self.action_space = Box(-1, 1, moves.shape)
            self._reach, self._middle = np.diag(high - low) / 2, (high + low) / 2
            self.unscale = Network().affine(self._reach, self._middle)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Floats, Any]:
        # The library resets after every episode, also the last. It never acts on that observation,
        # but counts it in its moments, so it gets the previous start again.
        if self._world.running():
            self._start = self._world.reset()
        return self._start, {}

    def step(self, action: Any) -> tuple[Floats, float, bool, bool, Any]:
        world = self._world
        arrival = world.step(self.unscale(action))
        return arrival, world.reward(), world.terminated, not (world.live or world.terminated), {}

    def acting(self, scores: Network) -> Network:
        """The policy that turns an actor's outputs into the world's actions."""
        if isinstance(self.action_space, Discrete):
            return scores.pick()
        return scores.clip(-1, 1).affine(self._reach, self._middle)


@attrs.define
class Training:
    """A later call goes on with the networks and the moments of the observations.

    The library's stored steps and optimiser are left behind, since the reward may have changed.
    """

    algorithm: str
    width: int
    rate: float
    gamma: float
    rollout: int
    _last: tuple[Any, VecNormalize] | None = None

    def learn(self, world: ContinuousWorld) -> None:
        """Learn until the run ends, and recommend the actor after each rollout."""
        if self.algorithm == "sac" and isinstance(world.action_space, Discrete):
            raise InputError(f"sac takes Box actions, and these are {world.action_space}. Use ppo.")
        env = WorldEnv(world)
        rollout = max(min(self.rollout, world.budget.steps or self.rollout), 2)
        if self.algorithm == "ppo":
            rollout -= rollout % min(MINIBATCH, rollout)

        def goes_on(*_: object) -> bool:
            return world.live or model.num_timesteps % rollout == 0  # a full one is learned from

        with _own_globals():
            model, scaled = self._last = self._model(world, env, rollout)
            world.recommend(env.acting(actor(model, scaled)))
            while world.live or world.running():
                model.learn(rollout, goes_on, reset_num_timesteps=False)
                world.recommend(env.acting(actor(model, scaled)))

    def _model(self, world: ContinuousWorld, env: WorldEnv, rollout: int) -> tuple[Any, Any]:
        gamma = world.discount if world.discount < 1 else self.gamma
        scaled = VecNormalize(DummyVecEnv([lambda: env]), gamma=gamma)
        scaled.obs_rms.count = 0.0  # or its first guess, a mean of 0, would count as an observation
        settings: dict[str, Any] = {
            "learning_rate": self.rate,
            "gamma": gamma,
            "policy_kwargs": {"net_arch": [self.width, self.width]},
            "seed": int(world.rng.integers(2**31)),
            "device": "cpu",
        }
        if self.algorithm == "ppo":
            batch = min(MINIBATCH, rollout)
            model = PPO("MlpPolicy", scaled, n_steps=rollout, batch_size=batch, **settings)
        else:
            model = SAC("MlpPolicy", scaled, **settings)
        model.set_logger(Logger(None, []))  # the default one leaves a folder behind at each call
        if self._last is not None:
            earlier, scaled.obs_rms = self._last[0], self._last[1].obs_rms
            model.policy.load_state_dict(earlier.policy.state_dict())
            if self.algorithm == "sac":
                model.log_ent_coef.data.fill_(earlier.log_ent_coef.item())
        elif world.start is not None:
            world.note("sb3 began afresh: it can go on only from a policy it trained in this run.")
        return model, scaled


def actor(model: PPO | SAC, scaled: VecNormalize) -> Network:
    """The model's scores of the actions, or its likeliest action, from a raw observation."""
    moments: Any = scaled.obs_rms
    network = Network().scale(moments.mean, 1 / np.sqrt(moments.var + scaled.epsilon))
    network = network.clip(-scaled.clip_obs, scaled.clip_obs)
    if isinstance(model, PPO):
        layers = [*model.policy.mlp_extractor.policy_net, model.policy.action_net]
    else:
        layers = [*model.actor.latent_pi, model.actor.mu, torch.nn.Tanh()]
    for layer in layers:
        if isinstance(layer, torch.nn.Linear):
            network = network.affine(layer.weight.detach().numpy().T, layer.bias.detach().numpy())
        else:
            network = network.apply(type(layer).__name__.lower())
    return network


@contextlib.contextmanager
def _own_globals() -> Iterator[None]:
    """One thread, so that runs repeat. The library seeds global generators, which are put back."""
    threads, plain = torch.get_num_threads(), random.getstate()
    legacy = np.random.get_state()  # noqa: NPY002
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        torch.set_num_threads(threads)
        random.setstate(plain)
        np.random.set_state(legacy)  # noqa: NPY002
