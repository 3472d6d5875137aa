"""How good a policy `active` finds on continuous problems, with one set of defaults.

    python -m benchmarks.continuous [--seeds N] [--first SEED] [--steps CAP] [--learner SPEC]
                                    [--answers N] [WORD ...]

Words pick the rows whose names contain them, and without any the slow rows are left out. A figure
is the true return. For a problem made here it is the share of the way from a naive policy to a
good one, both written out below or in `benchmarks.simulators`.
"""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import click
import numpy as np
from gymnasium.spaces import Box
from numpy.random import Generator

import prefrl
from benchmarks.simulators import OPERATIONS, Operation, mean_return
from prefrl import Floats, Labels
from prefrl_envs import from_gymnasium

JUDGED = range(400)  # the seeds of the episodes that score a policy on an operation
Reply = tuple[Floats, float, bool]


class Marsh:
    """Cross a field to a gate. A step in the marsh between them costs more than any distance."""

    observation_space, action_space = Box(-1, 1, (2,)), Box(-1, 1, (2,))
    horizon, labels = 60, Labels(states=("east", "north"))
    gate, centre, radius = np.array([0.8, 0.1]), np.array([-0.05, 0.05]), 0.4

    def reset(self, rng: Generator) -> Floats:
        return np.array([-0.85, rng.uniform(-0.3, 0.3)])

    def step(self, state: Floats, action: Floats, rng: Generator) -> Reply:
        place = np.clip(state + 0.08 * action, -1, 1)
        wet = math.dist(place, self.centre) < self.radius
        return place, -math.dist(place, self.gate) - 4 * wet, False

    def naive(self, state: Floats) -> Floats:
        return np.asarray((self.gate - state) / 0.08)

    def good(self, state: Floats) -> Floats:
        side = self.centre[1] + math.copysign(self.radius + 0.05, state[1] - self.centre[1])
        return np.array([1, (side - state[1]) / 0.08]) if state[0] < 0.2 else self.naive(state)


class Beacon:
    """Bring a sliding puck to rest at a beacon that is away from the origin."""

    observation_space, action_space = Box(-2, 2, (4,)), Box(-1, 1, (2,))
    horizon, labels = 100, Labels(states=("east", "north", "speed east", "speed north"))
    beacon = np.array([0.9, -0.6])

    def reset(self, rng: Generator) -> Floats:
        return np.append(rng.uniform(-1.5, 1.5, 2), [0, 0])

    def step(self, state: Floats, action: Floats, rng: Generator) -> Reply:
        speed = 0.95 * state[2:] + 0.1 * action
        place = np.clip(state[:2] + 0.1 * speed, -2, 2)
        reward = -math.dist(place, self.beacon) - 0.02 * float(action @ action)
        return np.append(place, speed * (np.abs(place) < 2)), reward, False

    def naive(self, state: Floats) -> Floats:
        return -4 * state[:2] - 2.5 * state[2:]

    def good(self, state: Floats) -> Floats:
        return np.asarray(self.naive(state) + 4 * self.beacon)


class Whirl:
    """Gymnasium's pendulum, for someone who wants it to circle clockwise at 5 radians a second."""

    observation_space, action_space = Box(-8, 8, (3,)), Box(-2, 2, (1,))
    horizon, labels = 200, Labels(states=("height", "sideways", "spin"))

    def reset(self, rng: Generator) -> Floats:
        angle = rng.uniform(-math.pi, math.pi)
        return np.array([math.cos(angle), math.sin(angle), rng.uniform(-1, 1)])

    def step(self, state: Floats, action: Floats, rng: Generator) -> Reply:
        spin = min(max(state[2] + 0.75 * state[1] + 0.15 * action[0], -8), 8)
        angle = math.atan2(state[1], state[0]) + 0.05 * spin
        return np.array([math.cos(angle), math.sin(angle), spin]), -abs(spin + 5), False

    def naive(self, state: Floats) -> Floats:
        return np.array([-2.0])

    def good(self, state: Floats) -> Floats:
        """Pump in energy, too little to pass the top the wrong way, then track a spin of -5."""
        energy = state[2] ** 2 / 2 + 15 * state[0]
        if state[2] < 0 and energy > 16:
            return np.array([-4 * (state[2] + 5) + (energy - 19) / 2])
        wanted = 25 if state[2] < 0 else 13
        return np.array([math.copysign(1, state[2]) * (wanted - energy)])


def worth(problem: Any, policy: Callable[[Floats, int], Any], episodes: int = 50) -> float:
    """A policy's mean return on a problem made here, from starts that are the same for all."""
    rng, total, moves = np.random.default_rng(0), 0.0, problem.action_space
    for _ in range(episodes):
        state = problem.reset(rng)
        for step in range(problem.horizon):
            action = np.clip(policy(state, step), moves.low, moves.high)
            state, reward, _ = problem.step(state, action, rng)
            total += reward
    return total / episodes


class Row(NamedTuple):
    """A line of the table."""

    env: Any
    answers: int
    oracle: str = "zero-one"
    slow: bool = False


ROWS = {
    "Pendulum": Row("gym:Pendulum-v1", 30),
    "mistakes": Row("gym:Pendulum-v1", 50, "zero-one:mistake=0.1"),
    "MountainCar-v0": Row("gym:MountainCar-v0", 30),
    "MountainCarContinuous": Row("gym:MountainCarContinuous-v0", 30),
    "Acrobot": Row("gym:Acrobot-v1", 30),
    "CartPole": Row("gym:CartPole-v1", 30),
    "marsh": Row(Marsh(), 50),
    "beacon": Row(Beacon(), 50),
    "whirl": Row(Whirl(), 50),
    **{kind.__name__.lower(): Row(kind(), 25, slow=True) for kind in OPERATIONS},
    "Swimmer": Row("gym:Swimmer-v5", 30, slow=True),
    "HalfCheetah": Row("gym:HalfCheetah-v5", 50, slow=True),
    "Hopper": Row("gym:Hopper-v5", 50, slow=True),
    "LunarLander": Row("gym:LunarLander-v3", 100, slow=True),
}


def measure(row: Row, learner: str, seed: int, cap: int | None) -> tuple[float, int, float, str]:
    """One run's figure, steps, seconds of CPU with the evaluation included, and planner."""
    began, env, horizon = time.process_time(), row.env, None
    if isinstance(env, Operation):
        signed = [f"{name}:{'+' if weight > 0 else '-'}" for name, weight in env.taste.items()]
        horizon = env.horizon
        env = from_gymnasium(env, signed)
    caps: dict[str, Any] = {"horizon": horizon, "queries": row.answers, "steps": cap}
    result = prefrl.compose(learner, row.oracle, env, seed=seed, **caps)
    seconds, value = time.process_time() - began, result.value
    assert value is not None
    if isinstance(row.env, Operation):
        kind: Any = type(row.env)
        naive, good = (mean_return(kind, rule, JUDGED) for rule in (kind.naive, kind.rule))
        value = (mean_return(kind, result.policy, JUDGED, timed=True) - naive) / (good - naive)
    elif not isinstance(row.env, str):
        naive = worth(env, lambda state, _: env.naive(state))
        good = worth(env, lambda state, _: env.good(state))
        value = (worth(env, result.policy) - naive) / (good - naive)
    return value, result.steps, seconds, str(result.planner).partition(":")[0]


@click.command(help=__doc__)
@click.option("--seeds", default=5)
@click.option("--first", default=100)
@click.option("--steps", "cap", type=int)
@click.option("--learner", default="active")
@click.option("--answers", type=int)
@click.argument("words", nargs=-1)
def main(
    seeds: int, first: int, cap: int | None, learner: str, answers: int | None, words: Any
) -> None:
    print(f"{'':22}{'answers':>8}{'mean':>10}{'worst':>10}{'most steps':>12}{'CPU s':>7}  each")
    for name, row in ROWS.items():
        if any(word in name for word in words) if words else not row.slow:
            row = row._replace(answers=answers or row.answers)
            runs = [measure(row, learner, seed, cap) for seed in range(first, first + seeds)]
            values, steps, seconds = np.transpose([run[:3] for run in runs])
            print(
                f"{name:22}{row.answers:8}{values.mean():10.2f}{values.min():10.2f}"
                f"{steps.max():12,.0f}{seconds.mean():7.1f} ",
                *(f"{value:.4g} ({planner})" for value, _, _, planner in runs),
                flush=True,
            )


if __name__ == "__main__":
    main()
