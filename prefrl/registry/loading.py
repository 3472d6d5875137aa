"""Loads each plugin on its own, so that one that fails is named and the rest still work."""

import functools
import importlib.metadata
import inspect
import logging
import os
import re
import threading
from collections.abc import Callable, Iterable
from pathlib import Path

import attrs
import pluggy

from prefrl.base.errors import InputError, PluginError, suggest
from prefrl.registry import hooks
from prefrl.registry.hooks import KINDS, Kind
from prefrl.registry.plugin_files import PluginFile

log = logging.getLogger("prefrl")
HOOKS = [name for name in vars(hooks) if name.startswith("prefrl_")]


@attrs.frozen
class Entry:
    """A named component. `plugin` is its entry point's name, and `package` its distribution's."""

    kind: Kind
    name: str
    factory: Callable[..., object]
    plugin: str
    package: str

    @property
    def summary(self) -> str:
        """The first line of the component's docstring."""
        return (inspect.getdoc(self.factory) or "").partition("\n")[0]


class Registry:
    """The components of the plugins loaded so far."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.failures: dict[str, str] = {}
        self.files: dict[str, PluginFile] = {}  # by path, to be sent to workers
        self._loading = threading.RLock()
        self._manager = pluggy.PluginManager("prefrl")
        self._manager.add_hookspecs(hooks)

    def load_installed(self, disabled: Iterable[str] = ()) -> None:
        """Load every entry point in the group `prefrl`. A disabled one is never imported."""
        off = set(disabled)
        for point in sorted(importlib.metadata.entry_points(group="prefrl"), key=lambda p: p.name):
            package = point.dist.name if point.dist else point.module
            if not off & {point.name, point.module, package}:
                try:
                    self._load(point.load, point.name, package)
                except PluginError as error:
                    self.failures[point.name] = str(error)
                    log.warning(f"{error} To switch it off, set PREFRL_DISABLE={point.name}.")

    def load_source(self, file: PluginFile) -> None:
        """Load a plugin file's text, in place of any earlier version of it."""
        with self._loading:
            if self.files.get(file.path) == file:
                return
            name, package = Path(file.path).stem, Path(file.path).name
            if file.path in self.files:
                del self.files[file.path]
                self.entries = [e for e in self.entries if (e.plugin, e.package) != (name, package)]
                for plugin in self._manager.get_plugins():
                    if getattr(plugin, "__file__", None) == file.path:
                        self._manager.unregister(plugin)
            self._load(file.execute, name, package)
            self.files[file.path] = file

    def _load(self, load: Callable[[], object], name: str, package: str) -> None:
        try:
            self.add(load(), name, package)
        except (Exception, SystemExit) as error:
            reason = error if isinstance(error, PluginError) else f"{type(error).__name__}: {error}"
            raise PluginError(
                f"The plugin {name!r} of {package} failed to load: {reason}"
                + ("." if str(reason)[-1:] not in ".?" else "")
            ) from error

    def add(self, plugin: object, name: str, package: str) -> None:
        """Register an object that implements hooks: all of its components, or none."""
        try:
            self._manager.register(plugin, f"{package}:{name}:{id(plugin)}")
            self._check_hooks(plugin)
            others = self._manager.get_plugins() - {plugin}
            entries = [
                Entry(kind, _checked_name(key), factory, name, package)
                for kind in KINDS
                for found in self._manager.subset_hook_caller(f"prefrl_{kind}s", others)()
                for key, factory in dict(found).items()
            ]
            if odd := [entry.name for entry in entries if not callable(entry.factory)]:
                raise PluginError(f"{odd[0]!r} must map to a class or a function, not an instance")
        except BaseException:
            if self._manager.is_registered(plugin):
                self._manager.unregister(plugin)
            raise
        self.entries += entries

    def _check_hooks(self, plugin: object) -> None:
        implemented = [caller.name for caller in self._manager.get_hookcallers(plugin) or ()]
        try:
            self._manager.check_pending()
        except pluggy.PluginValidationError:
            unknown = next(name for name in implemented if name not in HOOKS)
            raise PluginError(f"there is no hook {unknown!r}. {suggest(unknown, HOOKS)}") from None
        if not implemented:
            raise PluginError(
                "it implements no hook. Mark a function such as prefrl_learners with "
                "@prefrl.hookimpl"
            )

    def find(self, kind: Kind | None, name: str) -> Entry:
        """The component of that name, of any kind if `kind` is None."""
        candidates = [entry for entry in self.entries if kind in (None, entry.kind)]
        found = [entry for entry in candidates if entry.name == name]
        if len(found) == 1:
            return found[0]
        if found:
            raise PluginError(self._clash(found))
        if elsewhere := [entry.kind for entry in self.entries if entry.name == name]:
            raise InputError(f"{name!r} is among the {elsewhere[0]}s, not the {kind}s.")
        message = f"Unknown {kind or 'component'} {name!r}. "
        message += suggest(name, {entry.name for entry in candidates})
        if name.endswith(".py"):
            message += f" To use a plugin file's components, add --plugin {name}."
        elif kind == "environment" and re.search(r"\.\w+$|-v\d+$", name):
            message += f" Or write {'file' if '.' in name else 'gym'}:{name}."
        if self.failures:
            message += f" These plugins failed to load: {', '.join(self.failures)}."
        raise InputError(message)

    def clashes(self) -> list[str]:
        """A message for each name that several plugins claim."""
        owners: dict[tuple[str, str], list[Entry]] = {}
        for entry in self.entries:
            owners.setdefault((entry.kind, entry.name), []).append(entry)
        return [self._clash(found) for found in owners.values() if len(found) > 1]

    @staticmethod
    def _clash(found: list[Entry]) -> str:
        owners = " and ".join(f"the plugin {entry.plugin!r} of {entry.package}" for entry in found)
        return (
            f"The name {found[0].name!r} is claimed by {owners}. "
            "Rename one, or switch a plugin off by listing it in PREFRL_DISABLE."
        )

    def adapt_environment(self, value: object) -> object | None:
        """An environment for another library's object, if a plugin knows it."""
        adapted: object = self._manager.hook.prefrl_adapt_environment(value=value)
        return adapted


def _checked_name(name: object) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[\w.-]+", name):
        raise PluginError(f"the name {name!r} may hold only letters, digits, '.', '_' and '-'")
    return name


@functools.cache
def default_registry() -> Registry:
    """The installed plugins, less those that PREFRL_DISABLE lists with commas between."""
    registry = Registry()
    registry.load_installed(name.strip() for name in os.getenv("PREFRL_DISABLE", "").split(","))
    return registry


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Make the components of a Python file available by name, as `--plugin` does."""
    default_registry().load_source(PluginFile.read(path))
