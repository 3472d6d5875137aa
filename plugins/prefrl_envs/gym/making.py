"""`gymnasium.make`, with its failures put in the user's terms."""

import contextlib
import difflib
import inspect
import itertools
import random
import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.utils import seeding

from prefrl import InputError, warn
from prefrl_envs.gym.rendering import lacking

MAKE_KEYWORDS = ("max_episode_steps", "disable_env_checker")


def make(name: str, options: Mapping[str, Any]) -> gymnasium.Env[Any, Any]:
    """The registered environment. Gymnasium's warnings become prefrl's."""
    if ":" in name and (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)  # last, so that an installed module keeps its name
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            _check_keywords(name, options)
            with _seeded():
                env = gymnasium.make(name, **options)
    except InputError:
        raise
    except gymnasium.error.UnregisteredEnv as error:
        raise InputError(f"Unknown Gymnasium id {name!r}. {_advice(name, error)}") from error
    except Exception as error:
        if missing := lacking(name, error):
            raise missing from error
        given = ", ".join(f"{key}={value!r}" for key, value in options.items())
        cause = str(error).partition(" was raised from the environment creator")[0]
        what = f"{name!r} with {given}" if given else repr(name)
        raise InputError(
            f"Gymnasium cannot make {what}. {type(error).__name__}: {cause}"
        ) from error
    for warning in caught:
        if issubclass(warning.category, UserWarning):
            warn("Gymnasium: " + re.sub(r"\x1b\[\d+m|WARN: ", "", str(warning.message)))
    return env


def make_to_draw(spec: EnvSpec | None) -> gymnasium.Env[Any, Any]:
    """The environment of this spec once more, with the render mode rgb_array."""
    if spec is None:
        raise ValueError("make it with render_mode='rgb_array'")
    with warnings.catch_warnings(action="ignore"), _seeded():
        return gymnasium.make(spec, render_mode="rgb_array", disable_env_checker=True)


@contextlib.contextmanager
def _seeded() -> Iterator[None]:
    """An id must name one problem, also if its constructor draws a map at random, and `make` takes
    no seed. So seed Gymnasium's unseeded generators and the global ones, for this block alone."""
    seeds, own = itertools.count(), seeding.np_random
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    seeding.np_random = lambda seed=None: own(next(seeds) if seed is None else seed)
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002
    try:
        yield
    finally:
        seeding.np_random = own
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002


def _advice(name: str, error: Exception) -> str:
    if "sepsis" in name.lower():
        return "ICU-Sepsis is the environment icu-sepsis."
    known = {key.lower(): key for key in gymnasium.registry}
    if nearest := difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.7):
        return f"Did you mean {known[nearest[0]]!r}?"
    return f"{error} If a package registers it, name its module too: gym:MODULE:{name}."


def _check_keywords(name: str, options: Mapping[str, Any]) -> None:
    """Refuse unknown keywords, and text for a switch, since `is_slippery=no` would be true."""
    spec = gymnasium.registry.get(name)
    if spec is None or spec.entry_point is None:
        return
    entry = spec.entry_point
    accepted = inspect.signature(entry if callable(entry) else load_env_creator(entry)).parameters
    takes_any = any(p.kind is p.VAR_KEYWORD for p in accepted.values())
    known = [*accepted, *MAKE_KEYWORDS]
    for key, value in options.items():
        if key not in known and not takes_any:
            nearest = difflib.get_close_matches(key, known, n=1)
            advice = f"Did you mean {nearest[0]!r}?" if nearest else f"It takes {', '.join(known)}."
            raise InputError(f"{name} has no keyword {key!r}. {advice}")
        if key in accepted and isinstance(accepted[key].default, bool) and value not in (0, 1):
            raise InputError(f"{name}: {key} must be true or false, not {value!r}.")
