"""How near the learners that infer a reward come to the optimum, and how many queries they ask.

Run `python -m benchmarks.reward_inference [LEARNER ...]` for the tables on their pages, and
`python -m benchmarks.reward_inference features` for what arrivals cost where they pay nothing.
"""

import logging
import sys
import time
from typing import NamedTuple

import numpy as np

import prefrl
from prefrl.runs.composition import assemble
from prefrl.runs.run import Run
from prefrl.tabular.planning import uniform_value

SEEDS = 20
EPISODES = 10_000


class Case(NamedTuple):
    """One row of a table."""

    learner: str
    oracle: str = "bt"
    env: str = "lottery"


def standard(learner: str) -> list[Case]:
    """The cases that every learner is measured on."""
    return [Case(learner), Case(learner, env="riverswim"), Case(learner, "zero-one")]


BAD_GAMBLE = "lottery:consolation=-0.5"
CASES = {
    "p2r": [*standard("p2r"), *standard("p2r:inner=rlsvi")[:2]],
    "regime": standard("regime"),
    "regime-lcb": [
        *standard("regime-lcb"),
        Case("regime-lcb", env=BAD_GAMBLE),
        Case("regime-lcb:penalty=0.05", env=BAD_GAMBLE),
    ],
    "dps": [*standard("dps"), *standard("dps:model=linear")[:2]],
    "pr-lsvi": [*standard("pr-lsvi"), *standard("pr-lsvi:decay=0")[:2]],
}


SMALL = {"lottery": 2, "riverswim:4": 6, "random:states=4,actions=3": 4}  # with their horizons
SMALL_SEEDS = 100
SMALL_EPISODES = 200  # few enough that the learners are still short of the optimum


def on_cells(learner: str) -> str:
    """The learner with its paper's features."""
    return f"{learner}{',' if ':' in learner else ':'}features=[cells]"


def scores(learner: str, env: str, seeds: int = SMALL_SEEDS) -> tuple[list[float], float]:
    """(value - uniform) / (optimal - uniform) for each seed, and the CPU seconds of a run."""
    mix = assemble(learner, "bt", env, horizon=SMALL[env], episodes=SMALL_EPISODES)
    best = Run(mix, seeds).execute().optimal_value  # which also compiles
    assert mix.problem.mdp is not None and best is not None
    uniform, began = uniform_value(mix.problem.mdp, SMALL[env]), time.process_time()
    values = np.array([Run(mix, seed).execute().value for seed in range(seeds)], dtype=float)
    return ((values - uniform) / (best - uniform)).tolist(), (time.process_time() - began) / seeds


def compare_features() -> None:
    """Prints a table in Markdown."""
    print("| Learner | Environment | Default | `[cells]` | Difference | Milliseconds |")
    print("| --- | --- | --- | --- | --- | --- |")
    for learner in CASES:
        for env in SMALL:
            print(row(learner, env, scores(learner, env), scores(on_cells(learner), env)))


def row(learner: str, env: str, *both: tuple[list[float], float]) -> str:
    """Each mean with its worst, and their difference with a 95% interval, paired by seed."""
    gaps = np.subtract(both[0][0], both[1][0])
    cells = [f"`{learner}`", f"`{env.partition(':')[0]}`"]
    cells += [f"{np.mean(found):.2f} ({min(found):.2f})" for found, _ in both]
    cells += [f"{gaps.mean():+.2f} ± {2 * gaps.std(ddof=1) / len(gaps) ** 0.5:.2f}"]
    cells += [", ".join(f"{1000 * seconds:.0f}" for _, seconds in both)]
    return f"| {' | '.join(cells)} |"


def measure(case: Case) -> str:
    """The case's row, in Markdown."""
    horizon = 10 if case.env == "riverswim" else None
    results = [
        prefrl.compose(
            on_cells(case.learner), *case[1:], horizon=horizon, episodes=EPISODES, seed=seed
        )
        for seed in range(SEEDS)
    ]
    values = np.array([(result.value, result.optimal_value) for result in results], dtype=float)
    shares = values[:, 0] / values[:, 1]
    queries = np.mean([result.queries for result in results])
    cells = [f"`{spec}`" for spec in case]
    cells += [f"{shares.mean():.1%}", f"{(shares >= 0.95).sum()} of {SEEDS}", f"{queries:,.0f}"]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    logging.getLogger("prefrl").setLevel(logging.ERROR)  # some cases break an assumption on purpose
    if sys.argv[1:] == ["features"]:
        compare_features()
        return
    names = sys.argv[1:] or list(CASES)
    if unknown := set(names) - set(CASES):
        sys.exit(f"No cases for {', '.join(sorted(unknown))}. Choose from {', '.join(CASES)}.")
    print("| Learner | Oracle | Environment | Share of the optimum | Seeds at 95% | Queries |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name in names:
        for case in CASES[name]:
            print(measure(case), flush=True)


if __name__ == "__main__":
    main()
