"""The quantities of Zhang, Wei and Ying (2024) for one problem, and the advice that follows."""

import contextlib
import math
from collections.abc import Sequence

import attrs
import numpy as np

from prefrl.analysis import reach
from prefrl.analysis.record import Analysis, BatchRow
from prefrl.base.arrays import Floats, Ints
from prefrl.base.errors import InputError
from prefrl.base.numerals import figure
from prefrl.problems import enumeration
from prefrl.problems.building import build_environment, build_problem, require_whole_episodes
from prefrl.problems.tabular import TabularProblem
from prefrl.protocols.parts import SimulatedOracle, SolvableReward
from prefrl.registry.blaming import blaming
from prefrl.registry.components import create
from prefrl.registry.describing import describe, name_of
from prefrl.returns.tail_returns import TailReturns
from prefrl.returns.win_probability import MAX_BATCH, WinProbabilities, smallest_batch
from prefrl.runs.evaluator import Evaluator
from prefrl.tabular import planning
from prefrl.tabular.table import MDP

BATCH_SIZES = (1, 2, 4, 8, 16, 32, 64, 128, 256)
MAX_SCORED_CELLS = 600  # decisions × actions, for a reward that is not additive
DELTA = TOLERANCE = 0.05  # the defaults of bsad, for which queries are estimated


def analyze_problem(
    env: object,
    oracles: Sequence[object],
    reward: object,
    horizon: int | None,
    discount: float | None,
) -> Analysis:
    """The first oracle gets the advice, and each gets its rows of probabilities."""
    judges = [create("oracle", oracle) for oracle in oracles]
    if not isinstance(judges[0], SimulatedOracle):
        raise InputError(
            f"The answers of {name_of(judges[0])!r} do not follow from the rewards, so they cannot "
            "be analysed. Use an oracle such as zero-one or bt."
        )
    built = build_environment(env)
    problem, reward_spec = build_problem(built, reward, horizon, discount)
    if not isinstance(problem, TabularProblem):
        raise InputError(
            f"{built.spec} has continuous observations, so it has no table to analyse."
        )
    require_whole_episodes(problem, horizon)
    model, mdp = problem.model, problem.mdp
    found = Analysis(
        env=built.spec,
        oracle=describe(judges[0]),
        reward=reward_spec,
        states=model.states,
        actions=model.actions,
        horizon=problem.horizon,
        discount=problem.discount,
    )
    if mdp is None:
        return attrs.evolve(found, advice="A black box has no table, so no more can be worked out.")

    rows = 1 if discount else None
    chances = reach.best_reach(problem)
    if chances is not None and discount:
        chances = np.tile(chances.max(axis=0), (problem.horizon, 1))
    decisions = problem.decisions[:rows]
    found = attrs.evolve(
        found,
        decisions=int(decisions.sum()),
        unreachable=int(((mdp.allowed.sum(axis=1) > 1) & ~decisions).sum()),
        min_reach=None if chances is None else float(chances[problem.reachable].min()),
    )
    if problem.reward is None:
        return attrs.evolve(found, advice="There are no rewards, so only a person can judge.")

    with blaming("reward", problem.reward):
        evaluator = Evaluator.of(problem)
        found = attrs.evolve(
            found,
            optimal_value=evaluator.optimal_value,
            uniform_value=_uniform_value(problem, mdp),
            assumption_1=_assumption_1(problem, mdp),
        )
        best = evaluator.best_policy
        if best is None or (gaps := _gaps(problem, best)) is None:
            return attrs.evolve(found, advice="This reward is too hard to solve at this size.")
        found = _with_gaps(found, problem, mdp, gaps)
        if found.min_gap is None:
            return attrs.evolve(found, advice="No choice matters: all actions are equally good.")
        if not TailReturns.tractable(problem):
            return attrs.evolve(found, advice="There are too many decisions to work out the duels.")
        contests = {
            describe(judge): WinProbabilities(problem, best, gaps, judge.rater())
            for judge in judges
            if isinstance(judge, SimulatedOracle)
        }
        return _with_duels(found, problem, gaps, chances, contests)


def _uniform_value(problem: TabularProblem, mdp: MDP) -> float | None:
    weights = planning.uniform_weights(mdp)
    if problem.discount:
        return float(mdp.start @ planning.stationary_values(mdp, weights, problem.discount))
    if problem.step_discount is not None:
        return planning.uniform_value(mdp, problem.horizon, problem.step_discount)
    if not isinstance(problem.reward, SolvableReward):
        return None
    # Random play is the only policy of the table in which each state's actions are merged.
    shares = np.repeat(np.tile(weights.ravel(), mdp.layers), mdp.widths.ravel())
    offsets = mdp.offsets[:: mdp.actions]
    mixed = attrs.evolve(mdp, actions=1, offsets=offsets, probabilities=mdp.probabilities * shares)
    with contextlib.suppress(InputError):  # random play can overflow where good play does not
        return problem.reward.value(mixed, np.zeros((problem.horizon, mdp.states), dtype=np.int64))
    return None


def _assumption_1(problem: TabularProblem, mdp: MDP) -> bool | None:
    """Whether one policy is best from every state and step at once."""
    if problem.step_discount is not None:
        return True
    policies, cells = enumeration.markov_policies(problem), np.argwhere(problem.reachable).tolist()
    if not policies or any(enumeration.count_trajectories(mdp, p).max() > 200 for p in policies):
        return None
    values = np.empty((len(policies), len(cells)))
    for row, policy in zip(values, policies, strict=True):
        tails = TailReturns(problem, policy)
        row[:] = [tails.distribution(h, s, int(policy[h, s])).mean for h, s in cells]
    return bool(np.isclose(values, values.max(axis=0), rtol=1e-9, atol=1e-12).all(axis=1).any())


def _gaps(problem: TabularProblem, best: Ints) -> Floats | None:
    """What each action loses against the best policy's, which is then followed."""
    if problem.gaps is not None:
        return problem.gaps
    cells = np.argwhere(problem.decisions[:, :, None] & problem.model.allowed).tolist()
    if len(cells) > MAX_SCORED_CELLS:
        return None
    tails, gaps = TailReturns(problem, best), np.full((*best.shape, problem.model.actions), np.inf)
    for h, s, a in cells:
        top = tails.distribution(h, s, int(best[h, s])).mean
        gap = top - tails.distribution(h, s, a).mean
        gaps[h, s, a] = gap if gap > 1e-11 * abs(top) else 0.0
    return gaps


def _with_gaps(found: Analysis, problem: TabularProblem, mdp: MDP, gaps: Floats) -> Analysis:
    relevant = gaps[problem.decisions[: len(gaps)]]
    positive = relevant[np.isfinite(relevant) & (relevant > 0)]
    found = attrs.evolve(found, tied=int(((relevant == 0).sum(axis=1) > 1).sum()))
    if not positive.size:
        return found
    found = attrs.evolve(found, min_gap=float(positive.min()), max_gap=float(positive.max()))
    if problem.step_discount is None:
        return found
    extent = reach.return_range(mdp, problem.horizon, problem.step_discount)
    size = math.ceil(min(8 * (extent / positive.min()) ** 2, 1e30))
    return attrs.evolve(found, lemma_1_batch=size)


def _with_duels(
    found: Analysis,
    problem: TabularProblem,
    gaps: Floats,
    chances: Floats | None,
    contests: dict[str, WinProbabilities],
) -> Analysis:
    duels = contests[found.oracle]
    smallest = smallest_batch(duels.best_wins)
    sizes = sorted({*BATCH_SIZES, *((smallest - 1 or 1, smallest) if smallest else ())})
    rows = tuple(
        BatchRow(
            oracle=oracle,
            batch_size=size,
            win_probability=contest.hardest(size),
            probability_gap=contest.hardest(size) - 0.5,
            best_wins=contest.best_wins(size),
            condorcet_winner=contest.winner_exists(size),
            queries=_queries(problem, gaps, chances, contest, size),
        )
        for oracle, contest in contests.items()
        for size in sizes
    )
    found = attrs.evolve(found, smallest_batch=smallest, batches=rows, exact=duels.exact)
    found = _with_advice(found, [row for row in rows if row.oracle == found.oracle])
    if duels.skips:
        advice = f"{found.advice} These figures leave out the effect of skip_below."
        return attrs.evolve(found, exact=False, advice=advice)
    return found


def _queries(
    problem: TabularProblem,
    gaps: Floats,
    chances: Floats | None,
    duels: WinProbabilities,
    size: int,
) -> int:
    """A rival that loses by g takes ι / (g + tolerance)² duels, and a step lasts until its
    slowest state is done, while the other states are asked about in proportion to their reach."""
    decisions = problem.decisions[: len(gaps)]
    known = {duel: abs(duels.chance(duel, size) - 0.5) for duel in duels.kept}
    margins = np.where(gaps > 0, max(known.values()), 0.0)
    for duel, margin in known.items():
        margins[duel] = margin
    work = np.where(np.isfinite(gaps), (margins + TOLERANCE) ** -2.0, 0).sum(axis=2) - TOLERANCE**-2
    weights = decisions * (1.0 if chances is None else chances[: len(gaps)])
    shares = np.maximum(weights, 1e-300) / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    per_step = np.where(decisions, work / shares, 0).max(axis=1) + 1
    log_cells = math.log(problem.reachable.size * problem.model.actions / DELTA)
    asked = per_step * (log_cells + np.log(per_step * 2 * size * log_cells))
    total = asked[decisions.any(axis=1)].sum()
    return int(float(f"{min(total * problem.horizon / len(gaps), 1e30):.2g}"))


def _with_advice(found: Analysis, rows: list[BatchRow]) -> Analysis:
    working = [row for row in rows if row.best_wins]
    if not working:
        return attrs.evolve(
            found,
            advice=f"No batch size up to {MAX_BATCH:,} makes the best action win every duel under "
            "this oracle, so a learner without a reward model may certify a worse policy.",
        )
    cheapest = min(row.queries for row in working)
    choice = next(row for row in working if row.queries <= 1.5 * cheapest)
    advice = (
        f"Use batch_size={choice.batch_size}. bsad will then ask roughly {figure(choice.queries)} "
        "questions at its default tolerance, and bsad-lean far fewer."
    )
    if choice.probability_gap < TOLERANCE:
        advice += (
            f" The closest duel is won only {choice.win_probability:.1%} of the time, which the "
            f"default tolerance of {TOLERANCE} accepts as a tie."
        )
    if found.assumption_1 is False:
        advice += " No policy is best from every step, so a backward search can miss the optimum."
    return attrs.evolve(found, advised_batch=choice.batch_size, advice=advice)
