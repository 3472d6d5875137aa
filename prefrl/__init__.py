"""Reinforcement learning from preferences, composed from plugins.

The public interface is this module, `prefrl.toolkit`, `prefrl.limits`, `prefrl.sheets` and
`prefrl.testing`. Names are imported on first use, so that the command line starts quickly.
"""

import importlib
import sys
from typing import TYPE_CHECKING

from prefrl.moved import Forwarder

if TYPE_CHECKING:
    from prefrl.public.for_plugins import *  # noqa: F403
    from prefrl.public.for_programs import *  # noqa: F403

sys.meta_path.append(Forwarder())

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in ("limits", "sheets", "toolkit", "testing"):
            return importlib.import_module(f"prefrl.{name}")
        names: list[str] = []
        for part in "for_plugins", "for_programs":
            public = importlib.import_module(f"prefrl.public.{part}")
            if name in public.__all__:
                return globals().setdefault(name, getattr(public, name))
            names += public.__all__
        if name == "__all__":
            return names
        raise AttributeError(f"module 'prefrl' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(__getattr__("__all__"))
