"""A warning reaches the user from Python and in JSON, and a meaningless figure never does."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import prefrl
from prefrl import MDP, Answer, InputError, Interview

# Every episode is "terminated" after two steps, which looks like a time limit.
LOG = "episode,state,action,next_state,reward,terminated\n" + "".join(
    f"{e},on,{'ab'[(e + t) % 2]},on,{(e + t) % 2},{t == 1}\n" for e in range(12) for t in range(2)
)
DOUBT = "looks like a time limit"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("log.csv").write_text(LOG)


def warned(result):
    return sum(DOUBT in warning for warning in result.warnings) == 1


@pytest.mark.slow
def test_a_program_sees_it_once_by_default():
    code = "import prefrl; prefrl.compose('q-learning', env='log:log.csv', episodes=5)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0 and done.stderr.count(DOUBT) == 1


@pytest.mark.slow
def test_every_result_keeps_it(cli):
    result = prefrl.compose("q-learning", env="log:log.csv", episodes=5)
    assert warned(result)
    assert warned(prefrl.evaluate(result, "log:log.csv"))
    assert warned(prefrl.analyze("log:log.csv"))
    mixes = prefrl.Experiment(learners=["q-learning", "psrl"], envs="log:log.csv", episodes=5)
    assert [*map(warned, prefrl.sweep(mixes, "sweep.db", jobs=1).results())] == [True, True]

    outcome = cli("compose", "--learner", "psrl", "--env", "log:log.csv", "--episodes", 5, "--json")
    assert DOUBT in outcome.lines[0]["warnings"][0] and outcome.err.count(DOUBT) == 1


@pytest.mark.slow
def test_a_person_s_study_keeps_it_after_its_file_is_gone():
    Interview.start("study.db", "bsad:1", "log:log.csv", queries=5).ask()
    Path("log.csv").unlink()
    later = Interview("study.db")
    later.tell(later.ask(), Answer.FIRST)
    assert warned(later.result()) and DOUBT in later.explanation()


def test_the_library_ignores_no_baseline(cli):
    with pytest.raises(InputError, match=r"absent\.csv"):
        prefrl.compose("bsad", "bt", baseline="absent.csv", queries=1)
    assert cli("compose", "--learner", "bsad", "--baseline", "absent.csv").status == 2
    Path("items.csv").write_text("left,right,winner\na,b,left\n")
    with pytest.raises(InputError, match="baseline"):
        prefrl.fit("items.csv", baseline="absent.csv")


GAMBLE = MDP.from_rows(
    [(0, 0, 1, 1, 1), (0, 1, 1, 0.5, 5), (0, 1, 1, 0.5, -1)], outcomes={"gain:+": [1, 5, -1]}
)


@pytest.mark.slow
def test_active_claims_nothing_of_a_reward_that_is_no_sum():
    result = prefrl.compose("active", None, GAMBLE, "risk-averse:aversion=2", queries=12, seed=1)
    assert result.loss_bound is None and result.confidence is None
    assert any("is not" in warning and "sum" in warning for warning in result.warnings)


def test_an_oracle_that_ignores_rewards_gives_no_value():
    Path("wins.csv").write_text("0.5,0.1\n0.9,0.5\n")
    result = prefrl.compose("bsad:1", "matrix:wins.csv", "bandit:[1,0]")
    assert result.policy(0) == 1
    assert {result.value, result.optimal_value, result.regret, result.rater_error_rate} == {None}


def test_an_analysis_shows_outcomes_to_the_reward():
    mdp = MDP.from_rows([(0, 0, 1, 1), (0, 1, 1, 1)], outcomes={"gain": [1, 3]})
    found = prefrl.analyze(mdp, "bt", lambda t: t.outcomes.max())
    assert found.batches[0].win_probability == pytest.approx(1 / (1 + np.exp(-2)))


def test_a_policy_and_a_log_cover_the_same_steps():
    """Each episode takes the dear action half of the time, and the cheap one saves 2."""
    lengths = [10] * 10 + [2] * 30
    Path("cut.csv").write_text(
        "episode,state,action,next_state,cost,terminated\n"
        + "".join(
            f"{e},on,{('dear', 'cheap')[t % 2]},on,{10 - 2 * (t % 2)},false\n"
            for e, length in enumerate(lengths)
            for t in range(length)
        )
    )

    def cheap(world):
        world.recommend(np.full((world.horizon, 1), world.labels.actions.index("cheap")))

    env = "log:cut.csv,outcomes=[cost:-]"
    for terms, steps in ({}, 10), ({"discount": 0.9, "horizon": 3}, 10), ({"horizon": 4}, 4):
        found = prefrl.compose(cheap, env=env, queries=0, **terms).findings["logged"]["cost"]
        assert found["logged"] == pytest.approx(9 * steps, rel=0.01)
        assert found["policy"] == pytest.approx(8 * steps, rel=1e-4)
        assert found["low"] <= found["policy"] - found["logged"] <= found["high"] < 0


def test_a_held_out_score_has_not_seen_its_answers():
    """Each item occurs once, so nothing can be predicted."""
    winners = np.random.default_rng(0).choice(["left", "right"], 200)
    rows = "".join(f"a{at},b{at},{winner}\n" for at, winner in enumerate(winners))
    Path("coin.csv").write_text("left,right,winner\n" + rows)
    found = prefrl.fit("coin.csv")
    assert found.held_out_accuracy == 0.5
    assert min(found.links.values()) == pytest.approx(np.log(2), abs=1e-4)
