"""Where the browser's requests meet the one thread that conducts the interview."""

import threading
import time
from typing import NamedTuple

from prefrl import Answer, Interview, PrefrlError
from prefrl_human import pages

ANSWERS = {"1": Answer.FIRST, "2": Answer.SECOND, "t": Answer.TIE, "s": Answer.SKIP}
KEYS = (*ANSWERS, "u", "q")
CHOICES = {"1": "option 1", "2": "option 2", "t": "a tie", "s": "skipped"}
LINGER = 15.0  # seconds for which the closing page can still undo the last answer


class Page(NamedTuple):
    """What every tab shows. `said` acknowledges the key that led here. A `last` page stays."""

    version: int
    html: str
    said: str = ""
    last: bool = False


class Desk:
    """A key counts only for the version of the page on which it was pressed, and only once."""

    def __init__(self, interview: Interview) -> None:
        self._interview = interview
        self._question = interview.ask()
        self.page = Page(0, pages.render(interview, self._question, briefed=False))
        self._key: str | None = None
        self._changed = threading.Condition()
        self._visited = time.monotonic()

    def visit(self) -> Page:
        """The page, for a tab that has just been opened or reloaded."""
        self._visited = time.monotonic()
        return self.page

    def press(self, version: int, key: str) -> bool:
        """Hand in a key and wait for the next page. False if it came too late to count."""
        with self._changed:
            if version != self.page.version or self.page.last:
                return False
            first = self._key is None
            self._key = self._key or key
            self._changed.notify_all()
            self._changed.wait_for(lambda: self.page.version != version)
            return first

    def work(self) -> None:
        """Act on keys until the person stops, or the closing page has lingered."""
        interview = self._interview
        try:
            while (key := self._next_key()) not in (None, "q"):
                said = self._act(str(key))
                self._question = interview.ask()
                self._show(pages.render(interview, self._question), said)
            self._show(pages.render(interview, None, stopped=True), last=True)
        except BaseException as error:
            reason = str(error) if isinstance(error, PrefrlError) else ""
            self._show(pages.failure(interview, reason), last=True)
            raise

    def _act(self, key: str) -> str:
        if key == "u":
            return "The last answer is undone." if self._interview.undo() else "Nothing to undo."
        if self._question is None:
            return ""
        self._interview.tell(self._question, ANSWERS[key])
        return f"Saved answer {self._question.number}: {CHOICES[key]}."

    def _next_key(self) -> str | None:
        with self._changed:
            while self._key is None:
                if self._question is None and time.monotonic() > self._visited + LINGER:
                    break
                self._changed.wait(0.25)  # an endless wait would not hear Ctrl-C on Windows
            return self._key

    def _show(self, html: str, said: str = "", last: bool = False) -> None:
        with self._changed:
            self.page, self._key = Page(self.page.version + 1, html, said, last), None
            self._visited = time.monotonic()
            self._changed.notify_all()
