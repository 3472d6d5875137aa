"""What a study stands for: its runs, less those that a longer one repeats, and its answers."""

import heapq
import itertools
import os
from collections.abc import Iterator

import attrs

from prefrl.base.errors import InputError
from prefrl.data.feedback import Feedback
from prefrl.models.result import Result
from prefrl.storage.journal import Journal
from prefrl.storage.store import Configuration, Store, decoded


def families(store: Store) -> list[list[Configuration]]:
    """A study's mixes, with those together that differ only in their budgets."""
    found: dict[object, list[Configuration]] = {}
    for mix in store.configurations():
        bare = attrs.evolve(mix.settings, max_episodes=None, max_queries=None, max_steps=None)
        found.setdefault((bare, mix.mdp_hash, mix.labels), []).append(mix)
    return list(found.values())


def standing_results(store: Store) -> Iterator[Result]:
    """A study's runs, in which the longest stands for those that differ from it only in budget."""
    for family in families(store):
        by_seed = heapq.merge(*map(store.results, family), key=lambda result: result.seed)
        for _, runs in itertools.groupby(by_seed, lambda result: result.seed):
            *shorter, longest = sorted(runs, key=lambda result: (result.queries, result.steps))
            yield from (result for result in shorter if _answered_otherwise(result, longest))
            yield longest


def _answered_otherwise(one: Result, other: Result) -> bool:
    """Equal specs can hide different oracles, as when a prompt's file is edited."""
    for ours, theirs in zip(one.answers, other.answers, strict=False):
        if (ours.sides, ours.rater) != (theirs.sides, theirs.rater):
            break
        if ours.answer != theirs.answer:
            return True
    return False


def stored_answers(store: Store) -> Iterator[Feedback]:
    """A study's feedback, less its stated worths."""
    return (feedback for feedback in stored_feedback(store) if feedback.worth is None)


def stored_feedback(store: Store) -> Iterator[Feedback]:
    """That of a person, or else what simulated runs have kept, failed ones too."""
    if (journal := Journal(store)).exists():
        yield from (*journal.earlier(), *journal.answers())
        return
    for result in standing_results(store):
        yield from result.answers
    for mix in store.configurations():
        for row in store.failures(mix.id):
            with store.reading(f"the run of seed {row.seed}"):
                answers = decoded(row.answers, mix.labels)
            yield from answers


def sole_result(study: str | os.PathLike[str]) -> Result:
    """The run of a study that has one."""
    with Store(study) as store:
        found = list(itertools.islice(standing_results(store), 2))
    if len(found) != 1:
        raise InputError(
            f"{str(study)!r} holds {'several runs' if found else 'no finished run'}, so it is "
            "not one policy. Save the one that you mean with result.policy.save(path)."
        )
    return found[0]
