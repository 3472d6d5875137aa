"""Keeps a running learner in step with the journal.

A learner starts from its seed. It is given the first `carried` answers as data, and must then ask
the stored questions again, one by one. Answers are carried only where a replay fails or takes long.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import attrs

from prefrl.base.errors import InputError, Pause, PrefrlError
from prefrl.data.declarations import Offer
from prefrl.data.feedback import Feedback
from prefrl.data.routes import Routes, merged
from prefrl.models.result import Result
from prefrl.registry.abilities import offers
from prefrl.registry.describing import name_of
from prefrl.runs.composition import Composition
from prefrl.runs.identity import register
from prefrl.session.resuming import restore
from prefrl.storage.journal import Journal

if TYPE_CHECKING:
    from prefrl.session.learner_thread import LearnerThread


class Replay:
    """Runs the mix on record, or another, which goes on record once the answers fit it."""

    def __init__(self, journal: Journal) -> None:
        self.recorded = journal.header().configuration.settings
        self.chosen: Composition | None = None
        self.learner: LearnerThread | None = None
        self.interrupted = False

    def choose(self, mix: Composition) -> None:
        """Run this mix from now on."""
        self.stop()
        self.chosen = mix

    def revise(self, journal: Journal, mix: Composition) -> None:
        """Catch up under this mix. If that fails, the one before it stays."""
        before = self.mix(journal)
        self.choose(mix)
        try:
            self.catch_up(journal)
        except PrefrlError:
            self.choose(before)
            raise

    def mix(self, journal: Journal) -> Composition:
        """The mix to run. It is the one on record if another process has changed that."""
        settings = journal.header().configuration.settings
        if self.chosen is None or settings != self.recorded:
            self.choose(restore(journal))
            self.recorded = settings
        assert self.chosen is not None
        return self.chosen

    def carries(self, journal: Journal) -> bool:
        """A continuous study goes on from its answers as data, since a replay would take long."""
        mix = self.mix(journal)
        return not mix.problem.state_space.finite and Offer.EARLIER_ANSWERS in offers(mix.learner)

    def is_settled(self, journal: Journal) -> bool:
        """The file holds all that there is to say, and no learner is at work on it."""
        settings = journal.header().configuration.settings
        wanted = self.chosen.settings if self.chosen else settings
        on_record = attrs.evolve(wanted, oracle=settings.oracle) == settings
        return on_record and not self._in_step(journal) and journal.is_current()

    def catch_up(self, journal: Journal) -> Result:
        """Give the learner every answer, then commit its result and its next question."""
        if self.interrupted and journal.result():
            raise Pause
        self.mix(journal)
        try:
            learner = self.learner
            if learner is None or not self._in_step(journal):
                learner = self._restart(journal, carry=self.carries(journal))
            elif learner.answered == journal.answered():
                return learner.result()
            for feedback in journal.answers(learner.answered + 1):
                if not _same(feedback.sides, learner.sides):
                    self._require_carrying(journal, feedback.number)
                    learner = self._restart(journal, carry=True)
                    break
                self._advance(learner, feedback)
            return self._record(journal, learner)
        except BaseException:
            self.stop(journal)
            raise

    def stop(self, journal: Journal | None = None) -> None:
        """End the run. Given the journal, commit its result, unless that would be out of date."""
        in_step = journal is not None and self._in_step(journal)
        learner, self.learner = self.learner, None
        result = learner.stop() if learner else None
        on_record = self.chosen is not None and self.chosen.settings == self.recorded
        if journal and in_step and on_record and result and result.queries == journal.answered():
            journal.save(result)

    def _in_step(self, journal: Journal) -> bool:
        """There is a learner, and no answer that it has heard was undone."""
        if self.learner is None or self.learner.carried != journal.header().carried:
            return False
        return self.learner.last is None or journal.stands(self.learner.last)

    def _restart(self, journal: Journal, carry: bool) -> LearnerThread:
        from prefrl.session.learner_thread import LearnerThread

        self.stop()
        header = journal.header()
        count = journal.answered() if carry else header.carried
        last = journal.result() if carry and count else None
        carried, start = journal.answers()[:count], last.policy if last else None
        self.learner = LearnerThread(self.mix(journal), header.seed, carried, start)
        self._advance(self.learner)
        if count != header.carried:
            journal.update(carried=count)
        return self.learner

    def _advance(self, learner: LearnerThread, feedback: Feedback | None = None) -> None:
        if self.interrupted:  # before there was a learner to pause
            learner.pause()
        learner.advance(feedback)
        if self.interrupted:
            raise Pause

    def _require_carrying(self, journal: Journal, misfit: int | None) -> None:
        mix = self.mix(journal)
        if Offer.EARLIER_ANSWERS not in offers(mix.learner):
            cause = "The study may come from another release or another machine."
            if mix.settings.max_queries != self.recorded.max_queries:
                cause = "Its questions may depend on its budget: try again without --queries."
            raise InputError(
                f"{name_of(mix.learner)} no longer asks the stored question {misfit}, and it "
                f"can use only answers to its own questions, so it cannot go on. {cause} The "
                "study is left as it is, and `prefrl export --what answers` lists its answers."
            )

    def _record(self, journal: Journal, learner: LearnerThread) -> Result:
        mix, result = self.mix(journal), learner.result()
        posed = journal.question()  # which stays if it can, so that its id stays good
        with journal.store.writing():
            if mix.settings != self.recorded:
                journal.switch(register(journal.store, mix))
                journal.keep_inputs(mix.earlier, mix.notes, mix.warnings)
            if posed is None or not _same(posed.sides, learner.sides):
                journal.pose(learner.sides, result.loss_bound)
            journal.save(result)
        self.recorded = mix.settings
        return result


def _same(stored: tuple[Routes, ...], asked: tuple[Routes, Routes] | None) -> bool:
    """Format 1 kept no amounts, and took an episode that was truncated for terminated."""
    if stored == asked or asked is None:
        return stored == asked

    def bare(side: Routes) -> Routes:
        return merged(attrs.evolve(r, amounts=(), terminated=False, truncated=False) for r in side)

    return all(bare(then) == bare(now) for then, now in zip(stored, asked, strict=True))
