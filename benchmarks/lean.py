"""What `bsad-lean` and `duel` cost, and how often their certificates are wrong.

    python -m benchmarks.lean [costs] [bsad] [errors] [auto] [auto-errors] [duel]

With no word it prints every table.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import click
import numpy as np
from scipy.stats import binom

from prefrl import MDP, Floats, Ints, Labels, Policy, Rater, Result, Status
from prefrl.data.rater import chances
from prefrl.problems.tabular import TabularProblem
from prefrl.protocols.parts import SimulatedOracle
from prefrl.runs.composition import Composition, assemble
from prefrl.runs.run import Run
from prefrl.tabular import planning
from prefrl_bsad import Duel
from prefrl_bsad.lean.sizing import Terms, resolution

Distribution = dict[float, float]  # the chance of each return


def results(mix: Composition, seeds: int) -> list[Result]:
    return [Run(mix, seed).execute() for seed in range(seeds)]


def mean(found: list[Result], field: str) -> float:
    return float(np.mean([getattr(result, field) for result in found]))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


FROZEN: dict[str, Any] = {"env": "gym:FrozenLake-v1", "horizon": 20}
CLIFF: dict[str, Any] = {"env": "gym:CliffWalking-v1", "horizon": 20}
COSTS: list[tuple[str, str, dict[str, Any], int]] = [
    ("32,tolerance=0", "zero-one", {"env": "lottery"}, 1000),
    ("32", "zero-one", {"env": "lottery"}, 1000),
    ("1,tolerance=0", "bt", {"env": "bandit"}, 1000),
    ("1", "bt", {"env": "bandit"}, 1000),
    ("32", "zero-one", {"env": "riverswim"}, 20),
    ("32", "zero-one", {"env": "riverswim", "queries": 100}, 20),
    ("16", "zero-one", FROZEN, 20),
    ("16", "zero-one", FROZEN | {"queries": 100_000}, 20),
    ("1", "zero-one", CLIFF, 10),
    ("1", "zero-one", CLIFF | {"queries": 3000}, 10),
]


def print_costs() -> None:
    print_header(
        "Problem", "Settings", "Oracle", "Cap", "Seeds", "Queries", "Episodes", "Value", "Optimal"
    )
    for settings, oracle, problem, seeds in COSTS:
        found = results(assemble(f"bsad-lean:{settings}", oracle, **problem), seeds)
        queries = mean(found, "queries")
        print_row(
            *(f"`{problem['env']}`", f"`{settings}`", f"`{oracle}`"),
            *(f"{problem['queries']:,}" if "queries" in problem else "none", f"{seeds:,}"),
            f"{queries:,.{int(queries < 100)}f}",
            f"{mean(found, 'episodes'):,.0f}",
            f"{mean(found, 'value'):.4g}",
            f"{found[0].optimal_value:.4g}",
        )


def tie_free_problems() -> Iterator[str]:
    """Small random problems in which every action trails the best by 0.1, so that `bsad` ends."""
    for seed in itertools.count():
        env = f"random:states=4,actions=3,seed={seed}"
        problem = assemble("bsad", env=env, horizon=3).problem
        assert isinstance(problem, TabularProblem) and problem.gaps is not None
        if np.sort(problem.gaps[problem.decisions])[:, 1].min() >= 0.1:
            yield env


def print_savings() -> None:
    print_header(
        "Problem", "Oracle", "Queries", "Times fewer than `bsad`", "Episodes", "Times fewer"
    )
    problems = [("lottery", 2), *zip(tie_free_problems(), [3] * 4, strict=False)]
    ratios = []
    for (env, horizon), oracle in itertools.product(problems, ("zero-one", "bt")):
        plain = results(assemble("bsad:tolerance=0", oracle, env, horizon=horizon), 3)
        lean = results(assemble("bsad-lean:tolerance=0", oracle, env, horizon=horizon), 30)
        cells = []
        for field in "queries", "episodes":
            ratios.append(mean(plain, field) / mean(lean, field))
            cells += [f"{mean(lean, field):,.0f}", f"{ratios[-1]:.1f}"]
        print_row(f"`{env}`", f"`{oracle}`", *cells)
    queries, episodes = np.exp(np.log(ratios).reshape(-1, 2).mean(axis=0))
    print_row("Geometric mean", "", "", f"{queries:.1f}", "", f"{episodes:.1f}")


def dice(*faces: tuple[float, ...]) -> MDP:
    """One state, in which each action pays a random face of its die."""
    return MDP.from_rows(
        [(0, action, 0, 1 / len(die), face) for action, die in enumerate(faces) for face in die]
    )


class Instance(NamedTuple):
    """A problem on which a wrong certificate is tempting."""

    name: str
    env: MDP | str
    horizon: int
    oracle: str
    tolerance: float
    batch_size: int | str = 1

    def mix(self, delta: float) -> Composition:
        learner = f"bsad-lean:{self.batch_size},tolerance={self.tolerance},delta={delta}"
        return assemble(learner, self.oracle, self.env, horizon=self.horizon)


JUST_OUTSIDE = dice((0,), (0,), (0.101,), (0,))
CYCLE = dice((2, 4, 9), (1, 6, 8), (3, 5, 7), tuple(face + 0.5 for face in range(1, 10)))
WINDING = "random:states=3,actions=3,successors=1,seed=1"
HARD = [
    Instance("Two arms, the better wins 52%", dice((0,), (0.04,)), 1, "linear", 0),
    Instance("Three rivals just outside the tolerance", JUST_OUTSIDE, 1, "linear", 0.05),
    Instance("The same at each of 6 steps", JUST_OUTSIDE, 6, "linear", 0.05),
    Instance("Mostly ties", dice((1,) + (0,) * 8, (1,) * 2 + (0,) * 7), 1, "zero-one", 0.05),
    Instance("Two exactly equal best arms", dice((0,), (0.101,), (0.101,)), 1, "linear", 0.05),
    Instance("Three losers in a cycle", CYCLE, 1, "zero-one", 0),
    Instance("The same with a tolerance", CYCLE, 1, "zero-one", 0.05),
    Instance("A rater who errs 44% of the time", WINDING, 3, "zero-one:mistake=0.44", 0.05),
]


def exact_edges(mdp: MDP, policy: Ints, rater: Rater) -> Floats:
    """(H, S, A, A): P(win) - P(loss) between single tails, by listing every return."""
    assert mdp.rewards is not None
    edges = np.zeros((len(policy), mdp.states, mdp.actions, mdp.actions))
    later: list[Distribution] = [{0.0: 1.0}] * mdp.states
    for step in reversed(range(len(policy))):
        laws: dict[tuple[int, int], Distribution] = defaultdict(lambda: defaultdict(float))
        for s, a in np.argwhere(mdp.allowed).tolist():
            for entry in range(len(mdp.rewards))[mdp.row(s, a, step)]:
                rest = {0.0: 1.0} if mdp.ends[entry] else later[mdp.next_states[entry]]
                for value, chance in rest.items():
                    laws[s, a][mdp.rewards[entry] + value] += mdp.probabilities[entry] * chance
        for s, a, b in np.ndindex(edges.shape[1:]):
            for (x, p), (y, q) in itertools.product(laws[s, a].items(), laws[s, b].items()):
                wins, losses, _ = chances(rater, x, y)
                edges[step, s, a, b] += p * q * (wins - losses)
        later = [laws[s, policy[step, s]] for s in range(mdp.states)]
    return edges


def coin_biases(mdp: MDP, policy: Ints) -> Floats:
    """(H, S, A): the mean of each tail, which is its whole law if every return is 0 or 1."""
    biases, later = np.zeros((len(policy), mdp.states, mdp.actions)), np.zeros(mdp.states)
    for step in reversed(range(len(policy))):
        biases[step] = np.where(mdp.allowed, planning.backup(mdp, step, later, 1.0), 0.0)
        later = biases[step, np.arange(mdp.states), policy[step]]
    return biases


def coin_edges(biases: Floats, batch_size: int, rater: Rater) -> Floats:
    """(H, S, A, A): the edges between batches of such tails, under `zero-one`."""
    mass = np.asarray(binom.pmf(np.arange(batch_size + 1), batch_size, biases[..., None]))
    wins = mass @ (mass.cumsum(axis=-1) - mass).swapaxes(-1, -2)
    return np.asarray((wins - wins.swapaxes(-1, -2)) * (1 - 2 * rater.mistake))


def is_wrong(mix: Composition, result: Result) -> bool:
    """Whether any settled action is beaten, or any equivalent one by more than the tolerance."""
    assert mix.problem.mdp and result.guarantee and isinstance(mix.oracle, SimulatedOracle)
    policy = result.policy.table
    if (size := result.guarantee.batch_size) == 1:
        edges = exact_edges(mix.problem.mdp, policy, mix.oracle.rater())
    else:
        edges = coin_edges(coin_biases(mix.problem.mdp, policy), size, mix.oracle.rater())
    worst = np.take_along_axis(edges.min(axis=3), policy[..., None], axis=2)[..., 0] + 1e-9
    beaten = (result.status == Status.SETTLED) & (worst < 0)
    outside = (result.status == Status.EQUIVALENT) & (worst < -2 * result.guarantee.tolerance)
    return bool((beaten | outside).any())


def error_rate(mix: Composition, seeds: int) -> float:
    return float(np.mean([is_wrong(mix, result) for result in results(mix, seeds)]))


def print_errors() -> None:
    print_header("Instance", "Tolerance", "Wrong at δ = 0.05", "Wrong at δ = 0.3")
    for instance in HARD:
        rates = (f"{error_rate(instance.mix(delta), 1000):.1%}" for delta in (0.05, 0.3))
        print_row(instance.name, instance.tolerance, *rates)


def coins(*biases: float) -> MDP:
    """One state, in which each action pays 1 with its own chance."""
    return MDP.from_rows(
        [(0, a, 0, p if pays else 1 - p, pays) for a, p in enumerate(biases) for pays in (0, 1)]
    )


# In these two, the last coin wins just over 80% of comparisons of 2,048 under `zero-one`.
FAIR, BIASED = coins(*[0.5] * 8, 0.5133), coins(*[0.002] * 8, 0.00342)
HARD_FOR_AUTO = [
    Instance("Eight coins just outside the tolerance", FAIR, 1, "zero-one", 0.05, "auto"),
    Instance("The same with `mistake=0.1`", FAIR, 1, "zero-one:mistake=0.1", 0.05, "auto"),
    Instance("Eight coins that pay once in 500", BIASED, 1, "zero-one", 0.05, "auto"),
    Instance("Two coins, the better wins 55.5%", coins(0.5, 0.5022), 1, "zero-one", 0.05, "auto"),
]


def concedes_too_much(mix: Composition, result: Result) -> bool:
    """Whether a certified action trails another by more standard deviations than the note says."""
    assert mix.problem.mdp and result.guarantee
    policy, terms = result.policy.table, result.guarantee
    biases = coin_biases(mix.problem.mdp, policy)
    chosen = np.take_along_axis(biases, policy[..., None], axis=2)
    spread = np.sqrt((biases * (1 - biases) + chosen * (1 - chosen)) / 2)
    over = biases - chosen > resolution(Terms(terms.batch_size, terms.tolerance)) * spread + 1e-12
    certified = (result.status == Status.SETTLED) | (result.status == Status.EQUIVALENT)
    return bool((over.any(axis=2) & certified).any())


def print_auto_errors(seeds: int = 200) -> None:
    print_header("Instance", "δ", "Wrong", "Beyond the note's bound")
    for instance, delta in itertools.product(HARD_FOR_AUTO, (0.05, 0.3)):
        mix = instance.mix(delta)
        found = results(mix, seeds)
        noted = [r for r in found if "standard deviation" in r.notes[0]]
        wrong = np.mean([is_wrong(mix, r) for r in found])
        beyond = f"{sum(concedes_too_much(mix, r) for r in noted)} of {len(noted)}"
        print_row(instance.name, delta, f"{wrong:.1%}", beyond)


AUTO: list[tuple[str, dict[str, Any], int]] = [
    ("zero-one", {"env": "lottery"}, 200),
    ("bt", {"env": "lottery"}, 20),
    ("zero-one", {"env": "riverswim"}, 10),
    ("zero-one:mistake=0.1", {"env": "riverswim"}, 3),
    ("zero-one", CLIFF, 2),
    ("zero-one", FROZEN, 5),
]


def print_auto() -> None:
    print_header(
        *("Problem", "Oracle", "Seeds", "Tolerance", "Queries (most)", "Episodes"),
        *("Share of the optimum (least)", "Seconds"),
    )
    for oracle, problem, seeds in AUTO:
        mix = assemble("bsad-lean:auto", oracle, **problem)
        found = [Run(mix, seed).execute() for seed in range(100, 100 + seeds)]
        best = mean(found, "optimal_value")
        shares = [1 - (best - mean([r], "value")) / abs(best) for r in found]
        tolerances = sorted(r.guarantee.tolerance for r in found if r.guarantee)
        print_row(
            *(f"`{problem['env']}`", f"`{oracle}`", seeds),
            " to ".join(map(str, sorted({tolerances[0], tolerances[-1]}))),
            f"{mean(found, 'queries'):,.0f} ({max(r.queries for r in found):,})",
            f"{mean(found, 'episodes'):,.0f}",
            f"{np.mean(shares):.1%} ({min(shares):.1%})",
            f"{mean(found, 'seconds'):.2g}",
        )
        if problem is FROZEN:
            wrong = sum(is_wrong(mix, r) or concedes_too_much(mix, r) for r in found)
            print(f"\nOn FrozenLake, {wrong} runs have a wrong certificate or break the note.")


def always(action: int, states: int = 1) -> Policy:
    """The policy that takes one action wherever it may."""
    return Policy(np.full((1, states), action), Labels(), np.ones((1, states), dtype=bool))


def verdicts(mix: Composition, seeds: int) -> tuple[Counter[str], list[Result]]:
    found = results(mix, seeds)
    return Counter(result.findings["verdict"] for result in found), found


# In each, the first policy always takes action 1 and the second action 0.
DUELS: list[tuple[str, str, MDP | str, int]] = [
    ("RiverSwim, right against left", "zero-one", "riverswim", 20),
    ("The same", "zero-one:mistake=0.1", "riverswim", 20),
    ("The lottery, safe against risky", "zero-one", "lottery", 2),
    ("The same", "bt", "lottery", 2),
    ("A coin against its twin", "zero-one", coins(0.5, 0.5), 1),
    ("The same", "bt", coins(0.5, 0.5), 1),
    ("A sure prize against its twin", "zero-one", dice((1,), (1,)), 1),
    ("The first wins 65.5%", "linear", dice((0,), (0.31,)), 1),
]


def print_duels(seeds: int = 1000) -> None:
    names = "first", "second", "equivalent", "open"
    print_header("Policies", "Oracle", *(f"`{name}`" for name in names), "Queries (most)")
    for name, oracle, env, horizon in DUELS:
        states = assemble("duel", env=env, horizon=horizon).problem.model.states
        mix = assemble(Duel(always(1, states), always(0, states)), oracle, env, horizon=horizon)
        counts, found = verdicts(mix, seeds)
        queries = f"{mean(found, 'queries'):.1f} ({max(r.queries for r in found):,})"
        print_row(name, f"`{oracle}`", *(f"{counts[name]:,}" for name in names), queries)


TABLES: dict[str, Callable[[], None]] = {
    "costs": print_costs,
    "bsad": print_savings,
    "errors": print_errors,
    "auto": print_auto,
    "auto-errors": print_auto_errors,
    "duel": print_duels,
}


@click.command(help=__doc__)
@click.argument("tables", nargs=-1, type=click.Choice(list(TABLES)))
def main(tables: tuple[str, ...]) -> None:
    for name in tables or TABLES:
        TABLES[name]()


if __name__ == "__main__":
    main()
