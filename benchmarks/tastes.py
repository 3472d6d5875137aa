"""What `active` does with tastes outside its model, stated worths and requirements.

    python -m benchmarks.tastes [--seeds N] [--first SEED] [WORD ...]

Words pick the rows whose names contain them. Each seed has a taste of its own.
"""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import click
import numpy as np
from numpy.random import Generator
from scipy import sparse
from scipy.optimize import linprog

import prefrl
from benchmarks.outcomes import FEW, Figures, Rows, judge, rated, report, run, score, warned
from benchmarks.problems import best_value
from prefrl import MDP, Answer, Batch, Floats, Result
from prefrl.tabular import planning

KNOWN = "active:known_dynamics=true"
DESIGNS, NAMES = 200, ("price", "mass", "power", "noise")


def linear(x: Floats, rng: Generator) -> Floats:
    return np.asarray(x @ (rng.uniform(0.2, 1, 4) * rng.choice([-1, 1], 4)))


def sweet_spot(x: Floats, rng: Generator) -> Floats:
    off = x - rng.uniform(0.2, 0.8, 4)
    return np.asarray(
        -(off**2) @ rng.uniform(0.5, 2, 4) + rng.uniform(-1, 1) * off[:, 0] * off[:, 1]
    )


def threshold(x: Floats, rng: Generator) -> Floats:
    """More power is better, but beyond a limit a design is all but ruled out."""
    weights = rng.uniform(0.2, 1, 4) * [-1, -1, 1, -1]
    return np.asarray(x @ weights - rng.uniform(0.5, 2) * (x[:, 2] > rng.uniform(0.3, 0.8)))


def worst_of_two(x: Floats, rng: Generator) -> Floats:
    lesser = np.minimum(rng.uniform(0.6, 1.6) * x[:, 2], 1 - x[:, 0])
    return np.asarray(lesser - rng.uniform(0, 0.2) * x[:, 1])


def claims(result: Result, achieved: float) -> Figures:
    """The score, and whether what the result says is so."""
    bound = result.loss_bound
    return {
        "score": achieved,
        "bound given": bound is not None,
        "bound": np.nan if bound is None else bound,
        "bound holds": np.nan if bound is None else 1 - achieved <= bound + 1e-6,
        "warns of chance": warned(result, "coin"),
        "warns of the model": warned(result, "cannot follow"),
        "tells a shape": bool(result.reward_model and result.reward_model.shapes),
    }


def catalogue(taste: Callable[[Floats, Generator], Floats], seed: int) -> MDP:
    """One choice among designs that are described by four outcomes."""
    rng = np.random.default_rng(seed)
    x = rng.random((DESIGNS, len(NAMES)))
    rows = [(0, design, 1, 1.0, worth) for design, worth in enumerate(taste(x, rng))]
    return MDP.from_rows(rows, horizon=1, outcomes=dict(zip(NAMES, x.T, strict=True)))


def design(_: str, seed: int, taste: Callable[[Floats, Generator], Floats]) -> Figures:
    true = catalogue(taste, seed)
    result, worths = run(true, seed, 25, learner=KNOWN), true.mean_rewards[0, 0]
    rank = 1 + (worths > worths[result.policy.table[0, 0]]).sum()
    return claims(result, score(true, result.policy.table)) | {"rank": rank, "top 5": rank <= 5}


class ByTotals:
    """A faultless rater of an episode's total outcomes."""

    def __init__(self, utility: Callable[[Floats], Floats]) -> None:
        self.utility = utility

    def compare(self, first: Batch, second: Batch, rng: Generator) -> Answer:
        a, b = (
            self.utility(np.array([np.sum(np.asarray(t.outcomes), axis=0) for t in side])).mean()
            for side in (first, second)
        )
        return Answer.TIE if a == b else Answer(int(a < b))


def sampled_totals(true: MDP, policy: Any, count: int = 4000) -> Floats:
    """(count, K), on the same random numbers for any policy. None plays at random."""
    assert true.horizon and true.outcomes is not None
    rng, edges = np.random.default_rng(0), np.append(0, np.cumsum(true.probabilities))
    here, live = rng.choice(true.states, count, p=true.start), np.ones((count, 1))
    totals = np.zeros((count, true.outcomes.shape[1]))
    for step in range(true.horizon):
        wild = rng.integers(true.actions, size=count)
        first = true.offsets[here * true.actions + (wild if policy is None else policy[step, here])]
        entry = edges.searchsorted(edges[first] + rng.uniform(1e-9, 1 - 1e-9, count)) - 1
        totals += live * true.outcomes[entry]
        here, live = true.next_states[entry], live * ~true.ends[entry, None]
    return totals


def growing_total(name: str, seed: int) -> Figures:
    """The weightiest cost counts with the square of its total. The optimum is taken to be the best
    of the policies that are best for some weight on that cost."""
    true, weights = rated(name, seed)
    assert true.horizon
    usual = sampled_totals(true, None).mean(axis=0)
    k = int((weights * usual).argmin())

    def utility(totals: Floats) -> Floats:
        return np.asarray(
            totals @ weights + weights[k] * totals[:, k] * (totals[:, k] / usual[k] - 1)
        )

    def value(policy: Any) -> float:
        return float(utility(sampled_totals(true, policy)).mean())

    result = run(true, seed, 30, ByTotals(utility))
    tables = [
        true.weighed(weights * f ** (np.arange(len(usual)) == k)) for f in 1.6 ** np.arange(-6, 4)
    ]
    best = max(value(planning.optimal_q(t, true.horizon).argmax(axis=2)) for t in tables)
    ours, uniform = value(result.policy.table), value(None)
    return claims(result, (ours - uniform) / (max(best, ours) - uniform))


def stated(name: str, seed: int, answers: int, signs: bool = False, wrong: float = 1) -> Figures:
    """Each worth is stated to a factor of two, and the weightiest `wrong` times too small."""
    (true, weights), rng = rated(name, seed, signs), np.random.default_rng(seed)
    lows = np.abs(weights / weights[0]) / 2 ** rng.random(len(weights))
    lows[1 + (np.abs(weights) * sampled_totals(true, None).std(axis=0))[1:].argmax()] /= wrong
    worth = [f"{k}={x:.9f}..{2 * x:.9f}" for k, x in zip(true.labels.outcomes, lows, strict=True)]
    result = prefrl.compose("active", env=true, queries=answers, seed=seed, worth=worth[1:])
    return judge(true, result, weights) | {"overruled": warned(result, "was stated as")}


def constrained_value(true: MDP, outcome: int, sign: int, bound: float) -> float:
    """The best value of any randomised policy that meets a requirement, by linear programming."""
    assert true.horizon
    steps, leaving = true.horizon, sparse.kron(sparse.eye(true.states), np.ones((1, true.actions)))
    flows = sparse.kron(sparse.eye(steps), leaving) - sparse.kron(
        sparse.eye(steps, k=-1), true.onward[0].T
    )
    found = linprog(
        -np.tile(true.mean_rewards.ravel(), steps),
        A_ub=[sign * np.tile(true.mean_outcomes[..., outcome].ravel(), steps)],
        b_ub=[sign * bound],
        A_eq=flows,
        b_eq=np.append(true.start, np.zeros((steps - 1) * true.states)),
    )
    assert found.fun is not None
    return float(-found.fun)


def required(name: str, seed: int) -> Figures:
    """One outcome must come 30% to 70% of the way from the best policy's total to its own best."""
    (true, weights), rng = rated(name, seed), np.random.default_rng(seed)
    assert true.horizon
    free = planning.optimal_q(true, true.horizon).argmax(axis=2)
    totals, signs = planning.expected_outcomes(true, free, true.horizon, None), np.sign(weights)
    ideal = signs * [best_value(true.weighed(unit)) for unit in np.diag(signs)]
    k = int(rng.choice(np.flatnonzero(np.abs(ideal - totals) > 0.1 * np.abs(totals) + 0.01)))
    bound, sign = totals[k] + rng.uniform(0.3, 0.7) * (ideal[k] - totals[k]), -int(signs[k])
    require = [f"{true.labels.outcomes[k]}{'<=' if sign > 0 else '>='}{bound:.9f}"]
    result = prefrl.compose("active", env=true, queries=20, seed=seed, require=require)
    got = planning.expected_outcomes(true, result.policy.table, true.horizon, None)[k]
    lost = constrained_value(true, k, sign, bound) - planning.policy_value(
        true, result.policy.table
    )
    span = best_value(true) - planning.uniform_value(true, true.horizon)
    return claims(result, 1 - lost / span) | {"met": sign * (got - bound) <= 0}


ROWS: Rows = {
    **{
        f"designs, {taste.__name__}": (("",), partial(design, taste=taste))
        for taste in (linear, sweet_spot, threshold, worst_of_two)
    },
    "growing total, 30 answers": (FEW, growing_total),
    "worth stated, 5 answers": (FEW, partial(stated, answers=5)),
    "worth and signs stated, 5 answers": (FEW, partial(stated, answers=5, signs=True)),
    "worth misstated tenfold, 25 answers": (FEW, partial(stated, answers=25, wrong=10)),
    "requirement, 20 answers": (("workshop", "reservoir", "courier", "clinic"), required),
}


@click.command(help=__doc__)
@click.option("--seeds", type=click.IntRange(1), default=52, show_default=True)
@click.option("--first", type=click.IntRange(0), default=0, help="The first seed.")
@click.argument("words", nargs=-1)
def main(seeds: int, first: int, words: tuple[str, ...]) -> None:
    report(ROWS, range(first, first + seeds), words)


if __name__ == "__main__":
    logging.getLogger("prefrl").setLevel(logging.ERROR)  # the rows count the warnings
    main()
