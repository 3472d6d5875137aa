"""The figures on the page of linear-rlsvi: deep exploration with few features, and control."""

import statistics
import time
from typing import Any

import click
import numpy as np

import prefrl
from prefrl import MDP, Floats
from prefrl.tabular.planning import optimal_q
from prefrl_rlsvi import LinearRLSVI

FIRST_SEED = 100  # the defaults were chosen on seeds below this
CONTROL = ("MountainCar-v0", "CartPole-v1", "Pendulum-v1", "Acrobot-v1")
# The sea has no randomness and its values are below 1, so: √β = 0.01, and a prior of Normal(0, 1).
SETTINGS: dict[str, dict[str, Any]] = {
    "suited": {"noise": 0.01, "ridge": 1e-4, "optimistic": False},
    "suited, without noise": {"noise": 1e-9, "ridge": 1e-4, "optimistic": False},
    "defaults": {},
}


def coherent_features(mdp: MDP, size: int, seed: int) -> Floats:
    """(H, S, A, size): for each step, a random basis of a random span that holds Q* and 1."""
    assert mdp.horizon is not None
    rng, q = np.random.default_rng(seed), optimal_q(mdp, mdp.horizon, 1.0)
    columns = rng.standard_normal((len(q), q[0].size, size))
    columns[..., 0], columns[..., 1] = 1, q.reshape(len(q), -1)
    turn = np.linalg.qr(rng.standard_normal((len(q), size, size))).Q
    basis = np.linalg.qr(columns).Q @ turn * np.sqrt(q[0].size / size)  # rows of length near 1
    return np.asarray(basis.reshape(*q.shape, size))


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--seeds", default=5)
@click.option("--episodes", default=600)
def sea(seeds: int, episodes: int) -> None:
    """DeepSea with ten features a step, against the same without noise and against a table."""
    for size in 10, 30, 50:
        mdp = prefrl.create("environment", f"deepsea:size={size}").build()
        assert isinstance(mdp, MDP)
        for name in (*SETTINGS, "rlsvi"):
            runs = []
            for seed in range(FIRST_SEED, FIRST_SEED + seeds):
                features = coherent_features(mdp, 10, seed)
                learner = LinearRLSVI(features, **SETTINGS[name]) if name in SETTINGS else name
                runs.append(prefrl.compose(learner, env=mdp, episodes=episodes, seed=seed))
            regrets = [run.regret for run in runs if run.regret is not None]
            solved = sum(run.value is not None and run.value > 0.9 for run in runs)
            print(
                f"size {size}, {name:24}regret {statistics.mean(regrets):4.0f}, worst "
                f"{max(regrets):4.0f}; recommends the prize in {solved} of {seeds}",
                flush=True,
            )


@main.command()
@click.argument("names", nargs=-1)
@click.option("--seeds", default=10)
@click.option("--steps", default=10_000)
def control(names: tuple[str, ...], seeds: int, steps: int) -> None:
    """Gymnasium's classic control from numbers, with the defaults."""
    for name in names or CONTROL:
        began, values = time.process_time(), []
        for seed in range(FIRST_SEED, FIRST_SEED + seeds):
            run = prefrl.compose("linear-rlsvi", env=f"gym:{name}", steps=steps, seed=seed)
            assert run.value is not None
            values.append(run.value)
        print(
            f"{name:16}return {statistics.mean(values):5.0f}, worst {min(values):5.0f}; "
            f"{(time.process_time() - began) / seeds:.1f} s a run, with its evaluation",
            flush=True,
        )


if __name__ == "__main__":
    main()
