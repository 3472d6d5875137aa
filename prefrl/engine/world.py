"""The world as a learner holds it, in Python and in compiled code. See `protocols.World`."""

import logging
import operator
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from prefrl.arrays import Bools, Floats, Ints
from prefrl.declarations import Assessment, Budget
from prefrl.engine import batches, episodes, records
from prefrl.engine.core import CORE
from prefrl.engine.host import Host
from prefrl.errors import ContractError
from prefrl.mdp.table import MDP
from prefrl.trajectories import Answer, Comparison, Episodes

log = logging.getLogger("prefrl")
ATTRIBUTES = (
    *("states", "actions", "horizon", "discount", "continuing", "stationary", "black_box"),
    *("reward_low", "reward_high", "episodes", "queries", "live", "terminated", "clock"),
)
ANSWERS = tuple(Answer)


@attrs.define
class Statements:
    """What the learner has told the world."""

    policy: Ints | Callable[[], Ints] | None = None
    assessment: Callable[[], Assessment] | None = None
    identified: bool = False
    expected_queries: int | None = None
    notes: list[str] = attrs.Factory(list)
    warnings: list[str] = attrs.Factory(list)


def _field(name: str) -> Any:
    return property(operator.attrgetter(f"_core.{name}"))


def _table(policy: Ints) -> Ints:
    table = np.asarray(policy)
    if table.ndim != 2 or table.dtype.kind not in "iu":
        raise ContractError("a policy must be an array of integers with shape (horizon, states)")
    return table.astype(np.int64, copy=False)


class CompiledWorld:
    """Implements `World`. Each method is a thin call into the compiled function of its name."""

    _numba_type_ = records.view_type("prefrl.World", CORE, ATTRIBUTES)

    states: int = _field("states")
    actions: int = _field("actions")
    horizon: int = _field("horizon")
    discount: float = _field("discount")
    continuing: bool = _field("continuing")
    stationary: bool = _field("stationary")
    black_box: bool = _field("black_box")
    reward_low: float = _field("reward_low")
    reward_high: float = _field("reward_high")
    episodes: int = _field("episodes")
    queries: int = _field("queries")
    live: bool = _field("live")
    terminated: bool = _field("terminated")
    clock: int = _field("clock")

    def __init__(
        self,
        host: Host,
        statements: Statements,
        budget: Budget,
        knows_dynamics: bool = False,
        earlier: Sequence[Comparison] = (),
    ) -> None:
        self._host, self._core, self._address = host, host.core, host.core._address
        self._said = statements
        self._knows_dynamics = knows_dynamics
        self._earlier = earlier
        self.budget = budget
        self.rng = host.learner_rng
        self.rater = host.rater
        self.additive = host.problem.additive
        self.branching = host.problem.branching
        # Copies, so that a learner cannot change the problem for later runs.
        self.allowed: Bools = host.problem.model.allowed.copy()
        self.reachable: Bools = host.problem.reachable.copy()

    def dynamics(self) -> MDP:
        mdp = self._host.problem.mdp
        if mdp is None or not self._knows_dynamics:
            raise ContractError("it read the table without declaring Need.DYNAMICS in its `needs`")
        return attrs.evolve(mdp, rewards=None)

    def running(self) -> bool:
        return episodes.is_running(self._core)

    def random(self) -> float:
        return episodes.random(self._core)

    def reset(self) -> int:
        return episodes.reset(self._core)

    def step(self, action: int) -> int:
        return episodes.step(self._core, operator.index(action))

    def finish(self, policy: Ints) -> None:
        episodes.finish(self._core, _table(policy))

    def play(self, policy: Ints) -> None:
        episodes.play(self._core, _table(policy))

    def episode(self) -> tuple[Ints, Ints]:
        steps = self._core.clock
        return self._host.visited[: steps + 1].copy(), self._host.taken[:steps].copy()

    def rewards(self) -> Floats:
        episodes.show_rewards(self._core)
        return np.array(self._host.shown[: self._core.clock])

    def with_rewards(
        self, source: Callable[[], Floats], low: float, high: float
    ) -> "CompiledWorld":
        self._host.relabel_with(source, low, high)
        return self

    def new_batch(self, readable: bool = False) -> int:
        return int(self.new_batches(1, readable)[0])

    def new_batches(self, count: int, readable: bool = False) -> Ints:
        if operator.index(count) < 0:
            raise ContractError("it asked for a negative number of batches")
        oracle_reads = self._core.can_compare and not self._core.simulated
        return self._host.pool.new_batches(int(count), bool(readable) or oracle_reads)

    def file(self, batch: int, start: int) -> None:
        batches.file(self._core, batch, start)

    def collect(self, batch: int, policy: Ints, count: int) -> None:
        batches.collect(self._core, batch, _table(policy), count)

    def size(self, batch: int) -> int:
        return batches.size(self._core, batch)

    def clear(self, batch: int) -> None:
        batches.clear(self._core, batch)

    def read(self, batch: int) -> Episodes:
        core = self._core
        count, horizon = batches.size(core, batch), core.horizon
        whole, rewards = np.empty((count, 2 * horizon + 2), np.int64), np.empty((count, horizon))
        terminated = np.empty(count, bool)
        batches.read(core, batch, whole, rewards, terminated)
        shown = rewards if core.numbers and not core.relabelling else None
        states, actions = whole[:, : horizon + 1], whole[:, horizon + 1 : -1]
        return Episodes(states, actions, shown, whole[:, -1], terminated)

    def compare(self, first: int, second: int) -> Answer:
        return ANSWERS[batches.compare(self._core, first, second)]

    def earlier_comparisons(self) -> Sequence[Comparison]:
        return self._earlier

    def recommend(self, policy: Ints | Callable[[], Ints]) -> None:
        self._said.policy = policy

    def assess(self, assessment: Callable[[], Assessment]) -> None:
        self._said.assessment = assessment

    def identified(self) -> None:
        self._said.identified = True

    def expect_queries(self, count: int) -> None:
        self._said.expected_queries = int(count)

    def note(self, text: str) -> None:
        if text not in self._said.notes:
            self._said.notes.append(text)

    def warn(self, text: str) -> None:
        if text not in self._said.warnings:
            self._said.warnings.append(text)
            log.warning(text)


for _name in "running", "random", "reset", "step", "finish", "play", "episode", "rewards":
    records.add_method(_name, CORE, getattr(episodes, _name))
for _name in "file", "collect", "size", "clear", "compare":
    records.add_method(_name, CORE, getattr(batches, _name))
