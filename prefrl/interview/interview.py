"""Ask and tell: a study whose caller owns the loop."""

from __future__ import annotations

import contextlib
import hashlib
import io
import os
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, Self

import attrs

import prefrl.limits as limits
from prefrl.base.errors import InputError, PrefrlError
from prefrl.base.warnings import collect_warnings
from prefrl.experiments import identity
from prefrl.experiments.adopting import PolicyLike
from prefrl.experiments.composition import Composition, assemble
from prefrl.experiments.csv_export import policy_rows, write_csv
from prefrl.experiments.duels import duellist
from prefrl.experiments.posing import BuiltEnvironment, require_count
from prefrl.experiments.result import Result
from prefrl.experiments.store import Store
from prefrl.experiments.valuation import Valuation
from prefrl.interview.earlier import Files, matcher
from prefrl.interview.export import answer_rows
from prefrl.interview.follower import Follower
from prefrl.interview.journal import Journal
from prefrl.interview.outlook import outlook
from prefrl.interview.questions import Question, Side
from prefrl.interview.restoring import (
    Absent,
    answered_by,
    differences,
    kept_policy,
    pack,
    restore,
    with_queries,
)
from prefrl.learned.policy import Policy
from prefrl.problems.continuous import ContinuousProblem
from prefrl.protocols.likes import EnvironmentLike, LearnerLike, RewardLike
from prefrl.registry.describing import name_of
from prefrl.registry.loading import default_registry
from prefrl.vocabulary.declarations import Stop
from prefrl.vocabulary.routes import Routes, distinct
from prefrl.vocabulary.trajectories import Answer


class Interview:
    """The study in the file `path`. Call `ask`, then `tell`, until `ask` returns None.

    The file is the only state that counts, so any process may take the next turn. Each call locks
    it, and a `with` block keeps it locked throughout. `queries` sets a new budget, and `rater`
    names who answers from now on.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, queries: int | None = None, rater: str | None = None
    ) -> None:
        self.path, self.rater = Path(path), rater
        self._file = self.path.absolute()
        self._follower: Follower | None = None
        self._journal: Journal | None = None
        self._holding = contextlib.ExitStack()
        self._turn = threading.RLock()
        with Store(path) as store:
            Journal(store).header()
        if queries is not None:
            with self._locked() as journal:
                mix = with_queries(restore(journal), queries, journal.answered())
                self._follow(journal, mix).catch_up(journal)

    @classmethod
    def start(
        cls,
        path: str | os.PathLike[str],
        learner: LearnerLike,
        env: EnvironmentLike,
        reward: RewardLike | None = None,
        *,
        horizon: int | None = None,
        discount: float | None = None,
        episodes: int | None = None,
        queries: int | None = None,
        seed: int = 0,
        steps: int | None = None,
        answers: Files | None = None,
        rater: str | None = None,
        baseline: PolicyLike | None = None,
    ) -> Interview:
        """Begin a study, with the arguments of `compose`. The same call again carries it on."""
        caps = {"horizon": horizon, "episodes": episodes, "queries": queries, "steps": steps}
        composition = assemble(
            learner,
            Absent(),
            env,
            reward,
            discount=discount,
            rater=rater,
            answers=matcher(answers),
            **caps,
        )
        return begin(Path(path), answered_by(composition, Absent.spec), seed, baseline)

    def ask(self) -> Question | None:
        """The open question, or None if the study is over. Asking again gives the same one."""
        with self._locked() as journal:
            follower = self._follow(journal)
            estimate = None
            if not (follower.carries and follower.is_idle(journal) and _is_posed(journal)):
                estimate = follower.catch_up(journal).estimate
            mix = follower.composition
            for entry in list(journal.entries(journal.answered() + 1)):
                first, second = (_side(routes, mix) for routes in entry.sides)
                budget = mix.settings.max_queries
                ahead = outlook(name_of(mix.learner), estimate, budget, entry.number)
                return Question(
                    entry.id, entry.number, first, second, *ahead, journal.loss_bounds()
                )
            return None

    def tell(self, question: Question | str, answer: Answer, rater: str | None = None) -> None:
        """Commit the answer to the open question, which is given as itself or by its `id`.

        A stale or repeated answer raises `InputError` and changes nothing.
        """
        name = question.id if isinstance(question, Question) else question
        if not isinstance(answer, Answer):
            raise InputError(
                f"The answer must be prefrl.Answer.FIRST, SECOND, TIE or SKIP, not {answer!r}."
            )
        with self._locked() as journal:
            if not journal.answer(str(name), answer, rater or self.rater):
                raise InputError(
                    f"{name!r} is not the id of the open question: it has been answered or "
                    "withdrawn. This answer is not counted. Call ask() for the open question."
                )
            self._refresh(journal)

    def undo(self) -> bool:
        """Take back the last answer, so that its question is next. False if there is none."""
        with self._locked() as journal:
            carries = False
            with contextlib.suppress(PrefrlError):
                carries = self._follow(journal).carries
            undone = journal.undo(reopen=carries)
            if not carries:
                self._refresh(journal)
            return undone

    def result(self) -> Result:
        """The result of the answers so far. Its `stop` is `paused` until the study is over."""
        with self._locked() as journal:
            idle = self._follower is None or self._follower.is_idle(journal)
            stored = journal.result() if idle and _is_posed(journal) else None
            if stored is not None and stored.queries == journal.answered():
                return stored
            return journal.standing(self._follow(journal).catch_up(journal).result())

    @property
    def progress(self) -> tuple[str, float, float] | None:
        """While a call waits on the learner: what it is doing, how much is done, and of how much.

        Any thread may read it.
        """
        return self._follower.progress if self._follower else None

    def demonstration(self) -> Side | None:
        """One episode of the policy so far, in a continuous problem."""
        network = self.result().policy.network
        if network is None:
            return None
        with self._locked() as journal:
            mix = self._follow(journal).composition
            return _side(distinct([Valuation.of(mix.problem).episode(network)]), mix)

    @property
    def baseline(self) -> Policy | None:
        """The policy that this study's own is compared with."""
        with Store(self._file) as store:
            return Journal(store).baseline()

    def compare_with(self, baseline: PolicyLike) -> None:
        """Keep a baseline, for the explanation and the duel."""
        with self._locked() as journal:
            follower = self._follow(journal)
            with collect_warnings() as warnings:
                journal.set_baseline(kept_policy(baseline, follower.composition.problem))
            every = (*follower.composition.warnings, *warnings)
            follower.composition = attrs.evolve(follower.composition, warnings=every)

    def explanation(self) -> str:
        """A page of HTML that explains the result so far, and needs no other file."""
        from prefrl.interview.accounts import account_of
        from prefrl.report.explanation import explanation_page

        result = self.result()
        with self._locked() as journal:
            problem = self._follower.composition.problem if self._follower else None
            return explanation_page(account_of(journal.store, result, problem))

    def duel(self) -> Interview:
        """The blind test of the policy so far against the baseline, in files beside the study."""
        if (baseline := self.baseline) is None:
            raise InputError("This study has no baseline. Give it one with --baseline.")
        policies = self.result().policy, baseline
        digest = hashlib.sha256(b"".join(policy._digest().encode() for policy in policies))
        stem = self._file.with_name(f"{self._file.stem}-duel-{digest.hexdigest()[:6]}")
        for side, policy in zip(("learned", "baseline"), policies, strict=True):
            policy.save(f"{stem}-{side}.npz")
        with self._locked() as journal:
            mix = self._follow(journal).composition
        env = BuiltEnvironment(mix.settings.env, mix.problem.model, mix.black_box)
        duel = assemble(
            duellist(f"{stem}-learned.npz", f"{stem}-baseline.npz"),
            *(Absent(), env, mix.parts["reward"]),
            horizon=mix.settings.horizon,
            discount=mix.settings.discount,
            rater=self.rater,
        )
        return begin(Path(f"{stem}.db"), answered_by(duel, mix.settings.oracle), 0)

    def export(self, what: Literal["policy", "answers"]) -> str:
        """The policy so far, or the answers, as CSV that is safe to open in a spreadsheet."""
        if what not in ("policy", "answers"):
            raise InputError(f"An interview exports 'policy' or 'answers', not {what!r}.")
        text = io.StringIO()
        if what == "policy":
            write_csv(policy_rows(self.result()), text)
        else:
            with Store(self._file) as store:
                write_csv(answer_rows(store), text)
        return text.getvalue()

    def __enter__(self) -> Self:
        if self._journal is None:
            self._journal = self._holding.enter_context(self._open())
        return self

    def __exit__(self, *_: object) -> None:
        with self._turn, self._holding:
            journal, self._journal = self._journal, None
            if self._follower:
                self._follower.stop(journal)

    def _refresh(self, journal: Journal) -> None:
        """Bring the stored result up to date. If that fails, the next `ask` says why."""
        with contextlib.suppress(PrefrlError):
            self._follow(journal).catch_up(journal)

    def _follow(self, journal: Journal, composition: Composition | None = None) -> Follower:
        """The follower, which from now on runs `composition` if one is given."""
        if self._follower is None:
            recorded = journal.header().configuration.settings
            self._follower = Follower(composition or restore(journal), recorded)
            weakref.finalize(self, self._follower.stop)
        return self._follower

    @contextlib.contextmanager
    def _open(self) -> Iterator[Journal]:
        if not self._file.is_file():
            raise InputError(f"There is no study at {str(self.path)!r}.")
        with Store(self._file, write=True) as store:
            yield Journal(store)

    @contextlib.contextmanager
    def _locked(self) -> Iterator[Journal]:
        with self._turn:
            held = self._journal
            with contextlib.nullcontext(held) if held else self._open() as journal:
                yield journal


def begin(
    path: Path, composition: Composition, seed: int, baseline: PolicyLike | None = None
) -> Interview:
    """The interview of a new study, or of the one in `path` if that is the same study."""
    require_count(seed, "seed", 0, limits.BUDGET)
    with collect_warnings() as warnings:
        kept = None if baseline is None else kept_policy(baseline, composition.problem)
    composition = attrs.evolve(composition, warnings=(*composition.warnings, *warnings))
    with Store(path, write=True) as store:
        journal, mdp = Journal(store), composition.problem.mdp
        if not journal.ever_answered():
            copy = None if mdp is None else pack(mdp)
            journal.begin(composition, int(seed), [*default_registry().files], copy)
        header = journal.header()
        then = identity.spelt(composition, identity.spelling(header.configuration.settings))
        composition = attrs.evolve(composition, settings=then)
        if found := differences(header, composition, seed):
            raise InputError(
                f"{str(path)!r} holds the answers of a study with another "
                f"{' and '.join(found)}, so it is left as it is. Carry that study on with "
                "`prefrl resume`, where --queries raises its budget, or name a new file."
            )
        if kept is not None:
            journal.set_baseline(kept)
        interview = Interview(path, rater=composition.rater)
        with collect_warnings() as edits:
            store.warn_of_edits(header.configuration.id, composition)
        warnings = [*composition.warnings, *edits]
        interview._follow(
            journal, attrs.evolve(composition, notes=header.notes, warnings=tuple(warnings))
        )
    return interview


def reopen(path: Path, queries: int | None, oracle: str, rater: str | None = None) -> Interview:
    """The interview of a stored study, which from now on is answered by `oracle`."""
    interview = Interview(path, rater=rater)
    with interview._locked() as journal:
        mix = answered_by(restore(journal), oracle)
        if queries is not None:
            mix = with_queries(mix, queries, journal.answered())
        interview._follow(journal, mix)
    return interview


def _is_posed(journal: Journal) -> bool:
    """The learner has had its say on the last answer: there is a next question, or an end."""
    if any(journal.entries(journal.answered() + 1)):
        return True
    stored = journal.result()
    return (
        stored is not None and stored.stop != Stop.PAUSED and stored.queries == journal.answered()
    )


def _side(routes: Routes, composition: Composition) -> Side:
    problem = composition.problem
    if isinstance(problem, ContinuousProblem):
        film = Valuation.of(problem).twin.model.frames  # type: ignore[union-attr]
        return Side(
            routes, problem.labels, film=film, fps=getattr(problem.source, "fps", None) or 30
        )
    ends = {route.states[-1] for route in routes}
    forced = frozenset(state for state in ends if problem.model.allowed[state].sum() == 1)
    return Side(routes, problem.labels, forced)
