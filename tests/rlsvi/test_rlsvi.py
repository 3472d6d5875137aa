import math

import numpy as np
import pytest
from scipy import stats

import prefrl
from prefrl import MDP, Need
from prefrl.toolkit import new_model, play_and_record
from prefrl_rlsvi.pooled import new_pooled, perturb, solve
from prefrl_rlsvi.rlsvi import Rule, _deviation, _plan

LOOP = MDP.from_rows([(0, 0, 0, 0.5, 0.0), (0, 0, 0, 0.5, 1.0)], horizon=2)
EPISODES = [[0.2, 0.4], [0.6, 1.0], [0.1, 0.7]]  # the steps' sums are 0.9 and 2.1


def probe(body, env=LOOP, **settings):
    returned = []

    class Probe:
        needs = frozenset({Need.NUMBERS})

        def learn(self, world):
            world.recommend(np.zeros((world.horizon, world.states), dtype=int))
            returned.append(body(world))

    prefrl.compose(Probe(), env=env, **settings)
    return returned[0]


def sampled_values(episodes, pooled, noise, prior, prior_weight, draws=1):
    """(draws, 2): V_0 and V_1 in the one-state loop, after episodes with these rewards."""

    def body(world):
        data = new_model(world, pooled)
        script, policy = iter(episodes), np.zeros((2, 1), dtype=int)
        for _ in episodes:
            play_and_record(
                world.with_rewards(lambda: np.array(next(script)), 0.0, 1.0), data, policy
            )
        rule = Rule(False, noise, np.array(prior, dtype=float), prior_weight)
        values, model = np.zeros((draws, 3, 1)), new_pooled(world, *rule[1:])
        for v in values:
            if pooled:
                perturb(world, world.rng, data.counts, data.sums[0], model)
                solve(model, policy)
                v[:] = model.v[:, :1]
            else:
                _plan(world, world.rng, rule, data, v, policy)
        return values[:, :2, 0]

    return probe(body)


@pytest.mark.parametrize(
    ("episodes", "pooled", "prior", "prior_weight", "values"),
    [
        (EPISODES, False, [0, 0], 0.0, [0.3 + 0.7, 0.7]),
        (EPISODES, False, [0, 0], 1.0, [(0.9 + 3 * 2.1 / 4) / 4, 2.1 / 4]),
        (EPISODES, False, [2, 1], 1.0, [(0.9 + 3 * 3.1 / 4 + 2) / 4, 3.1 / 4]),
        (EPISODES, True, [2, 1], 0.0, [1.0, 0.5]),
        (EPISODES, True, [2, 1], 1.0, [(3 + 6 * 4 / 7 + 2) / 7, 4 / 7]),
        ([], True, [2, 1], 0.0, [2, 1]),
        ([], False, [0, 0], 1.0, [0, 0]),
    ],
)
def test_both_forms_worked_by_hand(episodes, pooled, prior, prior_weight, values):
    np.testing.assert_allclose(
        sampled_values(episodes, pooled, 0.0, prior, prior_weight)[0], values
    )


def test_one_draw_stands_for_algorithm_1s_regression_on_noisy_samples():
    ours = sampled_values(EPISODES, False, 0.7, [0, 0], 1.0, draws=3000)
    rng, later = np.random.default_rng(0), np.zeros(3000)
    for h in 1, 0:
        noisy = np.array(EPISODES)[:, h, None] + later + rng.normal(0, 0.7, (3, 3000))
        targets = np.vstack([noisy, rng.normal(0, 0.7, 3000)])
        later = np.linalg.lstsq(np.ones((4, 1)), targets)[0][0]
        assert stats.ks_2samp(ours[:, h], later).pvalue > 0.001


def test_pooled_steps_share_one_perturbation():
    values = sampled_values(EPISODES, True, 0.7, [0, 0], 0.0, draws=3000)
    np.testing.assert_allclose(values[:, 0], 2 * values[:, 1])
    assert stats.kstest(values[:, 1], stats.norm(0.5, 0.7 / math.sqrt(7)).cdf).pvalue > 0.001


def test_theorem_1s_schedule_in_the_rewards_units():
    def body(world):
        for _ in range(9):
            world.play(np.zeros((2, 5), dtype=int))
        return _deviation(world, Rule(True, 0.0, np.zeros(2), 0.0))

    beta = 5 * 2**3 * math.log(2 * 2 * 5 * 2 * 10) / 2
    assert probe(body, "lottery") == pytest.approx(10 * math.sqrt(beta))


def regret(learner, seeds):
    runs = [prefrl.compose(learner, env="riverswim", episodes=2000, seed=s) for s in range(seeds)]
    return np.mean([run.regret for run in runs])


@pytest.mark.slow
def test_each_practical_default_lowers_regret_on_riverswim():
    default = regret("rlsvi", 20)
    assert default < 60
    assert regret("rlsvi:optimistic=false", 20) > default
    assert regret("rlsvi:pooled=false", 5) > 3 * default
    assert regret("rlsvi:theory=true", 2) > 6000  # of a possible 6,795


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_it_solves_deep_sea(seed):
    result = prefrl.compose("rlsvi", env="deepsea:size=20", episodes=10_000, seed=seed)
    assert result.optimal
    assert result.regret < 0.9 * 0.99 * 10_000  # bsuite's bar: a tenth of the episodes win


def test_with_a_preference_oracle_it_learns_through_p2r():
    result = prefrl.compose("rlsvi", "bt", episodes=3000)
    assert result.optimal
    assert any("p2r" in note for note in result.notes)
