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
from typing import TYPE_CHECKING, Literal, Self

import attrs

import prefrl.limits as limits
from prefrl.base.errors import InputError, PrefrlError
from prefrl.base.warnings import collect_warnings
from prefrl.data.declarations import Stop
from prefrl.data.routes import Routes, distinct
from prefrl.data.trajectories import Answer
from prefrl.feedback.export import answer_rows
from prefrl.feedback.matching import Files
from prefrl.limits import require_count
from prefrl.models.policy import Policy
from prefrl.models.result import Result
from prefrl.problems.building import BuiltEnvironment
from prefrl.protocols.likes import EnvironmentLike, LearnerLike, RewardLike
from prefrl.registry.describing import name_of
from prefrl.registry.loading import default_registry
from prefrl.runs import identity
from prefrl.runs.composition import Composition, assemble
from prefrl.runs.duels import duellist
from prefrl.runs.evaluator import Evaluator
from prefrl.runs.policy_io import PolicyLike, kept_policy
from prefrl.session.query_estimate import estimate_queries
from prefrl.session.replay import Replay
from prefrl.session.resuming import Absent, answered_by, differences, restore, with_queries
from prefrl.storage.journal import Journal
from prefrl.storage.reading import stored_answers
from prefrl.storage.store import Store
from prefrl.views.csv_export import policy_rows, write_csv
from prefrl.views.question import Question, Side

if TYPE_CHECKING:
    from prefrl.reports.explanation import Explanation


class Session:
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
        self._replay: Replay | None = None
        self._journal: Journal | None = None
        self._holding = contextlib.ExitStack()
        self._turn = threading.RLock()
        with Store(path) as store:
            Journal(store).header()
        if queries is not None:
            with self._locked() as journal:
                mix = with_queries(restore(journal), queries, journal.answered())
                self._replaying(journal, mix).catch_up(journal)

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
    ) -> Session:
        """Begin a study, with the arguments of `compose`. The same call again carries it on."""
        caps = {"horizon": horizon, "episodes": episodes, "queries": queries, "steps": steps}
        composition = assemble(
            learner,
            Absent(),
            env,
            reward,
            discount=discount,
            rater=rater,
            answers=answers,
            **caps,
        )
        return begin(Path(path), answered_by(composition, Absent.spec), seed, baseline)

    def ask(self) -> Question | None:
        """The open question, or None if the study is over. Asking again gives the same one."""
        with self._locked() as journal:
            replay = self._replaying(journal)
            estimate = None
            if not (replay.carries and replay.is_idle(journal) and _is_posed(journal)):
                estimate = replay.catch_up(journal).estimate
            mix = replay.composition
            if (posed := journal.question()) is None:
                return None
            first, second = (_side(routes, mix) for routes in posed.sides)
            number = journal.answered() + 1
            ahead = estimate_queries(
                name_of(mix.learner), estimate, mix.settings.max_queries, number
            )
            return Question(str(posed.id), number, first, second, *ahead, journal.loss_bounds())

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
                carries = self._replaying(journal).carries
            undone = journal.undo(reopen=carries)
            if not carries:
                self._refresh(journal)
            return undone

    def result(self) -> Result:
        """The result of the answers so far. Its `stop` is `paused` until the study is over."""
        with self._locked() as journal:
            idle = self._replay is None or self._replay.is_idle(journal)
            stored = journal.result() if idle and _is_posed(journal) else None
            if stored is not None and stored.queries == journal.answered():
                return stored
            return journal.standing(self._replaying(journal).catch_up(journal).result())

    @property
    def progress(self) -> tuple[str, float, float] | None:
        """While a call waits on the learner: what it is doing, how much is done, and of how much.

        Any thread may read it.
        """
        return self._replay.progress if self._replay else None

    def demonstration(self) -> Side | None:
        """One episode of the policy so far, in a continuous problem."""
        network = self.result().policy.network
        if network is None:
            return None
        with self._locked() as journal:
            mix = self._replaying(journal).composition
            return _side(distinct([Evaluator.of(mix.problem).episode(network)]), mix)

    @property
    def baseline(self) -> Policy | None:
        """The policy that this study's own is compared with."""
        with Store(self._file) as store:
            return Journal(store).baseline()

    def compare_with(self, baseline: PolicyLike) -> None:
        """Keep a baseline, for the explanation and the duel."""
        with self._locked() as journal:
            replay = self._replaying(journal)
            with collect_warnings() as warnings:
                journal.set_baseline(kept_policy(baseline, replay.composition.problem))
            every = (*replay.composition.warnings, *warnings)
            replay.composition = attrs.evolve(replay.composition, warnings=every)

    def explanation(self) -> Explanation:
        """A page of HTML that explains the result so far, and needs no other file."""
        from prefrl.reports.explanation import explanation_page
        from prefrl.reports.studies import evidence_of

        result = self.result()
        with self._locked() as journal:
            problem = self._replay.composition.problem if self._replay else None
            return explanation_page(evidence_of(journal.store, result, problem))

    def duel(self) -> Session:
        """The blind test of the policy so far against the baseline, in files beside the study."""
        if (baseline := self.baseline) is None:
            raise InputError("This study has no baseline. Give it one with --baseline.")
        policies = self.result().policy, baseline
        digest = hashlib.sha256(b"".join(policy._digest().encode() for policy in policies))
        stem = self._file.with_name(f"{self._file.stem}-duel-{digest.hexdigest()[:6]}")
        for side, policy in zip(("learned", "baseline"), policies, strict=True):
            policy.save(f"{stem}-{side}.npz")
        with self._locked() as journal:
            mix = self._replaying(journal).composition
        env = BuiltEnvironment(mix.settings.env, mix.problem.model, mix.black_box)
        duel = assemble(
            duellist(f"{stem}-learned.npz", f"{stem}-baseline.npz"),
            Absent(),
            env,
            mix.parts["reward"],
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
                write_csv(answer_rows(stored_answers(store)), text)
        return text.getvalue()

    def __enter__(self) -> Self:
        if self._journal is None:
            self._journal = self._holding.enter_context(self._open())
        return self

    def __exit__(self, *_: object) -> None:
        with self._turn, self._holding:
            journal, self._journal = self._journal, None
            if self._replay:
                self._replay.stop(journal)

    def _refresh(self, journal: Journal) -> None:
        """Bring the stored result up to date. If that fails, the next `ask` says why."""
        with contextlib.suppress(PrefrlError):
            self._replaying(journal).catch_up(journal)

    def _replaying(self, journal: Journal, composition: Composition | None = None) -> Replay:
        """The replay, which from now on runs `composition` if one is given."""
        if self._replay is None:
            recorded = journal.header().configuration.settings
            self._replay = Replay(composition or restore(journal), recorded)
            weakref.finalize(self, self._replay.stop)
        return self._replay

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


Interview = Session


def begin(
    path: Path, composition: Composition, seed: int, baseline: PolicyLike | None = None
) -> Session:
    """The interview of a new study, or of the one in `path` if that is the same study."""
    require_count(seed, "seed", 0, limits.BUDGET)
    with collect_warnings() as warnings:
        kept = None if baseline is None else kept_policy(baseline, composition.problem)
    composition = attrs.evolve(composition, warnings=(*composition.warnings, *warnings))
    with Store(path, write=True) as store:
        journal = Journal(store)
        if not journal.ever_answered():
            number, plugins = identity.register(store, composition), [*default_registry().files]
            journal.begin(number, int(seed), composition.problem, composition.earlier, plugins)
            journal.remark(composition.notes, composition.warnings)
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
        session = Session(path, rater=composition.rater)
        with collect_warnings() as edits:
            identity.warn_of_edits(store, header.configuration.id, composition)
        warnings = [*composition.warnings, *edits]
        session._replaying(
            journal, attrs.evolve(composition, notes=header.notes, warnings=tuple(warnings))
        )
    return session


def reopen(path: Path, queries: int | None, oracle: str, rater: str | None = None) -> Session:
    """The interview of a stored study, which from now on is answered by `oracle`."""
    session = Session(path, rater=rater)
    with session._locked() as journal:
        mix = answered_by(restore(journal), oracle)
        if queries is not None:
            mix = with_queries(mix, queries, journal.answered())
        session._replaying(journal, mix)
    return session


def _is_posed(journal: Journal) -> bool:
    """The learner has had its say on the last answer: there is a next question, or an end."""
    if journal.question() is not None:
        return True
    stored = journal.result()
    return (
        stored is not None and stored.stop != Stop.PAUSED and stored.queries == journal.answered()
    )


def _side(routes: Routes, composition: Composition) -> Side:
    problem = composition.problem
    if not problem.state_space.finite:
        film = Evaluator.of(problem).twin.model.frames
        return Side(
            routes, problem.labels, film=film, fps=getattr(problem.source, "fps", None) or 30
        )
    ends = {route.states[-1] for route in routes}
    forced = frozenset(state for state in ends if problem.model.allowed[state].sum() == 1)
    return Side(routes, problem.labels, forced)
