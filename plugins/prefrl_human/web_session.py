"""Where the browser's requests meet the one thread that conducts the interview."""

import contextlib
import threading
from typing import NamedTuple

from prefrl import PrefrlError, Question, Session
from prefrl_human import pages, words
from prefrl_human.words import ANSWERS

KEYS = (*ANSWERS, "u", "q", "d")
CHOICES = {"1": "option 1", "2": "option 2", "t": "a tie", "s": "skipped"}
PREPARING = -1  # the version of the page before the first question's


class Page(NamedTuple):
    """What every tab shows. `said` acknowledges the key that led here. A `last` page stays."""

    version: int
    html: str
    said: str = ""
    last: bool = False


class WebSession:
    """A key counts only for the version of the page on which it was pressed, and only once."""

    def __init__(self, study: Session) -> None:
        self.study = study
        self.page = Page(PREPARING, pages.preparing())
        self.question: Question | None = None
        self._interview = study  # or its duel, once that has begun
        self._pressed: tuple[str, str | None] | None = None  # the key, and by whom
        self._drawing = False
        self._changed = threading.Condition()
        self._held = contextlib.ExitStack()

    @property
    def progress(self) -> tuple[str, float | None] | None:
        """What the person is waiting for, and how far it has come. None if it is their turn."""
        if self._pressed is None and self.page.version != PREPARING:
            return None
        return ("Drawing the page", None) if self._drawing else words.doing(self._interview)

    def press(self, version: int, key: str, rater: str | None) -> bool:
        """Hand in a key and wait for the next page. False if it came too late to count."""
        with self._changed:
            self._changed.wait_for(lambda: self.page.version != PREPARING)
            if version != self.page.version or self.page.last:
                return False
            first = self._pressed is None
            self._pressed = self._pressed or (key, rater)
            self._changed.notify_all()
            self._changed.wait_for(lambda: self.page.version != version)
            return first

    def work(self) -> None:
        """Act on keys until the person stops."""
        try:
            with self._held:
                self._turn_page("", briefed=False)
                while (key := self._next_key()) != "q":
                    before = self._interview
                    self._turn_page(self._act(key), briefed=self._interview is before)
                self._show(self._closing() if self.question else self.page.html, last=True)
        except BaseException as error:
            reason = str(error) if isinstance(error, PrefrlError) else ""
            self._show(pages.failure(self.study, reason), last=True)
            raise

    def _act(self, key: str) -> str:
        interview = self._interview
        if key == "u":
            return "The last answer is undone." if interview.undo() else "Nothing to undo."
        if key == "d" and interview is self.study and pages.offers_duel(interview):
            self._interview = self._held.enter_context(interview.duel())
        if key == "d" or self.question is None:
            return ""
        interview.tell(self.question, ANSWERS[key])
        by = f" from {interview.rater}" if interview.rater else ""
        return f"Saved answer {self.question.number}{by}: {CHOICES[key]}."

    def _turn_page(self, said: str, briefed: bool) -> None:
        self.question = asked = self._interview.ask()
        self._drawing = True
        html = pages.question(self._interview, asked, briefed) if asked else self._closing()
        self._show(html, said)

    def _closing(self) -> str:
        self._drawing = True
        return pages.closing(self.study, None if self._interview is self.study else self._interview)

    def _next_key(self) -> str:
        try:
            with self._changed:
                while self._pressed is None:
                    self._changed.wait(0.25)  # an endless wait would not hear Ctrl-C on Windows
                key, rater = self._pressed
        except KeyboardInterrupt:
            if self.question:
                raise
            return "q"  # on the last screen there is nothing left to interrupt
        self.study.rater = self._interview.rater = rater
        return key

    def _show(self, html: str, said: str = "", last: bool = False) -> None:
        with self._changed:
            self.page = Page(self.page.version + 1, html, said, last)
            self._pressed, self._drawing = None, False
            self._changed.notify_all()
