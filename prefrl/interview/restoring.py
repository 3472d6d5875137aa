"""Keeps a copy of a study's problem, and puts the study's parts together again from its file."""

import contextlib
import io
import zipfile

import attrs
import numpy as np
from numpy.random import Generator

import prefrl.limits as limits
from prefrl.errors import InputError, Pause, PrefrlError
from prefrl.experiments.composition import (
    BuiltEnvironment,
    Composition,
    assemble,
    build_environment,
    fill_budget,
    require_count,
)
from prefrl.interview.journal import Header, Journal
from prefrl.mdp.table import MDP
from prefrl.trajectories import Answer, Batch

ARRAYS = "offsets", "next_states", "probabilities", "rewards", "ends", "start"


class Absent:
    """Holds the oracle's place in a study that is answered by ask and tell."""

    spec = "ask-and-tell"

    def compare(self, first: Batch, second: Batch, rng: Generator) -> Answer:
        raise Pause


def pack(mdp: MDP) -> bytes:
    """The numbers of a table, bit for bit, as an .npz file."""
    arrays = {name: getattr(mdp, name) for name in ARRAYS if getattr(mdp, name) is not None}
    file = io.BytesIO()
    np.savez_compressed(file, states=mdp.states, actions=mdp.actions, **arrays)
    return file.getvalue()


def _unpack(copy: bytes, header: Header) -> MDP:
    damaged = InputError("Its copy of the problem is damaged.")
    try:
        with np.load(io.BytesIO(copy), allow_pickle=False) as saved:
            arrays = {name: saved[name] for name in ARRAYS if name != "rewards"}
            mdp = MDP(
                *(int(saved["states"]), int(saved["actions"])),
                **arrays,
                rewards=saved.get("rewards"),
                horizon=None,
                labels=header.configuration.labels,
            )
    except (ValueError, KeyError, OSError, EOFError, zipfile.BadZipFile):
        raise damaged from None
    if mdp.digest != header.configuration.mdp_hash:
        raise damaged
    return mdp


def _environment(header: Header, copy: bytes | None) -> BuiltEnvironment:
    spec = header.configuration.settings.env
    if copy is None:
        return build_environment(spec)
    mdp = _unpack(copy, header)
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
    try:
        composition = assemble(
            *(settings.learner, Absent(), _environment(header, journal.problem()), settings.reward),
            horizon=settings.horizon,
            discount=settings.discount,
            episodes=settings.max_episodes,
            queries=settings.max_queries,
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
    return answered_by(attrs.evolve(composition, notes=header.notes), settings.oracle)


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
    defaults = [fill_budget(learner, None, cap, stale) for cap in (None, old.queries)]
    notes = [note for note in composition.notes if note not in stale]
    budget = fill_budget(learner, None if old in defaults else old.episodes, queries, notes)
    settings = attrs.evolve(composition.settings, max_episodes=budget.episodes, max_queries=queries)
    return attrs.evolve(composition, settings=settings, notes=tuple(notes))
