"""What every oracle must do."""

import math

import numpy as np

from prefrl.checks.fixtures import random_batch, require
from prefrl.data.trajectories import Answer
from prefrl.protocols.parts import PreferenceOracle

PAIRS = 400


def _answers(oracle: PreferenceOracle, swap: bool = False) -> list[Answer]:
    """On seeded pairs of whole episodes and tails, one to eight a side."""
    source, noise = np.random.default_rng(0), np.random.default_rng(1 + swap)
    answers = []
    for index in range(PAIRS):
        sides = [random_batch(source, 2 ** (index % 4), index % 3) for _ in range(2)]
        answers.append(oracle.compare(sides[swap], sides[not swap], noise))
    return answers


def gives_answers(oracle: PreferenceOracle) -> None:
    odd = [answer for answer in _answers(oracle) if not isinstance(answer, Answer)]
    require(not odd, f"compare() returned {odd[:1]}, which is not a prefrl.Answer.")


def same_seed_same_answers(oracle: PreferenceOracle) -> None:
    require(
        _answers(oracle) == _answers(oracle),
        "the same questions and generator gave other answers. Draw only from the `rng` passed in.",
    )


def side_bias(oracle: PreferenceOracle) -> str:
    """Each pair is asked both ways, so a fair oracle picks the first side half of the time."""
    answers = _answers(oracle) + _answers(oracle, swap=True)
    first, second = answers.count(Answer.FIRST), answers.count(Answer.SECOND)
    if first + second == 0:
        return "it picked neither side"
    require(first and second, "it picks the same side whatever it is shown.")
    share = first / (first + second)
    biased = abs(share - 0.5) > 1.5 / math.sqrt(first + second)  # three standard deviations
    verdict = "a bias, which the world cancels by shuffling sides" if biased else "no clear bias"
    return f"it picked the first side in {share:.0%} of {first + second} answers, {verdict}"


CHECKS = (gives_answers, same_seed_same_answers, side_bias)
