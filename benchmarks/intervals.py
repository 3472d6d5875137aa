"""How often the 90% intervals of sampled outcomes, and of the gain over a baseline, hold."""

import logging
from pathlib import Path
from typing import Any

import click
import numpy as np
from gymnasium.spaces import Box, Discrete

import prefrl

DATA = Path(__file__).parent.parent / "docs" / "data"
SHOP = f"file:{DATA / 'print-shop.csv'},outcomes=[cost:-,late:-,overtime:-]"
FIRST_SEED = 1000


class Outage:
    """An episode has an outage with this `chance`, of exponential length with mean 1."""

    observation_space, action_space = Box(0, 1, (1,)), Discrete(2)
    horizon, outcomes = 1, ("outage:-",)

    def __init__(self, chance: float) -> None:
        self.chance = chance

    def reset(self, rng: np.random.Generator) -> list[float]:
        return [0.0]

    def step(self, state: Any, action: Any, rng: np.random.Generator) -> Any:
        outage = rng.exponential() * (rng.random() < self.chance)
        return [0.0], -outage, False, False, [outage]


def outcomes(chance: float, seeds: range) -> None:
    env: Any = Outage(chance)
    found = [prefrl.evaluate(lambda _: 0, env, seed=seed).outcome_intervals or {} for seed in seeds]
    low, high = np.transpose([spans["outage"] for spans in found])
    print(f"outage in {chance:.1%}: covered in {np.mean((low < chance) & (chance < high)):.0%}")


def gains(oracle: str, queries: int, seeds: range) -> None:
    """Each seed has a taste of its own. The baseline is the best policy for another."""
    covered, gained, kept = [], [], []
    for seed in seeds:
        tastes = np.random.default_rng(seed).lognormal(np.log([1, 80, 15]), [0, 1, 1], (2, 3))
        ours, other = (f"weighted:{(-taste).tolist()}" for taste in tastes)
        today = prefrl.compose("psrl", env=SHOP, reward=other, horizon=20, episodes=300).policy
        result = prefrl.compose(
            "active", oracle, SHOP, ours, horizon=20, queries=queries, seed=seed, baseline=today
        )
        assert result.baseline and result.value is not None
        true, gain = result.value - result.baseline["value"], result.baseline["gain"]
        gained.append(true / abs(result.baseline["value"]))
        kept.append(result.planner == "baseline")
        if not kept[-1]:
            covered.append(gain["low"] - 1e-6 <= true <= gain["high"] + 1e-6)
    print(
        f"{oracle}, {queries} answers: baseline kept in {np.mean(kept):.0%}, gain covered in "
        f"{np.mean(covered):.0%} of the rest, worse in {np.mean(np.less(gained, -1e-9)):.0%} "
        f"(at worst {min(gained):.1%})"
    )


@click.command(help=__doc__)
@click.option("--seeds", default=50)
def main(seeds: int) -> None:
    logging.disable()
    wanted = range(FIRST_SEED, FIRST_SEED + seeds)
    for chance in 0.3, 0.02, 0.002:
        outcomes(chance, wanted)
    for oracle, queries in ("zero-one", 10), ("zero-one:mistake=0.15", 5):
        gains(oracle, queries, wanted)


if __name__ == "__main__":
    main()
