"""A person as the oracle, in the terminal or the browser, and a problem to try them on."""

from prefrl import hookimpl
from prefrl_human.commute import Commute
from prefrl_human.oracles import Terminal, Web

__all__ = ["Commute", "Terminal", "Web"]


@hookimpl
def prefrl_oracles() -> dict[str, type]:
    return {"terminal": Terminal, "web": Web}


@hookimpl
def prefrl_environments() -> dict[str, type]:
    return {"commute": Commute}
