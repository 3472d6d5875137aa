"""What an explanation needs of a problem: to play the policy, today's rule, and rules between."""

import abc
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prefrl.base.arrays import Floats, Ints
from prefrl.data.trajectories import Trajectory
from prefrl.problems.base import Problem
from prefrl.reports.evidence import Evidence
from prefrl.reports.explanation.rules import Choice, Rules
from prefrl.runs.comparison import gains_of
from prefrl.runs.monte_carlo import LEARNED, interval

MOST_CHOICES = 12
STATE = "the state"

Who = Rules | None  # None is the policy, and rules with no clause are today's rule
POLICY: Who = None
AS_TODAY: Rules = ()


class Cases(NamedTuple):
    """N decisions, each of which an episode makes `weights` times.

    A regret is the learned reward that an action loses, if the policy takes over afterwards. Where
    that is not known, it says how far the action is from the policy's.
    """

    columns: list[NDArray[Any]]
    states: NDArray[Any]
    weights: Floats
    regrets: Floats  # (N, C) of each choice. One that is not allowed has that of today's rule.
    usual: Floats  # the regret of today's rule
    today: Floats  # (N, C): the chance that today's rule makes each choice


class Player(abc.ABC):
    """Totals have the columns of `monte_carlo.sample`, and rows of the same number share luck.

    `names` are those of the columns of `Cases`. Without a `baseline`, today's rule is the log's
    behaviour, or else the first allowed action.
    """

    baseline: Any
    _policy: Any
    names: list[str]
    choices: list[Choice]

    def __init__(self, evidence: Evidence) -> None:
        assert evidence.problem is not None
        self.evidence, self.problem = evidence, evidence.problem

    @property
    def complete(self) -> bool:
        """Rules must cover every case, since today's is nothing that they could fall back on."""
        return False

    def _played(self, who: Who) -> Any:
        return self._policy if who is None else self.follow(who)

    def lead(self, first: Who, second: Who, rough: bool = False) -> Floats:
        """The rows by which one's totals exceed the other's, under the same luck."""
        ours, theirs = self.totals(first), self.totals(second, rough)
        count = min(len(ours), len(theirs))
        return ours[:count] - theirs[:count]

    def gains(self, leads: Floats) -> Floats | None:
        """A lead's worth: an estimate and then draws, in the evidence's `unit` if it has one."""
        weights, draws = self.evidence.weights, self.evidence.draws
        if np.isnan(leads[:, LEARNED]).any():
            return None
        if weights is None or self.evidence.unit is None:
            weights, draws = np.zeros(0), None
        return gains_of(leads, weights, draws)[0]

    def records(self, states: NDArray[Any], weights: Floats, choice: Choice) -> float:
        """How many records it is known by, what a choice does in states that count so much."""
        return math.inf

    def interval(self, values: Floats) -> tuple[float, float]:
        """The 90% interval of the mean of a column of totals."""
        return interval(values, 0.9)

    @abc.abstractmethod
    def follow(self, rules: Rules) -> Any:
        """The policy that the rules make of today's."""

    @abc.abstractmethod
    def adopt_baseline(self, rules: Rules) -> None:
        """From now on, take these rules for today's."""

    @abc.abstractmethod
    def cases(self, who: Who) -> Cases:
        """The decisions that it meets in practice."""

    @abc.abstractmethod
    def practice(self, who: Who) -> Floats:
        """Its mean totals, for choosing among rules."""

    @abc.abstractmethod
    def totals(self, who: Who, rough: bool = False) -> Floats:
        """Rows whose mean is its expected totals. `gains` and `interval` read their error."""

    @abc.abstractmethod
    def episodes(self, who: Who) -> Floats:
        """The totals of single episodes."""

    @abc.abstractmethod
    def episode(self, who: Who, index: int) -> Trajectory:
        """One of the first `episodes`."""


def state_columns(problem: Problem) -> dict[str, NDArray[Any]]:
    """Each state's attributes, and its name if they do not tell all decisions apart."""
    labels = problem.labels
    if labels.bins and labels.bins.tested:
        readings = (labels.bins.readings[at] for at in labels.bins.tested)
        return {r.name: np.array([*map(r.decode, r.typical)]) for r in readings}
    columns = {name: np.array(values) for name, values in labels.attributes.items()}
    deciding = np.flatnonzero(problem.decisions.any(axis=0)).tolist()
    described = {tuple(values[s] for values in labels.attributes.values()) for s in deciding}
    if len(described) < len(deciding) or not columns:
        states = np.arange(problem.model.states)
        columns[STATE] = np.array(labels.states) if labels.states else states
    return columns


def observe(problem: Problem, states: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """What is known of these states, as named columns."""
    if problem.state_space.finite:
        return {name: column[states] for name, column in state_columns(problem).items()}
    names = problem.labels.states or [f"observation {at}" for at in range(states.shape[1])]
    return dict(zip(names, states.T, strict=True))


def likeliest(policy: NDArray[Any]) -> Ints:
    """The actions (rows, S) of a tabular policy, which may be chances (rows, S, A)."""
    return np.asarray(policy.argmax(axis=2) if policy.ndim == 3 else policy)


def commonest(uses: Sequence[NDArray[Any]]) -> Ints:
    """The actions that rules may choose, from how often (A,) each of some policies takes them."""
    total = np.sum(uses, axis=0)
    order = np.argsort(-total, kind="stable")[:MOST_CHOICES]
    return np.sort(order[: max(np.count_nonzero(total), 1)])
