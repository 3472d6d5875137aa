"""Times one peer's learner, in that peer's own environment, and prints its steps per second.

`speed.py` runs this file with the peer's name, and with the table as JSON on standard input.
"""

import importlib
import json
import sys
import time

import numpy as np

HORIZON = 20


def rlberry_ucbvi(rewards: list[list[float]], transitions: list[list[list[float]]]) -> float:
    env = importlib.import_module("rlberry.envs.finite_mdp").FiniteMDP(
        np.array(rewards), np.array(transitions)
    )
    agent = importlib.import_module("rlberry_scool.agents").UCBVIAgent(env, horizon=HORIZON)
    agent.set_writer(None)
    agent.fit(20)
    began = time.perf_counter()
    agent.fit(500)
    return 500 * HORIZON / (time.perf_counter() - began)


def statisticalrl(
    name: str, rewards: list[list[float]], transitions: list[list[list[float]]]
) -> float:
    """Its learners are for continuing problems. The environment here costs them almost nothing."""
    states, actions, steps = len(rewards), len(rewards[0]), 40_000
    if name == "psrl":
        module = importlib.import_module("statisticalrl_learners.MDPs_discrete.PSRL")
        agent = module.PSRL(states, actions, delta=0.05)
    else:
        module = importlib.import_module("statisticalrl_learners.Generic.Qlearning")
        agent = module.Qlearning(states, actions)
    rng = np.random.default_rng(0)
    draws = [[rng.choice(states, steps, p=row).tolist() for row in rows] for rows in transitions]
    agent.reset(state := 0)
    began = time.perf_counter()
    for step in range(steps):
        action = agent.play(state)
        arrival = draws[state][action][step]
        agent.update(state, action, rewards[state][action], arrival)
        state = arrival
    return steps / (time.perf_counter() - began)


if __name__ == "__main__":
    peer, learner = sys.argv[1:]
    table = json.load(sys.stdin)
    print(rlberry_ucbvi(*table) if peer == "rlberry" else statisticalrl(learner, *table))
