"""Sentences that the page and the terminal share."""

import math
from collections.abc import Sequence

from prefrl import Answer, InputError, Result, Session, Side

ANSWERS = {"1": Answer.FIRST, "2": Answer.SECOND, "t": Answer.TIE, "s": Answer.SKIP}
LONGEST_NAME = 60  # characters of a rater's name, so that it fits a table's column
SIDES = "The first policy", "The second policy"
DUEL_OFFER = (
    "Is it really better than your baseline? Compare episodes of the two without knowing which "
    "is which. This test trusts nothing but your answers."
)


def count(number: int, noun: str) -> str:
    """Such as "1 answer" or "1,200 answers"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def number(value: float) -> str:
    """Three digits, or all of the whole part."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value + 0.0:.3g}"


def rater(name: str) -> str | None:
    """A name as it was typed, tidied. An empty one is nobody's."""
    name = " ".join(name.split())
    if len(name) > LONGEST_NAME or not name.replace("\u200c", "").isprintable():
        raise InputError(f"A name has at most {LONGEST_NAME} characters, all of them printable.")
    return name or None


def doing(interview: Session) -> tuple[str, float | None]:
    """What the learner is at, and the share of it that is done if that is known."""
    text, done, total = interview.progress or ("", 0, 0)
    return (text[:1].upper() + text[1:], done / total) if done < total else ("Learning", None)


def tally(result: Result) -> str:
    """What the person has said. A skip is no answer."""
    said = count(result.queries - result.skips, "answer")
    if result.ties:
        said += f" ({count(result.ties, 'tie')})"
    return f"{said} and {count(result.skips, 'skipped question')}" if result.skips else said


def loss(bounds: Sequence[float]) -> str:
    """The latest loss bound, beside the first. A bound is rounded up."""
    first, last = (math.ceil(round(100 * b, 6)) for b in (bounds[0], bounds[-1]))
    if last >= 100:
        return "May still be no better than acting at random"
    fallen = f" (at first {first}%)" if last < first < 100 else ""
    return f"May still lose up to {last}%{fallen} of the best policy’s gain over acting at random"


def since(side: Side, result: Result) -> str:
    """Such as "from step 3", if a side begins late in an episode whose steps count."""
    starts = {route.start for route in side.routes}
    counts = not (side.continuous or result.discount)
    return f"from step {min(starts)}" if counts and len(starts) == 1 and min(starts) else ""


def is_duel(result: Result) -> bool:
    """The study tests two given policies, so it must not show which is which."""
    return "verdict" in result.findings


def verdict(result: Result, of_study: bool) -> tuple[str, str]:
    """A duel's headline and its grounds. That `of_study` sets a policy against its baseline."""
    first, second = ("Your policy", "The baseline") if of_study else SIDES
    headline = {
        "first": f"{first} is better",
        "second": f"{second} is better",
        "equivalent": "They are about equally good",
        "open": "No verdict yet",
    }[result.findings["verdict"]]
    grounds = [f"The blind test has {tally(result)}."]
    grounds += ["Your policy is the first, and the baseline the second."] * of_study
    return headline, " ".join([*grounds, *result.notes])
