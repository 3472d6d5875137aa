"""Short names: a component's name, and only the parameters that set it apart from the others."""

import collections
from collections.abc import Iterable

from prefrl.errors import InputError
from prefrl.registry import specs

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


def short_names(components: Iterable[str]) -> dict[str, str]:
    """A distinct short name for each spec."""
    families: dict[str, dict[str, dict[str, str]]] = collections.defaultdict(dict)
    for spec in components:
        name, values = _flatten(spec)
        families[name][spec] = values
    names = {}
    for name, members in families.items():
        for spec, values in members.items():
            apart = [
                f"{key}={value}"
                for key, value in values.items()
                if any(other.get(key) != value for other in members.values())
            ]
            names[spec] = f"{name} {', '.join(apart)}".strip()
    return names
