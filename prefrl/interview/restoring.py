"""Keeps a copy of a study's problem, and puts the study's parts together again from its file."""

import contextlib
import io
import shlex
import sys

import attrs
import numpy as np
from numpy.random import Generator

import prefrl.limits as limits
from prefrl.base.errors import InputError, Pause, PrefrlError
from prefrl.base.warnings import warn
from prefrl.experiments.adopting import PolicyLike, adopt, as_policy
from prefrl.experiments.composition import Composition, assemble, fill_budget
from prefrl.experiments.posing import (
    AnyProblem,
    BuiltEnvironment,
    build_environment,
    pose,
    require_count,
)
from prefrl.experiments.result import Result
from prefrl.interview.journal import Header, Journal
from prefrl.learned.policy import Policy
from prefrl.learned.saving import DAMAGE
from prefrl.mdp.log import Log
from prefrl.mdp.table import MDP
from prefrl.problems.continuous import ContinuousProblem
from prefrl.registry.components import create
from prefrl.vocabulary.declarations import Budget
from prefrl.vocabulary.trajectories import Answer, Batch

ARRAYS = "offsets", "next_states", "probabilities", "ends", "start"
OPTIONAL = "rewards", "outcomes"


class Absent:
    """Holds the oracle's place in a study that is answered by ask and tell."""

    spec = "ask-and-tell"

    def compare(self, first: Batch, second: Batch, rng: Generator) -> Answer:
        raise Pause


def pack(mdp: MDP) -> bytes:
    """The numbers of a table, bit for bit, as an .npz file."""
    arrays = {name: getattr(mdp, name) for name in (*ARRAYS, *OPTIONAL)}
    if mdp.log is not None:
        arrays |= {f"log_{k}": v for k, v in attrs.asdict(mdp.log, recurse=False).items()}
    arrays = {name: array for name, array in arrays.items() if array is not None}
    file = io.BytesIO()
    np.savez_compressed(file, states=mdp.states, actions=mdp.actions, **arrays)
    return file.getvalue()


def _unpack(copy: bytes, header: Header) -> MDP:
    damaged = InputError("Its copy of the problem is damaged.")
    try:
        with np.load(io.BytesIO(copy), allow_pickle=False) as saved:
            arrays = {name: saved[name] for name in ARRAYS}
            log = {name[4:]: saved[name] for name in saved if name.startswith("log_")}
            mdp = MDP(
                *(int(saved["states"]), int(saved["actions"])),
                **arrays,
                rewards=saved.get("rewards"),
                outcomes=saved.get("outcomes"),
                log=Log(**log) if log else None,
                horizon=None,
                labels=header.configuration.labels,
            )
    except DAMAGE:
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
    for warning in header.warnings:
        warn(warning)
    try:
        composition = assemble(
            *(settings.learner, Absent(), _environment(header, journal.problem()), settings.reward),
            horizon=settings.horizon,
            discount=settings.discount,
            episodes=settings.max_episodes,
            queries=settings.max_queries,
            steps=settings.max_steps,
            answers=(lambda *_: earlier) if (earlier := journal.earlier()) else None,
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
    return attrs.evolve(
        composition, settings=settings, notes=header.notes, warnings=header.warnings
    )


def stored_problem(journal: Journal, result: Result, env: object = None) -> AnyProblem:
    """A run's problem without its reward, from the study's copy or else from its spec.

    A study may be a stranger's, so a spec that imports a module must also be given as `env`.
    """
    if journal.exists() and (copy := journal.problem()) is not None:
        built = BuiltEnvironment(result.env, _unpack(copy, journal.header()))
    elif env is not None:
        built = build_environment(env)
        if built.spec != result.env:
            raise InputError(f"The study's environment is {result.env}, and not {built.spec}.")
    else:
        component = create("environment", result.env)
        module = getattr(component, "imports", None)
        if module is not None and module not in sys.modules:
            raise InputError(
                f"Building it would run the module {module!r}, which the study names. If you "
                f"trust that, add --env {shlex.quote(result.env)}"
            )
        built = build_environment(component)
    problem = pose(built, None, result.horizon, result.discount)[0]
    if problem.mdp and not journal.exists():
        table = pose(built, result.reward, result.horizon, result.discount)[0].mdp
        if table and table.digest not in {mix.mdp_hash for mix in journal.store.configurations()}:
            raise InputError(f"{result.env} has changed since.")
    return problem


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
    continuous = isinstance(composition.problem, ContinuousProblem)
    defaults = [
        fill_budget(learner, None, cap, stale, None, continuous) for cap in (None, old.queries)
    ]
    notes = [note for note in composition.notes if note not in stale]
    given = Budget() if old in defaults else old
    budget = fill_budget(learner, given.episodes, queries, notes, given.steps, continuous)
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


def kept_policy(given: PolicyLike, problem: AnyProblem) -> Policy:
    """A policy in the problem's own terms, for the study to keep."""
    return as_policy(adopt(given, problem, warn), problem)
