"""The cost of a sweep: its speed-up on two jobs, and its time and memory for many tiny runs."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

LONG = 'learners = ["bsad"]\nenvs = ["random"]\nseeds = 60'
TINY = 'learners = ["bsad"]\nepisodes = 200\nseeds = {}'


def measure(experiment: str, jobs: int) -> tuple[float, float]:
    """Seconds for the whole command, and the peak megabytes of its largest process."""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "e.toml").write_text(experiment)
        command = [
            sys.executable,
            "-m",
            "prefrl",
            "sweep",
            "e.toml",
            "--out=s.db",
            f"--jobs={jobs}",
        ]
        began, peak = time.perf_counter(), 0
        sweep = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        while sweep.poll() is None:
            try:
                peak = max(peak, *(p.memory_info().rss for p in (sweep, *sweep.children())))
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.1)
        assert sweep.returncode == 0
        return time.perf_counter() - began, peak / 2**20


def main() -> None:
    measure(TINY.format(2), 1)  # compile, if need be
    one, two = (measure(LONG, jobs)[0] for jobs in (1, 2))
    print(f"60 long runs: {one:.1f} s on one job, {two:.1f} s on two, {one / two:.2f}× as fast")
    for runs in 1_000, 10_000:
        seconds, megabytes = measure(TINY.format(runs), 2)
        print(f"{runs:,} tiny runs on two jobs: {seconds:.1f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
