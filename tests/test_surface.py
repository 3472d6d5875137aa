"""The public surface changes only on purpose. After a change, refresh the record with

python tests/test_surface.py > tests/surface.txt
"""

import ast
import enum
import importlib
import inspect
import re
from pathlib import Path

import attrs
import pytest

from prefrl.cli import main
from prefrl.registry.describing import fields_of
from prefrl.registry.loading import default_registry

ROOT = Path(__file__).parent.parent
CORE = [
    "prefrl",
    "prefrl.limits",
    "prefrl.planners",
    "prefrl.sheets",
    "prefrl.testing",
    "prefrl.toolkit",
]
PLUGINS = sorted(path.name for path in (ROOT / "plugins").glob("prefrl_*"))


def arguments(function):
    listed = inspect.signature(function).parameters.values()
    return ", ".join(
        "*" * (p.kind == p.KEYWORD_ONLY) + p.name + "=" * (p.default is not p.empty)
        for p in listed
        if p.name != "self"
    )


def members(kind):
    if issubclass(kind, enum.Enum):
        yield from (f"{member.name} = {member.value}" for member in kind)
        return
    fields = [f.name for f in attrs.fields(kind)] if attrs.has(kind) else []
    for name in dict.fromkeys([*fields, *vars(kind)]):
        if not name.startswith("_"):
            member = getattr(kind, name, None)
            plain = inspect.isfunction(member) or inspect.ismethod(member)
            yield f"{name}({arguments(member)})" if plain else name


def surface():
    for module in CORE + PLUGINS:
        for name in sorted(importlib.import_module(module).__all__):
            value = getattr(importlib.import_module(module), name)
            if inspect.isfunction(inspect.unwrap(value)):
                yield f"{module}.{name}({arguments(value)})"
            else:
                yield f"{module}.{name}"
            if inspect.isclass(value) and module in CORE and not hasattr(value, "__origin__"):
                yield from (f"{module}.{name}.{member}" for member in members(value))
    for name, command in main.commands.items():
        yield f"$ prefrl {name} {' '.join(option.opts[0] for option in command.params)}"
    for entry in default_registry().entries:
        if entry.package == "prefrl":
            yield f"{entry.kind} {entry.name}:{','.join(f.name for f in fields_of(entry.factory))}"


def test_the_surface_is_as_recorded():
    assert list(surface()) == (ROOT / "tests" / "surface.txt").read_text().splitlines()


@pytest.mark.parametrize("module", CORE + PLUGINS)
def test_every_exported_name_is_in_the_reference(module):
    words = set(re.findall(r"\w+", (ROOT / "docs" / "api.md").read_text(encoding="utf-8")))
    assert set(importlib.import_module(module).__all__) <= words


@pytest.mark.slow
def test_plugins_import_only_public_names():
    for file in (ROOT / "plugins").glob("prefrl_*/**/*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "prefrl":
                assert node.module in CORE, file
                public = importlib.import_module(node.module).__all__
                for name in (alias.name for alias in node.names):
                    assert name in public or f"{node.module}.{name}" in CORE, (file, name)
            elif isinstance(node, ast.Import):
                assert all(a.name in CORE for a in node.names if a.name.startswith("prefrl.")), file


if __name__ == "__main__":
    print("\n".join(surface()))
