"""Turns the arrays of a .npz file into an MDP."""

import io
import zipfile
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prefrl import MDP, InputError, Labels, limits
from prefrl.sheets import column_named, read_bytes
from prefrl_envs.files.columns import Source
from prefrl_envs.files.naming import Naming
from prefrl_envs.files.starts import read_start

ALIASES = {"p": "transitions", "t": "transitions", "r": "rewards", "reward": "rewards"}
COLUMNS = ("state", "action", "next_state", "probability")
KNOWN = {"transitions", "rewards", "start", "order", "horizon", "state_names", "action_names"}


def read_arrays(source: Source, start: object, order: Any) -> tuple[MDP, list[str]]:
    """The MDP in a .npz file, and warnings. A `start` or an `order` overrides the file's own."""
    names = Labels().meaning(source.outcomes).outcomes
    arrays, named, ignored = _load(read_bytes(source.path), names, source.attributes)
    advice = (
        f"The arrays {ignored[:20]} are ignored. Known: {', '.join(sorted(KNOWN))}. To use "
        "another, name it in outcomes=[...] or attributes=[...]."
    )
    attributes = dict(zip(source.attributes, named[len(names) :], strict=True))
    for name, values in attributes.items():
        if values.ndim != 1 or values.dtype.kind not in "biufU":
            raise InputError(f"The attribute {name!r} needs a number or a word for each state.")
    rewards, warnings = arrays.get("rewards"), [advice] if ignored else []
    labels = Labels(_names(arrays, "state_names"), _names(arrays, "action_names"))
    shared: dict[str, Any] = {"labels": labels, "horizon": _single(arrays, "horizon", "iu")}
    shared |= {"outcomes": dict(zip(source.outcomes, named, strict=False))}
    shared |= {"attributes": attributes}
    if start is not None:
        shared["start"] = read_start(start, Naming(limits.STATES, labels.states))
    elif "start" in arrays:
        shared["start"] = (
            arrays["start"] if arrays["start"].ndim else _single(arrays, "start", "iu")
        )
    if "transitions" in arrays:
        order = order or _single(arrays, "order", "U")
        return MDP.from_arrays(arrays["transitions"], rewards, order=order, **shared), warnings
    for name in (*COLUMNS, "rewards"):
        if name in arrays and arrays[name].dtype.kind not in "biuf":
            raise InputError(f"The array {name!r} must hold numbers, not {arrays[name].dtype}.")
    state, action, arrival, probability = (arrays[name] for name in COLUMNS)
    return MDP.from_columns(state, action, arrival, probability, rewards, **shared), warnings


def _load(
    content: bytes, outcomes: Sequence[str], attributes: Sequence[str]
) -> tuple[dict[str, NDArray[Any]], list[NDArray[Any]], list[str]]:
    """The standard arrays by their names, the outcomes and attributes, and the names of others."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        raise InputError("It is not a .npz archive. Save it with numpy.savez(path, P=P, R=R).")
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False) as archive:
            assert archive.zip is not None
            size = sum(member.file_size for member in archive.zip.infolist())
            limits.require_at_most(size, limits.FILE_BYTES, "bytes, once unpacked,")
            limits.require_memory(3 * size, "Its arrays")
            files = archive.files
            named = [files[column_named(files, name, "outcome", "array")] for name in outcomes]
            named += [files[column_named(files, n, "attribute", "array")] for n in attributes]
            keys = _meanings(files)
            return (
                {name: np.asarray(archive[key]) for name, key in keys.items()},
                [np.asarray(archive[key]) for key in named],
                [key for key in files if key not in (*keys.values(), *named)],
            )
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib and numpy's header parser each raise their own
        if "allow_pickle" in str(error):
            raise InputError(
                "It holds Python objects, which prefrl does not load, since a pickle can run "
                "code. Save plain arrays of numbers or text."
            ) from None
        raise InputError(f"The archive is damaged: {error}.") from None


def _meanings(keys: list[str]) -> dict[str, str]:
    meanings: dict[str, str] = {}
    for key in keys:
        name = ALIASES.get(key.lower(), key.lower())
        if name in meanings:
            raise InputError(f"Both {meanings[name]!r} and {key!r} name the {name}. Keep one.")
        if name in KNOWN or name in COLUMNS:
            meanings[name] = key
    if "transitions" not in meanings and not meanings.keys() >= set(COLUMNS):
        raise InputError(
            f"It holds the arrays {keys[:20]}. Expected 'transitions' (or 'P') and 'rewards' "
            f"(or 'R'), or the columns {', '.join(COLUMNS)} and reward."
        )
    return meanings


def _single(arrays: dict[str, NDArray[Any]], key: str, kinds: str) -> Any:
    if key not in arrays:
        return None
    if arrays[key].size != 1 or arrays[key].dtype.kind not in kinds:
        wanted = "'sas' or 'ass'" if kinds == "U" else "one whole number"
        raise InputError(f"The array {key!r} must be {wanted}.")
    return arrays[key].item()


def _names(arrays: dict[str, NDArray[Any]], key: str) -> list[str]:
    names = arrays.get(key, np.array([], dtype=str))
    if names.ndim != 1 or names.dtype.kind not in "Uiu" or len(np.unique(names)) < len(names):
        raise InputError(f"The array {key!r} must be a flat list of different names.")
    return list(map(str, names))
