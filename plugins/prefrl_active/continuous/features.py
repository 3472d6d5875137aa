"""What a reward on observations can depend on: its features, and their families in the prior.

Each kind of term is a family, which the answers may find absent, and of which a few terms may stand
out. A term that is paid at every step is centred and scaled by the steps of the survey, so that
it moves a clip's return by about 1.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from prefrl import ContinuousWorld, Dataset, Floats, InputError, Ints, Network, Trajectory
from prefrl.planners import deviation
from prefrl.toolkit import ContinuousFeatures
from prefrl_active.outcomes import Bends, with_outcomes
from prefrl_active.prior import Family

# The most parts of an observation for which there are terms of each kind, which grow in number.
MOST_FOR_CHANGES, MOST_FOR_GAPS, MOST_FOR_BENDS = 64, 12, 12
MOST_PRODUCTS = 200  # terms that multiply an observation by an action, or by another
GRIDS = {2: 8, 3: 6, 4: 6, 5: 5, 6: 5}  # parts of an observation -> bumps along a side of a patch
KNOTS = 7  # bumps along one part
WIDTH = 0.7  # of a bump, in spacings: neighbours merge into a level top
ENDING = 4.0  # an ending can outweigh several clips
PLACE = 3.0  # a place is passed in a part of a clip, so a step there counts for more
ENOUGH = 4000  # steps that fix the centres and scales
SLIGHT = 0.01  # a smaller share of the reward's variation is not reported


class Kind(NamedTuple):
    """A family of terms, with the `names` of what each depends on. See `Family`."""

    name: str
    names: Sequence[str]
    size: float
    presence: float
    outliers: float = 0.0
    signs: Ints | None = None


class RewardTerms:
    """The `features` of a problem, laid out from the episodes that were `played` at first.

    The network first sets a step's row beside its squares and its absolute values, as three shapes.
    """

    def __init__(
        self,
        world: ContinuousWorld,
        played: Sequence[Trajectory],
        length: int,
        own: Callable[..., Any] | None = None,
    ) -> None:
        seen, labels = Dataset.of(played), world.labels
        after = seen.next_states
        rows = ContinuousFeatures(world, Network()).rows(
            seen.states, seen.actions, after, seen.ends
        )
        self._step = 1 / float(np.sum(world.discount ** np.arange(length)))
        count, width = after.shape[1], rows.shape[1]
        self._names = labels.states or tuple(f"observation {i}" for i in range(count))
        ends = [count, width - 1 - count, width - 1]
        columns = np.arange(3 * width).reshape(3, width)
        self._before, self._action, self._after, self._ending = np.split(columns, ends, axis=1)

        # Many rewards are about the distance from 0, if that can be reached.
        near = (after.min(axis=0) <= 0) & (after.max(axis=0) >= 0)
        origin = np.zeros(width)
        origin[self._before[0]] = origin[self._after[0]] = ~near * after.mean(axis=0)
        shapes = Network(), Network().apply("square"), Network().apply("abs")
        shaped = Network().scale(origin).beside(*shapes)
        rows = rows[:: 1 + len(rows) // ENOUGH]
        self._seen = shaped(rows)
        self._kinds: list[Kind] = []
        discrete = seen.actions.ndim == 1
        terms = [
            *self._plain(discrete),
            *self._products(discrete),
            *self._events(),
            *self._flexible(),
        ]
        network = shaped.beside(*terms)
        if own:
            mine = Network().function(own, ends)
            values = mine(rows)
            if values.ndim != 2 or values.dtype.kind not in "biuf" or not np.isfinite(values).all():
                raise InputError(
                    "features must return a list of finite numbers for every step, such as "
                    f"[following[0], abs(action[0])], but its first result is {values[0]!r}."
                )
            values = values.astype(float)
            names = [f"feature {i}" for i in range(values.shape[1])]
            self._kinds.append(Kind("features", names, self._step, 0.999, 1))
            mine = mine.scale(values.mean(axis=0), 1 / deviation(values))
            network = Network().beside(network, mine)
        self._bends = Bends(np.zeros((1, 0)) if seen.outcomes is None else seen.outcomes)
        self._earlier = world.earlier_comparisons()
        self.features = self._bends.added_to(ContinuousFeatures(world, network))
        bent = [labels.outcomes[k] for k in self._bends.owners[:, 0]]
        self._told = np.array([*(n for k in self._kinds for n in k.names), *labels.outcomes, *bent])

    def families(self, clips: Sequence[Trajectory]) -> list[Family]:
        """The prior. Outcomes, scaled by some `clips`, and a user's features come first."""
        everything, families, at = sparse.eye_array(self.features.size, format="csc"), [], 0
        given = self._kinds[-1].name == "features"
        for name, names, size, presence, outliers, signs in self._kinds:
            effects = csr_array(size * everything[:, at : at + len(names)])
            spare = given and name not in ("features", "time", "ending")
            families.append(Family(name, effects, presence, outliers, signs, reserve=spare))
            at += len(names)
        totals = np.array([self.features.mean([clip]) for clip in clips])
        totals = totals[:, self.features.blocks["outcomes"]]
        return with_outcomes(self.features, self._bends, totals, self._earlier, families)

    def parts(self, weights: Floats, steps: Floats) -> dict[str, float]:
        """Each name's share of how the reward varies over some `steps` (N, size).

        It is negative if the reward falls there as the thing, which is its first term, rises. The
        action and two things together have no direction, and so no sign.
        """
        names, first, which = np.unique(self._told, return_index=True, return_inverse=True)
        steps = steps - steps.mean(axis=0)
        earned = (steps * weights) @ np.eye(len(names))[which]
        shares = earned.var(axis=0) / (earned.var(axis=0).sum() or 1)
        directed = [name != "the action" and not name.endswith(" together") for name in names]
        signed = np.where(directed & ((earned * steps[:, first]).sum(axis=0) < 0), -shares, shares)
        ranked = np.argsort(-shares, kind="stable")
        return {str(names[i]): float(signed[i]) for i in ranked if shares[i] >= SLIGHT}

    def _standard(self, network: Network) -> Network:
        values = network(self._seen)
        return network.scale(values.mean(axis=0), 1 / deviation(values))

    def _picks(self, columns: Any) -> Floats:
        """The weights with which `affine` picks these columns."""
        return np.equal.outer(np.arange(self._seen.shape[1]), np.ravel(columns)).astype(float)

    def _plain(self, discrete: bool) -> list[Network]:
        """What is paid at every step: for the action, and for a slope, bowl or valley in a part."""
        names, step, kinds = self._names, self._step, self._kinds
        kinds.append(Kind("action", ["the action"] * self._action.shape[1], step / 2, 0.3, 0.3))
        kinds += [Kind("levels", names, step, presence, 0.7) for presence in (0.3, 0.3, 0.2)]
        terms = [Network().columns([*self._action[0], *self._after.ravel()])]
        if 1 < len(names) <= MOST_FOR_GAPS:
            pairs = [*itertools.combinations(range(len(names)), 2)]
            between = [f"the gap between {names[i]} and {names[j]}" for i, j in pairs]
            kinds.append(Kind("gaps", between, step, 0.02, 0.2))
            first, second = map(self._picks, self._after[0, np.transpose(pairs)])
            terms.append(Network().affine(first - second).apply("square"))
        terms = [self._standard(Network().beside(*terms))]
        if not discrete:  # not centred, since to rest for ever should earn nothing by it
            kinds.append(Kind("effort", ["the size of the action"], step, 0.6))
            total = self._picks(self._action[1]).sum(axis=1, keepdims=True)
            terms.append(Network().affine(total / deviation(self._seen @ total)))
        return terms

    def _products(self, discrete: bool) -> list[Network]:
        """A sweet spot, and how the worth of an action or a part depends on another part."""
        names, step, terms = self._names, self._step, []
        before, action, after = (
            self._standard(Network().columns(part[0]))
            for part in (self._before, self._action, self._after)
        )
        settings = ["the action"] * self._action.shape[1]
        for z, called in [(after, names), *([] if discrete else [(action, settings)])]:
            if len(called) <= MOST_FOR_BENDS:
                signs = np.repeat([0, -1], len(called))
                self._kinds.append(Kind("sweet spots", [*called] * 2, 2 * step, 0.1, 0, signs))
                terms.append(self._standard(z.beside(Network(), Network().apply("square"))))
        parts = range(len(names))
        for pairs, first, second, others, presence in (
            ([*itertools.product(parts, range(len(settings)))], before, action, settings, 0.1),
            ([*itertools.combinations(parts, 2)], after, after, names, 0.05),
        ):
            if 0 < len(pairs) <= MOST_PRODUCTS:
                together = [f"{names[i]} and {others[j]} together" for i, j in pairs]
                self._kinds.append(Kind("products", together, step, presence, 2 * presence))
                i, j = np.transpose(pairs)
                terms.append(self._standard(Network().times(first.columns(i), second.columns(j))))
        return terms

    def _events(self) -> list[Network]:
        """Time, the ending and the state in which it comes, and progress along a part."""
        names, kinds, ending = self._names, self._kinds, self._ending[0]
        kinds.append(Kind("time", ["time"], 2 * self._step, 0.7))
        kinds.append(Kind("ending", ["the ending"], ENDING, 0.7))
        terms = [Network().affine(self._picks(ending) * [0, 1], [1, 0])]
        if len(names) <= MOST_FOR_CHANGES:
            kinds += [Kind("endings", [f"{n} at the ending" for n in names], 1, 0.1, 0.2)] * 2
            last = self._standard(Network().columns(self._before[::2].ravel()))
            terms.append(Network().times(Network().columns(ending), last))
            kinds += [Kind("changes", [f"the change in {n}" for n in names], 0.7, 0.1, 0.2)] * 3
            change = self._picks(self._after) - self._picks(self._before)
            terms.append(Network().affine(change / deviation(self._seen[:, self._after.ravel()])))
        return terms

    def _flexible(self) -> list[Network]:
        """Gaussian bumps along each part and over each pair, each less its usual height."""
        count, names = len(self._names), self._names
        low, high = np.quantile(self._seen[:, self._after[0]], [0.005, 0.995], axis=0)
        varied = np.flatnonzero(high > low).tolist()
        if not varied or count > MOST_FOR_BENDS:
            return []
        grids = [([i], KNOTS) for i in varied]
        along = [names[i] for i in varied for _ in range(KNOTS)]
        self._kinds.append(Kind("bends", along, self._step * PLACE / 2, 0.05, 0.3))
        pairs = [*itertools.combinations(varied, 2)] if count in GRIDS else []
        for i, j in pairs:
            grids.append(([i, j], GRIDS[count]))
            over = [f"{names[i]} and {names[j]} together"] * GRIDS[count] ** 2
            odds = 0.3 / len(pairs), 1 / len(pairs)
            self._kinds.append(Kind("patches", over, self._step * PLACE, *odds))

        # The logarithm of a bump is linear in the parts and their squares.
        weights, biases = [], []
        for parts, knots in grids:
            axes = np.linspace(low[parts], high[parts], knots).T
            centres = np.array([*itertools.product(*axes)])
            sharpness = 0.5 / (WIDTH * (axes[:, 1] - axes[:, 0])) ** 2
            slopes = np.hstack(
                [2 * sharpness * centres, np.broadcast_to(-sharpness, centres.shape)]
            )
            weights.append(self._picks(self._after[:2, parts]) @ slopes.T)
            biases.append(-(centres**2) @ sharpness)
        bumps = Network().affine(np.hstack(weights), np.hstack(biases)).apply("exp")
        return [bumps.scale(bumps(self._seen).mean(axis=0))]
