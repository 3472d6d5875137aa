"""The median time and peak memory of loading a transition file, in a fresh process each time."""

import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from prefrl_envs import File

ACTIONS, SUCCESSORS, ROUNDS = 4, 5, 5
MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


def write(path: Path, transitions: int, form: str) -> None:
    """A random problem whose probabilities and rewards have all their digits."""
    rng, states = np.random.default_rng(0), transitions // (ACTIONS * SUCCESSORS)
    prefix = "stock level " if form == "names" else ""
    marks = str.maketrans(",.", ";,") if form == "decimal commas" else {}
    with path.open("w") as file:
        file.write("state,action,next_state,probability,reward\n".translate(marks))
        for state, action in np.ndindex(states, ACTIONS):
            for chance in rng.dirichlet(np.ones(SUCCESSORS)):
                arrival, reward = rng.integers(states), rng.normal()
                row = f"{prefix}{state},{action},{prefix}{arrival},{chance},{reward}\n"
                file.write(row.translate(marks))


def load(path: Path) -> tuple[float, float]:
    """Seconds of processor time, and the process's peak in MB."""
    began = time.process_time()
    File(path).build()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MAXRSS_BYTES
    return time.process_time() - began, peak / 1e6


def main() -> None:
    cases = [(100_000, "numbers")]
    cases += [(1_000_000, form) for form in ("numbers", "names", "decimal commas")]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "problem.csv"
        for transitions, form in cases:
            write(path, transitions, form)
            with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
                seconds, peak = np.median(pool.map(load, [path] * ROUNDS, chunksize=1), axis=0)
            print(f"{transitions:>9,} transitions, {form:<14} {seconds:5.2f} s {peak:4.0f} MB")


if __name__ == "__main__":
    main()
