"""What changes against today's rule, what that gains, and how sure it is."""

from typing import NamedTuple

import numpy as np

from prefrl.base.arrays import Bools, Floats
from prefrl.reports.evidence import Evidence
from prefrl.reports.explanation.player import AS_TODAY, POLICY, Cases, Player, Who
from prefrl.reports.explanation.rules import Clause, Rules, matches, without
from prefrl.runs.comparison import summarised
from prefrl.runs.monte_carlo import TOTALS

SURE = 0.95  # the chance under which a change is in doubt
FEW = 30  # records, under which a change may have been chosen for their luck, and gets no chance
MOST_FOCUS = 20  # states
BAD = 0.1  # the share of episodes that make a bad case


class Span(NamedTuple):
    """An estimate, with its 90% interval unless it is exact."""

    estimate: float
    low: float | None = None
    high: float | None = None

    @classmethod
    def of_rows(cls, player: Player, values: Floats) -> "Span":
        """Of the mean of a sample."""
        return cls(float(values.mean()), *(player.interval(values) if np.ptp(values) else ()))

    @classmethod
    def of_draws(cls, draws: Floats) -> "Span":
        """From an estimate, followed by equally likely values."""
        found = summarised(draws)
        return cls(**found) if found["low"] < found["high"] else cls(found["estimate"])


class Outcome(NamedTuple):
    """Expected totals, and the mean of the worst tenth of episodes where that has a direction."""

    name: str
    before: Span
    after: Span
    change: Span
    by_rules: Span
    bad: tuple[float, float] | None


class Flip(NamedTuple):
    """A change pays unless one unit of `outcome` costs, or is worth, more or less than `worth`."""

    outcome: str
    worth: float
    costs: bool
    more: bool


class Change(NamedTuple):
    """A rule. Its gain is what the other rules would lose without it, over all its steps."""

    clause: Clause
    when: str
    action: str
    instead: list[str]
    often: float  # its share of the decisions
    gain: Span | None
    chance: float | None
    risk: float  # what following it may be expected to lose
    flip: Flip | None
    required: bool  # without it, a requirement would be missed by more
    records: int | None  # in a log, if they are too few to judge it by
    askable: bool  # more answers could settle it, and not only a longer log
    focus: list[str]  # the states or the outcome that more questions should be about

    @property
    def doubtful(self) -> bool:
        """It may well be wrong."""
        return self.records is not None or (self.chance is not None and self.chance < SURE)


def outcomes(player: Player, rules: Who) -> list[Outcome]:
    """Each outcome under today's rule, the policy and the rules."""
    evidence, labels, found = player.evidence, player.problem.labels, []
    if not labels.outcomes:
        return []
    signs = labels.signs if evidence.draws is None else np.sign(np.median(evidence.draws, axis=0))
    before, after, ruled = (player.totals(who)[:, TOTALS].T for who in (AS_TODAY, POLICY, rules))
    singles = [player.episodes(who)[:, TOTALS].T for who in (AS_TODAY, POLICY)]
    for at, (name, sign) in enumerate(zip(labels.outcomes, signs, strict=True)):
        columns = before[at], after[at], after[at] - before[at], ruled[at]
        old, new, change, by_rules = (Span.of_rows(player, column) for column in columns)
        bad = [sign * _worst(sign * side[at]) for side in singles]
        found.append(Outcome(name, old, new, change, by_rules, (bad[0], bad[1]) if sign else None))
    return found


def _worst(values: Floats) -> float:
    return float(np.sort(values)[: max(round(BAD * len(values)), 1)].mean())


def changes(player: Player, rules: Rules) -> list[Change]:
    """The rules, those that gain most first. One for all other cases stays last."""
    cases = player.cases(rules)
    applied = matches(rules, cases.columns, cases.weights.shape)
    found = [_change(player, rules, at, cases, applied == at) for at in range(len(rules))]
    return sorted(found, key=lambda c: (not c.when, -(c.gain.estimate if c.gain else c.often)))


def _change(player: Player, rules: Rules, index: int, cases: Cases, here: Bools) -> Change:
    evidence, problem, clause = player.evidence, player.problem, rules[index]
    assert clause.choice is not None
    leads = player.lead(rules, without(rules, index), rough=True)
    draws, flip = player.gains(leads), None
    chance = float(np.mean(draws > 0)) if draws is not None and np.ptp(draws) else None
    often = float(cases.weights[here].sum() / cases.weights.sum())
    if draws is not None and evidence.unit:
        flip = _flip(evidence, leads[:, TOTALS].mean(axis=0), draws[0])
        risk = float(np.maximum(-draws, 0).mean())
    else:
        if problem.state_space.finite:
            chance = _confidence(player, cases, here)
        risk = often * (1 - (chance or 0))
    gain = None if draws is None else Span.of_draws(draws)
    shifts = leads[:, TOTALS].mean(axis=0)
    left = player.totals(rules)[:, TOTALS].mean(axis=0) - shifts
    required = any(
        not r.met(left) and r.sign * shifts[r.outcome] < 0 for r in evidence.requirements
    )
    if required:
        chance, flip = None, None
    if (records := player.records(cases.states[here], cases.weights[here], clause.choice)) < FEW:
        chance, flip, gain = None, None, gain and Span(gain.estimate)
        risk = abs(gain.estimate) / 2 if gain and evidence.unit else often / 2
    focus = [flip.outcome] if flip else []
    if problem.state_space.finite:
        visits = np.bincount(cases.states[here], cases.weights[here])
        focus = [problem.labels.state(s) for s in np.argsort(-visits)[:MOST_FOCUS] if visits[s]]
    today = cases.weights[here] @ cases.today[here]
    today[player.choices.index(clause.choice)] = 0
    usual = [player.choices[at] for at in np.argsort(-today) if today[at] > 0.15 * today.sum()]
    return Change(
        clause=clause,
        when=clause.words(player.names),
        action=clause.choice.words(problem.labels),
        instead=[choice.words(problem.labels) for choice in usual],
        often=often,
        gain=gain,
        required=required,
        records=round(records) if records < FEW else None,
        chance=chance,
        risk=risk,
        flip=flip,
        askable=records >= FEW and bool(flip or not (problem.dataset and evidence.unit)),
        focus=focus,
    )


def _flip(evidence: Evidence, leads: Floats, gain: float) -> Flip | None:
    """The likeliest change in one outcome's worth that brings the gain to nothing."""
    assert evidence.draws is not None
    ratios = evidence.draws / np.abs(evidence.draws[:, :1])
    found = []
    for at, (low, worth, high) in enumerate(np.quantile(ratios, [0.05, 0.5, 0.95], axis=0).T):
        if at == 0 or low == high or abs(leads[at] * worth) <= 1e-9 * abs(gain):
            continue
        even = float(worth - gain / leads[at])
        if even * worth > 0 or low < 0 < high:
            flip = Flip(evidence.names[at], abs(even), even < 0, bool(leads[at] * even < 0))
            reach = high - worth if even > worth else worth - low
            found.append((abs(even - worth) / (reach or high - low), flip))
    return min(found)[1] if found else None


def _confidence(player: Player, cases: Cases, here: Bools) -> float | None:
    """The learner's own confidence, over the decisions that a rule makes."""
    evidence = player.evidence
    if evidence.confidence is None or not here.any():
        return None
    steps = cases.columns[-1].clip(max=len(evidence.confidence) - 1)
    sure = evidence.confidence[steps, cases.states]
    return float(np.average(sure[here], weights=cases.weights[here]))
