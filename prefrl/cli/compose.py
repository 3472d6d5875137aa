"""prefrl compose"""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from prefrl.cli import options
from prefrl.cli.options import Count
from prefrl.cli.progress import progress_bar
from prefrl.errors import InputError, Interrupted, PluginError

if TYPE_CHECKING:
    from prefrl.experiments.composition import Composition
    from prefrl.experiments.result import Result
    from prefrl.experiments.run import Run


@click.command()
@click.option("--learner", metavar="SPEC", required=True, help="Such as bsad:batch_size=16.")
@click.option("--oracle", metavar="SPEC", help="Who judges [zero-one, or numeric if it suits].")
@options.problem_options
@click.option("--episodes", type=Count(), help="Play at most this many episodes.")
@click.option("--queries", type=Count(), help="Ask at most this many questions.")
@click.option("--seed", type=Count(), default=0, help="The first seed [0].")
@click.option("--seeds", type=Count(), default=1, help="Run this many consecutive seeds [1].")
@options.jobs_option
@click.option("--out", type=click.Path(path_type=Path), metavar="FILE", help="Save to a study.")
@options.json_option
@options.plugin_options
def compose(
    seed: int, seeds: int, jobs: int | None, out: Path | None, as_json: bool, **mix: Any
) -> None:
    """Run a learner with an oracle on a problem.

    A SPEC is a name, or name:key=value,key=value. `prefrl plugins` lists the names.
    """
    from prefrl.cli.summary import Printer
    from prefrl.experiments.composition import assemble
    from prefrl.experiments.experiment import seed_range
    from prefrl.interview import Person, conduct

    wanted, composition = seed_range(seed, seeds), assemble(**mix)
    with Printer(as_json) as printer:
        if not isinstance(composition.oracle, Person):
            for result in _results(composition, wanted, jobs, out):
                printer.add(result)
        elif seeds > 1:
            raise InputError("A person answers one run at a time. Leave out --seeds.")
        else:
            printer.add(conduct(composition, seed, out))


def _results(
    composition: "Composition", seeds: range, jobs: int | None, out: Path | None
) -> Iterator["Result"]:
    """In the order of the seeds. Those that the study already holds do not run again."""
    from prefrl.experiments.dispatch import Work, Workers, dispatch
    from prefrl.experiments.result import result_from_dict
    from prefrl.experiments.store import Row, Store

    workers, problem = Workers(jobs), composition.problem
    decisions = problem.decisions[: problem.policy_rows]
    with contextlib.ExitStack() as stack:
        store = stack.enter_context(Store(out, write=True)) if out else None
        number = store.register(composition) if store else 0
        stored = store.finished_seeds(number) if store else set()
        work = Work(number, composition, [seed for seed in seeds if seed not in stored])
        if len(work.seeds) < len(seeds):
            options.say(f"{len(seeds) - len(work.seeds):,} of these runs are read from {out}.")
        update = stack.enter_context(progress_bar())
        watch = (lambda run: update(*_progress(run))) if len(seeds) == 1 else None
        batches = dispatch([work], workers, curves=bool(store), on_progress=watch)
        stack.enter_context(contextlib.closing(batches))
        arrived: dict[int, Row] = {}
        errors = []
        for index, seed in enumerate(seeds):
            if store and seed in stored:
                arrived[seed] = store.row(number, seed)
            while seed not in arrived:
                try:
                    rows = next(batches)
                except Interrupted as interrupt:
                    if store:
                        store.save([Row.of(number, interrupt.result)])
                    raise
                if store:
                    store.save(rows)
                arrived.update((row.seed, row) for row in rows)
            row = arrived.pop(seed)
            update(f"{index + 1:,} of {len(seeds):,} seeds", index + 1, len(seeds))
            if row.result is None:
                errors.append(row)
            else:
                yield result_from_dict(json.loads(row.result), problem.labels, decisions, [])
    if errors:
        count = f"{len(errors):,} of {len(seeds):,} runs failed. Seed {errors[0].seed}: "
        raise PluginError(f"{count if len(seeds) > 1 else ''}{errors[0].error}")


def _progress(run: "Run") -> tuple[str, float, float | None]:
    world, caps = run.world, run.composition.budget
    text = f"{world.episodes:,} episodes, {world.queries:,} queries"
    counts = (world.episodes, caps.episodes), (world.queries, caps.queries)
    if shares := [count / cap for count, cap in counts if cap]:
        return text, max(shares), 1
    if (status := run.assessment().status) is None:
        return text, 0, None
    from prefrl.declarations import Status

    decisions = int((status != Status.NO_CHOICE).sum())
    done = decisions - int((status == Status.OPEN).sum())
    return f"{text}, {done:,} of {decisions:,} decisions", done, decisions or None
