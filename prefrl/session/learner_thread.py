"""Turns a run inside out, so that its caller takes questions and gives answers.

A learner calls its oracle from deep inside compiled code. So it runs on a thread of its own,
which stands still at each question, unless it has asked to train `meanwhile`.
"""

import contextlib
import functools
import queue
import threading
from collections.abc import Callable, Sequence

import attrs
from numpy.random import Generator
from threadpoolctl import ThreadpoolController

from prefrl.base.errors import Pause
from prefrl.data.declarations import Assessment
from prefrl.data.feedback import Feedback
from prefrl.data.routes import Routes
from prefrl.data.trajectories import Answer, Batch
from prefrl.engine.compiler import learning_clock
from prefrl.inference.side_bias import Picks
from prefrl.models.policy import Policy
from prefrl.models.result import Result
from prefrl.runs.composition import Composition
from prefrl.runs.run import Run
from prefrl.views.question import shown

# A run holds BLAS to one thread until it ends. Limiting it around each turn as well gives the
# caller's own code its threads back in between.
_thread_pools = functools.cache(ThreadpoolController)


class LearnerThread:
    """A run from its seed, which is given the `carried` answers as data.

    After each `advance`, `sides` is the open question, or None if the run has ended.
    """

    def __init__(
        self,
        composition: Composition,
        seed: int,
        carried: Sequence[Feedback],
        start: Policy | None = None,
    ) -> None:
        self.sides: tuple[Routes, Routes] | None = None
        self.last = carried[-1] if carried else None  # the latest answer that the learner has
        self.carried = len(carried)
        self._earlier = carried
        self.meanwhile: Callable[[], object] | None = None  # the learner's work during a question
        self._picks = Picks()
        self._picks.add(carried)
        self._budget = budget = composition.settings.max_queries
        left = None if budget is None else budget - self.carried
        settings = attrs.evolve(composition.settings, max_queries=left)
        mix = attrs.evolve(composition, oracle=self, settings=settings, rater=None)
        stated = settings.reward not in (None, "additive")  # which is what no --reward gives
        self._run = Run(mix, seed, earlier=self._earlier, graded=stated, start=start)
        self._answers: queue.SimpleQueue[Answer | None] = queue.SimpleQueue()
        self._turns: queue.SimpleQueue[tuple[Routes, Routes] | None] = queue.SimpleQueue()
        self._ended: Result | None = None
        self._error: BaseException | None = None
        self._so_far: Result | None = None  # at the open question
        self._worked = 0.0  # seconds, without those spent waiting for answers
        self._thread = threading.Thread(target=self._learn, name="prefrl learner", daemon=True)

    @property
    def answered(self) -> int:
        """How many answers the learner has."""
        return (self.last.number or 0) if self.last else 0

    @property
    def answered_by(self) -> str | None:
        """Who gave the latest answer."""
        return self.last.rater if self.last else None

    @property
    def progress(self) -> tuple[str, float, float] | None:
        """What the learner says that it is doing. Any thread may read it."""
        return self._run.outputs.progress

    @property
    def estimate(self) -> int | None:
        """The learner's estimate of the study's questions."""
        expected = self._run.outputs.expected_queries
        return None if expected is None else expected + self.carried

    def advance(self, entry: Feedback | None = None) -> None:
        """Start the run or, given an entry, answer with it. Then wait for the next question."""
        self._so_far, began = None, learning_clock()
        with _thread_pools().limit(limits=1):
            if entry is None:
                self._thread.start()
            else:
                self.last = entry
                self._picks.add([entry])
                self._answers.put(entry.answer)
            self.sides = self._next_turn()
        self._worked += learning_clock() - began
        if self._error:
            raise self._error

    def _next_turn(self) -> tuple[Routes, Routes] | None:
        """An endless wait would never hear a Ctrl-C that came just before it began."""
        while True:
            with contextlib.suppress(queue.Empty):
                return self._turns.get(timeout=0.2)

    def result(self) -> Result:
        """The result of the ended run, or else the result so far."""
        if self._so_far is None:
            with _thread_pools().limit(limits=1):
                self._so_far = self._ended or self._run.so_far()
        return self._whole(self._so_far)

    def _whole(self, result: Result) -> Result:
        """The run's result with the carried answers."""
        answers = [comparison.answer for comparison in self._earlier]
        note = f"The learner began again midway, with the first {self.carried:,} answers as data."
        return attrs.evolve(
            result,
            queries=result.queries + self.carried,
            ties=result.ties + answers.count(Answer.TIE),
            skips=result.skips + answers.count(Answer.SKIP),
            max_queries=self._budget,
            answers=(),  # the journal has them
            seconds=self._worked,
            notes=(*result.notes, note) if self.carried else result.notes,
        )

    def pause(self) -> None:
        """Cut the learner's work short. Any thread may call it."""
        self._run.pause()

    def stop(self) -> Result | None:
        """Pause the run for good. Returns its result, as the person last saw it if they have."""
        with _thread_pools().limit(limits=1):
            self.pause()
            self._answers.put(None)
            if self._thread.is_alive() and self._thread is not threading.current_thread():
                self._thread.join()
        return self.result() if self._ended else None

    def _learn(self) -> None:
        try:
            self._ended = self._run.execute()
        except BaseException as error:
            self._error = error
        self._turns.put(None)

    def assess(self) -> Assessment:
        """What the run's oracle has to say of the answers."""
        return self._picks.assess()

    def compare(self, first: Batch, second: Batch, rng: Generator) -> Answer:
        """The run's oracle, on the learner's thread."""
        work, self.meanwhile = self.meanwhile, None
        if work:  # which moves the counters, so the result is taken first
            self._so_far = self._run.so_far()
        self._turns.put((shown(first), shown(second)))
        if work:
            work()
        if (answer := self._answers.get()) is None:
            raise Pause
        return answer
