"""An oracle."""

from typing import ClassVar

import attrs
from numpy.random import Generator

from prefrl import Answer, Batch, Need, parameter


@attrs.frozen
class Panel:
    """The majority of several Bradley-Terry raters. An even split is a tie."""

    raters: int = parameter(3, "How many vote.", at_least=1, at_most=1000)

    needs: ClassVar[frozenset[Need]] = frozenset({Need.SCORES})

    def compare(self, first: Batch, second: Batch, rng: Generator) -> Answer:
        votes = int((first.mean - second.mean + rng.logistic(size=self.raters) > 0).sum())
        if 2 * votes == self.raters:
            return Answer.TIE
        return Answer.FIRST if 2 * votes > self.raters else Answer.SECOND
