"""prefrl report"""

from pathlib import Path

import click


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="FOLDER",
    required=True,
    help="Where to write.",
)
def report(file: Path, out: Path) -> None:
    """Make figures, tables and a page from a study."""
    from prefrl.api.study import Study

    click.echo(f"Wrote {Study(file).report(out)}, with its figures and tables beside it.")
