"""Puts the four parts together, and refuses a mix that cannot work before anything runs."""

import functools
import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

import prefrl.limits as limits
from prefrl.base.errors import InputError
from prefrl.base.numerals import counted
from prefrl.base.warnings import collect_warnings
from prefrl.experiments.posing import (
    AnyProblem,
    BuiltEnvironment,
    build_environment,
    pose,
    require_count,
    require_whole_episodes,
)
from prefrl.problems.continuous import ContinuousProblem
from prefrl.protocols import FramedLearner, Learner, NumericOracle, PreferenceOracle
from prefrl.registry.abilities import learner_for, learners_with, needs, offers
from prefrl.registry.blaming import blaming
from prefrl.registry.components import create
from prefrl.registry.describing import describe, name_of
from prefrl.vocabulary.declarations import Budget, Need, Offer, Shape
from prefrl.vocabulary.routes import comparison_to_record
from prefrl.vocabulary.trajectories import Answer, Comparison

__all__ = [
    "BuiltEnvironment",
    "Composition",
    "Settings",
    "assemble",
    "build_environment",
    "fill_budget",
    "needs",
    "pose",
    "require_count",
]

LARGE = 100_000  # states × actions, from which building a table takes a noticeable time
FALLBACK_BUDGET = Budget(episodes=10_000)
FALLBACK_STEPS = Budget(steps=200_000)  # for a continuous problem, whose episodes cost far more

# Finds the earlier answers that fit a problem, and adds to the notes what it found.
Matcher = Callable[[AnyProblem, list[str]], Sequence[Comparison]]


@attrs.frozen
class Settings:
    """What defines a run, apart from its seed. Components are specs with every default."""

    learner: str
    oracle: str
    env: str
    reward: str | None
    horizon: int
    discount: float | None
    max_episodes: int | None
    max_queries: int | None
    max_steps: int | None = None
    earlier: str | None = None  # a hash of the earlier answers

    def to_json(self) -> str:
        """Without what is optional and absent, so that such a setting changes no identity."""
        fields = attrs.asdict(self, filter=lambda field, value: value != field.default)
        return json.dumps(fields, separators=(",", ":"))


@attrs.frozen(eq=False, slots=False)
class Composition:
    """A checked mix, ready to run with any seed."""

    learner: Learner
    oracle: PreferenceOracle | NumericOracle
    problem: AnyProblem
    settings: Settings
    notes: tuple[str, ...] = ()
    black_box: str = ""  # its fingerprint. A table has a hash instead.
    earlier: tuple[Comparison, ...] = ()
    rater: str | None = None
    parts: Mapping[str, object] = attrs.Factory(dict)  # what the specs of `settings` describe
    warnings: tuple[str, ...] = ()  # about its inputs

    @cached_property
    def budget(self) -> Budget:
        """The caps."""
        return Budget(
            self.settings.max_episodes, self.settings.max_queries, self.settings.max_steps
        )


def _whole(count: Any) -> Any:
    """A numpy integer, or a float such as 1e6, as Python's own integer."""
    whole = isinstance(count, np.integer) or (isinstance(count, float) and count.is_integer())
    return int(count) if whole else count


def nobody(first: object, second: object) -> Answer:
    """The oracle of a run that asks nothing, on a problem with no rewards for another to judge."""
    return Answer.SKIP


def assemble(*parts: Any, **settings: Any) -> Composition:
    """See `_assemble`. The composition keeps the warnings about its inputs."""
    with collect_warnings() as warnings:
        composition = _assemble(*parts, **settings)
    return attrs.evolve(composition, warnings=tuple(warnings))


def _assemble(
    learner: object,
    oracle: object = None,
    env: object = "lottery",
    reward: object = None,
    *,
    horizon: int | None = None,
    discount: float | None = None,
    episodes: int | None = None,
    queries: int | None = None,
    steps: int | None = None,
    answers: Matcher | None = None,
    rater: str | None = None,
) -> Composition:
    """Create the parts, fill in the defaults, and check that they fit each other."""
    horizon, episodes, queries, steps = map(_whole, (horizon, episodes, queries, steps))
    require_count(steps, "cap on steps", 0, limits.BUDGET)
    require_count(episodes, "cap on episodes", 0, limits.BUDGET)
    require_count(queries, "cap on queries", 0, limits.BUDGET)
    agent = create("learner", learner)
    takes_numbers = Need.NUMBERS in needs(agent)
    default_oracle = "numeric" if takes_numbers else "zero-one"
    judge = create("oracle", default_oracle if oracle is None else oracle)
    built = build_environment(env, functools.partial(foresee, [agent], horizon))
    if (
        isinstance(agent, FramedLearner)
        and horizon is None
        and isinstance(discount, float)
        and 0 < discount < 1
    ):
        with blaming("learner", agent):
            horizon = agent.frame_length(discount)
    rewarded = reward is not None or not getattr(judge, "ignores_rewards", False)
    problem, reward_spec = pose(built, reward, horizon, discount, rewarded)
    require_whole_episodes(problem, horizon)
    if oracle is None and queries == 0 and problem.reward is None and not takes_numbers:
        judge = create("oracle", nobody)
    _check_mix(agent, judge, problem, built.spec)

    notes = []
    if takes_numbers and not isinstance(judge, NumericOracle):
        adapter = learner_for(Offer.NUMBERS, "turn comparisons into numbers")
        notes.append(
            f"{name_of(agent)} takes numbers, so it learns from comparisons through {adapter.name}."
        )
        inner, agent = agent, create("learner", adapter.factory(inner=agent))
        if isinstance(problem, ContinuousProblem) and Offer.CONTINUOUS not in offers(agent):
            raise InputError(
                f"{name_of(inner)} takes numbers, and {adapter.name} makes them from comparisons "
                "only on tabular problems. Leave the oracle out, or use a learner that takes "
                f"comparisons, such as {_names(Offer.FEW_QUESTIONS)}."
            )
    if answers and Offer.EARLIER_ANSWERS not in offers(agent):
        raise InputError(
            f"{name_of(agent)} can use only answers to its own questions. These start from earlier "
            f"ones: {_names(Offer.EARLIER_ANSWERS)}."
        )
    earlier = tuple(answers(problem, notes)) if answers else ()
    continuous = isinstance(problem, ContinuousProblem)
    budget = fill_budget(agent, episodes, queries, notes, steps, continuous)
    settings = Settings(
        *(describe(agent), describe(judge), built.spec, reward_spec, problem.horizon),
        *(problem.discount, budget.episodes, budget.queries, budget.steps, _digest(earlier)),
    )
    with blaming("learner", agent):
        getattr(agent, "validate", lambda *_: None)(problem.shape(budget))
    with blaming("oracle", judge):
        getattr(judge, "validate", lambda *_: None)(problem.shape(budget))
    scorer = reward_spec and create("reward", "additive" if reward is None else reward)
    parts = {"learner": agent, "oracle": judge, "env": built.component, "reward": scorer}
    return Composition(
        agent, judge, problem, settings, tuple(notes), built.black_box, earlier, rater, parts
    )


def foresee(learners: Sequence[object], horizon: object, size: tuple[int, int, int]) -> None:
    """Let learners refuse a large problem by its size, before it is built."""
    states, actions, own = size
    if states * actions > LARGE:
        steps = horizon if isinstance(horizon, int) and horizon > 0 else own
        for learner in learners:
            with blaming("learner", learner):
                getattr(learner, "validate", lambda *_: None)(
                    Shape(states, actions, steps, True, 1, Budget(limits.BUDGET, limits.BUDGET))
                )


def _digest(earlier: Sequence[Comparison]) -> str | None:
    text = json.dumps([comparison_to_record(attrs.evolve(c, id=None)) for c in earlier])
    return hashlib.sha256(text.encode()).hexdigest()[:16] if earlier else None


def _names(offer: Offer) -> str:
    return ", ".join(sorted(entry.name for entry in learners_with(offer))) or "none"


def _check_kind(learner: object, problem: AnyProblem, env: str) -> None:
    kind = Offer.CONTINUOUS if isinstance(problem, ContinuousProblem) else Offer.TABULAR
    if kind not in offers(learner):
        has = "continuous observations" if kind == Offer.CONTINUOUS else "finitely many states"
        raise InputError(
            f"{name_of(learner)} does not work on {kind} problems, and {env} has {has}. "
            f"These learners fit: {_names(kind)}."
        )


def _check_mix(learner: object, oracle: object, problem: AnyProblem, env: str) -> None:
    _check_kind(learner, problem, env)
    if isinstance(oracle, NumericOracle) and Need.NUMBERS not in needs(learner):
        raise InputError(
            f"{name_of(learner)} learns from comparisons, and the oracle {name_of(oracle)!r} gives "
            "numbers. Use one that compares, such as zero-one or bt."
        )
    for component in learner, oracle:
        name, needed = name_of(component), needs(component)
        if Need.SCORES in needed and problem.reward is None:
            weights = ",".join(f"{outcome}:-1" for outcome in problem.labels.outcomes)
            advice = f"state a taste: --reward 'weighted:weights=[{weights}]'"
            raise InputError(
                f"The oracle {name!r} judges by rewards, and {env} has none. Let a person judge, "
                f"with the oracle terminal or web, or {advice if weights else 'add rewards'}."
            )
        if needed & {Need.ADDITIVE, Need.NUMBERS} and not problem.additive:
            raise InputError(
                f"{name} adds up step rewards, and the reward {name_of(problem.reward)!r} is not "
                "additive. Use a learner that only compares, such as bsad or bsad-lean."
            )
        if Need.DYNAMICS in needed and problem.mdp is None:
            raise InputError(f"{name} needs known dynamics, and {env} is a black box.")
        if Need.EPISODIC in needed and problem.discount is not None:
            raise InputError(f"{name} works only in episodes. Give a horizon, not a discount.")


def fill_budget(
    learner: object,
    episodes: int | None,
    queries: int | None,
    notes: list[str],
    steps: int | None = None,
    continuous: bool = False,
) -> Budget:
    """The user's caps, with the learner's defaults where they are needed, which `notes` tells."""
    fallback = FALLBACK_STEPS if continuous else FALLBACK_BUDGET
    default: Budget = getattr(learner, "default_budget", fallback)
    if episodes is not None or default == Budget():
        return Budget(episodes, queries, steps)
    if steps is not None:  # which bounds the play, but not what a person is asked
        given = Budget(queries=default.queries if queries is None else None)
    elif queries is None:
        given = default
    else:  # a learner may stop asking, and would then never reach its cap on queries
        most = default.episodes and min(max(default.episodes, 10 * queries), limits.BUDGET)
        given = Budget(most, None, default.steps)
    if caps := [counted(n, unit) for unit, n in attrs.asdict(given).items() if n]:
        notes.append(f"{name_of(learner)} gets its default cap of {' or '.join(caps)}.")
    return Budget(
        given.episodes,
        given.queries if queries is None else queries,
        given.steps if steps is None else steps,
    )
