"""The one-call ways to use prefrl from Python."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs

from prefrl.analysis.record import Analysis
from prefrl.base.errors import InputError, Interrupted
from prefrl.base.warnings import collect_warnings, warn
from prefrl.feedback.matching import Files
from prefrl.models.result import Result
from prefrl.protocols.likes import EnvironmentLike, LearnerLike, OracleLike, RewardLike
from prefrl.runs.composition import Composition, assemble
from prefrl.runs.duels import duellist
from prefrl.runs.policy_io import PolicyLike, own_terms
from prefrl.runs.statements import Texts
from prefrl.session.person import Person, run_session
from prefrl.sweeps.dispatch import Workers
from prefrl.sweeps.execution import Watcher, results
from prefrl.sweeps.experiment import seed_range

MOST_WARNINGS = 15  # that are logged for many seeds. Each result has all of its own.


def compose(
    learner: LearnerLike,
    oracle: OracleLike | None = None,
    env: EnvironmentLike = "lottery",
    reward: RewardLike | None = None,
    *,
    horizon: int | None = None,
    discount: float | None = None,
    episodes: int | None = None,
    queries: int | None = None,
    seed: int = 0,
    curve: bool = False,
    out: str | os.PathLike[str] | None = None,
    steps: int | None = None,
    answers: Files | None = None,
    rater: str | None = None,
    baseline: PolicyLike | None = None,
    worth: Texts = (),
    require: Texts = (),
) -> Result:
    """Run one learner, as `prefrl compose` does. Each part is a spec, an object or a function.

    With `curve`, the result holds its learning curve. With `out`, it is added to that study,
    or read from it if it is there.
    `answers` names files of earlier answers. A `baseline` is returned unless it is beaten.
    `worth` and `require` take texts such as "late=40..80" and "blackout<=2".
    Ctrl-C returns the best policy so far.
    """
    caps = {"horizon": horizon, "episodes": episodes, "queries": queries, "steps": steps}
    composition = assemble(
        learner,
        oracle,
        env,
        reward,
        discount=discount,
        rater=rater,
        answers=answers,
        baseline=baseline,
        worth=worth,
        require=require,
        **caps,
    )
    try:
        with collect_warnings():
            (result,) = run_seeds(composition, seed_range(seed, 1), out, curves=curve)
    except Interrupted as interrupt:
        result = interrupt.result
    return result


def run_seeds(
    composition: Composition,
    seeds: range,
    out: str | os.PathLike[str] | None,
    workers: Workers | None = None,
    curves: bool = False,
    watch: Watcher | None = None,
) -> Iterator[Result]:
    """The results of a mix, from a person or a program. The library and the command share it."""
    if isinstance(composition.oracle, Person):
        if len(seeds) > 1:
            raise InputError("A person answers one run at a time. Leave out --seeds.")
        yield run_session(composition, seeds[0], None if out is None else Path(out))
        return
    said = set(composition.warnings)
    for result in results(composition, seeds, out, workers, curves, watch):
        for warning in result.warnings:  # which a worker or an earlier command may have had
            if warning not in said and (len(seeds) == 1 or len(said) < MOST_WARNINGS):
                said.add(warning)
                warn(warning)
        yield result


def duel(
    policy: PolicyLike,
    baseline: PolicyLike,
    env: EnvironmentLike,
    oracle: OracleLike | None = None,
    reward: RewardLike | None = None,
    *,
    delta: float = 0.05,
    horizon: int | None = None,
    discount: float | None = None,
    queries: int | None = None,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    rater: str | None = None,
) -> Result:
    """Test one policy against another, as `prefrl duel` does. See `findings["verdict"]`."""
    horizon, discount = own_terms(policy, horizon, discount)
    learner: Any = duellist(policy, baseline, delta)
    return compose(
        learner,
        oracle,
        env,
        reward,
        horizon=horizon,
        discount=discount,
        queries=queries,
        seed=seed,
        out=out,
        rater=rater,
    )


def analyze(
    env: EnvironmentLike = "lottery",
    oracle: OracleLike | None = None,
    reward: RewardLike | None = None,
    *,
    horizon: int | None = None,
    discount: float | None = None,
) -> Analysis:
    """How hard a problem is to learn from comparisons, as `prefrl analyze` says it."""
    from prefrl.analysis.instance import analyze_problem

    oracles = ["zero-one", "bt", "probit"] if oracle is None else [oracle]
    with collect_warnings() as warnings:
        found = analyze_problem(env, oracles, reward, horizon, discount)
    return attrs.evolve(found, warnings=tuple(warnings))
