"""The tutorial's own commands, from the spreadsheet to the verdict, with a scripted rater."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import prefrl

DOCS = Path(__file__).parents[2] / "docs"
TEXT = (DOCS / "tutorial-answers.md").read_text(encoding="utf-8").replace("\\\n", "")
SHOP = re.search(r"SHOP='(.*)'", TEXT)[1]
PRICES = [1, 80, 15]  # of cost, a late job and an hour of overtime

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def tables(scratch_folder):
    shutil.copytree(DOCS / "data", ".", dirs_exist_ok=True)


def line(name):
    return re.search(rf"^\$ prefrl ({name} .*)", TEXT, re.MULTILINE)[1].replace('"$SHOP"', SHOP)


def answer(page):
    shown = [float(text.replace(",", "")) for text in page.locator(".totals b").all_inner_texts()]
    first, second = np.reshape(shown, (2, 3)) @ PRICES
    page.keyboard.press("t" if first == second else "1" if first < second else "2")
    page.wait_for_selector("main:not([aria-busy])")


def test_from_the_spreadsheet_to_the_verdict(command, read_until, tabs, audit, cli):
    process = command(line("compose"))
    page = tabs(read_until(process, r"http://\S+"))
    for number in range(1, 16):
        expect(page.get_by_text(f"Question {number} of 15")).to_be_visible()
        if number == 10:
            expect(page.get_by_text("May still lose up to")).to_be_visible()
            expect(page.locator(".timeline").first).to_be_hidden()
        answer(page)

    expect(page.get_by_role("heading", name="Your policy is ready")).to_be_visible()
    audit(page)
    page.get_by_role("button", name="Begin the blind test").click()
    expect(page.get_by_text("Blind test · Question 1")).to_be_visible()
    expect(page.get_by_text("The policy so far")).to_have_count(0)
    while page.locator(".options").count():
        answer(page)
    worth = page.get_by_text(re.compile("“late” is worth about")).inner_text()
    assert 50 < float(re.search(r"about (\d+)", worth)[1]) < 120
    audit(page)
    assert prefrl.Session("study.db").verdict().headline == "Your policy is better"
    page.keyboard.press("q")
    assert process.wait(timeout=60) == 0

    for name in "explanation", "policy":
        with page.expect_download() as download:
            page.get_by_role("link", name=f"Download the {name}").click()
        download.value.save_as(download.value.suggested_filename)
    assert "is worth about" in Path("explanation.html").read_text(encoding="utf-8")
    evaluate = shlex.split(line("evaluate"))
    learned, rule = (row["outcomes"] for row in cli(*evaluate, "--json").lines)
    assert np.dot([*learned.values()], PRICES) < 0.7 * np.dot([*rule.values()], PRICES)
    downloaded = cli("evaluate", "policy.csv", *evaluate[2:], "--json").lines[0]["outcomes"]
    assert downloaded == pytest.approx(learned)
    assert prefrl.Interview("study.db").result().policy("worn press with 1 waiting", 5) == "service"


def test_the_terminal_offers_the_blind_test_and_carries_it_on(typing, cli):
    compose = shlex.split(line("compose").replace("web", "terminal").replace(" 15 ", " 1 "))
    typing("t", "d", "t", "q")
    assert "No verdict yet. The blind test has 1 answer (1 tie)." in cli(*compose).err
    typing("d", "s")
    assert "has 1 answer (1 tie) and 1 skipped question." in cli("resume", "study.db").err


def test_the_page_takes_what_is_known_and_asks_more_about_a_doubt(served, tabs, audit):
    sitting = served("active", SHOP, horizon=20, queries=1, baseline="house-rule.csv")
    page = tabs(sitting.address, phone=True)
    page.get_by_text("do you know a price or a limit?").tap()
    fields = {
        "late is worth at least": 40,
        "late is worth at most": 120,
        "cost must be at most": 1e3,
    }
    for label, value in fields.items():
        page.get_by_label(label).fill(str(value))
    audit(page)
    page.get_by_role("button", name="Tie").tap()
    expect(page.get_by_role("alert")).to_contain_text("Use these")
    page.get_by_role("button", name="Use these").tap()
    expect(page.get_by_text("You have stated 2 things")).to_be_visible()
    page.wait_for_selector("main:not([aria-busy])")
    answer(page)

    page.get_by_role("button", name="Show the results").tap()
    page.wait_for_selector("main:not([aria-busy])")
    page.locator(".ask-more").first.tap()
    expect(page.get_by_text("Question 2 of 6")).to_be_visible()
    result = prefrl.Session("study.db").result()
    assert result.require == ("cost<=1000",)
    assert 40 < -result.weights["late"]["estimate"] < 120
