"""Weights in words."""

from collections.abc import Iterator, Sequence

import numpy as np

from prefrl.base.arrays import Floats
from prefrl.base.numerals import figure
from prefrl.models.reward_model import trade_offs


def sentences(names: Sequence[str], draws: Floats | None, unvaried: Sequence[str]) -> Iterator[str]:
    """A sentence for each outcome, in units of the first that the answers have varied."""
    if draws is None:
        return
    kept = [at for at, name in enumerate(names) if name not in unvaried]
    yield from _worths([names[at] for at in kept], draws[:, kept])
    for name in unvaried:
        yield f"“{name}” was the same on both sides of every question, so its worth is not known."


def _worths(names: Sequence[str], draws: Floats) -> Iterator[str]:
    if (found := trade_offs(names, draws)) is None:
        return
    unit, good = names[0], found[names[0]]["estimate"] > 0
    if 0.05 < np.mean(draws[:, 0] > 0) < 0.95:
        yield (
            f"The answers do not yet say whether more “{unit}” is good or bad, so what follows is "
            "rough."
        )
    else:
        yield f"{'More' if good else 'Less'} “{unit}” is better. The rest is measured in it."
    for name in names[1:]:
        estimate, low, high = found[name].values()
        if low < 0 < high:
            yield (
                f"It is open whether more “{name}” is good or bad: a unit is worth from a loss of "
                f"{figure(-low, 2)} to a gain of {figure(high, 2)} in “{unit}”."
            )
        else:
            least, most = (figure(end, 2) for end in sorted((abs(low), abs(high))))
            yield (
                f"One unit {'more' if estimate > 0 else 'less'} of “{name}” is worth about "
                f"{figure(abs(estimate), 2)} in “{unit}” ({least} to {most})."
            )
