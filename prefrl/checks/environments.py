"""What every environment must do."""

import collections
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from prefrl.checks.fixtures import require
from prefrl.problems.blackbox import BlackBox
from prefrl.problems.building import build_environment
from prefrl.problems.continuous import ContinuousBox
from prefrl.protocols.parts import Environment, Simulator
from prefrl.tabular.table import MDP

STEPS = 20_000
SURPRISE = 25  # in nats: a count this unlikely, among thousands tested, is not chance


class Step(NamedTuple):
    step: int
    state: int
    action: int
    outcome: tuple[int, float, bool]


def _walk(simulator: Simulator, steps: int) -> list[Step]:
    box, noise, choices = BlackBox(simulator), np.random.default_rng(0), np.random.default_rng(1)
    walked: list[Step] = []
    while len(walked) < steps:
        state = box.reset(noise)
        for step in range(box.horizon or 50):
            action = int(choices.choice(np.flatnonzero(box.allowed[state])))
            arrival, paid, over, cut, _ = box.step(state, action, noise)
            walked.append(Step(step, state, action, (arrival, paid, over)))
            state = arrival
            if over or cut:
                break
    return walked


def _wander(simulator: Any, steps: int) -> list[Any]:
    """`_walk` in a continuous problem."""
    box, space = ContinuousBox(simulator), simulator.action_space
    noise, choices, walked = np.random.default_rng(0), np.random.default_rng(1), list[Any]()
    while len(walked) < steps:
        state = box.reset(noise)
        for _ in range(box.horizon or 50):
            move = (
                choices.integers(box.choices)
                if box.choices
                else choices.uniform(space.low, space.high)
            )
            state, paid, over, cut, _facts = box.step(state, box.action(move), noise)
            walked.append((state.tolist(), paid, over))
            if over or cut:
                break
    return walked


def builds_the_same_problem_twice(environment: Environment) -> None:
    first, second = (build_environment(environment).model for _ in range(2))
    same = (first.states, first.actions) == (second.states, second.actions)
    if isinstance(first, MDP) and isinstance(second, MDP):
        same = first.digest == second.digest
    require(same, "two calls of build() gave different problems. Give it a seed of its own.")


def same_seed_same_steps(environment: Environment) -> str | None:
    if isinstance(simulator := environment.build(), MDP):
        return "it is a table, which the world steps"
    walk = _walk if isinstance(simulator, Simulator) else _wander
    first, _, again = walk(simulator, 500), walk(simulator, 37), walk(simulator, 500)
    require(
        first == again,
        "the same generator and actions gave other steps. Draw only from the `rng` passed in.",
    )
    return None


def rewards_stay_in_range(environment: Environment) -> str | None:
    simulator = environment.build()
    if not isinstance(simulator, Simulator) or not getattr(simulator, "reward_range", None):
        return "it states no range"
    low, high = BlackBox(simulator).reward_range or (0.0, 0.0)
    for step in _walk(simulator, 2000):
        paid = step.outcome[1]
        require(low <= paid <= high, f"it paid {paid}, outside its reward_range ({low}, {high}).")
    return None


def table_agrees_with_steps(environment: Environment) -> str | None:
    simulator = environment.build()
    if not isinstance(simulator, Simulator) or not hasattr(simulator, "table"):
        return "it has only one of the two"
    mdp: MDP = simulator.table()
    walked = _walk(simulator, STEPS)
    starts = collections.Counter[object](step.state for step in walked if step.step == 0)
    _require_likely("the start", dict(starts), dict(enumerate(mdp.start.tolist())))
    seen: dict[tuple[int, int, int], dict[object, int]] = collections.defaultdict(dict)
    for step, state, action, (arrival, paid, over) in walked:
        counts, outcome = seen[mdp.layer(step), state, action], (arrival, round(paid, 9), over)
        counts[outcome] = counts.get(outcome, 0) + 1
    for (layer, state, action), counts in seen.items():
        chances: dict[object, float] = collections.defaultdict(float)
        row = mdp.row(state, action, layer)
        for entry in range(row.start, row.stop):
            paid = 0.0 if mdp.rewards is None else round(float(mdp.rewards[entry]), 9)
            outcome = int(mdp.next_states[entry]), paid, bool(mdp.ends[entry])
            chances[outcome] += mdp.probabilities[entry]
        _require_likely(f"state {state}, action {action} (next, reward, over)", counts, chances)
    return None


def _require_likely(place: str, counts: dict[object, int], chances: dict[object, float]) -> None:
    """By Chernoff's bound, a frequency strays this far with probability under exp(-SURPRISE)."""
    total = sum(counts.values())
    for outcome in counts.keys() | chances.keys():
        seen, stated = counts.get(outcome, 0) / total, min(chances.get(outcome, 0.0), 1.0)
        divergence = special.rel_entr(seen, stated) + special.rel_entr(1 - seen, 1 - stated)
        require(
            total * divergence < SURPRISE,
            f"at {place}, {outcome} came up in {seen:.1%} of {total} tries, but the table gives it "
            f"{stated:.1%}.",
        )


CHECKS = (
    builds_the_same_problem_twice,
    same_seed_same_steps,
    rewards_stay_in_range,
    table_agrees_with_steps,
)
