"""Runs the examples of each page in order, in a folder of its own, and follows its links."""

import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import prefrl
from prefrl.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


@each_page
@pytest.mark.slow
def test_every_example_runs(page, tmp_path, monkeypatch, cli, fresh_registry):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names = {"__name__": "__main__"}
    for language, title, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if title:
            Path(title).write_text(code, encoding="utf-8")
            if language == "python":
                runpy.run_path(title)
        elif language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "sh":
            run_shell(code.replace("\\\n", " "), cli)
        elif language == "console":
            for line in re.findall(r"^\$ prefrl (.*)", code.replace("\\\n", " "), re.MULTILINE):
                name, *arguments = shlex.split(re.split(r" [|>&#]", line)[0])
                options = main.commands[name].make_context(name, arguments).params  # or it raises
                if options.get("out") and f'("{options["out"]}")' in page.read_text("utf-8"):
                    answer_in_place_of_the_reader(options)


def answer_in_place_of_the_reader(options):
    """A short study, for the program that the page goes on to open it with."""
    if "$" not in options["env"]:  # a tutorial with shell variables has a test of its own
        settings = {"env": options["env"], "queries": 2, "steps": 6000}
        with prefrl.Session.start(options["out"], options["learner"], **settings) as session:
            while question := session.ask():
                session.tell(question, prefrl.Answer.FIRST)


def run_shell(script, cli):
    lines = script.splitlines()
    if all(line.startswith("prefrl ") and not set(line) & set("|<>$;&") for line in lines):
        for line in lines:  # in this process, which is quicker
            outcome = cli(*shlex.split(line, comments=True)[1:])
            assert outcome.status == 0, f"{line}\n{outcome.err}"
    else:
        done = subprocess.run(["bash", "-ec", script], capture_output=True, text=True)
        assert done.returncode == 0, f"{script}\n{done.stderr}"


@each_page
def test_every_link_leads_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}
