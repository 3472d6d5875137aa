"""prefrl plugins"""

import inspect
from typing import TYPE_CHECKING, Any

import click

from prefrl.base.text import printable
from prefrl.cli import options
from prefrl.views.blocks import Table

if TYPE_CHECKING:
    from prefrl.registry.loading import Entry


@click.command()
@click.argument("name", required=False)
@options.json_option
@options.plugin_options
def plugins(name: str | None, as_json: bool) -> None:
    """List the components, or describe one with its parameters."""
    from prefrl.registry.hooks import KINDS
    from prefrl.registry.loading import default_registry

    registry = default_registry()
    for clash in registry.clashes():
        options.log.warning(clash)
    entries = [entry for entry in registry.entries if name in (None, entry.name)]
    if name is not None and not entries:
        entries = [registry.find(None, name)]
    entries.sort(key=lambda entry: (KINDS.index(entry.kind), entry.name))
    if as_json:
        for entry in entries:
            options.print_json(_record(entry))
    elif name is None:
        _list(entries)
    else:
        for entry in entries:
            _describe(entry)


def _record(entry: "Entry") -> dict[str, Any]:
    import attrs

    from prefrl.registry.describing import fields_of

    def plain(default: object) -> object:
        return default if isinstance(default, str | int | float | tuple) else None

    return {
        "kind": entry.kind,
        "name": entry.name,
        "package": entry.package,
        "summary": entry.summary,
        "parameters": {
            "..." if field.metadata.get("rest") else field.alias: {
                "default": plain(field.default),
                "required": field.default is attrs.NOTHING,
                "help": field.metadata.get("help", ""),
            }
            for field in fields_of(entry.factory)
        },
    }


def _line(entry: "Entry") -> tuple[str, str]:
    package = "" if entry.package == "prefrl" else f" [{entry.package}]"
    return entry.name, printable(entry.summary) + package


def _list(entries: list["Entry"]) -> None:
    formatter = click.HelpFormatter(max_width=110)
    for kind in dict.fromkeys(entry.kind for entry in entries):
        with formatter.section(f"{kind.capitalize()}s"):
            formatter.write_dl([_line(entry) for entry in entries if entry.kind == kind])
    click.echo(f"{formatter.getvalue()}\n`prefrl plugins NAME` shows a component's parameters.")


def _describe(entry: "Entry") -> None:
    from prefrl.registry.specs import write_value

    rows = [
        (key, "required" if about["required"] else write_value(about["default"]), about["help"])
        for key, about in _record(entry)["parameters"].items()
    ]
    options.show(
        f"{entry.name}: {entry.kind} from {entry.package}",
        inspect.getdoc(entry.factory) or "",
        Table(("parameter", "default", "meaning"), rows) if rows else "It has no parameters.",
    )
