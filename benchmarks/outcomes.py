"""What `active` does with outcomes, earlier answers, several raters, logs and gambles.

    python -m benchmarks.outcomes [--seeds N] [--first SEED] [WORD ...]

Words pick the rows whose names contain them. Seed n takes the row's problems in turn, each time
with a taste of its own. The score is (value - uniform) / (optimal - uniform), on the true problem.
"""

import logging
import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import attrs
import click
import numpy as np

from benchmarks.problems import PROBLEMS, best_value, ranges, taste, unsigned
from prefrl import MDP, Answer, Batch, Comparison, Floats, Ints, Log, Result, Stop, create
from prefrl.runs.composition import assemble
from prefrl.runs.run import Run
from prefrl.tabular import planning
from prefrl_oracles import Raters

Figures: TypeAlias = dict[str, float]
Rows: TypeAlias = dict[str, tuple[Sequence[str], Callable[[str, int], Figures]]]
FEW = "workshop", "reservoir", "courier", "battery"  # those with 4 or 5 outcomes
ALL = tuple(PROBLEMS)


def run(
    env: MDP,
    seed: int,
    answers: int,
    oracle: Any = "zero-one",
    learner: str = "active",
    earlier: Sequence[Comparison] = (),
    **options: Any,
) -> Result:
    mix = assemble(learner, oracle, env, queries=answers, **options)
    return Run(mix, seed, earlier=earlier).execute()


def score(true: MDP, policy: Ints) -> float:
    uniform = planning.uniform_value(true, len(policy))
    return (planning.policy_value(true, policy) - uniform) / (best_value(true) - uniform)


def warned(result: Result, words: str) -> bool:
    return any(words in warning for warning in result.warnings)


def judge(true: MDP, result: Result, weights: Floats | None = None) -> Figures:
    """The score, and whether what the result claims is so."""
    policy, confidence = result.policy.table, result.confidence
    assert confidence is not None
    q = planning.optimal_q(true, len(policy))
    span = best_value(true) - planning.uniform_value(true, len(policy))
    gaps = planning.best_values(q) - np.take_along_axis(q, policy[..., None], axis=2)[..., 0]
    met = (planning.occupancy(true, policy)[:-1] > 0) & (true.allowed.sum(axis=1) > 1)
    sure = met & (confidence >= 0.9)
    bound = math.nan if result.loss_bound is None else result.loss_bound
    figures = {
        "score": score(true, policy),
        "bound given": not math.isnan(bound),
        "bound": bound,
        "bound holds": math.nan if math.isnan(bound) else 1 - score(true, policy) <= bound + 1e-6,
        "sure": sure.sum() / met.sum(),
        "right": (gaps[sure] <= 0.01 * span).mean() if sure.any() else math.nan,
        "warns of chance": warned(result, "coin"),
        "warns of more": warned(result, "no outcome records"),
    }
    if weights is not None and result.weights:
        found = list(zip(result.weights.values(), weights / abs(weights[0]), strict=True))[1:]
        figures["covered"] = np.mean([w["low"] <= truth <= w["high"] for w, truth in found])
    return figures


def rated(name: str, seed: int, signs: bool = False, strain: float = 0.0) -> tuple[MDP, Floats]:
    """A problem with a taste. One unit of return is a tenth of optimal - uniform, for `bt`."""
    plain, problem = PROBLEMS[name](), PROBLEMS[name](strain) if strain else PROBLEMS[name]()
    table = plain.weighed(weights := taste(plain, seed))
    assert table.horizon
    weights = weights * 10 / (best_value(table) - planning.uniform_value(table, table.horizon))
    return (problem if signs else unsigned(problem)).weighed(weights), weights


def plain(name: str, seed: int, answers: int, signs: bool = False, **options: Any) -> Figures:
    true, weights = rated(name, seed, signs)
    result = run(true, seed, answers, **options)
    stopping = {"stops": result.stop == Stop.IDENTIFIED, "answers": result.queries}
    return judge(true, result, weights) | (stopping if "learner" in options else {})


def attributes_only(name: str, seed: int, keep: bool) -> Figures:
    true, _ = rated(name, seed)
    attributes = true.labels.attributes if keep else {}
    labels = attrs.evolve(true.labels, outcomes=(), signs=(), attributes=attributes)
    return judge(true, run(attrs.evolve(true, outcomes=None, labels=labels), seed, 50))


def unrecorded(name: str, seed: int) -> Figures:
    """The rater shuns a state that the best policy often visits, or seeks one that it seldom does,
    so much that the best policy for the outcomes alone scores under 0.8."""
    (table, _), rng = rated(name, seed), np.random.default_rng(seed)
    assert table.horizon and table.rewards is not None
    naive = planning.optimal_q(table, table.horizon).argmax(axis=2)
    visits = planning.occupancy(table, naive)[1:].sum(axis=0)
    shuns = rng.random() < 0.7
    while True:
        fits = np.flatnonzero(visits > 0.15 if shuns else (visits - 0.08) ** 2 < 0.005)
        state = int(rng.choice(fits) if len(fits) else rng.integers(table.states))
        for size in 2, 4, 8, 16:
            extra = (-size if shuns else size) * (table.next_states == state)
            true = attrs.evolve(table, rewards=table.rewards + extra)
            if score(true, naive) < 0.8:
                result = run(true, seed, 50)
                named = warned(result, repr(table.labels.state(state)))
                return judge(true, result) | {"ignoring": score(true, naive), "named": named}
        shuns = rng.random() < 0.7


def gamble(_: str, seed: int, learner: str = "active") -> Figures:
    """One or two choices between a sure prize and a chance of 2% to 40% of a better one, whose mean
    is 1.5 to 3 times the sure prize, or as many times less."""
    rng, rows = np.random.default_rng(seed), []
    choices = 1 + seed % 2
    for here in range(choices):
        chance, odds = 0.02 * 20 ** rng.random(), rng.uniform(1.5, 3) ** rng.choice([1, 1, -1])
        won, lost, kept = range(choices + 3 * here, choices + 3 * here + 3)
        prize = max(odds / chance, 1.2)
        rows += [(here, 0, won, chance, prize), (here, 0, lost, 1 - chance, 0.0)]
        rows += [(here, 1, kept, 1.0, 1.0)]
    true = MDP.from_rows(rows, start=dict.fromkeys(range(choices), 1 / choices), horizon=1)
    return judge(true, run(true, seed, 30, learner=learner))


def continuing(name: str, seed: int) -> Figures:
    """Clips of an operation that never ends."""
    true, _ = rated(name, seed)
    result = run(true, seed, 20, discount=0.95)
    assert result.value is not None and result.optimal_value is not None
    uniform = true.start @ planning.stationary_values(true, planning.uniform_weights(true), 0.95)
    return {"score": float((result.value - uniform) / (result.optimal_value - uniform))}


class ByRegret:
    """A faultless rater who adds up advantages, and does not let the run know it."""

    def __init__(self, true: MDP) -> None:
        assert true.horizon
        q = planning.optimal_q(true, true.horizon)
        self.advantages = q - planning.best_values(q)[..., None]

    def compare(self, first: Batch, second: Batch, rng: np.random.Generator) -> Answer:
        a, b = (
            np.mean([self.advantages[range(len(t)), t.states[:-1], t.actions].sum() for t in side])
            for side in (first, second)
        )
        return Answer.TIE if a == b else Answer(int(a < b))


def by_regret(name: str, seed: int) -> Figures:
    """The score is still by the return."""
    true, weights = rated(name, seed)
    return judge(true, run(true, seed, 30, ByRegret(true)), weights)


def lean_by_regret(_: str, seed: int) -> Figures:
    """`bsad-lean` on a small random problem, by regret and by return."""
    true = create("environment", f"random:states=3,actions=2,seed={seed}").build()
    true, found = attrs.evolve(true, horizon=3), {}
    for reward, suffix in ("advantage", ""), ("additive", " by return"):
        result = run(true, seed, 100_000, learner="bsad-lean", reward=reward)
        found["score" + suffix] = score(true, result.policy.table)
        found["answers" + suffix] = result.queries
    return found


def replanned(name: str, seed: int) -> Figures:
    before = run(rated(name, seed)[0], seed, 20)
    true, weights = rated(name, seed, strain=1.0)
    result = run(true, seed, 0, earlier=before.answers)
    return judge(true, result, weights) | {"old policy": score(true, before.policy.table)}


def careless(name: str, seed: int) -> Figures:
    true, _ = rated(name, seed)
    result = run(true, seed, 45, "raters")
    alone = run(true, seed, 0, earlier=[a for a in result.answers if a.rater != "cy"])
    return judge(true, result) | {
        "careful alone": score(true, alone.policy.table),
        "named": warned(result, "'cy' look careless"),
        "misnamed": warned(result, "'ann' look") or warned(result, "'bo' look"),
        "split": warned(result, "different things"),
    }


def divided(name: str, seed: int) -> Figures:
    """The second rater cares most for what the first cares least for, and so on."""
    true, weights = rated(name, seed)
    importance = np.abs(weights) * ranges(PROBLEMS[name]())
    other = weights * importance.max() * importance.min() / importance**2
    members = {"ann": ["zero-one", *weights], "bo": ["zero-one", *other]}
    result = run(true, seed, 50, Raters(members=members))
    found = {"split": warned(result, "different things"), "misnamed": warned(result, "careless")}
    return judge(true, result) | found


def logged(name: str, seed: int, episodes: int) -> Figures:
    """Half of the logged actions are random, and the rest are best for somebody else's taste."""
    (true, _), rng = rated(name, seed), np.random.default_rng(seed)
    assert true.horizon
    usual = planning.optimal_q(rated(name, seed + 10**6)[0], true.horizon).argmax(axis=2)
    values, even = np.zeros(true.states), planning.uniform_weights(true)
    for step in reversed(range(true.horizon)):
        mixed = (even + planning.action_weights(true, usual[step])) / 2
        values = (planning.backup(true, step, values, 1.0) * mixed).sum(axis=1)
    uniform = planning.uniform_value(true, true.horizon)
    behaviour = float(true.start @ values - uniform) / (best_value(true) - uniform)
    result = run(estimate(true, usual, episodes, rng), seed, 20)
    policy = result.policy.table
    return judge(true, result) | {"logged": behaviour, "no worse": score(true, policy) >= behaviour}


def estimate(true: MDP, usual: Ints, episodes: int, rng: np.random.Generator) -> MDP:
    """The table of a log of half-random play, with the states and actions of the true one."""
    assert true.rewards is not None and true.outcomes is not None
    edges, live = np.append(0, np.cumsum(true.probabilities)), np.arange(episodes)
    here, steps = rng.choice(true.states, episodes, p=true.start), []
    for actions in usual:
        wild = rng.integers(true.actions, size=len(here))
        taken = np.where(rng.random(len(here)) < 0.5, wild, actions[here])
        first = true.offsets[here * true.actions + taken]
        entry = edges.searchsorted(edges[first] + rng.uniform(1e-9, 1 - 1e-9, len(here))) - 1
        steps.append([live, here, taken, entry])
        live, here = live[~true.ends[entry]], true.next_states[entry][~true.ends[entry]]
    table = np.hstack(steps)
    episode, state, action, entry = table[:, np.argsort(table[0], kind="stable")]
    offsets = np.append(0, np.cumsum(np.bincount(episode)))
    after, paid, facts = true.next_states[entry], true.rewards[entry], true.outcomes[entry]
    log = Log(offsets, state, action, after, true.ends[entry[offsets[1:] - 1]], paid, facts)
    _, one, times = np.unique(entry, return_index=True, return_counts=True)
    chances = times / log.counts(true.states, true.actions)[state[one], action[one]]
    found = MDP.from_columns(
        state[one],
        action[one],
        after[one],
        chances,
        paid[one],
        ends=true.ends[entry[one]],
        start=true.start,
        horizon=true.horizon,
        labels=true.labels,
        outcomes=dict(zip(true.labels.outcomes, facts[one].T, strict=True)),
    )
    return attrs.evolve(found, log=log)


ROWS: Rows = {
    "10 answers": (FEW, partial(plain, answers=10)),
    "15 answers": (FEW, partial(plain, answers=15)),
    "10 answers with signs": (FEW, partial(plain, answers=10, signs=True)),
    "3 and 8 outcomes, 25 answers": (("clinic", "orchard"), partial(plain, answers=25)),
    "mistake=0.1, 30 answers": (FEW, partial(plain, answers=30, oracle="zero-one:mistake=0.1")),
    "mistake=0.2, 30 answers": (FEW, partial(plain, answers=30, oracle="zero-one:mistake=0.2")),
    **{
        f"{link}, 30 answers": (FEW, partial(plain, answers=30, oracle=link))
        for link in ("bt", "probit", "cauchit", "linear", "cloglog")
    },
    "coin, 30 answers": (FEW, partial(plain, answers=30, oracle="zero-one:mistake=0.5")),
    "tolerance=0.05": (FEW, partial(plain, answers=60, learner="active:tolerance=0.05")),
    "unrecorded state, 50 answers": (("workshop", "reservoir", "courier", "clinic"), unrecorded),
    "no outcomes, attributes, 50 answers": (
        ("workshop", "clinic"),
        partial(attributes_only, keep=True),
    ),
    "no outcomes, bare, 50 answers": (("workshop", "clinic"), partial(attributes_only, keep=False)),
    "gambles, 30 answers": (("",), gamble),
    "gambles, tolerance": (("",), partial(gamble, learner="active:tolerance=0.05")),
    "gambles, single episodes": (("",), partial(gamble, learner="active:batches=false")),
    "discount 0.95, 20 answers": (("workshop", "reservoir", "clinic"), continuing),
    "advantage, 30 answers": (FEW, by_regret),
    "advantage, bsad-lean": (("",), lean_by_regret),
    "replanned after 20 answers": (ALL, replanned),
    "one careless of three, 45 answers": (FEW, careless),
    "two tastes, 50 answers": (FEW, divided),
    "log of 2,000, 20 answers": (FEW, partial(logged, episodes=2000)),
    "log of 50, 20 answers": (FEW, partial(logged, episodes=50)),
}


@click.command(help=__doc__)
@click.option("--seeds", type=click.IntRange(1), default=52, show_default=True)
@click.option("--first", type=click.IntRange(0), default=0, help="The first seed.")
@click.argument("words", nargs=-1)
def main(seeds: int, first: int, words: tuple[str, ...]) -> None:
    report(ROWS, range(first, first + seeds), words)


def report(rows: Rows, seeds: range, words: Sequence[str]) -> None:
    """Print each row's mean figures."""
    for row, (problems, measure) in rows.items():
        if words and not any(word in row for word in words):
            continue
        began = time.process_time()
        runs = [measure(problems[n % len(problems)], n) for n in seeds]
        table = {key: np.array([one[key] for one in runs], float) for key in runs[0]}
        means = [f"{k} {v[~np.isnan(v)].mean():.3f}" for k, v in table.items() if any(v == v)]
        worst, seconds = table["score"].min(), (time.process_time() - began) / len(seeds)
        print(
            f"{row}: {', '.join(means)}, worst {worst:.2f}, CPU s a run {seconds:.2f}", flush=True
        )


if __name__ == "__main__":
    logging.getLogger("prefrl").setLevel(logging.ERROR)  # the rows count the warnings
    main()
