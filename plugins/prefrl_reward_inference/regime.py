"""REGIME, after Zhan, Uehara, Sun and Lee (2023): design the comparisons, then fit a reward.

F(π)  the expected φ of policy π in the model that exploration gave
z     F(π1) - F(π0)
G     λI + Σ z z' over the pairs of policies chosen so far
"""

import copy
from typing import ClassVar, NamedTuple

import attrs
import numpy as np

from prefrl import Budget, Floats, Ints, Offer, Shape, World, inline, jit, limits, parameter
from prefrl.toolkit import layer_of, plan
from prefrl_reward_inference.assumptions import EPISODES, warn_of_rater
from prefrl_reward_inference.effects import (
    Effects,
    add_mean,
    features_parameter,
    mean_rewards,
    require_features,
)
from prefrl_reward_inference.ellipsoid import Ellipsoid
from prefrl_reward_inference.rounds import WIDTH, Rounds, most_pairs, theory_width

STARTS = 3
CLIMBS = 20  # the most steps of one search


class Model(NamedTuple):
    """The empirical MDP in which pairs are designed."""

    start: Floats  # (S,)
    effects: Effects
    discount: float
    horizon: int


@attrs.frozen
class Regime:
    """Choose comparisons by experimental design, without seeing any answer, then fit a reward.

    It explores without rewards, picks the pairs of policies that differ most in the directions
    not yet covered, compares one episode of each, and plans under the maximum-likelihood reward.

    Departures, each explained on the learner's page:

    - Rewards may also depend on the state that a step arrives in, and on its outcomes.
    - UCBZero explores, and a local search with restarts finds each pair.
    - A penalty on |θ|² takes the place of the norm ball.
    - Each pair is played and compared as soon as it is chosen, unless its episodes are the same.
    - The final plan uses the transitions of all episodes.
    """

    explore: int | None = parameter(
        None,
        "Episodes without rewards (K0). Unset, it is a quarter of the budget.",
        at_least=1,
        at_most=limits.BUDGET,
    )
    pairs: int | None = parameter(
        None,
        "Pairs of policies (N). Unset, they fill the rest of the budget.",
        at_least=0,
        at_most=limits.BUDGET,
    )
    ridge: float = parameter(1.0, "The weight of |θ|² / 2 in the reward fit.", at_least=1e-9)
    delta: float = parameter(0.05, "With theory, the explorer's chance to fail.", above=0, below=1)
    theory: bool = parameter(False, "Use λ = H and the explorer's theoretical bonus.")
    features: tuple[str, ...] = features_parameter()

    offers: ClassVar[frozenset[Offer]] = frozenset({Offer.EARLIER_ANSWERS})

    @property
    def default_budget(self) -> Budget:
        if self.explore is None or self.pairs is None:
            episodes = (self.explore or 0) + EPISODES + 2 * (self.pairs or 0)
            return Budget(episodes=min(episodes, limits.BUDGET))
        return Budget()

    def validate(self, shape: Shape) -> None:
        require_features(shape, self.features, 1, "regime")

    def learn(self, world: World) -> None:
        warn_of_rater(world, "regime", "bt")
        episodes = world.budget.episodes or 0
        explore = self.explore or max(episodes // 4, 1)
        pairs = max(episodes - explore + 1, 0) // 2 if self.pairs is None else self.pairs
        rounds = Rounds(world, self.ridge, self.features)
        world.recommend(rounds.best_policy)
        world.believe(rounds.model)
        world.expect_queries(most_pairs(world, 2 * pairs))

        # Step 1: explore without rewards.
        width = theory_width(world, explore, self.delta) if self.theory else WIDTH
        starts = rounds.explore(width, explore)
        # A copy, so that the pairs depend on nothing that happens later.
        effects = copy.deepcopy(rounds.effects)
        model = Model(starts / max(starts.sum(), 1), effects, world.discount, world.horizon)

        # Steps 2 and 3: choose a pair, play it and ask. Step 4, the fit, is in `best_policy`.
        design = Ellipsoid(rounds.features.size, world.horizon if self.theory else 1.0)
        for _ in range(pairs):
            if not world.running():
                break
            directions = np.array([design.draw(world.rng) for _ in range(STARTS)])
            z, policies = _best_search(model, design.root, directions)
            design.add(z)
            if (x := rounds.play(policies[0], policies[1])) is not None:
                rounds.ask(x)
        rounds.play_on()


@jit
def _best_search(model: Model, root: Floats, directions: Floats) -> tuple[Floats, Ints]:
    best = search(model, root, directions[0], CLIMBS)
    for start in range(1, len(directions)):
        found = search(model, root, directions[start], CLIMBS)
        best = found if found[0] > best[0] else best
    return best[1], best[2]


@jit
def search(model: Model, root: Floats, w: Floats, climbs: int) -> tuple[float, Floats, Ints]:
    """Climb z' G⁻¹ z from the direction `w` (d,). Returns it, z, and both policies (2, H, S).

    The best and worst policies under the reward w = G⁻¹ z maximise the norm's tangent at z. The
    norm is convex, so they cannot lower it.
    """
    norm, z, policies = -1.0, w, np.zeros((2, model.horizon, len(model.start)), dtype=np.int64)
    for _ in range(climbs):
        next_z, next_policies = np.zeros(len(w)), np.zeros_like(policies)
        _add_best(model, w, 1.0, next_policies[0], next_z)
        _add_best(model, w, -1.0, next_policies[1], next_z)
        w = np.zeros(len(w))
        next_norm = _solve(root, next_z, np.zeros(len(w)), w)
        if next_norm <= norm:
            break
        norm, z, policies = next_norm, next_z, next_policies
    return norm, z, policies


@jit
def _add_best(model: Model, w: Floats, sign: float, policy: Ints, z: Floats) -> None:
    """Fill `policy` with the best one under the reward `sign` w, and add `sign` F(π) to `z`."""
    counts, allowed = model.effects.counts, model.effects.allowed
    states, actions = allowed.shape
    signed, q = np.zeros(len(w)), np.zeros((model.horizon, states, actions))
    for j in range(len(w)):
        signed[j] = sign * w[j]
    plan(counts, mean_rewards(model.effects, signed), allowed, model.discount, q)

    mass = np.zeros((model.horizon + 1, states))  # discounted
    for h in range(model.horizon):
        layer = layer_of(counts, h)
        for s in range(states):
            a, here = 0, model.start[s] if h == 0 else mass[h, s]
            for other in range(1, actions):
                a = other if q[h, s, other] > q[h, s, a] else a
            policy[h, s] = a
            if here > 0 and allowed[s, a]:
                add_mean(model.effects, layer, s, a, sign * here, z)
                for slot in range(counts.widths[layer, s, a]):
                    chance = counts.tallies[layer, s, a, slot] / counts.visits[layer, s, a]
                    arrival = counts.successors[layer, s, a, slot]
                    mass[h + 1, arrival] += model.discount * here * chance


@inline
def _solve(root: Floats, z: Floats, v: Floats, w: Floats) -> float:
    """Add M' z to the zeros in `v`, and G⁻¹ z = M v to those in `w`. Returns z' G⁻¹ z."""
    for i in range(len(z)):
        if z[i] != 0:
            for j in range(len(z)):
                v[j] += z[i] * root[i, j]
    norm = 0.0
    for i in range(len(z)):
        norm += v[i] * v[i]
        for j in range(len(z)):
            w[i] += root[i, j] * v[j]
    return norm
