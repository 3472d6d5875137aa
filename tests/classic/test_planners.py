import math

import numpy as np
import pytest
from scipy import stats

import prefrl
from prefrl import MDP
from prefrl.tabular.planning import optimal_q
from prefrl.toolkit import new_model, play_and_record, record_steps
from prefrl_classic import UCBVI, psrl, ucbvi

FORK = MDP.from_rows([(s, 0, t, 0.5, float(t)) for s in (0, 1) for t in (0, 1)], horizon=2)


def seen_at_the_fork(world):
    """From state 0: once to 0 for 0, three times to 1 for 1. From state 1: four times 0."""
    model = new_model(world)
    for s, arrival, reward in [(0, 0, 0.0)] + 3 * [(0, 1, 1.0)] + 4 * [(1, 0, 0.0)]:
        record_steps(model, np.array([s, arrival]), np.array([0]), np.array([reward]), False)
    return model


def blank_plan(world):
    shape = world.horizon, world.states
    return np.zeros((shape[0] + 1, shape[1])), np.zeros(shape, dtype=np.int64)


def test_a_ucbvi_plan_worked_by_hand(within):
    def body(world):
        rule = UCBVI(c=0.25 / math.log(2))._rule(world)  # so that ι = 1/4
        q = np.tile(rule.cap[:, None, None], (1, 2, 1))
        ucbvi._plan(world, rule, seen_at_the_fork(world), q, *blank_plan(world))
        return q[..., 0]

    q = within(body, FORK)
    last = 0.75 + math.sqrt(3 / 16 / 16) + 0.25 / 16, 1 / 16
    mean = 0.75 + last[0] / 4 + last[1] * 3 / 4
    variance = 3 / 16 + 3 / 16 * (last[0] - last[1]) ** 2
    np.testing.assert_allclose(q[1], last)
    assert q[0, 0] == pytest.approx(mean + math.sqrt(variance / 16) + (2 - mean) / 16)


def test_in_theory_ucbvi_never_rises_and_stays_above_the_optimum(within):
    mdp = prefrl.create("environment", "riverswim:states=2").build()

    def body(world):
        rule, model = UCBVI(theory=True)._rule(world), new_model(world)
        q, (v, policy) = np.tile(rule.cap[:, None, None], (1, 2, 2)), blank_plan(world)
        history = []
        while world.running():
            if world.episodes % 50 == 0:
                ucbvi._plan(world, rule, model, q, v, policy)
                history.append(q.copy())
            play_and_record(world, model, policy)
        return np.array(history)

    history = within(body, mdp, horizon=2, episodes=50_000)
    assert (np.diff(history, axis=0) <= 0).all()
    assert (history[-1] < history[0]).any()
    assert (history[-1] >= optimal_q(mdp, 2, 1.0)).all()


@pytest.mark.parametrize("weight", [0.3, 1.0, 6.0])
def test_sparse_psrl_draws_follow_the_posterior_worked_by_hand(within, weight):
    def body(world):
        model, prior = (
            seen_at_the_fork(world),
            psrl.Prior(weight, psrl._pieces(weight), np.arange(2)),
        )
        draw, draws = psrl._new_draw(model, prior), []
        for _ in range(2000):
            psrl._sample(world, world.rng, prior, model, draw)
            row = slice(*draw.rows[0, 0, 0])
            assert draw.chances[row].sum() == pytest.approx(1)
            draws.append((draw.chances[row] @ draw.successors[row], draw.rewards[0, 0, 0]))
        return np.array(draws).T

    chance, reward = within(body, FORK)
    assert stats.kstest(chance, stats.beta(3 + weight / 2, 1 + weight / 2).cdf).pvalue > 0.001
    assert stats.kstest(reward, stats.beta(1 + 3, 1).cdf).pvalue > 0.001


def test_psrl_plays_optimally_once_its_posterior_is_the_truth(within):
    mdp = prefrl.create("environment", "random:states=5,actions=3").build()

    def body(world):
        model, prior = new_model(world), psrl.Prior(1.0, psrl._pieces(1.0), np.arange(5))
        counts, tallies = model.counts, np.round(1e12 * mdp.probabilities).reshape(1, 5, 3, 5)
        counts.tallies[:], counts.visits[:], counts.widths[:] = tallies, tallies.sum(axis=3), 5
        counts.successors[:] = mdp.next_states.reshape(tallies.shape)
        model.sums[:] = counts.visits * mdp.mean_rewards
        policy = blank_plan(world)[1]
        psrl._learn(world, world.rng, prior, model, psrl._new_draw(model, prior), policy)
        return policy

    policy = within(body, mdp, episodes=1)
    np.testing.assert_array_equal(policy, optimal_q(mdp, 10, 1.0).argmax(axis=2))


@pytest.mark.parametrize(("learner", "most"), [("psrl", 60), ("ucbvi", 120)])
@pytest.mark.slow
def test_regret_on_riverswim(learner, most):
    runs = [prefrl.compose(learner, env="riverswim", episodes=2000, seed=s) for s in range(20)]
    assert np.mean([run.regret for run in runs]) < most
