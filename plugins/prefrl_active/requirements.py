"""Bounds on the expected totals of outcomes, met by Lagrangian relaxation with any planner.

    plan for `penalised(reward)`, `add` the policy, `update` the multipliers, and repeat

The multipliers are the duals of a linear program over the policies so far, which is Kelley's
cutting-plane method. They have a cap, which grows for as long as the program needs more.
"""

from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np

from prefrl import Assessment, Floats, Requirement, Singles
from prefrl.toolkit import FeatureMap

MARGIN = 2.0  # standard errors by which a policy is to meet a requirement
GROWTH = 3.0  # of the cap on multipliers
ROUNDING = 1e-6  # of an excess, as features are summed in single precision

Policy = TypeVar("Policy")


class Lagrangian(Generic[Policy]):
    """C requirements, each as `rows @ features <= bounds`, and the policies that were tried.

    If the bounds are on a step's mean, `steps` is how many the features add up, discounted.
    """

    def __init__(
        self, requirements: Sequence[Requirement], features: FeatureMap, steps: float | None = None
    ) -> None:
        self._requirements, self._features, self._steps = requirements, features, steps
        self.outcomes = [requirement.outcome for requirement in requirements]
        self.rows = np.zeros((len(requirements), features.size), np.float32)
        for row, requirement in zip(self.rows, requirements, strict=True):
            row[features.blocks["outcomes"].start + requirement.outcome] = requirement.sign
        self.bounds = np.array([r.sign * r.bound * (steps or 1) for r in requirements])
        self.multipliers, self._cap = np.zeros(len(requirements)), GROWTH
        self.margins = np.zeros(len(requirements))  # of the mixture that the last update found
        self._policies: list[Policy] = []
        self._means: list[Floats] = []
        self._margins: list[Floats] = []

    def penalised(self, reward: Singles) -> Singles:
        """The reward (size,) to plan for next."""
        return np.asarray(reward - self.multipliers @ self.rows, np.float32)

    def add(self, policy: Policy, means: Floats | Singles, errors: Floats) -> None:
        """Offer any policy, with its mean features (size,) and its outcomes' standard errors."""
        self._policies.append(policy)
        self._means.append(np.asarray(means, float))
        self._margins.append(MARGIN * errors[self.outcomes])

    def update(self, reward: Singles) -> bool:
        """Move the multipliers. False if they stay as they were, so that the search is over."""
        if not self.outcomes:
            return False
        from scipy.optimize import linprog

        (excess, units), before = self._excess(), self.multipliers
        tried, count = excess.shape
        found = linprog(
            np.append(-np.array(self._means) @ reward, np.full(count, self._cap)),
            A_ub=np.hstack([excess.T, -np.eye(count)]),
            b_ub=np.zeros(count),
            A_eq=[[1] * tried + [0] * count],
            b_eq=[1],
        )
        assert found.x is not None  # the slack makes the program feasible
        self.multipliers = np.maximum(-found.ineqlin.marginals, 0) / units
        self.margins = found.x[:tried] @ np.array(self._margins)
        if found.x[tried:].any():
            self._cap *= GROWTH
        return not np.allclose(self.multipliers, before, rtol=1e-4, atol=0)

    def best(self, reward: Singles) -> Policy:
        """The best policy that meets the requirements with a margin, or else the nearest."""
        return self._policies[self._chosen(reward)]

    def assessment(self, reward: Singles) -> Assessment:
        """Whether `best` meets each requirement, and what they cost it."""
        if not self.outcomes or not self._policies:
            return Assessment()
        labels, block = self._features.labels, self._features.blocks["outcomes"]
        means = np.array(self._means) / (self._steps or 1)
        chosen, values = self._chosen(reward), means @ reward
        totals, free = means[chosen, block], means[values.argmax(), block]
        met = self._excess(margin=False)[0][chosen] <= 0
        unit = abs(float(reward[block.start]))
        cost = float(values.max() - values[chosen]) / unit if unit else None
        found = [
            {
                "outcome": labels.outcomes[r.outcome],
                "relation": "<=" if r.sign > 0 else ">=",
                "bound": r.bound,
                "expected": float(totals[r.outcome]),
                "met": bool(meets),
            }
            for r, meets in zip(self._requirements, met, strict=True)
        ]
        findings = {"requirements": found, "requirement_cost": cost}
        asked = " and ".join(r.text(labels) for r in self._requirements)

        def amounts(of: Floats) -> str:
            each = dict.fromkeys(self.outcomes)
            return " and ".join(f"{labels.outcomes[k]} at {rounded(of[k])}" for k in each)

        if not met.all():
            text = (
                f"No policy was found that meets {asked}. This is the nearest: {amounts(totals)}."
            )
            return Assessment(findings=findings, warnings=(text,))
        text = f"Requiring {asked} costs nothing: the best policy found has {amounts(totals)}."
        if cost:
            each = "a step" if self._steps else "an episode"
            text = (
                f"Requiring {asked} costs about {rounded(cost)} {each}, in units of "
                f"{labels.outcomes[0]!r}. Without that, the best policy found has {amounts(free)}."
            )
        return Assessment(findings=findings, notes=(text,))

    def _excess(self, margin: bool = True) -> tuple[Floats, Floats]:
        """(policies, C): how far each is over each bound, in the units (C,) that come with it."""
        totals = np.array(self._means) @ self.rows.T
        units = np.maximum(np.abs(self.bounds), np.abs(totals[0]))
        units[units == 0] = 1.0
        excess = totals + margin * np.array(self._margins) - self.bounds
        return excess / units - ROUNDING, units

    def _chosen(self, reward: Singles) -> int:
        plain, safe = (np.maximum(self._excess(m)[0], 0).sum(axis=1) for m in (False, True))
        return int(np.lexsort([-np.array(self._means) @ reward, safe, plain.round(6)])[0])


def rounded(number: float) -> str:
    """To three digits, with no exponent."""
    return np.format_float_positional(number, 3, fractional=False, trim="-")
