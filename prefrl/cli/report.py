"""prefrl report"""

from pathlib import Path

import click

import prefrl
from prefrl.cli import options


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="FOLDER",
    required=True,
    help="Where to write.",
)
@options.baseline_option
@click.option("--env", metavar="SPEC", help="The study's own, to let it import its module.")
@options.plugin_options
def report(file: Path, out: Path, baseline: str | None, env: str | None) -> None:
    """Compare a study's runs, or explain the policy that a person's answers led to."""
    page = prefrl.Study(file).report(out, baseline, env)
    click.echo(f"Wrote {page}, with its tables and other files beside it.")
