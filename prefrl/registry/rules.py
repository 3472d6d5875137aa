"""Finds the Python function that a user names as a policy."""

import inspect
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs

from prefrl.base.errors import InputError, PrefrlError, suggest
from prefrl.models.policy import Policy
from prefrl.models.rule import NAMED, Rule
from prefrl.registry import specs
from prefrl.registry.fingerprints import fingerprint
from prefrl.registry.plugin_files import PluginFile

WRITTEN = re.compile(r"(.+\.py)(?::(\w+)(?:,(.*))?)?")


def is_rule(given: object) -> bool:
    """It is a function, or has the form FILE.py:NAME."""
    if isinstance(given, str):
        return WRITTEN.fullmatch(given) is not None
    return callable(given) and not isinstance(given, Policy)


def read_rule(given: Rule | Callable[..., Any] | str) -> Rule:
    """A function, or FILE.py:NAME with any constants after it, as in `stock.py:rule,level=20`."""
    if isinstance(given, Rule):
        return given
    if callable(given):
        return _named(given, getattr(given, "__name__", type(given).__name__))
    if not (match := WRITTEN.fullmatch(given)) or not match[2]:
        raise InputError(f"Name a rule as FILE.py:FUNCTION, and not as {given!r}.")
    path, name, rest = match.groups()
    functions = {key: value for key, value in _run(path).items() if callable(value)}
    if name not in functions:
        raise InputError(f"{path} has no function {name!r}. {suggest(name, functions)}")
    rule, constants = _named(functions[name], f"{path}:{name}"), {}
    for key, text in specs.parse(f":{rest or ''}").values.items():
        if key not in (known := rule.defaults()):
            raise InputError(f"{rule.name} has no constant {key!r}. {suggest(str(key), known)}")
        if not isinstance(value := specs.guess(text), int | float):
            raise InputError(f"In {given!r}, {key} must be a number.")
        constants[key] = value
    return attrs.evolve(rule, constants=constants)


def _named(function: Callable[..., Any], source: str) -> Rule:
    scope = getattr(function, "__globals__", {})
    helpers = [f for f in scope.values() if inspect.isfunction(f) and f.__globals__ is scope]
    code = fingerprint([function, *helpers])[:16]
    NAMED[code] = function
    return Rule(function, source, code)


def _run(path: str) -> dict[str, Any]:
    """The file's names. One that is already imported, as an environment's is, is not run again."""
    file = Path(path).expanduser().resolve()
    module = sys.modules.get(file.stem)
    if Path(getattr(module, "__file__", None) or "").resolve() != file:
        try:
            module = PluginFile.read(file).execute()
        except PrefrlError:
            raise
        except (Exception, SystemExit) as error:
            raise InputError(f"Running {path} raised {error!r}.") from error
        del sys.modules[module.__name__]  # so that its functions are sent to workers by value
    return vars(module)
