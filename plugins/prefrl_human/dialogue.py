"""What a rater's keys do, whether they come from the terminal or the page."""

import contextlib

from prefrl import Answer, InputError, Question, Session, Stop

ANSWERS = {"1": Answer.FIRST, "2": Answer.SECOND, "t": Answer.TIE, "s": Answer.SKIP}
CHOICES = {"1": "option 1", "2": "option 2", "t": "a tie", "s": "skipped"}
LONGEST_NAME = 60  # characters of a rater's name, so that it fits a table's column
DUEL_OFFER = (
    "Is it really better than your baseline? Compare episodes of the two without knowing which "
    "is which. This test trusts nothing but your answers."
)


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
        self.briefed = False  # the session has had a key

    @property
    def progress(self) -> tuple[str, float | None]:
        """What the learner is at, and the share of it that is done if that is known."""
        text, done, total = self.session.progress or ("", 0, 0)
        return (text[:1].upper() + text[1:], done / total) if done < total else ("Learning", None)

    @property
    def offers_duel(self) -> bool:
        """The study is over, and has a baseline to test its policy against."""
        over = self.session is self.study and self.study.result().stop != Stop.PAUSED
        return over and self.study.baseline is not None

    def press(self, key: str | None) -> str:
        """Act on any key, and fetch the next question. Returns an acknowledgement."""
        said, self.briefed, self.session.rater = "", key is not None, self.study.rater
        if key == "u":
            said = "The last answer is undone." if self.session.undo() else "Nothing to undo."
        elif key == "d" and self.offers_duel:
            self.session, self.briefed = self.enter_context(self.study.duel()), False
        elif key in ANSWERS and self.question:
            self.session.tell(self.question, ANSWERS[key])
            by = f" from {self.study.rater}" if self.study.rater else ""
            said = f"Saved answer {self.question.number}{by}: {CHOICES[key]}."
        self.question = self.session.ask()
        return said
