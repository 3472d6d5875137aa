"""Spreads the rows of a table with a column `step` over the layers of an MDP."""

import numpy as np

from prefrl import Floats, InputError, Ints, limits


def spread(steps: Floats, pairs: Ints, lines: Ints) -> tuple[Ints, Ints]:
    """The row and the layer of each transition. `pairs` numbers each row's state and action.

    A row whose step is NaN serves every step for which its pair has no rows of its own.
    """
    general = np.isnan(steps)
    wrong = ~general & ((steps < 0) | (steps != np.floor(steps)) | (steps >= limits.HORIZON))
    if len(faults := np.flatnonzero(wrong)):
        row = faults[0]
        raise InputError(
            f"At line {lines[row]}: the step {steps[row]:g} is not a whole number from 0 to "
            f"{limits.HORIZON - 1:,}."
        )
    rows, defaults = np.flatnonzero(~general), np.flatnonzero(general)
    layers = steps[rows].astype(np.int64)
    if not defaults.size:
        if layers.min() > 0:
            raise InputError(
                f"At line {lines[layers.argmin()]}: the earliest step is {layers.min()}, but "
                "steps count from 0."
            )
        return rows, layers

    # One more layer serves all later steps. A pair with no general rows keeps its last ones.
    count = int(layers.max()) + 2
    limits.require_at_most(count * len(defaults), limits.TRANSITIONS, "transitions over all steps")
    limits.require_memory(200 * count * len(defaults), "Its rows, repeated for each step,")
    kept = rows[(layers == count - 2) & ~np.isin(pairs[rows], pairs[defaults])]
    copies, at = np.tile(defaults, count), np.repeat(np.arange(count), len(defaults))
    free = ~np.isin(pairs[copies] * count + at, pairs[rows] * count + layers)
    return (
        np.concatenate([rows, kept, copies[free]]),
        np.concatenate([layers, np.full(len(kept), count - 1), at[free]]),
    )
