"""The `bsad-lean` learner."""

import contextlib
import math
from typing import ClassVar, NamedTuple

import attrs
import numpy as np

import prefrl_bsad.lean.sizing as sizing
from prefrl import (
    Assessment,
    Budget,
    Guarantee,
    InputError,
    Ints,
    Shape,
    Status,
    World,
    inline,
    jit,
    limits,
    parameter,
)
from prefrl.toolkit import frame_length
from prefrl_bsad.frames import warn_of_long_frames
from prefrl_bsad.lean.bets import new_prior
from prefrl_bsad.lean.contest import (
    WAITING,
    Contest,
    certify_claims,
    count_answer,
    stop_waiting,
    withdraw_claim,
)
from prefrl_bsad.lean.ledger import Ledger
from prefrl_bsad.lean.sizing import Terms
from prefrl_bsad.lean.steering import (
    Steering,
    aim_at_new_step,
    keep_course,
    mark_stale,
    new_steering,
    steer,
)
from prefrl_bsad.lean.sweep import Findings, Sweep
from prefrl_bsad.lean.tactics import Tactics, open_decision, place_bets, review, update_forecasts

FINEST = 0.001  # stands in for a tolerance of 0, since no number of answers proves an exact tie
FIRST_LOOK, SECOND_LOOK = 1, 8  # duels per rival in a scouting sweep, and in one more after noise
SCOUTING_RARE = 0.01  # a first guess is not worth waiting for states that come up less often
AUTO = "auto"


class Rule(NamedTuple):
    """The constants of a step."""

    step: int
    batch_size: int
    rare: float


def _size_or_auto(given: object) -> int | str:
    """A spec hands over text, since the field takes a word too."""
    if given == AUTO:
        return AUTO
    with contextlib.suppress(ValueError):
        if (size := float(str(given))).is_integer() and 1 <= size <= limits.BATCH_SIZE:
            return int(size)
    raise InputError(
        f"batch_size must be auto or a whole number from 1 to {limits.BATCH_SIZE:,}, not {given!r}."
    )


@attrs.frozen
class LeanBSAD:
    """BSAD's guarantee from a fraction of the answers, with no reward model.

    Like BSAD (Zhang, Wei and Ying 2024) it decides one step at a time, from the last, by duels
    between batches of tails. The rest is our own, and explained on the learner's page:

    - Betting tests eliminate beaten actions, or prove one within the tolerance of all others.
    - Only states that are still undecided duel, and transition counts steer episodes to them.
    - The step after guides the duels and the bets, and is never counted as evidence.
    - A short scouting sweep comes first, so that a run that is cut short has a whole policy.
    - With `batch_size=auto` it spends episodes to save answers.
    """

    batch_size: int | str = attrs.field(
        default=32,
        converter=_size_or_auto,
        metadata={"help": "Trajectories a side (M), or auto, which also widens the tolerance."},
    )
    delta: float = parameter(0.05, "The chance of a wrong certificate.", above=0, below=1)
    tolerance: float = parameter(
        0.05, "Accept an action that wins at least 1/2 - tolerance.", at_least=0, below=0.5
    )
    rare: float | None = parameter(
        None,
        "Give up on states reached less often. Unset: 0.0001, or 0.001 with auto or a black box.",
        at_least=0,
        below=1,
    )
    epsilon: float = parameter(
        0.1, "Accuracy that sets a continuing problem's frame length.", above=0, at_most=1
    )

    default_budget: ClassVar[Budget] = Budget()

    def frame_length(self, discount: float) -> int:
        return frame_length(discount, self.epsilon)

    def validate(self, shape: Shape) -> None:
        layers = 1 if shape.stationary else shape.horizon
        per_action = 80 * shape.actions + 8 * shape.horizon + layers * (16 + 12 * shape.branching)
        limits.require_memory(shape.states * shape.actions * per_action, "bsad-lean's tables")

    def learn(self, world: World) -> None:
        warn_of_long_frames(world)
        findings = Findings.before_any_duel(world)
        prior, steering = new_prior(), new_steering(world)
        batches = world.new_batches(2 * world.states).reshape(world.states, 2)
        steps = np.flatnonzero(findings.choices.any(axis=1))[::-1].tolist()
        costly = world.black_box or self.batch_size == AUTO  # waiting for a batch, that is
        rare = (1e-3 if costly else 1e-4) if self.rare is None else float(self.rare)
        world.expect_queries(self._expected_queries(findings))

        def run(terms: Terms, quota: float, rare: float) -> Sweep | None:
            """The finished sweep, or None if the budget ends first."""
            sweep = Sweep(findings, self._ledger(findings), prior, terms.tolerance or FINEST, quota)
            world.recommend(sweep.best_guess)
            world.assess(lambda: self._assessment(sweep, terms, certifies=quota == math.inf))
            for step in steps:
                contest, tactics = sweep.open_step(step)
                aim_at_new_step(steering)
                rule = Rule(step, terms.batch_size, rare)
                if not _decide(world, rule, contest, tactics, steering, findings.policy, batches):
                    return None
                sweep.close_step(contest, tactics)
            findings.policy[:] = sweep.best_guess()
            return sweep

        size = self.batch_size
        size = size if isinstance(size, int) else sizing.affordable_size(world, findings.rivals)
        terms, scouted = Terms(size, self.tolerance), None
        world.recommend(findings.policy)
        if len(steps) > 1 and not (scouted := run(terms, FIRST_LOOK, max(rare, SCOUTING_RARE))):
            return
        if self.batch_size == AUTO:
            terms = _choose_terms(world, findings, terms)
        # At a widened tolerance, a second look would take as many answers as the certificates.
        again = scouted and scouted.noisy and terms.tolerance == self.tolerance
        if again and not run(terms, SECOND_LOOK, max(rare, SCOUTING_RARE)):
            return
        if sweep := run(terms, math.inf, rare):
            self._conclude(world, sweep)

    def _ledger(self, findings: Findings) -> Ledger:
        """With a tolerance and many decisions, most queries go into claims, so most of δ does."""
        decisions = int(findings.choices.sum())
        share = 0.08 + 0.9 / (1 + decisions) if self.tolerance else 0.99
        if self.batch_size == AUTO and findings.rivals < sizing.FEW_RIVALS:
            share = max(share, 0.9)  # large batches are near unanimous, so losers fall quickly
        return Ledger(self.delta * share, self.delta * (1 - share), decisions)

    def _expected_queries(self, findings: Findings) -> int:
        """A rival that wins one duel in five gives about 0.2 nats of evidence a duel."""
        if self.batch_size == AUTO:
            return findings.rivals * sizing.DUELS
        nats = math.log(max(findings.choices.sum(), 1)) - math.log(self.delta)
        return int(findings.rivals * (nats + 1) / 0.2)

    def _assessment(self, sweep: Sweep, terms: Terms, certifies: bool) -> Assessment:
        status = sweep.status
        if not certifies:
            status = np.where(status == Status.NO_CHOICE, status, Status.OPEN)
        equivalent = status == Status.EQUIVALENT
        least = (equivalent | (status == Status.SETTLED)) * (1 - self.delta)
        tolerance = terms.tolerance or (FINEST if equivalent.any() else 0.0)
        guarantee = Guarantee(self.delta, terms.batch_size, tolerance)
        return Assessment(status, np.maximum(sweep.confidence(), least), guarantee)

    def _conclude(self, world: World, sweep: Sweep) -> None:
        status = sweep.status[: 1 if world.continuing else None]
        if not self.tolerance and (status == Status.EQUIVALENT).any():
            world.note(f"Some actions are too close to separate, and equivalent within {FINEST}.")
        if ((status == Status.SETTLED) & (world.allowed.sum(axis=1) > 2)).any():
            world.note("A settled decision assumes that one of its actions beats or ties the rest.")
        if sweep.cycles:
            world.warn(
                f"In {sweep.cycles:,} of the decisions every action is beaten by another, so they "
                "stay open. The guarantee assumes that one action beats or ties all others."
            )
        elif (status == Status.OPEN).any():
            world.warn("Some decisions stay open: the oracle kept skipping, or they never recur.")
        else:
            world.identified()


def _choose_terms(world: World, findings: Findings, terms: Terms) -> Terms:
    """Suit the terms to the rater, where checking it can pay, and tell the user."""
    reason = ""
    can_widen = terms.tolerance > 0 and terms.batch_size > sizing.SMALLEST
    if can_widen and findings.rivals >= sizing.FEW_RIVALS:
        agreement = sizing.agreement(world, findings.policy, terms.batch_size)
        if not world.running():
            return terms
        terms = sizing.suited_to_rater(terms, agreement)
        if agreement == 1:
            reason = (
                " The rater never changed an answer. If it picks the higher mean, a certified "
                f"action gives up at most about {sizing.resolution(terms):.1%} of a standard "
                "deviation of the return."
            )
        else:
            reason = " Close questions got changing answers or ties, which limits the tolerance."
    world.note(f"It chose batch_size={terms.batch_size} and tolerance={terms.tolerance:g}.{reason}")
    return terms


@jit
def _decide(
    world: World,
    rule: Rule,
    contest: Contest,
    tactics: Tactics,
    steering: Steering,
    policy: Ints,
    batches: Ints,
) -> bool:
    """Duel until no state of the step waits. Returns False if the budget ends first."""
    for s in range(world.states):
        open_decision(contest, tactics, s)
    while contest.totals[WAITING] > 0 or not certify_claims(contest):
        if not world.running():
            return False
        if not keep_course(world, steering, rule.step, contest.waiting, rule.rare):
            _give_up(world, contest, steering, batches)
            continue
        s = steer(world, steering, rule.step, contest.waiting, policy)
        if s < 0:
            continue

        first, second = batches[s, 0], batches[s, 1]
        if world.size(first) == 0:
            place_bets(contest, tactics, s)
        leads = world.size(first) < rule.batch_size
        world.step(contest.leader[s] if leads else contest.rival[s])
        world.finish(policy)
        world.file(first if leads else second, rule.step)
        if world.size(second) == rule.batch_size:
            answer = world.compare(first, second)
            world.clear(first)
            world.clear(second)
            count_answer(contest, s, answer)
            update_forecasts(contest, tactics, s, answer)
            review(contest, tactics, s)
            if not contest.waiting[s]:
                mark_stale(steering)
    return True


@inline
def _give_up(world: World, contest: Contest, steering: Steering, batches: Ints) -> None:
    """Call the waiting states rare. One that a continuing run has left for good stays open."""
    for s in range(world.states):
        if contest.waiting[s]:
            withdraw_claim(contest, s)
            stop_waiting(contest, s)
            world.clear(batches[s, 0])
            world.clear(batches[s, 1])
            if not (world.continuing and steering.seen[s]):
                contest.status[s] = Status.RARE.value
