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
from threading import Semaphore, Thread
from types import SimpleNamespace
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pytest
from gymnasium.spaces import Box

import prefrl
from prefrl.feedback.export import answer_rows
from prefrl.storage.journal import Journal
from prefrl.storage.reading import stored_answers
from prefrl.storage.store import Store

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
            return [row["answer"] for row in answer_rows(stored_answers(store))]

    return read


@pytest.fixture
def raters():
    """Who gave each answer."""

    def read():
        with Store("study.db") as store:
            return [feedback.rater for feedback in Journal(store).answers()]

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

    def start(learner=None, env="commute", **settings):
        """Without a learner it resumes."""
        outcome = Future()

        def run_session():
            try:
                if learner is None:
                    outcome.set_result(prefrl.resume("study.db", **settings))
                else:
                    mix = learner, "web", env
                    outcome.set_result(prefrl.compose(*mix, out="study.db", **settings))
            except Exception as error:
                outcome.set_exception(error)
                addresses.put(None)

        Thread(target=run_session, daemon=True).start()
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
    """Chromium, or the Firefox that PREFRL_FIREFOX names."""
    firefox = os.getenv("PREFRL_FIREFOX")
    program = shutil.which(firefox or "chromium") or shutil.which(firefox or "chromium-browser")
    if program is None:
        give_up = pytest.fail if os.getenv("PREFRL_REQUIRE_BROWSER") == "1" else pytest.skip
        give_up("There is no chromium on PATH. Install it to test the web page.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        if firefox:
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=program)
        else:
            yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def tabs(browser):
    """Open tabs. None may run into a script error or ask for anything but its own address."""
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    contexts, faults = {}, []

    def open_tab(address, phone=False):
        if phone not in contexts:
            size = {"width": 360, "height": 740} if phone else {"width": 1280, "height": 800}
            scheme = "dark" if phone else "light"
            contexts[phone] = browser.new_context(
                viewport=size, has_touch=phone, color_scheme=scheme
            )
            contexts[phone].set_default_timeout(60_000)

        def note(request):
            if not request.url.startswith((address, "data:", "blob:")):
                faults.append(request.url)

        page = contexts[phone].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", note)
        page.goto(address)
        return page

    yield open_tab
    for context in contexts.values():
        context.close()
    assert not faults


@pytest.fixture
def audit():
    """A page has no fault that axe-core can find, and does not scroll sideways."""
    from axe_playwright_python.sync_playwright import Axe

    def check(page):
        found = Axe().run(page)
        assert not found.violations_count, found.generate_report()
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    return check


class Slider:
    """x moves by the action, and is drawn as the grey 100 + 10 x. Past 4.5 the episode ends."""

    observation_space, action_space = Box(-99, 99, (1,)), Box(-1, 1, (1,))
    horizon, fps, reward_range, labels = 8, 8, None, prefrl.Labels(["position"])

    def reset(self, rng):
        self.x = 0.0
        return [self.x]

    def step(self, state, action, rng):
        self.x = state[0] + action[0]
        return [self.x], 0.0, self.x > 4.5, False

    def render(self):
        return np.full((16, 16, 3), 100 + 10 * self.x)


@pytest.fixture
def slider():
    return Slider()


@pytest.fixture
def pushes():
    """A learner that compares a push of 1 with one of -1. It waits while `gate` is shut."""

    def learn(world):
        policies = [prefrl.Network().affine([[0.0]], force) for force in (1.0, -1.0)]
        world.recommend(policies[0])
        while True:
            world.progress("trying pushes", 1, 4)
            assert learn.gate.acquire(timeout=60)
            if not world.running():
                return
            world.ask(*([world.play(policy)] for policy in policies))

    learn.offers, learn.gate = {prefrl.Offer.CONTINUOUS}, Semaphore(0)
    return learn
