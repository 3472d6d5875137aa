"""Users' text: made safe to print, and compared as a person would."""

import re
import unicodedata
from collections.abc import Iterable

UNIT = re.compile(r"\s*\(.*\)|\s*\[.*\]")
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00\xad\u200b\u200e\u200f\ufeff]")


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that it cannot drive a terminal."""
    return "".join(
        c if c.isprintable() or c in "\u200c\u200d\xa0\u3000" else ascii(c)[1:-1] for c in text
    )


def tidy(name: str) -> str:
    """One spelling for names that look the same: composed letters, and single plain spaces."""
    if name.isascii() and name.isalnum():
        return name
    visible = _INVISIBLE.sub("", name).replace("−", "-")
    return " ".join(unicodedata.normalize("NFC", visible).split())


def loosely(name: str) -> str:
    """A name without its letter case, or the form in which its letters were typed."""
    return unicodedata.normalize("NFKC", name).casefold()


def key_of(name: str) -> str:
    """A name without its letter case, and with one mark between its words. It keeps its unit."""
    return re.sub(r"[\s_-]+", "_", loosely(tidy(name)))


def heading_key(heading: str) -> str:
    """A heading without case, spaces, punctuation or a unit in brackets, as in `Reward (EUR)`."""
    text = loosely(heading[:200]).translate({0x2032: "'", 0x2019: "'"})
    return re.sub(r"\(.*\)|\[.*\]|[^\w']|_", "", text).removeprefix("'")


def listing(names: Iterable[str], most: int = 5) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    names = list(names)
    if len(names) > most + 1:
        names[most:] = [f"{len(names) - most:,} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)
