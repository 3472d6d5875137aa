"""How much a question's answer would teach about the best policy, and the search for one.

A regret sample is how much each of P rival policies beats the recommended one under one of the M
posterior draws. A question's gain is the part of their variance that it explains:

    gain = Σ_answers P(answer) ‖E[regret | answer] - E[regret]‖²
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.random import Generator

from prefrl import Floats, Ints, Singles
from prefrl_active.likelihood import Raters

PAIRS = 400  # tried at random, before the best sides are tried against all others
CHUNK = 48  # questions weighed at once, which keeps the arrays in the processor's cache
GAMBLES = 40  # triples of sides tried as a gamble
THRIFT = 0.03  # so that of batches that teach about the same, the smaller is taken
BATCHES = np.array([2, 3, 5, 10, 20, 50, 100, 200])  # sizes that are easy to think about


# From the leads (C, M) of questions to their gains (C,) and their expected verdicts, from -1 to 1
Forecast: TypeAlias = Callable[[Singles], tuple[Singles, Singles]]


def regret_samples(values: Singles) -> Singles:
    """(M, P): centred regrets, from the `values` (M, 1 + P) of the recommendation and its rivals.

    They are signed square roots, so that their total variance is about a mean absolute regret, and
    one wild rival or draw does not drown the close ones.
    """
    regret = values[:, 1:] - values[:, :1]
    roots = np.sign(regret) * np.sqrt(np.abs(regret) / regret.shape[1])
    return np.asarray(roots - roots.mean(axis=0))


def forecaster(raters: Raters, regret: Singles) -> Forecast:
    """What questions would teach about centred `regret` (M, P), and how they would be answered."""
    moments = np.column_stack([np.ones_like(raters.lapse), regret]) / len(regret)
    careful = moments * (1 - raters.lapse[:, None]) / 2
    even, whole = careful.sum(axis=0) + raters.slips()[0] @ moments, moments.sum(axis=0)
    sharpness, half = 0.5 / raters.noise, raters.margin / 2

    def forecast(leads: Singles) -> tuple[Singles, Singles]:
        felt = leads * sharpness
        first, second = even + np.tanh(felt - half) @ careful, even - np.tanh(felt + half) @ careful
        answers = np.array([first, second, whole - first - second])
        chances = np.maximum(answers[..., 0], 1e-5)  # below which rounding would pass for a gain
        gains = ((answers[..., 1:] ** 2).sum(axis=2) / chances).sum(axis=0)
        return gains, chances[0] - chances[1]

    return forecast


def score_pairs(value: Callable[[Ints, Ints], Floats], welcome: Floats, rng: Generator) -> Floats:
    """(N, N): the `value` of the pairs of sides that were tried, times `welcome`, and else -1."""
    first, second = np.nonzero(np.triu(welcome))
    # Pairs are tried in a random order, in which the more welcome tend to come first.
    order = rng.standard_exponential(len(first)) / welcome[first, second] ** 2
    tried = np.argsort(order)[:PAIRS]
    first, second = first[tried], second[tried]
    scores = np.full(welcome.shape, -1.0)
    for _ in range(3):
        for start in range(0, len(first), CHUNK):
            a, b = first[start : start + CHUNK], second[start : start + CHUNK]
            scores[a, b] = scores[b, a] = value(a, b) * welcome[a, b]
        leaders = np.argsort(-scores.max(axis=1), kind="stable")[:2]
        rank, second = np.nonzero((scores[leaders] < 0) & (welcome[leaders] > 0))
        first = leaders[rank]
    return scores


def choose_gamble(
    returns: Singles, forecast: Forecast, largest: int, rng: Generator
) -> tuple[Ints, Ints, float]:
    """The best standard gamble found: one rare side and n - 1 usual ones, against n sure ones.

    Single sides give only an order. Where the rater is indifferent to this, it gives a size.
    Returns the rows of both batches, of at most `largest` each, and the question's gain.
    """
    sizes, count = BATCHES[: np.searchsorted(BATCHES, largest, "right")], len(returns)
    shares = (1 / sizes).astype(np.float32)[:, None]

    def best_of(triples: Ints) -> tuple[float, Ints, int]:
        scores = []
        for chunk in np.array_split(triples, 1 + len(triples) * len(sizes) // CHUNK):
            rare, usual, sure = returns[chunk.T][:, :, None]
            leads = shares * (rare - usual) + (usual - sure)
            scores.append(forecast(leads.reshape(-1, returns.shape[1]))[0].reshape(-1, len(sizes)))
        distinct = np.asarray(np.diff(np.sort(triples), axis=1).all(axis=1))
        table = np.vstack(scores) * distinct[:, None] * sizes**-THRIFT
        row, column = divmod(int(table.argmax()), len(sizes))
        return float(table.max()), triples[row], int(sizes[column])

    score, triple, size = best_of(rng.integers(count, size=(GAMBLES, 3)))
    for place in range(3):  # each of the three in turn is tried against others
        others = np.append(triple[place], rng.permutation(count)[: GAMBLES // 2])
        triples = np.tile(triple, (len(others), 1))
        triples[:, place] = others
        score, triple, size = best_of(triples)
    return np.repeat(triple[:2], [1, size - 1]), np.repeat(triple[2], size), score
