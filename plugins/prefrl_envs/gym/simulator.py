"""A Gymnasium environment as a simulator, tabular or continuous."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.random import Generator

from prefrl import Bools, Floats, InputError, Labels, collect_warnings, limits, warn
from prefrl.toolkit import flatten, joint_mask, unflatten
from prefrl_envs.gym.copying import Env, Original, horizon_of, name_of, wrappers_of
from prefrl_envs.gym.making import make_to_draw
from prefrl_envs.gym.outcomes import Outcomes
from prefrl_envs.gym.probing import KEY, Masks, begin, play, summary
from prefrl_envs.gym.rendering import picture
from prefrl_envs.gym.spaces import Numbering, Space, flat_box, form_of, part_names, whole

COPIES_KEPT = 4
SEEDS = 2**31 - 1
SURVEY = 20_000  # steps that look for the states' action masks
MOST_CHOICES = 1000  # of an action with several parts in a continuous problem, taken as one
MOST_LEVELS = 16  # of a whole number in a Box, beyond which it is a quantity and no choice


class Stepping:
    """What both kinds share. They step copies, so the user's own object is left as it was."""

    reward_range: tuple[float, float] | None  # set only where it is known
    _env: Any = None
    _mask: Bools | None = None

    def __init__(self, env: Env, outcomes: Sequence[str], shared: bool) -> None:
        for wrapper in wrappers_of(env):
            if getattr(wrapper, "update_running_mean", False):
                raise InputError(
                    f"The wrapper {type(wrapper).__name__} changes its scale as it is played, so a "
                    "policy would not earn in your object what prefrl reports. Take it off, or set "
                    "its update_running_mean = False."
                )
        self.name, self._masks = name_of(env), Masks(env)
        self.original = Original(env, shared)
        self.horizon = horizon_of(env, self.original)
        self.reported = Outcomes.of(self.original.copy(), outcomes)
        self.labels = Labels().meaning(self.reported.written)
        if self.reported.parts:
            self.reward_range = None

    def action_mask(self) -> Bools | None:
        """The actions that are allowed at present, if the environment has a mask."""
        return self._mask

    def _started(self, observation: Any, info: Any) -> Any:
        self._mask = self._masks.read(self._env, observation, info)
        if self._mask is not None and not self._mask.any():
            raise InputError(f"The action mask of {self.name} allows nothing after reset().")
        return observation

    def _permitted(self, action: int) -> int:
        return action if self._mask is None or self._mask[action] else int(self._mask.argmax())

    def _reply(self, arrival: Any, step: Sequence[Any]) -> tuple[Any, ...]:
        observation, reward, terminated, truncated, info = step
        over = terminated or truncated
        self._mask = None if over else self._masks.read(self._env, observation, info)
        if self._mask is not None and not self._mask.any():
            terminated = True
        reported = self.reported
        paid = 0.0 if reported.parts else reward.item() if type(reward) is np.ndarray else reward
        if reported.written:
            return arrival, float(paid), terminated, truncated, reported.read(reward, info)
        short = arrival, float(paid), bool(terminated)
        return (*short, True) if truncated and not terminated else short

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_copies": {}, "_env": None}


def choices_of(space: Space, name: str) -> Numbering:
    """The numbering of finitely many actions."""
    moves = Numbering.of(space)
    # A large space has more members than Python will print digits of.
    limits.require_at_most(min(moves.size, 10**18), limits.ACTIONS, f"or more actions of {name}")
    return moves


def _quantities(space: Space) -> bool:
    """Whether whole-number actions are better taken part by part than numbered."""
    moves = Numbering.of(space)
    if isinstance(space, spaces.Box) and max(moves.sizes) > MOST_LEVELS:
        return True
    return len(moves.sizes) > 1 and moves.size > MOST_CHOICES


class GymSimulator(Stepping):
    """Steps a fresh copy of the environment for each generator that it is given.

    So a run depends on its seed alone, even under wrappers that remember earlier episodes.
    """

    allowed: Bools  # set only where it is known

    def __init__(self, env: Env, outcomes: Sequence[str], shared: bool) -> None:
        self.observations = Numbering.of(env.observation_space)
        self.moves = choices_of(env.action_space, name_of(env))
        self.states, self.actions = self.observations.size, self.moves.size
        super().__init__(env, outcomes, shared)
        self._copies: dict[Generator, Env] = {}
        self._clock = 0
        self.unmasked: Bools | None = None  # (S,): where `allowed` may be more than the mask
        self._survey_masks()

    def _survey_masks(self) -> None:
        """Fill `allowed` from the states' own masks, and from play that seeks untried actions."""
        rng = np.random.default_rng(0)
        state = self.reset(rng)
        if self._mask is None:
            return
        limits.require_memory(24 * self.states * self.actions, "The table of allowed actions")
        if (stated := self._masks_in_states()) is not None:
            self.allowed, self.unmasked = stated, np.zeros(self.states, dtype=bool)
            return
        tries = np.zeros((self.states, self.actions))
        ever, always = np.zeros(tries.shape, dtype=bool), np.ones(tries.shape, dtype=bool)
        ended = np.zeros(self.states, dtype=bool)
        with collect_warnings(quiet=True):
            for _ in range(SURVEY):
                mask = np.ones(self.actions, dtype=bool) if self._mask is None else self._mask
                ever[state] |= mask
                always[state] &= mask
                turns = tries[state] + rng.random(self.actions)
                action = int(np.where(mask, turns, np.inf).argmin())
                tries[state, action] += 1
                state, _, *rest = self.step(state, action, rng)
                ended[state] |= rest[0]
                if any(rest[:2]) or self._clock == (self.horizon or SURVEY // 20):
                    state = self.reset(rng)
        seen = np.asarray(ever.any(axis=1))
        self.allowed, self.unmasked = ever | ~seen[:, None], (ever != always).any(axis=1)
        if (self.unmasked & (seen | ~ended)).any():
            warn(
                f"The action mask of {self.name} is not the same each time that a state is met, or "
                f"some states were never met in {SURVEY:,} steps. Where a policy picks an action "
                "that the mask forbids, the first allowed one is played. To do the same in use, "
                "call policy(observation, step, action_mask=mask)."
            )

    def _masks_in_states(self) -> Bools | None:
        """(S, A), if the mask is a part of each observation."""
        names = part_names(self.observations.space)
        own = [at for at, name in enumerate(names) if re.match(rf"{KEY}\b", name)]
        if not own:
            return None
        parts = np.column_stack(self.observations.parts())
        masks, which = np.unique(parts[:, own], axis=0, return_inverse=True)
        return np.array([joint_mask(mask, self.moves.sizes) for mask in masks])[which.ravel()]

    def reset(self, rng: Generator) -> int:
        if (env := self._copies.pop(rng, None)) is None:
            seen = begin(env := self.original.copy(), int(rng.integers(SEEDS)))
            self._warned = False  # each run is told once
            if len(self._copies) >= COPIES_KEPT:
                del self._copies[next(iter(self._copies))]
        else:
            seen = env.reset()
        self._env = self._copies[rng] = env
        self._clock = 0
        return self.observations.encode(self._started(*seen))

    def step(self, state: int, action: int, rng: Generator) -> tuple[Any, ...]:
        step = self._env.step(self.moves.decode(self._permitted(action)))
        self._clock += 1
        if step[3] and not (step[2] or self._warned or self._clock == self.horizon):
            self._warned = True
            warn(
                f"{self.name} truncates episodes by itself. Such an episode ends there, whatever "
                "the horizon."
            )
        return self._reply(self.observations.encode(step[0]), step)


class ContinuousGym(Stepping):
    """Seeds every episode, so that it depends on nothing but its generator and its actions."""

    def __init__(self, env: Env, outcomes: Sequence[str], shared: bool) -> None:
        name, self._action_form = name_of(env), form_of(env.action_space)
        if any(finite := whole(env.action_space)) and not all(finite):
            raise InputError(
                f"The actions of {name} mix choices and amounts: {env.action_space}. prefrl takes "
                "one kind. Wrap it in gymnasium.wrappers.TransformAction, with a Box for all."
            )
        super().__init__(env, outcomes, shared)
        self.observation_space = flat_box(env.observation_space)
        first = self.original.copy()
        masked = self._masks.read(first, *begin(first, 0)) is not None
        numbered = all(finite) and (masked or not _quantities(env.action_space))
        self.moves = choices_of(env.action_space, name) if numbered else None
        self.action_space: Space = (
            spaces.Discrete(self.moves.size)
            if self.moves
            else flat_box(env.action_space, np.int64 if all(finite) else np.float64)
        )
        self.fps = env.metadata.get("render_fps") or 30
        self._flat = isinstance(seen := env.observation_space, spaces.Box) and len(seen.shape) == 1
        self._remembers = self._find_memory()
        self._spec, self._remade = env.spec, False
        self._seed, self._played = 0, list[Any]()  # of the episode in play
        if masked and KEY not in getattr(seen, "spaces", ()):
            warn(
                f"{self.name} has an action mask, which its policies need too. Call one as "
                "policy(observation, step, action_mask=mask)."
            )

    def _find_memory(self) -> bool:
        """Whether an episode depends on those before it, so that each needs a fresh copy."""
        env = self.original.copy()
        first, _, again = (summary(play(env, seed)) for seed in (0, 1, 0))
        if remembers := first != again and first == summary(play(self.original.copy(), 0)):
            warn(
                f"{self.name} remembers earlier episodes, so prefrl plays each one on a fresh "
                "copy. That is slower, and an object that has played many may pay a policy "
                "differently."
            )
        return remembers

    def reset(self, rng: Generator) -> Floats:
        if self._env is None or self._remembers or self._remade:
            self._env, self._remade = self.original.copy(), False
        self._seed, self._played = int(rng.integers(SEEDS)), []
        return flatten(self._started(*begin(self._env, self._seed)))

    def step(self, state: Floats, action: Any, rng: Generator) -> tuple[Any, ...]:
        if self.moves:
            own = self.moves.decode(self._permitted(action))
        else:
            own = unflatten(self._action_form, action)
        self._played.append(own)
        step = self._env.step(own)
        return self._reply(step[0] if self._flat else flatten(step[0]), step)

    def render(self) -> Any:
        """The present picture, or None if the environment draws none."""
        if "rgb_array" not in self._env.unwrapped.metadata.get("render_modes", ()):
            return None
        try:
            if (frame := picture(self._env)) is not None:
                return frame
        except InputError:
            raise
        except Exception:  # it may make its canvas only if its constructor is told to draw
            pass
        return self._render_remade()

    def _render_remade(self) -> Any:
        """Go on with the episode in an environment that was made to draw."""
        try:
            env = make_to_draw(self._spec)
            begin(env, self._seed)
            for action in self._played:
                env.step(action)
            frame = picture(env)
        except Exception as error:
            raise InputError(
                f"{self.name} lists the render mode rgb_array, but cannot draw "
                f"({type(error).__name__}: {error})."
            ) from error
        if frame is not None:
            self._env, self._remade = env, True
        return frame
