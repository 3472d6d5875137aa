"""What a rater's keys do, whether they come from the terminal or the page."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from prefrl import Answer, InputError, Question, Session, Stop

ANSWERS = {"1": Answer.FIRST, "2": Answer.SECOND, "t": Answer.TIE, "s": Answer.SKIP}
CHOICES = {"1": "option 1", "2": "option 2", "t": "a tie", "s": "skipped"}
LONGEST_NAME = 60  # characters of a rater's name, so that it fits a table's column
DUEL_OFFER = (
    "Is it really better than your baseline? Compare episodes of the two without knowing which "
    "is which. This test trusts nothing but your answers."
)


class Key(NamedTuple):
    """An answer, u (undo), q (quit), d (blind test), e (explanation), m (more questions about the
    `focus`) or k (what is known: `worth` and `require`)."""

    name: str
    rater: str | None = None
    focus: str = ""
    worth: Sequence[str] = ()
    require: Sequence[str] = ()


def tidy_name(name: str) -> str | None:
    """A rater's name as it was typed, tidied. An empty one is nobody's."""
    name = " ".join(name.split())
    if len(name) > LONGEST_NAME or not name.replace("\u200c", "").isprintable():
        raise InputError(f"A name has at most {LONGEST_NAME} characters, all of them printable.")
    return name or None


class Dialogue(contextlib.ExitStack):
    """`session` is the `study`, or its blind test once that has begun."""

    def __init__(self, study: Session) -> None:
        super().__init__()
        self.study = self.session = study
        self.question: Question | None = None
        self.briefed = False  # the session has had an answer, or an undo
        self.revealed = False  # the person has asked for the explanation, which gives both away
        self.said = self.refusal = ""  # of the last key
        self._last = Key("")

    @property
    def progress(self) -> tuple[str, float, float]:
        """What the learner is at, how much is done, and of how much. That is 0 if unknown."""
        text, done, total = self.session.progress or ("", 0, 0)
        return (text[:1].upper() + text[1:], done, total) if done < total else ("Learning", 0, 0)

    @property
    def blind(self) -> bool:
        """The session is a duel, so nothing may show which policy is which."""
        alone = self.study.baseline is None and self.study.verdict() is not None
        return alone or self.session is not self.study

    @property
    def offers_duel(self) -> bool:
        """The study is over, and its policy is neither the baseline nor tested against it."""
        result, verdict = self.study.result(), self.study.verdict()
        over = result.stop != Stop.PAUSED and not (verdict and verdict.final)
        return over and self.study.baseline is not None and result.planner != "baseline"

    def press(self, key: Key) -> None:
        """Act on a key, and fetch the next question."""
        warned = bool(self.refusal) and key == self._last
        self.said, self.refusal, self._last = "", "", key
        self.study.rater = self.session.rater = key.rater
        if key.name in ANSWERS and self.question:
            self.session.tell(self.question, ANSWERS[key.name])
            by, self.briefed = f" from {key.rater}" if key.rater else "", True
            self.said = f"Saved answer {self.question.number}{by}: {CHOICES[key.name]}."
        elif key.name == "u":
            self._undo(key.rater, warned)
        elif key.name == "d" and self.offers_duel and not self.question:
            self.session, self.briefed = self.enter_context(self.study.duel()), False
        elif key.name == "e":
            self.revealed = True
        elif key.name in ("m", "k"):
            self._revise(key)
        self.question = self.session.ask()

    def _undo(self, rater: str | None, warned: bool) -> None:
        if (last := self.session.last_answer) is None:
            self.said = "Nothing to undo."
        elif last.rater != rater and not warned:
            other = last.rater or "an unnamed rater"
            self.refusal = f"The last answer is from {other}. Undo again to take it back."
        else:
            self.session.undo()
            by, self.briefed = f" from {last.rater}" if last.rater else "", True
            self.said = f"Answer {last.number}{by} is undone."

    def _revise(self, key: Key) -> None:
        try:
            if key.name == "k" and self.question and self.question.stated:
                self.study.state(key.worth, key.require)
                self.said = "Saved what you know."
            elif key.name == "m" and not self.question:
                self.study.ask_more(focus=key.focus)
                self.session, self.revealed = self.study, True
        except InputError as error:
            self.refusal = str(error)
