"""`active` on raw logs, judged in the simulators that wrote them.

A score is 0 for the logged behaviour and 1 for a hand rule whose constants were tuned. `covered`
is the share of runs whose 90% interval holds the true gain.
"""

import argparse
import csv
import datetime
import functools
import itertools
import logging
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import prefrl
from benchmarks.operations import OPERATIONS, Columns, Operation, Rule
from prefrl_envs import LogFile

MISSING = 0.02  # of the readings


def export(operation: Operation, path: Path, seed: int, share: float = 1.0) -> LogFile:
    """Writes a log with a `share` of the usual units. They are watched for different spans."""
    units, steps = round(operation.size[0] * share), operation.size[1]
    rng, day = np.random.default_rng([seed, 2]), datetime.date(2025, 1, 1)
    spans = rng.integers(steps * 3 // 4, steps * 5 // 4, units)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        for step, played in enumerate(operation.play(None, units, spans.max(), seed)):
            seen, actions, outcomes, there, after = played
            if not step:
                writer.writerow(["day logged", "unit", "job", "left", *seen, *operation.taste])
            columns = [
                [day + datetime.timedelta(step)] * units,
                range(units),
                np.take(operation.actions, actions),
                ~after,
                *(np.where(rng.random(units) < MISSING, "", _text(c)) for c in seen.values()),
                *outcomes.T.round(2),
            ]
            watched = there & (step < spans)
            writer.writerows(itertools.compress(zip(*columns, strict=True), watched))
    signs = [f"{name}:{'+' if weight > 0 else '-'}" for name, weight in operation.taste.items()]
    names: Any = {"episode": "unit", "time": "day logged", "action": "job", "terminated": "left"}
    return LogFile(path, tuple(signs), observations=tuple(seen), **names)


def _text(values: Any) -> Any:
    return values if values.dtype.kind == "U" else values.round(2).astype(str)


def as_rule(policy: prefrl.Policy, operation: Operation) -> Rule:
    """The policy for all units at once."""
    bins = policy.labels.bins
    assert bins is not None
    actions = np.array([operation.actions.index(name) for name in policy.labels.actions])

    def rule(seen: Columns) -> Any:
        columns = []
        for reading in bins.readings:
            values = seen[reading.name]
            if reading.names:
                names, places = np.unique(values, return_inverse=True)
                values = np.array([reading.encode(name) for name in names])[places]
            columns.append(values)
        return actions[policy.table[0, bins.states(np.column_stack(columns))]]

    return rule


@functools.cache
def yardsticks(operation: Operation) -> tuple[float, float]:
    """The true values of the logged behaviour and of the tuned rule."""
    return operation.judge(None), operation.judge(operation.tuned())


def trial(operation: Operation, seed: int, share: float, folder: Path) -> dict[str, float]:
    """One log, 20 answers of a faultless rater, and the truth."""
    log = export(operation, folder / "log.csv", seed, share)
    weights = ",".join(f"{name}:{weight}" for name, weight in operation.taste.items())
    began = time.process_time()
    result = prefrl.compose(
        "active", None, log, f"weighted:weights=[{weights}]", queries=20, seed=seed
    )
    seconds = time.process_time() - began
    assert result.baseline is not None
    (logged, tuned), gain = yardsticks(operation), result.baseline["gain"]
    true = operation.judge(as_rule(result.policy, operation)) - logged
    return {
        "score": true / (tuned - logged),
        "claimed": gain["estimate"] / (tuned - logged),
        "no worse": true >= 0,
        "covered": gain["low"] <= true <= gain["high"],
        "seconds": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(OPERATIONS))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first", type=int, default=100, help="the first seed")
    given = parser.parse_args()
    logging.disable()
    with tempfile.TemporaryDirectory() as folder:
        for name, share in itertools.product(given.names, (1.0, 0.1)):
            seeds = range(given.first, given.first + given.seeds)
            runs = [trial(OPERATIONS[name], seed, share, Path(folder)) for seed in seeds]
            means = ", ".join(f"{key} {np.mean([r[key] for r in runs]):.2f}" for key in runs[0])
            worst = min(run["score"] for run in runs)
            print(f"{name} x {share:g}: {means}, worst score {worst:.2f}", flush=True)


if __name__ == "__main__":
    main()
