import io
import json
import os
import queue
import re
import shutil
import subprocess
import sys
import zlib
from concurrent.futures import Future
from threading import Thread
from types import SimpleNamespace
from urllib.request import ProxyHandler, Request, build_opener

import pytest

import prefrl
from prefrl.experiments.store import Store
from prefrl.interview import answer_rows

urlopen = build_opener(ProxyHandler({})).open


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def judge():
    """All four answers, decided by nothing but the text of the question."""
    return lambda question: prefrl.Answer(zlib.crc32(str(question).encode()) % 4)


@pytest.fixture
def stored():
    """The answers in a study's file."""

    def read(path="study.db"):
        with Store(path) as store:
            return [row["answer"] for row in answer_rows(store)]

    return read


@pytest.fixture
def typing(monkeypatch):
    """Put lines on standard input."""
    return lambda *lines: monkeypatch.setattr(
        "sys.stdin", io.StringIO("".join(f"{line}\n" for line in lines))
    )


@pytest.fixture
def command():
    """Start prefrl as a process of its own."""
    started = []

    def start(arguments):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        line = [sys.executable, "-m", "prefrl", *arguments.split()]
        started.append(subprocess.Popen(line, encoding="utf-8", **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def read_until():
    """The first match of a pattern in a process's standard error."""

    def read(process, pattern):
        seen = ""
        for line in process.stderr:
            if match := re.search(pattern, line):
                return match[0]
            seen += line
        raise AssertionError(f"{pattern!r} is not in:\n{seen}")

    return read


@pytest.fixture
def served(monkeypatch):
    """Run a study with the web oracle on a thread. Gives its address and its future result."""
    addresses, sittings = queue.SimpleQueue(), []

    def announce(text, **_):
        if text.startswith("Answer at "):
            addresses.put(text.removeprefix("Answer at "))

    monkeypatch.setattr("prefrl_human.server.print", announce, raising=False)
    monkeypatch.setattr("prefrl_human.desk.LINGER", 600.0)

    def start(learner, env="commute", **settings):
        outcome = Future()

        def conduct():
            try:
                outcome.set_result(prefrl.compose(learner, "web", env, out="study.db", **settings))
            except Exception as error:
                outcome.set_exception(error)
                addresses.put(None)

        Thread(target=conduct, daemon=True).start()
        sittings.append(SimpleNamespace(address=addresses.get(timeout=300), outcome=outcome))
        return sittings[-1]

    yield start
    for sitting in sittings:
        if not sitting.outcome.done():
            with urlopen(f"{sitting.address}page") as reply:
                stop = json.dumps({"version": json.load(reply)["version"], "key": "q"}).encode()
            headers = {"Content-Type": "application/json"}
            urlopen(Request(f"{sitting.address}key", stop, headers)).close()
            sitting.outcome.result(timeout=60)


@pytest.fixture(scope="session")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        give_up = pytest.fail if os.getenv("PREFRL_REQUIRE_BROWSER") == "1" else pytest.skip
        give_up("There is no chromium on PATH. Install it to test the web page.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def tabs(browser):
    """Open tabs. None may run into a script error or ask for anything but its own address."""
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    context, faults = browser.new_context(viewport={"width": 1280, "height": 800}), []
    context.set_default_timeout(60_000)

    def open_tab(address):
        def note(request):
            if not request.url.startswith((address, "data:", "blob:")):
                faults.append(request.url)

        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", note)
        page.goto(address)
        return page

    yield open_tab
    context.close()
    assert not faults
