"""How time and memory grow with the states, actions, horizon and episodes.

Each run has a process of its own, so that its peak memory is its own.
"""

import concurrent.futures
import multiprocessing
import resource

import numpy as np

import prefrl

MODEL_FREE = ("q-learning", "bsad", "bsad-lean")
PLANNING = ("rlsvi", "ucbvi", "psrl")
PADDED = "padded"
# name, environment, horizon, episodes for a model-free learner, and for one that plans
CASES = [
    ("base: 1,000 states, 4 actions, H = 10", "random:1000", 10, 1_000_000, 300),
    ("10× states", "random:10000", 10, 1_000_000, 60),
    ("10× actions", "random:1000,actions=40", 10, 1_000_000, 60),
    ("10× horizon", "random:1000", 100, 100_000, 60),
    ("10× episodes", "random:1000", 10, 10_000_000, 3000),
    ("100,000 states", "random:100000", 10, 1_000_000, 20),
    ("The base among 100,000 states", PADDED, 10, 1_000_000, 20),
    ("Taxi, H = 30", "gym:Taxi-v4", 30, 300_000, 300),
    ("ICU-Sepsis, H = 50", "icu-sepsis", 50, 1_000_000, 30),
]


def padded() -> prefrl.MDP:
    """A hundred copies of the base, of which only one is reached: large, but within the caches."""
    base = prefrl.create("environment", "random:1000").build()
    assert isinstance(base, prefrl.MDP)
    assert base.rewards is not None
    state, action = np.divmod(
        np.repeat(np.arange(base.widths.size), base.widths.ravel()), base.actions
    )
    shifts = base.states * np.arange(100)[:, None]
    return prefrl.MDP.from_columns(
        (state + shifts).ravel(),
        np.tile(action, 100),
        (base.next_states + shifts).ravel(),
        np.tile(base.probabilities, 100),
        np.tile(base.rewards, 100),
        start=np.pad(base.start, (0, 99 * base.states)),
    )


def measure(learner: str, env: str, horizon: int, episodes: int) -> str:
    try:
        prefrl.compose(learner, env="random", episodes=100)  # compile, if need be
        problem = padded() if env == PADDED else env
        result = prefrl.compose(learner, env=problem, horizon=horizon, episodes=episodes)
    except prefrl.InputError:
        return "refused"
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    if learner in MODEL_FREE:
        return f"{1e9 * result.seconds / result.steps:.0f} ns, {megabytes:.0f} MB"
    milliseconds = float(f"{1e3 * result.seconds / result.episodes:.2g}")
    return f"{milliseconds:g} ms, {megabytes:.0f} MB"


def main() -> None:
    print(f"| Problem | {' | '.join(MODEL_FREE + PLANNING)} |\n{'| --- ' * 7}|")
    context = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for name, env, horizon, many, few in CASES:
            cells = [
                pool.submit(
                    measure, learner, env, horizon, many if learner in MODEL_FREE else few
                ).result()
                for learner in MODEL_FREE + PLANNING
            ]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
