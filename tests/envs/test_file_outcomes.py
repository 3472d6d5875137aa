import numpy as np
import pytest

import prefrl
from prefrl import InputError
from prefrl_envs import File, LogFile

PLANT = """state,action,next_state,probability,Cost (EUR),late,wear,shift
new,run,new,0.75,10,no,0,day
new,run,worn,0.25,10,no,,day
worn,run,worn,0.5,30,no,2.5,night
worn,run,broken,0.5,90,yes,2.50,night
worn,repair,new,1,"1,250.5",yes,2.5,night
"""
MEANING = {"outcomes": ["cost:-", "late"], "attributes": ["wear", "shift"]}


def test_columns_become_outcomes_and_attributes(write, caplog):
    spec = f"file:{write(PLANT)},outcomes=[cost:-,late],attributes=[wear,shift]"
    mdp = prefrl.create("environment", spec).build()
    assert (mdp.labels.outcomes, mdp.labels.signs) == (("cost", "late"), (-1, 0))
    assert mdp.mean_outcomes[0, :2].tolist() == [[[10, 0], [0, 0]], [[60, 0.5], [1250.5, 1]]]
    assert mdp.labels.attributes == {"wear": (0, 2.5, 0), "shift": ("day", "night", "none")}
    assert mdp.rewards is None
    assert not caplog.text


def test_a_row_of_its_own_describes_a_state_that_has_no_transitions(load):
    mdp = load(PLANT + "broken,,,,,,9,night\nstart,,worn,1\n", **MEANING)
    assert mdp.labels.attributes == {"wear": (0, 2.5, 9), "shift": ("day", "night", "night")}
    assert mdp.start.tolist() == [0, 1, 0]
    assert mdp.outcomes.tolist() == load(PLANT, **MEANING).outcomes.tolist()


def test_outcomes_follow_their_rows_through_the_steps(load):
    table = "step,state,action,next_state,probability,r\n,a,go,a,1,5\n1,a,go,a,1,8\n"
    mdp = load(table, outcomes=["r"])
    assert mdp.mean_outcomes.ravel().tolist() == [5, 8, 5]
    assert mdp.rewards is None  # as an outcome, `r` is not short for reward


@pytest.mark.parametrize(
    ("content", "meaning", "message"),
    [
        (PLANT.replace("2.50", "3"), MEANING, "line 5: .*'worn' has the wear '3', but at line 4"),
        (PLANT.replace("no,0,day", "no,,day"), MEANING, "line 2: the state 'new' has no wear"),
        (PLANT + "brokn,,,,,,9,\n", MEANING, "line 7: .* describes the state 'brokn'"),
        (PLANT.replace("90", "lots"), MEANING, "line 5: .*'lots' is not a number"),
        (PLANT.replace("90,yes", "90,maybe"), MEANING, "line 5: late must be true or false"),
        (PLANT, {"outcomes": ["cots"]}, r"outcome 'cots'. Did you mean 'Cost \(EUR\)'"),
        (PLANT, {"attributes": ["humid"]}, "attribute 'humid'. It has 'state'"),
        (PLANT, {"outcomes": ["cost", "cost:-"]}, "a name of its own"),
    ],
)
def test_faults_are_named_by_line(load, content, meaning, message):
    with pytest.raises(InputError, match=message):
        load(content, **meaning)


def test_an_unused_column_of_numbers_draws_a_note_on_how_to_use_it(load, caplog):
    rows = "0,a,go,a,1,3,7,x\n1,a,stop,b,1,4,7,y\n"
    load(f"id,state,action,next_state,probability,Fuel (l),age,note\n{rows}")
    fuel, age = (record.getMessage() for record in caplog.records)
    assert "'Fuel (l)' is ignored. To use it, give outcomes=[Fuel]" in fuel
    assert "attributes=[age]" in age


def test_arrays_carry_outcomes_and_attributes(tmp_path, caplog):
    moves, path = np.tile(np.eye(3)[:, None], (1, 2, 1)), tmp_path / "plant.npz"
    cost = np.arange(6).reshape(3, 2)
    np.savez(path, P=moves, cost=cost, late=[0, 0, 1], site=["a", "b", "a"], spare=[1])
    mdp = File(path, outcomes=["cost:-", "late"], attributes=["site"]).build()
    assert mdp.mean_outcomes[0, 2].tolist() == [[4, 1], [5, 1]]
    assert mdp.labels.attributes == {"site": ("a", "b", "a")}
    assert "['spare'] are ignored" in caplog.text
    with pytest.raises(InputError, match=r"no array for the outcome 'cots'. Did you mean 'cost'"):
        File(path, outcomes=["cots"]).build()


@pytest.mark.parametrize(
    ("kind", "rows"),
    [
        (File, [["state", "action", "next_state", "probability"], ["été", "go", "fin", 1]]),
        (LogFile, [["episode", "state", "action", "next_state"], [1, "été", "go", "fin"]]),
    ],
)
def test_a_table_takes_a_sheet_and_an_encoding(tmp_path, kind, rows):
    book = pytest.importorskip("openpyxl").Workbook()
    for page in book.create_sheet("May"), book.create_sheet("June"):
        for row in rows:
            page.append([page.title if cell == "fin" else cell for cell in row])
    book.save(tmp_path / "a.xlsx")
    assert kind(tmp_path / "a.xlsx", sheet="June").build().labels.states == ("été", "June")
    with pytest.raises(InputError, match="Pick one with sheet="):
        kind(tmp_path / "a.xlsx").build()
    text = "\n".join(",".join(map(str, row)) for row in rows)
    (tmp_path / "a.csv").write_bytes(text.encode("cp850"))
    assert kind(tmp_path / "a.csv", encoding="cp850").build().labels.states == ("été", "fin")


def test_a_broken_reward_in_a_workbook_is_refused_by_its_cell(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["state", "action", "next_state", "probability", "reward"])
    book.active.append(["s", "a", "end", 1, 1])
    book.active.append(["s", "b", "end", 1, "#DIV/0!"])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="line 3: '#DIV/0! in cell E3'"):
        File(tmp_path / "a.xlsx").build()


@pytest.mark.parametrize(
    ("kind", "header", "meant"),
    [
        ("file", "episode,state,action", "log:"),
        ("file", "episode,state,action,next_state", "log:"),
        ("log", "state,action,next_state,probability", "file:"),
    ],
)
def test_a_table_of_the_other_kind_is_told_how_to_be_given(kind, header, meant, tmp_path):
    (tmp_path / "t.csv").write_text(f"{header}\n1,1,1\n")
    with pytest.raises(InputError, match=meant):
        prefrl.create("environment", f"{kind}:{tmp_path / 't.csv'}").build()
