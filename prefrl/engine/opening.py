"""The host and the world that suit a problem. Nothing above the engine tells the kinds apart."""

from typing import Any

from prefrl.data.declarations import Budget
from prefrl.engine.base_host import BaseHost
from prefrl.engine.base_world import RunInputs, RunOutputs
from prefrl.engine.continuous import ContinuousHost, PlainWorld
from prefrl.engine.host import Host
from prefrl.engine.world import CompiledWorld


def open_host(problem: Any, oracle: Any, budget: Budget, seed: int) -> BaseHost:
    """A fresh host for one run, or for episodes that only measure a policy."""
    kind = Host if problem.state_space.finite else ContinuousHost
    return kind(problem, oracle, budget, seed)


def open_world(host: Any, outputs: RunOutputs, inputs: RunInputs) -> CompiledWorld | PlainWorld:
    """The learner's side of a host."""
    kind = CompiledWorld if isinstance(host, Host) else PlainWorld
    return kind(host, outputs, inputs)
