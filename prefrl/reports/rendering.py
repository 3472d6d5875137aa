"""What every page shares: its folder, its tables and its template."""

import base64
import json
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path

import jinja2

from prefrl.base.numerals import figure, percent
from prefrl.base.text import printable
from prefrl.views.csv_export import write_csv

DOTS_PER_INCH = 200


def write_table(path: Path, rows: Iterable[Mapping[str, object]]) -> None:
    """One CSV file, with any control characters spelled out."""
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(rows, file, terminal=True)


def render(folder: Path, template: str, **context: object) -> str:
    """A template of this package, with the folder's pictures embedded."""

    def picture(stem: str) -> tuple[str, float]:
        """Its address, and its width in inches, which a PNG file has at byte 16."""
        content = (folder / f"{stem}.png").read_bytes()
        inches = int.from_bytes(content[16:20], "big") / DOTS_PER_INCH
        return f"data:image/png;base64,{base64.b64encode(content).decode()}", inches

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("prefrl.reports"),
        autoescape=True,
        finalize=lambda value: (
            printable(value) if type(value) is str and not value.isprintable() else value
        ),
    )
    pages.filters.update(picture=picture, figure=figure, percent=percent, literal=repr)
    pages.filters["argument"] = lambda names: shlex.quote(json.dumps(names, ensure_ascii=False))
    return pages.get_template(template).render(context)


def write_page(folder: Path, template: str, **context: object) -> None:
    """`index.html`."""
    (folder / "index.html").write_text(render(folder, template, **context), encoding="utf-8")
