"""Warnings about a run that only the true model can give."""

from collections.abc import Iterator

from prefrl.base.arrays import Ints
from prefrl.data.declarations import Stop
from prefrl.data.rater import Rater
from prefrl.engine.base_host import Tally
from prefrl.models.result import Result, reaches
from prefrl.problems.base import Problem
from prefrl.problems.endless import TOO_MANY
from prefrl.problems.tabular import TabularProblem
from prefrl.registry.blaming import blaming
from prefrl.runs.evaluator import Evaluator


def partial_episodes(problem: Problem, tally: Tally) -> str | None:
    """With a discount of 1: a warning if the frames left out the ends of episodes."""
    fault = problem.cut_short
    if problem.discount == 1 and problem.mdp is None and problem.horizon != problem.model.horizon:
        cut = min(tally.episodes - tally.terminations, tally.steps // problem.horizon)
        if cut > TOO_MANY * tally.episodes:
            fault = (
                f"With a discount of 1, {cut / tally.episodes:.0%} of the frames played ran their "
                f"{problem.horizon:,} steps without an end. Give a longer --horizon, or a discount "
                "below 1."
            )
    return fault and f"{fault} As it is, no verdict or guarantee holds for whole episodes."


def diagnostics(
    problem: Problem, result: Result, policy: Ints, terminations: int, rater: Rater | None
) -> Iterator[str]:
    """Episodes that the horizon cuts off, a policy that never ends, and a wrong certificate."""
    if not isinstance(problem, TabularProblem):
        return
    evaluator = Evaluator.of(problem)
    best, optimum, value = evaluator.best_policy, evaluator.optimal_value, result.value
    share, whose = evaluator.share_cut_off, "the best policy's episodes"
    if best is None and terminations and problem.discount is None:
        share, whose = 1 - terminations / result.episodes, "the episodes played"
    if share > 0.5:
        yield (
            f"The horizon of {problem.horizon} cuts off {share:.0%} of {whose} before they end. "
            "A longer one may change what is best."
        )
    if value is None and problem.reward is not None:
        yield "The policy can go on for ever without ending, so it has no finite value."
    if result.stop == Stop.STEPS and not result.episodes:
        yield f"The cap on steps is below the horizon of {problem.horizon}, so nothing was played."

    certified = result.stop == Stop.IDENTIFIED and result.graded and not result.value_interval
    if not certified or result.guarantee is None or best is None or None in (optimum, value):
        return
    assert value is not None and optimum is not None
    if not reaches(value, optimum):
        from prefrl.returns.diagnosis import diagnose

        with blaming("reward", problem.reward):
            cause = diagnose(problem, policy, best, result.status, result.guarantee, rater)
        yield (
            f"The certified policy is not the best: its value is {value:.6g} against "
            f"{optimum:.6g}. {cause}"
        )
