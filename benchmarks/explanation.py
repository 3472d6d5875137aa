"""How often an explanation's claims hold, judged by the rater's true taste.

python -m benchmarks.explanation [SEEDS]
"""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import prefrl
from prefrl.reports.explanation.account import account_of
from prefrl.reports.explanation.player import AS_TODAY, POLICY
from prefrl.reports.explanation.rules import without
from prefrl.reports.studies import explained
from prefrl.runs.monte_carlo import TOTALS
from prefrl.storage.store import Store

DATA = Path(__file__).parents[1] / "docs" / "data"
SHOP = (
    f"file:{DATA / 'print-shop.csv'},outcomes=[cost:-,late:-,overtime:-],attributes=[press,waiting]"
)
# The last counts late steps for less, which the learner's model does not allow for.
RATERS = ("zero-one", 6), ("zero-one:mistake=0.1", 15), ("zero-one:myopia=0.9", 15)


def judge(
    env: str,
    baseline: str,
    horizon: int,
    taste: Sequence[float],
    rater: str,
    answers: int,
    seed: int,
) -> tuple[dict[str, float], list[tuple[float, bool]]]:
    """One run's figures, and each rule's stated chance with whether it truly gains."""
    weights = np.array(taste) * np.exp(np.random.default_rng(seed).normal(0, 0.3, len(taste)))
    weights /= abs(weights[0])
    reward = f"weighted:weights=[{','.join(map(str, weights))}]"
    with tempfile.TemporaryDirectory() as folder:
        study = Path(folder, "study.db")
        terms: dict[str, Any] = {"horizon": horizon, "queries": answers, "seed": seed}
        result = prefrl.compose("active", rater, env, reward, baseline=baseline, out=study, **terms)
        with Store(study) as store:
            evidence = explained(store, None)
    account: Any = evidence and account_of(evidence)
    if not account.changes:
        return {}, []

    def value(who: Any) -> float:
        return float(account.player.practice(who)[TOTALS] @ weights)

    rules, gain = tuple(c.clause for c in account.changes), value(POLICY) - value(AS_TODAY)
    figures = {
        "rules": len(rules),
        "kept, as stated": account.kept.estimate if account.kept else np.nan,
        "kept, truly": (value(rules) - value(AS_TODAY)) / gain if gain > 0 else np.nan,
        "gain in its range": account.gain.low <= gain <= account.gain.high,
        "headroom holds": np.nan
        if account.headroom is None
        else (result.optimal_value or 0) - (result.value or 0)
        <= max(account.headroom, 0.01) * account.gain.estimate,
    }
    return figures, [
        (change.chance, value(rules) > value(without(rules, at)))
        for at, change in enumerate(account.changes)
    ]


def measure(env: str, baseline: str, horizon: int, taste: Sequence[float], seeds: range) -> None:
    """Print the figures under each rater."""
    for rater, answers in RATERS:
        runs = [judge(env, baseline, horizon, taste, rater, answers, seed) for seed in seeds]
        changed = [figures for figures, _ in runs if figures]
        print(f"{rater}, {answers} answers: {len(changed)} of {len(runs)} runs change something")
        for name in changed[0]:
            values = np.array([figures[name] for figures in changed], dtype=float)
            values = values[~np.isnan(values)]
            if len(values):
                print(f"  {name}: {values.mean():.3f}, least {values.min():.3f}, of {len(values)}")
        chances, right = np.transpose([pair for _, pairs in runs for pair in pairs])
        for name, kept in ("sure", chances >= 0.95), ("in doubt", chances < 0.95):
            if kept.any():
                stated, held = chances[kept].mean(), int(right[kept].sum())
                print(f"  {name}: stated {stated:.2f}, right in {held} of {kept.sum()}", flush=True)


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 20
    measure(SHOP, str(DATA / "house-rule.csv"), 20, [-1, -80, -15], range(100, 100 + count))
