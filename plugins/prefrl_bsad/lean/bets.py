"""How much to bet on a duel. Any bet that is fixed before the duel is valid; good ones are quick.

An answer is X = 1, 0 or -1 for a win, a tie or a loss, and an action's edge is the mean of X. A
bet λ multiplies the evidence by 1 + λ (X + slack), which cannot grow on average if the edge is
at most -slack.
"""

import math

import numpy as np

from prefrl import Floats, inline

# Edges among decisive answers, and their weights before any answer. Most is on near unanimity,
# which costs the first close duel about one nat, until `learn_edge` has moved it.
EDGES = (0.98, 0.8, 0.6, 0.42, 0.28, 0.18, 0.115, 0.072, 0.045, 0.028, 0.017, 0.01, 0.005, 0.002)
WEIGHTS = (95.0, 8.0, 6.0, 6.0, 6.0, 6.0, 5.0, 4.0, 3.0, 2.0, 1.5, 1.0, 1.0, 0.5)
KEPT = 0.1  # the share of the prior that never moves
TRUST = 1.5  # the weight of a hinted edge, against 1 for the prior
EDGE, LOG_WIN, LOG_LOSS, INITIAL, LEARNED, WEIGHT = range(6)


def new_prior() -> Floats:
    """(6, K): a distribution over edges, with the rows named above."""
    edges, weights = np.array(EDGES), np.array(WEIGHTS) / sum(WEIGHTS)
    return np.array([edges, np.log1p(edges), np.log1p(-edges), weights, weights, weights])


@inline
def _likelihood(prior: Floats, k: int, wins: float, losses: float) -> float:
    """How much likelier the record is under edge `k` than under a fair coin."""
    exponent = wins * prior[LOG_WIN, k] + losses * prior[LOG_LOSS, k]
    return math.exp(min(exponent, 300.0)) if exponent > -30 else 0.0


@inline
def learn_edge(prior: Floats, wins: float, losses: float) -> None:
    """Move the prior toward the posterior of one pair, whichever side leads it."""
    ahead, behind = max(wins, losses), min(wins, losses)
    total, learned = 1e-300, 0.0
    for k in range(prior.shape[1]):
        prior[WEIGHT, k] *= _likelihood(prior, k, ahead, behind)
        total += prior[WEIGHT, k]
    for k in range(prior.shape[1]):
        prior[LEARNED, k] += prior[WEIGHT, k] / total
        learned += prior[LEARNED, k]
    for k in range(prior.shape[1]):
        prior[WEIGHT, k] = KEPT * prior[INITIAL, k] + (1 - KEPT) * prior[LEARNED, k] / learned


@inline
def bet_on_edge(prior: Floats, wins: float, losses: float, hinted: float, caution: float) -> float:
    """The bet that an edge is positive: its posterior mean, as in a mixture SPRT.

    The prior gains the weight `caution` at 0, and `TRUST` at `hinted` if that is positive.
    """
    total, mean = caution + 1e-9, 0.0
    for k in range(prior.shape[1]):
        weight = prior[WEIGHT, k] * _likelihood(prior, k, wins, losses)
        total += weight
        mean += weight * prior[EDGE, k]
    if hinted > 0:
        edge = min(hinted, prior[EDGE, 0])
        weight = TRUST * math.exp(min(wins * math.log1p(edge) + losses * math.log1p(-edge), 300.0))
        total += weight
        mean += weight * edge
    return mean / total


@inline
def bet_within(wins: float, ties: float, losses: float, slack: float) -> float:
    """The bet that an edge is above -slack which grows fastest at these frequencies (Kelly's).

    Setting the derivative of the mean of log(1 + λ (X + slack)) to zero gives a quadratic.
    """
    count = wins + ties + losses
    up, down = slack + 1, slack - 1
    mean = (wins - losses) / count + slack
    if mean <= 0:
        return 0.0
    square = (wins * up * up + ties * slack * slack + losses * down * down) / count
    linear = square - 3 * slack * mean
    root = 2 * mean / (linear + math.sqrt(linear * linear - 4 * mean * up * slack * down))
    return min(root, -0.99 / down)
