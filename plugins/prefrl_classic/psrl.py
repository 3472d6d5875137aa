"""Posterior Sampling for Reinforcement Learning.

Follows Osband, Russo and Van Roy (2013), "(More) Efficient Reinforcement Learning via Posterior
Sampling": before each episode, draw one MDP from the posterior, solve it, and follow its policy.

    transitions   Dirichlet: the counts, plus the weight `prior` spread evenly over the states
    mean reward   Beta(1 + Σ r, Σ (1 - r)), with r scaled to [0, 1]
"""

import math
from typing import ClassVar, NamedTuple

import attrs
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from prefrl import Floats, Ints, Need, Shape, World, inline, jit, parameter
from prefrl.toolkit import best_action, layer_of, random_policy
from prefrl_classic.model import Model, best_guess, new_model, play_and_record, require_room

CRUMB = 1e-3  # a share of a row's probability that is not worth dividing further


class Prior(NamedTuple):
    """The prior over next states."""

    weight: float
    support: Ints  # the states in which an episode can be and act


class Draw(NamedTuple):
    """One MDP, as sparse as the counts. What a row's chances lack of 1 ends the episode."""

    rewards: Floats  # (L, S, A)
    widths: Ints  # (L, S, A) how many of the last axis below are in use
    successors: NDArray[np.uint32]  # (L, S, A, K)
    chances: Floats  # (L, S, A, K)


@attrs.frozen
class PSRL:
    """Follow the best policy of a model drawn from the posterior, given numeric rewards.

    Departures, each explained on the learner's page:

    - The prior's share of each Dirichlet is drawn by stick-breaking, so that a draw is sparse.
    - The reward prior is one imagined payment of the greatest reward.
    - It recommends the best policy of the empirical model, which leaves the prior out.
    """

    prior: float = parameter(
        1.0, "The Dirichlet prior's total weight, in visits.", above=0, at_most=1000
    )

    needs: ClassVar[frozenset[Need]] = frozenset({Need.NUMBERS})

    def validate(self, shape: Shape) -> None:
        require_room(shape, 32 + 12 * (shape.branching + _pieces(self.prior)), "psrl's model")

    def learn(self, world: World) -> None:
        model, fallback = new_model(world), random_policy(world)
        world.recommend(lambda: best_guess(world, model, fallback))
        prior = Prior(float(self.prior), np.flatnonzero(world.reachable.any(axis=0)))
        _learn(world, world.rng, prior, model, _new_draw(model, prior), fallback.copy())


def _pieces(weight: float) -> int:
    """Room for the pieces of a stick. About `weight log(1 / CRUMB)` are needed."""
    return math.ceil(8 * weight) + 8


def _new_draw(model: Model, prior: Prior) -> Draw:
    *pairs, branching = model.counts.tallies.shape
    rows = *pairs, branching + _pieces(prior.weight)
    widths, successors = np.zeros(pairs, dtype=np.int64), np.zeros(rows, dtype=np.uint32)
    return Draw(np.zeros(pairs), widths, successors, np.zeros(rows))


@jit
def _learn(
    world: World, rng: Generator, prior: Prior, model: Model, draw: Draw, policy: Ints
) -> None:
    q, v = np.zeros(world.actions), np.zeros((world.horizon + 1, world.states))
    while world.running():
        _sample(world, rng, prior, model, draw)
        _solve(world, prior, model, draw, q, v, policy)
        play_and_record(world, model, policy)


@inline
def _sample(world: World, rng: Generator, prior: Prior, model: Model, draw: Draw) -> None:
    """Fill `draw` from the posterior. Gamma draws over their sum are a Dirichlet or a Beta."""
    counts, low, span = model.counts, world.reward_low, world.reward_high - world.reward_low
    for layer in range(len(counts.visits)):
        for s in prior.support:
            for a in range(world.actions):
                if not model.allowed[s, a]:
                    continue
                n = counts.visits[layer, s, a]
                earned = min(max((model.sums[layer, s, a] - n * low) / span, 0.0), n)
                high = rng.standard_gamma(1 + earned)
                mean = high / (high + rng.standard_gamma(n - earned))
                draw.rewards[layer, s, a] = low + span * mean

                seen, ended = 0.0, n
                for slot in range(counts.widths[layer, s, a]):
                    mass = rng.standard_gamma(counts.tallies[layer, s, a, slot])
                    draw.successors[layer, s, a, slot] = counts.successors[layer, s, a, slot]
                    draw.chances[layer, s, a, slot] = mass
                    seen += mass
                    ended -= counts.tallies[layer, s, a, slot]
                seen += rng.standard_gamma(ended)
                stick = rng.standard_gamma(prior.weight) if n > 0 else 1.0
                draw.widths[layer, s, a] = counts.widths[layer, s, a]
                _break_stick(world, prior, draw, (layer, s, a), stick, seen + stick)


@inline
def _break_stick(
    world: World, prior: Prior, draw: Draw, pair: tuple[int, int, int], stick: float, total: float
) -> None:
    """Hand the prior's mass, `stick`, to random states in Beta(1, weight) shares of what is left
    (Sethuraman 1994). Then divide the row by its `total`."""
    successors, chances, width = draw.successors[pair], draw.chances[pair], draw.widths[pair]
    while stick > 0:
        rest = 0.0
        if stick > CRUMB * total and width + 1 < len(chances):
            rest = stick * world.random() ** (1 / prior.weight)
        successors[width] = prior.support[int(world.random() * len(prior.support))]
        chances[width] = stick - rest
        stick, width = rest, width + 1
    draw.widths[pair] = width
    for slot in range(width):
        chances[slot] /= total


@inline
def _solve(
    world: World, prior: Prior, model: Model, draw: Draw, q: Floats, v: Floats, policy: Ints
) -> None:
    for h in range(world.horizon - 1, -1, -1):
        layer = layer_of(model.counts, h)
        for s in prior.support:
            for a in range(world.actions):
                later = 0.0
                for slot in range(draw.widths[layer, s, a]):
                    arrival = draw.successors[layer, s, a, slot]
                    later += draw.chances[layer, s, a, slot] * v[h + 1, arrival]
                q[a] = draw.rewards[layer, s, a] + world.discount * later
            policy[h, s] = best_action(world, q, model.allowed[s])
            v[h, s] = q[policy[h, s]]
