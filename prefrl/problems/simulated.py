"""What tabular and continuous simulators share: optional attributes, and checks on each step."""

import copy
import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

import prefrl.limits as limits
from prefrl.base.arrays import Floats
from prefrl.base.errors import ContractError
from prefrl.data.labels import Labels


class Step(NamedTuple):
    """What came of an action."""

    arrival: Any
    reward: float
    terminated: bool
    truncated: bool
    outcomes: Floats | None


class Simulated:
    """Stands between a world and a plugin's simulator."""

    def __init__(self, simulator: Any) -> None:
        self.simulator = simulator
        self.horizon: int | None = getattr(simulator, "horizon", None)
        labels: Labels = getattr(simulator, "labels", None) or Labels()
        self.labels = labels.meaning(
            getattr(simulator, "outcomes", None), getattr(simulator, "attributes", None)
        )
        limits.require_at_most(len(self.labels.outcomes), limits.OUTCOMES, "outcomes")
        self._weights: Floats | None = None

    def weighed(self, weights: Floats) -> Self:
        """The same simulator, with the rewards that `weights` (K,) make of its outcomes."""
        twin = copy.copy(self)
        vars(twin).pop("reward_range", None)
        twin._weights = weights
        return twin

    def _read(self, reply: Any) -> Step:
        if not isinstance(reply, tuple | list) or not 3 <= len(reply) <= 5:
            raise ContractError(f"step() gave {reply!r}, not (next state, reward, terminated)")
        padded: tuple[Any, ...] = (*reply, None, None)
        arrival, reward, terminated, truncated, given = padded[:5]
        outcomes = self._outcomes(given) if self.labels.outcomes else None
        if self._weights is not None and outcomes is not None:
            reward = outcomes @ self._weights
        if not math.isfinite(reward):
            raise ContractError(f"step() paid {reward}, which is not a finite number")
        ended = bool(terminated)
        return Step(arrival, float(reward), ended, bool(truncated) and not ended, outcomes)

    def _outcomes(self, given: Any) -> Floats:
        names = self.labels.outcomes
        listed = [given.get(name) for name in names] if isinstance(given, Mapping) else given
        values = np.array(listed, dtype=float)
        if values.shape != (len(names),) or not math.isfinite(sum(values.tolist())):
            raise ContractError(
                f"step() must end with a finite number for each of {', '.join(names)}, as in "
                f"(next state, reward, terminated, truncated, outcomes), but gave {given!r}"
            )
        return values
