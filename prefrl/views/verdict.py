"""The outcome of a blind test, in words."""

from typing import NamedTuple

from prefrl.base.numerals import counted, figure
from prefrl.data.declarations import Stop
from prefrl.models.result import Result
from prefrl.registry import specs


class Verdict(NamedTuple):
    """`kind` is first, second, equivalent or open. It is `final` unless the test is paused."""

    kind: str
    headline: str
    grounds: str
    final: bool


def verdict_of(result: Result, names: tuple[str, str] | None = None) -> Verdict | None:
    """The verdict between two policies, by default under the names that the duel was given.

    None if the run is no duel. A paused one gives no score, which would tell the sides apart.
    """
    if (kind := result.findings.get("verdict")) is None:
        return None
    given = specs.parse(result.learner).values
    first, second = names or (f"{given.get(s, s)} (the {s} policy)" for s in ("first", "second"))
    headlines = {
        "first": f"{first} is better",
        "second": f"{second} is better",
        "equivalent": "They are about equally good",
        "open": "No verdict yet",
    }
    said = counted(result.queries - result.skips, "answers")
    if result.ties:
        said += f" ({counted(result.ties, 'ties')})"
    if result.skips:
        said += f" and {counted(result.skips, 'skipped questions')}"
    if any(raters := [feedback.rater for feedback in result.answers]):
        said += ", from " + ", ".join(dict.fromkeys(name or "an unnamed rater" for name in raters))
    grounds, final = [f"The blind test has {said}."], result.stop != Stop.PAUSED
    if final:
        wins = result.findings["wins"]
        grounds.append(f"{first} won {wins[0]:,}. {second} won {wins[1]:,}.")
        if kind in ("first", "second") and isinstance(delta := given.get("delta"), str):
            grounds.append(f"The test errs in at most {figure(100 * float(delta))}% of cases.")
        else:
            grounds += result.notes[:1]
    return Verdict(kind, headlines[kind], " ".join(grounds), final)
