"""The outcome of a blind test, in words."""

from typing import NamedTuple

from prefrl.base.numerals import counted
from prefrl.models.result import Result


class Verdict(NamedTuple):
    """`kind` is first, second, equivalent or open."""

    kind: str
    headline: str
    grounds: str


def verdict_of(result: Result, names: tuple[str, str]) -> Verdict | None:
    """The verdict between two policies of these names. None if the run is no duel."""
    if (kind := result.findings.get("verdict")) is None:
        return None
    headlines = {
        "first": f"{names[0]} is better",
        "second": f"{names[1]} is better",
        "equivalent": "They are about equally good",
        "open": "No verdict yet",
    }
    said = counted(result.queries - result.skips, "answers")
    if result.ties:
        said += f" ({counted(result.ties, 'ties')})"
    if result.skips:
        said += f" and {counted(result.skips, 'skipped questions')}"
    grounds = f"The blind test has {said}. {names[0]} is the first."
    return Verdict(kind, headlines[kind], " ".join([grounds, *result.notes]))
