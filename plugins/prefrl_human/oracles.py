"""The two components. Their work is in modules that are loaded on first use."""

from typing import TYPE_CHECKING, ClassVar

import attrs

from prefrl import parameter

if TYPE_CHECKING:
    from prefrl import Session


@attrs.frozen
class Terminal:
    """A person answers in the terminal, a line per question.

    The keys are 1, 2, t (tie), s (skip), u (undo) and q (quit). The end of input is a quit.
    """

    shows_results: ClassVar[bool] = True

    def consult(self, interview: "Session") -> None:
        from prefrl_human.terminal import converse

        converse(interview)


@attrs.frozen
class Web:
    """A person answers on a local page, whose address is printed.

    The page listens on loopback, needs the secret in its address, and loads nothing else.
    """

    shows_results: ClassVar[bool] = True

    port: int = parameter(
        0, "The port to listen on. 0 takes a free one.", at_least=0, at_most=65535
    )

    def consult(self, interview: "Session") -> None:
        from prefrl_human.server import serve

        serve(interview, self.port)
