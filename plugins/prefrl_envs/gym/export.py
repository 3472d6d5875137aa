"""A prefrl environment as a Gymnasium one."""

import copy
import numbers
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from numpy.random import Generator

from prefrl import MDP, Floats, InputError, Labels, Simulator, create, limits
from prefrl.toolkit import flatten
from prefrl_envs.gym.spaces import Numbering

PLAYED = "played_action"  # in the info, where it took the place of one that is not allowed


def export(given: object, horizon: int | None) -> "ExportedEnv":
    """Build the environment, and give it the spec from which Gymnasium can make more."""
    whole = isinstance(horizon, numbers.Integral) and not isinstance(horizon, bool)
    if horizon is not None and not (whole and 1 <= horizon <= limits.HORIZON):
        raise InputError(
            f"The horizon must be a whole number from 1 to {limits.HORIZON:,}, not {horizon!r}."
        )
    problem = create("environment", given).build()
    maker = _Maker(problem.table() if hasattr(problem, "table") else problem, horizon)
    env = maker()
    env.spec = EnvSpec("prefrl/Problem-v0", maker, max_episode_steps=env.horizon)
    return env


class _Maker:
    """An entry point that is not copied with the spec, which every wrapper copies."""

    def __init__(self, problem: Any, horizon: int | None) -> None:
        self.problem, self.horizon = problem, horizon

    def __call__(self, **_: Any) -> "ExportedEnv":
        kind = _Tabular if isinstance(self.problem, MDP | Simulator) else _Continuous
        return kind(self.problem, self.horizon)

    def __deepcopy__(self, _: object) -> "_Maker":
        return self


class ExportedEnv(gymnasium.Env[Any, Any]):
    """Has observations and actions as the problem itself does, so that a `Policy` fits."""

    def __init__(self, problem: Any, horizon: int | None) -> None:
        self.problem: Any = problem if isinstance(problem, MDP) else copy.deepcopy(problem)
        self.horizon: int | None = horizon or getattr(problem, "horizon", None)
        self._labels: Labels = getattr(problem, "labels", None) or Labels()
        if not isinstance(problem, MDP):
            self._labels = self._labels.meaning(getattr(problem, "outcomes", None))
        self._state: Any = None
        self._clock = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        problem, rng = self.problem, self.np_random
        self._state = _draw(problem.start, rng) if isinstance(problem, MDP) else problem.reset(rng)
        self._clock = 0
        return self._observed()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._state is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        reply, remarks = self._move(action)
        padded: tuple[Any, ...] = (*reply, None, None)
        self._state, reward, terminated, cut, facts = padded[:5]
        self._clock += 1
        observation, info = self._observed()
        terminated = bool(terminated) or not np.any(info.get("action_mask", True))
        late = self.horizon is not None and self._clock >= self.horizon
        if (names := self._labels.outcomes) and facts is not None:
            listed = [facts[name] for name in names] if isinstance(facts, Mapping) else facts
            info = dict(zip(names, map(float, listed), strict=True)) | info
        truncated = not terminated and (late or bool(cut))
        return observation, float(reward), terminated, truncated, info | remarks

    def _observed(self) -> tuple[Any, dict[str, Any]]:
        """The observation and the info of the present state."""
        raise NotImplementedError

    def _move(self, action: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """A reply as a simulator's, and what to add to the info."""
        raise NotImplementedError


class _Choices(spaces.Discrete[np.int64]):
    """Numbered actions. One with several parts may also be given by those, as a `Policy` does."""

    def __init__(self, count: int, labels: Labels) -> None:
        super().__init__(count, start=labels.first_action)
        sizes, starts = list(labels.action_sizes), list(labels.action_starts)
        self._parts = spaces.MultiDiscrete(sizes, start=starts or None) if sizes else None

    def contains(self, x: Any) -> bool:
        return super().contains(x) or (self._parts is not None and flatten(x) in self._parts)

    def index(self, action: Any) -> int:
        """Its place among the actions, from 0."""
        if not self.contains(action):
            raise gymnasium.error.InvalidAction(f"{action!r} is not in {self}.")
        if self._parts is None or super().contains(action):
            return int(action) - int(self.start)
        return Numbering.of(self._parts).encode(action)


class _Tabular(ExportedEnv):
    def __init__(self, problem: MDP | Simulator, horizon: int | None) -> None:
        super().__init__(problem, horizon)
        sizes, starts = self._labels.state_sizes or (problem.states,), self._labels.state_starts
        starts = starts or (0,) * len(sizes)
        parts = [spaces.Discrete(n, start=at) for n, at in zip(sizes, starts, strict=True)]
        self.observation_space = parts[0] if len(parts) == 1 else spaces.Tuple(parts)
        self._observations = Numbering.of(self.observation_space)
        self.action_space = self._choices = _Choices(problem.actions, self._labels)
        allowed = getattr(problem, "allowed", np.ones((problem.states, problem.actions)))
        self._masks = np.asarray(allowed, dtype=np.int8)

    def _observed(self) -> tuple[Any, dict[str, Any]]:
        info = {"action_mask": self._masks[self._state].copy(), "step": self._clock}
        return self._observations.decode(int(self._state)), info

    def _move(self, action: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
        state, chosen, remarks = int(self._state), self._choices.index(action), {}
        if not self._masks[state].any():  # the episode is over, and stays so
            return (state, 0.0, True), {}
        if not self._masks[state, chosen]:
            chosen = int(self._masks[state].argmax())
            remarks = {PLAYED: chosen + self._labels.first_action}
        if isinstance(self.problem, MDP):
            return self._transition(self.problem, state, chosen), remarks
        return self.problem.step(state, chosen, self.np_random), remarks

    def _transition(self, mdp: MDP, state: int, action: int) -> tuple[Any, ...]:
        row = mdp.row(state, action, self._clock)
        if row.start == row.stop:
            raise InputError(
                f"State {mdp.labels.state(state)!r} has no rows for action "
                f"{mdp.labels.action(action)!r} at step {self._clock}."
            )
        entry = row.start + _draw(mdp.probabilities[row], self.np_random)
        reward = 0.0 if mdp.rewards is None else mdp.rewards[entry]
        facts = None if mdp.outcomes is None else mdp.outcomes[entry]
        return mdp.next_states[entry], reward, mdp.ends[entry], False, facts


class _Continuous(ExportedEnv):
    def __init__(self, problem: Any, horizon: int | None) -> None:
        super().__init__(problem, horizon)
        self.observation_space, moves = self.problem.observation_space, self.problem.action_space
        if isinstance(moves, spaces.Discrete):
            self.action_space = _Choices(int(moves.n), self._labels)
        else:
            shape = self._labels.action_sizes or -1
            low, high = moves.low.reshape(shape), moves.high.reshape(shape)
            self.action_space = spaces.Box(low, high, dtype=moves.dtype)

    def _observed(self) -> tuple[Any, dict[str, Any]]:
        return np.array(self._state, dtype=self.observation_space.dtype), {"step": self._clock}

    def _move(self, action: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
        moves = self.problem.action_space
        if isinstance(self.action_space, _Choices):
            chosen: Any = self.action_space.index(action)
        elif (chosen := flatten(action).astype(float)).shape == moves.shape:
            chosen = chosen.clip(moves.low, moves.high)
        else:
            raise gymnasium.error.InvalidAction(f"{action!r} is not in {self.action_space}.")
        return self.problem.step(np.array(self._state, dtype=float), chosen, self.np_random), {}


def _draw(chances: Floats, rng: Generator) -> int:
    cumulative = chances.cumsum()
    return int(cumulative.searchsorted(rng.random() * cumulative[-1], side="right"))
