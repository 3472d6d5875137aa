"""Puts the four parts together, and refuses a mix that cannot work before anything runs."""

import functools
import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

import prefrl.limits as limits
from prefrl.base.errors import InputError
from prefrl.base.numerals import counted
from prefrl.base.warnings import collect_warnings
from prefrl.data.declarations import Budget, Need, Offer, Shape
from prefrl.data.feedback import Feedback
from prefrl.data.trajectories import Answer
from prefrl.feedback.files import Source
from prefrl.feedback.matching import Files, listed, match, read_once
from prefrl.limits import require_count
from prefrl.models.policy import Policy
from prefrl.models.settings import Settings
from prefrl.problems.base import Problem
from prefrl.problems.building import (
    build_environment,
    build_problem,
    require_whole_episodes,
)
from prefrl.protocols.parts import FramedLearner, Learner, NumericOracle, PreferenceOracle
from prefrl.registry.abilities import learner_for, learners_with, needs, offers
from prefrl.registry.blaming import blaming
from prefrl.registry.components import create
from prefrl.registry.describing import describe, name_of
from prefrl.runs.evaluator import Evaluator
from prefrl.runs.policy_io import PolicyLike, called, kept_policy
from prefrl.runs.statements import Texts, requirements, worths

LARGE = 100_000  # states × actions, from which building a table takes a noticeable time


@attrs.frozen(eq=False, slots=False)
class Composition:
    """A checked mix, ready to run with any seed."""

    learner: Learner
    oracle: PreferenceOracle | NumericOracle
    problem: Problem
    settings: Settings
    notes: tuple[str, ...] = ()
    black_box: str = ""  # its fingerprint. A table has a hash instead.
    earlier: tuple[Feedback, ...] = ()
    rater: str | None = None
    parts: Mapping[str, object] = attrs.Factory(dict)  # what the specs of `settings` describe
    warnings: tuple[str, ...] = ()  # about its inputs
    baseline: Policy | None = None  # in the problem's own terms
    baseline_name: str = "policy"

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


def assemble(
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
    answers: Files | None = None,
    rater: str | None = None,
    baseline: PolicyLike | None = None,
    worth: Texts = (),
    require: Texts = (),
) -> Composition:
    """Create the parts, fill in the defaults, and check that they fit each other."""
    horizon, episodes, queries, steps = map(_whole, (horizon, episodes, queries, steps))
    for cap, unit in (steps, "steps"), (episodes, "episodes"), (queries, "queries"):
        require_count(cap, f"cap on {unit}", 0, limits.BUDGET)
    with collect_warnings() as warnings:
        agent, notes = create("learner", learner), list[str]()
        takes_numbers = Need.NUMBERS in needs(agent)
        default_oracle = "numeric" if takes_numbers else "zero-one"
        judge = create("oracle", default_oracle if oracle is None else oracle)
        built = build_environment(env, functools.partial(foresee, [agent], horizon))
        horizon = _frame(agent, discount) if horizon is None else horizon
        rewarded = reward is not None or not getattr(judge, "ignores_rewards", False)
        problem, reward_spec = build_problem(built, reward, horizon, discount, rewarded)
        require_whole_episodes(problem, horizon)
        if oracle is None and queries == 0 and problem.reward is None and not takes_numbers:
            judge = create("oracle", nobody)
        _check_mix(agent, judge, problem, built.spec)
        if takes_numbers and not isinstance(judge, NumericOracle):
            agent = _through_comparisons(agent, problem, notes)
        earlier = _earlier(agent, listed(answers), problem, notes)
        budget = fill_budget(agent, Budget(episodes, queries, steps), problem, notes)
        for kind, part in ("learner", agent), ("oracle", judge):
            _validate(kind, part, problem.shape(budget))
    settings = Settings(
        learner=describe(agent),
        oracle=describe(judge),
        env=built.spec,
        reward=reward_spec,
        horizon=problem.horizon,
        discount=problem.discount,
        max_episodes=budget.episodes,
        max_queries=budget.queries,
        max_steps=budget.steps,
        earlier=_digest(earlier),
    )
    scorer = reward_spec and create("reward", "additive" if reward is None else reward)
    parts = {"learner": agent, "oracle": judge, "env": built.component, "reward": scorer}
    composition = Composition(
        agent,
        judge,
        problem,
        settings,
        (*notes,),
        built.black_box,
        earlier,
        rater,
        parts,
        (*warnings,),
    )
    return with_baseline(stated(composition, worth, require), baseline)


def stated(
    composition: Composition, worth: Texts = (), require: Texts = (), afresh: bool = False
) -> Composition:
    """The mix with these statements in place of any of the same kind, or `afresh` of all."""
    if not (worth or require or afresh):
        return composition
    if (worth or require) and Offer.STATEMENTS not in offers(composition.learner):
        raise InputError(
            f"{name_of(composition.learner)} takes no stated worth or requirement. These do: "
            f"{_names(Offer.STATEMENTS)}."
        )
    labels, settings = composition.problem.labels, composition.settings
    kept = [told for told in composition.earlier if not (told.worth and (worth or afresh))]
    earlier = (*kept, *worths(worth, labels))
    texts = [requirement.text(labels) for requirement in requirements(require, labels)]
    required = texts if texts or afresh else settings.require
    settings = attrs.evolve(settings, earlier=_digest(earlier), require=required)
    return attrs.evolve(composition, settings=settings, earlier=earlier)


def with_baseline(composition: Composition, baseline: PolicyLike | None) -> Composition:
    """The mix with a policy to start from and to beat."""
    if baseline is None:
        return composition
    with collect_warnings() as warnings:
        kept = kept_policy(baseline, composition.problem)
    if kept.rule and kept.rule.function:  # so that a mistake in it shows before any question
        Evaluator.of(composition.problem).episode(kept.network)
    every = tuple(dict.fromkeys([*composition.warnings, *warnings]))
    return attrs.evolve(composition, baseline=kept, baseline_name=called(baseline), warnings=every)


def _frame(learner: object, discount: object) -> int | None:
    """The horizon that a learner wants for a continuing problem, if it says."""
    if isinstance(learner, FramedLearner) and isinstance(discount, float) and 0 < discount < 1:
        with blaming("learner", learner):
            return learner.frame_length(discount)
    return None


def _through_comparisons(inner: Learner, problem: Problem, notes: list[str]) -> Learner:
    """The learner that feeds numbers, which it makes from comparisons, to `inner`."""
    adapter, name = learner_for(Offer.NUMBERS, "turn comparisons into numbers"), name_of(inner)
    notes.append(f"{name} takes numbers, so it learns from comparisons through {adapter.name}.")
    learner = create("learner", adapter.factory(inner=inner))
    if problem.offer not in offers(learner):
        raise InputError(
            f"{name} takes numbers, and {adapter.name} makes them from comparisons only on tabular "
            "problems. Leave the oracle out, or use a learner that takes comparisons, such as "
            f"{_names(Offer.FEW_QUESTIONS)}."
        )
    return learner


def _earlier(
    learner: object, files: Sequence[Source], problem: Problem, notes: list[str]
) -> tuple[Feedback, ...]:
    if files and Offer.EARLIER_ANSWERS not in offers(learner):
        raise InputError(
            f"{name_of(learner)} can use only answers to its own questions. These start from "
            f"earlier ones: {_names(Offer.EARLIER_ANSWERS)}."
        )
    return tuple(match(read_once(files), problem, notes)) if files else ()


def _validate(kind: str, part: object, shape: Shape) -> None:
    if hasattr(part, "validate"):
        with blaming(kind, part):
            part.validate(shape)


def foresee(learners: Sequence[object], horizon: object, size: tuple[int, int, int]) -> None:
    """Let learners refuse a large problem by its size, before it is built."""
    states, actions, own = size
    if states * actions > LARGE:
        steps = horizon if isinstance(horizon, int) and horizon > 0 else own
        shape = Shape(states, actions, steps, True, 1, Budget(limits.BUDGET, limits.BUDGET))
        for learner in learners:
            _validate("learner", learner, shape)


def _digest(earlier: Sequence[Feedback]) -> str | None:
    text = json.dumps([attrs.evolve(feedback, shown=None).to_record() for feedback in earlier])
    return hashlib.sha256(text.encode()).hexdigest()[:16] if earlier else None


def _names(offer: Offer) -> str:
    return ", ".join(sorted(entry.name for entry in learners_with(offer))) or "none"


def _check_mix(learner: object, oracle: object, problem: Problem, env: str) -> None:
    if (kind := problem.offer) not in offers(learner):
        has = "finitely many states" if problem.state_space.finite else "continuous observations"
        raise InputError(
            f"{name_of(learner)} does not work on {kind} problems, and {env} has {has}. "
            f"These learners fit: {_names(kind)}."
        )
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


def fill_budget(learner: object, caps: Budget, problem: Problem, notes: list[str]) -> Budget:
    """The user's caps, with the learner's defaults where they are needed, which `notes` tells."""
    episodes, queries, steps = attrs.astuple(caps)
    default: Budget = getattr(learner, "default_budget", problem.default_budget)
    if episodes is not None or default == Budget():
        return caps
    if steps is not None:  # which bounds the play, but not what a person is asked
        given = Budget(queries=default.queries if queries is None else None)
    elif queries is None:
        given = default
    else:  # a learner may stop asking, and would then never reach its cap on queries
        most = default.episodes and min(max(default.episodes, 10 * queries), limits.BUDGET)
        given = Budget(most, None, default.steps)
    if named := [counted(n, unit) for unit, n in attrs.asdict(given).items() if n]:
        notes.append(f"{name_of(learner)} gets its default cap of {' or '.join(named)}.")
    return Budget(
        given.episodes,
        given.queries if queries is None else queries,
        given.steps if steps is None else steps,
    )
