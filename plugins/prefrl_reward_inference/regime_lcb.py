"""The REGIME that Zhang, Wei and Ying (2024) compare with BSAD in their Figure 2.

They say that UCBZero explores, that rewards come from maximum likelihood, and that pessimistic
Q-learning gives the policy. The rest is our variant.
"""

import collections
import math
from typing import ClassVar, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from prefrl import Answer, Budget, Floats, Ints, Shape, World, inline, jit, limits, parameter
from prefrl.toolkit import Explorer, RewardFit, random_policy, steps_left
from prefrl_reward_inference.assumptions import EPISODES, warn_of_rater
from prefrl_reward_inference.lcb_q import Log, Task, lcb_q
from prefrl_reward_inference.rounds import most_pairs
from prefrl_reward_inference.ucbzero import (
    WIDTH,
    explore_episode,
    log_term,
    new_ucbzero,
    theory_width,
)

SEATS = 8  # an episode takes a random seat, and is compared with the one that it finds there
FIRST_ROOM = 1024  # episodes; the tables double as they fill


class Data(NamedTuple):
    """The episodes and the answers so far, with room for more."""

    log: Log
    answers: NDArray[np.int32]  # (K, 2H + 1) the rows of both episodes, then the answer
    used: Ints  # (2,) rows of each


@attrs.frozen
class RegimeLCB:
    """Explore without rewards, fit a reward to random pairs, and plan pessimistically.

    There is no design step and no stopping rule. Each recommendation fits the reward afresh,
    relabels the stored episodes, and runs LCB-Q over them from scratch.

    Departures, each explained on the learner's page:

    - Episodes are paired at random as they come, and two that are the same cost no query.
    - A penalty on |θ|² keeps the fit finite.
    - LCB-Q maximises over tried actions, and replays all episodes unless `replay` is given.
    """

    penalty: float = parameter(0.5, "c in LCB-Q's penalty c (H - h) / √n.", at_least=0, at_most=1e9)
    width: float = parameter(
        WIDTH, "The numerator of UCBZero's bonus, width / √n.", above=0, at_most=1e9
    )
    replay: int | None = parameter(
        None, "Replay only this many of the latest episodes. The paper uses 1000.", at_least=1
    )
    ridge: float = parameter(1.0, "The weight of |θ|² / 2 in the reward fit.", at_least=1e-9)
    delta: float = parameter(0.05, "With theory, the chance that a bound fails.", above=0, below=1)
    theory: bool = parameter(False, "Take the bonus and the penalty from their papers' theorems.")

    takes_comparisons: ClassVar[bool] = True
    default_budget: ClassVar[Budget] = Budget(episodes=EPISODES)

    def validate(self, shape: Shape) -> None:
        episodes, queries = shape.budget.episodes or 0, shape.budget.queries
        stored = episodes if queries is None else min(episodes, 10 * queries)
        limits.require_memory(
            32.0 * stored * (shape.horizon + 1), f"regime-lcb's store of {stored:,} episodes"
        )

    def learn(self, world: World) -> None:
        warn_of_rater(world, "regime-lcb", "bt")
        episodes = world.budget.episodes or 0
        width, penalty = float(self.width), self.penalty * steps_left(world)
        if self.theory:
            width = theory_width(world, episodes, self.delta)
            penalty[:] = math.sqrt(world.horizon**3) * log_term(world, episodes, self.delta)

        store, fallback = Store(world, self.ridge), random_policy(world)

        def recommendation() -> Ints:
            policy = fallback.copy()
            lcb_q(store.latest(self.replay), rescaled(world, store.rewards(), penalty), policy)
            return policy

        world.recommend(recommendation)
        world.expect_queries(most_pairs(world, episodes))

        explorer, batches = new_ucbzero(world), world.new_batches(SEATS + 1)
        seated = np.full(SEATS, -1)
        while world.running():
            _collect(world, explorer, width, store.make_room(), batches, seated)


def rescaled(world: World, rewards: Floats, penalty: Floats) -> Task:
    """`rewards` on [0, 1], by one shift and one scale. An ended episode earns the moved zero."""
    low, high = min(rewards.min(), 0.0), max(rewards.max(), 0.0)
    span = high - low or 1.0
    return Task(
        (rewards - low) / span,
        -low / span * np.append(steps_left(world), 0),
        penalty,
        world.discount,
    )


class Store:
    """Holds the `Data`, and hands its answers to the reward fit when a reward is wanted."""

    def __init__(self, world: World, ridge: float) -> None:
        self._horizon, self._actions = world.horizon, world.actions
        self._fit = RewardFit(world, ridge)
        self._handed = 0
        self._data = Data(
            np.zeros((0, world.horizon), dtype=np.int32),
            np.zeros((0, 2 * world.horizon + 1), dtype=np.int32),
            np.zeros(2, dtype=np.int64),
        )

    def make_room(self) -> Data:
        """The data, in tables twice as long."""
        log, answers, used = self._data
        more = max(len(log), FIRST_ROOM)
        log, answers = np.pad(log, ((0, more), (0, 0))), np.pad(answers, ((0, more // 2), (0, 0)))
        self._data = Data(log, answers, used)
        return self._data

    def latest(self, count: int | None) -> Log:
        """The latest `count` episodes, or all."""
        end = int(self._data.used[0])
        return self._data.log[0 if count is None else max(end - count, 0) : end]

    def rewards(self) -> Floats:
        """(L, S, A): the fit to all answers. When it was last called makes no difference."""
        fresh = self._data.answers[self._handed : self._data.used[1]]
        self._handed += len(fresh)
        as_bytes = fresh.view(np.dtype((np.void, fresh.shape[1] * fresh.itemsize))).ravel()
        for key, count in collections.Counter(as_bytes.tolist()).items():
            row = np.frombuffer(bytes(key), dtype=np.int32)
            x = self._visits(row[: self._horizon]) - self._visits(row[self._horizon : -1])
            self._fit.add(x, Answer(row[-1]), count)
        return self._fit.features.table(self._fit.solve())

    def _visits(self, steps: Log) -> Floats:
        states, actions = np.divmod(steps[steps >= 0], self._actions, dtype=np.int64)
        return self._fit.features.of(states, actions)


@jit
def _collect(
    world: World, explorer: Explorer, width: float, data: Data, batches: Ints, seated: Ints
) -> None:
    """Explore and compare until the run ends or `data` is full."""
    while data.used[0] < len(data.log) and world.running():
        explore_episode(world, explorer, width)
        k, (states, actions) = data.used[0], world.episode()
        for h in range(world.horizon):
            data.log[k, h] = states[h] * world.actions + actions[h] if h < len(actions) else -1
        data.used[0] += 1

        seat = int(world.random() * SEATS)
        if seated[seat] < 0:
            world.clear(batches[seat])
            world.file(batches[seat], 0)
            seated[seat] = k
        else:
            _compare(world, data, k, seated[seat], batches[SEATS], batches[seat])
            seated[seat] = -1


@inline
def _compare(world: World, data: Data, k: int, partner: int, batch: int, partners: int) -> None:
    """Ask about episode `k`, just played, and its `partner`, unless they are the same."""
    row, horizon, differ = data.used[1], world.horizon, False
    for h in range(horizon):
        data.answers[row, h], data.answers[row, horizon + h] = data.log[k, h], data.log[partner, h]
        differ = differ or data.log[k, h] != data.log[partner, h]
    if differ and world.running():
        world.clear(batch)
        world.file(batch, 0)
        data.answers[row, 2 * horizon] = world.compare(batch, partners)
        data.used[1] += 1
