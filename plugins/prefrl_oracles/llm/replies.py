"""The verdict in a reply, and replies on disk, so that no question is paid for twice."""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Callable
from pathlib import Path

from prefrl import Answer, Pause

VERDICT = re.compile(
    r"(?P<declared>(?:the |my )?(?:final )?(?:verdict|answer)(?: is)? )?(?:option )?"
    r"(?P<choice>1|2|tie)(?: (?:is|was|went) better(?: on average)?)?"
)
VERDICTS = {"1": Answer.FIRST, "2": Answer.SECOND, "tie": Answer.TIE}
MARKUP = re.compile(r"""[\s*_`#>"'“”‘’«»{}()\[\]:：.。,!=$-]+""")  # any other sign may be a word


def verdict_of(text: str) -> Answer | None:
    """The verdict on the last line, whatever its case and markup. Nothing is guessed from prose.

    There is none if the line before it, or any that declares a verdict, says otherwise.
    """
    said = text.lower().rpartition("</think>")[2]
    lines = filter(None, (MARKUP.sub(" ", line).strip() for line in said.splitlines()))
    *earlier, last = [VERDICT.fullmatch(line) for line in ("", *lines)]
    rivals = [match for match in earlier if match and (match["declared"] or match is earlier[-1])]
    if last is None or any(match["choice"] != last["choice"] for match in rivals):
        return None
    return VERDICTS[last["choice"]]


def _folder() -> Path:
    """Replies cost money, so they do not go with the cache of compiled code, which anyone wipes."""
    import platformdirs

    default = platformdirs.user_data_path("prefrl") / "replies"
    return Path(os.environ.get("PREFRL_REPLIES") or default)


def remembered(request: object, fetch: Callable[[], tuple[Answer, str]]) -> Answer:
    """The stored verdict on `request`, or else that of `fetch`, which is stored with its words.

    A process that wants a reply while another is fetching it waits for that one.
    """
    from filelock import FileLock

    name = hashlib.sha256(json.dumps(request).encode()).hexdigest()
    path = _folder() / name[:2] / f"{name[2:]}.json"
    if (verdict := _read(path)) is not None:
        return verdict
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name("lock")):
            if (verdict := _read(path)) is not None:
                return verdict
            with path.open("w", encoding="ascii") as file:  # opened first, since it may fail
                verdict, text = fetch()
                json.dump({"verdict": verdict.name, "text": text}, file)
            return verdict
    except OSError as error:
        raise Pause(
            f"llm cannot store replies in {_folder()}: {error.strerror}. Set PREFRL_REPLIES to a "
            "folder that can be written, and run the same command again."
        ) from None


def _read(path: Path) -> Answer | None:
    """A file holds no reply if it is missing or damaged, or its words do not give its verdict."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads(path.read_bytes())
        if (verdict := Answer[stored["verdict"]]) == verdict_of(str(stored["text"])):
            return verdict
    return None
