"""A learned reward, for any trainer that takes a Gymnasium environment."""

import copy
from typing import Any

import gymnasium
import numpy as np

from prefrl import InputError, RewardModel, warn
from prefrl_envs.gym.export import PLAYED
from prefrl_envs.gym.outcomes import Outcomes, parts_of, reported


class LearnedReward(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Pays what `reward_model` says of each step. `info["env_reward"]` has the reward it replaces.

    Outcomes are the parts of a vector reward, and then keys of `info`. Where the environment
    reports none, a model that was learned on a table uses that table's.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], reward_model: RewardModel) -> None:
        if not isinstance(reward_model, RewardModel):
            raise InputError(
                f"LearnedReward takes a RewardModel, not {reward_model!r:.60}. A learner that fits "
                "one, such as active, gives it as result.reward_model."
            )
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, reward_model=reward_model, _disable_deepcopy=True
        )
        super().__init__(env)
        self.reward_model = reward_model
        self._observation: Any = None
        self._clock = 0
        self._reports = False  # it has been seen to report outcomes, or is taken to

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._observation, self._clock = copy.deepcopy(observation), 0
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, own, terminated, truncated, info = self.env.step(action)
        if isinstance(moves := self.action_space, gymnasium.spaces.Box):
            action = np.clip(action, moves.low, moves.high)  # as it was while prefrl learned
        move = self._observation, info.get(PLAYED, action), observation
        reward = self._reward(move, bool(terminated), own, info)
        self._observation, self._clock = copy.deepcopy(observation), self._clock + 1
        return observation, reward, terminated, truncated, info | {"env_reward": own}

    def _reward(self, move: tuple[Any, Any, Any], ended: bool, own: Any, info: Any) -> float:
        names, parts = self.reward_model.features.labels.outcomes, parts_of(own)
        if names and parts > len(names):
            raise InputError(
                f"The reward has {parts} parts, but the model was learned on {', '.join(names)}."
            )
        self._reports |= bool(parts) or any(reported(info, name) is not None for name in names)
        if not (names and self._reports):
            try:
                return self.reward_model(*move, step=self._clock, terminated=ended)
            except InputError:  # it has no table to look the outcomes up in
                if not names:
                    raise
            self._reports = True
            warn(f"The info has no {list(names)}. They count as 0 wherever it has none.")
        facts = Outcomes(names, parts, names[parts:]).read(own, info)
        return self.reward_model(*move, step=self._clock, terminated=ended, outcomes=facts)
