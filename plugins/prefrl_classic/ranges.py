"""The range of the return that is still to come, in the rewards' own units.

The papers take rewards in [0, 1]. Scaling their constants by this range, and leaving the rewards
as they are, keeps an ended episode worth exactly 0.
"""

from typing import NamedTuple

import numpy as np

from prefrl import Floats, World


class Ranges(NamedTuple):
    """Each is (H + 1,), indexed by step."""

    floor: Floats
    ceiling: Floats
    width: Floats  # H - h, for undiscounted rewards in [0, 1]


def return_ranges(world: World) -> Ranges:
    """The least and greatest discounted return from each step on."""
    steps = np.append(np.cumsum(world.discount ** np.arange(world.horizon))[::-1], 0.0)
    low, high = world.reward_low, world.reward_high
    return Ranges(low * steps, high * steps, (high - low) * steps)
