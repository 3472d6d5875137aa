"""Copies of a Gymnasium environment that pose the same problem as the user's own object."""

import io
import math
import pickle
import warnings
from collections.abc import Iterator
from typing import Any, TypeAlias

import cloudpickle
import gymnasium
from gymnasium import wrappers

from prefrl import warn
from prefrl_envs.gym.probing import STEPS, play, summary

Env: TypeAlias = gymnasium.Env[Any, Any]

# prefrl keeps the order of calls itself, and draws only when it is asked to.
DROPPED = (
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.HumanRendering,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
)
HARMLESS = (*DROPPED, wrappers.TimeLimit, wrappers.RecordEpisodeStatistics, wrappers.Autoreset)
# These take one step for each of their own, and pass `truncated` on unread.
PLAIN = gymnasium.ObservationWrapper, gymnasium.RewardWrapper, gymnasium.ActionWrapper
PLAIN_STEPS = {kind.step for kind in (gymnasium.Wrapper, *PLAIN)}


def wrappers_of(env: Env) -> Iterator[gymnasium.Wrapper[Any, Any, Any, Any]]:
    """From the outermost in."""
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


def name_of(env: Env) -> str:
    """The registered id, or else the class."""
    spec = env.unwrapped.spec
    return spec.id if spec else type(env.unwrapped).__name__


def method(wrapper: Env, name: str) -> object:
    """The function behind a method, which may have been set on the object itself."""
    return vars(wrapper).get(name, getattr(type(wrapper), name))


def time_limits(env: Env) -> Iterator[tuple[Any, bool]]:
    """Each TimeLimit, and whether a wrapper outside it could act on it or change its pace."""
    covered = False
    for wrapper in wrappers_of(env):
        if isinstance(wrapper, wrappers.TimeLimit):
            yield wrapper, covered
        covered |= type(wrapper) not in HARMLESS and method(wrapper, "step") not in PLAIN_STEPS


class Original:
    """An environment as it was given, of which `copy()` makes more.

    A time limit that is no more than a horizon is left out, so that a longer one can be played.
    """

    def __init__(self, env: Env, shared: bool) -> None:
        """A `shared` object is its user's own, and may have been changed since it was made."""
        self._kept: bytes | Env = env
        try:
            whole, remade = _pickled(env)
            stripped, _ = _pickled(_stripped(pickle.loads(whole)))
        except Exception as error:
            reason = str(error)
        else:
            if not (shared and remade) or _same_play(env, pickle.loads(whole)):
                self._kept = stripped
                return
            reason = f"a copy has other {', '.join(sorted(remade))}, and plays differently"
        warn(
            f"{name_of(env)} cannot be copied ({reason}), so runs step the object itself, with "
            "its time limit, and may depend on each other."
        )

    def copy(self) -> Env:
        """A fresh one, or the object itself if it cannot be copied."""
        env: Env = pickle.loads(self._kept) if isinstance(self._kept, bytes) else self._kept
        return env

    def __getstate__(self) -> dict[str, object]:
        if not isinstance(self._kept, bytes):  # its own pickle, if it has one, is another problem
            raise pickle.PicklingError(f"{name_of(self._kept)} cannot be copied")
        return vars(self)


def horizon_of(env: Env, original: Original) -> int | None:
    """Its tightest time limit, in steps of the outermost wrapper."""
    limits = list(time_limits(env))
    if not limits:
        stated = [w.spec.max_episode_steps for w in (*wrappers_of(env), env.unwrapped) if w.spec]
        return min(filter(None, stated), default=None)
    # An environment with no spec shows its limit nowhere but in this attribute.
    found = [limit._max_episode_steps for limit, covered in limits if not covered]
    found += [_paced(original.copy(), at) for at in range(len(limits) - len(found))]
    return min(filter(None, found), default=None)


def _paced(env: Env, at: int) -> int | None:
    """The most steps until a covered limit strikes, at the slowest pace that random play shows.

    None if the wrappers can take a step without it, or carry on past it.
    """
    limit = [limit for limit, covered in time_limits(env) if covered][at]
    most, paces, before = limit._max_episode_steps, [], 0
    for step in play(env, 0, 5 * STEPS):
        elapsed, over = limit._elapsed_steps, step.terminated or step.truncated
        if not over:
            paces.append(elapsed - before if elapsed < most else 0)
        elif step.truncated and not before and elapsed >= most:
            paces.append(most)
        before = 0 if over else elapsed
    pace = min(paces, default=1)
    return math.ceil(most / pace) if pace > 0 else None


def _same_play(env: Env, copied: Env) -> bool:
    expected = summary(play(_undrawn(env), 0))
    try:
        return summary(play(_undrawn(copied), 0)) == expected
    except Exception:
        return False


def _undrawn(env: Env) -> Env:
    """Without the outer wrappers that would check it, or record a video of it."""
    while isinstance(env, gymnasium.Wrapper) and type(env) in DROPPED:
        env = env.env
    return env


def _stripped(env: Env) -> Env:
    if env.unwrapped.render_mode == "human":
        env.unwrapped.render_mode = None
    bare = [t for t, covered in time_limits(env) if type(t) is wrappers.TimeLimit and not covered]
    kept = [w for w in wrappers_of(env) if type(w) not in DROPPED and w not in bare]
    layers = [*kept, env.unwrapped]
    for wrapper, inner in zip(kept, layers[1:], strict=True):
        wrapper.env = inner
    return layers[0]


class _Pickler(cloudpickle.Pickler):
    """An environment with a `__getstate__` of its own, as `EzPickle` has, forgets what was set on
    it. This keeps each attribute that can be pickled too, and lists the others in `remade`."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.remade: list[str] = []

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, gymnasium.Env) or type(value).__getstate__ is object.__getstate__:
            return super().reducer_override(value)
        kept = {name: part for name, part in vars(value).items() if _pickles(part)}
        self.remade += vars(value).keys() - kept.keys()
        state = value.__getstate__(), kept
        return object.__new__, (type(value),), state, None, None, _restore


def _pickled(env: Env) -> tuple[bytes, list[str]]:
    pickler = _Pickler(file := io.BytesIO())
    pickler.dump(env)
    return file.getvalue(), pickler.remade


def _restore(env: Any, state: tuple[Any, dict[str, Any]]) -> None:
    with warnings.catch_warnings(action="ignore"):  # its constructor has given them once
        getattr(env, "__setstate__", vars(env).update)(state[0])
    vars(env).update(state[1])


class _Trial(cloudpickle.Pickler):
    def persistent_id(self, value: object) -> int | None:
        """An attribute may point back to its environment."""
        return 0 if isinstance(value, gymnasium.Env) else None


def _pickles(value: object) -> bool:
    try:
        _Trial(io.BytesIO()).dump(value)
    except Exception:
        return False
    return True
