"""The side of any world that a learner never sees: counters, caps, the oracle, and true rewards."""

import math
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import attrs
import numpy as np

import prefrl.limits as limits
from prefrl.base.arrays import Floats
from prefrl.base.errors import ContractError, Pause, Stopped
from prefrl.data.declarations import Budget, Stop
from prefrl.data.feedback import Feedback
from prefrl.data.rater import Rater
from prefrl.data.trajectories import Answer, Batch, Trajectory
from prefrl.engine.core import Core
from prefrl.models.reward_model import Known
from prefrl.problems.base import Problem
from prefrl.protocols.parts import NumericOracle, PreferenceOracle, SimulatedOracle

Reply = TypeVar("Reply")


class Tally(NamedTuple):
    """What a run has done so far. `wrong` counts the `decisive` answers for the worse side."""

    episodes: int
    steps: int
    queries: int
    ties: int
    skips: int
    decisive: int
    wrong: int
    terminations: int


class BaseHost:
    """An exception cannot pass through compiled frames without leaking their arrays. So a call to
    a component keeps it in `failure`, with the kind of component, and halts the run."""

    def __init__(
        self,
        problem: Problem,
        oracle: PreferenceOracle | NumericOracle | None,
        budget: Budget,
        seed: int,
    ) -> None:
        self.problem, self.budget = problem, budget
        self.core = core = Core()
        self.failure: tuple[str, BaseException] | None = None
        self.paused = self.asking = False
        self.pause_reason = ""
        self.rater: Rater | None = None
        self.on_tick: Callable[[], None] = lambda: None
        self.oracle: Any = oracle
        self.asked: list[Feedback] = []
        self._hidden = weakref.WeakKeyDictionary[Trajectory, Floats]()

        core.horizon = problem.horizon
        core.discount = problem.discount or problem.step_discount or 1.0
        core.max_episodes, core.max_queries, self.max_steps = (
            limits.BUDGET if cap is None else cap for cap in attrs.astuple(budget)
        )
        core.last_start = self.max_steps - 1
        core.tick_episodes = core.tick_queries = limits.BUDGET
        core.numbers = isinstance(oracle, NumericOracle)
        core.can_compare = oracle is not None and not core.numbers
        *children, compiled = np.random.SeedSequence(seed).spawn(4)
        self.environment_rng, self._oracle_rng, self.learner_rng = map(
            np.random.default_rng, children
        )
        streams = compiled.generate_state(3, np.uint64).tolist()
        core.environment_stream, core.oracle_stream, core.learner_stream = streams
        if isinstance(oracle, SimulatedOracle):
            self.rater = self.attempt("oracle", oracle.rater)

    # What a run reads and sets

    def tally(self) -> Tally:
        """The counters."""
        return Tally(*(getattr(self.core, name) for name in Tally._fields))

    def regret(self) -> float | None:
        """The regret so far, where that is known."""
        return None

    def known(self) -> Known | None:
        """The mean outcomes of each transition, where there are finitely many."""
        return None

    def play(self, policy: Any) -> Trajectory:
        """One whole episode, with its true rewards."""
        raise NotImplementedError

    def between_episodes(self) -> bool:
        """No episode would be disturbed if the simulator were reset."""
        return not (self.core.live or self.core.continuing)

    def stop(self) -> Stop:
        """Why the run is over, if its learner has not said."""
        core = self.core
        if self.paused:
            return Stop.PAUSED
        if core.queries >= core.max_queries:
            return Stop.QUERIES
        if core.steps > core.last_start:
            return Stop.STEPS
        return Stop.EPISODES if core.episodes >= core.max_episodes else Stop.FINISHED

    def tick_at(self, episodes: int, queries: int) -> None:
        """Call `on_tick` once either count is reached."""
        self.core.tick_episodes, self.core.tick_queries = episodes, queries

    def pause(self) -> None:
        """End the run at the learner's next `running()`."""
        self.paused = self.core.halted = True

    # Calls to components

    def attempt(self, kind: str, call: Callable[..., Reply], *arguments: Any) -> Reply | None:
        """What a `kind` of component replies. If it raises, the run halts, and this gives None."""
        try:
            return call(*arguments)
        except BaseException as error:
            self.halt(kind, error)
            return None

    def halt(self, kind: str, error: BaseException) -> None:
        """End the run over what a `kind` of component raised."""
        self.core.halted, self.asking = True, False
        if isinstance(error, Pause | KeyboardInterrupt):
            self.paused, self.pause_reason = True, str(error)
        elif not isinstance(error, Stopped):
            self.failure = self.failure or (kind, error)

    def tick(self) -> None:
        """Now and then, let the run record its curve and show progress."""
        core = self.core
        if core.episodes >= core.tick_episodes or core.queries >= core.tick_queries:
            self.attempt("learner", self.on_tick)

    def consult(self, first: Batch, second: Batch) -> Answer:
        """The oracle's answer to sides that have been shuffled."""
        self.asking = True
        answer = self.oracle.compare(first, second, self._oracle_rng)
        self.asking = False
        if not isinstance(answer, Answer):
            raise ContractError(f"compare() returned {answer!r}, not a prefrl.Answer")
        return answer

    # Trajectories as objects

    def hide(self, true: Trajectory) -> Trajectory:
        """A trajectory for the learner, whose rewards are kept back for as long as it lives."""
        shown = attrs.evolve(true, rewards=np.zeros(len(true)))
        self._hidden[shown] = true.rewards
        return shown

    def reveal(self, shown: Trajectory) -> Trajectory:
        """The inverse of `hide`."""
        if not isinstance(shown, Trajectory) or shown not in self._hidden:
            raise ContractError("it used a trajectory that did not come from this world")
        return attrs.evolve(shown, rewards=self._hidden[shown])

    def score(self, true: Trajectory, myopia: float = 1.0) -> float:
        """The trajectory reward, as a rater of this `myopia` sees it. NaN if there is none."""
        problem, steps = self.problem, np.arange(len(true))
        if problem.reward is None:
            return math.nan
        if myopia != 1:  # an episode fades from the horizon back, and a clip from its own end
            end = problem.horizon - true.start if true.terminated or true.truncated else len(true)
            true = attrs.evolve(true, rewards=true.rewards * myopia ** (end - 1.0 - steps))
        if problem.step_discount is not None:
            return float(true.rewards @ problem.step_discount**steps)
        if not math.isfinite(score := float(problem.reward.score(true))):
            raise ContractError(f"a trajectory scored {score}, but scores must be finite")
        return score

    def _batch(self, side: Sequence[Trajectory]) -> tuple[Batch, float]:
        """A side as the oracle gets it, and its true mean score."""
        scores = np.array([self.score(t) for t in side])
        myopia = self.rater.myopia if self.rater else 1.0
        seen = scores if myopia == 1 else np.array([self.score(t, myopia) for t in side])
        batch = Batch(side, seen, None, self.problem.labels, self.core.discount)
        return batch, float(scores.mean())

    def ask(self, first: Sequence[Trajectory], second: Sequence[Trajectory]) -> Answer:
        """What `batches.compare` does for handles, for trajectories."""
        core = self.core
        if not len(first) or not len(second):
            raise ContractError("it compared an empty batch")
        if not core.can_compare:
            raise ContractError("it asked for a comparison, but declares that it takes numbers")
        if core.queries >= core.max_queries:
            raise Stopped
        sides = [[self.reveal(t) for t in side] for side in (first, second)]
        self.tick()
        scored = self.attempt("reward", lambda: [*map(self._batch, sides)])
        if not scored or core.halted:
            return Answer.SKIP
        (ours, lead), (theirs, other) = scored
        swap = self._oracle_rng.random() < 0.5
        answer = self.attempt("oracle", self.consult, *((theirs, ours) if swap else (ours, theirs)))
        if answer is None:
            return Answer.SKIP
        core.queries += 1
        core.ties += answer == Answer.TIE
        core.skips += answer == Answer.SKIP
        if answer < Answer.TIE:
            answer = Answer(1 - answer if swap else answer)
            if abs(lead - other) > 1e-12 * max(abs(lead), abs(other)):
                core.decisive += 1
                core.wrong += (lead > other) != (answer == Answer.FIRST)
        rater, number = self.answered_by, core.queries
        self.asked.append(Feedback(tuple(first), tuple(second), answer, rater, number=number))
        return answer

    @property
    def answered_by(self) -> str | None:
        """Who gave the last answer, if the oracle says."""
        return getattr(self.oracle, "answered_by", None)
