"""A policy against the baseline: what it gains, and whether that is enough to replace it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from prefrl.base.arrays import Floats
from prefrl.data.declarations import Requirement
from prefrl.models.reward_model import RewardModel
from prefrl.problems.base import Problem
from prefrl.runs.evaluator import Estimate, Evaluator
from prefrl.runs.learned_reward import TabularReward
from prefrl.runs.monte_carlo import LEARNED, TOTALS, TRUE

DRAWS = 1000
SURE_ENOUGH = 0.8  # the chance of a gain at which a policy replaces the baseline


class Contrast(NamedTuple):
    """If the policy's gain can be known, `gains` has its estimate and then equally likely values.

    They are in units of the outcome `unit`, and without one in those of the reward.
    """

    policy: Estimate
    baseline: Estimate
    gains: Floats | None = None
    unit: str | None = None

    def favours_policy(self, requirements: Sequence[Requirement] = ()) -> bool:
        """Meeting the requirements comes first. If no gain can be known, the learner is trusted."""
        ours, theirs = (
            all(r.met([*(side.outcomes or {}).values()]) for r in requirements)
            for side in (self.policy, self.baseline)
        )
        if not (ours and theirs):
            return not theirs
        return self.gains is None or bool(np.mean(self.gains > 0) >= SURE_ENOUGH)

    def to_dict(self, name: str, learned: bool) -> dict[str, Any]:
        """A result's `baseline`. A `learned` reward has no scale but that of an outcome."""
        gain = None
        if self.gains is not None and (self.unit or not learned):
            gain = summarised(self.gains)
        known = {"policy": name, "value": self.baseline.value, "outcomes": self.baseline.outcomes}
        intervals = self.baseline.outcome_intervals
        return known | {"outcome_intervals": intervals, "gain": gain, "unit": self.unit}


def summarised(gains: Floats) -> dict[str, float]:
    """The estimate, which comes first among `gains`, and their 90% interval."""
    low, high = np.quantile(gains, [0.05, 0.95]).tolist()
    return {"estimate": float(gains[0]), "low": low, "high": high}


def compare(
    problem: Problem,
    policy: Any,
    baseline: Any,
    model: RewardModel | None,
    seed: int = 0,
    count: int | None = None,
) -> Contrast:
    """Judge by the learned `model`, or without one by the problem's own reward.

    It is exact on a table, and paired by common random numbers elsewhere. The gains allow for
    sampling, by the bootstrap, and for the posterior of the outcomes' weights.
    """
    evaluator, mdp = Evaluator.of(problem), problem.mdp
    facts: Floats | None
    paid: Floats | None
    if mdp is None:
        both = evaluator.sample([policy, baseline], seed, model, count)
        ours, theirs = map(evaluator.estimate, both)
        leads = both[0] - both[1]
        facts, paid = np.concatenate(list(both[..., TOTALS])), both[..., TRUE].ravel()
    else:
        ours, theirs = evaluator.value(policy, seed), evaluator.value(baseline, seed)
        reward = model and TabularReward.of(problem, mdp, model)
        rows = [
            [
                np.nan if side.value is None else side.value,
                reward.value(played[: problem.policy_rows]) if reward else np.nan,
                *((side.outcomes or {}).get(name, np.nan) for name in problem.labels.outcomes),
            ]
            for side, played in ((ours, policy), (theirs, baseline))
        ]
        leads = np.subtract(rows[0], rows[1])[None]
        facts, paid = mdp.outcomes, mdp.rewards
    if model is None:
        weight = _first_weight(facts, paid) if problem.additive else 0.0
        gains = _resampled(leads)[:, TRUE] / (weight or 1.0)
    else:
        weights = model.weights[model.features.blocks.get("outcomes", slice(0))]
        gains, weight = gains_of(leads, weights, model.draws)
    unit = problem.labels.outcomes[0] if weight else None
    return Contrast(ours, theirs, gains if np.isfinite(gains).all() else None, unit)


def _first_weight(facts: Floats | None, paid: Floats | None) -> float:
    """The size of the first outcome's weight, if the reward is a weighted sum of the outcomes."""
    if facts is None or paid is None or not facts.size or np.isnan(paid).any():
        return 0.0
    weights, _, rank, _ = np.linalg.lstsq(facts, paid)
    determined = rank > np.linalg.matrix_rank(facts[:, 1:]) if facts.shape[1] > 1 else rank
    exact = determined and np.allclose(facts @ weights, paid, 0, 1e-6 * np.abs(paid).max())
    return abs(float(weights[0])) if exact and abs(weights[0]) > 1e-9 * abs(weights).max() else 0.0


def gains_of(leads: Floats, weights: Floats, draws: Floats | None) -> tuple[Floats, float]:
    """`Contrast.gains` from paired differences (N, 2 + K), and the weight of their unit, or 0.

    `weights` (K,) are the outcomes' in the learned reward, and `draws` their posterior.
    """
    means, rng = _resampled(leads), np.random.default_rng(1)
    if draws is None or not weights[:1].any() or not draws[:, 0].all():
        return means[:, LEARNED], 0.0
    draws, unit = draws / np.abs(draws[:, :1]), abs(float(weights[0]))
    worths = np.vstack([np.median(draws, axis=0), rng.choice(draws, DRAWS - 1)])
    # The model has no draws for the rest of the reward, so that counts from not at all to double.
    shares = np.append(1, rng.uniform(0, 2, DRAWS - 1))
    rest = means[:, LEARNED] - means[:, TOTALS] @ weights
    return (means[:, TOTALS] * worths).sum(axis=1) + shares * rest / unit, unit


def _resampled(rows: Floats) -> Floats:
    """The mean of the rows, and then those of bootstrap samples."""
    count = len(rows)
    times = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), DRAWS)
    times[0] = 1
    return np.asarray(times @ rows / count)
