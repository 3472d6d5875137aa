"""Which duel to hold next, what to bet on it, and when to make or withdraw a claim.

Everything here works from forecasts, which mix a step's answers with hints from later steps. They
are never evidence, so a bad forecast costs queries and not the guarantee.
"""

import math
from typing import NamedTuple

from prefrl import Answer, Floats, Ints, inline
from prefrl_bsad.lean.bets import bet_on_edge, bet_within, learn_edge
from prefrl_bsad.lean.contest import (
    AGAINST_LEADER,
    AGAINST_RIVAL,
    CYCLES,
    FOR_CLAIM,
    NOBODY,
    SKIPPED,
    TIED,
    WON,
    Contest,
    count_answers,
    count_survivors,
    is_alive,
    make_claim,
    settle,
    stop_waiting,
    support_needed,
    withdraw_claim,
)

IMAGINED = 0.25  # wins, ties and losses that every forecast starts with
UNHEARD_OF = 0.05  # an answer that a pair's hints hold less of discredits them
MARGIN = 1.1  # standard errors by which an action must look equivalent, after many decisive answers
GRACE = 16  # further duels that a clear winner gets, to be called settled and not just equivalent
PATIENCE = 20  # skips in a row, beyond one per rival, after which a decision is left open
ASKED, SKIPS, STREAK = range(3)


class Tactics(NamedTuple):
    """What guides the duels of a step."""

    quota: float  # duels per rival after which a decision is left open
    decisions_left: float
    withdrawal_rate: float  # claims withdrawn per decision, lately
    prior: Floats  # see `new_prior`
    hints: Floats  # (S, A, A, 2) what is carried over from the records of later steps
    doubt: Floats  # (S, A) how far each action is behind, by the forecasts
    queries: Ints  # (S, 3) how many were ASKED, how many were SKIPS, and the STREAK of skips
    claim_costs: Floats  # (2,) the sum of the forecast costs of all claims so far, and their count


@inline
def open_decision(contest: Contest, tactics: Tactics, s: int) -> None:
    """Weigh the hints of a state and, if it waits, choose its first duel."""
    for a in range(contest.allowed.shape[1]):
        _update_doubt(contest, tactics, s, a)
    if contest.waiting[s]:
        review(contest, tactics, s)


@inline
def place_bets(contest: Contest, tactics: Tactics, s: int) -> None:
    """Fix the bets on the next duel, before any of its episodes is played."""
    a, b = contest.leader[s], contest.rival[s]
    # A lost bet weakens the case against an action in its other duels too, if it has others.
    crowded = count_survivors(contest, s) > 2
    contest.bets[s, AGAINST_LEADER] = _bet_against(contest, tactics, s, a, b, 10.0 * crowded)
    contest.bets[s, AGAINST_RIVAL] = _bet_against(contest, tactics, s, b, a, 0.5 * crowded)
    contest.bets[s, FOR_CLAIM] = 0.0
    if contest.stakes[s] > 0:
        wins, ties, losses = _forecast(contest, tactics, s, a, b)
        # Claims are made where actions look level, so a lead within the noise is discounted.
        lead, noise = wins - losses, 2 * (wins + losses)
        excess = lead / 2 * (noise / (noise + lead * lead) if lead > 0 else 0.5)
        contest.bets[s, FOR_CLAIM] = bet_within(wins - excess, ties, losses + excess, contest.slack)


@inline
def _bet_against(
    contest: Contest, tactics: Tactics, s: int, a: int, b: int, caution: float
) -> float:
    if not is_alive(contest, s, a):
        return 0.0
    lost, won = tactics.hints[s, b, a, WON], tactics.hints[s, a, b, WON]
    hinted = (lost - won) / (lost + won + IMAGINED)
    record = contest.record
    bet = bet_on_edge(tactics.prior, record[s, b, a, WON], record[s, a, b, WON], hinted, caution)
    missing = contest.bar[s] - contest.against[s, a]
    return min(bet, math.expm1(missing) + 1e-9) if missing < 1 else bet  # no more than it takes


@inline
def update_forecasts(contest: Contest, tactics: Tactics, s: int, answer: int) -> None:
    """Learn from an answer that the record already holds."""
    tactics.queries[s, ASKED] += 1
    if answer == Answer.SKIP:
        tactics.queries[s, SKIPS] += 1
        tactics.queries[s, STREAK] += 1
        return
    tactics.queries[s, STREAK] = 0
    record, hints = contest.record, tactics.hints
    a, b, kind = contest.leader[s], contest.rival[s], TIED if answer == Answer.TIE else WON
    if answer == Answer.SECOND:
        a, b = b, a

    decisive = int(record[s, a, b, WON] + record[s, b, a, WON])
    if kind == WON and decisive >= 4 and decisive & (decisive - 1) == 0:
        learn_edge(tactics.prior, record[s, a, b, WON], record[s, b, a, WON])

    if hints[s, a, b, kind] < UNHEARD_OF:
        for column in range(2):
            hints[s, a, b, column] = hints[s, b, a, column] = 0.0
    _update_doubt(contest, tactics, s, a)
    _update_doubt(contest, tactics, s, b)


@inline
def review(contest: Contest, tactics: Tactics, s: int) -> None:
    """Choose the next duel of a waiting state, or stop waiting."""
    survivors = count_survivors(contest, s)
    if survivors == 0:
        contest.totals[CYCLES] += 1
        withdraw_claim(contest, s)
        stop_waiting(contest, s)
        return
    _choose_leader(contest, tactics, s)
    if survivors == 1 and _is_level_with_all(contest, s):
        settle(contest, s)
        return
    if contest.stakes[s] == 0:
        _consider_claim(contest, tactics, s)
    contest.rival[s] = _choose_rival(contest, s)
    if contest.rival[s] == NOBODY:
        stop_waiting(contest, s)
    elif _is_out_of_patience(contest, tactics, s):
        withdraw_claim(contest, s)
        stop_waiting(contest, s)


@inline
def _forecast(
    contest: Contest, tactics: Tactics, s: int, a: int, b: int
) -> tuple[float, float, float]:
    """Wins, ties and losses of `a` against `b`."""
    record, hints = contest.record, tactics.hints
    return (
        record[s, a, b, WON] + hints[s, a, b, WON] + IMAGINED,
        record[s, a, b, TIED] + hints[s, a, b, TIED] + IMAGINED,
        record[s, b, a, WON] + hints[s, b, a, WON] + IMAGINED,
    )


@inline
def _update_doubt(contest: Contest, tactics: Tactics, s: int, a: int) -> None:
    """Sum the squared standard errors by which `a` trails each other action."""
    doubt = 0.0
    for b in range(contest.allowed.shape[1]):
        wins, _, losses = _forecast(contest, tactics, s, a, b)
        if losses > wins:
            doubt += (losses - wins) * (losses - wins) / (losses + wins)
    tactics.doubt[s, a] = doubt


@inline
def _choose_leader(contest: Contest, tactics: Tactics, s: int) -> None:
    """Lead with the survivor least in doubt, unless the claim on another is cheaper to finish."""
    best = held = contest.leader[s]
    least = tactics.doubt[s, held] if is_alive(contest, s, held) else math.inf
    for a in range(contest.allowed.shape[1]):
        if is_alive(contest, s, a) and tactics.doubt[s, a] < least:
            best, least = a, tactics.doubt[s, a]
    if best == held:
        return
    if contest.stakes[s] > 0 and is_alive(contest, s, held):
        needed = support_needed(contest, s)
        afresh = _duels_to_prove(contest, tactics, s, best, max(needed, 6.0))
        if _duels_to_prove(contest, tactics, s, held, needed) < 2 * afresh:  # a forfeit costs too
            return
    withdraw_claim(contest, s)
    contest.leader[s] = best


@inline
def _consider_claim(contest: Contest, tactics: Tactics, s: int) -> None:
    """Claim the leader if it looks safe, staking more the costlier and the safer the claim is."""
    a, risk = contest.leader[s], 0.0
    for b in range(contest.allowed.shape[1]):
        if b != a and is_alive(contest, s, b):
            wins, ties, losses = _forecast(contest, tactics, s, a, b)
            z = (wins - losses + contest.slack * (wins + ties + losses)) / math.sqrt(wins + losses)
            if z < MARGIN + 1 / (wins + losses) or count_answers(contest, s, a, b) == 0:
                return
            risk += 1 / ((1 + z * z) * (1 + z * z))
    cost = 1 + _duels_to_prove(contest, tactics, s, a, 1.0)
    tactics.claim_costs[0] += cost
    tactics.claim_costs[1] += 1
    share = cost * tactics.claim_costs[1] / tactics.claim_costs[0] / tactics.decisions_left
    make_claim(contest, s, min(share / (2 * min(risk, 0.5) + tactics.withdrawal_rate + 1e-3), 3.0))


@inline
def _duels_to_prove(contest: Contest, tactics: Tactics, s: int, a: int, needed: float) -> float:
    """Roughly how many more duels a claim on `a` takes. A standing one gets some credit."""
    duels, stands = 0.0, a == contest.leader[s] and contest.stakes[s] > 0
    for b in range(contest.allowed.shape[1]):
        if b != a and is_alive(contest, s, b):
            wins, ties, losses = _forecast(contest, tactics, s, a, b)
            count = wins + ties + losses
            credit = 0.8 * math.sqrt(wins + losses) if stands else 0.0
            mean = max((wins - losses + credit) / count + contest.slack, 1e-9)
            missing = max(needed - contest.support[s, b], 0.0) if stands else needed
            duels += missing * (1 + 2 * (wins + losses) / count / mean) / mean
    return duels


@inline
def _is_level(contest: Contest, s: int, b: int) -> bool:
    """The leader has met `b`, and trails it by less than half a standard error."""
    a = contest.leader[s]
    wins, losses = contest.record[s, a, b, WON], contest.record[s, b, a, WON]
    met = count_answers(contest, s, a, b) > 0
    return bool(met and losses - wins <= math.sqrt(wins + losses) / 2)


@inline
def _is_level_with_all(contest: Contest, s: int) -> bool:
    """The proof does not need this of a sole survivor, but it exposes most cycles."""
    for b in range(contest.allowed.shape[1]):
        if b != contest.leader[s] and contest.allowed[s, b] and not _is_level(contest, s, b):
            return False
    return True


@inline
def _choose_rival(contest: Contest, s: int) -> int:
    """The most threatening rival that the claim has not yet answered, or NOBODY.

    Survivors go first. Of those, the one with least evidence against it is taken, with a term for
    the duels it has had, so that no pair holds up the rest.
    """
    a, needed = contest.leader[s], support_needed(contest, s)
    rival, least, unsettled, to_settle = NOBODY, math.inf, NOBODY, 0.0
    for b in range(contest.allowed.shape[1]):
        if b == a or not contest.allowed[s, b]:
            continue
        answers, alive = count_answers(contest, s, a, b), is_alive(contest, s, b)
        if contest.support[s, b] < needed:
            rank = contest.against[s, b] if alive else 1e4 * (1 + _is_level(contest, s, b))
            rank += math.log1p(answers + contest.record[s, a, b, SKIPPED])
            if rank < least:
                rival, least = b, rank
        elif alive:
            wins, losses = contest.record[s, a, b, WON], contest.record[s, b, a, WON]
            lead = max(wins - losses, 1e-9)
            gain = lead * lead / (2 * answers * (wins + losses + 1))  # evidence per duel
            unsettled = b
            to_settle = max(to_settle, (contest.bar[s] - contest.against[s, b]) / gain)
    return unsettled if rival == NOBODY and to_settle <= GRACE else rival


@inline
def _is_out_of_patience(contest: Contest, tactics: Tactics, s: int) -> bool:
    """The quota is used up, or the oracle has skipped for far longer than it usually does."""
    queries, rivals = tactics.queries, -1
    asked, skips, streak = queries[s, ASKED], queries[s, SKIPS], queries[s, STREAK]
    for a in range(contest.allowed.shape[1]):
        rivals += contest.allowed[s, a]
    per_answer = 1 + (skips - streak) / (asked - skips + 1)
    return bool(asked >= tactics.quota * rivals or streak >= (PATIENCE + rivals) * per_answer)
