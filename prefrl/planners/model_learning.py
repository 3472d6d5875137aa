"""Learning the dynamics from episodes that nobody judges."""

import math

import numpy as np

from prefrl.base.arrays import Bools, Floats, Ints
from prefrl.engine.jit import jit
from prefrl.planners.dynamics import Dynamics, PlanningTask
from prefrl.protocols.world import World
from prefrl.tabular.table import MDP
from prefrl.toolkit.choice import best_action

VISITS = 2000  # for each state and action, on average
BLACK_BOX_COST = 25  # a black box gets this many times fewer, as its steps are slow
UNTRIED = 0.1  # an action's novelty is 1 / (visits + UNTRIED)


class ModelLearner:
    """Counts of the transitions seen, each coded as `(cell * S + arrival) * 2 + ended`."""

    def __init__(self, world: World, task: PlanningTask) -> None:
        self._world, self._task = world, task
        self._codes, self._tallies = np.zeros(0, dtype=np.int64), np.zeros(0)
        self._starts = np.zeros(world.states)
        self.visits = np.zeros(task.features.columns.shape)
        self._outcomes = np.zeros((self.visits.size, len(world.labels.outcomes)))  # summed
        self._played, self._finding = 0, True
        self._wanted = math.ceil(VISITS * len(self.visits) * world.allowed.sum() / world.horizon)
        if world.budget.episodes is not None:
            self._wanted = min(self._wanted, world.budget.episodes // 2)
        if world.budget.steps is not None:
            self._wanted = min(self._wanted, world.budget.steps // (2 * world.horizon))
        self.dynamics = self._estimate()

    def explore(self, steps: int) -> None:
        """Play about so many more `steps`, if they are wanted, and plan anew as they add up."""
        world = self._world
        due = math.ceil(steps / world.horizon / (BLACK_BOX_COST if world.black_box else 1))
        begun, goal = self._played, min(self._played + due, self._wanted)
        while self._played < goal and world.running():
            world.progress("Learning the dynamics", self._played - begun, goal - begun)
            # A plan is soon out of date while it still leads to untried actions.
            stride = 1 + self._played // 3 if self._finding else 2 * self._played
            tried = np.count_nonzero(self.visits)
            self._seek_novelty(min(stride, goal - self._played))
            self._finding = bool(np.count_nonzero(self.visits) > 1.01 * tried)
            self.dynamics = self._estimate()

    def _seek_novelty(self, episodes: int) -> None:
        world, cells = self._world, self._task.features.blocks["cells"]
        novelty = np.zeros((self._task.features.size, 1), dtype=np.float32)
        novelty[cells, 0] = 1 / (self.visits.ravel() + UNTRIED)
        ahead = np.empty((world.horizon, world.states, world.actions))
        for step, q, _ in self.dynamics.backups(novelty, world.horizon):
            ahead[step] = q[..., 0]
        ahead -= novelty[cells].reshape(self.visits.shape)

        codes = np.empty(episodes * world.horizon, dtype=np.int64)
        records = self.visits, self._starts, self._outcomes, codes
        count = _explore_episodes(world, episodes, ahead, world.allowed, *records)
        self._played += episodes
        fresh, tallies = np.unique(codes[:count], return_counts=True)
        self._codes, place = np.unique(np.append(self._codes, fresh), return_inverse=True)
        self._tallies = np.asarray(np.bincount(place, np.append(self._tallies, tallies)), float)

    def _estimate(self) -> Dynamics:
        """The empirical dynamics. An untried action is taken to leave the state as it is, with the
        outcomes of an average step."""
        world, visits = self._world, self.visits.reshape(-1, 1)
        cells, arrivals = np.divmod(self._codes // 2, world.states)
        untried = np.flatnonzero((self.visits == 0) & world.allowed)
        rows = np.append(cells, untried)
        order = np.argsort(rows, kind="stable")
        outcomes = self._outcomes / np.maximum(visits, 1)
        outcomes[untried] = self._outcomes.sum(axis=0) / max(visits.sum(), 1)
        starts = self._starts if self._starts.any() else np.ones(world.states)
        mdp = MDP(
            world.states,
            world.actions,
            offsets=np.searchsorted(rows[order], np.arange(visits.size + 1)),
            next_states=np.append(arrivals, untried // world.actions % world.states)[order],
            probabilities=np.append(self._tallies / visits[cells, 0], np.ones(len(untried)))[order],
            rewards=None,
            ends=np.append(self._codes % 2 == 1, np.zeros(len(untried), dtype=bool))[order],
            start=starts / starts.sum(),
            horizon=world.horizon,
            labels=world.labels,
            outcomes=outcomes[rows[order]] if outcomes.size else None,
        )
        return Dynamics(self._task, mdp)


@jit
def _explore_episodes(
    world: World,
    episodes: int,
    ahead: Floats,
    allowed: Bools,
    visits: Floats,
    starts: Floats,
    outcomes: Floats,
    codes: Ints,
) -> int:
    """Head for the novelty that lies `ahead` (H, S, A), and return how many `codes` were written.

    Untried actions go first. About once an episode it ignores the plan, which may be out of date.
    """
    count, worth = 0, np.empty(world.actions)
    for _ in range(episodes):
        if not world.running():
            break
        fresh = not world.continuing or world.terminated or world.episodes == 0
        s = world.reset()
        starts[s] += fresh
        while world.live:
            h = world.clock
            layer = min(h, len(visits) - 1)
            stray = world.random() * world.horizon < 1
            for a in range(world.actions):
                tries = visits[layer, s, a]
                worth[a] = 1 / (tries + UNTRIED) if tries > 0 else math.inf
                if allowed[s, a] and not stray:
                    worth[a] += ahead[h, s, a]
            a = best_action(world, worth, allowed[s])
            visits[layer, s, a] += 1
            cell = (layer * world.states + s) * world.actions + a
            s = world.step(a)
            codes[count] = (cell * world.states + s) * 2 + world.terminated
            count += 1
            for k in range(outcomes.shape[1]):
                outcomes[cell, k] += world.outcome(k)
    return count
