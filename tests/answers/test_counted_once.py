"""An answer that was given is kept and counted once, whatever files it arrives in."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest

import prefrl
from prefrl import MDP, Answer, InputError, Interview, Offer

SHOP = MDP.from_rows([(0, a, 1, 1) for a in range(3)], outcomes={"cost": [5, 3, 8]})


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def asks(world):
    sides = [world.sample(np.full((world.horizon, world.states), a)) for a in range(world.actions)]
    while world.running():
        world.ask(sides[0], sides[1 + world.queries % (len(sides) - 1)])


asks.offers = {Offer.EARLIER_ANSWERS}


def read(*files):
    return prefrl.compose(asks, env=SHOP, queries=0, answers=files).answers


def study(name, **settings):
    with Interview.start(name, asks, SHOP, queries=4, **settings) as interview:
        while question := interview.ask():
            interview.tell(question, Answer.FIRST)
        return list(csv.DictReader(io.StringIO(interview.export("answers"))))


def write(name, rows):
    with Path(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return name


def test_a_long_run_drops_no_answer():
    endless = MDP.from_rows([(0, 0, 0, 1, 0), (0, 1, 0, 1, 1)])
    prefrl.compose(asks, env=endless, horizon=3000, queries=36, out="long.db")
    assert len(list(prefrl.Study("long.db").table("answers"))) == 36


def test_people_who_agree_each_count():
    table = [{"first_cost": 3, "second_cost": 5 + n % 2, "answer": "first"} for n in range(8)]
    files = [write(f"{person}.csv", table) for person in range(10)]
    assert len(read(*files)) == 80
    assert len(read(files[0], Path(files[0]).resolve())) == 8

    exports = [write(f"{person}.csv", study(f"{person}.db")) for person in "ab"]
    assert len(read("a.db", "b.db")) == len(read(*exports)) == 8


def test_an_answer_keeps_its_id_through_exports_and_later_studies():
    write("a.csv", study("a.db"))
    write("own.csv", [{"first_cost": 3, "second_cost": 5, "answer": "first"}])
    write("b.csv", study("b.db", answers=["a.csv", "own.csv"]))
    assert len(read("a.db", "a.csv", "b.db", "b.csv", "own.csv")) == 4 + 1 + 4


def test_a_sheet_of_questions_counts_for_each_named_rater():
    rows = study("a.db")
    files = [write(f"{name}.csv", [row | {"rater": name} for row in rows]) for name in "xy"]
    assert len(read(*files)) == 8


@pytest.mark.parametrize("edit", [{"answer": "second"}, {"first_cost": "70"}])
def test_a_correction_counts_and_beside_its_study_is_refused(edit):
    rows = study("a.db")
    write("a.csv", [rows[0] | edit, *rows[1:]])
    corrected = read("a.csv")[0]
    assert corrected.answer == Answer[edit.get("answer", "first").upper()]
    assert corrected.first[0].outcomes.sum() == float((rows[0] | edit)["first_cost"])
    with pytest.raises(InputError, match=r"a\.db and a\.csv .* different"):
        read("a.db", "a.csv")


def test_an_export_without_ids_beside_its_study_is_refused():
    write("a.csv", [{k: v for k, v in row.items() if k != "id"} for row in study("a.db")])
    assert len(read("a.csv")) == 4
    with pytest.raises(InputError, match="no column id"):
        read("a.db", "a.csv")
