"""Ask and tell: a study whose caller owns the loop."""

from __future__ import annotations

import contextlib
import io
import os
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import attrs

from prefrl.base.errors import InputError, Pause, PrefrlError
from prefrl.data.declarations import Offer
from prefrl.data.feedback import Feedback
from prefrl.data.routes import Routes, distinct
from prefrl.data.trajectories import Answer
from prefrl.feedback.export import answer_rows
from prefrl.feedback.matching import Files
from prefrl.models.policy import Policy
from prefrl.models.result import Result
from prefrl.problems.base import Problem
from prefrl.problems.building import BuiltEnvironment
from prefrl.protocols.likes import EnvironmentLike, LearnerLike, RewardLike
from prefrl.registry.abilities import offers
from prefrl.registry.describing import name_of
from prefrl.runs.composition import Composition, assemble, stated, with_baseline
from prefrl.runs.duels import duellist
from prefrl.runs.evaluator import Evaluator
from prefrl.runs.off_policy import per_step
from prefrl.runs.policy_io import PolicyLike
from prefrl.runs.statements import Texts, requirements
from prefrl.session.query_estimate import estimate_queries
from prefrl.session.replay import Replay
from prefrl.session.resuming import Absent, begin, extended
from prefrl.storage.file import LockedError
from prefrl.storage.journal import Journal
from prefrl.storage.reading import stored_answers
from prefrl.storage.store import Store
from prefrl.views.cards import statements
from prefrl.views.csv_export import policy_rows, write_csv
from prefrl.views.question import Question, Side
from prefrl.views.verdict import Verdict, verdict_of

if TYPE_CHECKING:
    from prefrl.reports.explanation import Explanation


class Session:
    """The study in the file `path`. Call `ask`, then `tell`, until `ask` returns None.

    The file is the only state that counts, so any process may take the next turn. A call that may
    write locks it, and a `with` block keeps it locked throughout. `queries` sets a new budget, and
    `rater` names who answers from now on.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, queries: int | None = None, rater: str | None = None
    ) -> None:
        self.path, self.rater = Path(path), rater
        self._file, self._turn = self.path.absolute(), threading.RLock()
        self._held: Store | None = None
        self._study: Session | None = None  # of which this is the blind test, under the key `_test`
        self._test = ""
        with Store(path) as store:
            self._replay = Replay(Journal(store))
        weakref.finalize(self, self._replay.stop)
        if queries is not None:
            self.ask_more(queries)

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
        worth: Texts = (),
        require: Texts = (),
    ) -> Session:
        """Begin a study, with the arguments of `compose`. The same call again carries it on."""
        caps: dict[str, Any] = {"episodes": episodes, "queries": queries, "steps": steps}
        caps |= {"horizon": horizon, "discount": discount}
        mix = assemble(learner, Absent(), env, reward, answers=answers, rater=rater, **caps)
        return started(path, with_baseline(stated(mix, worth, require), baseline), seed)

    def ask(self) -> Question | None:
        """The open question, or None if the study is over. Asking again gives the same one."""
        with self._journal() as journal:
            replay = self._replay
            if not (replay.carries(journal) and replay.is_settled(journal)):
                replay.catch_up(journal)
            if (posed := journal.question()) is None or (result := journal.result()) is None:
                return None
            mix, number = replay.mix(journal), journal.answered() + 1
            first, second = (_side(routes, mix.problem) for routes in posed.sides)
            estimate = replay.learner.estimate if replay.learner else None
            ahead = estimate_queries(name_of(mix.learner), estimate, mix.budget.queries, number)
            question = Question(str(posed.id), number, first, second, *ahead)
            if number == 1 and Offer.STATEMENTS in offers(mix.learner):
                required = requirements(mix.settings.require, mix.problem.labels)
                known = statements(mix.problem.labels, mix.earlier, required, per_step(mix.problem))
                question = attrs.evolve(question, stated=known)
            bounds = () if result.loss_bound is None else journal.loss_bounds()
            alerts = tuple(result.findings.get("one_sided", ()))
            return attrs.evolve(question, loss_bounds=bounds, alerts=alerts)

    def tell(self, question: Question | str, answer: Answer, rater: str | None = None) -> None:
        """Commit the answer to the open question, which is given as itself or by its `id`.

        A stale or repeated answer raises `InputError` and changes nothing.
        """
        name = question.id if isinstance(question, Question) else question
        if not isinstance(answer, Answer):
            raise InputError(
                f"The answer must be prefrl.Answer.FIRST, SECOND, TIE or SKIP, not {answer!r}."
            )
        with self._journal() as journal:
            if not journal.answer(str(name), answer, rater or self.rater):
                raise InputError(
                    f"{name!r} is not the id of the open question: it has been answered or "
                    "withdrawn. This answer is not counted. Call ask() for the open question."
                )
            with contextlib.suppress(PrefrlError, Pause):  # which the next `ask` raises
                self._replay.catch_up(journal)

    @property
    def last_answer(self) -> Feedback | None:
        """The answer that `undo` would take back."""
        with self._journal(write=False) as journal:
            return next(iter(journal.answers(journal.answered())), None)

    def undo(self) -> bool:
        """Take back the last answer, so that its question is next. False if there is none."""
        with self._journal() as journal:
            carries = False
            with contextlib.suppress(PrefrlError):
                carries = self._replay.carries(journal)
            undone = journal.undo(reopen=carries)
            if not carries:
                with contextlib.suppress(PrefrlError, Pause):  # which the next `ask` raises
                    self._replay.catch_up(journal)
            return undone

    def ask_more(self, queries: int | None = None, focus: str | None = None) -> None:
        """Set a new budget, by default five answers on, and what its questions are about."""
        with self._journal() as journal:
            self._replay.revise(
                journal, extended(self._replay.mix(journal), journal, queries, focus)
            )

    def state(self, worth: Texts = (), require: Texts = ()) -> None:
        """Say what `--worth` and `--require` do, in place of all that was stated before."""
        with self._journal() as journal:
            self._replay.revise(
                journal, stated(self._replay.mix(journal), worth, require, afresh=True)
            )

    def result(self) -> Result:
        """The result of the answers so far. Its `stop` is `paused` until the study is over.

        While another process holds the study, it is the one that that has stored.
        """
        with self._journal(write=False) as journal:
            if (stored := journal.result()) and self._replay.is_settled(journal):
                return stored
        try:
            with self._journal() as journal:
                return journal.standing(self._replay.catch_up(journal))
        except (LockedError, Pause):
            if stored is None:
                raise
            return stored

    @property
    def progress(self) -> tuple[str, float, float] | None:
        """While a call waits on the learner: what it is doing, how much is done, and of how much.

        Any thread may read it.
        """
        return learner.progress if (learner := self._replay.learner) else None

    def interrupt(self) -> None:
        """Stop the learner's work, from any thread. This object's `ask` then raises `Pause`."""
        self._replay.interrupted = True
        if learner := self._replay.learner:
            learner.pause()

    def demonstration(self) -> Side | None:
        """One episode of the policy so far, in a continuous problem."""
        if (network := self.result().policy.network) is None:
            return None
        with self._journal(write=False) as journal:
            problem = self._replay.mix(journal).problem
        return _side(distinct([Evaluator.of(problem).episode(network)]), problem)

    @property
    def baseline(self) -> Policy | None:
        """The policy that this study's own is compared with."""
        with self._journal(write=False) as journal:
            return journal.baseline()

    def compare_with(self, baseline: PolicyLike) -> None:
        """Keep a baseline, for the result, the explanation and the blind test."""
        with self._journal() as journal:
            self._replay.choose(mix := with_baseline(self._replay.mix(journal), baseline))
            assert mix.baseline is not None
            journal.set_baseline(mix.baseline, mix.baseline_name)
            if not self._replay.carries(journal):
                self._replay.catch_up(journal)

    def explanation(self) -> Explanation:
        """A page of HTML that explains the result so far, and needs no other file."""
        from prefrl.reports.explanation import explanation_page
        from prefrl.reports.studies import evidence_of

        result, mix = self.result(), self._replay.chosen
        with self._journal(write=False) as journal:
            return explanation_page(
                evidence_of(journal.store, result, mix.problem if mix else None)
            )

    def duel(self) -> Session:
        """The blind test of the policy so far against the baseline. It is kept in the same file."""
        policy, test = self.result().policy, Session(self._file, rater=self.rater)
        with self._journal() as journal:
            mix, key = self._replay.mix(journal), journal.test_key(policy)
            if key is None or mix.baseline is None:
                raise InputError("This study has no baseline. Give it one with --baseline.")
            duel = assemble(
                duellist(policy, mix.baseline),
                Absent(),
                BuiltEnvironment(mix.settings.env, mix.problem.model, mix.black_box),
                mix.parts["reward"],
                horizon=mix.settings.horizon,
                discount=mix.settings.discount,
            )
            test.path, test._study, test._test = self.path, self, key
            duel = begin(own := Journal(journal.store, key), duel, 0)
            test._replay.recorded, test._replay.chosen = own.header().configuration.settings, duel
        return test

    def verdict(self) -> Verdict | None:
        """What a duel's answers say, or else the blind test of this study's policy, if begun."""
        if self._study:
            return self._study.verdict()
        result = self.result()
        with self._journal(write=False) as journal:
            test, name = journal.blind_test(result.policy), journal.header().baseline_name
        if test is None:
            return verdict_of(result)
        return verdict_of(test, ("Your policy", "The baseline" if name == "policy" else name))

    def export(self, what: Literal["policy", "decisions", "answers"]) -> str:
        """The policy so far, or the answers, as CSV that is safe to open in a spreadsheet.

        `decisions` is the policy wherever an episode can be and have a choice.
        """
        text = io.StringIO()
        if what == "answers":
            with self._journal(write=False) as journal:
                answers = journal.answers() if self._test else stored_answers(journal.store)
                write_csv(answer_rows(answers), text)
        elif what == "policy":
            write_csv(policy_rows(self.result()), text)
        elif what == "decisions":
            write_csv((row for row in policy_rows(self.result()) if row.pop("decision")), text)
        else:
            raise InputError(f"A session exports 'policy', 'decisions' or 'answers', not {what!r}.")
        return text.getvalue()

    def __enter__(self) -> Self:
        self._held = self._holder() or self._open(write=True)
        return self

    def __exit__(self, *_: object) -> None:
        with self._turn, contextlib.ExitStack() as closing:
            store, self._held = self._held, None
            if store and store is not self._holder():
                closing.enter_context(store)
            self._replay.stop(Journal(store, self._test) if store else None)

    def _holder(self) -> Store | None:
        return self._held or (self._study._held if self._study else None)

    def _open(self, write: bool) -> Store:
        if not self._file.is_file():
            raise InputError(f"There is no study at {str(self.path)!r}.")
        return Store(self._file, write=write)

    @contextlib.contextmanager
    def _journal(self, write: bool = True) -> Iterator[Journal]:
        with self._turn, contextlib.ExitStack() as closing:
            yield Journal(self._holder() or closing.enter_context(self._open(write)), self._test)


Interview = Session


def started(path: str | os.PathLike[str], mix: Composition, seed: int) -> Session:
    """The session of a new study, or of the one in `path` if that is the same study."""
    with Store(path, write=True) as store:
        mix = begin(Journal(store), mix, seed)
    session = Session(path, rater=mix.rater)
    session._replay.choose(mix)
    return session


def _side(routes: Routes, problem: Problem) -> Side:
    if not problem.state_space.finite:
        film, fps = Evaluator.of(problem).twin.model.frames, getattr(problem.source, "fps", None)
        return Side(routes, problem.labels, film=film, fps=fps or 30)
    ends = {route.states[-1] for route in routes}
    forced = frozenset(state for state in ends if problem.model.allowed[state].sum() == 1)
    return Side(routes, problem.labels, forced, timed=not problem.discount)
