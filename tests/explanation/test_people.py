"""Who answered, whose taste judges them, and what the blind test said."""

import numpy as np
import pytest

import prefrl
from prefrl import MDP, Answer, Labels, RewardModel, Session
from prefrl.toolkit import Features

pytestmark = pytest.mark.slow

TRIP = MDP.from_columns(
    [0, 0], [0, 1], [0, 0], [1, 1], horizon=1, labels=Labels(["home"], ["bus", "taxi"]),
    outcomes={"fare:-": [2, 12], "minutes:-": [40, 20]},
)  # fmt: skip


def of_two_minds(world):
    """A minute costs Bob 2 and the unnamed rater 0.1. The compromise takes the taxi."""
    raters = {"Bob": np.tile([-1, -2.0], (9, 1)), "": np.tile([-1, -0.1], (9, 1))}
    draws = np.tile([-1, -1.0], (9, 1))
    model = RewardModel(Features(world, ["outcomes"]), draws.mean(axis=0), draws, raters)
    world.believe(lambda: model)
    world.recommend(np.ones((1, 1), int))
    sides = [world.sample(np.full((1, 1), action)) for action in (0, 1)]
    while world.running():
        world.ask(*sides)


def pick(session, fare, rater):
    question = session.ask()
    session.tell(question, Answer(int(question.first.totals()["fare"] != fare)), rater)


def test_each_rater_is_credited_and_the_verdict_is_kept(tmp_path, read_page):
    study = tmp_path / "s.db"
    session = Session.start(study, of_two_minds, TRIP, queries=5, baseline=lambda state: "bus")
    for fare, rater in [(2, None)] * 2 + [(12, "Bob")] * 2 + [(2, "Bob")]:
        pick(session, fare, rater)
    test = session.duel()
    while test.ask():
        pick(test, 12, "Ann")

    page = read_page(prefrl.Study(study).report(tmp_path / "out"))
    assert "5 answers (3 by Bob and 2 by someone unnamed)" in page.text
    assert "For Bob" in page.text and "For the unnamed rater" in page.text
    assert "Answers that the model disagrees with (1)" in page.text
    assert "Blind test: The policy is better" in page.doubt and "from Ann" in page.text
    other = prefrl.Study(study).report(tmp_path / "out", baseline=lambda state: "taxi")
    assert "Blind test" not in read_page(other).text
