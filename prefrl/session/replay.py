"""Keeps a running learner in step with the journal, and replays it from its seed if need be."""

from __future__ import annotations

from typing import TYPE_CHECKING

import attrs

from prefrl.base.errors import InputError
from prefrl.data.declarations import Offer
from prefrl.data.feedback import Feedback
from prefrl.data.routes import Routes, merged
from prefrl.models.settings import Settings
from prefrl.registry.abilities import offers
from prefrl.registry.describing import name_of
from prefrl.runs.composition import Composition
from prefrl.runs.identity import register
from prefrl.session.resuming import restore
from prefrl.storage.journal import Header, Journal

if TYPE_CHECKING:
    from prefrl.session.learner_thread import LearnerThread


class Replay:
    """`composition` is the mix to run. It goes on record once the answers replay under it."""

    def __init__(self, composition: Composition, recorded: Settings) -> None:
        self.composition = composition
        self._recorded = recorded
        self._thread: LearnerThread | None = None

    def catch_up(self, journal: Journal) -> LearnerThread:
        """Give the learner every answer, then commit its result and its next question."""
        header = journal.header()
        if header.configuration.settings != self._recorded:  # another process has changed them
            self.stop()
            self.composition, self._recorded = restore(journal), header.configuration.settings
        try:
            if not self._in_step(journal):
                self._restart(journal, header, carry=self.carries)
            elif self._thread and self._thread.answered == journal.answered():
                return self._thread
            if misfit := self._feed(journal):
                self._carry_over(journal, header, misfit)
            return self._record(journal)
        except BaseException:
            self.stop(journal)
            raise

    @property
    def carries(self) -> bool:
        """A continuous study goes on from its answers as data, since a replay would take long."""
        mix = self.composition
        return not mix.problem.state_space.finite and Offer.EARLIER_ANSWERS in offers(mix.learner)

    @property
    def progress(self) -> tuple[str, float, float] | None:
        """What the learner says that it is doing."""
        return replay.progress if (replay := self._thread) else None

    def is_idle(self, journal: Journal) -> bool:
        """No learner is at work on the answers that stand, and the mix is the one on record."""
        on_record = self.composition.settings == journal.header().configuration.settings
        return on_record and not self._in_step(journal)

    def stop(self, journal: Journal | None = None) -> None:
        """End the run. Given the journal, commit its result, unless that would be out of date."""
        in_step = journal is not None and self._in_step(journal)
        replay, self._thread = self._thread, None
        result = replay.stop() if replay else None
        on_record = self.composition.settings == self._recorded
        if journal and in_step and on_record and result and result.queries == journal.answered():
            journal.save(result)

    def _in_step(self, journal: Journal) -> bool:
        """No answer that the learner has heard was undone."""
        if self._thread is None or self._thread.carried != journal.header().carried:
            return False
        last = self._thread.last
        return last is None or journal.stands(last)

    def _restart(self, journal: Journal, header: Header, carry: bool) -> None:
        """Begin the run again. To `carry` is to give it all the answers so far as data."""
        from prefrl.session.learner_thread import LearnerThread

        self.stop()
        count = journal.answered() if carry else header.carried
        last = journal.result() if carry and count else None
        carried, start = journal.answers()[:count], last.policy if last else None
        self._thread = LearnerThread(self.composition, header.seed, carried, start)
        self._thread.advance()
        if count != header.carried:
            journal.update(carried=count)

    def _feed(self, journal: Journal) -> Feedback | None:
        """Pass on the new answers. Returns the first whose question the learner does not ask."""
        replay = self._thread
        assert replay is not None
        for feedback in journal.answers(replay.answered + 1):
            if not _same(feedback.sides, replay.sides):
                return feedback
            replay.advance(feedback)
        return None

    def _carry_over(self, journal: Journal, header: Header, misfit: Feedback) -> None:
        learner, budget = self.composition.learner, self._recorded.max_queries
        if Offer.EARLIER_ANSWERS not in offers(learner):
            cause = "The study may come from another release or another machine."
            if self.composition.settings.max_queries != budget:
                cause = "Its questions may depend on its budget: try again without --queries."
            raise InputError(
                f"{name_of(learner)} no longer asks the stored question {misfit.number}, and it "
                f"can use only answers to its own questions, so it cannot go on. {cause} The "
                "study is left as it is, and `prefrl export --what answers` lists its answers."
            )
        self._restart(journal, header, carry=True)

    def _record(self, journal: Journal) -> LearnerThread:
        replay = self._thread
        assert replay is not None
        result = replay.result()
        if self.composition.settings != self._recorded:
            journal.switch(register(journal.store, self.composition))
            journal.remark(self.composition.notes, self.composition.warnings)
            self._recorded = self.composition.settings
        posed = journal.question()  # which stays if it can, so that its id stays good
        journal.pose(
            posed.sides if posed and _same(posed.sides, replay.sides) else replay.sides, result
        )
        return replay


def _same(stored: tuple[Routes, ...], asked: tuple[Routes, Routes] | None) -> bool:
    """Format 1 kept no amounts, and took an episode that was truncated for terminated."""
    if stored == asked or asked is None:
        return stored == asked

    def bare(side: Routes) -> Routes:
        return merged(attrs.evolve(r, amounts=(), terminated=False, truncated=False) for r in side)

    return all(bare(then) == bare(now) for then, now in zip(stored, asked, strict=True))
