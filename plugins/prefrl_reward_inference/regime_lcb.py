"""The REGIME that Zhang, Wei and Ying (2024) compare with BSAD in their Figure 2.

They say that UCBZero explores, that rewards come from maximum likelihood, and that pessimistic
Q-learning gives the policy. The rest is our variant.
"""

import collections
import math
from typing import ClassVar, NamedTuple

import attrs
import numpy as np

from prefrl import (
    Answer,
    Budget,
    Floats,
    Ints,
    Offer,
    RewardModel,
    Shape,
    World,
    inline,
    jit,
    limits,
    parameter,
)
from prefrl.toolkit import Explorer, steps_left
from prefrl_reward_inference.assumptions import (
    EPISODES,
    plays_on,
    refuse_no_discount,
    warn_of_rater,
)
from prefrl_reward_inference.effects import (
    Effects,
    add_step,
    features_parameter,
    mean_rewards,
    require_features,
)
from prefrl_reward_inference.lcb_q import Log, Task, lcb_q
from prefrl_reward_inference.rounds import (
    WIDTH,
    Rounds,
    explore_episode,
    log_term,
    most_pairs,
    new_ucbzero,
    theory_width,
)

SEATS = 8  # an episode takes a random seat, and is compared with the one that it finds there
FIRST_ROOM = 1024  # episodes; the tables double as they fill


class Data(NamedTuple):
    """The episodes and the answers so far, with room for more."""

    log: Log  # with one more column: s * A for the last arrival, if arrivals are features
    totals: Floats  # (K, outcomes) each episode's block of φ
    answers: Ints  # (K / 2, 3) the rows of both episodes, then the answer
    used: Ints  # (2,) rows of each


class Seats(NamedTuple):
    """The episodes that wait for a partner."""

    batches: Ints  # (SEATS + 1,) the last is for the episode that arrives
    rows: Ints  # (SEATS,) of the log, or -1 for a free seat


@attrs.frozen
class RegimeLCB:
    """Explore without rewards, fit a reward to random pairs, and plan pessimistically.

    There is no design step and no stopping rule. Each recommendation fits the reward afresh,
    relabels the stored episodes, and runs LCB-Q over them from scratch.

    Departures, each explained on the learner's page:

    - Rewards may also depend on the state that a step arrives in, and on its outcomes.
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
    features: tuple[str, ...] = features_parameter()

    offers: ClassVar[frozenset[Offer]] = frozenset({Offer.EARLIER_ANSWERS})
    default_budget: ClassVar[Budget] = Budget(episodes=EPISODES)

    def validate(self, shape: Shape) -> None:
        require_features(shape, self.features, 0, "regime-lcb")
        episodes, queries = shape.budget.episodes or 0, shape.budget.queries
        stored = episodes if queries is None else min(episodes, 10 * queries)
        size = 32.0 * stored * (shape.horizon + 1 + len(shape.labels.outcomes))
        limits.require_memory(size, f"regime-lcb's store of {stored:,} episodes")

    def learn(self, world: World) -> None:
        refuse_no_discount(world, "regime-lcb")
        warn_of_rater(world, "regime-lcb", "bt")
        episodes = world.budget.episodes or 0
        width, penalty = float(self.width), self.penalty * steps_left(world)
        if self.theory:
            width = theory_width(world, episodes, self.delta)
            penalty[:] = math.sqrt(world.horizon**3) * log_term(world, episodes, self.delta)

        rounds = Rounds(world, self.ridge, self.features)
        store = Store(world, rounds)

        def recommendation() -> Ints:
            policy = rounds.fallback.copy()
            lcb_q(store.latest(self.replay), rescaled(world, store.rewards(), penalty), policy)
            return policy

        world.recommend(recommendation)
        world.believe(store.model)
        world.expect_queries(most_pairs(world, episodes))

        explorer = new_ucbzero(world)
        seats = Seats(world.new_batches(SEATS + 1), np.full(SEATS, -1))
        while world.running():
            _collect(world, explorer, width, store.make_room(), store.effects, seats, True)
        if plays_on(world):
            with world.practice():
                while world.running():
                    _collect(world, explorer, width, store.make_room(), store.effects, seats, False)


def rescaled(world: World, rewards: Floats, penalty: Floats) -> Task:
    """`rewards` on [0, 1], by one shift and one scale. An ended episode earns the moved zero."""
    low, high = min(rewards.min(), 0.0), max(rewards.max(), 0.0)
    span = high - low or 1.0
    after_end = -low / span * np.append(steps_left(world), 0)
    return Task((rewards - low) / span, after_end, penalty, world.discount)


class Store:
    """Holds the `Data`, and hands its answers to the reward fit when a reward is wanted."""

    def __init__(self, world: World, rounds: Rounds) -> None:
        self._discount, self._fit, self.effects = world.discount, rounds.fit, rounds.effects
        self._handed = 0
        self._data = Data(
            np.zeros((0, world.horizon + 1), dtype=np.int32),
            np.zeros((0, self.effects.outcomes.shape[3])),
            np.zeros((0, 3), dtype=np.int64),
            np.zeros(2, dtype=np.int64),
        )

    def make_room(self) -> Data:
        """The data, in tables twice as long."""
        log, totals, answers, used = self._data
        more = (0, max(len(log), FIRST_ROOM)), (0, 0)
        answers = np.pad(answers, ((0, more[0][1] // 2), (0, 0)))
        self._data = Data(np.pad(log, more), np.pad(totals, more), answers, used)
        return self._data

    def latest(self, count: int | None) -> Log:
        """The latest `count` episodes, or all."""
        end = int(self._data.used[0])
        return self._data.log[0 if count is None else max(end - count, 0) : end]

    def model(self) -> RewardModel:
        """The fit to all answers. When it was last called makes no difference."""
        log, totals, answers, used = self._data
        fresh = answers[self._handed : used[1]]
        self._handed += len(fresh)
        sides = [table[side].view(np.int32) for table in (log, totals) for side in fresh.T[:2]]
        rows = np.hstack([*sides, fresh[:, 2:]], dtype=np.int32)
        keys = rows.view(np.dtype((np.void, rows.shape[1] * rows.itemsize))).ravel().tolist()
        example = dict(zip(keys, range(len(keys)), strict=True))
        for key, count in collections.Counter(keys).items():
            first, second, answer = fresh[example[key]].tolist()
            x = np.zeros(self._fit.features.size)
            _difference(self._data, self.effects, self._discount, first, second, x)
            self._fit.add(x, Answer(answer), count)
        return self._fit.model()

    def rewards(self) -> Floats:
        """(L, S, A): each cell's mean reward under that fit."""
        return mean_rewards(self.effects, self.model().weights)


@jit
def _difference(
    data: Data, effects: Effects, discount: float, first: int, second: int, x: Floats
) -> None:
    """Fill the zeros in `x` (d,) with the difference in φ of two stored episodes."""
    actions, count, phi = effects.columns.shape[2], data.totals.shape[1], np.zeros((2, len(x)))
    for side in range(2):
        row, weight = data.log[second if side else first], 1.0
        for h in range(len(row) - 1):
            if row[h] >= 0:
                arrival = (row[h + 1] if row[h + 1] >= 0 else row[-1]) // actions
                s, a = divmod(row[h], actions)
                add_step(effects, h, s, a, arrival, weight, phi[side])
                weight *= discount
    for j in range(len(x)):
        x[j] = phi[0, j] - phi[1, j]
    for k in range(count):
        x[len(x) - count + k] = data.totals[first, k] - data.totals[second, k]


@jit
def _collect(
    world: World,
    explorer: Explorer,
    width: float,
    data: Data,
    effects: Effects,
    seats: Seats,
    ask: bool,
) -> None:
    """Explore and compare until the run ends or `data` is full."""
    while data.used[0] < len(data.log) and world.running():
        k = data.used[0]
        explore_episode(world, explorer, width, effects, data.totals[k])
        states, actions = world.episode()
        for h in range(world.horizon):
            data.log[k, h] = states[h] * world.actions + actions[h] if h < len(actions) else -1
        data.log[k, -1] = states[-1] * world.actions if effects.first_arrival >= 0 else 0
        data.used[0] += 1
        if ask:
            _seat(world, data, seats)


@inline
def _seat(world: World, data: Data, seats: Seats) -> None:
    """Seat the episode just played, or ask about it and the one in its seat if the two differ."""
    k, seat = data.used[0] - 1, int(world.random() * SEATS)
    partner, differ = seats.rows[seat], False
    seats.rows[seat] = k if partner < 0 else -1
    batch = seats.batches[seat if partner < 0 else SEATS]
    world.clear(batch)
    world.file(batch, 0)
    if partner < 0:
        return
    for h in range(data.log.shape[1]):
        differ = differ or data.log[k, h] != data.log[partner, h]
    for j in range(data.totals.shape[1]):
        differ = differ or data.totals[k, j] != data.totals[partner, j]
    if differ and world.running():
        row = data.used[1]
        data.answers[row, 0], data.answers[row, 1] = k, partner
        data.answers[row, 2] = world.compare(batch, seats.batches[seat])
        data.used[1] += 1
