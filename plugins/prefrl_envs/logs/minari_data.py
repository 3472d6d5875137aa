"""Turns a Minari data set into a `Dataset`."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from prefrl import MDP, Dataset, Floats, InputError, Ints, Labels, limits, missing_extra
from prefrl_envs.gym import labelling
from prefrl_envs.gym.outcomes import outcome_names
from prefrl_envs.gym.spaces import Numbering, Space, keys_of, require_numbers, whole
from prefrl_envs.logs import estimating


def read_dataset(
    name: str, outcomes: Sequence[str], attributes: Sequence[str]
) -> tuple[MDP, Iterator[str]]:
    """The problem that a local data set suggests, and warnings."""
    dataset = _load(name)
    seen = _numbering(dataset.observation_space, "observations", limits.STATES)
    moves = _numbering(dataset.action_space, "actions", limits.ACTIONS)
    limits.require_at_most(dataset.total_steps, limits.TRANSITIONS, "steps")
    if not (episodes := [episode for episode in dataset.iterate_episodes() if len(episode)]):
        raise InputError("It has no steps.")
    for episode in episodes:
        counts = len(_indices(seen, episode.observations)), len(_indices(moves, episode.actions))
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
    paths = [_indices(seen, episode.observations) for episode in episodes]
    log = Dataset(
        np.cumsum([0, *map(len, episodes)]),
        np.concatenate([path[:-1] for path in paths]),
        np.concatenate([_indices(moves, episode.actions) for episode in episodes]),
        np.concatenate([path[1:] for path in paths]),
        np.array([episode.terminations[-1] for episode in episodes], dtype=bool),
        None if parts else paid[:, 0],
        np.column_stack(facts) if facts else None,
    )
    labels = labelling.tabular_labels(labels, seen, moves, _toy(dataset.env_spec), attributes)
    mdp = estimating.estimate(log, seen.size, moves.size, labels)
    return mdp, estimating.doubts(mdp)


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
        return minari.MinariDataset(data)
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


def _toy(spec: Any) -> Any:
    """The environment, if it is one whose names are known. No other is made: that runs its code."""
    known = spec and str(spec.entry_point).startswith("gymnasium.envs.toy_text.")
    return spec.make() if known and not spec.additional_wrappers else None


def _numbering(space: Space, what: str, most: int) -> Numbering:
    require_numbers(space, f"Its {what}")
    if not all(whole(space)) or Numbering.of(space).size > most:
        raise InputError(
            f"Its {what} are {space}, but a table can be estimated only from at most {most:,} "
            "different ones. Sort them into bins, and write the steps to a file for log:."
        )
    return Numbering.of(space)


def _indices(numbering: Numbering, members: Any) -> Ints:
    """Minari keeps a Dict or Tuple as an array for each part, with a row for each step."""

    def rows(space: Space, data: Any) -> Iterator[Any]:
        if isinstance(space, spaces.Dict | spaces.Tuple):
            for key in keys_of(space):
                yield from rows(space[key], data[key])
        else:
            yield from np.reshape(data, (len(data), -1)).T

    parts = np.array(list(rows(numbering.space, members)), dtype=np.int64)
    try:
        parts -= np.c_[list(numbering.starts)]
        return np.asarray(np.ravel_multi_index(tuple(parts), numbering.sizes))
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
