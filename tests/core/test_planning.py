import itertools

import attrs
import numpy as np
import pytest

from prefrl import MDP, InputError, analyze, compose, create
from prefrl.engine.trials import sample_scores
from prefrl.problems import enumeration
from prefrl.problems.building import build_environment, build_problem
from prefrl.runs.evaluator import Evaluator
from prefrl.tabular import planning


def problem(env, reward=None, horizon=None):
    return build_problem(build_environment(env), reward, horizon, None)[0]


@pytest.mark.parametrize(("horizon", "value"), [(10, 0.352384), (20, 3.397264), (50, 16.072108)])
def test_riverswim_has_its_published_values(horizon, value):
    result = compose("bsad", env="riverswim", horizon=horizon, episodes=0)
    assert result.optimal_value == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize("shift", [-2.0, 0.5])
def test_shifting_every_reward_shifts_q_by_the_steps_left(shift):
    mdp = create("environment", "random:4,actions=2").build()
    shifted = attrs.evolve(mdp, rewards=mdp.rewards + shift)
    steps_left = np.array([3, 2, 1])[:, None, None]
    np.testing.assert_allclose(
        planning.optimal_q(shifted, 3), planning.optimal_q(mdp, 3) + shift * steps_left
    )


def test_a_two_state_chain_has_its_geometric_value():
    # Staying pays 1 for ever, 1 / (1 - γ) = 10. Leaving pays 0 and then 2 for ever, 2γ / (1 - γ).
    mdp = MDP.from_rows([(0, 0, 0, 1, 1), (0, 1, 1, 1, 0), (1, 0, 1, 1, 2)])
    np.testing.assert_allclose(planning.stationary_optimal_q(mdp, 0.9)[0], [1 + 0.9 * 18, 18])
    assert analyze(mdp, discount=0.4).optimal_value == pytest.approx(1 / 0.6)


def test_frozen_lake_has_pymdptoolboxs_discounted_value():
    found = compose("bsad", env="gym:FrozenLake-v1", discount=0.95, episodes=0)
    assert found.optimal_value == pytest.approx(0.180471578397, abs=1e-10)


def test_large_and_small_stationary_solvers_agree_with_a_long_horizon():
    for states in 50, 2500:
        mdp = create("environment", f"random:{states},actions=2,successors=3").build()
        long = planning.optimal_q(mdp, 60, 0.6)[0]
        np.testing.assert_allclose(planning.stationary_optimal_q(mdp, 0.6), long, atol=1e-10)


@pytest.mark.parametrize("reward", ["additive", "discounted:0.5", "risk-averse:2", "best-step"])
def test_exact_values_equal_the_mean_over_all_trajectories(reward):
    posed = problem("random:3,actions=2,seed=4", reward, 3)
    evaluator, policies = Evaluator.of(posed), enumeration.markov_policies(posed)
    listed = [enumeration.enumerated_value(posed, policy) for policy in policies]
    assert len(policies) == 2**7
    np.testing.assert_allclose([evaluator.exact(policy) for policy in policies], listed)
    assert evaluator.optimal_value == pytest.approx(max(listed))


@pytest.mark.parametrize("reward", ["additive", "discounted:0.5", "risk-averse:2", "best-step"])
def test_the_compiled_world_scores_as_the_reward_does(reward):
    posed = problem("random:3,actions=2,seed=4", reward, 3)
    policy = np.array([[0, 1, 0], [1, 1, 0], [0, 0, 1]])
    scores = sample_scores(posed, policy, 40_000)
    assert abs(scores.mean() - Evaluator.of(posed).exact(policy)) < 4 * scores.std() / 200


def test_risk_aversion_has_its_closed_form_on_the_lottery():
    def utility(total):
        return (1 - np.exp(-0.1 * total)) / 0.1

    found = analyze(reward="risk-averse:0.1")
    risky, safe = 0.1 * utility(10) + 0.9 * utility(0.9), utility(1)
    assert found.optimal_value == pytest.approx(risky)
    assert found.uniform_value == pytest.approx((risky + safe) / 2)


def test_an_intractable_value_is_an_estimate_whose_interval_holds_the_truth():
    def total(trajectory):
        return trajectory.rewards.sum()

    estimated = compose("bsad", env="random", reward=total, episodes=0)
    exact = compose("bsad", env="random", episodes=0)
    assert exact.value_interval is None and estimated.optimal_value is None
    assert estimated.value_interval[0] < exact.value < estimated.value_interval[1]


def test_reachable_states_are_those_of_some_path():
    reachable = problem("riverswim", horizon=4).reachable
    for step, state in itertools.product(range(4), range(6)):
        assert reachable[step, state] == (state <= step)


def test_an_episode_that_must_end_gives_its_own_horizon():
    assert compose("bsad", env=MDP.from_rows([(0, 0, 1, 1, 0), (1, 0, 2, 1, 1)])).horizon == 2
    with pytest.raises(InputError, match="--horizon"):
        compose("bsad", env=MDP.from_rows([(0, 0, 0, 1, 0)]))


def test_risk_aversion_that_overflows_says_so():
    with pytest.raises(InputError, match=r"[Ss]cale the rewards"):
        compose("bsad", env="bandit:[-900,0]", reward="risk-averse")


@pytest.mark.parametrize("env", ["riverswim", "deepsea:5"])
def test_a_vanishing_aversion_is_risk_neutral(env):
    values = (Evaluator.of(problem(env, r)).optimal_value for r in ("risk-averse:1e-18", None))
    assert next(values) == pytest.approx(next(values))
