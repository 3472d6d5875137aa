"""A study's mix: puts it on record, together again from the file, and changes it on the way."""

import contextlib
from typing import Any

import attrs
from numpy.random import Generator

import prefrl.limits as limits
from prefrl.base.errors import InputError, Pause, PrefrlError
from prefrl.base.warnings import collect_warnings, warn
from prefrl.data.declarations import Budget, Offer, Stop
from prefrl.data.trajectories import Answer, Batch
from prefrl.limits import require_count
from prefrl.problems.building import BuiltEnvironment, build_environment
from prefrl.registry import specs
from prefrl.registry.abilities import offers
from prefrl.registry.describing import describe, name_of
from prefrl.registry.loading import default_registry
from prefrl.registry.rules import is_rule
from prefrl.runs import identity
from prefrl.runs.composition import Composition, assemble, fill_budget, with_baseline
from prefrl.runs.policy_io import PolicyLike
from prefrl.storage.journal import Header, Journal
from prefrl.tabular.table import MDP

FEW_MORE = 5  # questions about one doubt


class Absent:
    """Holds the oracle's place in a study that is answered by ask and tell."""

    spec = "ask-and-tell"

    def compare(self, first: Batch, second: Batch, rng: Generator) -> Answer:
        raise Pause


def begin(journal: Journal, mix: Composition, seed: int) -> Composition:
    """Put a new study on record, or check that the journal is of the same one. Returns its mix."""
    require_count(seed, "seed", 0, limits.BUDGET)
    if isinstance(mix.oracle, Absent):
        mix = changed(mix, oracle=Absent.spec)
    if not journal.ever_answered():
        with journal.store.writing():
            number, plugins = identity.register(journal.store, mix), [*default_registry().files]
            journal.begin(number, int(seed), mix.problem, plugins)
            journal.keep_inputs(mix.earlier, mix.notes, mix.warnings)
    header = journal.header()
    then = identity.spelt(mix, identity.spelling(header.configuration.settings))
    mix = attrs.evolve(mix, settings=then)
    if found := _differences(header, mix, seed):
        raise InputError(
            f"{journal.store.name} holds the answers of a study with another "
            f"{' and '.join(found)}, so it is left as it is. Carry that study on with "
            "`prefrl resume`, where --queries raises its budget, or name a new file."
        )
    with collect_warnings() as edits:
        identity.warn_of_edits(journal.store, header.configuration.id, mix)
    mix = attrs.evolve(mix, notes=header.notes, warnings=(*mix.warnings, *edits))
    if mix.baseline is None:
        return _with_stored_baseline(mix, journal)
    journal.set_baseline(mix.baseline, mix.baseline_name)
    return mix


def _differences(header: Header, mix: Composition, seed: int) -> list[str]:
    """What sets this mix apart from the study on record."""
    stored, mdp = header.configuration, mix.problem.mdp
    old, new = stored.settings, mix.settings
    pairs = {
        "learner": (old.learner, new.learner),
        "problem": (
            (old.env, stored.mdp_hash, stored.labels),
            (new.env, mdp and mdp.digest, mix.problem.labels),
        ),
        "reward": (old.reward, new.reward),
        "horizon": (old.horizon, new.horizon),
        "discount": (old.discount, new.discount),
        "budget": (Budget(old.max_episodes, old.max_queries, old.max_steps), mix.budget),
        "set of earlier answers or stated worths": (old.earlier, new.earlier),
        "requirement": (old.require, new.require),
        "seed": (header.seed, seed),
    }
    return [name for name, (was, now) in pairs.items() if was != now]


def restore(journal: Journal, baseline: PolicyLike | None = None) -> Composition:
    """The study's mix, from its specs and its copy of the table, and with any new `baseline`."""
    header = journal.header()
    settings = header.configuration.settings
    for warning in header.warnings:
        warn(warning)
    try:
        mix = assemble(
            settings.learner,
            Absent(),
            _environment(header, journal.table()),
            settings.reward,
            horizon=settings.horizon,
            discount=settings.discount,
            episodes=settings.max_episodes,
            queries=settings.max_queries,
            steps=settings.max_steps,
        )
    except InputError as error:
        advice = "If a part was a Python object, repeat the call that began the study."
        if header.plugins:
            files = ", ".join(map(repr, header.plugins))
            advice = f"It was begun with --plugin {files}; load that again."
        raise InputError(
            f"Cannot put the study {journal.store.name} together again. {error} {advice} "
            "Its answers are safe, and `prefrl export --what answers` lists them."
        ) from error
    earlier, notes, warnings = journal.earlier(), header.notes, header.warnings
    mix = attrs.evolve(mix, settings=settings, earlier=earlier, notes=notes, warnings=warnings)
    return _with_stored_baseline(mix, journal) if baseline is None else with_baseline(mix, baseline)


def _environment(header: Header, mdp: MDP | None) -> BuiltEnvironment:
    spec = header.configuration.settings.env
    if mdp is None:
        return build_environment(spec)
    if header.drawn:  # code is never stored, so only the environment itself can still draw
        with contextlib.suppress(PrefrlError):
            today = build_environment(spec).model
            if isinstance(today, MDP) and today.digest == mdp.digest:
                mdp = attrs.evolve(mdp, labels=attrs.evolve(mdp.labels, draw=today.labels.draw))
    return BuiltEnvironment(spec, mdp)


def _with_stored_baseline(mix: Composition, journal: Journal) -> Composition:
    """A study holds no code, so a Python rule is read again from its file."""
    stored = journal.baseline()
    if stored and stored.rule and is_rule(name := stored.rule.name):
        try:
            today = with_baseline(mix, name).baseline
        except InputError as error:
            raise InputError(f"The study's baseline is {name}. {error} Give --baseline.") from None
        if today and today._digest() != stored._digest():
            raise InputError(
                f"The study's baseline, {name}, has been edited. To go on with it as it is now, "
                f"add --baseline {name}"
            )
    return attrs.evolve(mix, baseline=stored, baseline_name=journal.header().baseline_name)


def changed(mix: Composition, **settings: Any) -> Composition:
    """The mix, with these of its settings replaced."""
    return attrs.evolve(mix, settings=attrs.evolve(mix.settings, **settings))


def extended(
    mix: Composition, journal: Journal, queries: int | None, focus: str | None = None
) -> Composition:
    """The mix as it would be had it been given this cap on queries from the start.

    The new questions are about the `focus`, and a few more if there is no cap. A learner that had
    stopped at its tolerance goes on without one, if it can start from the answers so far.
    """
    answered, stored = journal.answered(), journal.result()
    queries = answered + FEW_MORE if queries is None else queries
    require_count(queries, "cap on queries", 0, limits.BUDGET)
    if queries < answered:
        raise InputError(
            f"The study has {answered:,} answers already, so its budget cannot be {queries:,}. "
            "--queries is the total, with those answers."
        )
    learner, old, problem = mix.learner, mix.budget, mix.problem
    stale: list[str] = []
    defaults = [
        fill_budget(learner, Budget(queries=n), problem, stale) for n in (None, old.queries)
    ]
    notes = [note for note in mix.notes if note not in stale]
    given = Budget() if old in defaults else old
    budget = fill_budget(learner, attrs.evolve(given, queries=queries), problem, notes)
    mix = changed(mix, max_episodes=budget.episodes, max_queries=queries, max_steps=budget.steps)

    parameters: dict[str, object] = {}
    if focus and not hasattr(learner, "focus"):
        raise InputError(f"{name_of(learner)} cannot focus its questions.")
    if focus or getattr(learner, "focus", None):
        parameters["focus"] = specs.guess(specs.parse(f":f={focus or []}").values["f"])
    satisfied = stored and stored.stop == Stop.IDENTIFIED and queries > answered
    if satisfied and hasattr(learner, "tolerance") and Offer.EARLIER_ANSWERS in offers(learner):
        parameters["tolerance"] = None
    if parameters:
        learner = attrs.evolve(learner, **parameters)  # type: ignore[misc]
        if hasattr(learner, "validate"):
            learner.validate(problem.shape(budget))
        mix = changed(mix, learner=describe(learner))
    parts = {**mix.parts, "learner": learner}
    return attrs.evolve(mix, learner=learner, parts=parts, notes=tuple(notes))
