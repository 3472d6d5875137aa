"""`prefrl fit` on panels: how often its claims hold, and how well it predicts real people.

python -m benchmarks.panels               simulated panels
python -m benchmarks.panels TRAIN.csv     the data set Train of R's mlogit, in its wide layout
"""

import logging
import sys

import numpy as np
import pandas as pd  # type: ignore[import-untyped]
from numpy.random import Generator
from scipy.optimize import minimize
from scipy.special import expit

import prefrl
from prefrl import MDP, Floats, Ints
from prefrl.toolkit import fit_panel
from prefrl.views.fit import GUESSING, LUCK

SEEDS = range(1000, 1060)
TYPICAL = np.array([-1.0, -0.5, 0.3])
OWN_ANSWERS, FOLDS = 10, 5


def tastes(rng: Generator, people: int, kind: str) -> Floats:
    """Only `normal` tastes are as the model of raters expects."""
    shifts = np.zeros((people, 3))
    if kind == "two camps":
        shifts += np.outer(rng.choice([-0.5, 1.5], people, p=[0.7, 0.3]), [1, -1, 1])
    elif kind == "skewed":
        shifts += TYPICAL * (rng.lognormal(size=(people, 3)) - 1)
    else:
        shifts += rng.normal(size=(people, 3)) * (kind == "normal")
    return np.asarray(TYPICAL + shifts)


def answered(rng: Generator, own: Floats, each: int) -> tuple[Floats, Ints, Ints]:
    who = np.repeat(np.arange(len(own)), each)
    x = rng.normal(size=(len(who), own.shape[1]))
    return x, (rng.random(len(who)) > expit((x * own[who]).sum(axis=1))).astype(int), who


def logit(x: Floats, seconds: Ints) -> Floats:
    def loss(weights: Floats) -> float:
        return float(np.mean(np.logaddexp(0, x @ weights) - (1 - seconds) * (x @ weights)))

    return minimize(loss, np.zeros(x.shape[1])).x


def intervals(kind: str, people: int, each: int) -> str:
    rng = np.random.default_rng(0)
    truth, covered, differ = logit(*answered(rng, tastes(rng, 300_000, kind), 1)[:2]), [], []
    for rng in map(np.random.default_rng, SEEDS):
        x, seconds, who = answered(rng, tastes(rng, people, kind), each)
        table = pd.DataFrame(np.hstack([x, 0 * x]), columns=[n + s for s in "12" for n in "xyz"])
        found = prefrl.fit(table.assign(choice=seconds + 1, rater=who))
        pairs = zip(found.weights.values(), truth, strict=True)
        covered += [weight["low"] < true < weight["high"] for weight, true in pairs]
        differ.append(bool(found.panel and found.panel["differ"]))
    return f"cover {np.mean(covered):.0%}, and tastes are said to differ in {np.mean(differ):.0%}"


def guessers(kind: str, each: int) -> str:
    """A tenth of 50 raters toss a coin."""
    named, coin = [], np.arange(50) < 5
    for rng in map(np.random.default_rng, SEEDS):
        own = 2 * tastes(rng, 50, kind) * ~coin[:, None]
        named.append(fit_panel(*answered(rng, own, each)).careless > GUESSING)
    shares = np.mean(named, axis=0)
    return f"{shares[coin].mean():.0%} of coins are named, and {shares[~coin].mean():.1%} of others"


def best_items(spread: float) -> str:
    said, right = [], []
    for rng in map(np.random.default_rng, SEEDS):
        strengths, (left, other) = spread * rng.normal(size=8), rng.integers(8, size=(2, 200))
        won = rng.random(200) < expit(strengths[left] - strengths[other])
        table = pd.DataFrame({"left": left, "right": other, "winner": np.where(won, left, other)})
        if (found := prefrl.fit(table)).p_value <= LUCK and found.best:
            name, chance = next(iter(found.best.items()))
            said.append(chance)
            right.append(int(name) == strengths.argmax())
    sure = f", {np.mean(said):.0%} sure and {np.mean(right):.0%} right" if said and spread else ""
    return f"ranked in {len(said)} of {len(SEEDS)}{sure}"


def real_people(path: str) -> None:
    """Predict each person's other choices from ten of their own, drawn at random."""
    table, names = pd.read_csv(path), ["price", "time", "change", "comfort"]
    x = np.column_stack([table[f"{name}1"] - table[f"{name}2"] for name in names]).astype(float)
    x /= x.std(axis=0)
    who, seconds = pd.factorize(table["id"])[0], (table["choice"] == "choice2").to_numpy(int)
    env = MDP.from_rows(
        [(0, a, 1, 1) for a in range(5)], outcomes=dict(zip(names, np.eye(4, 5), strict=True))
    )
    for seed in SEEDS[:3]:
        order = pd.Series(np.random.default_rng(seed).random(len(who))).groupby(who).rank()
        held, leads = (order > OWN_ANSWERS).to_numpy(), np.zeros((3, len(who)))
        for fold in range(FOLDS):
            test = held & (who % FOLDS == fold)
            panel = fit_panel(x[~test], seconds[~test], who[~test])
            leads[0, test] = (x * panel.means[who]).sum(axis=1)[test]
            leads[1, test] = x[test] @ logit(x[~test], seconds[~test])
        for person in np.unique(who[held]):
            own, test = (who == person) & ~held, (who == person) & held
            sides = np.hstack([x[own], 0 * x[own]])
            rows = pd.DataFrame(sides, columns=[name + side for side in "12" for name in names])
            answers = rows.assign(choice=seconds[own] + 1)
            model = prefrl.compose("active", env=env, queries=0, answers=answers).reward_model
            assert model is not None and model.draws is not None
            leads[2, test] = x[test] @ model.draws.mean(axis=0)
        rights = ((leads < 0) == seconds)[:, held].mean(axis=1)
        print(held.sum(), "choices: panel {:.1%}, pooled {:.1%}, alone {:.1%}".format(*rights))


def simulated() -> None:
    panels = [("alike", 10, 20), ("normal", 3, 60), ("normal", 10, 20), ("normal", 100, 12)]
    for kind, people, each in (*panels, ("two camps", 20, 20), ("skewed", 20, 20)):
        print(
            f"{people} raters ({kind}), {each} answers each:",
            intervals(kind, people, each),
            flush=True,
        )
    for kind in "alike", "normal":
        print(f"Tastes {kind}, 30 answers each:", guessers(kind, 30), flush=True)
    for spread in 0, 0.5, 1.5:
        print(f"Eight items of spread {spread}, 200 answers:", best_items(spread), flush=True)


if __name__ == "__main__":
    logging.disable()
    if sys.argv[1:]:
        real_people(sys.argv[1])
    else:
        simulated()
