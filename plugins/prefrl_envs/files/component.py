"""The environment that reads a file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from prefrl import MDP, InputError, parameter


@attrs.frozen
class File:
    """A problem of your own, from a table of transitions (CSV) or from arrays (.npz).

    A table has the columns state, action, next_state and probability, and optionally reward,
    step and terminated. States and actions are numbers or names, and a state with no rows is
    terminal.
    """

    path: str | os.PathLike[str] = parameter(help="The file.")
    start: Any = parameter(
        None,
        "A state, or a list such as [a:0.8,b:0.2]. Otherwise the file's own, or its first state.",
    )
    order: str | None = parameter(
        None,
        "The axes in a .npz file: (state, action, next state) or (action, state, next state).",
        choices=("sas", "ass"),
    )

    def __attrs_post_init__(self) -> None:
        if isinstance(self.start, Mapping):  # as a list, it can be written in a spec
            listed = tuple(f"{state}:{chance}" for state, chance in self.start.items())
            object.__setattr__(self, "start", listed)

    @classmethod
    def example(cls) -> "File":
        return cls(Path(__file__).with_name("example.csv"))

    def build(self) -> MDP:
        from prefrl.sheets import read_bytes
        from prefrl_envs.files.arrays import read_arrays
        from prefrl_envs.files.transitions import read_transitions

        path = os.fspath(self.path)
        try:
            if path.lower().endswith((".npz", ".npy")):
                return read_arrays(read_bytes(path), self.start, self.order)
            if self.order is not None:
                raise InputError("Only a .npz file takes an order.")
            return read_transitions(path, self.start)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
