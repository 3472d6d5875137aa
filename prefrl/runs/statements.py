"""What a person already knows: an outcome's worth, and a bound on its total."""

import math
import re
from collections.abc import Sequence

import numpy as np

from prefrl.base.errors import InputError, suggest
from prefrl.base.text import loosely
from prefrl.data.declarations import Requirement
from prefrl.data.feedback import Feedback
from prefrl.data.labels import Labels
from prefrl.data.routes import totals_only
from prefrl.data.trajectories import Answer

Texts = str | Sequence[str]


def worths(texts: Texts, labels: Labels) -> list[Feedback]:
    """From texts such as `late=40..80`. Each is a skipped answer to a learner that ignores it."""
    stated: dict[int, Feedback] = {}
    for text in [texts] if isinstance(texts, str) else texts:
        example = "A worth is written as late=15 or late=40..80"
        if not (match := re.fullmatch(r"(.+)=(.+?)(?:\.\.(.+))?", text)):
            raise InputError(f"{example}, and not as {text!r}.")
        at, unit = _outcome(match[1], labels), labels.outcomes[0]
        low, high = (_number(end, text) for end in (match[2], match[3] or match[2]))
        if at == 0:
            raise InputError(f"{unit} is the unit of worth, so state that of another outcome.")
        if not 0 <= low <= high:
            raise InputError(f"{example}: with no sign, and the lower end first. This is {text!r}.")
        if at in stated:
            raise InputError(f"The worth of {labels.outcomes[at]} is stated twice.")
        sides = [(totals_only(row),) for row in np.eye(len(labels.outcomes))[[at, 0]].tolist()]
        feedback = Feedback.of(sides, Answer.SKIP, worth=(low, high), labels=labels)
        stated[at] = feedback.identified(low, high)
    return list(stated.values())


def requirements(texts: Texts, labels: Labels) -> tuple[Requirement, ...]:
    """From texts such as `blackout<=2`."""
    found = []
    for text in [texts] if isinstance(texts, str) else texts:
        if not (match := re.fullmatch(r"(.+?)(<=?|>=?|≤|≥)([^<>=]+)", text)):
            raise InputError(f"A requirement is written as late<=2 or served>=9, not as {text!r}.")
        sign = 1 if match[2][0] in "<≤" else -1
        found.append(Requirement(_outcome(match[1], labels), sign, _number(match[3], text)))
    for a, b in ((a, b) for a in found for b in found if a.outcome == b.outcome):
        if a.sign > b.sign and a.bound < b.bound:
            raise InputError(f"{a.text(labels)} contradicts {b.text(labels)}.")
    return tuple(dict.fromkeys(found))


def _outcome(name: str, labels: Labels) -> int:
    if not (names := labels.outcomes):
        raise InputError("The problem has no outcomes. Name them, as in outcomes=[cost,late].")
    for spell in str.strip, loosely:
        if (key := spell(name.strip())) in (spelt := [spell(known) for known in names]):
            return spelt.index(key)
    raise InputError(f"There is no outcome {name.strip()!r}. {suggest(name.strip(), names)}")


def _number(written: str, text: str) -> float:
    """A comma is a decimal mark, unless it could also mark thousands."""
    if re.search(r"[1-9]\d{0,2},\d{3}\s*$", written):
        raise InputError(f"In {text!r}, write numbers with a decimal point and no separators.")
    try:
        if math.isfinite(value := float(written.replace(",", "."))):
            return value
    except ValueError:
        pass
    raise InputError(f"In {text!r}, {written.strip()!r} is not a number.")
