"""Distils a policy into rules, which are judged by playing them.

What rules lose is the sum of their regrets over the decisions that they themselves meet (Kakade
and Langford 2002). So each round fits them to all cases so far, as in DAgger (Ross et al. 2011).
"""

import functools
import math

import attrs
import numpy as np

from prefrl.base.arrays import Floats
from prefrl.reports.explanation.induction import induce
from prefrl.reports.explanation.player import AS_TODAY, POLICY, Cases, Player, Who
from prefrl.reports.explanation.rules import Clause, Rules, matches
from prefrl.runs.monte_carlo import LEARNED, TOTALS

MOST_RULES = 12
ROUNDS = 3
PRICE = 0.01  # the share of the gain that a rule must keep to be worth reading


def simplest(player: Player) -> Rules:
    """The one choice that does best if it is always made, of the three with the least regret."""
    rivals = _single_choices(player, player.cases(POLICY))[:3]
    return max(rivals, key=lambda rules: np.nan_to_num(player.practice(rules)[LEARNED]))


def _single_choices(player: Player, cases: Cases) -> list[Rules]:
    order = np.argsort(cases.weights @ cases.regrets, kind="stable")
    return [(Clause((), player.choices[at]),) for at in order]


def distil(player: Player) -> Rules:
    """Exceptions to today's rule. Complete ones end with a rule for all other cases."""

    @functools.cache
    def cost(rules: Rules) -> float:
        # Complete rules must also make sense where only today's behaviour leads.
        astray = disagreement(player, rules, AS_TODAY) if player.complete else 0.0
        return _loss(player, rules) + astray + PRICE * len(rules)

    pool, tried = [player.cases(POLICY), player.cases(AS_TODAY)], list[Rules]()
    for _ in range(ROUNDS):
        columns = [np.concatenate(parts) for parts in zip(*(c.columns for c in pool), strict=True)]
        cases = Cases(columns, *map(np.concatenate, zip(*(c[1:] for c in pool), strict=True)))
        last = _single_choices(player, cases)[0] if player.complete else ()
        savings = cases.weights[:, None] * (_regrets(player, cases, last)[:, None] - cases.regrets)
        binned = player.problem.labels.bins is not None
        rules = (*induce(columns, savings, player.choices, MOST_RULES - len(last), binned), *last)
        if rules in tried:
            break
        tried.append(rules)
        pool.append(player.cases(rules))
    best = min(tried, key=cost)
    for clause in reversed(best):
        fewer = tuple(other for other in best if other != clause)
        if fewer and clause.conditions:
            best = min(best, fewer, key=cost)
    return best


def disagreement(player: Player, rules: Rules, who: Who = POLICY) -> float:
    """The rules' regret on the cases that `who` meets, where that of today's rule is 1."""
    cases = player.cases(who)
    strayed, usual = cases.weights @ _regrets(player, cases, rules), cases.weights @ cases.usual
    return float(strayed / usual) if usual else 0.0


def _regrets(player: Player, cases: Cases, rules: Rules) -> Floats:
    found = matches(rules, cases.columns, cases.weights.shape)
    places = [player.choices.index(clause.choice) if clause.choice else -1 for clause in rules]
    options = np.column_stack([cases.regrets, cases.usual])
    return np.asarray(options[np.arange(len(found)), np.array([*places, -1])[found]])


def _loss(player: Player, rules: Rules) -> float:
    """The share of the gain that is lost, plus what is left of each requirement's shortfall."""
    ours, policy, today = map(player.practice, (rules, POLICY, AS_TODAY))
    if math.isnan(ours[LEARNED]):
        return disagreement(player, rules)
    loss = max(policy[LEARNED] - ours[LEARNED], 0) / (abs(policy[LEARNED] - today[LEARNED]) or 1)
    for outcome, sign, bound in map(attrs.astuple, player.evidence.requirements):
        now, best, before = (sign * totals[TOTALS][outcome] for totals in (ours, policy, today))
        limit = max(best, sign * bound)
        loss += 2 * max(now - limit, 0) / (max(before - limit, 0.1 * abs(limit)) or 1)
    return float(loss)
