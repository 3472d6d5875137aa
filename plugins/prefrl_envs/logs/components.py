"""The environments that stand for recorded episodes."""

import os
from pathlib import Path

import attrs

from prefrl import MDP, InputError, parameter
from prefrl_envs.files.component import ATTRIBUTES, ENCODING, OUTCOMES, SHEET, reading


@attrs.frozen
class LogFile:
    """The problem that a table of recorded steps (CSV or .xlsx) suggests.

    It has a row for each step, with its episode, its action, and either a state or raw
    `observations`, from which states are learned. Only the actions that were recorded in a state
    are allowed there.
    """

    path: str | os.PathLike[str] = parameter(help="The file.")
    outcomes: tuple[str, ...] = parameter((), OUTCOMES)
    attributes: tuple[str, ...] = parameter((), ATTRIBUTES)
    sheet: str | None = parameter(None, SHEET)
    encoding: str | None = parameter(None, ENCODING)
    observations: tuple[str, ...] = parameter((), "Columns of readings, in place of a state.")
    episode: str | None = parameter(None, "The column that names the machine, customer or run.")
    time: str | None = parameter(None, "The column of dates or numbers that puts rows in order.")
    action: str | None = parameter(None, "The column of what was done.")
    state: str | None = parameter(None, "The column of the state.")
    terminated: str | None = parameter(None, "The column that is true where a unit ends for good.")
    dates: str | None = parameter(None, "How to read 01/02/03.", choices=("dmy", "mdy", "ymd"))

    def __attrs_post_init__(self) -> None:
        if self.observations and (self.state or self.attributes):
            raise InputError("observations take the place of a state and its attributes.")

    @classmethod
    def example(cls) -> "LogFile":
        return cls(Path(__file__).with_name("example.csv"))

    def build(self) -> MDP:
        from prefrl_envs.logs.raw import read_raw
        from prefrl_envs.logs.steps import read_steps

        read = read_raw if self.observations else read_steps
        return reading(os.fspath(self.path), lambda: read(self))


@attrs.frozen
class Minari:
    """The problem that a Minari data set suggests. Continuous observations are put into bins.

    It needs the extra `minari`, and a data set that is on this machine.
    """

    dataset: str = parameter(help="Its id, such as lake/random-v0, or its folder.")
    outcomes: tuple[str, ...] = parameter(
        (), "Names for the parts of a vector reward, then keys of infos, as in [cost:-,served:+]."
    )
    attributes: tuple[str, ...] = parameter((), "Names for the parts of an observation.")

    @classmethod
    def example(cls) -> "Minari":
        return cls(str(Path(__file__).with_name("example")))

    def build(self) -> MDP:
        from prefrl_envs.logs.minari_data import read_dataset

        return reading(
            f"minari:{self.dataset}",
            lambda: read_dataset(self.dataset, self.outcomes, self.attributes),
        )
