"""The evidence of one step, and the verdicts that it allows.

A decision is settled when all actions but one are eliminated, each by the evidence that it is not
the Condorcet winner. It is equivalent when a claim, that one named action is within the tolerance
of every other, has enough evidence against each rival.
"""

import math
from typing import NamedTuple

from prefrl import Answer, Bools, Floats, Ints, Status, inline
from prefrl_bsad.lean.ledger import claim_bar

NOBODY = -1
WON, TIED, SKIPPED = range(3)
AGAINST_LEADER, AGAINST_RIVAL, FOR_CLAIM = range(3)
WAITING, FORFEITED, WITHDRAWN, CYCLES = range(4)


class Contest(NamedTuple):
    """The state of every decision of a step."""

    slack: float  # twice the tolerance: the edge that an equivalent action may concede
    wealth: float  # the part of δ that is left for claims
    allowed: Bools  # (S, A)
    record: Floats  # (S, A, A, 3) how often the first action WON, TIED or was SKIPPED
    against: Floats  # (S, A) log evidence that the action is not the winner
    bar: Floats  # (S,) the value of `against` that eliminates
    stakes: Floats  # (S,) what is staked on the claim that the leader is equivalent; 0 for no claim
    support: Floats  # (S, A) log evidence for that claim, against each rival
    leader: Ints  # (S,) this step's row of the policy, and the first side of the next duel
    rival: Ints  # (S,) the second side
    bets: Floats  # (S, 3) on that duel: AGAINST_LEADER, AGAINST_RIVAL and FOR_CLAIM
    waiting: Bools  # (S,) wants more duels
    status: Ints  # (S,)
    totals: Floats  # states WAITING, stakes FORFEITED, claims WITHDRAWN, and CYCLES found


@inline
def is_alive(contest: Contest, s: int, a: int) -> bool:
    """Allowed and not eliminated. Nothing is bet against an eliminated action, so it stays so."""
    return bool(contest.allowed[s, a] and contest.against[s, a] < contest.bar[s])


@inline
def count_survivors(contest: Contest, s: int) -> int:
    count = 0
    for a in range(contest.allowed.shape[1]):
        count += is_alive(contest, s, a)
    return count


@inline
def count_answers(contest: Contest, s: int, a: int, b: int) -> float:
    record = contest.record
    return float(record[s, a, b, WON] + record[s, a, b, TIED] + record[s, b, a, WON])


@inline
def count_answer(contest: Contest, s: int, answer: int) -> None:
    """Pay out the bets on the duel in state `s`, and add it to the record."""
    a, b = contest.leader[s], contest.rival[s]
    if answer == Answer.FIRST:
        x = 1.0
        contest.record[s, a, b, WON] += 1
    elif answer == Answer.SECOND:
        x = -1.0
        contest.record[s, b, a, WON] += 1
    else:
        x, kind = 0.0, TIED if answer == Answer.TIE else SKIPPED
        contest.record[s, a, b, kind] += 1
        contest.record[s, b, a, kind] += 1
    if answer != Answer.SKIP:
        contest.against[s, a] += math.log1p(-x * contest.bets[s, AGAINST_LEADER])
        contest.against[s, b] += math.log1p(x * contest.bets[s, AGAINST_RIVAL])
        contest.support[s, b] += math.log1p((x + contest.slack) * contest.bets[s, FOR_CLAIM])


@inline
def make_claim(contest: Contest, s: int, stake: float) -> None:
    """Claim that the leader is equivalent. Only duels from now on count for that."""
    contest.stakes[s] = stake
    for b in range(contest.allowed.shape[1]):
        contest.support[s, b] = 0.0


@inline
def withdraw_claim(contest: Contest, s: int) -> None:
    """Forfeit the state's stake, if it has one. That raises the bar for every other claim."""
    contest.totals[WITHDRAWN] += contest.stakes[s] > 0
    contest.totals[FORFEITED] += contest.stakes[s]
    contest.stakes[s] = 0.0


@inline
def support_needed(contest: Contest, s: int) -> float:
    """What the state's claim needs against each rival, as things stand. Infinite with no claim."""
    if contest.stakes[s] == 0:
        return math.inf
    return claim_bar(contest.wealth, contest.totals[FORFEITED], contest.stakes[s])


@inline
def stop_waiting(contest: Contest, s: int) -> None:
    contest.waiting[s] = False
    contest.totals[WAITING] -= 1


@inline
def settle(contest: Contest, s: int) -> None:
    """Certify the sole survivor. A claim on it is then true, so its stake is not forfeited."""
    contest.status[s], contest.stakes[s] = Status.SETTLED.value, 0.0
    stop_waiting(contest, s)


@inline
def certify_claims(contest: Contest) -> bool:
    """Once no state waits, certify every claim, or else take up those that now fall short."""
    for s in range(len(contest.stakes)):
        if contest.stakes[s] > 0:
            needed = support_needed(contest, s)
            for b in range(contest.allowed.shape[1]):
                is_rival = contest.allowed[s, b] and b != contest.leader[s]
                if is_rival and contest.support[s, b] < needed:
                    contest.waiting[s], contest.rival[s] = True, b
            contest.totals[WAITING] += contest.waiting[s]
    if contest.totals[WAITING] > 0:
        return False
    for s in range(len(contest.stakes)):
        if contest.stakes[s] > 0:
            contest.status[s] = Status.EQUIVALENT.value
    return True
