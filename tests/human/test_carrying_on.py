"""What a study keeps from one session to the next: its blind test, raters and statements."""

import shutil
import threading
from pathlib import Path

import numpy as np
import pytest

import prefrl
from prefrl import Answer, InputError, Session, Stop
from prefrl_human import pages
from prefrl_human.dialogue import Dialogue, Key

SHOP = "file:print-shop.csv,outcomes=[cost:-,late:-,overtime:-],attributes=[press,waiting]"
PRICES = [1, 80, 15]

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def tables(scratch_folder):
    shutil.copytree(Path(__file__).parents[2] / "docs" / "data", ".", dirs_exist_ok=True)


def owner(question):
    one, two = (np.dot([*s.totals().values()], PRICES) for s in (question.first, question.second))
    return Answer.TIE if one == two else Answer(int(two < one))


def answered(session, count=99):
    while count and (question := session.ask()):
        session.tell(question, owner(question))
        count -= 1
    return session


def shop(learner="active", **settings):
    return Session.start("study.db", learner, SHOP, horizon=20, **settings)


def test_a_blind_test_stays_in_the_file_and_counts_only_for_its_own_policy():
    study = answered(shop(queries=6, baseline="house-rule.csv"))
    before = sorted(Path().iterdir())
    study.rater = "Ann"
    answered(study.duel(), 2)
    assert sorted(Path().iterdir()) == before

    Path("study.db").rename("moved.db")
    study = Session("moved.db", rater="Bob")
    paused = study.verdict()
    assert not paused.final and "2 answers, from Ann" in paused.grounds
    assert "won" not in paused.grounds
    test = study.duel()
    assert test.ask().number == 3
    answered(test)

    (stored,) = prefrl.Study("moved.db").results()
    assert stored.queries == len([*prefrl.Study("moved.db").table("answers")]) == 6
    assert stored.findings["blind_test"]["verdict"] == "first"
    assert stored.findings["blind_test"]["raters"] == ["Ann", "Bob"]
    verdict = Session("moved.db").verdict()
    assert verdict.headline == "Your policy is better" and "house-rule.csv" in verdict.grounds

    Path("idle.csv").write_text(Path("house-rule.csv").read_text().replace("work overtime", "run"))
    study.compare_with("idle.csv")
    assert study.verdict() is None and "blind_test" not in study.result().findings
    study.compare_with("house-rule.csv")
    assert study.verdict() == verdict


def test_no_screen_before_the_verdict_shows_what_either_policy_brings():
    with answered(shop(queries=6, baseline="house-rule.csv")) as study, Dialogue(study) as talk:
        cost = f"{study.result().outcomes['cost']:,.0f}"
        for key in "", "d", "s":
            talk.press(Key(key))
            assert 'class="explanation' not in pages.screen(talk) + pages.farewell(talk, False)
            assert cost not in pages.farewell(talk, False).partition("data-content")[0]
        while talk.question:
            talk.press(Key("12t"[owner(talk.question)]))
        assert cost in pages.screen(talk) and not talk.offers_duel


def test_each_answer_keeps_its_rater_and_nobody_undoes_another_s_unawares(typing, raters, capsys):
    mix = {"learner": "active", "oracle": "terminal", "env": "commute", "out": "study.db"}
    typing("1", "2")
    prefrl.compose(**mix)
    typing("1")
    result = prefrl.compose(**mix, rater="Bob")
    assert {r["answers"] for r in result.findings.get("raters", {}).values()} <= {1, 2}
    typing("2")
    prefrl.resume("study.db")
    assert raters() == [None, None, "Bob", "Bob"]

    typing("u", "1")
    prefrl.resume("study.db", rater="Ann")
    assert "The last answer is from Bob" in capsys.readouterr().err
    typing("u", "u", "u")
    prefrl.resume("study.db")
    assert "Answer 4 from Bob is undone" in capsys.readouterr().err
    assert raters() == [None, None, "Bob"]


def test_a_larger_budget_asks_on_after_a_stop_at_the_tolerance(typing):
    stopped = answered(shop("active:tolerance=0.2")).result()
    assert stopped.stop == Stop.IDENTIFIED
    typing("t", "t")
    more = prefrl.resume("study.db", queries=stopped.queries + 2)
    assert (more.stop, more.queries) == (Stop.QUERIES, stopped.queries + 2)
    assert Session("study.db").ask() is None


def test_more_questions_have_their_focus_until_the_budget_is_raised_again(typing):
    study = answered(shop(queries=3))
    with pytest.raises(InputError, match="no outcome or state"):
        study.ask_more(focus="colour")
    assert study.ask() is None
    typing("t")
    focused = prefrl.resume("study.db", focus='["worn press with 1 waiting", late]')
    assert (focused.queries, focused.max_queries) == (4, 8)
    assert "worn press with 1 waiting,late]" in focused.learner.replace('"', "")
    assert "focus=[]" in Session("study.db", queries=9).result().learner


def test_a_learner_that_has_its_proof_says_why_it_asks_no_more(typing, cli):
    session = Session.start("study.db", "bsad:batch_size=1,tolerance=0.45", "bandit:arms=2")
    while question := session.ask():
        session.tell(question, Answer.TIE)
    assert "asks no more" in cli("resume", "study.db", "--queries", "9999").err


def test_a_study_is_read_while_another_holds_it():
    with answered(shop(queries=3), 2) as held:
        reader = Session("study.db")
        assert reader.result() == held.result()
        assert "2 answers" in reader.explanation()
        assert reader.export("policy") == held.export("policy")
        with pytest.raises(InputError, match="Another process"):
            reader.undo()


def test_an_interrupt_ends_the_training_and_keeps_the_answer(slider, stored):
    training = threading.Event()

    def endless(world):
        policy = prefrl.Network().affine([[0.0]], 1.0)
        world.recommend(policy)
        world.ask([world.play(policy)], [world.play(policy)])
        while world.running():
            training.set()
            world.play(policy)

    endless.offers = {prefrl.Offer.CONTINUOUS}
    with Session.start("study.db", endless, slider, steps=10**12) as study:
        threading.Thread(target=lambda: training.wait(60) and study.interrupt()).start()
        study.tell(study.ask(), Answer.TIE)
        with pytest.raises(prefrl.Pause):
            study.ask()
        assert (study.result().stop, study.result().queries) == (Stop.PAUSED, 1)
    assert stored() == ["tie"]


def test_a_python_baseline_is_run_by_resume_and_never_by_reading(command):
    rule = "open('ran', 'w').close()\ndef rule(observation):\n    return [0.0]\n"
    Path("mine.py").write_text(rule)
    mix = "--learner active:planner=ars --env gym:Pendulum-v1 --horizon 9 --steps 900 --queries 3"
    command(f"compose {mix} --oracle terminal --baseline mine.py:rule --out s.db").communicate(
        "1\n"
    )
    Path("ran").unlink()
    assert command("report s.db --out report").wait() == 0
    assert Session("s.db").baseline.rule.name == "mine.py:rule" and not Path("ran").exists()

    assert "Question 2" in command("resume s.db").communicate("")[1] and Path("ran").exists()
    Path("mine.py").write_text(rule.replace("0.0", "1.0"))
    with pytest.raises(InputError, match=r"has been edited.*--baseline mine\.py:rule"):
        prefrl.resume("s.db")


def test_statements_are_stored_replaced_and_not_counted_as_answers():
    study = shop(queries=3, worth=["overtime=15"])
    with pytest.raises(InputError, match="contradicts"):
        study.state(require=["late<=2", "late>=3"])
    assert study.ask().stated[2].worth == (15, 15)
    study.state(["late=40..80"], ["overtime<=5"])

    again = Session("study.db")
    assert [row[1:4] for row in again.ask().stated] == [
        (None, None, None),
        ((40, 80), None, None),
        (None, None, 5),
    ]
    result = answered(again).result()
    assert result.outcomes["overtime"] <= 5.5
    assert result.queries == len([*prefrl.Study("study.db").table("answers")]) == 3
