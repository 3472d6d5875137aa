"""prefrl resume"""

from pathlib import Path

import click

import prefrl
from prefrl.cli import options


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--queries", type=options.Count(), help="A new cap on the number of questions.")
@click.option("--oracle", metavar="SPEC", help="Answer another way: terminal or web.")
@click.option("--undo", is_flag=True, help="First take back the last answer, also a final one.")
@options.rater_option
@options.baseline_option
@options.json_option
@options.plugin_options
def resume(
    file: Path,
    queries: int | None,
    oracle: str | None,
    undo: bool,
    rater: str | None,
    baseline: str | None,
    as_json: bool,
) -> None:
    """Carry on with a person's study, at its next question."""
    from prefrl.cli.summary import Printer

    if undo and not prefrl.Session(file).undo():
        options.log.warning("There is no answer to undo.")
    with Printer(as_json) as printer:
        printer.add(
            prefrl.resume(file, queries=queries, oracle=oracle, rater=rater, baseline=baseline)
        )
