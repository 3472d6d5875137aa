"""Reads the parameter `start`."""

import difflib
import re
from collections import defaultdict
from fractions import Fraction

from prefrl import InputError
from prefrl_envs.files.naming import Naming

WEIGHTED = re.compile(r"(.*)[:=]\s*(\d{1,20}/\d{1,20}|[\d.]{1,30}(?:e-\d{1,3})?)\s*(%?)")


def read_start(given: object, states: Naming) -> dict[int, float]:
    """From a state, a list of equally likely states, or a list of `state:probability`."""
    items = list(given) if isinstance(given, list | tuple) else [given]
    chances: defaultdict[int, float] = defaultdict(float)
    for item in items:
        name, chance = str(item), 1 / len(items)
        if states.find(name) is None and (match := WEIGHTED.fullmatch(name)):
            try:
                name, chance = match[1], float(Fraction(match[2]) / (100 if match[3] else 1))
            except (ValueError, ArithmeticError):
                raise InputError(f"In the start {name!r}, {match[2]} is no probability.") from None
        chances[_find(name, item, states)] += chance
    return chances


def _find(name: str, item: object, states: Naming) -> int:
    if (index := states.find(name)) is not None:
        return index
    if not isinstance(item, str):  # the spec has read a name such as `true` or `0.50` as a value
        for index, known in enumerate(states.names):
            if known.lower() == name.lower() or _same_number(known, item):
                return index
    if nearest := difflib.get_close_matches(name, states.names[:10_000], n=1):
        advice = f"Did you mean {nearest[0]!r}?"
    else:
        shown = ", ".join(states.name(index) for index in range(min(states.count, 8)))
        advice = (
            f"The states are {shown}{', ...' if states.count > 8 else '.'} "
            "A distribution is written start=[STATE:0.8,STATE:0.2]."
        )
    raise InputError(f"The start state {name!r} is not in the file. {advice}")


def _same_number(text: str, value: object) -> bool:
    try:
        return float(text) == value
    except ValueError:
        return False
