"""Lets one plain function, or a simulator, stand for a component."""

import inspect
from collections.abc import Callable
from typing import Any

import attrs
from numpy.random import Generator

from prefrl.data.trajectories import Answer, Batch, Trajectory
from prefrl.protocols.world import World


class FunctionComponent:
    """Meets all four protocols by passing each call on. Attributes such as `needs` are the
    function's own."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.__doc__ = function.__doc__
        vars(self).update(getattr(function, "__dict__", {}))
        third = list(inspect.signature(function).parameters.values())[2:3]
        self._takes_rng = any(p.name == "rng" or p.default is p.empty for p in third)

    def learn(self, world: World) -> None:
        self.function(world)

    def compare(self, first: Batch, second: Batch, rng: Generator) -> Answer:
        answer: Answer = self.function(*(first, second, rng)[: 2 + self._takes_rng])
        return answer

    def score(self, trajectory: Trajectory) -> float:
        return float(self.function(trajectory))

    def build(self) -> Any:
        return self.function()


@attrs.frozen
class SimulatorComponent:
    """A simulator that was passed as the environment itself."""

    simulator: Any

    def build(self) -> Any:
        return self.simulator


def unwrapped(component: object) -> object:
    return component.simulator if isinstance(component, SimulatorComponent) else component
