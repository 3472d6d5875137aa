"""Ask and tell: a study whose caller owns the loop."""

from __future__ import annotations

import contextlib
import io
import os
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import attrs

import prefrl.limits as limits
from prefrl.errors import InputError, PrefrlError
from prefrl.experiments.composition import Composition, assemble, require_count
from prefrl.experiments.result import Result
from prefrl.experiments.store import Store, labels_to_json
from prefrl.interview.export import answer_rows
from prefrl.interview.follower import Follower
from prefrl.interview.journal import Header, Journal
from prefrl.interview.outlook import outlook
from prefrl.interview.questions import Question, Routes, Side
from prefrl.interview.restoring import Absent, answered_by, pack, restore, with_queries
from prefrl.registry.describing import name_of
from prefrl.registry.loading import default_registry
from prefrl.spreadsheet import policy_rows, write_csv
from prefrl.trajectories import Answer

if TYPE_CHECKING:
    from prefrl.api.runs import EnvironmentLike, LearnerLike, RewardLike


class Interview:
    """The study in the file `path`. Call `ask`, then `tell`, until `ask` returns None.

    The file is the only state that counts, so any process may take the next turn. Each call locks
    it, and a `with` block keeps it locked throughout. `queries` sets a new budget.
    """

    def __init__(self, path: str | os.PathLike[str], *, queries: int | None = None) -> None:
        self.path = Path(path)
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
    ) -> Interview:
        """Begin a study, with the arguments of `compose`. The same call again carries it on."""
        caps = {"horizon": horizon, "episodes": episodes, "queries": queries}
        composition = assemble(learner, Absent(), env, reward, discount=discount, **caps)
        return begin(Path(path), answered_by(composition, Absent.spec), seed)

    def ask(self) -> Question | None:
        """The open question, or None if the study is over. Asking again gives the same one."""
        with self._locked() as journal:
            follower = self._follow(journal)
            replay, mix = follower.catch_up(journal), follower.composition
            for entry in list(journal.entries(replay.answered + 1)):
                first, second = (_side(routes, mix) for routes in entry.sides)
                budget = mix.settings.max_queries
                ahead = outlook(name_of(mix.learner), replay.estimate, budget, entry.number)
                return Question(entry.id, entry.number, first, second, *ahead)
            return None

    def tell(self, question: Question | str, answer: Answer) -> None:
        """Commit the answer to the open question, which is given as itself or by its `id`.

        A stale or repeated answer raises `InputError` and changes nothing.
        """
        name = question.id if isinstance(question, Question) else question
        if not isinstance(answer, Answer):
            raise InputError(
                f"The answer must be prefrl.Answer.FIRST, SECOND, TIE or SKIP, not {answer!r}."
            )
        with self._locked() as journal:
            if not journal.answer(str(name), answer):
                raise InputError(
                    f"{name!r} is not the id of the open question: it has been answered or "
                    "withdrawn. This answer is not counted. Call ask() for the open question."
                )
            self._refresh(journal)

    def undo(self) -> bool:
        """Take back the last answer, so that its question is next. False if there is none."""
        with self._locked() as journal:
            undone = journal.undo()
            self._refresh(journal)
            return undone

    def result(self) -> Result:
        """The result of the answers so far. Its `stop` is `paused` until the study is over."""
        with self._locked() as journal:
            return self._follow(journal).catch_up(journal).result()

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


def begin(path: Path, composition: Composition, seed: int) -> Interview:
    """The interview of a new study, or of the one in `path` if that is the same study."""
    require_count(seed, "seed", 0, limits.BUDGET)
    with Store(path, write=True) as store:
        journal, mdp = Journal(store), composition.problem.mdp
        if not journal.ever_answered():
            copy = None if mdp is None else pack(mdp)
            journal.begin(composition, int(seed), [*default_registry().files], copy)
        if differences := _differences(journal.header(), composition, seed):
            raise InputError(
                f"{str(path)!r} holds the answers of a study with another "
                f"{' and '.join(differences)}, so it is left as it is. Carry that study on with "
                "`prefrl resume`, where --queries raises its budget, or name a new file."
            )
        interview = Interview(path)
        interview._follow(journal, attrs.evolve(composition, notes=journal.header().notes))
    return interview


def reopen(path: Path, queries: int | None, oracle: str) -> Interview:
    """The interview of a stored study, which from now on is answered by `oracle`."""
    interview = Interview(path)
    with interview._locked() as journal:
        mix = answered_by(restore(journal), oracle)
        if queries is not None:
            mix = with_queries(mix, queries, journal.answered())
        interview._follow(journal, mix)
    return interview


def _differences(header: Header, composition: Composition, seed: int) -> list[str]:
    stored, mdp = header.configuration, composition.problem.mdp
    old, new = stored.settings, composition.settings
    pairs = {
        "learner": (old.learner, new.learner),
        "problem": (
            (old.env, stored.mdp_hash, labels_to_json(stored.labels)),
            (new.env, mdp and mdp.digest, labels_to_json(composition.problem.labels)),
        ),
        "reward": (old.reward, new.reward),
        "horizon": (old.horizon, new.horizon),
        "discount": (old.discount, new.discount),
        "budget": ((old.max_episodes, old.max_queries), (new.max_episodes, new.max_queries)),
        "seed": (header.seed, seed),
    }
    return [name for name, (was, now) in pairs.items() if was != now]


def _side(routes: Routes, composition: Composition) -> Side:
    allowed = composition.problem.model.allowed
    ends = {route.states[-1] for route in routes}
    return Side(
        routes, composition.problem.labels, frozenset(s for s in ends if allowed[s].sum() == 1)
    )
