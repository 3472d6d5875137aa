"""Where the browser's requests meet the one thread that conducts the dialogue."""

import contextlib
import threading
from typing import NamedTuple

from prefrl import Pause, PrefrlError, Session
from prefrl_human import pages
from prefrl_human.dialogue import ANSWERS, Dialogue, Key

KEYS = (*ANSWERS, "u", "q", "d", "e", "m", "k")
PREPARING = -1  # the version of the page before the first question's


class Page(NamedTuple):
    """What every tab shows. The key that led here is acknowledged by `said`, or has a `refusal`.
    A `last` page stays."""

    version: int
    html: str
    said: str = ""
    refusal: str = ""
    last: bool = False


class WebSession:
    """A key counts only for the version of the page on which it was pressed, and only once."""

    def __init__(self, study: Session) -> None:
        self.study, self.dialogue = study, Dialogue(study)
        self.page = Page(PREPARING, pages.fill("preparing.html"))
        self._pressed: Key | None = Key("", study.rater)  # until its page is there
        self._drawing = self._stopping = False
        self._changed = threading.Condition()

    @property
    def progress(self) -> tuple[str, float, float] | None:
        """What the person is waiting for, and how far it has come. None if it is their turn."""
        if self._pressed is None:
            return None
        if self._stopping or self._pressed.name == "q":
            return "Saving", 0, 0
        if self._drawing:
            return "Drawing the page" if self.dialogue.question else "Explaining the policy", 0, 0
        return self.dialogue.progress

    def press(self, version: int, key: Key) -> bool:
        """Hand in a key and wait for the next page. False if it came too late to count."""
        with self._changed:
            if key.name == "q" and self._pressed and self._pressed.name != "q":
                self._stopping = True
                self.dialogue.session.interrupt()
                return self._changed.wait_for(lambda: self.page.last)
            self._changed.wait_for(lambda: self.page.version != PREPARING)
            if version != self.page.version or self.page.last:
                return False
            first = self._pressed is None
            self._pressed = self._pressed or key
            self._changed.notify_all()
            self._changed.wait_for(lambda: self.page.version != version)
            return first

    def work(self) -> None:
        """Act on keys until the person stops."""
        try:
            with self.dialogue as dialogue:
                with contextlib.suppress(Pause):
                    while (key := self._next_key()).name != "q":
                        dialogue.press(key)
                        self._drawing = True
                        html = self.page.html if dialogue.refusal else pages.screen(dialogue)
                        self._show(html, dialogue.said, dialogue.refusal)
                self._show(pages.farewell(dialogue, self._stopping) or self.page.html, last=True)
        except BaseException as error:
            reason = str(error) if isinstance(error, PrefrlError) else ""
            self._show(pages.failure(self.study, reason), last=True)
            raise

    def _next_key(self) -> Key:
        try:
            with self._changed:
                while self._pressed is None and not self._stopping:
                    self._changed.wait(0.25)  # an endless wait would not hear Ctrl-C on Windows
                return self._pressed or Key("q")
        except KeyboardInterrupt:
            if self.dialogue.question:
                raise
            return Key("q")  # on the last screen there is nothing left to interrupt

    def _show(self, html: str, said: str = "", refusal: str = "", last: bool = False) -> None:
        with self._changed:
            self.page = Page(self.page.version + 1, html, said, refusal, last)
            self._pressed, self._drawing = None, False
            self._changed.notify_all()
