"""Fills the core from a problem and an oracle, and serves its calls back into Python."""

import collections
import ctypes
import math
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from prefrl.base.arrays import Floats, Ints
from prefrl.base.errors import ContractError, InputError
from prefrl.data.declarations import Budget
from prefrl.data.rater import Rater
from prefrl.data.trajectories import Trajectory
from prefrl.engine import compiler, episodes
from prefrl.engine.base_host import BaseHost
from prefrl.engine.batch_memory import BatchMemory
from prefrl.engine.core import Call, Scoring
from prefrl.engine.sampling import alias_tables
from prefrl.models.reward_model import Known
from prefrl.problems.blackbox import BlackBox
from prefrl.problems.tabular import TabularProblem
from prefrl.protocols.parts import FoldedReward

Callback = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 4)
CULPRITS = {
    Call.RESET: "environment",
    Call.STEP: "environment",
    Call.SCORE: "reward",
    Call.COMPARE: "oracle",
}

# Compiled code gets views of the episode that keep nothing alive. In case a learner holds on to
# one, the memory behind them is reused and never freed.
_spare_buffers: dict[int, list[Floats]] = collections.defaultdict(list)


class Host(BaseHost):
    """The Python side of a tabular world."""

    problem: TabularProblem

    def __init__(self, problem: TabularProblem, oracle: Any, budget: Budget, seed: int) -> None:
        super().__init__(problem, oracle, budget, seed)
        core = self.core
        core._address = ctypes.addressof(core)
        core.last_start = self.max_steps - problem.horizon  # no episode is cut short by the cap
        self.source: Callable[[], Floats] | None = None
        self._seen: dict[int, tuple[Floats, bool, int]] = {}  # a black box's outcomes, summed
        self._describe(problem)
        self._load_dynamics(problem)
        self.attempt("reward", self._load_reward)
        if self.rater:
            self.attempt("oracle", self._load_rater, self.rater)
        self.memory = BatchMemory(core, problem.labels)

        serve = weakref.WeakMethod(self._serve)  # so that a finished world is freed at once
        self._callback = Callback(lambda call, a, b: serve()(call, a, b))  # type: ignore[misc]
        self._point("host", ctypes.cast(self._callback, ctypes.c_void_p).value)

    def _point(self, field: str, address: int | None) -> None:
        setattr(self.core, field, address)

    def _describe(self, problem: TabularProblem) -> None:
        core, horizon = self.core, problem.horizon
        core.states, core.actions = problem.model.states, problem.model.actions
        core.continuing = problem.discount is not None
        core.stationary = problem.stationary
        low, high = problem.reward_range or (0.0, 1.0)
        core.reward_low, core.reward_high = low, high if high > low else low + 1
        spare = _spare_buffers[horizon]
        buffers = spare.pop() if spare else np.empty((5, horizon + 1))
        weakref.finalize(self, spare.append, buffers)
        buffers[:] = 0
        self.visited, self.taken, self.entries = buffers[:3].view(np.int64)
        self.paid = self.shown = buffers[3]
        self._labels = buffers[4]
        for name in "visited", "taken", "paid", "shown", "entries":
            core.attach(name, getattr(self, name))
        self.entries[:] = np.arange(horizon + 1)
        core.attach("weights", core.discount ** np.arange(horizon))

    def _load_dynamics(self, problem: TabularProblem) -> None:
        core, model = self.core, problem.model
        cells = model.states * model.actions
        core.outcomes = len(problem.labels.outcomes)
        if isinstance(model, BlackBox):
            core.black_box, layers = True, 1
            self._facts = np.zeros((problem.horizon, core.outcomes))
            core.attach("offsets", np.append(0, np.cumsum(model.allowed)))
        else:
            core.start_row, layers = model.widths.size, model.layers
            facts = np.zeros((len(model.ends), 0)) if model.outcomes is None else model.outcomes
            self._facts = np.ascontiguousarray(facts, dtype=float)
            for name, array in alias_tables(model).items():
                core.attach(name, array)
        core.attach("facts", self._facts)
        core.attach("layer_starts", cells * np.minimum(np.arange(problem.horizon), layers - 1))
        gaps = problem.gaps
        core.attach("gaps", np.zeros(cells) if gaps is None else gaps)
        core.gap_stride = 0 if gaps is None or len(gaps) == 1 else cells

    def _load_reward(self) -> None:
        core, problem, reward = self.core, self.problem, self.problem.reward
        if reward is None:
            core.scoring = Scoring.NONE
        elif problem.step_discount is not None:
            core.scoring = Scoring.SUM
        elif isinstance(reward, FoldedReward):
            fold = reward.fold()
            core.scoring = Scoring.FOLD
            core.fold_start, core.fold_parameter = fold.start, fold.parameter
            self._point("fold_update", compiler.callback(fold.update, 3).address)
            self._point("fold_finish", compiler.callback(fold.finish, 2).address)
        else:
            core.scoring = Scoring.PYTHON

    def _load_rater(self, rater: Rater) -> None:
        core = self.core
        core.simulated, core.myopic = True, rater.myopia != 1
        self._point("link", compiler.callback(rater.link, 1).address)
        for name in "scale", "mistake", "tie_margin", "skip_below", "sharp":
            setattr(core, name, getattr(rater, name))
        core.attach("attention", float(rater.myopia) ** np.arange(core.horizon - 1, -1, -1))

    def regret(self) -> float | None:
        core = self.core
        return None if self.problem.gaps is None or core.abandoned or core.live else core.regret

    def play(self, policy: Ints) -> Trajectory:
        episodes.play(self.core, policy)
        return self.trajectory()

    def trajectory(self, start: int = 0) -> Trajectory:
        """The episode so far, with its true rewards."""
        core, end = self.core, self.core.clock
        return Trajectory(
            self.visited[start : end + 1].copy(),
            self.taken[start:end].copy(),
            self.paid[start:end].copy(),
            start,
            core.terminated,
            not (core.live or core.terminated),
            self._facts[self.entries[start:end]] if core.outcomes else None,
        )

    def known(self) -> Known | None:
        """The mean outcomes of the table's transitions, or of those that a black box has made."""
        mdp = self.problem.mdp
        if mdp is None:
            if not (keys := sorted(self._seen)):
                return None
            sums, ends, counts = map(np.array, zip(*map(self._seen.get, keys), strict=True))
            return Known(np.array(keys), sums / counts[:, None], ends)
        if mdp.outcomes is None and not mdp.ends.any():
            return None
        rows = np.repeat(np.arange(mdp.widths.size), mdp.widths.ravel())
        kept = np.flatnonzero(mdp.ends | (mdp.outcomes is not None))
        found, which = np.unique((rows * mdp.states + mdp.next_states)[kept], return_inverse=True)
        chances = mdp.probabilities[kept] / np.bincount(which, mdp.probabilities[kept])[which]
        means = np.zeros((len(found), self.core.outcomes))
        np.add.at(means, which, chances[:, None] * self._facts[kept])
        return Known(found, means, np.bincount(which, chances * mdp.ends[kept]) > 0.5)

    def relabel_with(self, source: Callable[[], Floats], low: float, high: float) -> None:
        """From now on, show the learner the numbers of `source`."""
        if not low < high:
            raise ContractError("with_rewards() needs low < high")
        core = self.core
        self.shown = self._labels
        core.attach("shown", self.shown)
        self.source = source
        core.numbers = core.relabel = True
        core.reward_low, core.reward_high = low, high

    def _serve(self, call: int, first: int, second: int) -> int:
        try:
            HANDLERS[call](self, first, second)
        except BaseException as error:
            self.halt(CULPRITS.get(Call(call), "learner"), error)
            return 0
        return 1

    def _tick(self, *_: int) -> None:
        self.on_tick()

    def _reset(self, *_: int) -> None:
        assert isinstance(self.problem.model, BlackBox)
        self.core.state = self.problem.model.reset(self.environment_rng)

    def _step(self, action: int, __: int) -> None:
        core, model = self.core, self.problem.model
        assert isinstance(model, BlackBox)
        cell, clock = core.state * core.actions + action, core.clock
        step = model.step(core.state, action, self.environment_rng)
        core.state, self.paid[clock], core.terminated, core.truncated, outcomes = step
        if outcomes is not None:
            self._facts[clock], key = outcomes, cell * core.states + step.arrival
            sums, _, count = self._seen.get(key, (0.0, False, 0))
            self._seen[key] = sums + outcomes, step.terminated, count + 1

    def _score(self, start: int, myopic: int) -> None:
        """Score the episode from `start` on. Given -1, report that the compiled score failed."""
        core = self.core
        if start >= 0:
            myopia = self.rater.myopia if self.rater and myopic else 1.0
            core.score = self.score(self.trajectory(start), myopia)
            return
        paid = self.paid[: core.clock]
        if math.isnan(core.score):
            raise ContractError(f"its fold raised or gave NaN on the rewards {paid}")
        found = f"A trajectory whose rewards sum to {paid.sum():g} scored {core.score}"
        raise InputError(f"{found}. Scale the rewards down.")

    def _compare(self, first: int, second: int) -> None:
        """Ask about that many rows of the outbox. Given none, only report a link's failure."""
        core, memory = self.core, self.memory
        if core.simulated:
            lead = core.scale * (core.first_mean - core.second_mean)
            raise ContractError(f"its link gave no probability for a lead of {lead:g}")
        rows = memory.outbox[: first + second].copy()
        core.answer = self.consult(
            memory.batch(rows[:first], core.first_mean),
            memory.batch(rows[first:], core.second_mean),
        )

    def _relabel(self, *_: int) -> None:
        core = self.core
        assert self.source is not None
        core.relabelling = True
        try:
            labels = np.asarray(self.source(), dtype=float)
        finally:
            core.relabelling = False
        if labels.shape != (core.clock,) or not math.isfinite(sum(labels.tolist())):
            raise ContractError("a source of rewards must give a finite number for each step")
        self.shown[: core.clock] = labels
        core.relabelled = core.episodes

    def _grow(self, outbox_rows: int, _: int) -> None:
        self.memory.grow(outbox_rows)


HANDLERS: list[Callable[[Host, int, int], None]] = [
    getattr(Host, f"_{call.name.lower()}") for call in Call
]
