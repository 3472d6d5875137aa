"""What the commands share: options, messages on standard error, and exit statuses."""

import codecs
import contextlib
import io
import json
import logging
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from prefrl.base.errors import InputError, PrefrlError
from prefrl.base.text import printable
from prefrl.views.blocks import Block

Command = TypeVar("Command", bound=Callable[..., Any])
log = logging.getLogger("prefrl")


def say(message: str) -> None:
    """One line on standard error, with any control characters spelled out."""

    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr, flush=True)


def show(*view: Block) -> None:
    """Print a view on standard output."""
    from prefrl.views import terminal

    terminal.show(*view)


def print_json(record: Mapping[str, object]) -> None:
    """One object on one line of standard output."""
    out = click.get_current_context().meta["prefrl.stdout"]
    print(json.dumps(record, allow_nan=False), file=out, flush=True)


class _Messages(logging.Handler):
    """Prints each distinct message once, however many seeds repeat it."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._seen:
            self._seen.add(message)
            say(f"Warning: {message}" if record.levelno >= logging.WARNING else message)


def write_plainly() -> None:
    """Where a terminal's code page lacks a character, write a sign like it, or else its code."""
    signs = str.maketrans("▁▂▃▄▅▆▇█→←↑↓×…·’", "_.,-=+*#><^vx~.'")  # one for one, so columns stay

    def plainly(error: UnicodeError) -> tuple[str, int]:
        assert isinstance(error, UnicodeEncodeError)
        text = error.object[error.start : error.end].translate(signs)
        return text.encode("ascii", "backslashreplace").decode(), error.end

    codecs.register_error("prefrl-plainly", plainly)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="prefrl-plainly")


class Commands(click.Group):
    """Turns prefrl's errors into one message and an exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def main(self, *arguments: Any, **keywords: Any) -> Any:
        write_plainly()
        handler = _Messages()
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        log.propagate = False
        try:
            return super().main(*arguments, **keywords)
        except PrefrlError as error:
            if os.environ.get("PREFRL_TRACEBACK"):
                raise
            say(f"Error: {error}")
            sys.exit(2 if isinstance(error, InputError) else 1)
        except MemoryError:
            say("Error: This does not fit in the machine's memory. Use a smaller problem.")
            sys.exit(2)
        except OSError as error:  # such as a full disk behind standard output
            say(f"Error: {error}")
            sys.exit(1)
        finally:
            log.removeHandler(handler)
            log.setLevel(logging.NOTSET)
            log.propagate = True

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            say("Stopped.")
            ctx.exit(130)


class Count(click.ParamType):  # type: ignore[type-arg]
    """A whole number, which may be written as 1e6 or 1_000_000."""

    name = "N"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            return int(value)
        except ValueError:
            number: float = click.FLOAT.convert(value, param, ctx)
        if not number.is_integer():
            self.fail(f"{value!r} is not a whole number.", param, ctx)
        return int(number)


def _disable(ctx: click.Context, _: click.Parameter, names: tuple[str, ...]) -> None:
    if names:  # through the environment, which worker processes inherit
        os.environ["PREFRL_DISABLE"] = ",".join([os.getenv("PREFRL_DISABLE", ""), *names])


def _load(ctx: click.Context, _: click.Parameter, paths: tuple[str, ...]) -> None:
    for path in paths:
        from prefrl.registry.loading import load_plugin

        load_plugin(path)


def _reserve_stdout(ctx: click.Context, _: click.Parameter, as_json: bool) -> bool:
    """Send whatever a plugin prints to standard error."""
    if as_json:
        ctx.meta["prefrl.stdout"] = sys.stdout
        ctx.find_root().with_resource(contextlib.redirect_stdout(sys.stderr))
    return as_json


def _all_of(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def plugin_options(command: Command) -> Command:
    """--plugin and --disable-plugin."""
    shared: dict[str, Any] = {"multiple": True, "expose_value": False}
    return _all_of(
        click.option(
            "--plugin", metavar="FILE.py", callback=_load, help="Load a plugin file.", **shared
        ),
        click.option(
            "--disable-plugin",
            metavar="NAME",
            callback=_disable,
            is_eager=True,
            help="Never import this installed plugin.",
            **shared,
        ),
    )(command)


def problem_options(command: Command) -> Command:
    """The options that pose a problem."""
    return _all_of(
        click.option("--env", metavar="SPEC", default="lottery", help="Environment [lottery]."),
        terms_options,
    )(command)


def terms_options(command: Command) -> Command:
    """What a problem has besides its environment."""
    return _all_of(
        click.option("--reward", metavar="SPEC", help="Trajectory reward [additive]."),
        click.option("--horizon", type=Count(), help="Steps in an episode [the environment's]."),
        click.option(
            "--discount", type=float, metavar="G", help="Make it continuing. 1: until it ends."
        ),
    )(command)


def seeds_options(command: Command) -> Command:
    """Which runs to make, where, and where to keep them."""
    return _all_of(
        click.option("--seed", type=Count(), default=0, help="The first seed [0]."),
        click.option(
            "--seeds", type=Count(), default=1, help="Run this many consecutive seeds [1]."
        ),
        jobs_option,
        click.option(
            "--out", type=click.Path(path_type=Path), metavar="FILE", help="Save to a study."
        ),
    )(command)


json_option = click.option(
    "--json",
    "as_json",
    is_flag=True,
    is_eager=True,
    callback=_reserve_stdout,
    help="Print one JSON object a line.",
)
baseline_option = click.option(
    "--baseline", metavar="POLICY", help="The policy to beat, such as FILE.py:rule."
)
rater_option = click.option("--rater", metavar="NAME", help="Who answers.")
jobs_option = click.option("--jobs", type=Count(), help="Processes to use [all cores].")
