"""Keeps a running learner in step with the journal, and replays it from its seed if need be."""

from __future__ import annotations

from typing import TYPE_CHECKING

from prefrl.errors import InputError
from prefrl.experiments.composition import Composition, Settings
from prefrl.interview.journal import Entry, Header, Journal
from prefrl.interview.restoring import restore
from prefrl.registry.describing import name_of

if TYPE_CHECKING:
    from prefrl.interview.replay import Replay


class Follower:
    """`composition` is the mix to run. It goes on record once the answers replay under it."""

    def __init__(self, composition: Composition, recorded: Settings) -> None:
        self.composition = composition
        self._recorded = recorded
        self._replay: Replay | None = None

    def catch_up(self, journal: Journal) -> Replay:
        """Give the learner every answer, then commit its result and its next question."""
        header = journal.header()
        if header.configuration.settings != self._recorded:  # another process has changed them
            self.stop()
            self.composition, self._recorded = restore(journal), header.configuration.settings
        try:
            if not self._in_step(journal):
                self._restart(journal, header)
            elif self._replay and self._replay.answered == journal.answered():
                return self._replay
            if misfit := self._feed(journal):
                self._carry_over(journal, header, misfit)
            return self._record(journal)
        except BaseException:
            self.stop(journal)
            raise

    def stop(self, journal: Journal | None = None) -> None:
        """End the run. Given the journal, commit its result, unless that would be out of date."""
        in_step = journal is not None and self._in_step(journal)
        replay, self._replay = self._replay, None
        result = replay.stop() if replay else None
        on_record = self.composition.settings == self._recorded
        if journal and in_step and on_record and result and result.queries == journal.answered():
            journal.save(result)

    def _in_step(self, journal: Journal) -> bool:
        """No answer that the learner has heard was undone."""
        if self._replay is None or self._replay.carried != journal.header().carried:
            return False
        last = self._replay.last
        return last is None or last in list(journal.entries(last.number))[:1]

    def _restart(self, journal: Journal, header: Header) -> None:
        from prefrl.interview.replay import Replay

        self.stop()
        carried = list(journal.entries())[: header.carried]
        self._replay = Replay(self.composition, header.seed, carried)
        self._replay.advance()

    def _feed(self, journal: Journal) -> Entry | None:
        """Pass on the new answers. Returns the first whose question the learner does not ask."""
        replay = self._replay
        assert replay is not None
        for entry in list(journal.entries(replay.answered + 1)):
            if entry.answer is not None:
                if entry.sides != replay.sides:
                    return entry
                replay.advance(entry)
        return None

    def _carry_over(self, journal: Journal, header: Header, misfit: Entry) -> None:
        learner, budget = self.composition.learner, self._recorded.max_queries
        if not getattr(learner, "takes_comparisons", False):
            cause = "The study may come from another release or another machine."
            if self.composition.settings.max_queries != budget:
                cause = "Its questions may depend on its budget: try again without --queries."
            raise InputError(
                f"{name_of(learner)} no longer asks the stored question {misfit.number}, and it "
                f"can use only answers to its own questions, so it cannot go on. {cause} The "
                "study is left as it is, and `prefrl export --what answers` lists its answers."
            )
        answered = journal.answered()
        self._restart(journal, header._replace(carried=answered))
        journal.carry(answered)

    def _record(self, journal: Journal) -> Replay:
        replay = self._replay
        assert replay is not None
        result = replay.result()
        if self.composition.settings != self._recorded:
            journal.switch(self.composition)
            self._recorded = self.composition.settings
        journal.pose(replay.sides, result)
        return replay
