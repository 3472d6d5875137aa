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

from prefrl.base.errors import InputError, PrefrlError
from prefrl.base.warnings import collect_warnings
from prefrl.data.routes import Routes, distinct
from prefrl.data.trajectories import Answer
from prefrl.feedback.export import answer_rows
from prefrl.feedback.matching import Files
from prefrl.models.policy import Policy
from prefrl.models.result import Result
from prefrl.problems.base import Problem
from prefrl.problems.building import BuiltEnvironment
from prefrl.protocols.likes import EnvironmentLike, LearnerLike, RewardLike
from prefrl.registry.describing import name_of
from prefrl.runs.composition import Composition, assemble
from prefrl.runs.duels import duellist
from prefrl.runs.evaluator import Evaluator
from prefrl.runs.policy_io import PolicyLike, kept_policy
from prefrl.session.query_estimate import estimate_queries
from prefrl.session.replay import Replay
from prefrl.session.resuming import Absent, begin, restore, revised
from prefrl.storage.journal import Journal
from prefrl.storage.reading import stored_answers
from prefrl.storage.store import Store
from prefrl.views.csv_export import policy_rows, write_csv
from prefrl.views.question import Question, Side
from prefrl.views.verdict import Verdict, verdict_of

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
        self._held: Journal | None = None
        self._turn = threading.RLock()
        self._sides = "The first policy", "The second policy"  # if it is a duel
        with Store(path) as store:
            self._replay = Replay(Journal(store))
        weakref.finalize(self, self._replay.stop)
        if queries is not None:
            with self._locked() as journal:
                self._replay.chosen = revised(restore(journal), journal, queries)
                self._replay.catch_up(journal)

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
        mix = assemble(learner, Absent(), env, reward, discount=discount, answers=answers, **caps)
        return session_of(path, begin(path, mix, seed, baseline, Absent.spec), rater)

    def ask(self) -> Question | None:
        """The open question, or None if the study is over. Asking again gives the same one."""
        with self._locked() as journal:
            replay = self._replay
            if not (replay.carries(journal) and replay.is_settled(journal)):
                replay.catch_up(journal)
            if (posed := journal.question()) is None:
                return None
            mix, number = replay.mix(journal), journal.answered() + 1
            first, second = (_side(routes, mix.problem) for routes in posed.sides)
            estimate = replay.learner.estimate if replay.learner else None
            ahead = estimate_queries(name_of(mix.learner), estimate, mix.budget.queries, number)
            stored = journal.result()
            alerts = tuple(stored.findings.get("one_sided", ())) if stored else ()
            bounds = journal.loss_bounds()
            return Question(str(posed.id), number, first, second, *ahead, bounds, alerts)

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
            with contextlib.suppress(PrefrlError):  # which the next `ask` raises
                self._replay.catch_up(journal)

    def undo(self) -> bool:
        """Take back the last answer, so that its question is next. False if there is none."""
        with self._locked() as journal:
            carries = False
            with contextlib.suppress(PrefrlError):
                carries = self._replay.carries(journal)
            undone = journal.undo(reopen=carries)
            if not carries:
                with contextlib.suppress(PrefrlError):  # which the next `ask` raises
                    self._replay.catch_up(journal)
            return undone

    def result(self) -> Result:
        """The result of the answers so far. Its `stop` is `paused` until the study is over."""
        with self._locked() as journal:
            if self._replay.is_settled(journal) and (stored := journal.result()):
                return stored
            return journal.standing(self._replay.catch_up(journal))

    @property
    def progress(self) -> tuple[str, float, float] | None:
        """While a call waits on the learner: what it is doing, how much is done, and of how much.

        Any thread may read it.
        """
        return learner.progress if (learner := self._replay.learner) else None

    def demonstration(self) -> Side | None:
        """One episode of the policy so far, in a continuous problem."""
        if (network := self.result().policy.network) is None:
            return None
        with self._locked() as journal:
            problem = self._replay.mix(journal).problem
        return _side(distinct([Evaluator.of(problem).episode(network)]), problem)

    @property
    def baseline(self) -> Policy | None:
        """The policy that this study's own is compared with."""
        with Store(self._file) as store:
            return Journal(store).baseline()

    def compare_with(self, baseline: PolicyLike) -> None:
        """Keep a baseline, for the explanation and the duel."""
        with self._locked() as journal:
            mix = self._replay.mix(journal)
            with collect_warnings() as warnings:
                journal.set_baseline(kept_policy(baseline, mix.problem))
            self._replay.chosen = attrs.evolve(mix, warnings=(*mix.warnings, *warnings))

    def explanation(self) -> Explanation:
        """A page of HTML that explains the result so far, and needs no other file."""
        from prefrl.reports.explanation import explanation_page
        from prefrl.reports.studies import evidence_of

        result, mix = self.result(), self._replay.chosen
        with Store(self._file) as store:
            return explanation_page(evidence_of(store, result, mix.problem if mix else None))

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
            mix = self._replay.mix(journal)
        duel = assemble(
            duellist(f"{stem}-learned.npz", f"{stem}-baseline.npz"),
            Absent(),
            BuiltEnvironment(mix.settings.env, mix.problem.model, mix.black_box),
            mix.parts["reward"],
            horizon=mix.settings.horizon,
            discount=mix.settings.discount,
        )
        path = f"{stem}.db"
        test = session_of(path, begin(path, duel, 0, None, mix.settings.oracle), self.rater)
        test._sides = "Your policy", "The baseline"
        return test

    def verdict(self) -> Verdict | None:
        """What the answers so far say, if this is a blind test."""
        return verdict_of(self.result(), self._sides)

    def export(self, what: Literal["policy", "decisions", "answers"]) -> str:
        """The policy so far, or the answers, as CSV that is safe to open in a spreadsheet.

        `decisions` is the policy wherever an episode can be and have a choice.
        """
        text = io.StringIO()
        if what == "answers":
            with Store(self._file) as store:
                write_csv(answer_rows(stored_answers(store)), text)
        elif what == "policy":
            write_csv(policy_rows(self.result()), text)
        elif what == "decisions":
            write_csv((row for row in policy_rows(self.result()) if row.pop("decision")), text)
        else:
            raise InputError(f"A session exports 'policy', 'decisions' or 'answers', not {what!r}.")
        return text.getvalue()

    def __enter__(self) -> Self:
        self._held = self._held or Journal(self._open())
        return self

    def __exit__(self, *_: object) -> None:
        with self._turn:
            if journal := self._held:
                with journal.store:
                    self._held = None
                    self._replay.stop(journal)

    def _open(self) -> Store:
        if not self._file.is_file():
            raise InputError(f"There is no study at {str(self.path)!r}.")
        return Store(self._file, write=True)

    @contextlib.contextmanager
    def _locked(self) -> Iterator[Journal]:
        with self._turn, contextlib.ExitStack() as closing:
            yield self._held or Journal(closing.enter_context(self._open()))


Interview = Session


def session_of(path: str | os.PathLike[str], mix: Composition, rater: str | None) -> Session:
    """A study's session that runs `mix`, whose parts may be objects that no file can hold."""
    session = Session(path, rater=rater)
    session._replay.chosen = mix
    return session


def _side(routes: Routes, problem: Problem) -> Side:
    if not problem.state_space.finite:
        film, fps = Evaluator.of(problem).twin.model.frames, getattr(problem.source, "fps", None)
        return Side(routes, problem.labels, film=film, fps=fps or 30)
    ends = {route.states[-1] for route in routes}
    forced = frozenset(state for state in ends if problem.model.allowed[state].sum() == 1)
    return Side(routes, problem.labels, forced, timed=not problem.discount)
