"""Raters that differ in their link: how a difference in mean score becomes a chance to win."""

import math
from typing import ClassVar

import attrs
from numpy.random import Generator

from prefrl import Answer, Batch, Need, Rater, parameter


@attrs.frozen
class _LinkOracle:
    scale: float = parameter(1.0, "Multiplies the difference in mean score.", above=0)
    mistake: float = parameter(0.0, "The chance of flipping an answer.", at_least=0, at_most=1)
    myopia: float = parameter(
        1.0, "Weighs step t of H by myopia^(H - t), so later steps count more.", above=0, at_most=1
    )
    tie_margin: float = parameter(0.0, "Answers 'tie' to a smaller difference.", at_least=0)
    skip_below: float | None = parameter(None, "Skips when both sides score less.")

    needs: ClassVar[frozenset[Need]] = frozenset({Need.SCORES})
    sharp: ClassVar[bool] = False

    @staticmethod
    def link(x: float) -> float:
        raise NotImplementedError

    def rater(self) -> Rater:
        skip_below = -math.inf if self.skip_below is None else self.skip_below
        return Rater(
            self.link,
            self.scale,
            self.mistake,
            self.myopia,
            self.tie_margin,
            skip_below,
            self.sharp,
        )

    def compare(self, first: Batch, second: Batch, rng: Generator) -> Answer:
        return self.rater().compare(first, second, rng)


@attrs.frozen
class ZeroOne(_LinkOracle):
    """Always prefers the higher mean score, and calls equal means a tie."""

    sharp: ClassVar[bool] = True

    @staticmethod
    def link(x: float) -> float:
        return 1.0 if x > 0 else 0.0 if x < 0 else 0.5


@attrs.frozen
class BradleyTerry(_LinkOracle):
    """Bradley-Terry: prefers a side that leads by x with probability 1 / (1 + exp(-x))."""

    @staticmethod
    def link(x: float) -> float:
        return 0.5 + 0.5 * math.tanh(x / 2)  # the same function, and it cannot overflow


@attrs.frozen
class Probit(_LinkOracle):
    """Thurstone: prefers a side that leads by x with the normal probability Φ(x)."""

    @staticmethod
    def link(x: float) -> float:
        return 0.5 * math.erfc(-x / math.sqrt(2))


@attrs.frozen
class Linear(_LinkOracle):
    """Prefers a side that leads by x with probability (1 + x) / 2, cut to [0, 1]."""

    @staticmethod
    def link(x: float) -> float:
        return min(1.0, max(0.0, (1 + x) / 2))


@attrs.frozen
class CLogLog(_LinkOracle):
    """Prefers the first side with probability 1 - exp(-exp(x)), which favours that side."""

    @staticmethod
    def link(x: float) -> float:
        return -math.expm1(-math.exp(min(x, 40.0)))


@attrs.frozen
class Cauchit(_LinkOracle):
    """Heavy-tailed: prefers a side that leads by x with probability 1/2 + arctan(x) / π."""

    @staticmethod
    def link(x: float) -> float:
        return 0.5 + math.atan(x) / math.pi
