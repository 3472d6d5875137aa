"""What every environment must do."""

from collections import Counter, defaultdict
from typing import Any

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


def _walk(simulator: Any, steps: int) -> list[tuple[int, Any, Any, Any, float, bool]]:
    """Random play. Each step's number, state, action, arrival and reward, and if it is over."""
    finite = isinstance(simulator, Simulator)
    box: Any = BlackBox(simulator) if finite else ContinuousBox(simulator)
    noise, choices = np.random.default_rng(0), np.random.default_rng(1)
    walked: list[Any] = []

    def random_action(state: Any) -> Any:
        if finite:
            return int(choices.choice(np.flatnonzero(box.allowed[state])))
        if box.choices:
            return box.action(choices.integers(box.choices))
        return box.action(choices.uniform(simulator.action_space.low, simulator.action_space.high))

    while len(walked) < steps:
        state = box.reset(noise)
        for step in range(box.horizon or 50):
            action = random_action(state)
            arrival, paid, over, cut, _ = box.step(state, action, noise)
            walked.append((step, state, action, arrival, paid, over))
            state = arrival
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
    first, _, again = (
        [(np.ravel(arrival).tolist(), paid, over) for *_, arrival, paid, over in walked]
        for walked in (_walk(simulator, 500), _walk(simulator, 37), _walk(simulator, 500))
    )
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
    for *_, paid, _over in _walk(simulator, 2000):
        require(low <= paid <= high, f"it paid {paid}, outside its reward_range ({low}, {high}).")
    return None


def table_agrees_with_steps(environment: Environment) -> str | None:
    simulator = environment.build()
    if not isinstance(simulator, Simulator) or not hasattr(simulator, "table"):
        return "it has only one of the two"
    mdp: MDP = simulator.table()
    walked = _walk(simulator, STEPS)
    starts = Counter[object](state for step, state, *_ in walked if step == 0)
    _require_likely("the start", starts, dict(enumerate(mdp.start.tolist())))
    seen: dict[tuple[int, int, int], Counter[object]] = defaultdict(Counter)
    for step, state, action, arrival, paid, over in walked:
        seen[mdp.layer(step), state, action][arrival, round(paid, 9), over] += 1
    for (layer, state, action), counts in seen.items():
        chances: dict[object, float] = defaultdict(float)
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
