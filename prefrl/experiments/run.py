"""One run: a learner in a world, watched from outside."""

import contextlib
import functools
import math
import signal
import threading
from collections.abc import Callable, Iterator, Sequence

import attrs
import numpy as np
import scipy.linalg  # noqa: F401  (loads its BLAS, so that the controller below finds it)
from threadpoolctl import ThreadpoolController

import prefrl.limits as limits
from prefrl.arrays import Ints
from prefrl.declarations import Assessment, Need, Stop
from prefrl.engine.compiler import learning_clock
from prefrl.engine.host import Host
from prefrl.engine.world import CompiledWorld, Statements
from prefrl.errors import InputError, Stopped
from prefrl.experiments import pitfalls, statements
from prefrl.experiments.composition import Composition, needs, require_count
from prefrl.experiments.result import Point, Result
from prefrl.experiments.valuation import Valuation
from prefrl.policy import Policy
from prefrl.registry.blaming import blame, blaming
from prefrl.registry.describing import name_of
from prefrl.trajectories import Comparison

POINTS_PER_DECADE = 20
TICK_SECONDS = 0.05
_thread_pools = functools.cache(ThreadpoolController)


def next_point(count: int) -> int:
    """The next count on the logarithmic grid that all curves share."""
    index = math.floor(POINTS_PER_DECADE * math.log10(count + 0.5))
    while (point := round(10 ** (index / POINTS_PER_DECADE))) <= count:
        index += 1
    return max(point, 1)


class Run:
    """Call `execute` once. An oracle or `on_progress` may look at the run while it goes on."""

    def __init__(
        self,
        composition: Composition,
        seed: int = 0,
        *,
        curve: bool = False,
        earlier: Sequence[Comparison] = (),
        on_progress: Callable[["Run"], None] | None = None,
    ) -> None:
        require_count(seed, "seed", 0, limits.BUDGET)
        self.composition, self.seed = composition, int(seed)
        self.interrupted = False
        self.unwound = False  # the learner did not return by itself at a cap
        self._problem = problem = composition.problem
        self._host = Host(problem, composition.oracle, composition.budget, self.seed)
        self._raise_failure()
        self._core = self._host.core
        self.said = Statements()
        knows_dynamics = Need.DYNAMICS in needs(composition.learner)
        self.world = CompiledWorld(
            self._host, self.said, composition.budget, knows_dynamics, earlier
        )
        self._valuation = Valuation.of(problem)
        self._on_progress = on_progress
        self._curve: list[Point] | None = [] if curve else None
        self._due = 0, 1  # the episodes or queries at which the curve gets its next point
        self._stride = 1
        self._began = self._last_tick = learning_clock()
        self._watching = 0.0  # seconds spent on the curve and on progress

    def execute(self) -> Result:
        """Let the learner learn. Ctrl-C ends the run cleanly, and sets `interrupted`."""
        host, learner = self._host, self.composition.learner
        host.on_tick, self._core.tick_episodes = self._tick, 0
        # Threaded BLAS changes the last bits of a result, and runs must repeat exactly.
        with _thread_pools().limit(limits=1), self._catching_interrupts():
            self._began = learning_clock()
            try:
                learner.learn(self.world)
            except Stopped:
                self.unwound = True
            except KeyboardInterrupt:
                self.interrupted = True
                host.pause()
            except MemoryError:
                raise InputError(f"{name_of(learner)} ran out of memory at this size.") from None
            except (Exception, SystemExit) as error:
                host.failure = host.failure or ("learner", error)
            finally:
                host.on_tick = _nothing
            self._raise_failure()
            seconds = learning_clock() - self._began - self._watching
            result = self._result(seconds)
        # The learner's functions hold its tables and the world, in a cycle that lingers.
        if callable(self.said.policy):
            self.said.policy = np.broadcast_to(result.policy.table, self._problem.reachable.shape)
        self.said.assessment = None
        return result

    def _raise_failure(self) -> None:
        if self._host.failure:
            kind, error = self._host.failure
            parts: dict[str, object] = {
                "learner": self.composition.learner,
                "oracle": self.composition.oracle,
                "reward": self._problem.reward,
                "environment": self._problem.source,
            }
            raise blame(kind, parts[kind], error)

    def pause(self) -> None:
        """End the run at the learner's next `running()`. Any thread may call it."""
        self._host.pause()

    def so_far(self) -> Result:
        """The result while the run waits on its oracle. A black box has no value until the end."""
        seconds = learning_clock() - self._began - self._watching
        return attrs.evolve(self._result(seconds, final=False), stop=Stop.PAUSED)

    def policy(self) -> Policy:
        """What the learner recommends now."""
        return self._as_policy(self._recommended())

    def _as_policy(self, table: Ints) -> Policy:
        problem = self._problem
        table = np.where(problem.model.allowed.any(axis=1), table, -1)
        return Policy(table, problem.labels, problem.decisions[: problem.policy_rows])

    def assessment(self) -> Assessment:
        """How sure the learner is now, with as many rows as `policy()`."""
        with blaming("learner", self.composition.learner):
            return statements.assessed(self.said, self._problem)

    def _recommended(self) -> Ints:
        with blaming("learner", self.composition.learner):
            return statements.recommended(self.said, self._problem)

    def _tick(self) -> None:
        core, now = self._core, learning_clock()
        if self._curve is not None and (
            core.episodes >= self._due[0] or core.queries >= self._due[1]
        ):
            estimate = (
                self._valuation.value(self._recommended(), self.seed, rough=True)
                if self._may_value()
                else None
            )
            value = None if estimate is None else estimate.value
            self._curve.append(Point(core.episodes, core.queries, value, self._regret()))
            self._due = next_point(core.episodes), next_point(core.queries)
        if self._on_progress:
            self._on_progress(self)
        quick = now - self._last_tick < TICK_SECONDS
        self._stride = min(2 * self._stride, 2**16) if quick else max(self._stride // 2, 1)
        core.tick_episodes = core.episodes + self._stride
        core.tick_queries = core.queries + self._stride
        if self._curve is not None:
            core.tick_episodes = min(core.tick_episodes, self._due[0])
            core.tick_queries = min(core.tick_queries, self._due[1])
        self._last_tick = learning_clock()
        self._watching += self._last_tick - now

    def _may_value(self) -> bool:
        """A black box that cannot be copied is evaluated on itself, so only between episodes."""
        return self._problem.mdp is not None or not (self._core.live or self._core.continuing)

    @contextlib.contextmanager
    def _catching_interrupts(self) -> Iterator[None]:
        def interrupt(*_: object) -> None:
            waiting = self.interrupted or self._host.asking
            self.interrupted = True
            self._host.pause()
            if waiting:  # on an oracle, or on a learner that ignored the first Ctrl-C
                raise KeyboardInterrupt

        main = threading.current_thread() is threading.main_thread()
        if not main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return
        signal.signal(signal.SIGINT, interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def _regret(self) -> float | None:
        known = self._problem.gaps is not None and not self._core.abandoned and not self._core.live
        return self._core.regret if known else None

    def _stop(self) -> Stop:
        core = self._core
        if self.said.identified:
            return Stop.IDENTIFIED
        if self._host.paused:
            return Stop.PAUSED
        if core.queries >= core.max_queries:
            return Stop.QUERIES
        return Stop.EPISODES if core.episodes >= core.max_episodes else Stop.FINISHED

    def _result(self, seconds: float, final: bool = True) -> Result:
        core, table, told = self._core, self._recommended(), self.assessment()
        estimate = self._valuation.value(table, self.seed) if final or self._problem.mdp else None
        value, interval = estimate or (None, None)
        warnings = list(pitfalls.cut_off_episodes(self._host)) if final else []
        if final and self.said.policy is None and not self._host.paused:
            warnings.append(
                "The learner never called world.recommend(), so the policy is arbitrary."
            )
        if self.said.identified and estimate and not interval:
            warnings += pitfalls.wrong_certificate(self._host, table, estimate.value, told)
        for warning in warnings:
            self.world.warn(warning)
        curve = self._curve if final else None
        if curve is not None:
            curve.append(Point(core.episodes, core.queries, value, self._regret()))
        return Result(
            **attrs.asdict(self.composition.settings),
            seed=self.seed,
            stop=self._stop(),
            episodes=core.episodes,
            steps=core.steps,
            queries=core.queries,
            value=value,
            optimal_value=self._valuation.optimal_value,
            regret=self._regret(),
            policy=self._as_policy(table),
            seconds=seconds,
            value_interval=interval,
            ties=core.ties,
            skips=core.skips,
            rater_error_rate=core.wrong / core.decisive if core.decisive else None,
            guarantee=told.guarantee,
            status=told.status,
            confidence=told.confidence,
            notes=(*self.composition.notes, *self.said.notes),
            warnings=tuple(self.said.warnings),
            curve=tuple(curve or ()),
        )


def _nothing() -> None:
    pass
