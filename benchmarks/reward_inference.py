"""How near the learners that infer a reward come to the optimum, and how many queries they ask.

Run `python -m benchmarks.reward_inference [LEARNER ...]` for the tables on their pages.
"""

import logging
import sys
from typing import NamedTuple

import numpy as np

import prefrl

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


def measure(case: Case) -> str:
    """The case's row, in Markdown."""
    horizon = 10 if case.env == "riverswim" else None
    results = [
        prefrl.compose(*case, horizon=horizon, episodes=EPISODES, seed=seed)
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
