"""A continuous problem as a table of prototype states, made from the steps that were played.

    prototypes   observations, spread over all that was seen and denser where much was seen
    moves        a linear fit near each prototype, followed until it has gone about one spacing
    arrivals     shares of the prototypes around where a move lands, whose mean is that point

Shares with the right mean keep the table's drift that of the problem, however small its steps
(Kushner's Markov chain approximation). P counts prototypes and A actions, and a move is one of
the A × P pairs, action by action. Distances are in standard deviations of the observations.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from scipy.special import softmax

from prefrl.base.arrays import Floats, Ints
from prefrl.data.dataset import Dataset
from prefrl.models.network import Network
from prefrl.planners.exploration import Actions

CROWD = 6  # observations looked at for each prototype that is chosen
EVENNESS = 6  # one is chosen with odds of its distance from the rest, to this power
SUPPORT = 4  # steps in a local fit, for each of its coefficients
RIDGE = 0.01  # draws a local fit towards the global one where its steps say nothing
LONGEST_MOVE = 8  # steps, beyond which a linear fit drifts
SLACK = 0.01  # keeps the shares finite where a move lands outside all prototypes
NEIGHBOURS = 4  # prototypes that vote on the action in a state
SWEEPS = 2  # value iteration looks this many times 1 / (1 - discount) steps ahead


PROBES = 200  # steps that are held out, to see how well local fits foresee them


class Steps(NamedTuple):
    """N typical transitions, for which `ends` is a chance."""

    before: Floats
    actions: NDArray[Any]
    after: Floats
    ends: Floats
    outcomes: Floats


class PrototypeMDP:
    """A move is `spans` times its typical step in `steps`. `room` is its prototype's spacing."""

    def __init__(self, seen: Dataset, actions: Actions, size: int, rng: Generator) -> None:
        self._actions, self._unit = actions, deviation(seen.states)
        before, after = seen.states / self._unit, seen.next_states / self._unit
        self._points = points = spread_out(before, size, rng)
        count, width = points.shape
        endings = seen.ends
        facts = np.zeros((len(before), 0)) if seen.outcomes is None else seen.outcomes
        places = KDTree(np.vstack([points, spread_out(after[endings], 1 + size // 8, rng)]))
        room = nearest(places, points, width + 1)[0][:, -1]

        targets = np.hstack([after - before, facts])
        codes, menu = actions.code(seen.actions), actions.code(actions.menu)
        levels, slopes = local_fits(before, codes, targets, points, menu)
        ways, spans = follow(levels[..., :width], slopes[..., :width], room)
        landings = np.clip(points + ways, after.min(axis=0), after.max(axis=0)).reshape(-1, width)
        shares = interpolate(places, landings)

        self.spans, self.room = np.tile(spans, len(menu)), np.tile(room, len(menu))
        self._onward = shares[:, :count].astype(np.float32)
        origins = np.tile(points, (len(menu), 1))
        middle, stride = (origins + landings) / 2, (landings - origins) / self.spans[:, None]
        outcomes = levels[..., width:].reshape(len(landings), -1)
        self.steps = Steps(
            (middle - stride / 2) * self._unit,
            np.repeat(actions.menu, count, axis=0),
            (middle + stride / 2) * self._unit,
            shares[:, count:].sum(axis=1) / self.spans,
            np.clip(outcomes, facts.min(axis=0), facts.max(axis=0)),
        )

    def solve(self, rewards: Floats, discount: float) -> Network:
        """The best policy, by value iteration, given the reward of each of `steps`."""
        fading = (discount**self.spans).astype(np.float32)
        earned = (rewards * (1 - fading) / (1 - discount)).astype(np.float32)
        values = np.zeros(len(self._points), np.float32)
        for _ in range(1 + int(SWEEPS / (1 - discount) / np.median(self.spans))):
            q = (earned + fading * (self._onward @ values)).reshape(-1, len(values))
            values = q.max(axis=0)
        voters = min(NEIGHBOURS, len(values))
        votes = Network().scale(0, 1 / self._unit).nearest(self._points, (q - values).T, voters)
        return self._actions.best(votes)


def deviation(rows: Floats) -> Floats:
    """Each column's standard deviation, or 1 if it is constant but for rounding."""
    found = rows.std(axis=0)
    return np.where(found > 1e-9 * np.abs(rows).max(axis=0), found, 1.0)


def unforeseen(seen: Dataset, actions: Actions) -> float:
    """How far local fits miss a step, in deviations of a step, in the observation's worst part."""
    states, codes = seen.states / deviation(seen.states), actions.code(seen.actions)
    changes = (seen.next_states - seen.states) / deviation(seen.next_states - seen.states)
    held = np.arange(len(states)) % max(len(states) // PROBES, 4) == 1
    if not held.any():
        return 0.0
    levels, _ = local_fits(states[~held], codes[~held], changes[~held], states[held], codes[held])
    return float(np.median(np.abs(levels.diagonal().T - changes[held]), axis=0).max())


def nearest(tree: Any, rows: Floats, count: int) -> tuple[Floats, Ints]:
    """(N, count) twice: each row's distances from its nearest points, and their numbers."""
    distances, numbers = tree.query(rows, range(1, min(count, tree.n) + 1))
    return distances, numbers


def spread_out(rows: Floats, count: int, rng: Generator) -> Floats:
    """Up to `count` distinct rows, in batches that favour those far from all chosen so far."""
    rows = rows[rng.permutation(len(rows))[: CROWD * count]]
    rows = rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])]
    chosen, gaps = np.zeros(0, dtype=int), np.full(len(rows), 1e3)
    while left := min(count - len(chosen), np.count_nonzero(gaps > 1e-6)):
        odds = gaps**EVENNESS / rng.standard_exponential(len(rows))
        fresh = np.argsort(-odds, kind="stable")[: min(1 + len(chosen) // 2, left)]
        closest = KDTree(rows[fresh]).query(rows, distance_upper_bound=gaps.max())[0]
        chosen, gaps = np.append(chosen, fresh), np.minimum(gaps, closest)
    return rows[chosen]


def local_fits(
    states: Floats, codes: Floats, targets: Floats, points: Floats, menu: Floats
) -> tuple[Floats, Floats]:
    """Regress `targets` (N, T) on the states and the actions' `codes`, near each of the `points`.

    Returns their levels (A, P, T) under each action of the `menu`, and their slopes (P, d, T).
    """
    width, usual = states.shape[1], codes.mean(axis=0)
    design = np.column_stack([np.ones(len(states)), states, codes - usual])
    overall = np.linalg.lstsq(design, targets, rcond=1e-6)[0]
    distances, near = nearest(KDTree(states), points, SUPPORT * design.shape[1])
    radius = distances[:, -1:, None] + 1e-6
    local = design[near]
    local[..., 1 : 1 + width] = (states[near] - points[:, None]) / radius
    weighed = (local * np.exp(-2 * (distances[..., None] / radius) ** 2)).transpose(0, 2, 1)
    ridge = np.diag([0.0] + [RIDGE] * (design.shape[1] - 1))
    fits = np.linalg.solve(weighed @ local + ridge, weighed @ (targets - design @ overall)[near])
    fits[:, 1 : 1 + width] /= radius
    fits += overall
    level = fits[:, 0] + points @ overall[1 : 1 + width]
    pushes = ((menu - usual) @ fits[:, 1 + width :]).transpose(1, 0, 2)
    return level + pushes, fits[:, 1 : 1 + width]


def follow(changes: Floats, slopes: Floats, room: Floats) -> tuple[Floats, Floats]:
    """Hold each action until one has left the prototype's `room`: the ways (A, P, d) and steps."""
    ways, spans = changes.copy(), np.ones(len(room))
    for _ in range(LONGEST_MOVE - 1):
        near = np.linalg.norm(ways, axis=2).max(axis=0) < room
        ways[:, near] += changes[:, near] + np.einsum("apd,pde->ape", ways[:, near], slopes[near])
        spans += near
    return ways, spans


def interpolate(places: Any, landings: Floats) -> csr_array:
    """(N, places): shares of nearby places, whose mean is each landing as nearly as can be.

    Inverse-square weights are tilted by exp(λ · offset), and three Newton steps find λ.
    """
    width = landings.shape[1]
    distances, near = nearest(places, landings, 2 * width + 2)
    distances += 1e-9
    offsets = (places.data[near] - landings[:, None]) / distances[:, -1:, None]
    closeness, tilt = -2 * np.log(distances), np.zeros((len(landings), width, 1))
    shares = softmax(closeness, axis=1)
    for _ in range(3):
        miss = shares[:, None] @ offsets
        centred = offsets - miss
        curvature = (centred * shares[..., None]).transpose(0, 2, 1) @ centred
        slope = miss.transpose(0, 2, 1) + SLACK * tilt
        tilt -= np.linalg.solve(curvature + 3 * SLACK * np.eye(width), slope)  # damped
        shares = softmax(closeness + (offsets @ tilt)[..., 0], axis=1)
    starts = np.arange(0, shares.size + 1, near.shape[1])
    return csr_array((shares.ravel(), near.ravel(), starts), (len(landings), places.n))
