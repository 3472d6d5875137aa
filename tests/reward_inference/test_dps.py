import numpy as np
import pytest

import prefrl
from prefrl import Answer
from prefrl.toolkit import record_episode
from prefrl_reward_inference.dps import LinearPosterior, LogisticPosterior, dirichlet, q_values
from prefrl_reward_inference.effects import features_of, new_effects
from prefrl_reward_inference.rounds import Rounds


def posterior(kind, world, xs, answers, ridge=0.1, noise=0.5):
    rounds = Rounds(world, ridge, ["cells"])
    reward = kind(rounds, noise)
    for x, answer in zip(xs, answers, strict=True):
        rounds.fit.add(x, Answer(answer))
        reward.update(x, Answer(answer))
    return reward


def covariance(reward):
    return reward.noise**2 * reward.design.root @ reward.design.root.T


def test_one_linear_update_by_hand(make_world, duel):
    x = np.array([1.0, -1.0, 0.0])
    fresh = posterior(LinearPosterior, make_world(), [x, x], [Answer.FIRST, Answer.SKIP])
    stored = posterior(LinearPosterior, make_world(earlier=[duel(0, 1)]), [], [])
    # G = 0.025 I + x x', so G⁻¹ x = x / 2.025, and the third arm keeps its prior variance.
    for reward in fresh, stored:
        np.testing.assert_allclose(reward.mean(), 0.5 * x / 2.025)
        assert x @ covariance(reward) @ x == pytest.approx(0.25 * 2 / 2.025)
        assert covariance(reward)[2, 2] == pytest.approx(10)


def test_one_logistic_update_by_hand(make_world):
    x = np.array([1.0, -1.0, 0.0])
    reward = posterior(LogisticPosterior, make_world(), [x], [Answer.TIE], ridge=1.0, noise=1.0)
    # A tie leaves the mode at 0, where the link's slope is 1/4.
    expected = np.linalg.inv(np.eye(3) + np.outer(x, x) / 4)
    np.testing.assert_allclose(covariance(reward), expected)
    rng = np.random.default_rng(0)
    draws = np.array([reward.draw(rng) for _ in range(10_000)])
    np.testing.assert_allclose(draws.T @ draws / len(draws), expected, atol=0.04)


def test_the_running_linear_posterior_equals_the_batch_formula(make_world):
    rng = np.random.default_rng(0)
    xs, answers = rng.integers(-3, 4, size=(100, 12)).astype(float), rng.integers(2, size=100)
    reward = posterior(LinearPosterior, make_world("riverswim"), xs, answers)
    inverse = np.linalg.inv(0.025 * np.eye(12) + xs.T @ xs)
    np.testing.assert_allclose(reward.mean(), inverse @ xs.T @ (0.5 - answers))
    np.testing.assert_allclose(covariance(reward), 0.25 * inverse, atol=1e-12)


@pytest.mark.parametrize("kind", [LinearPosterior, LogisticPosterior])
def test_swapping_the_sides_and_the_answer_changes_nothing(make_world, kind):
    rng = np.random.default_rng(0)
    xs, answers = rng.normal(size=(15, 3)), rng.integers(2, size=15)
    plain = posterior(kind, make_world(), xs, answers)
    swapped = posterior(kind, make_world(), -xs, 1 - answers)
    np.testing.assert_allclose(plain.mean(), swapped.mean())
    np.testing.assert_allclose(covariance(plain), covariance(swapped))


def test_transitions_and_values_by_hand(make_world):
    world = make_world("riverswim:2", horizon=2)
    effects = new_effects(world, features_of(world))
    counts = effects.counts
    record_episode(effects.arrivals, np.array([0, 1, 1]), np.array([1, 1]), False)
    record_episode(counts, np.array([0, 1, 1]), np.array([1, 1]), True)
    weights = dirichlet(counts, 1.0)
    assert weights[0, :, 1].tolist() == [[1, 2, 1], [1, 1, 2]]
    q = q_values(world, effects, weights, np.array([0.0, 0, 0, 1, 0, 0]), 0.0)
    np.testing.assert_allclose(q[0], [[1 / 3, 1 / 2], [1 / 3, 1 + 1 / 4]])
    # Arriving in state 1 pays 1, and so does the one end that was seen.
    q = q_values(world, effects, weights, np.array([0.0, 0, 0, 0, 0, 1]), 0.0)
    np.testing.assert_allclose(q[1], [[1 / 3, 1 / 2], [1 / 3, 3 / 4]])


def test_confidence_goes_from_a_guess_to_near_certainty():
    def confidence(episodes):
        result = prefrl.compose("dps", "bt", "bandit:utilities=[0,3]", episodes=episodes)
        return result.confidence[0, 0]

    assert 0.35 < confidence(0) < 0.65
    assert confidence(400) > 0.95
