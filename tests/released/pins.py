"""Seeded results that a change of structure must leave as they are, bit for bit.

After changing a learner on purpose: python tests/released/pins.py LEARNER...
"""

import hashlib
import json
import sys
from pathlib import Path

import prefrl

RECORD = Path(__file__).with_name("pins.json")
PROBLEMS = {
    "lottery": {"env": "lottery"},
    "riverswim": {"env": "riverswim", "horizon": 6},
    "random": {"env": "random:states=4,actions=3", "horizon": 4},
}
NUMERIC = ["q-learning", "rlsvi", "ucbvi", "psrl", "moca"]
COMPARING = ["bsad", "bsad-lean", "peps", "peps-batched"]
# These pass through BLAS, whose last bits differ between processors and can change a question.
INFERRING = ["p2r", "regime", "regime-lcb", "dps", "pr-lsvi", "active"]


def pin(learner, problem):
    oracle, queries = (None, None) if learner in NUMERIC else ("bt", 2000)
    queries = 8 if learner == "active" else queries
    run = prefrl.compose(
        learner, oracle, **PROBLEMS[problem], episodes=5000, queries=queries, seed=7
    )
    policy = hashlib.sha256(run.policy.table.tobytes()).hexdigest()[:12]
    return f"{run.stop} {run.episodes} {run.steps} {run.queries} {run.regret:.12g} {policy}"


if __name__ == "__main__":
    pins = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    for learner in sys.argv[1:] or NUMERIC + COMPARING + INFERRING:
        pins[learner] = {problem: pin(learner, problem) for problem in PROBLEMS}
    RECORD.write_text(json.dumps(pins, indent=1) + "\n")
