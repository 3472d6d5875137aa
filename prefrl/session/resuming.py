"""Puts a study's mix together again from its file, and tells whether another mix is the same."""

import contextlib

import attrs
from numpy.random import Generator

import prefrl.limits as limits
from prefrl.base.errors import InputError, Pause, PrefrlError
from prefrl.base.warnings import warn
from prefrl.data.declarations import Budget
from prefrl.data.trajectories import Answer, Batch
from prefrl.limits import require_count
from prefrl.problems.building import BuiltEnvironment, build_environment
from prefrl.runs.composition import Composition, assemble, fill_budget
from prefrl.storage.journal import Header, Journal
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


def answered_by(composition: Composition, oracle: str) -> Composition:
    """The same mix, on record as answered by the oracle of this spec."""
    return attrs.evolve(composition, settings=attrs.evolve(composition.settings, oracle=oracle))


def with_queries(composition: Composition, queries: int, answered: int) -> Composition:
    """The mix as it would be had it been given this cap on queries from the start."""
    require_count(queries, "cap on queries", 0, limits.BUDGET)
    if queries < answered:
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
    caps = {"max_episodes": budget.episodes, "max_queries": queries, "max_steps": budget.steps}
    settings = attrs.evolve(composition.settings, **caps)  # type: ignore[arg-type]
    return attrs.evolve(composition, settings=settings, notes=tuple(notes))


def differences(header: Header, composition: Composition, seed: int) -> list[str]:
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
