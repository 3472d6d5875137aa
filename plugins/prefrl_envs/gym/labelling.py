"""What the states, actions and attributes of a Gymnasium environment are called."""

from collections.abc import Sequence
from typing import Any

import attrs
import gymnasium

from prefrl import InputError, Labels
from prefrl_envs.gym import classic, toy_text
from prefrl_envs.gym.copying import Env, wrappers_of
from prefrl_envs.gym.simulator import ContinuousGym
from prefrl_envs.gym.spaces import Numbering, form_of, part_names

MOST_NAMES = 100_000


def tabular_labels(
    labels: Labels, seen: Numbering, moves: Numbering, env: Env | None, attributes: Sequence[str]
) -> Labels:
    """`attributes` picks among those that are known, or names the parts of an observation."""
    counts_from_0 = seen.form is None and seen.starts == (0,)
    labels = attrs.evolve(
        _with_choices(labels, moves),
        states=() if counts_from_0 or seen.size > MOST_NAMES else seen.written(),
        state_form=form_of(seen.space),
        state_sizes=() if counts_from_0 else seen.sizes,
        state_starts=() if counts_from_0 else seen.starts,
    )
    known: dict[str, Any] = {}
    if keys := part_names(seen.space):
        known, attributes = dict(zip(keys, seen.parts(), strict=True)), attributes or keys
    if env and not _wrapped_in(env, gymnasium.ObservationWrapper, gymnasium.ActionWrapper):
        named = toy_text.with_names(labels, env.unwrapped)
        if (len(named.states), len(named.actions)) == (seen.size, moves.size):
            labels, known = named, dict(named.attributes) or known
    if not known.keys() >= set(attributes):
        _require_one_each(attributes, len(seen.sizes), known)
        known = dict(zip(attributes, seen.parts(), strict=True))
    return attrs.evolve(labels, attributes={name: known[name] for name in attributes})


def continuous_labels(
    simulator: ContinuousGym, env: Env, attributes: Sequence[str], action_names: Sequence[str]
) -> Labels:
    """`attributes` names the parts of an observation."""
    inner, moves = env.unwrapped, simulator.moves
    parts, actions = classic.names_of(inner)
    reshaped = env.observation_space != inner.observation_space
    if reshaped or _wrapped_in(env, gymnasium.ObservationWrapper):
        parts = ()
    if _wrapped_in(env, gymnasium.ActionWrapper) or env.action_space != inner.action_space:
        actions = ()
    size = simulator.observation_space.shape[0]
    if attributes:
        _require_one_each(attributes, size, {})
    parts = tuple(attributes) or part_names(env.observation_space) or parts
    labels = attrs.evolve(simulator.labels, states=parts if len(parts) == size else ())
    labels = attrs.evolve(labels, state_form=form_of(env.observation_space))
    if moves:
        labels = _with_choices(labels, moves)
    else:
        shape, keys = env.action_space.shape or (), part_names(env.action_space)
        form = form_of(env.action_space)
        labels = attrs.evolve(labels, actions=keys, action_sizes=shape, action_form=form)
    count = moves.size if moves else sum(simulator.action_space.shape or ())
    known = actions if len(set(actions)) == count else ()
    return with_action_names(labels, action_names or known, count)


def with_action_names(labels: Labels, names: Sequence[str], count: int) -> Labels:
    """`labels` with these names, if any, for its `count` choices or parts of an action."""
    if not names:
        return labels
    if not isinstance(names, list | tuple) or {len(names), len(set(map(str, names)))} != {count}:
        raise InputError(f"action_names must list {count} different names, and it is {names!r}.")
    return attrs.evolve(labels, actions=names)


def _with_choices(labels: Labels, moves: Numbering) -> Labels:
    if moves.form is None:
        return attrs.evolve(labels, first_action=moves.starts[0])
    return attrs.evolve(
        labels,
        actions=moves.written(),
        action_sizes=moves.sizes,
        action_starts=moves.starts,
        action_form=moves.form,
    )


def _wrapped_in(env: Env, *kinds: type) -> bool:
    return any(isinstance(wrapper, kinds) for wrapper in wrappers_of(env))


def _require_one_each(names: Sequence[str], parts: int, known: dict[str, Any]) -> None:
    if len(set(names)) != parts or len(names) != parts:
        choice = f" Or choose among {', '.join(known)}." if known else ""
        raise InputError(
            f"An observation has {parts} {'parts' if parts > 1 else 'part'}, and attributes is "
            f"{list(names)}. Give each part a name of its own, in order.{choice}"
        )
