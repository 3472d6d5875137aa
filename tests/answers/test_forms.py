"""Answers as other systems write them give the fit of the plain table."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

import prefrl
from prefrl import MDP, InputError, Offer

SHOP = MDP.from_rows([(0, a, 1, 1) for a in range(2)], outcomes={"fare": [5, 3], "time": [1, 2]})


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(text, options=""):
    Path("t.csv").write_text(text, encoding="utf-8")
    return f"t.csv{options}"


def weights(text, options=""):
    return {n: w["estimate"] for n, w in prefrl.fit(write(text, options)).weights.items()}


def listens(world):
    world.recommend(np.zeros((world.horizon, world.states), int))


listens.offers = {Offer.EARLIER_ANSWERS}


def earlier(*files):
    return prefrl.compose(listens, env=SHOP, queries=0, answers=files).answers


RECORDS = [{"model_a": "oak", "model_b": "elm", "winner": w} for w in ("model_a", "tie", "elm")]
RECORDS = [record | {"freq": count} for record, count in zip(RECORDS, (8, 2, 0), strict=True)]


@pytest.mark.parametrize(
    "text",
    [
        "left,right,winner,count\noak,elm,left,9\noak,elm,right,1\n",
        "model_a,model_b,winner,len_a,len_b,count\noak,elm,oak,3,4,9\noak,elm,elm,3,5,1\n",
        "winner,loser\n" + "oak,elm\n" * 9 + "elm,oak\n",
        "Chosen;Rejected;Count\noak;elm;4\nelm;oak ;1\nChosen;Rejected;Count\noak\u200b;elm;5,0\n",
        json.dumps(RECORDS, indent=1),
        json.dumps({"version": 1, "battles": RECORDS}),
        json.dumps({key: dict(enumerate(r[key] for r in RECORDS)) for key in RECORDS[0]}),
        "\n".join(map(json.dumps, RECORDS)),
    ],
)
def test_nine_wins_in_ten_are_log_three_either_way(text):
    assert weights(text) == pytest.approx({"oak": np.log(3), "elm": -np.log(3)}, abs=1e-4)


TOTALS = {
    "first_fare,second_fare,answer,count\n1,5,first,90\n1,5,second,10\n": "",
    "first_fare,second_fare,answer,q1,q2,count\n1,5,1,3,4,90\n1,5,2,4,3,10\n": "",
    "choice,fare1,fare2,freq\nchoice1,1,5,90\nchoice2,1,5,10\n": "",
    "choice,fare_A,fare_B,n1,n2,count\nB,5,1,0,1,90\nA,5,1,1,0,10\n": ",outcomes=[fare:-]",
    "task,alt,choice,fare,count\n1,1,1,1,90\n2,1,0,1,\n1,2,0,5,\n2,2,1,5,10\n": "",
    "q,choice,Fare,x,count\n1,yes,1,3,90\n1,no,5,4,90\n2,no,1,3,10\n2,yes,5,0,10\n": (
        ",question=q,outcomes=[fare]"
    ),
}


@pytest.mark.parametrize("text", TOTALS)
def test_every_form_of_totals_serves_fit_and_a_learner(text):
    assert list(weights(text, TOTALS[text]).values()) == pytest.approx([-np.log(9) / 4], abs=1e-4)
    told = earlier(write(text, TOTALS[text]))
    fares = {(f.first, f.second)[f.answer][0].outcomes[0, 0]: f.count for f in told}
    assert fares == {1: 90, 5: 10} and sum(len(list(f.pairs())) for f in told) == 100


def test_choices_among_several_give_the_multinomial_logit():
    rng, rows, questions = np.random.default_rng(0), [], []
    for number in range(80):
        options = rng.normal(size=(rng.integers(2, 5), 2)).round(2)
        chosen = np.argmax(options @ [-1, -0.5] + rng.gumbel(size=len(options)))
        questions.append((options, chosen))
        rows += [
            f"{number // 8},{number % 8},{int(at == chosen)},{fare},{time},7\n"
            for at, (fare, time) in enumerate(options)
        ]
    best = minimize(lambda w: sum(logsumexp(x @ w) - x[at] @ w for x, at in questions), [0, 0]).x
    file = write("id,obs,choice,fare,time,age\n" + "".join(rows))
    found = prefrl.fit(file)
    assert [w["estimate"] for w in found.weights.values()] == pytest.approx(best, abs=1e-4)
    assert (found.answers, len(found.raters)) == (80, 10)
    assert found.warnings == ("t.csv: The column 'age' is not used.",)
    assert prefrl.fit(file, SHOP).weights["time"]["estimate"] == pytest.approx(best[1], abs=1e-4)
    told = earlier(file)
    assert [(f.first, f.second)[f.answer][0].outcomes[0].tolist() for f in told] == [
        options[at].tolist() for options, at in questions
    ]
    assert [2 + len(f.others) for f in told] == [len(options) for options, _ in questions]
    with pytest.raises(InputError, match="Only the link bt"):
        prefrl.fit(file, link="probit")


def test_three_options_may_stand_side_by_side():
    text = "choice,x1,x2,x3,count\n1,1,0,0,6\n2,1,0,0,1\n3,1,0,0,1\n"
    assert weights(text) == pytest.approx({"x": np.log(6)}, abs=1e-4)  # e^w / (e^w + 2) = 6 / 8


def test_spellings_of_one_name_are_one():
    rows = "Oak  table,# 1,left,ANN\n# 1,Oak table,left,Ann\n# 1,oak table.,# 1,ann\n"
    found = prefrl.fit(write(f"left,right,winner,judge\n{rows}"))
    assert (list(found.weights), found.answers) == (["Oak table", "# 1"], 3)
    assert list(found.raters) == ["ANN"] and "'Ann' is taken for 'ANN'" in found.warnings[0]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("first_fare (k€),second_fare,answer\n1,2,1", "", r"'first_fare \(k€\)' and .* in unit"),
        ("first_fare,second_fare,answer\n$5,¥400,1", "", r"two units: '\$5' .* '¥400'"),
        ("left,right,winner,count\na,b,a,1.5", "", "line 2: the count 1.5"),
        ("left,right,winner\na,#N/A,a", "", "line 2: '#N/A' is a formula's error"),
        ("choice,x1,x2\n3,1,2", "", "line 2: the answer '3'"),
        ("choice,x1,x2,y1,y2,y3\n1,1,2,1,2,3", "", "no column x3"),
        ("q,choice,x\n1,1,1\n1,1,2", ",question=q", "line 2: this question has several choices"),
        ("q,choice,x\n1,1,1\n1,0,2", "", "question=COLUMN"),
        ("q,choice,x\n1,1,1\n1,0,2", ",question=q,rater=who", "no column for the rater 'who'"),
        ("q,choice,x\n1,1,1\n1,0,2", ",questions=q", "takes no questions="),
    ],
)
def test_a_table_that_could_be_misread_is_refused(text, options, cause):
    with pytest.raises(InputError, match=cause):
        prefrl.fit(write(text, options))


def test_a_learner_is_not_given_totals_in_another_unit():
    with pytest.raises(InputError, match=r"'fare \(k€\)', and the problem has 'fare'"):
        earlier(write("first_fare (k€),second_fare (k€),answer\n1,2,1"))
    Path("u.csv").write_text("first_fare ($),second_fare ($),answer\n1,2,1")
    with pytest.raises(InputError, match=r"'fare \(\$\)', and 'fare \(€\)'"):
        earlier(write("first_fare (€),second_fare (€),answer\n1,2,1"), "u.csv")


def test_a_stated_worth_outlives_its_study_and_is_no_answer():
    def heeds(world):
        heard.extend(
            (told.worth, told.first[0].outcomes.tolist()) for told in world.earlier_comparisons()
        )
        listens(world)

    heard, heeds.offers = [], {Offer.EARLIER_ANSWERS, Offer.STATEMENTS}
    table = write("fare1,fare2,choice\n1,5,1")
    with prefrl.Interview.start("s.db", heeds, SHOP, answers=table, worth=["time=2..3"]) as session:
        session.ask()
    heard.clear()
    wider = MDP.from_rows([(0, 0, 1, 1)], outcomes={"fare": [5], "seats": [1], "time": [1]})
    result = prefrl.compose(heeds, env=wider, queries=0, answers="s.db")
    assert heard == [(None, [[1, 0, 0]]), ((2, 3), [[0, 0, 1]])]
    assert "1 of 1 earlier answers are used." in result.notes and prefrl.fit("s.db").answers == 1
