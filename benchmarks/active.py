"""How good a policy `active` finds from a few dozen answers.

    python -m benchmarks.active [--seeds N] [--first SEED] [WORD ...]

Words pick the rows whose names contain them. The score is (value - uniform) / (optimal - uniform).
"""

import itertools
import logging
import math
import time
from typing import NamedTuple

import click
import numpy as np

from prefrl import MDP, Labels
from prefrl.problems.tabular import TabularProblem
from prefrl.runs.composition import Composition, assemble
from prefrl.runs.run import Run
from prefrl.tabular.planning import uniform_value


def stock_keeping(capacity: int = 10, largest_order: int = 5, shuffled: bool = False) -> MDP:
    """Order stock, then meet a Poisson demand of mean 3.

    A sale earns 4. An order costs 2, and 2 a unit. A unit left over costs 0.5. `shuffled` numbers
    the states and actions at random, so that their order tells nothing.
    """
    rng = np.random.default_rng(0)
    order = rng.permutation if shuffled else np.arange
    state, action = order(capacity + 1), order(largest_order + 1)
    demand = [math.exp(-3) * 3**units / math.factorial(units) for units in range(capacity)]
    rows = []
    for stock, bought in itertools.product(range(capacity + 1), range(largest_order + 1)):
        shelf = stock + bought
        for sold in range(shelf + 1) if shelf <= capacity else ():
            chance = demand[sold] if sold < shelf else 1 - sum(demand[:shelf])
            profit = 4 * sold - 2 * (bought > 0) - 2 * bought - 0.5 * (shelf - sold)
            rows.append((state[stock], action[bought], state[shelf - sold], chance, profit))
    return MDP.from_rows(rows, start=int(state[0]), horizon=12)


def car_care() -> MDP:
    """Drive a car that wears out, or pay to service or replace it."""
    states, actions = ("worn", "new", "broken", "good", "rattling"), ("service", "drive", "replace")
    comfort = {"new": 3.0, "good": 2.5, "worn": 1.5, "rattling": 0.5, "broken": -4.0}
    price = {"drive": 0.0, "service": 1.5, "replace": 6.0}
    outcomes = {
        ("new", "drive"): {"new": 0.5, "good": 0.5},
        ("new", "service"): {"new": 0.9, "good": 0.1},
        ("good", "drive"): {"good": 0.5, "worn": 0.5},
        ("good", "service"): {"good": 0.9, "worn": 0.1},
        ("worn", "drive"): {"worn": 0.4, "rattling": 0.4, "broken": 0.2},
        ("worn", "service"): {"good": 0.7, "worn": 0.3},
        ("rattling", "drive"): {"rattling": 0.4, "broken": 0.6},
        ("rattling", "service"): {"worn": 0.5, "rattling": 0.5},
        ("broken", "drive"): {"broken": 1.0},
        ("broken", "service"): {"rattling": 0.4, "broken": 0.6},
        **{(state, "replace"): {"new": 1.0} for state in states},
    }
    rows = [
        (states.index(s), actions.index(a), states.index(t), chance, comfort[t] - price[a])
        for (s, a), chances in outcomes.items()
        for t, chance in chances.items()
    ]
    return MDP.from_rows(rows, start=0, horizon=8, labels=Labels(states, actions))


def exam_week() -> MDP:
    """Study, rest or go out, while fresh or tired, until one sits the exam."""
    levels = ("lost", "shaky", "fair", "ready")
    states = (
        *(f"{level}, {mood}" for level in levels for mood in ("fresh", "tired")),
        "pass",
        "fail",
    )
    study, rest, party, sit, passed, failed = 0, 1, 2, 3, 8, 9
    rows = []
    for level, tired in itertools.product(range(4), range(2)):
        here, learns = 2 * level + tired, 0.3 if tired else 0.8
        for gain, drain in itertools.product(range(2), range(2)):
            chance = (learns if gain else 1 - learns) / 2
            rows.append((here, study, 2 * min(level + gain, 3) + (tired | drain), chance, -0.5))
        rows += [(here, rest, 2 * level, 1.0, 0.0), (here, party, 2 * level + 1, 1.0, 1.0 - tired)]
        odds = (0.05, 0.3, 0.65, 0.95)[level] * (0.7 if tired else 1.0)
        rows += [(here, sit, passed, odds, 10.0), (here, sit, failed, 1 - odds, -3.0)]
    return MDP.from_rows(rows, horizon=8, labels=Labels(states, ("study", "rest", "go out", "sit")))


def treasure_hunt(size: int = 6) -> MDP:
    """Cross a slippery grid at 0.1 a step, past swamps that cost 1, to one of three exits."""
    swamps = {(1, 1), (1, 3), (2, 3), (3, 0), (3, 4), (4, 2)}
    exits = {(0, 2): 1.0, (size - 1, 0): -2.0, (size - 1, size - 1): 5.0}
    moves = (0, -1), (1, 0), (0, 1), (-1, 0)
    rows = []
    for (row, column), meant, made in itertools.product(np.ndindex(size, size), range(4), range(4)):
        if (row, column) not in exits:
            y, x = np.clip(np.add((row, column), moves[made]), 0, size - 1).tolist()
            reward = exits.get((y, x), 0.0) - 0.1 - ((y, x) in swamps)
            chance = 0.85 if made == meant else 0.05
            rows.append((row * size + column, meant, y * size + x, chance, reward))
    return MDP.from_rows(rows, horizon=20)


class Row(NamedTuple):
    """A line of the table. `{seed}` in a spec gives each seed a problem of its own."""

    name: str
    env: str | MDP
    horizon: int
    answers: int
    oracle: str = "zero-one"
    learner: str = "active"
    seeds: int = 50


ROWS = (
    Row("riverswim", "riverswim", 20, 25),
    Row("riverswim, mistakes", "riverswim", 20, 50, "zero-one:mistake=0.1"),
    Row("frozen lake", "gym:FrozenLake-v1", 20, 50),
    Row("cliff walking", "gym:CliffWalking-v1", 20, 100, seeds=20),
    Row("cliff walking, long", "gym:CliffWalking-v1", 50, 40, seeds=20),
    Row("icu-sepsis", "icu-sepsis", 50, 50, learner="active:known_dynamics=true", seeds=20),
    Row("stock keeping", stock_keeping(), 12, 50),
    Row("stock keeping, shuffled", stock_keeping(shuffled=True), 12, 50),
    Row("stock keeping, bt", stock_keeping(), 12, 50, "bt"),
    Row("car care", car_care(), 8, 30),
    Row("car care, bt", car_care(), 8, 30, "bt"),
    Row("exam week", exam_week(), 8, 30),
    Row("exam week, sloppy", exam_week(), 8, 30, "bt:mistake=0.1,tie_margin=1"),
    Row("random", "random:seed={seed}", 10, 50),
    Row("random, bt", "random:seed={seed}", 10, 50, "bt"),
    Row("treasure hunt", treasure_hunt(), 20, 50),
    Row("taxi", "gym:Taxi-v4", 30, 50, seeds=20),
    Row("deep sea", "deepsea", 10, 50),
    Row("lottery", "lottery", 2, 20),
    Row("lottery, bt", "lottery", 2, 50, "bt"),
)


class Outcome(NamedTuple):
    """One run."""

    score: float
    value: float
    episodes: int
    sure: float  # the share of decisions with a confidence of 0.9 or more
    right: float  # the share that are both sure and lose at most 5% of optimal - uniform
    seconds: float  # of CPU for a question, on average


def measure(row: Row, seeds: range) -> list[Outcome]:
    """Run a row once for each seed."""
    outcomes = []
    mixes: dict[str | MDP, Composition] = {}
    for seed in seeds:
        env = row.env.format(seed=seed) if isinstance(row.env, str) else row.env
        if env not in mixes:
            mixes[env] = assemble(
                row.learner, row.oracle, env, horizon=row.horizon, queries=row.answers
            )
        began = time.process_time()
        result = Run(mixes[env], seed).execute()
        seconds = (time.process_time() - began) / result.queries
        problem = mixes[env].problem
        assert isinstance(problem, TabularProblem)
        assert problem.mdp and problem.gaps is not None and result.confidence is not None
        assert result.value is not None and result.optimal_value is not None
        uniform = uniform_value(problem.mdp, row.horizon)
        span = result.optimal_value - uniform
        losses = np.take_along_axis(problem.gaps, result.policy.table[..., None], axis=2)[..., 0]
        sure = result.confidence[problem.decisions] >= 0.9
        right = sure & (losses[problem.decisions] <= 0.05 * span)
        score = (result.value - uniform) / span
        outcomes.append(
            Outcome(score, result.value, result.episodes, sure.mean(), right.mean(), seconds)
        )
    return outcomes


@click.command(help=__doc__)
@click.option("--seeds", type=click.IntRange(2), help="In place of each row's own number.")
@click.option("--first", type=click.IntRange(0), default=0, help="The first seed.")
@click.argument("words", nargs=-1)
def main(seeds: int | None, first: int, words: tuple[str, ...]) -> None:
    print(
        "| Problem | Oracle | Answers | Score | Worst | Value | Episodes | Sure | Right | CPU s |"
    )
    print("| --- " * 10 + "|")
    for row in ROWS:
        if not words or any(word in row.name for word in words):
            outcomes = measure(row, range(first, first + (seeds or row.seeds)))
            scores, values, episodes, sure, right, seconds = np.array(outcomes).T
            print(
                f"| {row.name} | `{row.oracle}` | {row.answers} "
                f"| {scores.mean():.3f} ± {scores.std(ddof=1) / math.sqrt(len(scores)):.3f} "
                f"| {scores.min():.2f} | {values.mean():.4g} | {episodes.mean():,.0f} "
                f"| {sure.mean():.0%} | {right.sum() / max(sure.sum(), 1e-9):.0%} "
                f"| {np.median(seconds):.3f} |",
                flush=True,
            )


if __name__ == "__main__":
    logging.getLogger("prefrl").setLevel(logging.ERROR)
    main()
