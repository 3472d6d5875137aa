"""The loop of `active`: plan, play, ask, infer. It knows nothing of tables or observations.

A kind of problem supplies three parts: features with the families of their prior, a `Source` of
sides for a question, and a `Planner`. Nothing that shapes a question reads the cap on queries.
"""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeAlias

import numpy as np

from prefrl import Answer, Assessment, BaseWorld, Feedback, Floats, Singles
from prefrl.toolkit import FeatureMap
from prefrl_active.belief import CREDENCE, Belief
from prefrl_active.candidates import Segments
from prefrl_active.diagnostics import with_diagnostics
from prefrl_active.prior import Family
from prefrl_active.query_selection import QuerySelector

MOST_QUESTIONS = 1000  # each takes longer than the last, and teaches less
MOST_EARLIER = 2000  # earlier answers that are used, for the same reason
FAR = 4  # a bound so many times the tolerance is not worked out again after the next answer
PATIENCE = 100  # ties and skips in a row

Source: TypeAlias = Callable[[], Sequence[Segments]]  # further sides, after each `Planner.rivals`


class Planner(Protocol):
    """Rewards in, policies out. It also keeps `world.recommend` up to date."""

    def rivals(self, belief: Belief, optimistic_reward: Singles | None) -> Floats | Singles:
        """(1 + P, size): the mean features of the best guess, then of policies that may beat it.

        It is called before each question. `optimistic_reward` is a reward (size,) for places that
        may hold an overlooked prize, if the question is to be about one.
        """

    def settle(self, belief: Belief) -> None:
        """Recommend a policy for good. It may play, though no question is left."""

    def assess(self, belief: Belief) -> Assessment:
        """How sure the recommendation is. It must change nothing, and draw nothing."""


class ActiveLoop:
    """One run. `belief` has taken in any earlier answers by the time that `run` begins.

    `appeal` may say how welcome each pair of sides is (N, N), from 0 to 1. With `batches`, a
    question may be about several sides at once.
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
    ) -> None:
        self._world, self._source, self._planner = world, source, planner
        self._tolerance, self._far = tolerance, False
        self.belief = Belief(features, families, world.rng)
        self._selector = QuerySelector(self.belief, world.rng, appeal, batches)
        self._recall(world.earlier_comparisons())
        world.believe(self.belief.model)
        world.assess(lambda: with_diagnostics(planner.assess(self.belief), self.belief))

    def run(self) -> None:
        world, undecided, enough = self._world, 0, False
        while undecided < PATIENCE and world.queries < MOST_QUESTIONS:
            within = self._within_tolerance()
            enough = within and self.belief.chance < 1 - CREDENCE
            # Further episodes may turn up a side that the first ones missed.
            sides = not enough and (self._choose(within) or self._choose() or self._choose())
            if not sides or not world.running():
                break
            answer = world.ask(*sides)
            self._selector.hear(Feedback(*sides, answer, world.answered_by))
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
            self._selector.hear(comparison)
        if used:
            self.belief.refresh(self.belief.shown)

    def _within_tolerance(self) -> bool:
        if self._tolerance is None or not self.belief.heard or self._far:
            self._far = False
            return False
        bound = self._planner.assess(self.belief).loss_bound
        self._far = bound is not None and bound > FAR * self._tolerance
        return bound is not None and bound <= self._tolerance

    def _choose(self, check: bool = False) -> tuple[Segments, Segments] | None:
        if not self._world.running():
            return None
        prizes = self._selector.overlooked()
        optimistic_reward = (
            None if prizes is None else np.asarray(self.belief.basis @ prizes, np.float32)
        )
        rivals = self._planner.rivals(self.belief, optimistic_reward)
        return self._selector.question(self._source(), rivals, prizes, check)
