"""Warnings about a run that only the true model can give."""

from collections.abc import Iterator

from prefrl.arrays import Ints
from prefrl.declarations import Assessment
from prefrl.engine.host import Host
from prefrl.experiments.result import reaches
from prefrl.experiments.valuation import Valuation
from prefrl.registry.blaming import blaming


def cut_off_episodes(host: Host) -> Iterator[str]:
    """Most episodes could end by themselves, but meet the horizon first."""
    core, valuation = host.core, Valuation.of(host.problem)
    share, whose = valuation.share_cut_off, "the best policy's episodes"
    if valuation.best_policy is None and core.terminations and not core.continuing:
        share, whose = 1 - core.terminations / core.episodes, "the episodes played"
    if share > 0.5:
        yield (
            f"The horizon of {core.horizon} cuts off {share:.0%} of {whose} before they end. "
            "A longer one may change what is best."
        )


def wrong_certificate(host: Host, policy: Ints, value: float, told: Assessment) -> Iterator[str]:
    """The learner has certified a policy that is not the best."""
    problem, valuation = host.problem, Valuation.of(host.problem)
    best, optimum = valuation.best_policy, valuation.optimal_value
    if told.guarantee is None or best is None or optimum is None or reaches(value, optimum):
        return
    from prefrl.odds.diagnosis import diagnose

    with blaming("reward", problem.reward):
        cause = diagnose(problem, policy, best, told.status, told.guarantee, host.rater)
    yield (
        f"The certified policy is not the best: its value is {value:.6g} against {optimum:.6g}. "
        f"{cause}"
    )
