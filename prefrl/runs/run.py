"""One run: a learner in a world, watched from outside."""

import contextlib
import functools
import math
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np
import scipy.linalg  # noqa: F401  (loads its BLAS, so that the controller below finds it)
from threadpoolctl import ThreadpoolController

import prefrl.limits as limits
from prefrl.base.errors import InputError, PluginError, Stopped
from prefrl.base.warnings import collect_warnings
from prefrl.data.declarations import Assessment, Need, Offer, Stop
from prefrl.data.feedback import Feedback
from prefrl.engine.base_world import RunInputs, RunOutputs
from prefrl.engine.compiler import learning_clock
from prefrl.engine.opening import open_host, open_world
from prefrl.engine.trials import PolicyError
from prefrl.limits import require_count
from prefrl.models.policy import Policy
from prefrl.models.result import KEPT, Point, Result
from prefrl.models.reward_model import RewardModel
from prefrl.problems import endless
from prefrl.problems.base import Problem
from prefrl.protocols.parts import AssessingOracle
from prefrl.registry.abilities import needs, offers
from prefrl.registry.blaming import blame, blaming, owner, what_happened
from prefrl.registry.describing import name_of
from prefrl.runs.composition import Composition
from prefrl.runs.diagnostics import diagnostics, partial_episodes
from prefrl.runs.evaluator import Estimate, Evaluator
from prefrl.runs.monte_carlo import FEWEST
from prefrl.runs.off_policy import off_policy_evaluation
from prefrl.runs.policy_io import PolicyLike, adopt
from prefrl.runs.safeguard import against_baseline, unmet, unseen_outcomes
from prefrl.runs.statements import requirements

POINTS_PER_DECADE = 20
TICK_SECONDS = 0.05
_thread_pools = functools.cache(ThreadpoolController)


def next_point(count: int) -> int:
    """The next count on the logarithmic grid that all curves share."""
    index = math.floor(POINTS_PER_DECADE * math.log10(count + 0.5))
    while (point := round(10 ** (index / POINTS_PER_DECADE))) <= count:
        index += 1
    return max(point, 1)


def _adopt_whole(given: PolicyLike, problem: Problem) -> Any:
    """A policy that is to be judged, which with a discount of 1 takes whole episodes."""
    played = adopt(given, problem)
    if problem.discount == 1 and problem.mdp:
        whose = "a given policy" if isinstance(given, Policy) else repr(str(given))
        if fault := endless.cut_short(problem.mdp, played[0], problem.horizon, whose):
            raise InputError(fault)
    return played


class Run:
    """Call `execute` once. An oracle or `on_progress` may look at the run while it goes on."""

    def __init__(
        self,
        composition: Composition,
        seed: int = 0,
        *,
        curve: bool = False,
        earlier: Sequence[Feedback] = (),
        on_progress: Callable[["Run"], None] | None = None,
        graded: bool = True,
        start: Policy | None = None,
    ) -> None:
        require_count(seed, "seed", 0, limits.BUDGET)
        self.composition, self.seed = composition, int(seed)
        self.interrupted = False
        self.unwound = False  # the learner did not return by itself at a cap
        self._problem = problem = composition.problem
        self._graded = graded
        self._asked: list[Feedback] = []
        self._warnings: list[str] = []  # from any part, while the run goes on
        self.outputs = RunOutputs(warnings=list(composition.warnings))
        self._requirements = requirements(composition.settings.require, problem.labels)
        self._baseline = composition.baseline and adopt(composition.baseline, problem)
        earlier = *composition.earlier, *earlier
        if Offer.STATEMENTS not in offers(composition.learner):
            earlier = tuple(pair for told in earlier if not told.worth for pair in told.pairs())
        inputs = RunInputs(
            functools.partial(_adopt_whole, problem=problem),
            earlier,
            Need.DYNAMICS in needs(composition.learner),
            start and start.network,
            composition.rater,
            self._baseline,
            self._requirements,
        )
        self._host = open_host(problem, composition.oracle, composition.budget, self.seed)
        self.world = open_world(self._host, self.outputs, inputs)
        self._raise_failure()
        self._evaluator: Evaluator = Evaluator.of(problem)
        self._on_progress = on_progress
        self._curve: list[Point] | None = [] if curve else None
        self._due = 0, 1  # the episodes or queries at which the curve gets its next point
        self._stride = 1
        self._began = self._last_tick = learning_clock()
        self._watching = 0.0  # seconds spent on the curve and on progress

    def execute(self) -> Result:
        """Let the learner learn. Ctrl-C ends the run cleanly, and sets `interrupted`."""
        with collect_warnings() as self._warnings:
            return self._execute()

    def _execute(self) -> Result:
        host, learner = self._host, self.composition.learner
        host.on_tick = self._tick
        host.tick_at(0, 0)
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
        if callable(self.outputs.policy) and result.policy.network is None:
            self.outputs.policy = np.broadcast_to(
                result.policy.table, self._problem.decisions.shape
            )
        self.outputs.assessment = self.outputs.reward_model = None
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
        return self._problem.policy(self._recommended())

    def assessment(self) -> Assessment:
        """How sure the learner is now, with as many rows as `policy()`."""
        with blaming("learner", self.composition.learner):
            return self.outputs.assessed(self._problem)

    def _recommended(self) -> Any:
        with blaming("learner", self.composition.learner):
            return self._problem.playable(self.outputs.policy)

    @contextlib.contextmanager
    def _playing(self) -> Iterator[None]:
        try:
            yield
        except PolicyError as error:
            who, cause = owner("learner", self.composition.learner), error.__cause__ or error
            raise PluginError(f"{who} recommended a policy that {what_happened(cause)}") from cause

    def _tick(self) -> None:
        host, now = self._host, learning_clock()
        episodes, _, queries, *_ = host.tally()
        if self._curve is not None and (episodes >= self._due[0] or queries >= self._due[1]):
            value = None
            # A simulator that cannot be copied is evaluated on itself, so only between episodes.
            if self._problem.mdp is not None or host.between_episodes():
                with self._playing():
                    value = self._evaluator.value(self._recommended(), self.seed, rough=True).value
            self._curve.append(Point(episodes, queries, value, host.regret()))
            self._due = next_point(episodes), next_point(queries)
            if not self._problem.state_space.finite:  # each point costs whole episodes
                self._due = max(self._due[0], 2 * episodes), max(self._due[1], 2 * queries)
        if self._on_progress:
            self._on_progress(self)
        quick = now - self._last_tick < TICK_SECONDS
        self._stride = min(2 * self._stride, 2**16) if quick else max(self._stride // 2, 1)
        due = self._due if self._curve is not None else (limits.BUDGET, limits.BUDGET)
        host.tick_at(min(episodes + self._stride, due[0]), min(queries + self._stride, due[1]))
        self._last_tick = learning_clock()
        self._watching += self._last_tick - now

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

    def _reward_model(self) -> RewardModel | None:
        if self.outputs.reward_model is None:
            return None
        with blaming("learner", self.composition.learner):
            model = self.outputs.reward_model()
        return attrs.evolve(model, known=self._host.known())

    def answers(self) -> tuple[Feedback, ...]:
        """Those so far, which outlast a failure. The same run gives them the same ids."""
        mix, labels = self.composition, self._problem.labels
        for feedback in self._host.asked[len(self._asked) :]:
            rater = feedback.rater or mix.rater
            named = attrs.evolve(feedback, rater=rater, labels=labels)
            origin = attrs.astuple(mix.settings)[:4], self.seed, feedback.number, feedback.answer
            self._asked.append(named.identified(origin, rater))
        return (*mix.earlier, *self._asked)

    def _result(self, seconds: float, final: bool = True) -> Result:
        host, problem, oracle = self._host, self._problem, self.composition.oracle
        tally, played, told = host.tally(), self._recommended(), self.assessment()
        with blaming("oracle", oracle):
            heard = oracle.assess() if isinstance(oracle, AssessingOracle) else Assessment()
        valued, partial = final or problem.mdp, partial_episodes(problem, tally)
        model, erred = self._reward_model(), self._graded and tally.decisive
        estimate, count = Estimate(None), FEWEST if host.paused else None  # as someone waits
        with self._playing():
            if valued and self._baseline is not None:
                played, estimate, told = against_baseline(
                    self.composition, played, self._baseline, told, model, self.seed, count
                )
            elif valued:
                estimate = self._evaluator.value(played, self.seed, count=count)
        fitted = told.findings.get("planner") != KEPT
        against = self._baseline, self.composition.baseline_name
        logged = off_policy_evaluation(problem, played, model, fitted, *against)
        findings = {**logged.findings, **told.findings, **heard.findings}
        policy, planner = problem.policy(played), findings.pop("planner", None)
        if final and self._curve is not None:
            self._curve.append(Point(tally.episodes, tally.queries, estimate.value, host.regret()))
        warnings = [*self.outputs.warnings, *self._warnings]
        warnings += [*told.warnings, *heard.warnings, *logged.warnings]
        result = Result(
            **attrs.asdict(self.composition.settings, filter=attrs.filters.exclude("earlier")),
            seed=self.seed,
            stop=Stop.IDENTIFIED if self.outputs.identified else host.stop(),
            episodes=tally.episodes,
            steps=tally.steps,
            queries=tally.queries,
            value=estimate.value,
            optimal_value=self._evaluator.optimal_value,
            regret=host.regret(),
            policy=policy,
            seconds=seconds,
            value_interval=estimate.interval,
            ties=tally.ties,
            skips=tally.skips,
            rater_error_rate=tally.wrong / tally.decisive if erred else None,
            guarantee=None if partial else told.guarantee,
            status=told.status,
            confidence=told.confidence,
            notes=(*self.composition.notes, *self.outputs.notes, *told.notes, *heard.notes),
            warnings=tuple(dict.fromkeys(warnings)),
            curve=tuple(self._curve or ()) if final else (),
            outcomes=estimate.outcomes,
            weights=model.trade_offs() if model else None,
            loss_bound=None if told.loss_bound is None else float(told.loss_bound),
            graded=self._graded,
            outcome_intervals=estimate.outcome_intervals,
            planner=planner,
            baseline=findings.pop("baseline", None),
            tuned=dict(policy.rule.constants) if policy.rule and planner != KEPT else None,
            findings=findings,
            reward_model=model,
            answers=self.answers(),
            baseline_policy=self.composition.baseline,
        )
        result = attrs.evolve(result, **logged.fields)
        if not final:
            return result
        result = attrs.evolve(result, notes=(*result.notes, *unseen_outcomes(estimate)))
        warnings += filter(None, [host.pause_reason, partial])
        warnings += unmet(self._requirements, result)
        if self.outputs.policy is None and not host.paused:
            warnings.append(
                "The learner never called world.recommend(), so the policy is arbitrary."
            )
        warnings += diagnostics(problem, result, played, tally.terminations, host.rater)
        for warning in warnings:
            self.world.warn(warning)
        return attrs.evolve(result, warnings=tuple(dict.fromkeys(warnings)))


def _nothing() -> None:
    pass
