"""Choosing the pair whose answer would teach most about the best policy.

The stakes are how much each of P rival policies beats the recommended one, which varies over the
M draws of the posterior. A question's lesson is the part of that variance that its answer explains:

    lesson = Σ_answers P(answer) ‖E[stakes | answer] - E[stakes]‖²
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from prefrl import Floats
from prefrl_active.likelihood import Raters
from prefrl_active.prior import Singles

PAIRS = 600  # tried at random, before the best trajectories are tried against all others
CHUNK = 48  # questions weighed at once, which keeps the arrays in the processor's cache


class Choice(NamedTuple):
    """A question, as two rows of the pool."""

    first: int
    second: int
    merits: Floats  # (N,) the best lesson found with each trajectory


def stakes_of(values: Singles) -> Singles:
    """(M, P): centred stakes, from the `values` (M, 1 + P) of the recommendation and its rivals.

    Each is divided by the root of its spread, so that one wild rival does not drown close ones.
    """
    stakes = values[:, 1:] - values[:, :1]
    return np.asarray((stakes - stakes.mean(axis=0)) / np.sqrt(stakes.std(axis=0) + 1e-9))


def lessons(leads: Singles, raters: Raters, stakes: Singles) -> Singles:
    """(C,): the lesson of each question, from its `leads` (C, M) and centred `stakes` (M, P)."""
    moments = np.column_stack([np.ones_like(raters.lapse), stakes]) / len(stakes)
    careful = moments * (1 - raters.lapse[:, None]) / 2
    even = careful.sum(axis=0) + raters.lapse @ moments / 3
    felt, half = leads * (0.5 / raters.noise), raters.margin / 2
    first, second = even + np.tanh(felt - half) @ careful, even - np.tanh(felt + half) @ careful
    answers = np.array([first, second, moments.sum(axis=0) - first - second])
    return np.asarray(((answers[..., 1:] ** 2).sum(axis=2) / answers[..., 0]).sum(axis=0))


def choose_pair(
    returns: Singles, raters: Raters, stakes: Singles, welcome: Floats, rng: Generator
) -> Choice | None:
    """The best pair found, given each trajectory's `returns` (N, M). None if none is welcome."""
    first, second = np.nonzero(np.triu(welcome))
    if not len(first):
        return None
    tried = rng.permutation(len(first))[:PAIRS]
    first, second = first[tried], second[tried]
    scores = np.full(welcome.shape, -1.0)
    for _ in range(3):
        for start in range(0, len(first), CHUNK):
            a, b = first[start : start + CHUNK], second[start : start + CHUNK]
            taught = lessons(returns[a] - returns[b], raters, stakes)
            scores[a, b] = scores[b, a] = taught * welcome[a, b]
        leaders = np.argsort(-scores.max(axis=1), kind="stable")[:2]
        rank, second = np.nonzero((scores[leaders] < 0) & (welcome[leaders] > 0))
        first = leaders[rank]
    return Choice(*divmod(int(scores.argmax()), len(scores)), scores.max(axis=1))
