"""prefrl sweep"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from prefrl.base.errors import PluginError
from prefrl.cli import options
from prefrl.cli.progress import progress_bar

if TYPE_CHECKING:
    from prefrl.sweeps.dispatch import Workers
    from prefrl.sweeps.execution import Progress
    from prefrl.sweeps.experiment import Job


@click.command()
@click.argument("experiment", type=click.Path(path_type=Path))
@click.option(
    "--out", type=click.Path(path_type=Path), metavar="FILE", required=True, help="The study."
)
@options.jobs_option
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@options.plugin_options
def sweep(experiment: Path, out: Path, jobs: int | None, scheduler: str | None) -> None:
    """Run every mix of a TOML experiment file into a study.

    Runs that the study holds are skipped, so the same command carries on after an interruption.
    """
    from prefrl.api.sweep import jobs_of
    from prefrl.sweeps.dispatch import Workers

    run_with_progress(jobs_of(experiment), out, Workers(jobs, scheduler=scheduler))
    click.echo(f"Next: prefrl report {out} --out report")


def run_with_progress(jobs: Sequence["Job"], out: Path, workers: "Workers") -> None:
    """Run the jobs under a progress bar, and say how it went."""
    from prefrl.base.numerals import counted
    from prefrl.sweeps.execution import run_jobs

    def show(tally: "Progress") -> None:
        failed = f", {tally.failed:,} failed" if tally.failed else ""
        left = tally.total - tally.stored
        update(f"{out.name}: {tally.done:,} of {left:,} runs{failed}", tally.done, left)

    try:
        with progress_bar() as update:
            tally = run_jobs(jobs, out, workers, show)
    except KeyboardInterrupt:
        options.say(f"The finished runs are in {out}. The same command carries on from there.")
        raise
    new = counted(tally.done - tally.failed, "new runs")
    click.echo(f"{out}: {new}, {tally.stored:,} already done.")
    if tally.failed:
        raise PluginError(
            f"{counted(tally.failed, 'runs')} failed. Failures are recorded with their errors, and "
            f"the same command tries them again. The first: {tally.error}"
        )
