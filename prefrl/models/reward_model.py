"""What a learner has found out about the rater's taste."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from prefrl.base.arrays import Bools, Floats, Ints, flatten
from prefrl.base.errors import InputError
from prefrl.data.spaces import require_step
from prefrl.data.trajectories import Trajectory
from prefrl.models import saving
from prefrl.models.features import ContinuousFeatures, FeatureMap, Features


class Known(NamedTuple):
    """The transitions that are known, so that a step's outcomes need not be given."""

    keys: Ints  # ((layer * S + state) * A + action) * S + next state, in rising order
    outcomes: Floats  # (keys, K) their means
    ends: Bools

    def find(self, key: int) -> int | None:
        """Where a transition is, if it is known."""
        at = int(self.keys.searchsorted(key))
        return at if at < len(self.keys) and self.keys[at] == key else None


def trade_offs(names: Sequence[str], draws: Floats | None) -> dict[str, dict[str, float]] | None:
    """The median and 90% interval of each column of `draws`, in units of the first."""
    if draws is None or not draws[:, :1].any():
        return None
    unit = np.abs(draws[:, :1])
    ratios = draws / np.maximum(unit, 1e-9 * unit.max())
    ratios[:, 0] = 1.0 if np.median(draws[:, 0]) > 0 else -1.0
    found = np.quantile(ratios, [0.5, 0.05, 0.95], axis=0).T.tolist()
    keys = "estimate", "low", "high"
    return {n: dict(zip(keys, three, strict=True)) for n, three in zip(names, found, strict=True)}


@attrs.frozen(eq=False)
class RewardModel:
    """A step's reward is `weights` (size,) times its `features`, up to a positive factor.

    `draws` (N, K) are equally likely posterior weights of the problem's outcomes, and `raters` has
    the same for each rater, if they want different things. Where the reward bends along an outcome,
    its weight is the average slope, and `shapes` has its curve. `parts` may say, for a few named
    groups of features, what share of the reward's variation each explains. A share is negative if
    less of the thing is better.
    """

    class Curve(NamedTuple):
        """How a step's reward bends along one outcome, such as "best near 0.7"."""

        text: str
        best: float | None  # the amount that is best, if it lies inside the range
        amounts: Floats
        rewards: Floats

    features: FeatureMap = attrs.field(repr=False)
    weights: Floats = attrs.field(repr=False)
    draws: Floats | None = attrs.field(default=None, repr=False)
    raters: Mapping[str, Floats] = attrs.field(factory=dict, repr=False)
    parts: Mapping[str, float] = attrs.Factory(dict)
    _known: Known | None = attrs.field(default=None, repr=False)
    shapes: Mapping[str, Curve] = attrs.field(factory=dict, repr=False)

    def __call__(
        self,
        observation: Any,
        action: Any,
        next_observation: Any,
        *,
        step: int = 0,
        terminated: bool | None = None,
        outcomes: Sequence[float] | Mapping[str, float] | None = None,
    ) -> float:
        """The reward of one step, given in the environment's own terms or by names.

        A table knows whether the step `terminated` the episode, and its mean `outcomes`.
        Elsewhere, give them.
        """
        require_step(step)
        features, labels = self.features, self.features.labels
        if isinstance(outcomes, Mapping):
            outcomes = [outcomes[name] for name in labels.outcomes]
        facts = None if outcomes is None else np.array([outcomes], dtype=float)
        states: Any
        if isinstance(features, Features):
            layers, count, choices = features.columns.shape
            states = [*map(labels.state_space(count).encode, (observation, next_observation))]
            taken: Any = labels.action_space(choices).encode(action)
            cell = (min(step, layers - 1) * count + states[0]) * choices + taken
            if self._known and (at := self._known.find(cell * count + states[1])) is not None:
                facts = self._known.outcomes[at : at + 1] if facts is None else facts
                terminated = bool(self._known.ends[at]) if terminated is None else terminated
        else:
            assert isinstance(features, ContinuousFeatures)
            states = [flatten(s).astype(float) for s in (observation, next_observation)]
            choices = features.choices
            taken = labels.action_space(choices).encode(action) if choices else flatten(action)
        if facts is None and self.weights[features.blocks.get("outcomes", slice(0))].any():
            raise InputError(
                f"The outcomes of this step are not known. Give {', '.join(labels.outcomes)} "
                "as outcomes=[...]."
            )
        one = np.array(states), np.array([taken]), np.zeros(1), step, bool(terminated), False, facts
        return float(self.rewards(Trajectory(*one))[0])

    def rewards(self, trajectory: Trajectory) -> Floats:
        """The reward of each step."""
        return np.asarray(self.features.steps(trajectory) @ self.weights)

    def bend(self, outcomes: Floats) -> Floats:
        """(N,): what N steps with these `outcomes` (N, K) earn beyond their weighted sum."""
        if self.features.bends is None:
            return np.zeros(len(outcomes))
        rows, which = np.unique(outcomes, axis=0, return_inverse=True)
        earned = self.features.bends(rows) @ self.weights[self.features.blocks["bends"]]
        return np.asarray(earned[which.ravel()])

    def score(self, batch: Sequence[Trajectory]) -> float:
        """The mean return of one side of a comparison."""
        return float(self.features.mean(batch) @ self.weights)

    def trade_offs(self, rater: str | None = None) -> dict[str, dict[str, float]] | None:
        """Each outcome's median weight and 90% interval, in units of the first outcome."""
        draws = self.draws if rater is None else self.raters[rater]
        return trade_offs(self.features.labels.outcomes, draws)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it to a file, as arrays and JSON."""
        saving.save(path, "reward model", self._tree())

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], function: Callable[..., Any] | None = None
    ) -> "RewardModel":
        """Read what `save` wrote. If its features used a Python `function`, give that again."""
        return saving.load(path, "reward model", lambda tree: cls._from_tree(tree, function))

    def _tree(self) -> dict[str, Any]:
        return {
            "features": self.features._tree(),
            "weights": self.weights,
            "draws": self.draws,
            "raters": list(self.raters.items()),
            "parts": dict(self.parts),
            "known": self._known,
            "shapes": list(self.shapes.items()),
        }

    @classmethod
    def _from_tree(cls, tree: dict[str, Any], function: Any = None) -> "RewardModel":
        features = FeatureMap._from_tree(tree["features"], function)
        known = tree["known"] and Known(*tree["known"])
        shapes = {name: cls.Curve(*curve) for name, curve in tree.get("shapes", ())}
        raters = dict(tree["raters"])
        return cls(features, tree["weights"], tree["draws"], raters, tree["parts"], known, shapes)
