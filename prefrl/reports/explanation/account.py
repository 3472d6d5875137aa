"""Every figure of an explanation, from playing the policy beside today's rule."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from prefrl.base.warnings import collect_warnings
from prefrl.models.decisions import Decision, decisions
from prefrl.reports.evidence import Evidence
from prefrl.reports.explanation.changes import Change, Outcome, Span, changes, outcomes
from prefrl.reports.explanation.distillation import disagreement, distil, simplest
from prefrl.reports.explanation.episode import Episode, typical_episode
from prefrl.reports.explanation.log_player import LogPlayer
from prefrl.reports.explanation.player import AS_TODAY, POLICY, Player, likeliest
from prefrl.reports.explanation.rules import Choice, Rules
from prefrl.reports.explanation.simulator_player import SimulatorPlayer
from prefrl.reports.explanation.table_player import TablePlayer
from prefrl.runs.monte_carlo import TOTALS
from prefrl.runs.policy_io import adopt

MOST_ROWS = 1000  # in the page's table. The CSV file has them all.


class Account(NamedTuple):
    """Where there is no baseline and no log, today's rule is `always` to make the best one choice.

    `kept` is the share of the `gain` that the `changes` keep, or without a learned reward, of the
    policy's departures. `headroom` is the learner's bound on the loss, as a share of the gain.
    """

    player: Player
    always: Choice | None
    today: str
    otherwise: str
    departs: bool
    changes: list[Change]
    outcomes: list[Outcome]
    gain: Span | None
    kept: Span | None
    broken: list[str]  # requirements that the policy meets and the rules do not
    headroom: float | None
    episodes: int  # behind the figures, if they are sampled
    episode: Episode
    decisions: list[tuple[Decision, str]]  # of a tabular policy, each with today's actions


def account_of(evidence: Evidence) -> Account | None:
    """None unless there is a policy that can be played, and that has some choice to make."""
    problem, policy = evidence.problem, evidence.policy
    if problem is None or policy is None or not (policy.network or policy.decisions.any()):
        return None
    with collect_warnings(quiet=True):  # both were fitted to this problem, with their warnings
        played = adopt(policy, problem)
        baseline = evidence.baseline and adopt(evidence.baseline, problem)
        kind = LogPlayer if problem.dataset else TablePlayer if problem.mdp else SimulatorPlayer
        return _account(kind(evidence, played, baseline))


def _account(player: Player) -> Account:
    evidence, problem, always = player.evidence, player.problem, None
    logged = evidence.baseline is None and problem.dataset is not None
    today, otherwise = "the logged behaviour" if logged else "today’s rule", "as today"
    if evidence.baseline is None and not logged:
        player.adopt_baseline(single := simplest(player))
        always = single[0].choice
        assert always is not None
        otherwise = always.words(problem.labels)
        today = f"always “{otherwise}”"
    departs = any(player.cases(who).usual.max(initial=0) > 1e-12 for who in (POLICY, AS_TODAY))
    rules = distil(player) if departs and not evidence.tuned else ()
    gain = player.gains(player.lead(POLICY, AS_TODAY))
    ours, theirs = (player.totals(who)[:, TOTALS].mean(axis=0) for who in (POLICY, rules))
    return Account(
        player=player,
        always=always,
        today=today,
        otherwise=otherwise,
        departs=departs,
        changes=changes(player, rules) if rules else [],
        outcomes=outcomes(player, rules),
        gain=None if gain is None else Span.of_draws(gain),
        kept=_kept(player, rules) if rules else None,
        broken=[
            r.text(problem.labels)
            for r in evidence.requirements
            if r.met(ours) and not r.met(theirs)
        ],
        headroom=_headroom(evidence, player),
        episodes=0 if problem.mdp else len(player.totals(POLICY)),
        episode=typical_episode(player, rules),
        decisions=list(itertools.islice(_decisions(player), MOST_ROWS)),
    )


def _kept(player: Player, rules: Rules) -> Span | None:
    whole, part = (player.gains(player.lead(who, AS_TODAY)) for who in (POLICY, rules))
    if whole is None or part is None:
        return Span(1 - disagreement(player, rules))
    if whole[0] <= 0:
        return None
    exact = len(player.totals(POLICY)) == 1 or whole.min() <= 0
    return Span(part[0] / whole[0]) if exact else Span.of_draws(part / whole)


def _headroom(evidence: Evidence, player: Player) -> float | None:
    """The learner's bound is a share of what the best policy gains over acting at random."""
    if evidence.loss_bound is None or evidence.loss_bound >= 1 or evidence.reward is None:
        return None
    ours, today = (player.practice(who)[1] for who in (POLICY, AS_TODAY))
    best = evidence.reward.value(evidence.reward.best_q().argmax(axis=2))
    span = best - evidence.reward.value(None)
    return float(evidence.loss_bound * span / (ours - today)) if ours > today else None


def _decisions(player: Player) -> Iterator[tuple[Decision, str]]:
    evidence = player.evidence
    if (policy := evidence.policy) is None or policy.network is not None:
        return
    today = likeliest(player.baseline)
    for row in decisions(policy, evidence.status, evidence.confidence):
        usual = set(today[np.minimum(row.steps, len(today) - 1), row.state].tolist()) - {row.action}
        yield row, " or ".join(map(policy.labels.action, sorted(usual)))
