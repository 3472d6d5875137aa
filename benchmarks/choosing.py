"""What the learners that take preferences reach, and for how many queries, at their defaults."""

import tempfile
from pathlib import Path

import numpy as np

import prefrl
from prefrl import MDP, Experiment, Trajectory

# A learner with no stopping rule gets these caps.
CAPS = {"active": (None, 50), "dps": (2000, None), "regime-lcb": (2000, None), "p2r": (2000, None)}
LEARNERS = ("bsad", "bsad-lean", *CAPS)
# A sure 1, or a chance of 0.3 at a prize of 3, after which a step is lost
GAMBLE = MDP.from_rows([(0, 0, 0, 1, 1), (0, 1, 1, 0.3, 3), (0, 1, 0, 0.7, 0), (1, 0, 0, 1, 0)])
MENU = MDP.from_rows([(0, dish, 0, 1) for dish in range(3)])


def variety(trajectory: Trajectory) -> float:
    return float(len(set(trajectory.actions)))


PROBLEMS: dict[str, tuple[object, str, object, int | None]] = {
    "`random`, `zero-one`": ("random:states=4,actions=3", "zero-one", "additive", 4),
    "`lottery`, `bt`": ("lottery", "bt", "additive", None),
    "`lottery`, `zero-one`": ("lottery", "zero-one", "additive", None),
    "A gamble, `best-step`, `bt`": (GAMBLE, "bt:scale=3", "best-step", 4),
    "A menu, variety, `zero-one`": (MENU, "zero-one", variety, 3),
}


def main() -> None:
    print(f"| Problem | Optimum | {' | '.join(f'`{name}`' for name in LEARNERS)} |")
    for title, (env, oracle, reward, horizon) in PROBLEMS.items():
        experiments = [
            Experiment(
                learners=name,
                oracles=oracle,
                envs=env,
                rewards=reward,
                horizon=horizon,
                episodes=CAPS.get(name, (None, None))[0],
                queries=CAPS.get(name, (None, None))[1],
                seeds=10,
            )
            for name in LEARNERS
        ]
        with tempfile.TemporaryDirectory() as folder:
            results = list(prefrl.sweep(experiments, Path(folder) / "s.db").results())
        table = np.array([(r.value, r.queries) for r in results]).reshape(len(LEARNERS), -1, 2)
        cells = [f"{value:.3g} after {queries:,.0f}" for value, queries in table.mean(axis=1)]
        best = results[0].optimal_value
        print(f"| {title} | {best:.3g} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
