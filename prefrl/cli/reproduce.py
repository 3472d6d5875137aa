"""prefrl reproduce"""

from pathlib import Path

import click

from prefrl.cli import options
from prefrl.cli.sweep import run_with_progress


@click.command()
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="FOLDER",
    required=True,
    help="Where to write.",
)
@click.option(
    "--seeds",
    type=options.Count(),
    help="Seeds for each mix [up to 100]. A verdict takes at least 6.",
)
@options.jobs_option
def reproduce(out: Path, seeds: int | None, jobs: int | None) -> None:
    """Test the claims of the BSAD and RLSVI papers, and prefrl's own.

    The folder gets the experiment files, their studies, the figures and a page. An interrupted
    run carries on.
    """
    from prefrl.reproduce import reproduce_claims
    from prefrl.sweeps.dispatch import Workers

    page = reproduce_claims(
        out, seeds, lambda todo, study: run_with_progress(todo, study, Workers(jobs))
    )
    click.echo(f"Wrote {page}")
