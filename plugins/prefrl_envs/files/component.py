"""The environment that reads a file."""

import itertools
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs

from prefrl import MDP, InputError, parameter, warn

MOST_WARNINGS = 10
OUTCOMES = "Columns that tell what happens in a step, each with any sign: [cost:-,served:+,late]."
ATTRIBUTES = "Columns that describe a row's state, such as [day,wear]."
SHEET = "The sheet of an .xlsx workbook. Otherwise the one that has such a table."
ENCODING = "That of a text file. Otherwise it is detected."


def reading(name: object, read: Callable[[], tuple[MDP, Iterable[str]]]) -> MDP:
    """What `read` gives, with `name` before its errors and warnings."""
    try:
        mdp, warnings = read()
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    for warning in itertools.islice(warnings, MOST_WARNINGS):
        warn(f"{name}: {warning}")
    return mdp


@attrs.frozen
class File:
    """A problem of your own, from a table of transitions (CSV or .xlsx) or from arrays (.npz).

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
    outcomes: tuple[str, ...] = parameter((), OUTCOMES)
    attributes: tuple[str, ...] = parameter((), ATTRIBUTES)
    sheet: str | None = parameter(None, SHEET)
    encoding: str | None = parameter(None, ENCODING)

    def __attrs_post_init__(self) -> None:
        if isinstance(self.start, Mapping):  # as a list, it can be written in a spec
            listed = tuple(f"{state}:{chance}" for state, chance in self.start.items())
            object.__setattr__(self, "start", listed)

    @classmethod
    def example(cls) -> "File":
        return cls(Path(__file__).with_name("example.csv"))

    def build(self) -> MDP:
        return reading(os.fspath(self.path), self._read)

    def _read(self) -> tuple[MDP, Iterable[str]]:
        from prefrl_envs.files.arrays import read_arrays
        from prefrl_envs.files.transitions import read_transitions

        if os.fspath(self.path).lower().endswith((".npz", ".npy")):
            if self.sheet or self.encoding:
                raise InputError("Only a table takes a sheet or an encoding.")
            return read_arrays(self, self.start, self.order)
        if self.order is not None:
            raise InputError("Only a .npz file takes an order.")
        return read_transitions(self, self.start)
