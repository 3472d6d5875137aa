"""Learning the dynamics from episodes that nobody judges."""

import math

import numpy as np

from prefrl import Bools, Floats, Ints, World, jit
from prefrl.toolkit import best_action
from prefrl_active.events import Events
from prefrl_active.model import Model


class Experience:
    """Counts of the transitions seen, each coded as `(cell * S + arrival) * 2 + ended`."""

    def __init__(self, events: Events, allowed: Bools) -> None:
        self._events, self._allowed = events, allowed
        self._codes, self._tallies = np.zeros(0, dtype=np.int64), np.zeros(0)
        self._starts = np.zeros(events.states)
        self.visits = np.zeros((events.layers, events.states, events.actions))

    def model(self) -> Model:
        """The empirical dynamics. An untried action is taken to change nothing."""
        events, visits = self._events, self.visits.ravel()
        cells, arrivals = np.divmod(self._codes // 2, events.states)
        untried = np.flatnonzero((self.visits == 0) & self._allowed)
        transitions = (
            np.append(cells, untried),
            np.append(arrivals, untried // events.actions % events.states),
            np.append(self._codes % 2 == 1, np.zeros(len(untried), dtype=bool)),
            np.append(self._tallies / visits[cells], np.ones(len(untried))),
        )
        return Model(events, self._allowed, self._starts / max(self._starts.sum(), 1), transitions)

    def explore(
        self, world: World, model: Model, episodes: int, guide: Floats | None = None
    ) -> None:
        """Play episodes that seek out the actions tried least."""
        events = self._events
        bonus = np.zeros((events.size, 1))
        bonus[: events.cells, 0] = novelty = 1 / (self.visits.ravel() + 0.1)
        ahead = np.empty((events.horizon, events.states, events.actions))
        for step, q in model.backups(bonus):
            ahead[step] = q[..., 0]
        ahead -= novelty.reshape(self.visits.shape)
        codes = np.empty(episodes * events.horizon, dtype=np.int64)
        count = _wander(world, episodes, ahead, self._allowed, self.visits, self._starts, codes)
        self._add(codes[:count])

    def _add(self, codes: Ints) -> None:
        fresh, tallies = np.unique(codes, return_counts=True)
        self._codes, place = np.unique(np.append(self._codes, fresh), return_inverse=True)
        self._tallies = np.asarray(np.bincount(place, np.append(self._tallies, tallies)), float)


@jit
def _wander(
    world: World,
    episodes: int,
    ahead: Floats,
    allowed: Bools,
    visits: Floats,
    starts: Floats,
    codes: Ints,
) -> int:
    """Follow the novelty that lies `ahead` (H, S, A). Returns how many `codes` it wrote."""
    count, worth = 0, np.empty(world.actions)
    for _ in range(episodes):
        if not world.running():
            break
        s = world.reset()
        starts[s] += 1
        while world.live:
            h = world.clock
            layer = min(h, len(visits) - 1)
            stray = world.random() * world.horizon < 1
            for a in range(world.actions):
                worth[a] = 1 / (visits[layer, s, a] + 0.1)
                if not stray and visits[layer, s, a] > 0:
                    worth[a] += ahead[h, s, a]
                elif not stray:
                    worth[a] = math.inf
            a = best_action(world, worth, allowed[s])
            visits[layer, s, a] += 1
            cell = (layer * world.states + s) * world.actions + a
            s = world.step(a)
            codes[count] = (cell * world.states + s) * 2 + world.terminated
            count += 1
    return count
