"""prefrl export"""

import io
import itertools
import json
import sys
from pathlib import Path
from typing import Any, Literal

import click

import prefrl
from prefrl.cli import options

BULKY = ("policy", "status", "confidence")  # these have a table of their own
WHY = {
    "curves": " Sweeps record curves.",
    "policy": " A continuous problem's policy is no table: save it with result.policy.save(path).",
}


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--what",
    type=click.Choice(["runs", "curves", "answers", "policy"]),
    default="runs",
    help="The table to print [runs].",
)
@options.json_option
def export(file: Path, what: Literal["runs", "curves", "answers", "policy"], as_json: bool) -> None:
    """Print a table of a study, as CSV or JSON."""
    from prefrl.views.csv_export import write_csv

    study = prefrl.Study(file)
    if what == "runs" and (failures := study.failures()):
        options.log.warning(f"{len(failures):,} failed runs have no row: {failures[0].error}")
    if (first := next(rows := study.table(what), None)) is None:
        options.log.warning(f"The table {what!r} of {str(file)!r} is empty.{WHY.get(what, '')}")
        return
    rows = itertools.chain([first], rows)
    if as_json:
        for row in rows:
            options.print_json(row)
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    write_csv(
        (_flat(row) if what == "runs" else row for row in rows),
        sys.stdout,
        sys.stdout.isatty(),
    )


def _flat(run: dict[str, Any]) -> dict[str, object]:
    return {
        key: json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
        for key, value in run.items()
        if key not in BULKY
    }
