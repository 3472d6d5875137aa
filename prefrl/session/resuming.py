"""A study's mix: puts it on record, and together again from the file."""

import contextlib
import os

import attrs
from numpy.random import Generator

import prefrl.limits as limits
from prefrl.base.errors import InputError, Pause, PrefrlError
from prefrl.base.warnings import collect_warnings, warn
from prefrl.data.declarations import Budget
from prefrl.data.trajectories import Answer, Batch
from prefrl.limits import require_count
from prefrl.problems.building import BuiltEnvironment, build_environment
from prefrl.registry.loading import default_registry
from prefrl.runs import identity
from prefrl.runs.composition import Composition, assemble, fill_budget
from prefrl.runs.policy_io import PolicyLike, kept_policy
from prefrl.storage.journal import Header, Journal
from prefrl.storage.store import Store
from prefrl.tabular.table import MDP


class Absent:
    """Holds the oracle's place in a study that is answered by ask and tell."""

    spec = "ask-and-tell"

    def compare(self, first: Batch, second: Batch, rng: Generator) -> Answer:
        raise Pause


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


def restore(journal: Journal) -> Composition:
    """The study's mix, from its specs and its copy of the table."""
    header = journal.header()
    settings = header.configuration.settings
    for warning in header.warnings:
        warn(warning)
    try:
        composition = assemble(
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
            f"Cannot put the study {str(journal.store.path)!r} together again. {error} {advice} "
            "Its answers are safe, and `prefrl export --what answers` lists them."
        ) from error
    said = {"notes": header.notes, "warnings": header.warnings}
    return attrs.evolve(composition, settings=settings, earlier=journal.earlier(), **said)  # type: ignore[arg-type]


def begin(
    path: str | os.PathLike[str],
    mix: Composition,
    seed: int,
    baseline: PolicyLike | None,
    oracle: str | None = None,
) -> Composition:
    """Put a new study on record, or check that `path` holds the same one. Returns its mix."""
    require_count(seed, "seed", 0, limits.BUDGET)
    with collect_warnings() as warnings:
        kept = None if baseline is None else kept_policy(baseline, mix.problem)
    settings = attrs.evolve(mix.settings, oracle=oracle or mix.settings.oracle)
    mix = attrs.evolve(mix, settings=settings, warnings=(*mix.warnings, *warnings))
    with Store(path, write=True) as store:
        journal = Journal(store)
        if not journal.ever_answered():
            number, plugins = identity.register(store, mix), [*default_registry().files]
            journal.begin(number, int(seed), mix.problem, mix.earlier, plugins)
            journal.remark(mix.notes, mix.warnings)
        header = journal.header()
        then = identity.spelt(mix, identity.spelling(header.configuration.settings))
        mix = attrs.evolve(mix, settings=then)
        if found := _differences(header, mix, seed):
            raise InputError(
                f"{str(path)!r} holds the answers of a study with another "
                f"{' and '.join(found)}, so it is left as it is. Carry that study on with "
                "`prefrl resume`, where --queries raises its budget, or name a new file."
            )
        if kept is not None:
            journal.set_baseline(kept)
        with collect_warnings() as edits:
            identity.warn_of_edits(store, header.configuration.id, mix)
    return attrs.evolve(mix, notes=header.notes, warnings=(*mix.warnings, *edits))


def revised(
    composition: Composition, journal: Journal, queries: int | None, oracle: str | None = None
) -> Composition:
    """The mix as it would be had it been given this cap on queries and this oracle at the start."""
    settings = attrs.evolve(composition.settings, oracle=oracle or composition.settings.oracle)
    if queries is None:
        return attrs.evolve(composition, settings=settings)
    require_count(queries, "cap on queries", 0, limits.BUDGET)
    if queries < (answered := journal.answered()):
        raise InputError(
            f"The study has {answered:,} answers already, so its budget cannot be {queries:,}. "
            "--queries is the total, with those answers."
        )
    learner, old = composition.learner, composition.budget
    stale: list[str] = []
    problem = composition.problem
    defaults = [
        fill_budget(learner, Budget(queries=n), problem, stale) for n in (None, old.queries)
    ]
    notes = [note for note in composition.notes if note not in stale]
    given = Budget() if old in defaults else old
    budget = fill_budget(learner, attrs.evolve(given, queries=queries), problem, notes)
    settings = attrs.evolve(
        settings, max_episodes=budget.episodes, max_queries=queries, max_steps=budget.steps
    )
    return attrs.evolve(composition, settings=settings, notes=tuple(notes))


def _differences(header: Header, composition: Composition, seed: int) -> list[str]:
    """What sets this mix apart from the study on record."""
    stored, mdp = header.configuration, composition.problem.mdp
    old, new = stored.settings, composition.settings
    pairs = {
        "learner": (old.learner, new.learner),
        "problem": (
            (old.env, stored.mdp_hash, stored.labels),
            (new.env, mdp and mdp.digest, composition.problem.labels),
        ),
        "reward": (old.reward, new.reward),
        "horizon": (old.horizon, new.horizon),
        "discount": (old.discount, new.discount),
        "budget": (
            (old.max_episodes, old.max_queries, old.max_steps),
            (new.max_episodes, new.max_queries, new.max_steps),
        ),
        "set of earlier answers": (old.earlier, new.earlier),
        "seed": (header.seed, seed),
    }
    return [name for name, (was, now) in pairs.items() if was != now]
