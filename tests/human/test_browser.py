"""The page, in a browser."""

import csv
import json
import time

import attrs
import numpy as np
import pytest
from playwright.sync_api import expect

import prefrl

pytestmark = pytest.mark.slow
SMALL = "bsad:batch_size=4"
ADDRESS = r"http://127\.0\.0\.1:\d+/\S+"
WORST_FIRST = [
    "Soaked to the skin",
    "Late for work",
    "On time after a costly ride",
    "At work on time",
]
INTENDED = {
    "Sunny morning": "cycle",
    "Rainy morning": "take the bus",
    "Flat tyre": "call a taxi",
    "Bus cancelled": "call a taxi",
    "Traffic jam": "park and take the metro",
}


def reach(page, number):
    expect(page.get_by_text(f"Question {number} of")).to_be_visible()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def options(page):
    return [page.get_by_role("region", name=f"Option {n}").inner_text() for n in (1, 2)]


def rate(page):
    one, two = (
        next(rank for rank, end in enumerate(WORST_FIRST) if end in text) for text in options(page)
    )
    page.keyboard.press("t" if one == two else "1" if one > two else "2")


def test_a_rater_who_reads_the_page_gets_the_policy_despite_an_undo_a_reload_and_a_kill(
    command, read_until, tabs, stored
):
    first = command("compose --learner active --oracle web --env commute --queries 40 --out s.db")
    page = tabs(read_until(first, ADDRESS))
    expect(page.get_by_text("Expect up to 40 questions.")).to_be_visible()
    for number in range(1, 41):
        reach(page, number)
        shown = options(page)
        if number == 3:
            button(page, "Skip").click()
            reach(page, 4)
            button(page, "Undo").click()
        elif number == 5:
            page.reload()
        elif number == 8:
            first.kill()
            expect(page.get_by_role("alert")).to_contain_text("prefrl resume")
            assert len(stored("s.db")) == 7
            second = command("resume s.db --json")
            page = tabs(read_until(second, ADDRESS))
        reach(page, number)
        assert options(page) == shown
        rate(page)

    expect(page.get_by_role("heading", name="Your policy")).to_be_focused()
    every = page.locator("details", has_text="Every decision")
    every.locator("summary").click()
    rows = [row.split("\t") for row in every.locator("tbody tr").all_inner_texts()]
    assert {state: action for state, _, action, *_ in rows} == INTENDED
    page.keyboard.press("q")
    line = json.loads(second.communicate(timeout=60)[0])
    assert (second.returncode, line["stop"], line["queries"]) == (0, "queries", 40)

    with page.expect_download() as download:  # the server is gone by now
        page.get_by_role("link", name="Download the policy").click()
    saved = csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines())
    assert {(row["state"], row["action"]) for row in saved} >= set(INTENDED.items())


def test_a_double_click_a_held_key_and_a_second_tab_count_once(served, tabs, stored):
    address = served(SMALL).address
    page, stale = tabs(address), tabs(address)
    stale.route("**/page?*", lambda route: route.fulfill(status=204))  # as if asleep

    button(page, "Option 1 is better").dblclick(delay=250)
    reach(page, 2)
    page.keyboard.down("t")
    reach(page, 3)
    page.keyboard.down("t")  # a repeat
    page.keyboard.up("t")
    button(stale, "Option 2 is better").click()

    expect(stale.get_by_role("alert")).to_contain_text("did not count")
    reach(stale, 3)
    assert stored() == ["first", "tie"]
    button(stale, "Skip").click()
    reach(page, 4)


def test_tab_and_enter_are_enough_and_the_last_answer_can_be_undone(served, tabs, stored):
    sitting = served(SMALL, queries=1)
    page = tabs(sitting.address)
    page.get_by_label("Keyboard shortcuts").uncheck()
    page.keyboard.press("1")
    page.get_by_role("heading", level=1).focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text("Saved answer 1: option 2.")
    assert stored() == ["second"]

    button(page, "Undo").click()
    reach(page, 1)
    assert stored() == []

    button(page, "Save and stop").click()
    expect(page.get_by_role("status")).to_contain_text("The command has ended")
    expect(page.get_by_role("button")).to_have_count(0)
    sitting.outcome.result(timeout=60)
    expect(tabs(served().address).get_by_label("Keyboard shortcuts")).not_to_be_checked()


def test_names_stay_text_and_a_drawing_runs_no_script(served, tabs):
    name = "<img src=x onerror=alert(1)>{{7*7}}" + "w" * 200
    drawing = '<svg viewBox="0 0 9 9" onload="alert(2)"><script>alert(3)</script></svg>'
    labels = prefrl.Labels(
        (f"<script>alert(4)</script>{name}", name, "雨"), ("</bdi>", '"'), draw=lambda _: drawing
    )
    table = prefrl.MDP.from_rows([(0, 0, 1, 1.0), (0, 1, 2, 1.0)], labels=labels)
    page = tabs(served(SMALL, table, queries=2).address)
    page.set_viewport_size({"width": 360, "height": 740})
    page.keyboard.press("1")
    reach(page, 2)

    assert name in options(page)[0]
    expect(page.locator("img")).to_have_count(2)
    expect(page.locator("img").first).not_to_have_js_property("naturalWidth", 0)
    page.get_by_text("The policy so far").click()
    expect(page.get_by_role("rowheader")).to_have_text(labels.states[0])
    assert page.locator(".policy td").first.bounding_box()["width"] > 150  # "What to do"
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.keyboard.press("1")
    expect(page.locator(".explanation")).to_contain_text(labels.states[0])
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_rl_teacher_36_a_drawing_that_raises_stops_visibly_and_answers_survive(
    served, tabs, stored, typing
):
    def draw(batch):
        if len(stored()) == 5:
            raise RuntimeError("out of ink")
        return "<svg/>"

    table = prefrl.create("environment", "commute").build()
    sitting = served(SMALL, attrs.evolve(table, labels=attrs.evolve(table.labels, draw=draw)))
    page = tabs(sitting.address)
    for number in range(1, 6):
        reach(page, number)
        page.keyboard.press("2")

    expect(page.get_by_text("out of ink")).to_be_visible()
    assert isinstance(sitting.outcome.exception(timeout=60), prefrl.PluginError)
    assert stored() == ["second"] * 5
    typing("1")
    assert prefrl.resume("study.db", oracle="terminal").queries == 6


def wander(world):
    """Compares 64 long episodes of one random policy with 64 of another."""
    batches, shape = world.new_batches(2), (world.horizon, world.states)
    world.recommend(np.zeros(shape, dtype=int))
    while world.running():
        for batch in batches:
            world.clear(batch)
            for _ in range(64):
                world.collect(batch, world.rng.integers(world.actions, size=shape), 1)
        world.compare(*batches)


@pytest.mark.parametrize(("env", "maps"), [("riverswim", 0), ("gym:FrozenLake-v1", 2)])
def test_64_a_side_fit_a_laptop_and_a_phone(env, maps, served, tabs):
    page = tabs(served(wander, env, horizon=20, queries=9).address)
    page.keyboard.press("t")
    reach(page, 2)
    expect(page.get_by_role("img", name="The paths on the map")).to_have_count(maps)
    for width, height in (1280, 800), (390, 844):
        page.set_viewport_size({"width": width, "height": height})
        cards, bar = (page.locator(part).bounding_box() for part in (".options", ".answers"))
        assert cards["y"] + cards["height"] <= bar["y"] + 1
        assert bar["y"] + bar["height"] <= height + 1
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_banner_names_its_cause_and_goes_when_the_server_is_back(served, tabs):
    page = tabs(served(SMALL).address)
    page.route("**/page?*", lambda route: route.abort())
    expect(page.get_by_role("alert")).to_contain_text("cannot reach")
    page.route("**/page?*", lambda route: route.fulfill(status=403))
    expect(page.get_by_role("alert")).to_contain_text("out of date")
    page.unroute("**/page?*")
    expect(page.locator("#trouble")).to_be_empty()


def test_people_take_turns_by_touch_with_a_map_that_fills_the_phone(served, tabs, raters, audit):
    address = served(wander, "gym:CliffWalking-v1", horizon=6, queries=9, rater="Ann").address
    page = tabs(address, phone=True)
    assert page.locator(".option .map").first.bounding_box()["width"] > 300
    button(page, "Option 1 is better").tap()
    reach(page, 2)
    page.get_by_label("Answering").fill("")
    page.get_by_label("Answering").press_sequentially("Stu 2\n")  # none of which is a shortcut
    page.reload()
    expect(page.locator("header")).to_contain_text("Stu 2")
    button(page, "Tie").tap()
    reach(page, 3)
    assert raters() == ["Ann", "Stu 2"]

    page.get_by_text("The policy so far").tap()
    page.get_by_role("searchbox").fill("START")
    expect(page.get_by_role("rowheader")).to_have_text(["start (3, 0)"])
    audit(page)


GREYS = """() => [...document.querySelectorAll("canvas")]
    .map((canvas) => canvas.getContext("2d").getImageData(0, 0, 1, 1).data[0])
    .sort((a, b) => a - b)"""


def until(page, greys):
    deadline = time.monotonic() + 60
    while page.evaluate(GREYS) != greys:
        assert time.monotonic() < deadline, page.evaluate(GREYS)


def test_clips_play_in_step_and_every_wait_has_a_bar(served, tabs, slider, pushes, audit):
    page = tabs(served(pushes, slider, queries=1).address, phone=True)
    bar = page.get_by_role("progressbar", name="Trying pushes")
    expect(bar).to_have_js_property("value", 0.25)
    pushes.gate.release()
    reach(page, 1)
    expect(bar).to_be_hidden()
    one, two = (film.bounding_box() for film in page.locator("canvas").all())
    assert one["y"] == two["y"]

    until(page, [20, 150])  # it plays to the end, where the shorter clip has waited
    until(page, [100, 100])  # and loops
    page.get_by_label("Speed").select_option("0.25")
    button(page, "Pause").tap()
    for step, greys, ended in (3, [70, 130], False), (6, [40, 150], True):
        page.get_by_label("Step", exact=True).fill(str(step))
        until(page, greys)
        expect(page.get_by_text("Ended", exact=True)).to_be_visible(visible=ended)
    audit(page)
    button(page, "Play").tap()
    until(page, [30, 150])

    button(page, "Option 1 is better").tap()
    expect(bar).to_be_visible()
    page.reload()
    expect(bar).to_be_visible()
    pushes.gate.release()
    expect(page.get_by_role("heading", name="The policy in action")).to_be_visible()
    until(page, [150])
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the policy").tap()
    assert prefrl.Policy.load(download.value.path())([0.0]) == [1.0]


def test_without_a_renderer_the_observations_are_plotted(served, tabs, slider, pushes, audit):
    def missing():
        raise prefrl.missing_extra("Drawing", "video")

    slider.render = missing
    pushes.gate.release(9)
    page = tabs(served(pushes, slider).address)
    for ending in "0 → 5, mean 2.5", "0 → -8, mean -4", "action over time: stays at -1":
        expect(page.get_by_role("img", name=ending)).to_be_visible()
    expect(page.get_by_role("group", name="Playback")).to_have_count(0)
    expect(page.get_by_text("[video]")).to_be_visible()
    audit(page)


def test_save_and_stop_cuts_the_training_short(served, tabs, slider, stored):
    def endless(world):
        policy = prefrl.Network().affine([[0.0]], 1.0)
        world.recommend(policy)
        world.ask([world.play(policy)], [world.play(policy)])
        while world.running():
            world.progress("training", 1500, 6000)
            world.play(policy)
            time.sleep(0.01)

    endless.offers = {prefrl.Offer.CONTINUOUS}
    sitting = served(endless, slider, steps=10**12, queries=9)
    page = tabs(sitting.address)
    reach(page, 1)
    page.keyboard.press("t")
    expect(page.locator("#work label")).to_have_attribute("data-share", "1,500 of 6,000")
    page.get_by_role("complementary").get_by_role("button", name="Save and stop").click()
    expect(page.get_by_text("prefrl resume study.db")).to_be_visible()
    result = sitting.outcome.result(timeout=60)
    assert (result.stop, result.queries, stored()) == ("paused", 1, ["tie"])
