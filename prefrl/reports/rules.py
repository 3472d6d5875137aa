"""A policy as a few rules over the attributes of states, and what that loses.

Trees are grown, best split first, so as to give away as little as they can of the learned reward.
Without one, they are grown to agree with as many of the policy's decisions as they can.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prefrl.base.arrays import Bools, Floats, Ints
from prefrl.base.numerals import figure
from prefrl.problems.base import Problem
from prefrl.reports.evidence import TabularReward, visits

MOST_RULES = 10
PRICE = 0.004  # the loss that a further rule must save to be worth reading
ROOTS = 5  # attributes that are tried for the first split
STRAYING = 0.05  # so that states beside the policy's own path get a sensible action too
FEW_ACTIONS = 6  # up to so many, a split also weighs which action stands in for which
STEP = "the step"


class Rule(NamedTuple):
    """Where `condition` holds, take the first of `actions` that is allowed."""

    condition: str
    actions: list[str]
    share: float  # of the decisions


class Rules(NamedTuple):
    """`loss` is a share of what the best policy gains on chance, or else of the decisions."""

    rules: list[Rule]
    policy: Ints
    loss: float
    by_reward: bool


class _Column(NamedTuple):
    """An attribute: its distinct values in order, and each case's place among them."""

    name: str
    values: NDArray[Any]
    codes: Ints

    def words(self, kept: Bools) -> str:
        """The condition that the value is one of those `kept`."""
        values = self.values[kept].tolist()
        if self.values.dtype.kind not in "iuf":
            others = self.values[~kept].tolist()
            negated = len(others) < len(values)
            listed = " or ".join(map(str, others if negated else values))
            return f"{self.name} is {'not ' * negated}{listed}"
        low, high = (figure(value, 6) for value in (values[0], values[-1]))
        if low == high:
            return f"{self.name} is {low}"
        if kept[0] or kept[-1]:
            return f"{self.name} is {f'at most {high}' if kept[0] else f'at least {low}'}"
        return f"{self.name} is {low} to {high}"


class _Leaf(NamedTuple):
    cases: Ints
    kept: dict[int, Bools]  # for each column that it tests, the values that lead here


class _Split(NamedTuple):
    saving: float
    halves: list[_Leaf]


def _splits(leaf: _Leaf, columns: list[_Column], costs: Floats) -> list[_Split]:
    """The best split on each column that saves anything, the best first."""
    total, found = costs[leaf.cases].sum(axis=0), []
    for at, column in enumerate(columns):
        codes, count = column.codes[leaf.cases], len(column.values)
        sums = np.column_stack([np.bincount(codes, cost, count) for cost in costs[leaf.cases].T])
        ordered = column.values.dtype.kind in "iuf"
        left = sums.cumsum(axis=0) if ordered else sums
        savings = total.min() - left.min(axis=1) - (total - left).min(axis=1)
        if savings[cut := int(savings.argmax())] > 1e-9 * abs(total.max()):
            goes = np.arange(count) <= cut if ordered else np.arange(count) == cut
            before = leaf.kept.get(at, np.ones(count, dtype=bool))
            halves = [
                _Leaf(leaf.cases[g[codes]], leaf.kept | {at: before & g}) for g in (goes, ~goes)
            ]
            found.append(_Split(float(savings[cut]), halves))
    return sorted(found, key=lambda split: -split.saving)


def _trees(columns: list[_Column], costs: Floats) -> Iterator[list[_Leaf]]:
    """The leaves of ever larger trees. The best first split can be a dead end, so it tries more."""

    def best(leaves: list[_Leaf]) -> list[_Split]:
        return [next(iter(_splits(leaf, columns, costs)), _Split(0.0, [])) for leaf in leaves]

    yield [root := _Leaf(np.arange(len(costs)), {})]
    for _, leaves in _splits(root, columns, costs)[:ROOTS]:
        splits = best(leaves)
        while True:
            yield leaves
            at = int(np.argmax([split.saving for split in splits]))
            if len(leaves) == MOST_RULES or not (halves := splits[at].halves):
                break
            leaves = [*leaves[:at], *halves, *leaves[at + 1 :]]
            splits[at : at + 1] = best(halves)


def _plans(possible: Bools) -> Ints:
    """(P, 2): an action, and the one that stands in where it is not allowed."""
    actions, always = range(possible.shape[1]), np.asarray(possible.all(axis=0))
    few = len(actions) <= FEW_ACTIONS
    return np.array([(a, b) for a in actions for b in (actions if few and not always[a] else [a])])


def simplify(problem: Problem, policy: Ints, reward: TabularReward | None) -> Rules | None:
    """None if the states have no attributes. `policy` is (rows, S)."""
    labels, allowed = problem.labels, problem.model.allowed
    steps, states = np.nonzero(problem.decisions[: len(policy)])
    if not labels.attributes or not len(states):
        return None
    given = {name: np.array(values)[states] for name, values in labels.attributes.items()}
    columns = [
        _Column(name, *np.unique(values, return_inverse=True))
        for name, values in (*given.items(), (STEP, steps))
    ]
    own, span = visits(problem, policy)[steps, states], 0.0
    if reward is not None:
        q = reward.best_q()
        span, full = reward.value(q.argmax(axis=2)) - reward.value(None), reward.value(policy)
    if reward is not None and span > 0:
        regrets = q[steps, states].max(axis=1, keepdims=True) - q[steps, states]
    else:
        regrets = (np.arange(allowed.shape[1]) != policy[steps, states, None]).astype(float)
    possible = allowed[states]
    plans = _plans(possible)
    # Where a plan has no allowed action, a rule falls back on another, which counts as average.
    average = np.mean(regrets, axis=1, keepdims=True, where=possible)
    firsts, seconds = plans.T
    fallen = np.where(possible, regrets, average)[:, seconds]
    costs = visits(problem, policy, STRAYING)[steps, states, None] * np.where(
        possible[:, firsts], regrets[:, firsts], fallen
    )

    best = None
    for leaves in _trees(columns, costs):
        simple, rules = policy.copy(), []
        for leaf in leaves:
            left, order = leaf.cases, []
            while len(left):
                usable = possible[left][:, firsts].any(axis=0)
                useful = np.where(usable, costs[left].sum(axis=0), np.inf)
                order.append(action := int(firsts[useful.argmin()]))
                served, left = left[possible[left, action]], left[~possible[left, action]]
                simple[steps[served], states[served]] = action
            condition = " and ".join(columns[at].words(kept) for at, kept in leaf.kept.items())
            share = float(own[leaf.cases].sum() / max(own.sum(), 1e-300))
            rules.append(Rule(condition, [labels.action(action) for action in order], share))
        if reward is not None and span > 0:
            loss = max(full - reward.value(simple), 0.0) / span
        else:
            loss = float(own @ (simple != policy)[steps, states] / max(own.sum(), 1e-300))
        if best is None or loss + PRICE * (len(rules) - len(best.rules)) < best.loss:
            best = Rules(sorted(rules, key=lambda rule: -rule.share), simple, loss, span > 0)
    return best
