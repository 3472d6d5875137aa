"""The learner that tests one policy against another."""

import os

from prefrl.data.declarations import Offer
from prefrl.models.result import Result
from prefrl.registry.abilities import learner_for
from prefrl.runs.policy_io import PolicyLike

VERDICTS = {
    "first": "the first policy is the better one",
    "second": "the second policy is the better one",
    "equivalent": "neither policy is noticeably better",
    "open": "the answers so far do not settle which is better",
}


def duellist(first: PolicyLike, second: PolicyLike, delta: float = 0.05) -> object:
    """The installed learner for this role, set on these two."""
    sides = [side.policy if isinstance(side, Result) else side for side in (first, second)]
    sides = [os.fspath(side) if isinstance(side, os.PathLike) else side for side in sides]
    entry = learner_for(Offer.DUEL, "hold a duel")
    return entry.factory(first=sides[0], second=sides[1], delta=delta)
