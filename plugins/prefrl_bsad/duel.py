"""A blind test of one policy against another, by the bets of `bsad-lean`.

    X   1, 0 or -1 as the first policy wins, ties or loses a comparison
    μ   the mean of X

Each of four hypotheses is rejected once the bets against it have multiplied by 2 / δ: μ ≤ 0, μ ≥ 0,
μ ≤ -slack and μ ≥ slack. Whatever μ is, a wrong verdict needs one of just two true hypotheses to be
rejected, so by Ville's inequality its chance is at most δ, whenever the test is stopped.
"""

import contextlib
import hashlib
import math
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar, TypeAlias, cast

import attrs

from prefrl import (
    Answer,
    Assessment,
    BaseWorld,
    Budget,
    ContinuousWorld,
    Floats,
    Network,
    Offer,
    Policy,
    Trajectory,
    World,
    limits,
    parameter,
    read_rule,
)
from prefrl.toolkit import random_policy
from prefrl_bsad.lean.bets import bet_on_edge, bet_within, new_prior

TABULAR_BATCH = 100  # so that a person can read a side's counts as percentages
CONTINUOUS_BATCH = 5  # these are slow to play, and shared seeds remove much of their noise
WATCHED_BATCH = 1  # anyone but a simulated rater must watch or read each continuous episode
PATIENCE = 20  # skips in a row after which the verdict stays open
DUELS_PER_NAT = 3.5  # for a clear winner and a rater who errs once in ten
SIDES = "first", "second"
Given: TypeAlias = Policy | Callable[..., Any] | str | None


@attrs.define
class Evidence:
    """What the answers show. Each pair of numbers is for the first policy and the second."""

    bar: float  # the log evidence that rejects a hypothesis
    slack: float  # twice the tolerance
    wins: list[float] = attrs.Factory(lambda: [0.0, 0.0])
    ties: float = 0.0
    ahead: list[float] = attrs.Factory(lambda: [0.0, 0.0])  # log evidence that it wins more
    level: list[float] = attrs.Factory(lambda: [0.0, 0.0])  # that it trails by less than the slack
    prior: Floats = attrs.Factory(new_prior)

    def count(self, answer: Answer) -> None:
        """Settle the bets on an answer that is no skip. They depend only on earlier answers."""
        # Equivalence is worth proving only between level policies, so its bet assumes that.
        half = (sum(self.wins) + 1) / 2
        on_level = bet_within(half, self.ties + 0.5, half, self.slack)
        x = (answer == Answer.FIRST) - (answer == Answer.SECOND)
        for side, gain in enumerate((x, -x)):
            on_edge = bet_on_edge(self.prior, self.wins[side], self.wins[1 - side], 0.0, 0.0)
            self.ahead[side] += math.log1p(on_edge * gain)
            if self.level[side] < self.bar:  # a rejected hypothesis stays rejected
                self.level[side] += math.log1p(on_level * (gain + self.slack))
        if x:
            self.wins[x < 0] += 1
        else:
            self.ties += 1

    @property
    def verdict(self) -> str:
        """One of first, second, equivalent and open."""
        if max(self.ahead) >= self.bar:
            return SIDES[self.ahead[1] > self.ahead[0]]
        return "equivalent" if min(self.level) >= self.bar else "open"


def _policy_or_path(given: Given | os.PathLike[str]) -> Given:
    return os.fspath(given) if isinstance(given, os.PathLike) else given


def _digest(given: Given) -> str:
    """Empty for a policy, which its spec tells apart, and for a path that `adopt` will refuse."""
    if given is None or isinstance(given, Policy):
        return ""
    if callable(given) or ".py:" in given:
        return read_rule(given).code
    with contextlib.suppress(OSError, RuntimeError):
        if (path := Path(given).expanduser()).is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


@attrs.frozen
class Duel:
    """Test whether one policy beats another, blind and with no reward model.

    It compares fresh batches of the two until one is shown to win more often, or neither to win
    more than 1/2 + `tolerance` of the time. The finding `verdict` is first, second, equivalent or
    open. `wins` counts the comparisons that each policy won, and `tied` the rest. It recommends
    `first` if that is the winner, and otherwise `second`, the baseline.
    """

    first: Given = attrs.field(
        default=None,
        converter=_policy_or_path,
        metadata={
            "help": "The challenger: a study, a policy's file or FILE.py:NAME. Unset, random."
        },
    )
    second: Given = attrs.field(
        default=None,
        converter=_policy_or_path,
        metadata={"help": "The baseline, in the same forms."},
    )
    delta: float = parameter(0.05, "The chance of a wrong verdict.", above=0, below=1)
    tolerance: float = parameter(
        0.15, "Equivalent means that neither wins over 1/2 + tolerance.", above=0, below=0.5
    )
    batch_size: int | None = parameter(
        None,
        f"Episodes a side. Unset, {TABULAR_BATCH}, and fewer in a continuous problem.",
        at_least=1,
        at_most=limits.BATCH_SIZE,
    )

    offers: ClassVar[frozenset[Offer]] = frozenset({Offer.TABULAR, Offer.CONTINUOUS, Offer.DUEL})
    default_budget: ClassVar[Budget] = Budget()

    def fingerprint(self) -> str:
        """What the files hold, so that a study does not take an edited policy for the old one."""
        return "".join(_digest(given) for given in (self.first, self.second))

    def learn(self, world: BaseWorld) -> None:
        policies = [_adopted(world, self.first, "first"), _adopted(world, self.second, "second")]
        size = self.batch_size or _usual_size(world)
        evidence = Evidence(math.log(2) - math.log(self.delta), 2.0 * self.tolerance)
        world.recommend(policies[1])
        if not world.continuous and _act_alike(cast(World, world), policies):
            world.note("The two policies take the same actions, so they are equivalent.")
            findings = {"verdict": "equivalent", "wins": [0, 0], "tied": 0}
            world.assess(lambda: Assessment(findings=findings))
            world.identified()
            return
        world.assess(lambda: self._assessment(evidence, size))
        world.expect_queries(math.ceil(DUELS_PER_NAT * evidence.bar))
        if world.continuing:
            world.note(
                "The policies take turns in one long run, each from where the other left off. To "
                "compare them from the start, give a horizon and no discount."
            )

        if world.continuous:
            answers = _paired_answers(cast(ContinuousWorld, world), policies, size)
        else:
            answers = _batched_answers(cast(World, world), policies, size)
        skips = 0
        for answer in answers:
            skips = skips + 1 if answer == Answer.SKIP else 0
            if skips == PATIENCE:
                world.warn(f"The oracle skipped {PATIENCE} questions in a row.")
                return
            if not skips:
                evidence.count(answer)
            if evidence.verdict != "open":
                world.recommend(policies[evidence.verdict != "first"])
                world.identified()
                return

    def _assessment(self, evidence: Evidence, size: int) -> Assessment:
        verdict, wins = evidence.verdict, [int(count) for count in evidence.wins]
        comparisons = f"comparisons of {size:,} episode{'s' * (size > 1)} a side"
        risk = f"The test gives a wrong verdict with probability at most {self.delta:g}."
        if verdict in SIDES:
            finding = f"The {verdict} policy wins more {comparisons} than it loses. {risk}"
        elif verdict == "equivalent":
            most = f"{100 * (0.5 + self.tolerance):g}%"
            finding = f"Neither policy wins more than {most} of {comparisons}. {risk}"
        else:
            finding = "There is no verdict yet, which does not show that the policies are level."
        score = f"First won {wins[0]:,}, second {wins[1]:,}, and {evidence.ties:,.0f} tied."
        findings = {"verdict": verdict, "wins": wins, "tied": int(evidence.ties)}
        return Assessment(findings=findings, notes=(finding, score))


def _usual_size(world: BaseWorld) -> int:
    if not world.continuous:
        return TABULAR_BATCH
    return WATCHED_BATCH if world.rater is None else CONTINUOUS_BATCH


def _adopted(world: BaseWorld, given: Given, side: str) -> Any:
    """The policy as the world plays it. One that is not given is drawn, to stand for chance."""
    if given is not None:
        return world.adopt(given)
    world.warn(f"No {side} policy was given, so one was drawn at random.")
    if not world.continuous:
        return random_policy(cast(World, world))
    spaces = cast(ContinuousWorld, world)
    choices = getattr(spaces.action_space, "n", None)
    shape = spaces.observation_space.shape[0], choices or spaces.action_space.shape[0]
    linear = Network().affine(world.rng.normal(size=shape))
    if choices:
        return linear.pick()
    return linear.clip(spaces.action_space.low, spaces.action_space.high)


def _act_alike(world: World, policies: list[Any]) -> bool:
    return bool((policies[0] == policies[1])[world.reachable].all())


def _batched_answers(world: World, policies: list[Any], size: int) -> Iterator[Answer]:
    """Answers about independent batches, until the run ends."""
    batches = world.new_batches(2).tolist()
    while True:
        # In a continuing problem the batch that is played second inherits a state.
        for side in world.rng.permutation(2):
            world.clear(batches[side])
            world.collect(batches[side], policies[side], size)
        if not world.running():
            return
        yield world.compare(*batches)


def _paired_answers(world: ContinuousWorld, policies: list[Any], size: int) -> Iterator[Answer]:
    """Answers about batches whose episodes share their seeds in pairs, until the run ends."""
    while True:
        sides: list[list[Trajectory]] = [[], []]
        for done in range(size):
            world.progress("Playing both policies", done, size)
            seed = world.episodes
            for side, policy in zip(sides, policies, strict=True):
                if not world.running():
                    return
                side.append(world.play(policy, seed))
        if not world.running():  # the cap on steps may have cut the last episode short
            return
        yield world.ask(*sides)
