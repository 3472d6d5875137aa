"""Spots names that are probably slips of the hand, since they change a problem in silence."""

import re
import unicodedata
from collections.abc import Iterator
from os.path import commonprefix

import numpy as np

from prefrl import Bools, Ints
from prefrl_envs.files.naming import Naming

MOST_COMPARISONS = 300_000


def lookalikes(naming: Naming, suspects: Bools, uses: Ints) -> Iterator[tuple[int, str]]:
    """Each suspect that is one slip from a name in wider use, with that name. Rarest first."""
    if not naming.names or naming.renumbered or not suspects.any():
        return
    folded = (unicodedata.normalize("NFKC", name).casefold() for name in naming.names)
    plain = [re.sub(r"[\s_]+", " ", name) for name in folded]
    suspects = suspects & (uses > 0)
    ranked = np.argsort(uses, kind="stable")
    commonest = ranked[::-1].tolist()
    for index in ranked[suspects[ranked]][: 1 + MOST_COMPARISONS // naming.count].tolist():
        for other in commonest:
            if _one_slip(plain[index], plain[other]) and (
                not suspects[other] or uses[other] > uses[index]
            ):
                yield index, naming.names[other]
                break


def strays(naming: Naming, terminal: Bools, uses: Ints) -> Iterator[int]:
    """Among numbered states, terminal ones that are used once and do not fit in: `11` beside an
    unbroken run from 0 to 5, or `1O` for `10`."""
    if naming.names and not naming.renumbered:
        odd = [at for at, name in enumerate(naming.names) if not name.isdigit()]
        if len(odd) <= 3 and terminal[odd].all():
            yield from (at for at in odd if uses[at] == 1 and re.search(r"\d", naming.names[at]))
        return
    used = np.flatnonzero(uses)
    numbers = np.array(naming.names, dtype=np.int64) if naming.names else used
    acting = numbers[~terminal[used]]
    if len(acting) > 1 and acting[-1] - acting[0] < len(acting):
        apart = ~np.isin(numbers - 1, numbers) & ~np.isin(numbers + 1, numbers)
        yield from used[apart & terminal[used] & (uses[used] == 1)].tolist()


def _one_slip(first: str, second: str) -> bool:
    """A letter added, lost, changed or swapped. Not `s1` for `s2`, or `room a` for `room b`."""
    if abs(len(first) - len(second)) > 1:
        return False
    head = len(commonprefix([first, second]))  # noqa: RUF071
    tail = len(commonprefix([first[head:][::-1], second[head:][::-1]]))  # noqa: RUF071
    ours, theirs = first[head : len(first) - tail], second[head : len(second) - tail]
    changed = ours + theirs
    if not changed.strip():
        return True
    if max(len(first), len(second)) < 3 or not re.search(r"[^\d\s+-]", changed):
        return False
    if len(ours) == len(theirs) == 1:
        neighbours = first[max(head - 1, 0) : head] + first[head + 1 : head + 2]
        return len(first) > 3 and any(map(str.isalpha, neighbours))
    return len(changed) == 1 or (len(ours) == 2 and ours == theirs[::-1])
