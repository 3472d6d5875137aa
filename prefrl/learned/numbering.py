"""From a user's own observations and actions to prefrl's, and back."""

from typing import Any

import numpy as np

from prefrl.base.arrays import Ints, flatten, unflatten
from prefrl.base.errors import InputError, suggest
from prefrl.vocabulary.labels import Labels


def state_index(labels: Labels, states: int, observation: Any) -> int:
    """The number of a state that is given by its name, or as the environment observes it."""
    if isinstance(observation, str):
        return _named("state", observation, labels.states or tuple(map(str, range(states))))
    try:
        parts = _whole(observation) - np.array(labels.state_starts or 0)
        return int(np.ravel_multi_index(tuple(parts), labels.state_sizes or (states,)))
    except (TypeError, ValueError):
        raise InputError(f"{observation!r} is not a state of this problem.") from None


def action_index(labels: Labels, actions: int, action: Any) -> int:
    """The number of an action that is given by its name, or as the environment takes it."""
    if isinstance(action, str):
        return _named("action", action, tuple(map(labels.action, range(actions))))
    try:
        parts = _whole(action) - np.array(labels.action_starts or labels.first_action)
        return int(np.ravel_multi_index(tuple(parts), labels.action_sizes or (actions,)))
    except (TypeError, ValueError):
        raise InputError(f"{action!r} is not an action of this problem.") from None


def own_action(labels: Labels, action: int) -> Any:
    """An action as the environment takes it."""
    if sizes := labels.action_sizes:
        parts = np.add(np.unravel_index(action, sizes), labels.action_starts or 0)
        return unflatten(labels.action_form, parts) if labels.action_form else parts
    return action + labels.first_action


def require_step(step: Any) -> None:
    """Refuse anything but a whole number from 0."""
    if not isinstance(step, int | np.integer) or step < 0:
        raise InputError(f"Steps are whole numbers that count from 0, and {step!r} is not one.")


def _whole(member: Any) -> Ints:
    """Trainers hand over floats for a finite space, such as 1.0 for a bit."""
    row = flatten(member)
    if row.dtype.kind not in "biu" and not (np.isfinite(row).all() and (row % 1 == 0).all()):
        raise ValueError
    return row.astype(np.int64)


def _named(what: str, name: str, names: tuple[str, ...]) -> int:
    if name not in names:
        raise InputError(f"Unknown {what} {name!r}. {suggest(name, names)}")
    return names.index(name)
