"""Learning the dynamics from episodes that nobody judges."""

import math

import numpy as np

from prefrl.base.arrays import Bools, Floats, Ints
from prefrl.engine.jit import jit
from prefrl.protocols.world import World
from prefrl.tabular.planning import optimal_q
from prefrl.tabular.table import MDP
from prefrl.toolkit.choice import best_action

VISITS = 2000  # for each state and action, on average
REQUIRED = 10  # times as many under a requirement, whose margin of safety they narrow
BLACK_BOX_COST = 25  # a black box gets this many times fewer, as its steps are slow
UNTRIED = 0.1  # an action's novelty is 1 / (visits + UNTRIED)


class ModelLearner:
    """`mdp` is the table that the play so far suggests, from `visits` (L, S, A) and `starts` (S,).

    It keeps each distinct transition's outcomes, and its code `(cell * S + arrival) * 2 + ended`.
    """

    def __init__(self, world: World) -> None:
        self._world = world
        self._codes, self._tallies = np.zeros(0, dtype=np.int64), np.zeros(0)
        self._outcomes = np.zeros((0, len(world.labels.outcomes)))
        self.starts = np.zeros(world.states)
        layers = 1 if world.stationary else world.horizon
        self.visits = np.zeros((layers, world.states, world.actions))
        self._played, self._finding = 0, True
        visits = VISITS * (REQUIRED if world.requirements else 1)
        self._wanted = math.ceil(visits * len(self.visits) * world.allowed.sum() / world.horizon)
        if world.budget.episodes is not None:
            self._wanted = min(self._wanted, world.budget.episodes // 2)
        if world.budget.steps is not None:
            self._wanted = min(self._wanted, world.budget.steps // (2 * world.horizon))
        self.mdp = self._estimate()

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
            self.mdp = self._estimate()

    def _seek_novelty(self, episodes: int) -> None:
        world, novelty = self._world, 1 / (self.visits + UNTRIED)
        ahead = optimal_q(self.mdp, world.horizon, world.discount, novelty) - novelty
        codes = np.empty(episodes * world.horizon, dtype=np.int64)
        outcomes = np.empty((len(codes), self._outcomes.shape[1]))
        records = self.visits, self.starts, outcomes, codes
        count = _explore_episodes(world, episodes, ahead, world.allowed, *records)
        self._played += episodes

        codes = np.append(self._codes, codes[:count])
        outcomes = np.vstack([self._outcomes, outcomes[:count]])
        # The fraction tells apart transitions that differ only in their outcomes.
        fraction = (outcomes @ np.exp(np.arange(1, 1 + outcomes.shape[1]) ** 0.5) / np.pi) % 1
        keys, place = np.unique(codes + 0.5 * fraction, return_inverse=True)
        one = np.empty(len(keys), dtype=np.int64)
        one[place] = np.arange(len(place))
        self._codes, self._outcomes = codes[one], outcomes[one]
        self._tallies = np.bincount(place, np.append(self._tallies, np.ones(count))).astype(float)

    def _estimate(self) -> MDP:
        """The empirical dynamics. An untried action is taken to leave the state as it is, with the
        outcomes of an average step."""
        world, visits = self._world, self.visits.reshape(-1, 1)
        cells, arrivals = np.divmod(self._codes // 2, world.states)
        untried = np.flatnonzero((self.visits == 0) & world.allowed)
        rows = np.append(cells, untried)
        order = np.argsort(rows, kind="stable")
        usual = self._tallies @ self._outcomes / max(visits.sum(), 1)
        outcomes = np.vstack([self._outcomes, np.tile(usual, (len(untried), 1))])
        starts = self.starts if self.starts.any() else np.ones(world.states)
        return MDP(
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
            outcomes=outcomes[order] if outcomes.size else None,
        )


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
            for k in range(outcomes.shape[1]):
                outcomes[count, k] = world.outcome(k)
            count += 1
    return count
