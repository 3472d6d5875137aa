"""What REGIME, DPS and PR-LSVI share: exploring, a round of two episodes, and the model."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from prefrl import Answer, Floats, Ints, RewardModel, World, inline, jit, limits
from prefrl.toolkit import (
    Explorer,
    RewardFit,
    explore_step,
    greedy_policy,
    new_explorer,
    plan,
    random_policy,
    steps_left,
)
from prefrl_reward_inference.assumptions import plays_on
from prefrl_reward_inference.effects import (
    KINDS,
    Effects,
    add_step,
    features_of,
    mean_rewards,
    new_effects,
    record_arrivals,
    record_outcomes,
)

WIDTH = 0.1  # the numerator of UCBZero's bonus

STALE = 1.05  # the growth in answers after which a reward that steers play is fitted again


class Rounds:
    """Plays pairs of policies, and keeps the transitions seen and the answers given."""

    def __init__(self, world: World, ridge: float, kinds: Sequence[str] = KINDS) -> None:
        self.features = features_of(world, kinds)
        self.effects = new_effects(world, self.features)
        self.counts = self.effects.counts
        self.fit = RewardFit(world, ridge, self.features)
        self.theta = np.zeros(self.features.size)  # the fit as of the latest `refit`
        self.fallback = random_policy(world)
        self._world = world
        self._batches = world.new_batch(), world.new_batch()
        self._fitted = 0

    def explore(self, width: float, episodes: int) -> Floats:
        """Run UCBZero until so many episodes are played. Returns how many began in each state."""
        world, starts = self._world, np.zeros(self._world.states)
        _explore(world, new_ucbzero(world), width, episodes, self.effects, starts)
        return starts

    def play_on(self) -> None:
        """After the last question of a run with earlier answers, explore with what is left."""
        if plays_on(self._world):
            with self._world.practice():
                self.explore(WIDTH, limits.BUDGET)

    def play(self, first: Ints, second: Ints) -> Floats | None:
        """Play both policies and return x = φ(first) - φ(second).

        It is None if there is nothing to ask: the run is over, or both sides did the same.
        """
        x = np.zeros(self.features.size)
        _play(self._world, first, second, self._batches, self.effects, x)
        return x if self._world.running() and x.any() else None

    def ask(self, x: Floats) -> Answer:
        """Compare the episodes just played, whose difference is `x`, and keep the answer."""
        answer = self._world.compare(*self._batches)
        self.fit.add(x, answer)
        return answer

    def refit(self) -> bool:
        """Update `theta` if it is stale, and say so. All fits together take linear time."""
        if self.fit.answers <= STALE * self._fitted:
            return False
        self.theta, self._fitted = self.fit.solve(self.theta), self.fit.answers
        return True

    def model(self) -> RewardModel:
        """The fit to all answers. It changes nothing."""
        return self.fit.model(self.theta)

    def best_policy(self) -> Ints:
        """The best policy of the empirical model under a fit to all answers. It changes nothing."""
        world, rewards = self._world, mean_rewards(self.effects, self.model().weights)
        # Zero means nothing in a fitted reward, so an untried action gets the worst return.
        worst = min(rewards.min(), 0.0) * steps_left(world)[:, None, None]
        rewards = np.where(self.counts.visits > 0, rewards, worst)

        def solve(toll: float) -> Floats:
            q = np.empty((world.horizon, *world.allowed.shape))
            plan(self.counts, rewards - toll, world.allowed, world.discount, q)
            return q

        return greedy_policy(without_loops(world, solve), world.allowed, self.fallback)


def without_loops(world: World, solve: Callable[[float], Floats]) -> Floats:
    """Q (H, S, A) from `solve`, which takes a toll from the reward of every step.

    With a discount of 1 no loop truly pays, or the values would be unbounded. One may seem to under
    a fitted reward, and the policy would stay in it for ever. It pays at most what one more step
    adds to any value, so a toll of twice that turns the gain into a loss of the same order.
    """
    q = solve(0.0)
    if not world.continuing or world.discount < 1 or len(q) < 2:
        return q
    longer, shorter = q[:2, world.allowed.any(axis=1)].max(axis=-1)
    gain = float((longer - shorter).max())
    return solve(2 * gain) if gain > 0 else q


def most_pairs(world: World, episodes: int) -> int:
    """How many comparisons `episodes` can give within the cap on queries."""
    cap = world.budget.queries
    return episodes // 2 if cap is None else min(episodes // 2, cap)


def new_ucbzero(world: World) -> Explorer:
    """The toolkit's explorer over whole episodes, with nothing to gain after the last step."""
    explorer = new_explorer(world, world.horizon)
    explorer.worth[-1] = 0.0
    return explorer


def log_term(world: World, episodes: int, delta: float) -> float:
    """ι = log(S A T / δ), where T counts steps."""
    return math.log(world.states * world.actions * world.horizon * max(episodes, 1) / delta)


def theory_width(world: World, episodes: int, delta: float) -> float:
    """The bonus √(H³ ι / n) times √n, divided by H since the explorer's values are capped at 1."""
    return math.sqrt(world.horizon * log_term(world, episodes, delta))


@jit
def _play(
    world: World, first: Ints, second: Ints, batches: tuple[int, int], effects: Effects, x: Floats
) -> None:
    phi = np.zeros((2, len(x)))
    for side in range(2):
        if not world.running():
            return
        policy, totals = second if side else first, phi[side, len(x) - effects.outcomes.shape[3] :]
        s, weight = world.reset(), 1.0
        while world.live:
            h = world.clock
            arrival = world.step(policy[h, s])
            add_step(effects, h, s, policy[h, s], arrival, weight, phi[side])
            record_outcomes(world, effects, totals)
            s, weight = arrival, weight * world.discount
        world.clear(batches[side])
        world.file(batches[side], 0)
        record_arrivals(world, effects)
    for j in range(len(x)):
        x[j] = phi[0, j] - phi[1, j]


@inline
def explore_episode(
    world: World, explorer: Explorer, width: float, effects: Effects, totals: Floats
) -> None:
    """Play one episode of UCBZero and count its effects. Its outcomes are added to `totals`."""
    s = world.reset()
    while world.live:
        s = explore_step(world, explorer, world.clock, s, width)
        record_outcomes(world, effects, totals)
    record_arrivals(world, effects)


@jit
def _explore(
    world: World, explorer: Explorer, width: float, episodes: int, effects: Effects, starts: Floats
) -> None:
    totals = np.zeros(effects.outcomes.shape[3])
    while world.episodes < episodes and world.running():
        explore_episode(world, explorer, width, effects, totals)
        starts[world.episode()[0][0]] += 1
