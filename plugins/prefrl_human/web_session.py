"""Where the browser's requests meet the one thread that conducts the dialogue."""

import threading
from typing import NamedTuple

from prefrl import PrefrlError, Session
from prefrl_human import pages
from prefrl_human.dialogue import ANSWERS, Dialogue

KEYS = (*ANSWERS, "u", "q", "d")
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
        self.study, self.dialogue = study, Dialogue(study)
        self.page = Page(PREPARING, pages.fill("preparing.html"))
        self._pressed: tuple[str, str | None] | None = None  # the key, and by whom
        self._drawing = False
        self._changed = threading.Condition()

    @property
    def progress(self) -> tuple[str, float | None] | None:
        """What the person is waiting for, and how far it has come. None if it is their turn."""
        if self._pressed is None and self.page.version != PREPARING:
            return None
        return ("Drawing the page", None) if self._drawing else self.dialogue.progress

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
            with self.dialogue as dialogue:
                key = None
                while key != "q":
                    said = dialogue.press(key)
                    self._drawing = True
                    self._show(pages.screen(dialogue), said)
                    key = self._next_key()
                self._drawing = True
                html = pages.closing(dialogue) if dialogue.question else self.page.html
                self._show(html, last=True)
        except BaseException as error:
            reason = str(error) if isinstance(error, PrefrlError) else ""
            self._show(pages.failure(self.study, reason), last=True)
            raise

    def _next_key(self) -> str:
        try:
            with self._changed:
                while self._pressed is None:
                    self._changed.wait(0.25)  # an endless wait would not hear Ctrl-C on Windows
                key, self.study.rater = self._pressed
        except KeyboardInterrupt:
            if self.dialogue.question:
                raise
            return "q"  # on the last screen there is nothing left to interrupt
        return key

    def _show(self, html: str, said: str = "", last: bool = False) -> None:
        with self._changed:
            self.page = Page(self.page.version + 1, html, said, last)
            self._pressed, self._drawing = None, False
            self._changed.notify_all()
