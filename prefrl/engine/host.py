"""Fills the core from a problem and an oracle, and serves its calls back into Python."""

import collections
import ctypes
import math
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

import prefrl.limits as limits
from prefrl.arrays import Floats
from prefrl.declarations import Budget
from prefrl.engine import compiler
from prefrl.engine.core import Call, Core, Scoring
from prefrl.engine.pool import Pool
from prefrl.engine.sampling import alias_tables
from prefrl.errors import ContractError, InputError, Pause, Stopped
from prefrl.mdp.blackbox import BlackBox
from prefrl.mdp.problem import Problem
from prefrl.protocols import FoldedReward, NumericOracle, PreferenceOracle, SimulatedOracle
from prefrl.rater import Rater
from prefrl.trajectories import Answer, Trajectory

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


class Host:
    """The Python side of a world.

    An exception cannot pass through compiled frames without leaking their arrays. So a callback
    keeps it in `failure`, with the kind of component that raised it, and halts the run.
    """

    def __init__(
        self,
        problem: Problem,
        oracle: PreferenceOracle | NumericOracle | None,
        budget: Budget,
        seed: int,
    ) -> None:
        self.problem = problem
        self.core = core = Core()
        core._address = ctypes.addressof(core)
        self.failure: tuple[str, BaseException] | None = None
        self.paused = False
        self.asking = False
        self.rater: Rater | None = None
        self.on_tick: Callable[[], None] = lambda: None
        self.source: Callable[[], Floats] | None = None
        self._oracle: Any = oracle

        core.max_episodes = limits.BUDGET if budget.episodes is None else budget.episodes
        core.max_queries = limits.BUDGET if budget.queries is None else budget.queries
        core.tick_episodes = core.tick_queries = limits.BUDGET
        self._seed(seed)
        self._describe(problem)
        self._load_dynamics(problem)
        for kind, load in ("reward", self._load_reward), ("oracle", self._load_oracle):
            try:
                load()
            except (Exception, SystemExit) as error:
                self.failure, core.halted = (kind, error), True
        self.pool = Pool(core)

        serve = weakref.WeakMethod(self._serve)  # so that a finished world is freed at once
        self._callback = Callback(lambda call, a, b: serve()(call, a, b))  # type: ignore[misc]
        self._point("host", ctypes.cast(self._callback, ctypes.c_void_p).value)

    def _point(self, field: str, address: int | None) -> None:
        setattr(self.core, field, address)

    def _seed(self, seed: int) -> None:
        *children, compiled = np.random.SeedSequence(seed).spawn(4)
        self._environment_rng, self._oracle_rng, self.learner_rng = map(
            np.random.default_rng, children
        )
        streams = compiled.generate_state(3, np.uint64).tolist()
        self.core.environment_stream, self.core.oracle_stream, self.core.learner_stream = streams

    def _describe(self, problem: Problem) -> None:
        core, horizon = self.core, problem.horizon
        core.states, core.actions = problem.model.states, problem.model.actions
        core.horizon = horizon
        core.discount = problem.discount or problem.step_discount or 1.0
        core.continuing = problem.discount is not None
        core.stationary = problem.stationary
        low, high = problem.reward_range or (0.0, 1.0)
        core.reward_low, core.reward_high = low, high if high > low else low + 1
        spare = _spare_buffers[horizon]
        buffers = spare.pop() if spare else np.empty((4, horizon + 1))
        weakref.finalize(self, spare.append, buffers)
        buffers[:] = 0
        self.visited, self.taken = buffers[:2].view(np.int64)
        self.paid = self.shown = buffers[2]
        self._labels = buffers[3]
        for name in "visited", "taken", "paid", "shown":
            core.attach(name, getattr(self, name))
        core.attach("weights", core.discount ** np.arange(horizon))

    def _load_dynamics(self, problem: Problem) -> None:
        core, model = self.core, problem.model
        cells = model.states * model.actions
        if isinstance(model, BlackBox):
            core.black_box, layers = True, 1
            core.attach("offsets", np.append(0, np.cumsum(model.allowed)))
        else:
            core.start_row, layers = model.widths.size, model.layers
            for name, array in alias_tables(model)._asdict().items():
                core.attach(name, array)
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

    def _load_oracle(self) -> None:
        core, oracle = self.core, self._oracle
        core.numbers = isinstance(oracle, NumericOracle)
        core.can_compare = oracle is not None and not core.numbers
        if isinstance(oracle, SimulatedOracle):
            self.rater = rater = oracle.rater()
            core.simulated, core.myopic = True, rater.myopia != 1
            self._point("link", compiler.callback(rater.link, 1).address)
            for name in "scale", "mistake", "tie_margin", "skip_below", "sharp":
                setattr(core, name, getattr(rater, name))
            self._attention = float(rater.myopia) ** np.arange(core.horizon - 1, -1, -1)
            core.attach("attention", self._attention)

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

    def pause(self) -> None:
        """End the run at the learner's next `running()`."""
        self.paused = self.core.halted = True

    def _serve(self, call: int, first: int, second: int) -> int:
        try:
            HANDLERS[call](self, first, second)
        except (Pause, KeyboardInterrupt):
            self.pause()
        except Stopped:
            self.core.halted = True
        except BaseException as error:
            self.failure = self.failure or (CULPRITS.get(Call(call), "learner"), error)
            self.core.halted = True
        else:
            return 1
        finally:
            self.asking = False
        return 0

    def _tick(self, *_: int) -> None:
        self.on_tick()

    def _reset(self, *_: int) -> None:
        assert isinstance(self.problem.model, BlackBox)
        self.core.state = self.problem.model.reset(self._environment_rng)

    def _step(self, action: int, _: int) -> None:
        core, model = self.core, self.problem.model
        assert isinstance(model, BlackBox)
        outcome = model.step(core.state, action, self._environment_rng)
        core.state, self.paid[core.clock], core.terminated = outcome

    def _score(self, start: int, myopic: int) -> None:
        """Score the episode from `start` on. Given -1, only report the compiled score."""
        core, end = self.core, self.core.clock
        if start >= 0:
            assert self.problem.reward is not None
            rewards = self.paid[start:end] * (self._attention[start:end] if myopic else 1.0)
            states, actions = self.visited[start : end + 1].copy(), self.taken[start:end].copy()
            trajectory = Trajectory(states, actions, rewards, start, core.terminated)
            core.score = float(self.problem.reward.score(trajectory))
        elif math.isnan(core.score):
            raise ContractError(f"its fold raised or gave NaN on the rewards {self.paid[:end]}")
        if not math.isfinite(core.score):
            found = f"trajectory whose rewards sum to {self.paid[:end].sum():g} scored {core.score}"
            if start >= 0:
                raise ContractError(f"a {found}, but scores must be finite")
            raise InputError(f"A {found}. Scale the rewards down.")

    def _compare(self, first: int, second: int) -> None:
        """Ask about that many rows of the outbox. Given none, only report a link's failure."""
        core, pool = self.core, self.pool
        if core.simulated:
            lead = core.scale * (core.first_mean - core.second_mean)
            raise ContractError(f"its link gave no probability for a lead of {lead:g}")
        rows = pool.outbox[: first + second].copy()
        self.asking = True
        answer = self._oracle.compare(
            pool.batch(rows[:first], core.first_mean),
            pool.batch(rows[first:], core.second_mean),
            self._oracle_rng,
        )
        if not isinstance(answer, Answer):
            raise ContractError(f"compare() returned {answer!r}, not a prefrl.Answer")
        core.answer = answer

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
        self.pool.grow(outbox_rows)


HANDLERS: list[Callable[[Host, int, int], None]] = [
    getattr(Host, f"_{call.name.lower()}") for call in Call
]
