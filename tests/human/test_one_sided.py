"""A rater who picks a side for its place."""

import numpy as np
import pytest
from scipy.special import bdtr

import prefrl
from prefrl import Answer, Assessment, Interview, Status
from prefrl.inference.side_bias import CHANCE, MOSTLY


def credulous(world):
    """It is sure of itself, whatever it is told."""
    shape = world.horizon, world.states
    sides = [world.sample(np.full(shape, action)) for action in (0, 1)]
    world.recommend(np.zeros(shape, int))
    told = Assessment(np.full(shape, Status.SETTLED), np.full(shape, 0.95), loss_bound=0.05)
    world.assess(lambda: told)
    while world.running():
        world.ask(*sides)


@pytest.mark.parametrize("key", "12")
def test_one_key_throughout_voids_the_learner_s_claims(key, typing, capsys):
    typing(*key * 15)
    live = prefrl.compose(credulous, "terminal", "bandit:arms=2", queries=15, out="study.db")
    err = " ".join(capsys.readouterr().err.split())
    late = err.partition("Question 14")[2]
    assert "may still lose" in err and "may still lose" not in late
    assert f"picked option {key} in 13 of 13" in late
    for result in live, *prefrl.Study("study.db").results():
        assert f"option {key} in 15 of 15" in result.warnings[0]
        assert result.loss_bound is None and result.confidence.max() == 0.5
        assert Status.SETTLED not in result.status


def test_an_undo_restores_them_and_a_minority_is_only_named():
    study = Interview.start("study.db", credulous, "bandit:arms=2", queries=40)
    for _ in range(13):
        study.tell(study.ask(), Answer.FIRST, "cy")
    assert study.result().loss_bound is None
    study.undo()
    assert (study.result().loss_bound, study.result().warnings) == (0.05, ())
    for turn in range(15):
        study.tell(study.ask(), Answer(turn % 2), "ann" if turn else "cy")
    assert study.result().loss_bound == 0.05 and "'cy' picked" in study.result().warnings[0]


def test_a_fair_rater_is_accused_in_under_one_study_in_a_thousand():
    unaccused = np.ones(1)  # by the number of first picks
    for total in range(1, 300):
        unaccused, firsts = np.convolve(unaccused, [0.5, 0.5]), np.arange(total + 1)
        most = np.maximum(firsts, total - firsts)
        unaccused[(most >= MOSTLY * total) & (2 * bdtr(total - most, total, 0.5) < CHANCE)] = 0
    assert 1 - unaccused.sum() < 1e-3
