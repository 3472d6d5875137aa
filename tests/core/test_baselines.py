"""A user's function as a policy, the baseline as a floor, and intervals that hold."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import prefrl
from prefrl import InputError, Need, Offer, Policy, RewardModel
from prefrl.models.rule import NAMED
from prefrl.runs.monte_carlo import interval
from prefrl.toolkit import ContinuousFeatures
from prefrl_search import Tune

RULES = """
def steady(observation, push=0.5):
    return [push]

def timed(observation, step):
    return [step / 4]

def broken(observation):
    return observation[7]
"""


class Cart:
    """A push of a for 4 steps costs a² a step, and leaves 1 - a of a noisy demand unmet."""

    observation_space, action_space = Box(0, 1, (1,)), Box(0, 1, (1,))
    horizon, outcomes = 4, ("cost:-", "unmet:-")

    def reset(self, rng):
        return [0.0]

    def step(self, state, action, rng):
        cost, unmet = action[0] ** 2, (1 - action[0]) * rng.uniform(0, 2)
        return [0.0], -2 * cost - 3 * unmet, False, False, [cost, unmet]


class Dam:
    """One episode in 50 has a flood of 100."""

    observation_space, action_space = Box(0, 1, (1,)), Discrete(2)
    horizon, outcomes = 1, ("flood:-", "never:-")

    def reset(self, rng):
        return [0.0]

    def step(self, state, action, rng):
        flood = 100.0 * (rng.random() < 0.02)
        return [0.0], -flood, False, False, [flood, 0.0][: len(self.outcomes)]


@pytest.fixture(autouse=True)
def rules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rules.py").write_text(RULES)


def recommending(push, weights=None):
    def learner(world):
        world.recommend(prefrl.Network().affine([[0.0]], push))
        if weights:
            features = ContinuousFeatures(world, prefrl.Network().columns([]))
            world.believe(lambda: RewardModel(features, np.mean(weights, 0), np.array(weights)))

    learner.offers = {Offer.CONTINUOUS}
    learner.needs = set() if weights else {Need.NUMBERS}
    return learner


@pytest.mark.parametrize(
    ("policy", "cost"),
    [
        ("rules.py:steady", 1.0),
        ("rules.py:steady,push=0.25", 0.25),
        ("rules.py:timed", (1 + 4 + 9) / 16),
        (lambda observation: [2.0], 4.0),
    ],
)
def test_a_function_is_a_policy(policy, cost):
    assert prefrl.evaluate(policy, Cart()).outcomes["cost"] == pytest.approx(cost)


def test_on_a_table_a_function_gets_names_or_the_environments_own_observations():
    assert prefrl.evaluate(lambda state: "risky", "lottery").value == pytest.approx(1.81)
    lake = "gym:FrozenLake-v1,is_slippery=false"
    assert prefrl.evaluate(lambda cell: 1 if cell in (0, 4, 9) else 2, lake).value == 1
    seen = set()
    prefrl.evaluate(lambda hand: seen.add(type(hand)) or 0, "gym:Blackjack-v1", horizon=1)
    assert seen == {tuple}


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ("rules.py", "FILE.py:FUNCTION"),
        ("rules.py:stedy", "Did you mean 'steady'"),
        ("rules.py:steady,pull=1", "no constant 'pull'"),
        ("rules.py:broken", "rules.py:broken failed on .*IndexError"),
        ("missing.py:rule", "missing.py"),
    ],
)
def test_a_faulty_rule_is_named(policy, message):
    with pytest.raises(InputError, match=message):
        prefrl.compose("ars", env=Cart(), baseline=policy)


def test_the_gain_is_in_units_of_the_first_outcome():
    # From 0.5 to 0.75 the cost rises by 1.25, and unmet demand, worth 1.5 of it, falls by 1.
    result = prefrl.compose(recommending(0.75), env=Cart(), baseline="rules.py:steady")
    gain = result.baseline["gain"]
    assert gain["low"] < 0.25 < gain["high"] < gain["low"] + 0.15
    assert (result.baseline["unit"], result.baseline["outcomes"]["cost"]) == ("cost", 1.0)
    assert result.policy([0.0]) == [0.75]


def test_a_worse_policy_gives_way_to_the_baseline():
    result = prefrl.compose(recommending(0.1), env=Cart(), baseline="rules.py:steady")
    assert (result.planner, result.outcomes["cost"]) == ("baseline", 1.0)
    assert result.policy([0.0]) == [0.5]
    assert any("baseline is returned" in note for note in result.notes)


@pytest.mark.parametrize(
    ("weights", "kept"),
    [([[-1, -0.5]], True), ([[-1, -9]], False), ([[-1, -9], [-1, -0.5]], True)],
)
def test_the_learned_reward_judges_and_its_doubt_counts(weights, kept):
    learner = recommending(0.75, weights)
    result = prefrl.compose(learner, env=Cart(), baseline="rules.py:steady", queries=0)
    assert (result.planner == "baseline") == kept


def test_on_a_table_the_comparison_is_exact():
    result = prefrl.compose("rlsvi", env="lottery", baseline=lambda state: "safe")
    assert [*result.baseline["gain"].values()] == pytest.approx([0.81] * 3)
    idle = prefrl.compose("rlsvi", env="lottery", baseline=lambda state: "risky", episodes=0)
    assert (idle.planner, idle.value) == ("baseline", pytest.approx(1.81))


def test_a_study_tells_baselines_apart_and_runs_no_code_that_was_not_named():
    for rule in "rules.py:steady", "rules.py:steady,push=0.6":
        prefrl.compose(recommending(0.1), env=Cart(), baseline=rule, out="s.db")
    NAMED.clear()
    first, _ = prefrl.Study("s.db").results()
    with pytest.raises(InputError, match=r"rules\.py:steady, and code is never saved"):
        first.policy([0.0])
    first.policy.save("kept.npz")
    assert Policy.load("kept.npz", lambda observation: [0.25])([0.0]) == [0.25]
    prefrl.read_rule("rules.py:steady")
    assert Policy.load("kept.npz")([0.0]) == [0.5]


def test_tune_finds_the_best_constant():
    # -2a² - 3(1 - a) is greatest at a = 3/4.
    result = prefrl.compose("tune:rules.py:steady", env=Cart(), steps=12_000)
    assert result.tuned["push"] == pytest.approx(0.75, abs=0.06)
    assert result.policy([0.0]) == pytest.approx([result.tuned["push"]])


def test_tune_keeps_a_whole_number_whole_and_needs_a_constant():
    def rule(observation, eighths=2):
        return [np.arange(-99, 100)[99 + eighths] / 8]

    assert prefrl.compose(Tune(rule), env=Cart(), steps=12_000).tuned == {"eighths": 6}
    with pytest.raises(InputError, match="numeric keyword defaults"):
        prefrl.compose("tune:rules.py:timed", env=Cart())


@pytest.mark.slow
def test_a_rule_reaches_workers_and_a_duel(cli):
    Path("swing.py").write_text("def rule(o, gain=1.0):\n    return int(gain * o[2] + o[3] > 0)")
    Path("idle.py").write_text("def rule(o):\n    return 0")
    mix = "--env gym:CartPole-v1 --horizon 30 --json"
    command = f"compose --learner tune:swing.py:rule --baseline idle.py:rule --steps 50 {mix}"
    arguments = [sys.executable, "-m", "prefrl", *command.split(), "--seeds", "2", "--jobs", "2"]
    lines = subprocess.run(arguments, capture_output=True, check=True).stdout.splitlines()
    assert [json.loads(line)["value"] for line in lines] == [30, 30]
    assert cli("duel", "swing.py:rule", "idle.py:rule", *mix.split()).lines[0]["verdict"] == "first"


def test_the_interval_holds_for_a_skewed_mean_and_is_students_without_skew():
    samples = np.random.default_rng(0).exponential(size=(1000, 30))
    low, high = np.transpose([interval(values, 0.9) for values in samples])
    assert np.mean(low > 1) < 0.07 and np.mean(high < 1) < 0.08
    radius = 2.919986 / 3**0.5
    assert interval(np.array([-1.0, 0, 1]), 0.9) == pytest.approx((-radius, radius))


@pytest.mark.slow
def test_a_rare_outcome_gets_enough_episodes():
    dam = Dam()
    dam.outcomes = ("flood:-",)
    found = [prefrl.evaluate(lambda o: 0, dam, seed=seed) for seed in range(10)]
    low, high = np.transpose([e.outcome_intervals["flood"] for e in found])
    assert np.mean((low < 2) & (high > 2)) >= 0.7
    assert np.median(high - low) < 1.5
    assert "4,000 episodes had no never" in prefrl.evaluate(lambda o: 0, Dam()).notes[0]


def stating(world):
    stating.seen = [(f.worth, f.first[0].outcomes.tolist()) for f in world.earlier_comparisons()]
    stating.required = world.requirements
    world.recommend(prefrl.Network().affine([[0.0]], 1.0))


stating.offers = {Offer.CONTINUOUS, Offer.STATEMENTS}


def test_statements_reach_the_learner_and_an_unmet_one_is_said():
    result = prefrl.compose(stating, env=Cart(), worth=[" Unmet = 1,5..4"], require="cost <= 2")
    assert stating.seen == [((1.5, 4), [[0, 1]])]
    assert stating.required == (prefrl.Requirement(0, 1, 2),)
    assert result.warnings == ("The policy does not meet cost<=2: expect 4.",)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ({"worth": "cost=3"}, "unit of worth"),
        ({"worth": "unmet=-3"}, "no sign"),
        ({"worth": "unmet=1,500"}, "decimal point"),
        ({"worth": ["unmet=1", "unmet=2"]}, "twice"),
        ({"worth": "unmat=3"}, "Did you mean 'unmet'"),
        ({"require": "cost=2"}, "written as"),
        ({"require": "cost<=nan"}, "not a number"),
        ({"require": ["cost<=1", "cost>=2"]}, "contradicts"),
    ],
)
def test_a_faulty_statement_is_refused(statement, message):
    with pytest.raises(InputError, match=message):
        prefrl.compose(stating, env=Cart(), **statement)
