"""A problem with finitely many states and actions, whose policies are tables."""

import itertools
import math
from functools import cached_property
from typing import Any

import numpy as np

import prefrl.limits as limits
from prefrl.base.arrays import Bools, Floats, Ints
from prefrl.base.errors import ContractError, InputError
from prefrl.data.dataset import Dataset
from prefrl.data.declarations import Budget, Offer, Shape
from prefrl.models.policy import Policy
from prefrl.problems import endless
from prefrl.problems.base import Problem
from prefrl.problems.blackbox import BlackBox
from prefrl.problems.policy_matching import match_policy
from prefrl.tabular import planning
from prefrl.tabular.table import MDP

PIECE = 30  # steps, among which a learner can pick a clip


def frame_length(discount: float, epsilon: float = 0.1) -> int:
    """H = log(1 / (ε (1 - γ)²)) / (1 - γ): a policy that is best for the first of H steps is
    ε-optimal for ever, with rewards in [0, 1] (Zhang, Wei and Ying 2024, section 4)."""
    return max(1, math.ceil(-(math.log(epsilon) + 2 * math.log1p(-discount)) / (1 - discount)))


def reward_range(model: MDP | BlackBox) -> tuple[float, float] | None:
    """The least and greatest step reward, counting the 0 that an ended episode earns."""
    if isinstance(model, BlackBox):
        span = model.reward_range
        return span and (min(span[0], 0.0), max(span[1], 0.0))
    if model.rewards is None:
        return None
    low, high = float(model.rewards.min()), float(model.rewards.max())
    return (min(low, 0.0), max(high, 0.0)) if model.ends.any() else (low, high)


class TabularProblem(Problem):
    """Its model is a table, or a simulator that can only be stepped."""

    model: MDP | BlackBox
    offer = Offer.TABULAR
    default_budget = Budget(episodes=10_000)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        cells = self.horizon * self.model.states * self.model.actions
        limits.require_memory(40 * cells, f"A table of {cells:,} steps, states and actions")
        if self.discount is not None and not self.stationary:
            raise InputError("A continuing problem must be the same at every step.")
        if self.mdp is not None and not self.stationary:
            self._require_rows(self.mdp)

    def _require_rows(self, mdp: MDP) -> None:
        for step, here in enumerate(self.reachable):
            missing = np.argwhere(here[:, None] & mdp.allowed & (mdp.widths[mdp.layer(step)] == 0))
            if missing.size:
                state, action = missing[0]
                raise InputError(
                    f"State {self.labels.state(state)!r} can be reached at step {step}, but its "
                    f"action {self.labels.action(action)!r} has rows only for other steps."
                )

    @property
    def stationary(self) -> bool:
        """The dynamics are the same at every step."""
        return self.mdp is None or self.mdp.layers == 1

    @cached_property
    def dataset(self) -> Dataset | None:
        """Where a step may as well be the first, long episodes come in pieces to ask about."""
        if self.mdp is None or (log := self.mdp.log) is None:
            return None
        if not self.mdp.ongoing and (self.discount or 1) == 1:
            return log
        size = min(self.horizon, PIECE) if self.discount else self.horizon
        left = np.repeat(log.offsets[1:], np.diff(log.offsets)) - np.arange(len(log.states))
        offsets = np.append(np.flatnonzero((log.clock == 0) | (left % size == 0)), len(left))
        steps = log.states, log.actions, log.next_states
        return Dataset(offsets, *steps, log.ends[offsets[1:] - 1], log.rewards, log.outcomes)

    def playable(self, recommended: Any) -> Ints:
        """(rows, S), with an allowed action wherever the learner's own cannot matter."""
        allowed, shape, rows = self.model.allowed, self.reachable.shape, self.policy_rows
        if recommended is None:
            return np.tile(allowed.argmax(axis=1), (rows, 1))
        table = np.asarray(recommended() if callable(recommended) else recommended)
        if table.shape != shape or table.dtype.kind not in "iu":
            raise ContractError(
                f"it recommended {table.dtype} of shape {table.shape}, not integers of shape "
                f"(horizon, states) = {shape}"
            )
        table = table[:rows].astype(np.int64)
        exists = (table >= 0) & (table < allowed.shape[1])
        valid = exists & allowed[np.arange(len(allowed)), table * exists]
        if valid.all():
            return table
        if (barred := np.argwhere(~valid & self.reachable[:rows])).size:
            step, state = barred[0]
            raise ContractError(
                f"it recommended action {table[step, state]} in state {state} at step {step}, "
                "where that is not allowed"
            )
        return np.where(valid, table, allowed.argmax(axis=1))

    def adopt(self, policy: Policy, name: str, strict: bool = False) -> Ints:
        if policy.network is not None:
            raise InputError(f"{name} is for a continuous problem, and this one is tabular.")
        return match_policy(policy, self, name, strict)

    def policy(self, played: Ints) -> Policy:
        rows = self.policy_rows
        table = np.where(self.model.allowed.any(axis=1), played[:rows], -1)
        return Policy(table, self.labels, self.decisions[:rows], continuing=bool(self.discount))

    @cached_property
    def branching(self) -> int:
        """The most successors that any state and action has."""
        states = self.model.states
        return states if self.mdp is None else min(states, int(self.mdp.widths.max()))

    def shape(self, budget: Budget) -> Shape:
        states, actions, horizon = self.model.states, self.model.actions, self.horizon
        return Shape(states, actions, horizon, self.stationary, self.branching, budget, self.labels)

    @cached_property
    def reward_range(self) -> tuple[float, float] | None:
        """The least and greatest step reward, if the environment has any."""
        return reward_range(self.model)

    @cached_property
    def reachable(self) -> Bools:
        """(H, S): where an episode can be and still act."""
        if self.mdp is None:
            return np.tile(self.model.allowed.any(axis=1), (self.horizon, 1))
        if self.discount is not None:
            return np.tile(planning.ever_reachable(self.mdp), (self.horizon, 1))
        return np.array(list(itertools.islice(planning.frontiers(self.mdp), self.horizon)))

    @cached_property
    def decisions(self) -> Bools:
        decisions = np.asarray(self.reachable & (self.model.allowed.sum(axis=1) > 1))
        decisions.flags.writeable = False  # every result's policy shares it
        return decisions

    @cached_property
    def optimal_q(self) -> Floats | None:
        """Q* (H, S, A), or (1, S, A) if continuing. It takes a table and an additive reward."""
        if self.mdp is None or self.step_discount is None:
            return None
        if self.discount is not None:
            return planning.stationary_optimal_q(self.mdp, self.discount)[None]
        return planning.optimal_q(self.mdp, self.horizon, self.step_discount)

    @cached_property
    def cut_short(self) -> str | None:
        if self.discount != 1 or (mdp := self.mdp) is None:
            return None
        policies = {} if (q := self.optimal_q) is None else {"best": q[0].argmax(axis=1)}
        policies["slowest"] = endless.slowest_policy(mdp)
        for which, actions in policies.items():
            if fault := endless.cut_short(mdp, actions, self.horizon, f"the {which} policy"):
                return fault
        return None

    @cached_property
    def gaps(self) -> Floats | None:
        """V* - Q*, shaped like `optimal_q`. Rounding noise is 0, and a barred action is inf."""
        if (q := self.optimal_q) is None:
            return None
        values = planning.best_values(q)[..., None]
        gaps = values - q
        largest_step = max(map(abs, self.reward_range or (0.0,)))
        noise = 1e-6 if self.discount == 1 else 1e-11  # see planning.ALMOST_ONE
        gaps[gaps <= noise * np.abs(values) + 1e-14 * largest_step] = 0.0
        return gaps
