"""A study's own copy of its problem's transition table."""

import io

import attrs
import numpy as np

from prefrl.base.errors import InputError
from prefrl.data.dataset import Dataset
from prefrl.models.saving import DAMAGE
from prefrl.storage.store import Configuration
from prefrl.tabular.table import MDP

ARRAYS = "offsets", "next_states", "probabilities", "ends", "start"

OPTIONAL = "rewards", "outcomes"


def pack_table(mdp: MDP) -> bytes:
    """The numbers of a table, bit for bit, as an .npz file."""
    arrays = {name: getattr(mdp, name) for name in (*ARRAYS, *OPTIONAL)}
    if mdp.log is not None:
        arrays |= {f"log_{k}": v for k, v in attrs.asdict(mdp.log, recurse=False).items()}
    arrays = {name: array for name, array in arrays.items() if array is not None}
    file = io.BytesIO()
    np.savez_compressed(file, states=mdp.states, actions=mdp.actions, **arrays)
    return file.getvalue()


def unpack_table(copy: bytes, configuration: Configuration) -> MDP:
    """The inverse of `pack_table`, checked against the mix's hash."""
    damaged = InputError("Its copy of the problem is damaged.")
    try:
        with np.load(io.BytesIO(copy), allow_pickle=False) as saved:
            arrays = {name: saved[name] for name in ARRAYS}
            log = {name[4:]: saved[name] for name in saved if name.startswith("log_")}
            mdp = MDP(
                int(saved["states"]),
                int(saved["actions"]),
                **arrays,
                rewards=saved.get("rewards"),
                outcomes=saved.get("outcomes"),
                log=Dataset(**log) if log else None,
                horizon=None,
                labels=configuration.labels,
            )
    except DAMAGE:
        raise damaged from None
    if mdp.digest != configuration.mdp_hash:
        raise damaged
    return mdp
