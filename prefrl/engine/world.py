"""The world as a learner holds it, in Python and in compiled code. See `protocols.World`."""

import operator
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from prefrl.base.arrays import Bools, Floats, Ints
from prefrl.base.errors import ContractError
from prefrl.data.trajectories import Answer, Episodes, Trajectory
from prefrl.engine import batches, episodes, records
from prefrl.engine.base_world import RunInputs, RunOutputs, SharedWorld, field
from prefrl.engine.core import CORE
from prefrl.engine.host import Host
from prefrl.engine.jit import Compiled
from prefrl.tabular.table import MDP

ANSWERS = tuple(Answer)


def _table(policy: Ints) -> Ints:
    table = np.asarray(policy)
    if table.ndim != 2 or table.dtype.kind not in "iu":
        raise ContractError("a policy must be an array of integers with shape (horizon, states)")
    return table.astype(np.int64, copy=False)


class CompiledWorld(SharedWorld):
    """Implements `World`. Each method is a thin call into the compiled function of its name."""

    _numba_type_: records.View
    _host: Host

    continuous = False
    states: int = field("states")
    actions: int = field("actions")
    stationary: bool = field("stationary")
    black_box: bool = field("black_box")
    reward_low: float = field("reward_low")
    reward_high: float = field("reward_high")
    episodes: int = field("episodes")
    steps: int = field("steps")

    def __init__(self, host: Host, outputs: RunOutputs, inputs: RunInputs) -> None:
        super().__init__(host, outputs, inputs)
        self._address, problem = host.core._address, host.problem
        self.branching = problem.branching
        # Copies, so that a learner cannot change the problem for later runs.
        self.allowed: Bools = problem.model.allowed.copy()
        self.reachable: Bools = problem.reachable.copy()
        self._log = problem.dataset
        self.log = self._log and attrs.evolve(self._log, rewards=None)

    def dynamics(self) -> MDP:
        mdp = self._host.problem.mdp
        if mdp is None or not (self._inputs.knows_dynamics or self.log):
            raise ContractError("it read the table without declaring Need.DYNAMICS in its `needs`")
        return attrs.evolve(mdp, rewards=None, log=self.log)

    def recorded(self, episodes: Sequence[int]) -> list[Trajectory]:
        if self._log is None:
            raise ContractError("it asked for recorded episodes, and the problem has no log")
        return [self._host.hide(self._log.episode(int(e), self.horizon)) for e in episodes]

    def _trajectory(self) -> Trajectory:
        return self._host.trajectory()

    def sample(self, policy: Ints, count: int = 1) -> list[Trajectory]:
        table, played = _table(policy), list[Trajectory]()
        while len(played) < count and self.running():
            episodes.play(self._core, table)
            played.append(self.trajectory())
        return played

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

    def outcome(self, index: int) -> float:
        return episodes.outcome(self._core, index)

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
        return self._host.memory.new_batches(int(count), bool(readable) or oracle_reads)

    def file(self, batch: int, start: int) -> None:
        batches.file(self._core, batch, start)

    def collect(self, batch: int, policy: Ints, count: int) -> None:
        batches.collect(self._core, batch, _table(policy), count)

    def size(self, batch: int) -> int:
        return batches.size(self._core, batch)

    def clear(self, batch: int) -> None:
        batches.clear(self._core, batch)

    def read(self, batch: int) -> Episodes:
        return self._host.memory.read(batch)

    def compare(self, first: int, second: int) -> Answer:
        return ANSWERS[batches.compare(self._core, first, second)]


# Compiled code gets each field of the core and each compiled function that the class itself offers.
_fields = [name for name in CORE.members if isinstance(getattr(CompiledWorld, name, 0), property)]
CompiledWorld._numba_type_ = records.view_type("prefrl.World", CORE, _fields)
for _name, _function in (vars(episodes) | vars(batches)).items():
    if isinstance(_function, Compiled) and hasattr(CompiledWorld, _name):
        records.add_method(_name, _function)
