"""A continuous study goes on from its answers as data, so an undo cannot rest on a replay."""

import json
from pathlib import Path
from urllib.request import Request

import pytest

import prefrl
from prefrl import Answer, Interview
from tests.human.conftest import urlopen

pytestmark = pytest.mark.slow
MIX = {"env": "gym:Pendulum-v1", "horizon": 20, "steps": 4000}
LEARNER = "active:planner=ars"


def test_an_answer_after_an_undo_counts_in_the_terminal(typing, stored):
    typing("1", "2", "u", "1", "q")
    result = prefrl.compose(LEARNER, "terminal", **MIX, queries=9, out="study.db")
    assert stored() == ["first", "first"] and result.queries == 2


def test_an_answer_after_an_undo_counts_on_the_page(served, stored):
    sitting = served(LEARNER, **MIX, queries=9)
    with urlopen(f"{sitting.address}page") as reply:
        page = json.load(reply)
    while page["version"] < 0:
        with urlopen(f"{sitting.address}page") as reply:
            page = json.load(reply)
    for key in "12u1":
        sent = json.dumps({"version": page["version"], "key": key}).encode()
        with urlopen(
            Request(f"{sitting.address}key", sent, {"Content-Type": "application/json"})
        ) as r:
            page = json.load(r)
    assert "Question 3" in page["html"] and stored() == ["first", "first"]


def test_the_page_shows_a_warning_about_its_input(served):
    Path("log.csv").write_text(
        "episode,state,action,next_state,terminated\n"
        + "".join(f"{e},on,{'ab'[(e + t) % 2]},on,{t == 1}\n" for e in range(12) for t in range(2))
    )
    with urlopen(served("bsad:1", "log:log.csv", queries=3).address) as reply:
        assert "looks like a time limit" in reply.read().decode()


def finished():
    with Interview.start("study.db", LEARNER, **MIX, queries=3) as interview:
        while question := interview.ask():
            interview.tell(question, Answer.FIRST)
        return interview.result().policy


def test_an_undo_plays_nothing_and_keeps_the_finished_policy(monkeypatch):
    policy = finished()
    with Interview("study.db") as interview, monkeypatch.context() as patch:
        interview.ask()
        patch.setattr("gymnasium.envs.classic_control.PendulumEnv.step", None)
        assert interview.undo()
        question, result = interview.ask(), interview.result()
        assert (question.number, result.queries, result.stop) == (3, 2, "paused")
        assert result.policy == policy and interview.ask().id == question.id
    assert next(prefrl.Study("study.db").results()).policy == policy


def test_the_finished_policy_stays_until_another_is_finished(typing):
    policy = finished()
    typing("2", "q")
    paused = prefrl.resume("study.db", queries=6, oracle="terminal")
    assert (paused.policy, paused.queries, paused.stop) == (policy, 4, "paused")
    assert any("last finished" in note for note in paused.notes)
    typing("2", "2")
    again = prefrl.resume("study.db")
    assert again.stop == "queries" and not any("last finished" in note for note in again.notes)
