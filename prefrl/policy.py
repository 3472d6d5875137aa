"""A learned policy, to be used in the problem's own terms."""

from typing import Any

import attrs
import numpy as np

from prefrl.arrays import Bools, Ints
from prefrl.errors import InputError, suggest
from prefrl.labels import Labels


@attrs.frozen
class Policy:
    """`table` is (H, S), or (1, S) for a continuing problem, with -1 for a terminal state.

    `decisions`, of the same shape, marks where an episode can be and have a choice. Elsewhere
    the action is forced or arbitrary.
    """

    table: Ints = attrs.field(eq=attrs.cmp_using(eq=np.array_equal))
    labels: Labels = attrs.field(repr=False)
    decisions: Bools = attrs.field(eq=False, repr=False)

    def __call__(self, observation: Any, step: int = 0) -> Any:
        """The action for an observation of the user's own environment, in its own numbering.

        Given a state's name, it returns an action's name. Past the horizon the last row serves.
        """
        action = int(self.table[min(step, len(self.table) - 1), self._index(observation)])
        if action < 0:
            raise InputError(f"State {observation!r} is terminal, so it has no action.")
        if isinstance(observation, str):
            return self.labels.action(action)
        if sizes := self.labels.action_sizes:
            return np.add(np.unravel_index(action, sizes), self.labels.action_starts or 0)
        return action + self.labels.first_action

    def _index(self, observation: Any) -> int:
        labels, states = self.labels, self.table.shape[1]
        if isinstance(observation, str):
            names = labels.states or tuple(map(str, range(states)))
            if observation not in names:
                raise InputError(f"Unknown state {observation!r}. {suggest(observation, names)}")
            return names.index(observation)
        try:
            parts = np.ravel(observation) - np.array(labels.state_starts or 0)
            return int(np.ravel_multi_index(tuple(parts), labels.state_sizes or (states,)))
        except (TypeError, ValueError):
            raise InputError(f"{observation!r} is not a state of this problem.") from None

    def tolist(self) -> list[list[int | None]]:
        """`[step][state]`: an action in the environment's own numbering, or None if terminal."""
        first = self.labels.first_action
        return [[None if a < 0 else a + first for a in row] for row in self.table.tolist()]
