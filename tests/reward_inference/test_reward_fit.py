import attrs
import numpy as np
import pytest
from scipy.optimize import brentq, minimize
from scipy.special import expit

from prefrl import MDP, Answer
from prefrl.toolkit import Features, RewardFit
from prefrl_reward_inference.effects import mean_rewards
from prefrl_reward_inference.ellipsoid import Ellipsoid
from prefrl_reward_inference.rounds import Rounds


def test_features_give_the_discounted_return(make_world):
    features = Features(make_world("riverswim", discount=0.5, horizon=3))
    theta = np.random.default_rng(0).normal(size=features.size)
    rewards = features.table(theta)[0]
    phi = features.of(np.array([0, 1, 0, 1]), np.array([1, 0, 1]))
    assert phi @ theta == pytest.approx(1.25 * rewards[0, 1] + 0.5 * rewards[1, 0])


def test_a_tail_of_a_step_dependent_problem_uses_its_own_steps(make_world):
    features = Features(make_world("deepsea:3"))
    assert features.size == 2 * (1 + 2 + 3)
    phi = features.of(np.array([1, 2, 2]), np.array([0, 1]), start=1)
    assert np.argwhere(features.table(phi)).tolist() == [[1, 1, 0], [2, 2, 1]]


def test_the_fit_solves_its_first_order_condition(make_world):
    fit, x = RewardFit(make_world()), np.array([1.0, -1.0, 0.0])
    fit.add(x, Answer.FIRST, 7)
    fit.add(x, Answer.SECOND, 1)
    fit.add(x, Answer.TIE, 2)
    fit.add(x, Answer.SKIP, 50)
    # θ = (t, -t, 0), and 8 wins of 10 give 10 sig(2t) - 8 + t = 0.
    t = brentq(lambda t: 10 * expit(2 * t) - 8 + t, 0, 8)
    np.testing.assert_allclose(fit.solve(), [t, -t, 0], atol=1e-6)
    curvature = 10 * expit(2 * t) * expit(-2 * t)
    np.testing.assert_allclose(fit.hessian(t * x), np.eye(3) + curvature * np.outer(x, x))
    assert [tally[1:] for tally in fit.tallies()] == [(8, 10)]


@pytest.mark.parametrize("start", [None, np.full(12, 300.0)])
def test_the_fit_agrees_with_scipy(make_world, start):
    rng, fit = np.random.default_rng(0), RewardFit(make_world("riverswim"), ridge=0.3)
    xs = rng.integers(-3, 4, size=(300, 12)).astype(float)
    won = xs @ rng.normal(size=12) > rng.logistic(size=300)
    for x, first in zip(xs, won, strict=True):
        fit.add(x, Answer.FIRST if first else Answer.SECOND)

    def loss(theta):
        return np.sum(np.logaddexp(0, xs @ theta) - won * (xs @ theta)) + 0.15 * theta @ theta

    np.testing.assert_allclose(fit.solve(start), minimize(loss, np.zeros(12)).x, atol=1e-4)


@pytest.mark.parametrize("ridge", [1.0, 1e-9])
@pytest.mark.parametrize("count", [1, 10**9])
def test_answers_that_separate_perfectly_give_a_finite_fit(make_world, ridge, count):
    fit = RewardFit(make_world(), ridge)
    fit.add(np.array([1.0, -1.0, 0.0]), Answer.FIRST, count)
    fit.add(np.array([0.0, 1.0, -1.0]), Answer.FIRST, count)
    best, middle, worst = fit.solve()
    assert 50 > best > middle > worst > -50


def test_earlier_batches_count_by_their_means(make_world, duel):
    [(x, wins, total)] = RewardFit(make_world(earlier=[duel([0, 0, 0, 1], 2)])).tallies()
    assert (x.tolist(), wins, total) == ([0.75, 0.25, -1], 1, 1)


def test_the_ellipsoid_tracks_the_inverse_of_its_matrix():
    rng, running, batch = np.random.default_rng(0), Ellipsoid(5, 1e-6), Ellipsoid(5, 1.0)
    xs = rng.integers(-2, 3, size=(200, 5)).astype(float)
    for x in xs:
        running.add(x)
    matrix = 1e-6 * np.eye(5) + xs.T @ xs
    batch.reset(matrix)
    for ellipsoid in running, batch:
        np.testing.assert_allclose(ellipsoid.root @ ellipsoid.root.T @ matrix, np.eye(5), atol=1e-9)
        np.testing.assert_allclose(matrix @ ellipsoid.solve(xs[0]), xs[0], atol=1e-9)
        assert ellipsoid.variance(xs[0]) == pytest.approx(xs[0] @ np.linalg.solve(matrix, xs[0]))


def test_compiled_code_counts_the_features_as_the_toolkit_does(make_world):
    rows = [(0, 0, 0, 0.5, 0), (0, 0, 1, 0.5, 0), (1, 0, 0, 0.7, 0), (1, 0, 2, 0.3, 0)]
    env = MDP.from_rows(rows, outcomes={"cost": [1, 2, 3, 4]}, horizon=4)
    sides = []

    def oracle(first, second):
        sides[:] = first, second
        return Answer.TIE

    world = make_world(env, oracle, reward="discounted")
    rounds, policy = Rounds(world, 1.0), np.zeros((4, 3), dtype=int)
    for _ in range(300):
        if (x := rounds.play(policy, policy)) is not None:
            rounds.ask(x)
            expected = rounds.features.mean(list(sides[0])) - rounds.features.mean(list(sides[1]))
            assert np.allclose(x, expected) or np.allclose(x, -expected)  # the sides are shuffled
    # θ is 2 cells, 3 arrivals and the cost. The mean costs are 1.5 and 3.3.
    rewards = mean_rewards(rounds.effects, np.array([10.0, 20, 0, 0, 1, 1]))
    np.testing.assert_allclose(rewards[0, :2, 0], [10 + 1.5, 20 + 0.3 + 3.3], atol=0.1)


def test_an_earlier_choice_beats_each_other_option_as_often_as_it_was_made(make_world, duel):
    told = attrs.evolve(duel([0], 1), others=(duel([0], 2).second,), count=7, shown=None)
    tallies = [(x.tolist(), wins) for x, wins, _ in RewardFit(make_world(earlier=[told])).tallies()]
    assert tallies == [([1, -1, 0], 7), ([1, 0, -1], 7)]
