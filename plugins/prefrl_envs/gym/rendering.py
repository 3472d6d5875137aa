"""Pictures of a Gymnasium environment, drawn with no window."""

import os
import sys
import weakref
from typing import Any

import gymnasium

from prefrl import InputError, missing_extra
from prefrl_envs.gym.copying import Env, name_of

# The word in Gymnasium's complaint, and the extra of prefrl that installs what it lacks.
EXTRAS = {"box2d": "box2d", "mujoco": "mujoco", "pygame": "video"}
MISSING = (gymnasium.error.DependencyNotInstalled, ImportError)


def lacking(what: str, error: Exception) -> InputError | None:
    """The error with the command that installs what `error` misses, if prefrl has the extra."""
    complaint = str(error).lower() if isinstance(error, MISSING) else ""
    named = sorted((complaint.find(word), e) for word, e in EXTRAS.items() if word in complaint)
    return missing_extra(what, named[0][1]) if named else None


def picture(env: Env) -> Any:
    """The present picture (height, width, 3), or None if the environment draws none."""
    inner: Any = env.unwrapped
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # it greets on standard output
    if _headless() or sys.platform == "darwin":  # on macOS, only the main thread may start video
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    mode, inner.render_mode = inner.render_mode, "rgb_array"
    try:
        return _mujoco(env) if hasattr(inner, "mujoco_renderer") else env.render()
    except MISSING as error:
        raise lacking(f"Showing {name_of(env)}", error) or error from None
    finally:
        inner.render_mode = mode


def _headless() -> bool:
    return sys.platform == "linux" and not os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}


def _mujoco(env: Any) -> Any:
    inner = env.unwrapped
    if viewer := inner.mujoco_renderer.viewer:
        viewer.make_context_current()  # another copy or another thread may have drawn since
        return env.render()
    if software := _headless() and "MUJOCO_GL" not in os.environ:
        os.environ["MUJOCO_GL"] = "osmesa"
    if os.environ.get("MUJOCO_GL") == "osmesa":  # without a GPU, these take most of the time
        inner.model.vis.quality.shadowsize = inner.model.vis.quality.offsamples = 0
        inner.model.mat_reflectance[:] = 0
    try:
        frame = env.render()
    except Exception as error:  # each OpenGL binding fails in its own way
        raise InputError(
            f"MuJoCo cannot draw {name_of(env)} ({type(error).__name__}: {error}). With no display "
            "it needs OSMesa (on Debian: apt install libosmesa6), or a GPU and MUJOCO_GL=egl."
        ) from error
    finally:
        if software:
            del os.environ["MUJOCO_GL"]
    weakref.finalize(inner, inner.mujoco_renderer.viewer.free)  # before Python unloads OpenGL
    return frame
