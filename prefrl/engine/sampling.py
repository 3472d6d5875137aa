"""Random bits, and alias tables that draw any transition in constant time (Walker 1977)."""

import functools
from typing import Any

import numpy as np
from numba.core import types

from prefrl.base.arrays import Floats, Ints
from prefrl.engine.core import CORE, Core, f8, i8
from prefrl.engine.jit import native
from prefrl.tabular.table import MDP

# SplitMix64 (Steele, Lea and Flood 2014): a stream is a counter, and `mix` scrambles it.
STRIDE = np.uint64(0x9E3779B97F4A7C15)
LOW = 0xFFFFFFFF


@native(types.uint64(types.uint64))
def mix(z: Any) -> Any:
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@native(f8(types.uint64))
def uniform(stream: Any) -> Any:
    """The number in [0, 1) at this point of a stream."""
    return np.int64(mix(stream) >> np.uint64(11)) * 2.0**-53


@native(i8(CORE, i8, i8))
def draw(w: Core, first: int, width: int) -> int:
    """One of the `width` transitions from `first` on.

    Half of the bits pick a slot. The others keep it, or take its alias.
    """
    w.environment_stream += STRIDE
    bits = mix(w.environment_stream)
    slot = first + ((int(np.int64(bits >> np.uint64(32))) * width) >> 32)
    packed = w.aliases[slot]
    return slot if (int(np.int64(bits)) & LOW) < (packed & LOW) else packed >> 32


@native(types.void(i8[::1], f8[::1], i8[::1], i8[::1], i8[::1]), inline=False)
def _fill_aliases(offsets: Ints, mass: Floats, aliases: Ints, small: Ints, large: Ints) -> None:
    """Set each slot to `alias << 32 | chance of keeping the slot`, by Vose's method."""
    for row in range(len(offsets) - 1):
        smalls = larges = 0
        for slot in range(offsets[row], offsets[row + 1]):
            mass[slot] *= offsets[row + 1] - offsets[row]
            aliases[slot] = slot << 32
            if mass[slot] < 1:
                small[smalls] = slot
                smalls += 1
            else:
                large[larges] = slot
                larges += 1
        while smalls > 0 and larges > 0:
            light, heavy = small[smalls - 1], large[larges - 1]
            aliases[light] = heavy << 32 | int(max(mass[light], 0.0) * LOW)
            mass[heavy] -= 1 - mass[light]
            if mass[heavy] < 1:
                small[smalls - 1] = heavy
                larges -= 1
            else:
                smalls -= 1


@functools.lru_cache(maxsize=2)
def alias_tables(mdp: MDP) -> dict[str, Ints | Floats]:
    """The core's arrays by name: the MDP's rows, then one more for its start distribution."""
    starts = np.flatnonzero(mdp.start)
    offsets = np.append(mdp.offsets, mdp.offsets[-1] + len(starts)).astype(np.int64)
    mass = np.concatenate([mdp.probabilities, mdp.start[starts]], dtype=float)
    aliases = np.empty(len(mass), dtype=np.int64)
    small, large = np.empty((2, np.diff(offsets).max()), dtype=np.int64)
    _fill_aliases(offsets, mass, aliases, small, large)
    arrivals = np.concatenate([2 * mdp.next_states + mdp.ends, 2 * starts])
    payoffs = np.zeros(len(mass)) if mdp.rewards is None else mdp.rewards
    return {"offsets": offsets, "aliases": aliases, "arrivals": arrivals, "payoffs": payoffs}
