"""The tutorial's own commands, from a simulator and its rule to a better policy in use."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import prefrl

DOCS = Path(__file__).parents[2] / "docs"
TEXT = (DOCS / "tutorial-simulator.md").read_text(encoding="utf-8").replace("\\\n", "")
CAFE = re.search(r"CAFE='(.*)'", TEXT)[1]
LINES = [line.replace('"$CAFE"', CAFE) for line in re.findall(r"^\$ \w+ (.*)", TEXT, re.MULTILINE)]
PRICES = [1, 2, 4]  # of a wasted roll, a missed sale and a bake


@pytest.mark.slow
def test_from_the_simulator_to_a_better_policy(command, read_until, tabs, audit, cli):
    shutil.copy(DOCS / "data" / "cafe.py", ".")
    compose, evaluate, save, tune = LINES
    process = command(compose)
    page = tabs(read_until(process, r"http://\S+"))
    for number in range(1, 13):
        expect(page.get_by_text(f"Question {number} of 12")).to_be_visible(timeout=300_000)
        shown = [float(text) for text in page.locator(".totals b").all_inner_texts()]
        first, second = np.reshape(shown, (2, 3)) @ PRICES
        page.keyboard.press("t" if first == second else "1" if first < second else "2")
    expect(page.get_by_role("heading", name="Your policy is ready")).to_be_visible(timeout=300_000)
    page.get_by_role("button", name="results").click()
    expect(page.get_by_role("heading", name="What changes")).to_be_visible(timeout=300_000)
    audit(page)
    page.keyboard.press("q")
    assert process.wait(timeout=60) == 0

    rows = cli(*shlex.split(evaluate), "--json").lines
    learned, rule = (np.dot([*row["outcomes"].values()], PRICES) for row in rows)
    assert learned < 0.8 * rule
    subprocess.run([sys.executable, *shlex.split(save)], check=True)
    assert prefrl.Policy.load("policy.npz")([3, 20, 1.2], step=3) in range(4)
    (tuned,) = cli(*shlex.split(tune), "--steps", 10_000, "--json").lines
    assert learned < np.dot([*tuned["outcomes"].values()], PRICES) < rule
