"""Why a certified policy is not the best one."""

import numpy as np

from prefrl.base.arrays import Ints
from prefrl.data.declarations import Guarantee, Status
from prefrl.data.rater import Rater
from prefrl.problems.tabular import TabularProblem
from prefrl.returns.distributions import Judge
from prefrl.returns.tail_returns import TailReturns
from prefrl.returns.win_probability import MAX_BATCH, smallest_batch
from prefrl.tabular import planning

MAX_SUSPECTS = 40


def diagnose(
    problem: TabularProblem,
    policy: Ints,
    best: Ints,
    status: Ints | None,
    guarantee: Guarantee,
    rater: Rater | None,
) -> str:
    """The costliest wrong decision, and why the comparisons let it stand."""
    if not TailReturns.tractable(problem):
        return "The batch may be too small, or the tolerance too wide."
    tails = TailReturns(problem, policy)
    if (worst := _costliest(problem, policy, best, tails)) is None:
        return (
            "No single decision can be improved: with this reward, what is best from a later step "
            "is not best for the whole episode (Assumption 1 fails)."
        )
    step, state = worst
    better, chosen, labels = int(best[worst]), int(policy[worst]), problem.labels
    place = (
        f"At step {step} in state {labels.state(state)!r}, {labels.action(better)!r} is better "
        f"than {labels.action(chosen)!r}"
    )
    if status is not None and status[worst] in (Status.RARE, Status.OPEN):
        return f"{place}, but that state came up too rarely to be decided."
    if rater is None:
        return f"{place}. The oracle may not judge by this reward, or the batch may be too small."

    seen = tails if rater.myopia == 1 else TailReturns(problem, policy, rater.myopia)
    lead = seen.lead(step, state, better, chosen)
    judge, size = Judge(rater), guarantee.batch_size
    chance = judge.win_chance(lead, size)[0]
    wins = f"wins {chance:.1%} of comparisons at batch size {size}"
    if chance > 0.5 + guarantee.tolerance:
        return f"{place} and {wins}. This is the bad luck that delta={guarantee.delta:g} allows."
    if chance > 0.5 + 1e-9:
        return (
            f"{place}, but {wins}, which tolerance={guarantee.tolerance:g} accepts as a tie. "
            "Lower the tolerance or raise the batch size."
        )
    if lead.mean <= 0 or rater.mistake >= 0.5 or lead.mean < rater.tie_margin:
        return f"{place}, but {wins}: this rater does not see it as better, at any batch size."
    enough = smallest_batch(lambda m: m > size and judge.win_chance(lead, m)[0] > 0.5 + 1e-9)
    remedy = f"It wins from batch_size={enough}." if enough else f"Even {MAX_BATCH:,} would be."
    return f"{place}, but {wins}: the batch is too small. {remedy}"


def _costliest(
    problem: TabularProblem, policy: Ints, best: Ints, tails: TailReturns
) -> tuple[int, int] | None:
    """The loss is the sum, over the best policy's visits, of what its action would gain."""
    assert problem.mdp is not None
    visits = planning.occupancy(problem.mdp, np.broadcast_to(best, problem.reachable.shape))[:-1]
    weights = (visits.sum(axis=0, keepdims=True) if problem.discount else visits) * (policy != best)
    suspects = np.argwhere(weights > 0)[np.argsort(-weights[weights > 0], kind="stable")]
    worst, top = None, 0.0
    for step, state in suspects[: None if problem.step_discount else MAX_SUSPECTS].tolist():
        better = tails.distribution(step, state, int(best[step, state])).mean
        gain = better - tails.distribution(step, state, int(policy[step, state])).mean
        if gain > 1e-11 * abs(better) and weights[step, state] * gain > top:
            worst, top = (step, state), weights[step, state] * gain
    return worst
