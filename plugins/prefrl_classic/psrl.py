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
from prefrl.toolkit import (
    EmpiricalModel,
    best_action,
    cautious_policy,
    layer_of,
    new_model,
    play_and_record,
    random_policy,
    require_room,
)

CRUMB = 1e-3  # a share of a row's probability that is not worth dividing further


class Prior(NamedTuple):
    """The prior over next states."""

    weight: float
    pieces: int  # the most that its mass is broken into
    support: Ints  # the states in which an episode can be and act


class Draw(NamedTuple):
    """One MDP, as sparse as the counts. What a row's chances lack of 1 ends the episode."""

    rewards: Floats  # (L, S, A)
    rows: NDArray[np.uint64]  # (L, S, A, 2) where each row begins and ends in the arrays below
    successors: NDArray[np.uint32]
    chances: Floats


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
        require_room(shape, 40 + 12 * (shape.branching + _pieces(self.prior)), "psrl's model")

    def learn(self, world: World) -> None:
        model, fallback = new_model(world), random_policy(world)
        world.recommend(lambda: cautious_policy(world, model.counts, model.sums, fallback))
        support = np.flatnonzero(world.reachable.any(axis=0))
        prior = Prior(float(self.prior), _pieces(self.prior), support)
        _learn(world, world.rng, prior, model, _new_draw(model, prior), fallback.copy())


def _pieces(weight: float) -> int:
    """Room for the pieces of a stick. About `weight log(1 / CRUMB)` are needed."""
    return math.ceil(8 * weight) + 8


def _new_draw(model: EmpiricalModel, prior: Prior) -> Draw:
    *pairs, branching = model.counts.tallies.shape
    size = math.prod(pairs) * (branching + prior.pieces)
    rows, successors = np.zeros((*pairs, 2), dtype=np.uint64), np.zeros(size, dtype=np.uint32)
    return Draw(np.zeros(pairs), rows, successors, np.zeros(size))


@jit
def _learn(
    world: World, rng: Generator, prior: Prior, model: EmpiricalModel, draw: Draw, policy: Ints
) -> None:
    q, v = np.zeros(world.actions), np.zeros((world.horizon + 1, world.states))
    while world.running():
        _sample(world, rng, prior, model, draw)
        _solve(world, prior, model, draw, q, v, policy)
        play_and_record(world, model, policy)


@inline
def _sample(world: World, rng: Generator, prior: Prior, model: EmpiricalModel, draw: Draw) -> None:
    """Fill `draw` from the posterior. Gamma draws over their sum are a Dirichlet or a Beta."""
    counts, low, span = model.counts, world.reward_low, world.reward_high - world.reward_low
    end = 0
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

                first, total, endings = end, 0.0, n
                for slot in range(counts.widths[layer, s, a]):
                    draw.successors[end] = counts.successors[layer, s, a, slot]
                    draw.chances[end] = rng.standard_gamma(counts.tallies[layer, s, a, slot])
                    total += draw.chances[end]
                    endings -= counts.tallies[layer, s, a, slot]
                    end += 1
                stick = rng.standard_gamma(prior.weight) if n > 0 else 1.0
                total += stick + rng.standard_gamma(endings)
                end = _break_stick(world, prior, draw, end, stick, CRUMB * total)
                for entry in range(first, end):
                    draw.chances[entry] /= total
                draw.rows[layer, s, a, 0], draw.rows[layer, s, a, 1] = first, end


@inline
def _break_stick(
    world: World, prior: Prior, draw: Draw, end: int, stick: float, crumb: float
) -> int:
    """Hand the prior's mass, `stick`, to random states, each a Beta(1, weight) share of what is
    left (Sethuraman 1994). They are appended at `end`, and the new end is returned."""
    last = end + prior.pieces - 1
    while stick > 0:
        rest = stick * world.random() ** (1 / prior.weight) if stick > crumb and end < last else 0.0
        draw.successors[end] = prior.support[int(world.random() * len(prior.support))]
        draw.chances[end] = stick - rest
        stick, end = rest, end + 1
    return end


@inline
def _solve(
    world: World,
    prior: Prior,
    model: EmpiricalModel,
    draw: Draw,
    q: Floats,
    v: Floats,
    policy: Ints,
) -> None:
    for h in range(world.horizon - 1, -1, -1):
        layer, later = layer_of(model.counts, h), v[h + 1]
        rewards, rows = draw.rewards[layer], draw.rows[layer]
        for s in prior.support:
            for a in range(world.actions):
                onward = 0.0
                for entry in range(rows[s, a, 0], rows[s, a, 1]):
                    onward += draw.chances[entry] * later[draw.successors[entry]]
                q[a] = rewards[s, a] + world.discount * onward
            policy[h, s] = best_action(world, q, model.allowed[s])
            v[h, s] = q[policy[h, s]]
