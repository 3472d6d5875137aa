"""A person as the oracle, in the terminal or the browser, and a problem to try them on."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import attrs

from prefrl import MDP, create, hookimpl, parameter

if TYPE_CHECKING:
    from prefrl import Session

__all__ = ["Commute", "Terminal", "Web"]
FILE = Path(__file__).with_name("commute.csv")


@attrs.frozen
class Terminal:
    """A person answers in the terminal, a line per question.

    The keys are 1, 2, t (tie), s (skip), u (undo) and q (quit). The end of input is a quit.
    """

    shows_results: ClassVar[bool] = True

    def consult(self, session: "Session") -> None:
        from prefrl_human.terminal import converse

        converse(session)


@attrs.frozen
class Web:
    """A person answers on a local page, whose address is printed.

    The page listens on loopback, needs the secret in its address, and loads nothing else.
    """

    shows_results: ClassVar[bool] = True

    port: int = parameter(
        0, "The port to listen on. 0 takes a free one.", at_least=0, at_most=65535
    )

    def consult(self, session: "Session") -> None:
        from prefrl_human.server import serve

        serve(session, self.port)


@attrs.frozen
class Commute:
    """Getting to work by bike, bus or car. It has no rewards, so a person must judge.

    It is a transition file, which `python -m prefrl_human > my-problem.csv` copies.
    """

    def build(self) -> MDP:
        table: MDP = create("environment", f"file:path={json.dumps(str(FILE))}").build()
        return table


@hookimpl
def prefrl_oracles() -> dict[str, type]:
    return {"terminal": Terminal, "web": Web}


@hookimpl
def prefrl_environments() -> dict[str, type]:
    return {"commute": Commute}
