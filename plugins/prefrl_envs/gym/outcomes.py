"""The outcomes of a Gymnasium step: the parts of a vector reward, and then keys of `info`."""

import difflib
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from prefrl import InputError, Labels
from prefrl_envs.gym.copying import Env, name_of
from prefrl_envs.gym.probing import play

SEARCH = 2000  # steps, for a key that only some of them report


@attrs.frozen
class Outcomes:
    """`written` has every name with its sign. `parts` is 0 if the reward is one number."""

    written: tuple[str, ...]
    parts: int
    keys: tuple[str, ...]

    @classmethod
    def of(cls, env: Env, written: Sequence[str]) -> "Outcomes":
        """Find them by stepping `env`."""
        steps, name = play(env, 0, SEARCH), name_of(env)
        first = next(steps)
        parts = parts_of(first.reward)
        written = outcome_names(written, parts, name)
        keys, seen = Labels().meaning(written).outcomes[parts:], _numbers(first.info)
        while not seen.issuperset(keys) and (step := next(steps, None)):
            seen |= _numbers(step.info)
        for key in keys:
            if key not in seen:
                nearest = difflib.get_close_matches(key, seen, n=1)
                known = f"It has numbers for {', '.join(sorted(seen))}." if seen else "It has none."
                place = f", which comes after the {parts} parts of its reward" if parts else ""
                hint = f"Did you mean {nearest[0]!r}?" if nearest else known
                raise InputError(
                    f"In {SEARCH:,} random steps, the info of {name} had no number for the outcome "
                    f"{key!r}{place}. {hint} If it is rare, report it as 0 on the other steps."
                )
        return cls(written, parts, keys)

    def read(self, reward: Any, info: Mapping[str, Any]) -> list[Any]:
        """A step's outcomes. A key that it does not report counts as 0."""
        found = [np.asarray(reported(info, key, 0.0)).item() for key in self.keys]
        return [*np.ravel(reward).tolist(), *found] if self.parts else found


def parts_of(reward: Any) -> int:
    """The size of a vector reward, or 0 for one number."""
    return size if (size := int(np.size(reward))) > 1 else 0


def outcome_names(written: Sequence[str], parts: int, name: str) -> tuple[str, ...]:
    """The names that were given, or else some for the `parts` of a vector reward."""
    written = tuple(written or (f"reward_{at}" for at in range(parts)))
    if len(written) < parts:
        raise InputError(
            f"The reward of {name} has {parts} parts, and outcomes names {len(written)}. Name "
            "every part in order, and after them any keys of info."
        )
    return written


def reported(info: Mapping[str, Any], key: str, default: Any = None) -> Any:
    """An entry of `info`, where `rewards.pace` may stand for `info["rewards"]["pace"]`."""
    if key in info:
        return info[key]
    outer, _, rest = key.partition(".")
    nested = info.get(outer)
    return reported(nested, rest, default) if isinstance(nested, Mapping) else default


def _numbers(info: Mapping[str, Any]) -> set[str]:
    """The keys that hold one number, with dots between the keys of nested dicts."""
    keys = set()
    for key, value in info.items():
        if isinstance(value, Mapping):
            keys |= {f"{key}.{inner}" for inner in _numbers(value)}
        elif isinstance(value, int | float | np.generic | np.ndarray):
            array = np.asarray(value)
            if array.size == 1 and array.dtype.kind in "biuf":
                keys.add(str(key))
    return keys
