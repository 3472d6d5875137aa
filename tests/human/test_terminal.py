"""The terminal oracle, and sittings that end in every way."""

import io
import json
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import prefrl
from prefrl import Answer, InputError, Interview, Status, Stop
from prefrl.storage.store import Store
from prefrl_human import FILE

SMALL = "bsad:batch_size=4"
COMPOSE = f"compose --learner {SMALL} --oracle terminal --env commute --out study.db --json"


def sit(learner=SMALL, env="commute", out="study.db", **settings):
    return prefrl.compose(learner, "terminal", env, out=out, **settings)


@pytest.mark.slow
def test_imitation_711_nonsense_asks_again_and_the_end_of_input_saves(command, stored):
    process = command(COMPOSE)
    out, err = process.communicate("1\n2\nt\nbanana\n\n")

    assert process.returncode == 0
    line = json.loads(out)
    assert (line["stop"], line["queries"]) == ("paused", 3)
    assert stored() == ["first", "second", "tie"]
    assert "'banana' is not an answer" in err
    assert "Question 5" not in err
    assert "prefrl resume study.db" in err
    assert err.index("--learner active") < err.index("Question 1")


def test_image_ranker_18_a_skip_is_counted_across_sittings_but_is_no_vote(typing, stored):
    typing("s", "q")
    paused = sit(env="lottery")
    typing("s", "s", "q")
    resumed = prefrl.resume("study.db")

    assert (paused.queries, paused.skips, resumed.queries, resumed.skips) == (1, 1, 3, 3)
    assert stored() == ["skip"] * 3
    assert resumed.rater_error_rate is None
    assert resumed.ties == 0
    assert resumed.policy == paused.policy


@pytest.mark.slow
def test_choix_17_ties_end_with_equivalent_actions_and_skips_end_too(typing):
    learner, arms = "bsad:batch_size=1,tolerance=0.45", "bandit:arms=2"
    typing(*"t" * 1000)
    tied = sit(learner, arms, "ties.db")
    typing(*"s" * 1000)
    skipped = sit(learner, arms, "skips.db")

    assert (tied.stop, tied.status[0, 0]) == (Stop.IDENTIFIED, Status.EQUIVALENT)
    assert (skipped.stop, skipped.status[0, 0]) == (Stop.FINISHED, Status.OPEN)


@pytest.mark.slow
def test_quitting_after_every_answer_ends_as_one_sitting_does(typing):
    keys = "12t1s2"
    typing("u", "2", "u", *keys)
    whole = sit("active", out="whole.db", queries=len(keys))
    typing()
    sit("active", queries=len(keys))
    for key in keys:
        typing(key)
        last = prefrl.resume("study.db")
    assert last == whole
    assert last.stop == Stop.QUERIES


def test_the_paused_result_is_the_policy_so_far(typing):
    typing(*"121")
    assert sit("active") == Interview("study.db").result()


@pytest.mark.slow
def test_kill_9_loses_nothing_and_frees_the_study(command, read_until, stored, typing):
    process = command(COMPOSE)
    process.stdin.write("1\nt\n")
    process.stdin.flush()
    read_until(process, "Question 3")
    with pytest.raises(InputError, match="Another process"):
        prefrl.resume("study.db")

    process.kill()
    process.wait()

    with Store("study.db") as store:
        assert [result.queries for result in store.results(*store.configurations())] == [2]
    typing("2")
    assert prefrl.resume("study.db").queries == 3
    assert stored() == ["first", "tie", "second"]


@pytest.mark.slow
def test_ctrl_c_at_a_question_prints_the_paused_result(command, read_until):
    process = command(COMPOSE)
    process.stdin.write("1\n")
    process.stdin.flush()
    read_until(process, "Question 2")
    process.send_signal(signal.SIGINT)

    assert process.wait(timeout=60) == 130
    line = json.loads(process.stdout.read())
    assert (line["stop"], line["queries"]) == ("paused", 1)


def test_ctrl_c_while_the_learner_works_stores_its_paused_result(typing):
    def endless(world):
        policy, batch = (
            world.allowed.argmax(axis=1)[None].repeat(world.horizon, 0),
            world.new_batch(),
        )
        world.recommend(policy)
        world.collect(batch, policy, 1)
        world.compare(batch, batch)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        while world.running():
            world.play(policy)

    typing("t")
    result = sit(endless, episodes=10**15)
    assert (result.stop, result.queries, result.ties) == (Stop.PAUSED, 1, 1)


def test_without_a_file_each_study_gets_a_new_one(typing, stored, capsys):
    for key in "12":
        typing(key)
        sit(out=None)
    assert (stored("study-1.db"), stored("study-2.db")) == (["first"], ["second"])
    out, err = capsys.readouterr()
    assert "study-2.db" in err
    assert out == ""


def test_a_study_begun_by_ask_and_tell_resumes_in_the_terminal(typing, stored):
    interview = Interview.start("study.db", SMALL, "commute", queries=1)
    interview.tell(interview.ask(), Answer.TIE)
    typing("1", "1")
    assert prefrl.resume("study.db", queries=2).oracle == "terminal"
    assert stored() == ["tie", "first"]
    with pytest.raises(InputError, match="not a person"):
        prefrl.resume("study.db", oracle="bt")


def test_a_learner_that_fails_is_named_and_the_answers_survive(typing, stored):
    def brittle(world):
        batch = world.new_batch()
        world.collect(batch, world.allowed.argmax(axis=1)[None].repeat(world.horizon, 0), 1)
        world.compare(batch, batch)
        raise ZeroDivisionError

    typing("t")
    with pytest.raises(prefrl.PluginError, match="learner 'brittle' raised ZeroDivisionError"):
        sit(brittle)
    assert stored() == ["tie"]


def test_names_cannot_drive_the_terminal(typing, capsys):
    labels = prefrl.Labels(("\x1b[2J[red]", ":smile:", "b\n"), ("\x07", "[/]"))
    typing("a")
    sit(env=prefrl.MDP.from_rows([(0, 0, 1, 1.0), (0, 1, 2, 1.0)], labels=labels))
    err = capsys.readouterr().err
    assert "\x1b" not in err and "\x07" not in err
    assert r"\x1b[2J[red]" in err and ":smile:" in err


def test_a_grid_world_is_drawn_and_64_a_side_fit_a_screen(typing, capsys):
    typing()
    sit("bsad:batch_size=64", "gym:FrozenLake-v1", horizon=4)
    err = capsys.readouterr().err
    assert "H · · G" in err
    assert len(err[err.index("Question 1") :].splitlines()) < 30


def test_the_example_can_be_copied_and_has_no_rewards():
    copy = subprocess.check_output([sys.executable, "-m", "prefrl_human"], text=True)
    assert copy == FILE.read_text()
    Path("mine.csv").write_text(copy)
    mine, shipped = (prefrl.create("environment", s).build() for s in ("file:mine.csv", "commute"))
    assert mine.digest == shipped.digest
    assert mine.rewards is None


def test_choix_17_active_marks_decisions_equivalent_after_nothing_but_ties(typing):
    typing(*"t" * 12)
    tied = sit("active", out="ties.db", queries=12)
    typing("s", "s")
    skipped = sit("active", out="skips.db", queries=2)

    assert set(tied.status[tied.policy.decisions]) == {Status.EQUIVALENT}
    assert skipped.status is None
    assert skipped.confidence[skipped.policy.decisions].max() <= 1 / 2


@pytest.mark.slow
def test_resume_can_take_back_the_final_answer(command, stored):
    command(f"{COMPOSE} --queries 2").communicate("1\n1\n")
    out, _ = command("resume study.db --undo --json").communicate("2\n")
    assert stored() == ["first", "second"]
    assert json.loads(out)["stop"] == "queries"


@pytest.mark.slow
def test_a_grid_world_ends_with_how_sure_each_decision_is(command):
    grid = "--env gym:FrozenLake-v1 --horizon 6 --queries 1"
    out, _ = command(f"compose --learner active --oracle terminal {grid}").communicate("1\n")
    assert out.index("G goal") < out.index("how sure")


def test_raters_take_turns(typing, raters, capsys):
    typing("1", "r Bo Li", "2", "r " + "x" * 61, "t")
    sit(rater="Ann")
    assert raters() == ["Ann", "Bo Li", "Bo Li"]
    assert "for 'Bo Li'" in capsys.readouterr().err


def test_the_lottery_shows_its_amounts_and_grades_nobody(typing, cli):
    typing("1", "2")
    outcome = cli(
        "compose", "--learner", "bsad:batch_size=64", "--oracle", "terminal", "--env", "lottery"
    )
    assert re.search(r"10 in \d+ episodes?", outcome.err)
    assert re.search(r"\d+ in 64  jackpot", outcome.err)
    assert not re.search("optimum|not the best|Regret|erred", outcome.out + outcome.err)


@pytest.mark.slow
def test_a_bar_shows_the_learners_progress(slider, pushes, typing, monkeypatch):
    class Screen(io.StringIO):
        def isatty(self):
            return True

        def write(self, text):
            if "Trying pushes" in text and "25%" in text:
                pushes.gate.release(9)
            return super().write(text)

    monkeypatch.setattr("sys.stderr", screen := Screen())
    monkeypatch.setenv("TERM", "xterm")
    typing()
    sit(pushes, slider)
    assert screen.getvalue().index("Trying pushes") < screen.getvalue().index("Question 1")
