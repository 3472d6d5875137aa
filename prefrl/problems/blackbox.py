"""A tabular simulator, with its optional attributes filled in and every reply checked."""

import operator
from functools import cached_property

import numpy as np
from numpy.random import Generator

import prefrl.limits as limits
from prefrl.base.arrays import Bools
from prefrl.base.errors import ContractError
from prefrl.problems.simulated import Simulated, Step
from prefrl.protocols.parts import Simulator
from prefrl.tabular import validation


class BlackBox(Simulated):
    """Stands between the engine and a plugin's simulator."""

    def __init__(self, simulator: Simulator) -> None:
        super().__init__(simulator)
        self.states = operator.index(simulator.states)
        self.actions = operator.index(simulator.actions)
        if min(self.states, self.actions) < 1:
            raise ContractError("a simulator needs at least one state and one action")
        limits.require_at_most(self.states, limits.STATES, "states")
        limits.require_at_most(self.actions, limits.ACTIONS, "actions")
        limits.require_memory(24 * self.states * self.actions, "The table of allowed actions")
        validation.names(self.labels, self.states, self.actions)
        shape = self.states, self.actions
        self.allowed: Bools = np.array(getattr(simulator, "allowed", np.ones(shape)), dtype=bool)
        if self.allowed.shape != shape:
            raise ContractError(f"`allowed` has shape {self.allowed.shape}, not {shape}")
        self._terminal: list[bool] = np.logical_not(self.allowed.any(axis=1)).tolist()

    def reset(self, rng: Generator) -> int:
        """The first state of a new episode."""
        state = self._checked(self.simulator.reset(rng))
        if self._terminal[state]:
            raise ContractError(f"reset() gave state {state}, which has no actions")
        return state

    def step(self, state: int, action: int, rng: Generator) -> Step:
        """What comes of an action. Arriving where there are no actions ends the episode."""
        arrival, reward, over, cut, outcomes = self._read(self.simulator.step(state, action, rng))
        over = self._terminal[arrival := self._checked(arrival)] or over
        return Step(arrival, reward, over, cut and not over, outcomes)

    def _checked(self, state: int) -> int:
        if not isinstance(state, int | np.integer) or not 0 <= state < self.states:
            raise ContractError(f"it gave state {state!r}, but states are 0 to {self.states - 1}")
        return int(state)

    @cached_property
    def reward_range(self) -> tuple[float, float] | None:
        """As stated, or else the extremes of 2,000 random steps."""
        if self._weights is None and hasattr(self.simulator, "reward_range"):
            stated = self.simulator.reward_range
            return None if stated is None else (float(stated[0]), float(stated[1]))
        rng, seen = np.random.default_rng(0), [0.0]
        while len(seen) < 2000:
            state = self.reset(rng)
            for _ in range(self.horizon or 100):
                action = int(rng.choice(np.flatnonzero(self.allowed[state])))
                state, reward, over, cut, _ = self.step(state, action, rng)
                seen.append(reward)
                if over or cut:
                    break
        return min(seen), max(seen)
