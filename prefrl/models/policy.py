"""A learned policy, to be used in the problem's own terms."""

import os
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import attrs
import numpy as np

import prefrl.limits as limits
from prefrl.base.arrays import Bools, Floats, Ints, joint_mask, unflatten
from prefrl.base.errors import InputError
from prefrl.data.labels import Labels
from prefrl.data.spaces import Finite, Real, require_step
from prefrl.models import saving
from prefrl.models.network import Network
from prefrl.models.rule import Rule


def _outline(network: Network | None) -> object:
    return network and saving.digest(network._tree())


@attrs.frozen
class Policy:
    """`table` is (H, S), or (1, S) for a `continuing` problem, with -1 for a terminal state.

    `decisions`, of the same shape, marks where an episode can be and have a choice. Elsewhere
    the action is forced or arbitrary. A continuous problem's policy is a `network` instead. Its
    table has no rows, and a column for each number in an observation.
    """

    table: Ints = attrs.field(eq=attrs.cmp_using(eq=np.array_equal))
    labels: Labels = attrs.field(repr=False)
    decisions: Bools = attrs.field(eq=False, repr=False)
    network: Network | None = attrs.field(default=None, eq=_outline, repr=False)
    continuing: bool = attrs.field(default=False, eq=False, repr=False)
    _warned: list[bool] = attrs.field(factory=list, init=False, eq=False, repr=False)

    @classmethod
    def of(cls, network: Network, labels: Labels, size: int) -> "Policy":
        """The policy that gives observations of `size` numbers to `network`."""
        return cls(np.zeros((0, size), np.int64), labels, np.zeros((0, size), bool), network)

    @property
    def rule(self) -> Rule | None:
        """The user's own function, if that is what acts."""
        return self.network.rule_of if self.network else None

    def __call__(self, observation: Any, step: int = 0, action_mask: Any = None) -> Any:
        """The action for an observation of the user's own environment, in its own numbering.

        Given a state's name, it returns an action's name. Past the horizon the last row serves,
        with one warning. An action that the `action_mask` forbids, or the one in the observation,
        gives way to a network's next best, or else to the first that it allows.
        """
        require_step(step)
        if action_mask is None and isinstance(observation, Mapping):
            action_mask = observation.get("action_mask")
        if action_mask is not None:
            action_mask = joint_mask(action_mask, self.labels.action_sizes)
        if self.network is not None:
            return self._act(self.network, observation, step, action_mask)
        rows, states = self.table.shape
        if step >= rows and not (self.continuing or self._warned):
            self._warned.append(True)
            warnings.warn(
                f"Step {step} is past this policy's horizon of {rows}, so it acts as if each step "
                "were the last. For an operation that never ends, learn with --discount.",
                stacklevel=2,
            )
        state = self.labels.state_space(states).encode(observation)
        action = int(self.table[min(step, rows - 1), state])
        if action < 0:
            raise InputError(f"State {observation!r} is terminal, so it has no action.")
        named, action = isinstance(observation, str), self._permitted(action, action_mask)
        return self.labels.action(action) if named else self._choices.decode(action)

    @property
    def _choices(self) -> Finite:
        return self.labels.action_space(limits.ACTIONS)

    def _permitted(self, action: int, mask: Bools | None) -> int:
        if mask is not None and (len(mask) <= action or not mask.any()):
            raise InputError(f"The action mask {mask.tolist()} is too short, or allows no action.")
        return action if mask is None or mask[action] else int(mask.argmax())

    def _act(self, network: Network, observation: Any, step: int, mask: Bools | None) -> Any:
        row = Real.unbounded(self.table.shape[1]).encode(observation)
        action = np.asarray(network(row, step, mask))
        if action.dtype.kind in "biu" and not action.ndim:
            return self._choices.decode(self._permitted(int(action), mask))
        if self.labels.action_form:
            return unflatten(self.labels.action_form, action.ravel())
        return action.astype(np.float32).reshape(self.labels.action_sizes or -1)

    def tolist(self) -> list[list[int | None]]:
        """`[step][state]`: an action in the environment's own numbering, or None if terminal."""
        first = self.labels.first_action
        return [[None if a < 0 else a + first for a in row] for row in self.table.tolist()]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it to a file, as arrays and JSON."""
        saving.save(path, "policy", self._tree())

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], function: Callable[[Floats], Any] | None = None
    ) -> "Policy":
        """Read what `save` wrote. If it used a Python `function`, give that again."""
        return saving.load(path, "policy", lambda tree: cls._from_tree(tree, function))

    def _digest(self) -> str:
        return saving.digest(self._tree())

    def _tree(self) -> dict[str, Any]:
        return {
            "table": self.table,
            "labels": self.labels.to_dict(),
            "decisions": self.decisions,
            "network": self.network and self.network._tree(),
            "continuing": self.continuing,
        }

    @classmethod
    def _from_tree(cls, tree: dict[str, Any], function: Any = None) -> "Policy":
        network = None if tree["network"] is None else Network._from_tree(tree["network"], function)
        labels = Labels.from_dict(tree["labels"])
        return cls(tree["table"], labels, tree["decisions"], network, tree["continuing"])
