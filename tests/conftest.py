import importlib.util
import json
import os
import re
import signal
import subprocess
import sys
from typing import NamedTuple

import pytest
from hypothesis import settings

from prefrl.cli import main
from prefrl.registry.loading import default_registry

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    """A test that has sb3 among its parameters needs that extra too."""
    missing = importlib.util.find_spec("stable_baselines3") is None
    for item in items:
        if "sb3" in re.split(r"\W", item.name.partition("[")[2]):
            item.add_marker("sb3")
        if missing and item.get_closest_marker("sb3"):
            item.add_marker(pytest.mark.skip("needs the extra sb3"))


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(capsys):
    """Runs a command in this process. An exception that would print a traceback fails the test."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments], prog_name="prefrl")
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def spawn():
    """Starts a command as a process of its own, in a process group of its own."""
    started = []

    def start(*arguments, env=None, **options):
        command = [sys.executable, "-m", "prefrl", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        environment = os.environ | (env or {})
        started.append(
            subprocess.Popen(command, env=environment, start_new_session=True, **pipes | options)
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def fresh_registry(monkeypatch):
    """For tests that load or disable plugins."""
    monkeypatch.setenv("PREFRL_DISABLE", "")
    default_registry.cache_clear()
    yield
    default_registry.cache_clear()
