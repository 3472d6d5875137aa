"""The one record of an answer, and how records show themselves in a notebook."""

import json

import numpy as np
import pytest

import prefrl
from prefrl import Answer, Feedback, Labels, Trajectory

LABELS = Labels(["home", "work"], ["walk", "drive"])


def side(action):
    return (Trajectory(np.array([0, 1]), np.array([action]), np.zeros(1), terminated=True),)


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("extra", [{}, {"count": 7}, {"worth": (40, 80)}, {"others": (side(0),)}])
def test_every_kind_of_feedback_survives_its_codec(extra, named):
    given = Feedback(side(0), side(1), Answer.SECOND, "Ann", labels=LABELS, **extra)
    record = json.loads(json.dumps(given.to_record(named)))
    read = Feedback.from_record(record, None if named else LABELS)
    assert read.sides == given.sides
    assert (read.answer, read.rater) == (Answer.SECOND, "Ann")
    assert (read.count, read.worth) == (extra.get("count", 1), extra.get("worth"))


def test_a_notebook_shows_names_as_text(tmp_path):
    rows = "state,action,next_state,probability\n<b>start,go,end,1\n<b>start,stay,home,1"
    (tmp_path / "t.csv").write_text(rows)
    mdp = f"file:{tmp_path / 't.csv'}"
    with prefrl.Session.start(tmp_path / "s.db", "active", mdp, queries=1) as session:
        question = session.ask()
        session.tell(question, Answer.FIRST)
        shown = [question._repr_html_(), session.result()._repr_html_()]
    assert all("&lt;b&gt;start" in html and "<b>start" not in html for html in shown)
