"""Ask and tell, replay, undo and budgets."""

import contextlib
import csv
import gc
import io
import sqlite3
import subprocess
import sys
import threading
import time
from pathlib import Path

import attrs
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import prefrl
from prefrl import Answer, InputError, Interview, Offer, Stop
from prefrl.data.routes import distinct
from prefrl.registry.abilities import offers
from prefrl.registry.loading import default_registry
from prefrl.storage.reading import stored_answers
from prefrl.storage.store import Store
from prefrl.views.question import Question, Side
from prefrl_human import FILE

LEARNERS = [
    entry.name
    for entry in default_registry().entries
    if entry.kind == "learner" and entry.package == "prefrl"
    if Offer.TABULAR in offers(entry.factory)
]
SMALL = "bsad:batch_size=4"


def answer(interview, judge, count=10**6):
    for _ in range(count):
        if (question := interview.ask()) is None:
            break
        interview.tell(question, judge(question))
    return interview


def sql(statement, path="study.db"):
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


@pytest.mark.parametrize(
    ("learner", "problem"),
    [
        *((name, {"env": "commute", "episodes": 2000}) for name in LEARNERS),
        (SMALL, {"env": "riverswim", "discount": 0.5, "horizon": 3}),
        (SMALL, {"env": "lottery", "reward": "risk-averse"}),
        (SMALL, {"env": "deepsea:size=3"}),
        (SMALL, {"env": "gym:Blackjack-v1", "horizon": 2}),
    ],
    ids=str,
)
@pytest.mark.slow
def test_a_study_reopened_at_every_question_ends_as_an_unbroken_one(learner, problem, judge):
    unbroken = answer(Interview.start("one.db", learner, queries=5, seed=3, **problem), judge)

    Interview.start("many.db", learner, queries=5, seed=3, **problem)
    while question := Interview("many.db").ask():
        Interview("many.db").tell(question.id, judge(question))

    assert unbroken.result().queries > 0
    assert Interview("many.db").result() == unbroken.result()
    ours, theirs = (prefrl.Study(name).table("answers") for name in ("many.db", "one.db"))
    assert [row | {"id": None} for row in ours] == [row | {"id": None} for row in theirs]


def test_an_interview_gives_the_result_of_a_plain_run_with_the_same_answers(judge):
    labels = prefrl.create("environment", "commute").build().labels

    def oracle(*batches):
        sides = (Side(distinct(batch), labels) for batch in batches)
        return judge(Question("", 1, *sides, None, None, "", None))

    plain = prefrl.compose(SMALL, oracle, "commute", queries=30)
    told = answer(Interview.start("study.db", SMALL, "commute", queries=30), judge).result()
    assert told == attrs.evolve(plain, oracle="ask-and-tell", graded=False, rater_error_rate=None)


@pytest.mark.slow
def test_imitation_696_a_later_process_answers_and_a_repeat_is_refused(stored):
    question = Interview.start("study.db", SMALL, "commute").ask()
    tell = f"import prefrl; prefrl.Interview('study.db').tell({question.id!r}, prefrl.Answer.TIE)"
    subprocess.run([sys.executable, "-c", tell], check=True)

    with pytest.raises(InputError, match="not the id of the open question"):
        Interview("study.db").tell(question, Answer.FIRST)
    assert Interview("study.db").ask().number == 2
    assert stored() == ["tie"]


def test_undo_brings_the_question_back_and_makes_both_old_ids_stale(stored):
    interview = Interview.start("study.db", SMALL, "commute")
    assert not interview.undo()
    first = interview.ask()
    assert interview.ask().id == first.id
    interview.tell(first, Answer.FIRST)
    second = interview.ask()

    assert interview.undo()
    again = interview.ask()

    assert attrs.evolve(again, id=first.id) == first
    for stale in first, second:
        with pytest.raises(InputError):
            interview.tell(stale, Answer.SECOND)
    assert stored() == []
    assert sql("SELECT json_extract(record, '$.answer') FROM feedback WHERE undone") == [("first",)]


def test_an_undone_answer_leaves_no_trace_even_in_an_interview_that_heard_it(judge):
    clean = answer(Interview.start("clean.db", "active", "commute", queries=6), judge)
    bystander = answer(Interview.start("study.db", "active", "commute", queries=6), judge, 2)
    answer(bystander, lambda question: Answer((judge(question) + 1) % 4), 2).ask()

    other = Interview("study.db")
    assert other.undo() and other.undo()
    answer(other, judge, 2)

    assert answer(bystander, judge).result() == clean.result()


@pytest.mark.parametrize("wrong", [1, "1", None, True])
def test_only_an_answer_is_taken_since_1_could_mean_either_side(wrong):
    interview = Interview.start("study.db", SMALL, "commute")
    with pytest.raises(InputError, match=r"Answer\.FIRST"):
        interview.tell(interview.ask(), wrong)


@pytest.mark.parametrize("change", [Path.unlink, lambda path: path.write_text("junk")])
def test_a_study_outlives_its_problem_file(change, judge):
    Path("mine.csv").write_bytes(FILE.read_bytes())
    whole = answer(Interview.start("whole.db", SMALL, "file:mine.csv", queries=6), judge)
    answer(Interview.start("study.db", SMALL, "file:mine.csv", queries=6), judge, 3)
    change(Path("mine.csv"))
    assert answer(Interview("study.db"), judge).result() == whole.result()


@pytest.mark.parametrize("learner", [SMALL, "active", "q-learning"])
@pytest.mark.slow
def test_raising_the_budget_equals_having_had_it_from_the_start(learner, judge):
    whole = answer(Interview.start("whole.db", learner, "commute", queries=7), judge)
    short = answer(Interview.start("study.db", learner, "commute", queries=3), judge)
    assert short.result().stop == Stop.QUERIES

    Interview("study.db", queries=7)

    assert answer(short, judge).result() == whole.result()
    assert sql("SELECT count(*) FROM runs") == sql("SELECT count(*) FROM configurations") == [(1,)]


def test_the_budget_cannot_fall_below_the_answers(judge):
    answer(Interview.start("study.db", SMALL, "commute"), judge, 3)
    with pytest.raises(InputError, match="3 answers already"):
        Interview("study.db", queries=2)


def test_a_learner_that_plans_by_its_budget_refuses_a_new_one_and_keeps_the_old(judge):
    before = answer(Interview.start("study.db", "peps", "commute", queries=6), judge).result()
    with pytest.raises(InputError, match="without --queries"):
        Interview("study.db", queries=60)
    assert Interview("study.db").result() == before


@pytest.mark.slow
def test_a_reward_model_goes_on_from_answers_that_no_longer_replay(stored):
    ranks = ["Soaked to the skin", "Late for work", "On time after a costly ride"]

    def rater(question):
        ends = (next(iter(side.endings())) for side in (question.first, question.second))
        one, two = ([*ranks, "At work on time"].index(end) for end in ends)
        return Answer.TIE if one == two else Answer(int(two > one))

    answer(Interview.start("study.db", "active", "commute", queries=30), rater, 27)
    before = stored()
    sql("UPDATE interview SET seed = 99")  # as another release would, it asks other questions

    interview = Interview("study.db")
    question = interview.ask()
    assert question.title == "Question 28 of 30"
    assert interview.result().policy("Rainy morning", 1) == "take the bus"
    interview.tell(question, rater(question))
    result = answer(Interview("study.db"), rater).result()

    assert (result.queries, result.max_queries, result.stop) == (30, 30, Stop.QUERIES)
    assert result.ties == stored().count("tie")
    assert "first 27 answers" in result.notes[-1]
    assert stored()[:27] == before
    assert all(interview.undo() for _ in range(5))
    assert interview.ask().number == 26


def test_any_other_learner_says_why_it_cannot_go_on_and_changes_nothing(judge, stored):
    answer(Interview.start("study.db", SMALL, "commute"), judge, 6).ask()
    sql("UPDATE interview SET seed = 99")
    before = Path("study.db").read_bytes()
    with pytest.raises(InputError, match=r"bsad no longer asks.*prefrl export"):
        Interview("study.db").ask()
    assert Path("study.db").read_bytes() == before
    assert len(stored()) == 6


@pytest.mark.parametrize(
    "other", [{"seed": 1}, {"learner": "active"}, {"env": "lottery"}, {"queries": 9}]
)
def test_a_file_with_answers_refuses_another_study_but_carries_on_its_own(other, judge):
    same = {"learner": SMALL, "env": "commute"}
    answer(Interview.start("study.db", **same), judge, 2)
    before = Path("study.db").read_bytes()
    with pytest.raises(InputError, match="left as it is"):
        Interview.start("study.db", **same | other)
    assert Path("study.db").read_bytes() == before
    assert Interview.start("study.db", **same).ask().number == 3


def test_simulated_runs_in_the_same_file_leave_the_study_alone(judge):
    before = answer(Interview.start("study.db", SMALL, "commute"), judge, 2).result()
    prefrl.compose(SMALL, queries=1, out="study.db")
    assert Interview("study.db").result() == before
    assert sql("SELECT count(*) FROM runs") == [(2,)]


def test_a_study_that_was_never_answered_gives_way():
    Interview.start("study.db", SMALL, "lottery").ask()
    assert Interview.start("study.db", "active", "commute").result().env == "commute"
    assert sql("SELECT count(*) FROM runs") == sql("SELECT count(*) FROM configurations") == [(1,)]


def test_a_with_block_shuts_out_others():
    with Interview.start("study.db", SMALL, "commute") as interview:
        question = interview.ask()
        with pytest.raises(InputError, match="Another process"):
            Interview("study.db").tell(question, Answer.TIE)
    Interview("study.db").tell(question, Answer.TIE)
    assert interview.result().ties == 1


def test_files_that_hold_no_interview_are_refused():
    with pytest.raises(InputError, match="no study at"):
        prefrl.resume("missing.db")
    prefrl.compose(SMALL, queries=1, out="simulated.db")
    with pytest.raises(InputError, match="no study with a person's answers"):
        prefrl.resume("simulated.db")
    with Store("simulated.db") as store:
        assert list(stored_answers(store)) == []
    assert not Path("missing.db").exists()


def test_a_damaged_copy_of_the_problem_is_reported_and_the_answers_still_export(judge):
    answer(Interview.start("study.db", SMALL, "commute"), judge, 2)
    sql("UPDATE interview SET problem = substr(problem, 1, 200)")
    with pytest.raises(InputError, match="damaged"):
        Interview("study.db").ask()
    assert len(Interview("study.db").export("answers").splitlines()) == 3


def test_a_plugin_file_is_named_but_never_run_by_its_study():
    Interview.start("study.db", SMALL, "commute")
    Path("mine.py").write_text("open('ran', 'w')")
    sql("""UPDATE interview SET plugins = '["mine.py"]'""")
    sql("UPDATE configurations SET settings = json_set(settings, '$.learner', 'mine')")
    with pytest.raises(InputError, match=r"--plugin 'mine\.py'"):
        Interview("study.db").ask()
    assert not Path("ran").exists()


def test_exports_hold_names_and_start_no_formula(judge):
    labels = prefrl.Labels(("=1+1", "@won", "-lost"), ("+go", "stay"))
    table = prefrl.MDP.from_rows([(0, 0, 1, 1.0), (0, 1, 2, 1.0)], labels=labels)
    interview = answer(Interview.start("study.db", SMALL, table, queries=2), judge)
    policy, answers = (
        list(csv.DictReader(io.StringIO(interview.export(what)))) for what in ("policy", "answers")
    )
    assert policy[0]["state"] == "'=1+1"
    assert {answers[0]["first"], answers[0]["second"]} == {
        "4 × =1+1 [+go] → @won",
        "4 × =1+1 [stay] → -lost",
    }


@pytest.mark.slow
def test_waiting_costs_no_learning_time_no_blas_threads_and_leaves_no_thread(judge):
    answer(Interview.start("warm.db", SMALL, "commute", queries=1), judge)
    gc.collect()
    threads = threading.active_count()
    with threadpool_limits(2):
        before = threadpool_info()
        interview = Interview.start("study.db", SMALL, "commute")
        began, question = time.perf_counter(), interview.ask()
        assert threadpool_info() == before
    time.sleep(0.3)
    interview.tell(question, Answer.TIE)
    assert interview.result().seconds < time.perf_counter() - began - 0.3
    del interview
    assert threading.active_count() == threads


def test_rewards_change_nothing_in_a_question_but_the_amounts_shown():
    lottery = prefrl.create("environment", "lottery").build()
    sides = [
        Interview.start(f"{index}.db", SMALL, attrs.evolve(lottery, rewards=rewards)).ask().first
        for index, rewards in enumerate([lottery.rewards, np.negative(lottery.rewards), None])
    ]
    assert len({tuple((r.states, r.actions, r.count) for r in side.routes) for side in sides}) == 1
    assert sides[0].totals()["amount"] == -sides[1].totals()["amount"] != 0
    assert sides[2].totals() == {}


def test_the_stored_result_follows_the_last_tell_and_undo():
    interview = Interview.start("study.db", "active", "commute", queries=2)
    interview.tell(interview.ask(), Answer.FIRST)
    Interview("study.db").tell(interview.ask().id, Answer.SECOND)
    (stored,) = prefrl.Study("study.db").results()
    assert (stored.stop, stored.queries) == ("queries", 2)
    assert stored.policy == interview.result().policy

    Interview("study.db").undo()
    assert [result.queries for result in prefrl.Study("study.db").results()] == [1]
