"""Problems with named outcomes and attributes, and tastes for them.

    problem = PROBLEMS["workshop"]()
    rated = problem.weighed(taste(problem, seed))

Each problem takes a `strain`, which changes its dynamics and leaves its names as they are.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from prefrl import MDP, Floats, Labels
from prefrl.tabular import planning

# For each thing that can happen: its chance, the next state (None ends the episode), its outcomes
Branches: TypeAlias = Iterator[tuple[float, tuple[int, ...] | None, tuple[float, ...]]]


def tabulate(
    sizes: Mapping[str, int],
    actions: Sequence[str],
    outcomes: Sequence[str],
    step: Callable[..., Branches],
    start: tuple[int, ...],
    horizon: int,
) -> MDP:
    """The table of `step(*attributes, action)`, with next states clipped to the `sizes`."""
    shape = tuple(sizes.values())
    states = list(np.ndindex(*shape))
    number, rows, facts = {state: index for index, state in enumerate(states)}, [], []
    for state, action in itertools.product(states, range(len(actions))):
        for chance, after, amounts in step(*state, action):
            inside = tuple(
                min(max(x, 0), n - 1) for x, n in zip(after or state, shape, strict=True)
            )
            rows.append((number[state], action, number[inside], chance, after is None))
            facts.append(amounts)
    columns: list[Any] = list(zip(*rows, strict=True))
    names = [" ".join(f"{k} {x}" for k, x in zip(sizes, state, strict=True)) for state in states]
    return MDP.from_columns(
        *columns[:4],
        ends=columns[4],
        start=number[start],
        horizon=horizon,
        labels=Labels(names, actions),
        outcomes=dict(zip(outcomes, np.array(facts, float).T, strict=True)),
        attributes=dict(zip(sizes, np.array(states).T, strict=True)),
    )


def chance_of(p: float) -> tuple[tuple[float, int], ...]:
    """The two ways that an event of probability `p` can go."""
    return (1 - min(p, 1), 0), (min(p, 1), 1)


def binomial(n: int, p: float) -> list[tuple[float, int]]:
    return [(math.comb(n, k) * p**k * (1 - p) ** (n - k), k) for k in range(n + 1)]


def workshop(strain: float = 0.0) -> MDP:
    """120 states, 4 outcomes. A machine wears while orders pile up."""

    def step(wear: int, backlog: int, day: int, action: int) -> Branches:
        effort = (1, 2, 0, 0)[action]
        for (p, orders), (q, broke), (r, worn) in itertools.product(
            binomial(3, (0.3, 0.45, 0.6)[day] + 0.25 * strain),
            chance_of(effort * (0.01 + 0.02 * (1 + strain) * wear**2)),
            chance_of(0.25 * effort),
        ):
            done = 0 if broke else (2, 3, 0, 2)[action]
            left = max(backlog + orders - done, 0)
            cost = (20, 45, 70, 110)[action] + 60 * broke
            after = 0 if action == 2 else wear + worn - broke, left, (day + 1) % 3
            yield p * q * r, after, (cost, max(left - 2, 0), broke, 3 * (action == 1))

    sizes, actions = {"wear": 5, "backlog": 8, "day": 3}, ("run", "overtime", "service", "buy in")
    return tabulate(
        sizes, actions, ("cost:-", "late:-", "failures:-", "hours:-"), step, (1, 2, 0), 15
    )


def reservoir(strain: float = 0.0) -> MDP:
    """100 states, 5 outcomes. Rain comes by season, and the farms want water in the dry ones."""

    def step(level: int, season: int, release: int) -> Branches:
        for p, rain in binomial(6, (0.7, 0.4, 0.12, 0.35)[(season + round(2 * strain)) % 4]):
            out = min(release, level + rain)
            left = level + rain - out
            river = out + max(left - 24, 0)
            flood, thirst = max(river - 3, 0) ** 2, max((0, 2, 4, 1)[season] - out, 0)
            facts = 10 * out * (0.4 + level / 24), flood, thirst, river < 2, left >= 16
            yield p, (left, (season + 1) % 4), facts

    outcomes = "power:+", "flooding:-", "shortage:-", "dry river:-", "boating:+"
    actions = [f"release {units}" for units in range(6)]
    return tabulate({"level": 25, "season": 4}, actions, outcomes, step, (14, 0), 16)


def courier(strain: float = 0.0) -> MDP:
    """144 states, 5 outcomes. A van crosses a town of toll roads, rough lanes and quiet streets."""
    kinds = np.random.default_rng(3).choice(4, (12, 12), p=[0.3, 0.25, 0.25, 0.2])
    kinds = kinds.T if strain else kinds

    def step(row: int, column: int, action: int) -> Branches:
        hurry = action // 2
        down = (action % 2 == 0 and row < 11) or column == 11
        after = row + down, column + (not down)
        kind = kinds[min(after[0], 11), after[1]]
        for (p, dent), (q, jam) in itertools.product(
            chance_of((0.02, 0.01, 0.2, 0.03)[kind] * (1 + hurry)), chance_of(0.4 * (kind == 0))
        ):
            minutes = (4, 2, 4, 3)[kind] * (1 - 0.35 * hurry) + 5 * jam
            fuel = (0.3, 0.4, 0.35, 0.2)[kind] * (1 + 0.5 * hurry)
            facts = minutes, 2.5 * (kind == 1), dent, (kind == 3) * (1 + hurry), fuel
            yield p * q, None if sum(after) >= 22 else after, facts

    outcomes = "minutes:-", "tolls:-", "dents:-", "complaints:-", "fuel:-"
    actions = "south", "east", "south, fast", "east, fast"
    return tabulate({"row": 12, "column": 12}, actions, outcomes, step, (0, 0), 22)


def battery(strain: float = 0.0) -> MDP:
    """648 states, 4 outcomes. A house with solar panels buys power whose price and source vary."""

    def step(charge: int, hour: int, cloud: int, action: int) -> Branches:
        sun = max(math.sin((hour - 6) * math.pi / 12), 0) * (3 - cloud)
        price = 0.12 + 0.25 * (17 - 10 * strain <= hour < 22 - 10 * strain) + 0.06 * (hour >= 7)
        carbon = 0.5 + 0.3 * math.cos(hour * math.pi / 12)
        moved = min(max(charge + action - 2, 0), 8) - charge
        for (p, extra), (q, drift) in itertools.product(chance_of(0.4), binomial(2, 0.5)):
            drawn = max(1 + (17 <= hour < 22) + extra - sun + moved * (1.1 if moved > 0 else 1), 0)
            facts = price * drawn, carbon * drawn, moved**2, charge + moved < 3
            yield p * q, (charge + moved, (hour + 1) % 24, cloud + drift - 1), facts

    actions = "drain 2", "drain 1", "hold", "store 1", "store 2"
    outcomes = "bill:-", "carbon:-", "wear:-", "no reserve:-"
    return tabulate({"charge": 9, "hour": 24, "cloud": 3}, actions, outcomes, step, (3, 0, 1), 24)


def clinic(strain: float = 0.0) -> MDP:
    """60 states, 3 outcomes. Open and close desks as the queue grows, or send people elsewhere."""

    def step(queue: int, desks: int, action: int) -> Branches:
        desks = min(max(desks + (0, 1, -1, 0)[action], 0), 3)
        for (p, come), (q, served) in itertools.product(
            binomial(4, 0.45 + 0.3 * strain), binomial(desks + 1, 0.7)
        ):
            left = max(queue + come * (action != 3) - served, 0)
            away = come * (action == 3) + max(left - 14, 0)
            yield p * q, (left, desks), (40 * (desks + 1) + 25 * (action == 1), min(left, 14), away)

    actions, outcomes = ("stay", "open", "close", "divert"), ("wages:-", "waiting:-", "sent away:-")
    return tabulate({"queue": 15, "desks": 4}, actions, outcomes, step, (3, 1), 20)


def orchard(strain: float = 0.0) -> MDP:
    """1,000 states, 8 outcomes. Each week allows one job."""

    def step(soil: int, pests: int, damp: int, action: int) -> Branches:
        _, water, feed, spray, weed, pick = (action == job for job in range(6))
        for (p, rain), (q, bred) in itertools.product(
            chance_of(0.35 - 0.3 * strain), chance_of(0.45 + 0.4 * strain)
        ):
            fruit = pick * (1 + soil) * (10 - pests) * (1 + min(damp, 5)) / 30
            after = soil + 3 * feed - pick, pests + bred - 5 * spray - 2 * weed
            facts = fruit, 30 * feed + 45 * spray + 10 * water, 8 * water, spray
            more = 6 * weed + 3 * pick + water, rain * max(soil - 4, 0), pests > 5, damp < 2
            yield p * q, (*after, damp + 2 * rain + 3 * water - 1), (*facts, *more)

    outcomes = [
        "fruit:+",
        "cost:-",
        "water:-",
        "poison:-",
        "labour:-",
        "runoff:-",
        "blight:-",
        "drought:-",
    ]
    actions = "rest", "water", "feed", "spray", "weed", "pick"
    return tabulate({"soil": 10, "pests": 10, "damp": 10}, actions, outcomes, step, (5, 3, 4), 16)


PROBLEMS: dict[str, Callable[..., MDP]] = {
    build.__name__: functools.cache(build)
    for build in (workshop, reservoir, courier, battery, clinic, orchard)
}


def best_value(mdp: MDP) -> float:
    assert mdp.horizon
    return float(mdp.start @ planning.best_values(planning.optimal_q(mdp, mdp.horizon)[0]))


@functools.cache
def ranges(mdp: MDP) -> Floats:
    """(K,): how far the policies that seek and shun each outcome lie apart in its total."""
    units = np.eye(len(mdp.labels.outcomes))
    return np.array([best_value(mdp.weighed(u)) + best_value(mdp.weighed(-u)) for u in units])


def taste(mdp: MDP, seed: int) -> Floats:
    """(K,): weights with the outcomes' signs. Weight × range is 1 for one outcome, 10 for another,
    and log-uniform between them for the rest."""
    rng, signs = np.random.default_rng(seed), np.array(mdp.labels.signs)
    powers = rng.permutation([0, 1, *rng.random(len(signs) - 2)])
    return np.asarray(signs * 10**powers / ranges(mdp))


def unsigned(mdp: MDP) -> MDP:
    """The same problem, without saying which way each outcome is better."""
    return attrs.evolve(mdp, labels=attrs.evolve(mdp.labels, signs=(0,) * len(mdp.labels.signs)))
