"""Short names: a component's name, and only the parameters that set it apart from the others."""

import collections
from collections.abc import Iterable

from prefrl.base.errors import InputError
from prefrl.registry import specs
from prefrl.registry.describing import fields_of
from prefrl.registry.loading import default_registry

IDENTIFYING = ("inner", "id", "path")


def _flatten(spec: str) -> tuple[str, dict[str, str]]:
    try:
        name, values = specs.parse(spec)
    except InputError:
        return spec, {}
    flat: dict[str, str] = {}
    for key, value in values.items():
        if key == "inner" and isinstance(value, str):
            inner, nested = _flatten(value)
            name, flat = f"{name}({inner})", flat | nested
        elif key in IDENTIFYING:
            name = f"{name}:{value}"
        else:
            flat[str(key)] = str(value).replace("'", "") if isinstance(value, list) else value
    return name, flat


def _defaults(name: str) -> dict[str, str]:
    """Empty for a component that is not installed."""
    entries = (e for e in default_registry().entries if e.name == name.partition(":")[0])
    return {f.name: specs.write_value(f.default) for e in entries for f in fields_of(e.factory)}


def short_names(components: Iterable[str], show_changed: bool = False) -> dict[str, str]:
    """A distinct short name for each spec, which can also show what is not at its default."""
    families: dict[str, dict[str, dict[str, str]]] = collections.defaultdict(dict)
    for spec in components:
        name, values = _flatten(spec)
        families[name][spec] = values
    names = {}
    for name, members in families.items():
        defaults = _defaults(name)
        for spec, values in members.items():
            apart = [
                f"{key}={value}"
                for key, value in values.items()
                if any(other.get(key) != value for other in members.values())
                or (show_changed and defaults and defaults.get(key) != value and len(value) < 30)
            ]
            names[spec] = f"{name} {', '.join(apart)}".strip()
    return names
