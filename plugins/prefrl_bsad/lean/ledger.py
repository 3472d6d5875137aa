"""How δ is spent. The proof is on the learner's page.

A decision can be certified wrongly in two ways, and each has its own account. Its best action may
be eliminated: every decision that asks a question pays for that risk. Or a false claim of
equivalence may pass: only withdrawn claims pay for that risk, since a claim that passes is either
true or already the first error.
"""

import math

import attrs
import numpy as np

from prefrl import Bools, Floats, inline


@inline
def claim_bar(wealth: float, forfeited: float, stake: float) -> float:
    """The log evidence that a claim needs, once withdrawn claims have `forfeited` their stakes.

    exp(-bar) is the area under wealth / (1 + x)² from `forfeited` to `forfeited + stake`.
    """
    return math.log((1 + forfeited) * (1 + forfeited + stake) / stake) - math.log(wealth)


@attrs.define
class Ledger:
    """What is left of δ, and for how many decisions."""

    for_eliminations: float
    for_claims: float
    decisions_left: int

    def levels(self, choices: Bools, effort: Floats) -> Floats:
        """(S,): the chance with which each decision of a step may eliminate its best action.

        Half of the step's share follows the `effort` that each state took at later steps, because
        a lower bar saves most where duels are close.
        """
        weights = choices / choices.sum()
        if (total := effort[choices].sum()) > 0:
            weights = (weights + choices * effort / total) / 2
        return np.asarray(weights * self.for_eliminations * choices.sum() / self.decisions_left)

    def charge(self, levels: Floats, asked: Bools, forfeited: float) -> None:
        """Pay for a finished step, in which the states `asked` duelled."""
        self.for_eliminations -= float(levels[asked].sum())
        self.for_claims /= 1 + forfeited
        self.decisions_left -= int(np.count_nonzero(levels))
