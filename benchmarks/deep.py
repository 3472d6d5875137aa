"""The speed of `dqn` and `td3` beside Stable-Baselines3's, with the same networks and updates.

    python -m benchmarks.deep

Both have two hidden layers of 64, the same batch, and one update for each step, on one thread.
A figure is CPU time for each step, environment included, after a first run that compiles.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.noise import NormalActionNoise

import prefrl

OURS, THEIRS = 20_000, 3000  # steps, enough for a few seconds each
SAME: dict[str, Any] = {"policy_kwargs": {"net_arch": [64, 64]}, "train_freq": 1, "device": "cpu"}


def per_step(run: Callable[[int], object], steps: int) -> float:
    """Microseconds. The difference of two runs leaves out set-up, warm-up and evaluation."""
    seconds = []
    for count in 1200, 5000 * steps // OURS, 5000 * steps // OURS + steps:
        began = time.process_time()
        run(count)
        seconds.append(time.process_time() - began)
    return (seconds[2] - seconds[1]) / steps * 1e6


def compare(name: str, env: str, peer: Any, **settings: Any) -> None:
    ours = per_step(lambda steps: prefrl.compose(name, env=f"gym:{env}", steps=steps), OURS)
    theirs = per_step(lambda steps: peer("MlpPolicy", env, **SAME, **settings).learn(steps), THEIRS)
    print(f"{name} on {env}: {ours:.0f} µs a step against {theirs:.0f}, {theirs / ours:.1f} times")


if __name__ == "__main__":
    torch.set_num_threads(1)
    compare("dqn", "MountainCar-v0", sb3.DQN, batch_size=64)
    noise = NormalActionNoise(np.zeros(1), np.full(1, 0.1))
    compare("td3", "Pendulum-v1", sb3.TD3, batch_size=128, action_noise=noise)
