"""prefrl compose"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from prefrl.cli import options
from prefrl.cli.options import Count
from prefrl.cli.progress import progress_bar

if TYPE_CHECKING:
    from prefrl.models.result import Result
    from prefrl.runs.composition import Composition
    from prefrl.runs.run import Run


@click.command()
@click.option("--learner", metavar="SPEC", required=True, help="Such as bsad:batch_size=16.")
@click.option("--oracle", metavar="SPEC", help="Who judges [zero-one, or numeric if it suits].")
@options.problem_options
@click.option("--episodes", type=Count(), help="Play at most this many episodes.")
@click.option("--queries", type=Count(), help="Ask at most this many questions.")
@click.option("--steps", type=Count(), help="Take at most this many steps.")
@click.option("--answers", metavar="FILE", multiple=True, help="Start from earlier answers.")
@click.option("--worth", metavar="TEXT", multiple=True, help="In the first outcome: late=40..80.")
@click.option("--require", metavar="TEXT", multiple=True, help="Of a total: 'blackout<=2'.")
@options.rater_option
@options.baseline_option
@options.seeds_options
@options.json_option
@options.plugin_options
def compose(
    seed: int, seeds: int, jobs: int | None, out: Path | None, as_json: bool, **mix: Any
) -> None:
    """Run a learner with an oracle on a problem.

    A SPEC is a name, or name:key=value,key=value. `prefrl plugins` lists the names.
    """
    from prefrl.cli.summary import Printer
    from prefrl.runs.composition import assemble
    from prefrl.sweeps.experiment import seed_range

    wanted, composition = seed_range(seed, seeds), assemble(**mix)
    with Printer(as_json) as printer:
        for result in run_seeds(composition, wanted, jobs, out):
            printer.add(result)


def run_seeds(
    composition: "Composition", seeds: range, jobs: int | None, out: Path | None
) -> Iterator["Result"]:
    """The results under a progress bar, unless a person needs the terminal."""
    from prefrl.api import runs
    from prefrl.session.person import Person
    from prefrl.sweeps.dispatch import Workers

    with progress_bar(hidden=isinstance(composition.oracle, Person)) as update:
        watch = (lambda run: update(*_progress(run))) if len(seeds) == 1 else None
        results = runs.run_seeds(composition, seeds, out, Workers(jobs), watch=watch)
        for done, result in enumerate(results, 1):
            update(f"{done:,} of {len(seeds):,} seeds", done, len(seeds))
            yield result


def _progress(run: "Run") -> tuple[str, float, float | None]:
    from prefrl.base.numerals import counted

    world, caps = run.world, run.composition.budget
    text = f"{counted(world.episodes, 'episodes')}, {counted(world.queries, 'queries')}"
    counts = (
        (world.episodes, caps.episodes),
        (world.queries, caps.queries),
        (world.steps, caps.steps),
    )
    if run.outputs.progress:
        return run.outputs.progress
    if shares := [count / cap for count, cap in counts if cap]:
        return text, max(shares), 1
    if (status := run.assessment().status) is None:
        return text, 0, None
    from prefrl.data.declarations import Status

    decisions = int((status != Status.NO_CHOICE).sum())
    done = decisions - int((status == Status.OPEN).sum())
    return f"{text}, {done:,} of {decisions:,} decisions", done, decisions or None
