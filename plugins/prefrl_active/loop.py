"""The loop of `active`: plan, play, ask, infer. It knows nothing of tables or observations.

A kind of problem supplies three parts: features with the families of their prior, a `Source` of
sides for a question, and a `Planner`. Nothing that shapes a question reads the cap on queries.
"""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeAlias

import numpy as np

from prefrl import Answer, Assessment, BaseWorld, Feedback, Floats, Singles
from prefrl.toolkit import FeatureMap
from prefrl_active.belief import Belief
from prefrl_active.diagnostics import with_diagnostics
from prefrl_active.history import Segments
from prefrl_active.outcomes import stated_worths
from prefrl_active.prior import Family
from prefrl_active.query_selection import FOCUS, QuerySelector

MOST_QUESTIONS = 1000  # each takes longer than the last, and teaches less
MOST_EARLIER = 2000  # earlier answers that are used, for the same reason
FAR = 4  # a bound so many times the tolerance is not worked out again after the next answer
PATIENCE = 100  # ties and skips in a row
SURVEY, PROMISING = 4, 0.02  # one round in so many also plays for a prize, if one is so likely

Source: TypeAlias = Callable[[], Sequence[Segments]]  # further sides, after each `Planner.rivals`


class Planner(Protocol):
    """Rewards in, policies out. It also keeps `world.recommend` up to date."""

    def rivals(self, belief: Belief, optimistic_reward: Singles | None) -> Floats | Singles:
        """(1 + P, size): the mean features of the best guess, then of policies that may beat it.

        It is called before each question. `optimistic_reward` is a reward (size,) for places that
        may hold an overlooked prize, if one rival is to go there.
        """

    def settle(self, belief: Belief) -> None:
        """Recommend a policy for good. It may play, though no question is left."""

    def assess(self, belief: Belief) -> Assessment:
        """How sure the recommendation is. It must change nothing, and draw nothing."""


class ActiveLoop:
    """One run. `belief` has taken in any earlier answers by the time that `run` begins.

    `appeal` may say how welcome each pair of sides is (N, N), from 0 to 1. With `batches`, a
    question may be about several sides at once. `focus` has what the person wants asked about: the
    outcomes in it are dealt with here, and any states by the planner's rivals.
    """

    def __init__(
        self,
        world: BaseWorld,
        features: FeatureMap,
        families: Sequence[Family],
        source: Source,
        planner: Planner,
        tolerance: float | None = None,
        appeal: Callable[[Sequence[Segments]], Floats] | None = None,
        batches: bool = False,
        focus: Sequence[str | int] = (),
    ) -> None:
        self._world, self._source, self._planner = world, source, planner
        self._tolerance, self._far = tolerance, False
        self.belief = Belief(features, families, world.rng)
        self._selector = QuerySelector(self.belief, world.rng, appeal, batches)
        self._focus, earlier = focus, world.earlier_comparisons()
        self._recall([feedback for feedback in earlier if not feedback.worth])
        worths = stated_worths(earlier)
        world.believe(self.belief.model)
        world.assess(lambda: with_diagnostics(planner.assess(self.belief), self.belief, worths))

    def run(self) -> None:
        world, undecided, enough = self._world, 0, False
        while undecided < PATIENCE and world.queries < MOST_QUESTIONS:
            within = self._within_tolerance()
            enough = within and self.belief.trusted
            # Further episodes may turn up a side that the first ones missed.
            sides = not enough and (self._choose(within) or self._choose() or self._choose())
            if not sides or not world.running():
                break
            answer = world.ask(*sides)
            self._selector.hear(Feedback(*sides, answer, world.answered_by), live=True)
            if answer != Answer.SKIP:
                self.belief.refresh(self._selector.candidates.counts)
            undecided = 0 if answer < Answer.TIE else undecided + 1

        if enough:
            world.identified()
        elif world.running():
            if world.queries >= MOST_QUESTIONS:
                world.note(f"active asks at most {MOST_QUESTIONS:,} questions.")
            elif undecided >= PATIENCE:
                world.note(f"active stopped after {PATIENCE} ties or skips in a row.")
            elif world.budget.steps is None and world.budget.episodes is None:
                world.note("active found nothing more to ask.")
            else:
                world.note("active found nothing more to ask in the play that the caps allow.")
        with world.practice():
            self._planner.settle(self.belief)

    def _recall(self, earlier: Sequence[Feedback]) -> None:
        world, used = self._world, earlier[-MOST_EARLIER:]
        if len(used) < len(earlier):
            world.note(f"active used the last {len(used):,} of {len(earlier):,} earlier answers.")
        for done, comparison in enumerate(used):
            world.progress("Reading earlier answers", done, len(used))
            self._selector.hear(comparison, live=False)
        if used:
            self.belief.refresh(self.belief.shown)

    def _within_tolerance(self) -> bool:
        if self._tolerance is None or not self.belief.heard or self._far:
            self._far = False
            return False
        bound = self._planner.assess(self.belief).loss_bound
        self._far = bound is not None and bound > FAR * self._tolerance
        return bound is not None and bound <= self._tolerance

    def _choose(self, settled: bool = False) -> tuple[Segments, Segments] | None:
        """The next question. Once the policy is `settled`, only an oversight is at stake."""
        world, belief, optimistic_reward = self._world, self.belief, None
        if not world.running():
            return None
        if belief.history.turns % SURVEY == SURVEY - 1:
            prizes = self._selector.overlooked()
            if prizes.sum() > PROMISING:
                optimistic_reward = np.asarray(belief.basis @ prizes, np.float32)
        rivals = self._planner.rivals(belief, optimistic_reward)
        if trade_offs := self._trade_offs():
            rivals = np.array([0 * rivals[0], *trade_offs])
        stake = FOCUS if self._focus else 1e-4 if settled else None
        return self._selector.question(self._source(), rivals, stake)

    def _trade_offs(self) -> list[Floats]:
        """For each outcome in focus, an exchange of it for the others that now seems fair."""
        features, found = self.belief.features, []
        for k, name in enumerate(features.labels.outcomes):
            if name in self._focus:
                weights = self.belief.reward[features.blocks["outcomes"]]
                other, exchange = 0 if k else len(weights) - 1, np.zeros(features.size)
                exchange[features.blocks["outcomes"]][[k, other]] = weights[other], -weights[k]
                found.append(exchange / (self.belief.returns(exchange[None]).std() + 1e-30))
        return found
