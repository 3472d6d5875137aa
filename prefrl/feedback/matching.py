"""Matches answers from elsewhere to today's problem, by names and outcomes."""

import collections
import functools
import os
import re
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import attrs
import numpy as np

import prefrl.limits as limits
from prefrl.base.arrays import Floats
from prefrl.base.errors import InputError
from prefrl.base.text import UNIT, key_of
from prefrl.data.feedback import Feedback
from prefrl.data.labels import Labels
from prefrl.data.routes import Route, totals_only
from prefrl.data.spaces import Real
from prefrl.data.trajectories import Answer
from prefrl.feedback.choices import Choices
from prefrl.feedback.export import portable
from prefrl.feedback.files import DataFrame, Source, read_answers, title_of
from prefrl.feedback.tables import one_name
from prefrl.problems.base import Problem

Files: TypeAlias = Source | Sequence[Source]
MOST_ANSWERS = 100_000
MOST_REASONS = 3
# A unit that multiplies its numbers, such as k€, cannot be what a name without one means.
SCALED = re.compile(
    r"[(\[].*(\b(k|mn|bn|thousands?|millions?|cents?|pence|[km](eur|usd|gbp))\b|000|%"
    r"|m[$€£¥]|[$€£¥] ?m)",
    re.IGNORECASE,
)


class _Unmatched(Exception):
    """Its message completes the sentence "They ..."."""


def listed(files: Files | None) -> list[Source]:
    """One source or several, as a list."""
    if isinstance(files, Iterable) and not isinstance(files, str | DataFrame):
        return list(files)
    return [] if files is None else [files]


def read_once(files: Sequence[Source]) -> list[Feedback]:
    """Every answer once. One is a repeat of another only if they have the same id.

    A sheet of questions may be handed to several raters, so two who are named never share one.
    """
    kept: list[Feedback] = []
    spellings: dict[str, str] = {}
    holders: dict[str | None, list[tuple[Feedback, Source]]] = collections.defaultdict(list)
    for file, answers in zip(files, _with_ids(files), strict=True):
        for feedback in answers:
            if feedback.rater and (name := one_name(feedback.rater, spellings)) != feedback.rater:
                feedback = attrs.evolve(feedback, rater=name)
            twins = [
                (twin, holder)
                for twin, holder in holders[feedback.id]
                if twin.rater == feedback.rater or None in (twin.rater, feedback.rater)
            ]
            for twin, holder in twins:
                if (twin.answer, portable(twin)) != (feedback.answer, portable(feedback)):
                    what = "verdicts" if twin.answer != feedback.answer else "totals"
                    raise InputError(
                        f"{title_of(holder)} and {title_of(file)} hold the answer {feedback.id} "
                        f"with different {what}. If one corrects the other, give only that file. "
                        "If two people gave them, name each in the column rater."
                    )
            if not twins:
                holders[feedback.id].append((feedback, file))
                kept.append(feedback)
    limits.require_at_most(len(kept), MOST_ANSWERS, "earlier answers")
    return kept


def _with_ids(files: Sequence[Source]) -> list[list[Feedback]]:
    """Each file's answers. One that has no id is known by its file, its rater and its sides."""
    read = [_episodes(file) for file in files]
    stored = {
        (portable(feedback), feedback.rater): file
        for file, answers in zip(files, read, strict=True)
        for feedback in answers
        if feedback.id is not None and len(feedback.first[0])
    }
    for file, answers in zip(files, read, strict=True):
        named = isinstance(file, str | os.PathLike)
        origin = os.path.realpath(str(file)) if named else [k is file for k in files].index(True)
        seen = collections.Counter[object]()
        for at, feedback in enumerate(answers):
            if feedback.id is None:
                seen[alike := feedback.identified(feedback.rater).id] += 1
                if stored and (text := (portable(feedback), feedback.rater)) in stored:
                    raise InputError(
                        f"{title_of(file)} has no column id, and {title_of(stored[text])} has some "
                        "of the same questions, so there is no telling if they are the same "
                        "answers. Export them again, or give only one of the two."
                    )
                answers[at] = feedback.identified(origin, feedback.rater, seen[alike])
    return read


def _episodes(file: Source) -> list[Feedback]:
    found = read_answers(file)
    if not isinstance(found, Choices):
        return found
    if found.are_items:
        raise InputError(f"{title_of(file)} compares items, not episodes. `prefrl fit` ranks them.")
    limits.require_at_most(len(found.chosen), MOST_ANSWERS, "earlier answers")
    return list(found.feedback())


def match(answers: Sequence[Feedback], problem: Problem, notes: list[str]) -> list[Feedback]:
    """The answers that fit, in the problem's numbers. `notes` says what became of the rest."""
    translator, matched = _Translator(problem), []
    stated = [feedback for feedback in answers if feedback.worth]
    answers = [feedback for feedback in answers if not feedback.worth]
    reasons = collections.Counter[str]()
    for feedback in answers:
        try:
            if feedback.answer == Answer.SKIP:
                raise _Unmatched("were skips or left blank")
            matched.append(feedback.about(translator.sides(feedback), problem.labels))
        except _Unmatched as reason:
            reasons[str(reason)] += feedback.count
    said = [f"{count:,} {why}" for why, count in reasons.most_common(MOST_REASONS)]
    if rest := reasons.total() - sum(count for _, count in reasons.most_common(MOST_REASONS)):
        said.append(f"{rest:,} do not fit in other such ways")
    if answers and not matched:
        raise InputError(f"None of the earlier answers fits this problem: {'; '.join(said)}.")
    used = sum(feedback.count for feedback in matched)
    notes.append(f"{used:,} of {used + reasons.total():,} earlier answers are used.")
    if said:
        notes.append(f"Of the earlier answers that are left out, {'; '.join(said)}.")
    notes += [
        f"Of those that are used, {count:,} {what}."
        for what, count in translator.remarks.most_common(MOST_REASONS)
    ]
    for feedback in stated:  # a worth is in units of the first outcome
        theirs, ours = feedback.labels.outcomes, problem.labels.outcomes
        name = theirs[feedback.sides[0][0].outcomes[0].index(1)]
        if fits := name in ours and ours[0] == theirs[0]:
            units = np.eye(len(ours))[[ours.index(name), 0]].tolist()
            matched.append(feedback.about([(totals_only(row),) for row in units], problem.labels))
        notes.append(f"The stated worth of {name!r} {'is kept' if fits else 'no longer fits'}.")
    return matched


@functools.lru_cache(64)
def _columns(ours: tuple[str, ...], theirs: tuple[str, ...]) -> list[int | None]:
    """Where each of our outcomes is among theirs. Either name may lack the other's unit."""
    keys = {name: key_of(name) for name in (*ours, *theirs)}
    bare = {name: key_of(UNIT.sub("", name)) for name in keys}
    found: list[int | None] = []
    for name in ours:
        same = [at for at, other in enumerate(theirs) if keys[name] == keys[other]]
        near = [
            at
            for at, other in enumerate(theirs)
            if (keys[name] == bare[other] or bare[name] == keys[other])
            and keys[other] not in map(keys.get, ours)
        ]
        found.append(same[-1] if same else near[0] if len(near) == 1 else None)
    return [None if found.count(at) > 1 else at for at in found]


def _numbered(names: Iterable[str], numbers: dict[str, int], what: str) -> list[int]:
    try:
        return [numbers[name] for name in names]
    except KeyError as name:
        raise _Unmatched(f"show the {what} {name}, which the problem does not have") from None


class _Translator:
    """Puts an answer's steps in the problem's numbers or, failing that, keeps its totals."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._labels = problem, problem.labels
        self.remarks = collections.Counter[str]()  # each completes the sentence "They ..."
        self._units: dict[str, str] = {}  # the first name with a unit that stood for each outcome

    @functools.cached_property
    def _numbers(self) -> tuple[dict[str, int], dict[str, int]]:
        labels, model = self._labels, self._problem.model
        states = {labels.state(index): index for index in range(model.states)}
        return states, {labels.action(index): index for index in range(model.actions)}

    def sides(self, feedback: Feedback) -> list[tuple[Route, ...]]:
        """Both sides. It raises `_Unmatched` if neither their steps nor their totals fit."""
        labels, remarks = feedback.labels, self.remarks
        theirs, columns = labels.outcomes, _columns(self._labels.outcomes, labels.outcomes)
        for name, at in zip(self._labels.outcomes, columns, strict=True):
            if at is not None and key_of(theirs[at]) != key_of(name):
                self._require_one_unit(name, theirs[at])
        foreign = [
            f"differ in {name!r}, which is not an outcome of this problem"
            for name in self._foreign(feedback, columns)
        ]
        stepwise = all(route.actions for side in feedback.sides for route in side)
        try:
            if stepwise:
                kept = [tuple(self._steps(r, labels, columns) for r in s) for s in feedback.sides]
                remarks.update(f"{remark} but may have swayed them" for remark in foreign)
                return kept
        except _Unmatched:
            if not columns or None in columns:
                raise
        if set(columns) <= {None}:
            ours = ", ".join(self._labels.outcomes) or "no outcomes"
            raise _Unmatched(f"are about {', '.join(theirs)}, and the problem has {ours}")
        if foreign:
            raise _Unmatched(foreign[0])
        sides = [[(self._totals(route), route.count) for route in side] for side in feedback.sides]
        if stepwise:
            remarks["count by their totals alone, since their steps no longer fit"] += 1
        for name in (n for n, at in zip(self._labels.outcomes, columns, strict=True) if at is None):
            remarks[f"do not mention {name!r}, which is taken to be equal on both sides"] += 1
        return [
            tuple(totals_only([0.0 if at is None else t[at] for at in columns], n) for t, n in side)
            for side in sides
        ]

    def _require_one_unit(self, ours: str, theirs: str) -> None:
        """One of the two names has a unit, and the other has none."""
        other = self._units.setdefault(ours, theirs)
        if key_of(other) != key_of(theirs) or SCALED.search(ours + theirs):
            raise InputError(
                f"The answers have {theirs!r}, and "
                f"{'the problem has ' + repr(ours) if other == theirs else repr(other)}, so their "
                "units may differ. Convert one, and give both the same name."
            )
        self.remarks[f"have {theirs!r}, which is taken to be in the unit of {ours!r}"] += 1

    def _foreign(self, feedback: Feedback, columns: list[int | None]) -> list[str]:
        """The outcomes in which the sides differ, and which the problem does not have."""
        names = {at: name for at, name in enumerate(feedback.labels.outcomes) if at not in columns}
        if not names:
            return []
        first, second, *_ = (
            np.average([self._totals(route) for route in side], 0, [route.count for route in side])
            for side in feedback.sides
        )
        return [name for at, name in names.items() if not np.isclose(first[at], second[at])]

    def _totals(self, route: Route) -> list[float]:
        weights = (self._problem.discount or 1.0) ** np.arange(len(route.outcomes))
        totals: list[float] = (weights @ np.array(route.outcomes)).tolist()
        return totals

    def _steps(self, route: Route, theirs: Labels, columns: list[int | None]) -> Route:
        problem = self._problem
        if route.continuous == problem.state_space.finite:
            raise _Unmatched("come from another kind of problem")
        if route.continuous:
            self._require_within(route)
        else:
            route = self._renumbered(route, theirs, problem)
        shape = len(route.actions), len(columns)
        facts = self._looked_up(route) if None in columns else np.zeros(shape)
        for ours, at in enumerate(columns):
            if at is not None:
                facts[:, ours] = [row[at] for row in route.outcomes]
        return attrs.evolve(route, outcomes=facts.tolist() if columns else (), amounts=())

    def _require_within(self, route: Route) -> None:
        actions, space = np.array(route.actions), self._problem.action_space
        if space.finite:
            fits = actions.ndim == 1 and actions.max() < space.size
        else:
            fits = actions.shape[1:] == (space.size,)
        if not fits or len(route.states[0]) != self._problem.state_space.size:
            raise _Unmatched("have other observations or actions")
        if isinstance(space, Real) and not np.allclose(space.clip(actions), actions):
            raise _Unmatched("have actions beyond this problem's bounds")

    def _renumbered(self, route: Route, theirs: Labels, problem: Problem) -> Route:
        states = _numbered(map(theirs.state, route.states), self._numbers[0], "state")
        actions = _numbered(map(theirs.action, route.actions), self._numbers[1], "action")
        for state, action in zip(states, actions, strict=False):
            if not problem.model.allowed[state, action]:
                move = f"{self._labels.action(action)!r} in {self._labels.state(state)!r}"
                raise _Unmatched(f"show {move}, which is not allowed")
        return attrs.evolve(route, states=states, actions=actions)

    def _looked_up(self, route: Route) -> Floats:
        """The outcomes of steps that were recorded without some, as the table has them."""
        if (mdp := self._problem.mdp) is None or mdp.outcomes is None:
            raise _Unmatched("do not record this problem's outcomes")
        facts = []
        moves = zip(route.states, route.actions, route.states[1:], strict=False)
        for step, (state, action, arrival) in enumerate(moves, route.start):
            row = mdp.row(state, action, step)
            chances = mdp.probabilities[row] * (mdp.next_states[row] == arrival)
            if not chances.any():
                raise _Unmatched(
                    "do not record this problem's outcomes, and show a step that it lacks"
                )
            facts.append(chances @ mdp.outcomes[row] / chances.sum())
        return np.array(facts)
