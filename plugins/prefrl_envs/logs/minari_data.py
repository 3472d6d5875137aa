"""Turns a Minari data set into a `Dataset`."""

import json
import re
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from gymnasium import spaces
from gymnasium.envs.toy_text import FrozenLakeEnv

from prefrl import MDP, Dataset, Floats, InputError, Ints, Labels, limits, missing_extra
from prefrl.planners import estimate_table
from prefrl_envs.gym import labelling
from prefrl_envs.gym.outcomes import outcome_names
from prefrl_envs.gym.spaces import (
    Numbering,
    Space,
    form_of,
    keys_of,
    part_names,
    require_numbers,
    whole,
)
from prefrl_envs.logs import binning
from prefrl_envs.logs.doubts import doubts


def read_dataset(
    name: str, outcomes: Sequence[str], attributes: Sequence[str]
) -> tuple[MDP, Iterator[str]]:
    """The problem that a local data set suggests, and warnings."""
    dataset = _load(name)
    seen, moves = dataset.observation_space, dataset.action_space
    require_numbers(seen, "Its observations")
    require_numbers(moves, "Its actions")
    limits.require_at_most(dataset.total_steps, limits.TRANSITIONS, "steps")
    if not (episodes := [episode for episode in dataset.iterate_episodes() if len(episode)]):
        raise InputError("It has no steps.")
    paths = [_rows(seen, episode.observations) for episode in episodes]
    actions = [_rows(moves, episode.actions) for episode in episodes]
    for episode, path, taken in zip(episodes, paths, actions, strict=True):
        counts = len(path), len(taken)
        if counts != (len(episode) + 1, len(episode)):
            raise InputError(
                f"Episode {episode.id} has {len(episode)} rewards, {counts[1]} actions and "
                f"{counts[0]} observations. It needs an action for each reward, and one "
                "observation more, for the state in which it ends."
            )
    paid = np.concatenate([e.rewards.reshape(len(e), -1) for e in episodes], dtype=float)
    parts = paid.shape[1] if paid.shape[1] > 1 else 0
    labels = Labels().meaning(outcome_names(outcomes, parts, name))
    facts = [*paid.T[:parts], *(_info(episodes, key) for key in labels.outcomes[parts:])]
    log = Dataset(
        np.cumsum([0, *map(len, episodes)]),
        np.concatenate([path[:-1] for path in paths]),
        np.concatenate(actions),
        np.concatenate([path[1:] for path in paths]),
        np.array([episode.terminations[-1] for episode in episodes], dtype=bool),
        None if parts else paid[:, 0],
        np.column_stack(facts) if facts else None,
    )
    if not (_finite(seen, limits.STATES) and _finite(moves, limits.ACTIONS)):
        return _binned(log, labels, seen, moves, attributes), iter(())
    states, choices = Numbering.of(seen), Numbering.of(moves)
    log = attrs.evolve(
        log,
        states=_indices(states, log.states),
        actions=_indices(choices, log.actions),
        next_states=_indices(states, log.next_states),
    )
    labels = labelling.tabular_labels(
        labels, states, choices, _toy(dataset.env_spec, log), attributes
    )
    mdp = estimate_table(log, states.size, choices.size, labels)
    return mdp, doubts(mdp)


def _binned(log: Dataset, labels: Labels, seen: Space, moves: Space, names: Sequence[str]) -> MDP:
    """From a log of rows of numbers. Many different actions are cut into levels."""
    size = log.states.shape[1]
    limits.require_at_most(size, binning.MOST_COLUMNS, "numbers in an observation")
    if names and not len(set(names)) == len(names) == size:
        raise InputError(f"An observation has {size} parts. Give each a name of its own, in order.")
    if not all(np.isfinite(rows).all() for rows in (log.states, log.actions, log.next_states)):
        raise InputError("Its observations and actions must be finite numbers.")
    names = names or part_names(seen) or [f"observation[{at}]" for at in range(size)]
    actions, levels = binning.levels(log.actions.astype(float))
    written = [", ".join(f"{number:.6g}" for number in level) for level in levels]
    form = None if isinstance(moves, spaces.Discrete) else form_of(moves)
    log = attrs.evolve(
        log,
        actions=actions,
        readings=log.states.astype(float),
        final_readings=log.next_states[log.offsets[1:] - 1].astype(float),
    )
    labels = attrs.evolve(labels, actions=written, action_form=form)
    return binning.binned_table(log, dict.fromkeys(names, ()), labels, levels)


def _load(name: str) -> Any:
    try:
        import minari
        from minari.storage.datasets_root_dir import get_dataset_path

        if not (data := Path(name).expanduser() / "data").is_dir():
            data = get_dataset_path(name) / "data"
        metadata = json.loads((data / "metadata.json").read_bytes())
        if not {"observation_space", "action_space"} <= set(metadata):
            raise ValueError(
                "its metadata lacks the spaces, and finding them would run the code that it names"
            )
        if metadata.get("data_format") in ("arrow", "parquet") and not find_spec("pyarrow"):
            raise InputError("Its files are in Arrow's format. To read them: pip install pyarrow")
        return minari.MinariDataset(data)
    except InputError:
        raise
    except ImportError:
        raise missing_extra("Reading it", "minari") from None
    except FileNotFoundError:
        local = ", ".join(list(minari.list_local_datasets())[:20]) or "none"
        raise InputError(
            f"There is no such data set on this machine, which has {local}. To fetch a public "
            f"one, run: minari download {name}"
        ) from None
    except (ValueError, KeyError, OSError) as error:
        raise InputError(f"Minari cannot read it: {error}") from None


def _toy(spec: Any, log: Dataset) -> Any:
    """The environment, if it is one whose names are known. No other is made: that runs its code."""
    known = spec and re.fullmatch(r"gymnasium\.envs\.toy_text\.\w+:\w+Env", str(spec.entry_point))
    if not known or spec.additional_wrappers:
        return None
    env, options = spec.make(), {"map_name": "4x4", "desc": None} | spec.kwargs
    if isinstance(env.unwrapped, FrozenLakeEnv) and options["map_name"] is options["desc"] is None:
        # Its map was drawn at random, so only the data can tell where the holes were.
        shape = np.shape(env.unwrapped.desc)
        cells = np.full(shape, "F").ravel()
        cells[log.next_states[log.ends]] = "H"
        cells[[0, -1]] = "S", "G"
        return FrozenLakeEnv(desc=["".join(row) for row in cells.reshape(shape)])
    return env


def _finite(space: Space, most: int) -> bool:
    return all(whole(space)) and Numbering.of(space).size <= most


def _rows(space: Space, data: Any) -> Any:
    """(steps, numbers). Minari keeps a Dict or Tuple as an array for each part."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return np.hstack([_rows(space[key], data[key]) for key in keys_of(space)])
    return np.reshape(data, (len(data), -1))


def _indices(numbering: Numbering, rows: Any) -> Ints:
    try:
        parts = rows.astype(np.int64) - numbering.starts
        return np.asarray(np.ravel_multi_index(tuple(parts.T), numbering.sizes))
    except ValueError:
        raise InputError(f"It holds values that are outside {numbering.space}.") from None


def _info(episodes: Sequence[Any], key: str) -> Floats:
    """A number for each step. Minari's first entry, if there is one more, is that of reset()."""
    columns = []
    for episode in episodes:
        infos = episode.infos or {}
        values = np.asarray(infos.get(key, ""))
        if values.dtype.kind not in "biuf" or values.size - len(episode) not in (0, 1):
            advice = f"It has {', '.join(infos)}." if infos else "Record with record_infos=True."
            raise InputError(
                f"The infos of episode {episode.id} have no number for each step under {key!r}. "
                f"{advice}"
            )
        columns.append(values.ravel()[-len(episode) :])
    return np.concatenate(columns, dtype=float)
