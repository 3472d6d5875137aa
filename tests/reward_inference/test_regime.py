import itertools
import math

import numpy as np
import pytest

import prefrl
from prefrl import Stop
from prefrl.toolkit import random_policy, record_episode
from prefrl_reward_inference.effects import features_of, new_effects
from prefrl_reward_inference.ellipsoid import Ellipsoid
from prefrl_reward_inference.lcb_q import Task, lcb_q
from prefrl_reward_inference.regime import Model, search
from prefrl_reward_inference.regime_lcb import Store, rescaled
from prefrl_reward_inference.rounds import WIDTH, explore_episode, new_ucbzero


def explored(world, episodes):
    start = np.zeros(world.states)
    effects = new_effects(world, features_of(world))
    for _ in range(episodes):
        world.play(random_policy(world))
        record_episode(effects.arrivals, *world.episode(), False)
        record_episode(effects.counts, *world.episode(), world.terminated)
        start[world.episode()[0][0]] += 1 / episodes
    return Model(start, effects, world.discount, world.horizon)


@pytest.mark.slow
def test_one_design_step_by_hand(make_world):
    model, design = explored(make_world(), 20), Ellipsoid(3, 1.0)
    design.add(np.array([1.0, -1.0, 0.0]))
    # G⁻¹ = I - z z' / 3, so arms 0 and 1 again give 2/3, and arms 2 and 1 give 2 - 1/3.
    norm, z, policies = search(model, design.root, np.array([0.0, -1.0, 1.0]), 20)
    assert norm == pytest.approx(5 / 3)
    assert z == pytest.approx([0, -1, 1])
    assert policies[:, 0, 0].tolist() == [2, 1]


def test_the_search_predicts_the_mean_difference_in_visits(make_world):
    world = make_world("random:states=3,actions=2", horizon=3, reward="discounted", episodes=10**5)
    model, features = explored(world, 3000), features_of(world)
    _, z, policies = search(model, np.eye(9), np.random.default_rng(0).normal(size=9), 1)
    means = np.zeros((2, 9))
    for side, _ in itertools.product(range(2), range(2000)):
        world.play(policies[side])
        means[side] += features.of(*world.episode()) / 2000
    np.testing.assert_allclose(z, means[0] - means[1], atol=0.1)


def test_the_norm_rises_during_a_search_and_never_falls(make_world):
    model, rng = explored(make_world("random:states=5,actions=3"), 200), np.random.default_rng(0)
    design, rose = Ellipsoid(20, 1.0), 0
    for _ in range(20):
        w = design.draw(rng)
        found = [search(model, design.root, w, climbs) for climbs in range(1, 6)]
        norms = [norm for norm, _, _ in found]
        assert norms == sorted(norms) == pytest.approx([design.variance(z) for _, z, _ in found])
        rose += norms[-1] > norms[0]
        design.add(found[-1][1])
    assert rose > 10


@pytest.mark.parametrize("learner", ["regime", "regime-lcb"])
def test_the_questions_do_not_depend_on_the_reward(learner, recorder):
    oracles = recorder(), recorder()
    for oracle, env in zip(oracles, ["lottery", "lottery:consolation=20"], strict=True):
        prefrl.compose(learner, oracle, env, episodes=300)
    assert oracles[0].questions == oracles[1].questions != []


def test_a_fixed_schedule_takes_k0_plus_2n_episodes():
    result = prefrl.compose("regime:explore=100,pairs=30", "bt", "bandit")
    assert (result.stop, result.episodes, result.queries) == (Stop.FINISHED, 160, 30)


def test_ucbzero_balances_the_arms_of_a_bandit(make_world):
    world = make_world()
    explorer, effects = new_ucbzero(world), new_effects(world, features_of(world))
    for _ in range(100):
        explore_episode(world, explorer, WIDTH, effects, np.zeros(0))
        assert np.ptp(explorer.visits[0, 0]) <= 1


def test_lcb_q_by_hand():
    # One state and two steps. Action 0 pays 1 and action 1 pays 0.5.
    task = Task(np.array([[[1.0, 0.5]]]), np.zeros(3), np.array([0.2, 0.1]), 1.0)
    log, policy = np.array([[1, 0], [1, 1]], dtype=np.int32), np.zeros((2, 1), dtype=np.int64)
    values = lcb_q(log, task, policy)
    # Episode 1 sets Q_0(1) = 0.5 - 0.2 and V_1 = 1 - 0.1. Episode 2 has α = 3/4.
    assert values[:, 0] == pytest.approx([0.3 / 4 + 0.75 * (1.4 - 0.2 / math.sqrt(2)), 0.9, 0])
    assert policy[:, 0].tolist() == [1, 0]


def test_an_ended_episode_earns_the_moved_zero(make_world):
    # Each step costs 1. Action 0 ends the episode at once, and action 1 carries on.
    task = rescaled(make_world("riverswim", horizon=2), np.full((1, 1, 2), -1.0), np.zeros(2))
    policy = np.ones((2, 1), dtype=np.int64)
    values = lcb_q(np.array([[1, 1], [0, -1], [1, 1]], dtype=np.int32), task, policy)
    assert (values[0, 0], policy[0, 0]) == (1, 0)


def gambles(rng, episodes):
    """From state 0, action a leads to state 1, which pays 1, with probability 0.3 + 0.4 a."""
    actions = rng.integers(2, size=episodes)
    arrivals = rng.random(episodes) < 0.3 + 0.4 * actions
    return np.stack([actions, 2 * arrivals], axis=1).astype(np.int32)


GAMBLE_REWARDS = np.array([[[0.0, 0.0], [1.0, 1.0]]])


def test_values_never_fall_as_data_arrive():
    log, policy = gambles(np.random.default_rng(0), 200), np.zeros((2, 2), dtype=np.int64)
    task = Task(GAMBLE_REWARDS, np.zeros(3), np.array([1.0, 0.5]), 1.0)
    values = np.array([lcb_q(log[:k], task, policy) for k in range(201)])
    assert (np.diff(values, axis=0) >= 0).all()
    assert values[-1, 0, 0] > 0.3


def test_the_theory_penalty_gives_a_lower_bound_on_the_policys_value():
    penalty = math.sqrt(2**3) * math.log(2 * 2 * 2 * 100_000 / 0.05)
    task = Task(GAMBLE_REWARDS, np.zeros(3), np.full(2, penalty), 1.0)
    for seed in range(20):
        policy = np.zeros((2, 2), dtype=np.int64)
        values = lcb_q(gambles(np.random.default_rng(seed), 100_000), task, policy)
        assert 0 < values[0, 0] <= 0.3 + 0.4 * policy[0, 0]


def test_given_the_true_rewards_regime_lcb_is_lcb_q(monkeypatch, make_world):
    truth, stores = np.zeros((1, 6, 2)), []
    truth[0, 0, 0], truth[0, 5, 1] = 0.005, 1.0
    monkeypatch.setattr(Store, "rewards", lambda store: stores.append(store) or truth)
    result = prefrl.compose("regime-lcb:replay=2000", "bt", "riverswim", horizon=10, episodes=3000)

    policy, task = np.full((10, 6), -1), Task(truth, np.zeros(11), 0.5 * np.arange(10, 0, -1), 1.0)
    lcb_q(stores[0].latest(None)[1000:], task, policy)
    assert (policy >= 0).sum() > 30
    np.testing.assert_array_equal(result.policy.table[policy >= 0], policy[policy >= 0])


def test_a_lucky_jackpot_does_not_lock_in_a_bad_gamble():
    for seed in range(10):
        settings = {"env": "lottery:consolation=-0.5", "episodes": 10_000, "seed": seed}
        assert prefrl.compose("regime-lcb", "bt", **settings).value == pytest.approx(1)


def test_refitting_for_a_curve_counts_no_answer_twice():
    once, often = (
        prefrl.compose("regime-lcb", "bt", episodes=300, curve=curve) for curve in (False, True)
    )
    assert once.reward_model.weights.any()
    np.testing.assert_allclose(once.reward_model.weights, often.reward_model.weights)
