"""The figures on the pages of rlsvi, q-learning, psrl, ucbvi, moca, peps and peps-batched.

python -m benchmarks.baselines [PAGE ...]
"""

import functools
import logging
from collections.abc import Callable, Iterable
from statistics import mean, median

import click

from prefrl import Result, Stop
from prefrl.problems.building import build_environment
from prefrl.runs.composition import assemble
from prefrl.runs.run import Run

SEEDS = 20
PROBLEMS = {
    "RiverSwim, H = 20": ("riverswim", 20),
    "RiverSwim, H = 10": ("riverswim", 10),
    "Lottery": ("lottery", 2),
    "Random, H = 10": ("random", 10),
    "FrozenLake, H = 20": ("gym:FrozenLake-v1", 20),
    "CliffWalking, H = 20": ("gym:CliffWalking-v1", 20),
    "DeepSea 20": ("deepsea:size=20", 20),
}
SMALL = ["Lottery", "RiverSwim, H = 10", "Random, H = 10"]
built = functools.cache(build_environment)


def runs(
    learner: str, problem: str, episodes: int | None, oracle: str | None = None, curve: bool = False
) -> list[Result]:
    env, horizon = PROBLEMS[problem]
    composition = assemble(learner, oracle, built(env), horizon=horizon, episodes=episodes)
    return [Run(composition, seed, curve=curve).execute() for seed in range(SEEDS)]


def value(results: list[Result]) -> str:
    return f"{mean(result.value or 0.0 for result in results):.3f}"


def table(columns: Iterable[str], problems: Iterable[str], cell: Callable[[str, str], str]) -> None:
    """Print Markdown, with a row per problem."""
    heads = list(columns)
    click.echo(f"| Problem | Optimum | {' | '.join(heads)} |\n|{' --- |' * (len(heads) + 2)}")
    for problem in problems:
        optimum = runs("q-learning", problem, 0)[0].optimal_value
        cells = " | ".join(cell(column, problem) for column in heads)
        click.echo(f"| {problem} | {optimum:.3f} | {cells} |")
    click.echo()


def regrets(columns: dict[str, str], episodes: int) -> None:
    """Mean regret, with the mean value of the recommended policy in brackets."""

    def cell(column: str, problem: str) -> str:
        results = runs(columns[column], problem, episodes)
        return f"{mean(result.regret or 0.0 for result in results):,.0f} ({value(results)})"

    table(columns, PROBLEMS, cell)


def settings(name: str, *choices: str) -> dict[str, str]:
    return {"Defaults": name} | {f"`{choice}`": f"{name}:{choice}" for choice in choices}


def rlsvi() -> None:
    choices = "form=regression", "pooled=false", "optimistic=false", "theory=true"
    regrets(settings("rlsvi", *choices), 2_000)
    solved = [
        next(p.episodes for p in result.curve if (p.regret or 0.0) < 0.9 * 0.99 * p.episodes)
        for result in runs("rlsvi", "DeepSea 20", 10_000, curve=True)
    ]
    click.echo(f"DeepSea 20 is solved after {min(solved):,} to {max(solved):,} episodes.\n")


def moca() -> None:
    def cell(column: str, problem: str) -> str:
        results = runs(f"moca:{column.strip('`')}", problem, None)
        assert all(result.stop == Stop.IDENTIFIED for result in results)
        return f"{median(result.episodes for result in results):,.0f} ({value(results)})"

    table(["`c=0.25`", "`c=1`"], SMALL, cell)


def duels(columns: dict[str, tuple[str, str, int | None]]) -> None:
    """The mean value of the policy, with the mean queries in brackets."""

    def cell(column: str, problem: str) -> str:
        learner, oracle, episodes = columns[column]
        results = runs(learner, problem, episodes, oracle)
        return f"{value(results)} ({mean(result.queries for result in results):,.0f})"

    table(columns, SMALL, cell)


def peps() -> None:
    routines = "beat-the-mean", "knockout", "sequential"
    columns = {f"`{routine}`, `bt`": (f"peps:{routine}", "bt", None) for routine in routines}
    duels({**columns, "`beat-the-mean`, `zero-one`": ("peps", "zero-one", None)})


def peps_batched() -> None:
    duels(
        {
            "`zero-one`": ("peps-batched", "zero-one", None),
            "`zero-one`, `batch_size=4`": ("peps-batched:batch_size=4", "zero-one", None),
            "`bt`": ("peps-batched", "bt", None),
            "`bt`, 10⁷ episodes": ("peps-batched", "bt", 10**7),
        }
    )


PAGES: dict[str, Callable[[], None]] = {
    "rlsvi": rlsvi,
    "q-learning": lambda: regrets(
        settings("q-learning", "epsilon-greedy", "boltzmann", "theory=true"), 100_000
    ),
    "psrl": lambda: regrets(settings("psrl"), 2_000),
    "ucbvi": lambda: regrets(settings("ucbvi", "theory=true"), 2_000),
    "moca": moca,
    "peps": peps,
    "peps-batched": peps_batched,
}


@click.command()
@click.argument("pages", nargs=-1, type=click.Choice(list(PAGES)))
def main(pages: tuple[str, ...]) -> None:
    """Print the tables of these learners' pages, or of all."""
    logging.disable(logging.WARNING)
    for page in pages or PAGES:
        click.echo(f"## {page}\n")
        PAGES[page]()


if __name__ == "__main__":
    main()
