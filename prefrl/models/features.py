"""What can earn a reward, and how much of it a trajectory has: its features φ.

A reward is a weight for each feature, so a return is a dot product. In a tabular problem the
features come in blocks, of which a learner picks some:

    cells      (L, S, A)  taking an action in a state. L is 1 if all steps are alike, else H.
    arrivals   (S,)       arriving in a state
    endings    (S,)       arriving there as the episode ends by itself
    cutoffs    (S,)       being there when the episode is cut off
    outcomes   (K,)       the problem's own outcomes

In a continuous problem they are the outcomes, and the output of a network that reads each step.
Either may have a further block, `bends`: the output of a network that reads a step's outcomes.
"""

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from prefrl.base.arrays import Floats, Ints
from prefrl.base.errors import ContractError
from prefrl.data.labels import Labels
from prefrl.data.trajectories import Trajectory
from prefrl.models.network import Network

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from prefrl.protocols.continuous_world import ContinuousWorld
    from prefrl.protocols.world import World

KINDS = "cells", "arrivals", "endings", "cutoffs", "outcomes"


class FeatureMap:
    """φ has `size` entries, and `blocks` says where each kind lies. The outcomes and their `bends`
    come last."""

    size: int
    blocks: dict[str, slice]
    discount: float
    labels: Labels
    bends: Network | None = None
    _horizon = 0

    def with_bends(self, bends: Network) -> Self:
        """The same features, and then the output of `bends` for a step's outcomes."""
        made, width = copy.copy(self), bends(np.zeros(len(self.labels.outcomes))).size
        made.bends = bends
        made._lay_out(self._tree()["sizes"] | {"bends": width})
        return made

    @property
    def measured(self) -> slice:
        """Where the features lie that depend on a step's outcomes alone."""
        return slice(self.blocks.get("outcomes", slice(self.size, None)).start, self.size)

    def measure(self, outcomes: Floats) -> Floats:
        """Those features, for the `outcomes` (N, K) of N steps."""
        return outcomes if self.bends is None else np.hstack([outcomes, self.bends(outcomes)])

    def _lay_out(self, sizes: dict[str, int]) -> None:
        ends = np.cumsum(list(sizes.values())).tolist()
        self.blocks = {k: slice(end - sizes[k], end) for k, end in zip(sizes, ends, strict=True)}
        self.size = ends[-1]

    def steps(self, trajectory: Trajectory) -> "Floats | csr_array":
        """(steps, size): the features of each step, undiscounted."""
        raise NotImplementedError

    def mean(self, batch: Sequence[Trajectory]) -> Floats:
        """The mean φ (size,) of one side of a comparison, each discounted from its first step."""
        total = np.zeros(self.size)
        for trajectory in batch:
            if len(trajectory):
                total += self.discount ** np.arange(len(trajectory)) @ self.steps(trajectory)
            elif "outcomes" in self.blocks and trajectory.outcomes is not None:
                if self._horizon == 1:  # so that totals are a step's outcomes
                    total[self.measured] += self.measure(trajectory.outcomes)[0]
                else:
                    total[self.blocks["outcomes"]] += trajectory.outcomes[0]
        return total / len(batch)

    def _tree(self) -> dict[str, Any]:
        sizes = {kind: block.stop - block.start for kind, block in self.blocks.items()}
        tree = {"sizes": sizes, "discount": self.discount, "labels": self.labels.to_dict()}
        return tree | {"bends": self.bends and self.bends._tree()}

    @staticmethod
    def _from_tree(tree: dict[str, Any], function: Any) -> "FeatureMap":
        made: Features | ContinuousFeatures
        if "network" in tree:
            made = object.__new__(ContinuousFeatures)
            made.network, made.choices = (
                Network._from_tree(tree["network"], function),
                tree["choices"],
            )
        else:
            made = object.__new__(Features)
            made.columns, made._horizon = tree["columns"], tree["horizon"]
        made.discount, made.labels = tree["discount"], Labels.from_dict(tree["labels"])
        if tree.get("bends"):
            made.bends = Network._from_tree(tree["bends"], None)
        made._lay_out(tree["sizes"])
        return made


class Features(FeatureMap):
    """The blocks named in `kinds`, for a tabular world.

    `columns` (L, S, A) has each cell's number, or `size` for a cell that cannot be visited. With
    `every_cell`, all have a number, so that the first block reshapes to (L, S, A).
    """

    def __init__(
        self, world: "World", kinds: Sequence[str] = ("cells",), every_cell: bool = False
    ) -> None:
        if not kinds or set(kinds) - set(KINDS):
            raise ContractError(f"features come in the kinds {KINDS}, not {kinds}")
        reachable = world.reachable
        self._horizon, states = reachable.shape
        self.discount, self.labels = world.discount, world.labels
        if world.stationary:
            reachable = np.any(reachable, axis=0, keepdims=True)
        counted = ((reachable[..., None] & world.allowed) | every_cell) & ("cells" in kinds)
        sizes = dict.fromkeys(KINDS, int(states))
        sizes |= {"cells": int(counted.sum()), "outcomes": len(self.labels.outcomes)}
        self._lay_out({k: sizes[k] for k in KINDS if k in kinds})
        self.columns: Ints = np.full(counted.shape, self.size)
        self.columns[counted] = np.arange(sizes["cells"])

    def cells(self, states: Ints, actions: Ints, start: int = 0) -> Ints:
        """The column of each step of an episode, or of its tail from step `start`."""
        steps, last = len(actions), len(self.columns) - 1
        layers = np.minimum(np.arange(start, start + steps), last) if last else 0
        return np.asarray(self.columns[layers, states[:steps], actions])

    def of(
        self,
        states: Ints,
        actions: Ints,
        start: int = 0,
        outcomes: Floats | None = None,
        terminated: bool = False,
    ) -> Floats:
        """φ (size,) of an episode, as `world.episode()` gives it, or of its tail."""
        ended = terminated, not terminated
        return self._total(*self._entries(states, actions, start, outcomes, *ended))

    def mean(self, batch: Sequence[Trajectory]) -> Floats:
        if not all(map(len, batch)):
            return super().mean(batch)
        return sum((self._total(*self._read(t)) for t in batch), np.zeros(self.size)) / len(batch)

    def steps(self, trajectory: Trajectory) -> "csr_array":
        from scipy.sparse import csr_array

        steps, columns, amounts = self._read(trajectory)
        return csr_array((amounts, (steps, columns)), (len(trajectory), self.size + 1))[:, :-1]

    def count(self, trajectories: Sequence[Trajectory]) -> "csr_array":
        """(N, size): φ of each trajectory, as sparse rows."""
        from scipy.sparse import csr_array, hstack

        parts = [
            self._entries(t.states, t.actions, t.start, None, *self._end(t)) for t in trajectories
        ]
        rows = np.repeat(np.arange(len(parts)), [len(part[0]) for part in parts])
        steps, columns, amounts = map(np.concatenate, zip(*parts, strict=True))
        shape = len(parts), self.size + 1
        events = csr_array((amounts * self.discount**steps, (rows, columns)), shape)
        if self.measured.start == self.size:
            return events[:, :-1]
        width = len(self.labels.outcomes)
        each = [
            np.zeros((len(t), width)) if t.outcomes is None else t.outcomes for t in trajectories
        ]
        weights = self.discount ** np.concatenate([np.arange(len(t)) for t in each])
        sums = csr_array((weights, np.arange(len(weights)), np.cumsum([0, *map(len, each)])))
        totals = csr_array(sums @ self.measure(np.vstack(each)))
        return csr_array(hstack([events[:, : self.measured.start], totals], format="csr"))

    def table(self, theta: Floats) -> Floats:
        """The cells of `theta` (size,) as rewards (L, S, A), with 0 where there is no feature."""
        return np.concatenate((theta, (0.0,)))[self.columns]

    def _total(self, steps: Ints, columns: Ints, amounts: Floats) -> Floats:
        weights = amounts if self.discount == 1 else amounts * self.discount**steps
        return np.asarray(np.bincount(columns, weights, self.size + 1)[:-1], dtype=float)

    def _read(self, t: Trajectory) -> tuple[Ints, Ints, Floats]:
        return self._entries(t.states, t.actions, t.start, t.outcomes, *self._end(t))

    def _end(self, t: Trajectory) -> tuple[bool, bool]:
        """Whether a trajectory ends by itself, and whether it is cut off."""
        return t.terminated, t.truncated or t.start + len(t) == self._horizon

    def _entries(
        self,
        states: Ints,
        actions: Ints,
        start: int,
        outcomes: Floats | None,
        ended: bool,
        cut: bool,
    ) -> tuple[Ints, Ints, Floats]:
        """For each feature that occurs: its step, its column, and its amount."""
        every, blocks = np.arange(len(actions)), self.blocks
        steps, columns = [every], [self.cells(states, actions, start)]
        if len(blocks) == 1 and "cells" in blocks:
            return every, columns[0], np.ones(len(every))
        if "arrivals" in blocks:
            steps.append(every)
            columns.append(blocks["arrivals"].start + states[1:])
        if len(every) and (last := blocks.get("endings" if ended else "cutoffs" if cut else "")):
            steps.append(every[-1:])
            columns.append(last.start + states[-1:])
        amounts = [np.ones(sum(map(len, steps)))]
        if "outcomes" in blocks and outcomes is not None:
            outcomes = self.measure(outcomes)
            step, column = outcomes.nonzero()
            steps.append(step)
            columns.append(blocks["outcomes"].start + column)
            amounts.append(outcomes[step, column])
        return np.concatenate(steps), np.concatenate(columns), np.concatenate(amounts)

    def _tree(self) -> dict[str, Any]:
        return super()._tree() | {"columns": self.columns, "horizon": self._horizon}


class ContinuousFeatures(FeatureMap):
    """The block `network`, and then any `outcomes`, for a continuous world.

    The network reads a row for each step: the observation, the action (one-hot if there are a few
    `choices`), the next observation, and 1 if the episode ends by itself there.
    """

    def __init__(self, world: "ContinuousWorld", network: Network, outcomes: bool = True) -> None:
        self.network, self.discount, self.labels = network, world.discount, world.labels
        self.choices = int(getattr(world.action_space, "n", 0))
        width = 2 * world.observation_space.shape[0] + (self.choices or world.action_space.shape[0])
        sizes = {"network": network(np.zeros((1, width + 1))).shape[1]}
        self._lay_out(sizes | ({"outcomes": len(self.labels.outcomes)} if outcomes else {}))

    def rows(self, before: Floats, actions: NDArray[Any], after: Floats, ends: Any) -> Floats:
        """What the network reads for these N steps."""
        moves = np.eye(self.choices)[actions] if self.choices else actions
        return np.column_stack([before, moves, after, np.broadcast_to(ends, len(actions))])

    def steps(self, trajectory: Trajectory) -> Floats:
        t = trajectory
        ends = (np.arange(len(t)) == len(t) - 1) & t.terminated
        found: Floats = self.network(self.rows(t.states[:-1], t.actions, t.states[1:], ends))
        if not (missing := self.size - found.shape[1]):
            return found
        rest = np.zeros((len(t), missing)) if t.outcomes is None else self.measure(t.outcomes)
        return np.hstack([found, rest])

    def _tree(self) -> dict[str, Any]:
        return super()._tree() | {"network": self.network._tree(), "choices": self.choices}
