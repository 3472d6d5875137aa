import json
import math
import os
import subprocess
import sys

import pytest

from benchmarks.lean import dice, mean, results
from prefrl import MDP, Answer, InputError, Shape, Status, compose, create
from prefrl.data.declarations import Budget
from prefrl.runs.composition import assemble
from prefrl.runs.run import Run


def decided(result):
    return set(result.status[result.status != Status.NO_CHOICE].tolist())


class Corridor:
    """A black box: action 1 moves right, the last cell pays, and state 4 never occurs."""

    states, actions, horizon, reward_range = 5, 2, 3, (0.0, 1.0)

    def build(self):
        return self

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        arrival = state + action
        return arrival, float(arrival == 3), arrival == 3


@pytest.mark.slow
def test_the_lottery_takes_few_queries_but_no_fewer_than_information_allows():
    found = results(assemble("bsad-lean:tolerance=0"), 200)
    assert 9.7 < mean(found, "queries") <= 16
    assert all(
        r.optimal and r.stop == "identified" and decided(r) == {Status.SETTLED} for r in found
    )


def test_a_clear_winner_is_called_settled_even_with_a_tolerance():
    assert decided(compose("bsad-lean")) == {Status.SETTLED}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "env", "settings", "value"),
    [
        ("bsad-lean", "riverswim", {}, 3.3972639592),
        ("bsad-lean:1", "gym:CliffWalking-v1", {"horizon": 20}, -13),
        ("bsad-lean:1", "deepsea:12", {}, 0.99),
        ("bsad-lean", "lottery", {"discount": 0.9}, None),
        ("bsad-lean", "riverswim:3", {"discount": 0.8}, None),
    ],
)
def test_it_identifies_the_best_policy(learner, env, settings, value):
    result = compose(learner, env=env, **settings)
    assert result.stop == "identified"
    assert result.value == pytest.approx(value or result.optimal_value, rel=1e-3)


def test_a_risk_averse_reward_picks_the_safe_action():
    result = compose("bsad-lean", reward="risk-averse:aversion=5")
    assert result.policy("common start") == result.policy("rare start") == "safe"


@pytest.mark.parametrize(("tolerance", "reported"), [(0.05, 0.05), (0, 0.001)])
def test_an_oracle_that_always_ties_proves_equivalence(tolerance, reported):
    result = compose(f"bsad-lean:1,tolerance={tolerance}", lambda first, second: Answer.TIE)
    assert (result.stop, decided(result)) == ("identified", {Status.EQUIVALENT})
    assert result.guarantee.tolerance == reported
    # An action that loses a share 2 * tolerance of duels ties n in a row with a chance above δ
    # for any smaller n.
    least = 2 * math.log(0.05) / math.log1p(-2 * reported)
    assert least <= result.queries <= 4 * least


@pytest.mark.parametrize("env", ["lottery", "riverswim:3"])
def test_an_oracle_that_always_skips_leaves_everything_open(env):
    result = compose("bsad-lean:1", lambda first, second: Answer.SKIP, env, horizon=3)
    assert (result.stop, decided(result)) == ("finished", {Status.OPEN})
    assert "skipping" in result.warnings[0]


def test_an_oracle_that_often_skips_is_waited_for():
    def busy(first, second, rng):
        if rng.random() < 0.7:
            return Answer.SKIP
        return Answer.FIRST if first.mean > second.mean else Answer.SECOND

    assert compose("bsad-lean:1", busy, "bandit").policy.table[0, 0] == 4


def test_rock_paper_scissors_stays_open():
    def play(first, second):
        wins = (first[0].actions[0] - second[0].actions[0]) % 3 == 1
        return Answer.FIRST if wins else Answer.SECOND

    for result in results(assemble("bsad-lean:1", play, "bandit:arms=3"), 10):
        assert decided(result) == {Status.OPEN} and "beaten by another" in result.warnings[0]


def test_a_black_box_is_explored_and_its_unused_states_are_rare():
    result = compose("bsad-lean:1,rare=0.01", env=Corridor())
    assert result.stop == "identified"
    assert [result.policy.table[h, h] for h in range(3)] == [1, 1, 1]
    assert (result.status[:, 4] == Status.RARE).all() and result.status[1, 1] == Status.SETTLED


@pytest.mark.parametrize(("rare", "status"), [(0.05, Status.RARE), (0, Status.SETTLED)])
def test_rare_sets_which_states_are_given_up(rare, status):
    rows = [(s, a, 2, 1.0, float(a)) for s in (0, 1) for a in (0, 1)]
    env = MDP.from_rows(rows, start={0: 0.999, 1: 0.001}, horizon=1)
    assert compose(f"bsad-lean:1,rare={rare}", env=env).status[0, 1] == status


def test_a_state_that_a_continuing_run_never_returns_to_stays_open():
    env = MDP.from_rows([(s, a, 1, 1.0, float(a)) for s in (0, 1) for a in (0, 1)])
    result = compose("bsad-lean:1,rare=0.01", env=env, discount=0.5)
    assert result.status[0].tolist() == [Status.OPEN, Status.SETTLED]


def test_a_continuing_run_ends_episodes_to_get_back_to_the_start():
    rows = [(0, a, 1, 1.0, float(a)) for a in (0, 1)]
    rows += [(1, 0, 1, 1.0, 1.0), (1, 1, 2, 1.0, 0.0)]
    result = compose("bsad-lean:1", env=MDP.from_rows(rows), discount=0.5)
    assert result.status[0, :2].tolist() == [Status.SETTLED] * 2 and result.optimal


def test_only_allowed_actions_duel_and_a_lone_action_costs_nothing():
    rows = [(0, 0, 1, 1.0, 0.0), (0, 2, 1, 1.0, 1.0), (1, 1, 2, 1.0, 0.0)]
    assert compose("bsad-lean", env=MDP.from_rows(rows)).value == 1
    alone = compose("bsad-lean", env=dice((1,)), horizon=3)
    assert (alone.stop, alone.queries) == ("identified", 0)


@pytest.mark.parametrize("cap", ["episodes", "queries"])
@pytest.mark.parametrize("size", [0, 1, 7])
def test_tiny_caps_certify_nothing(cap, size):
    result = compose("bsad-lean", env="riverswim", **{cap: size})
    assert (result.stop, getattr(result, cap), decided(result)) == (cap, size, {Status.OPEN})


def test_scouting_gives_a_whole_policy_long_before_any_certificate():
    result = compose("bsad-lean:1", env="gym:CliffWalking-v1", horizon=20, queries=3000)
    assert result.value == -13


def test_watching_a_run_does_not_change_it():
    mix = assemble("bsad-lean:4", "bt", "random:states=3", horizon=3, queries=2000)
    assert Run(mix, 1, curve=True, on_progress=Run.assessment).execute() == Run(mix, 1).execute()


def test_the_estimate_of_queries_is_of_the_right_size():
    run = Run(assemble("bsad-lean", env="riverswim"))
    assert 1 / 3 < run.execute().queries / run.outputs.expected_queries < 3


def test_a_problem_too_large_is_refused_at_once():
    with pytest.raises(InputError, match="bsad-lean's tables"):
        create("learner", "bsad-lean").validate(Shape(10**6, 10**3, 10, True, 1, Budget()))


@pytest.mark.slow
def test_plain_python_gives_the_same_run():
    call = "compose('bsad-lean:2', 'bt:scale=4', 'random:states=3', horizon=3, queries=400)"
    script = f"import json; from prefrl import compose; print(json.dumps({call}.to_dict()))"
    plain = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | {"PREFRL_PLAIN": "1"},
        capture_output=True,
        check=True,
    )
    compiled = compose("bsad-lean:2", "bt:scale=4", "random:states=3", horizon=3, queries=400)
    assert json.loads(plain.stdout) | {"seconds": 0} == compiled.to_dict() | {"seconds": 0}


@pytest.mark.parametrize("learner", ["bsad", "bsad-lean"])
@pytest.mark.parametrize(("ending", "slow"), [(0.01, True), (0.5, False)])
def test_a_long_frame_until_the_end_is_announced_before_any_play(learner, ending, slow):
    mdp = MDP.from_rows([(0, 0, 0, 1 - ending, 1), (0, 0, 1, ending, 1), (0, 1, 1, 1.0, 60)])
    result = compose(learner, env=mdp, discount=1, episodes=0)
    assert any("billions of steps" in warning for warning in result.warnings) == slow
