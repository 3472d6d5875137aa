"""prefrl resume"""

from pathlib import Path

import click

import prefrl
from prefrl.cli import options


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--queries", type=options.Count(), help="A new cap on the number of questions.")
@click.option("--focus", metavar="NAMES", help="Ask five more, about an outcome or [states].")
@click.option("--oracle", metavar="SPEC", help="Answer another way: terminal or web.")
@click.option("--undo", is_flag=True, help="First take back the last answer, also a final one.")
@options.rater_option
@options.baseline_option
@options.json_option
@options.plugin_options
def resume(
    file: Path,
    queries: int | None,
    focus: str | None,
    oracle: str | None,
    undo: bool,
    rater: str | None,
    baseline: str | None,
    as_json: bool,
) -> None:
    """Carry on with a person's study, at its next question."""
    from prefrl.cli.summary import Printer

    if undo:
        session = prefrl.Session(file)
        if (last := session.last_answer) is None:
            options.log.warning("There is no answer to undo.")
        elif session.undo() and last.rater:
            options.log.warning("Answer %s, from %r, is undone.", last.number, last.rater)
            rater = rater or last.rater
    with Printer(as_json) as printer:
        printer.add(prefrl.resume(file, queries, oracle, rater, baseline, focus))
