import numpy as np
import pytest
from scipy import stats

from prefrl import MDP, analyze, compose
from prefrl.returns.distributions import Distribution, batch_mean, merged


def chances(found, oracle):
    rows = (row for row in found.batches if row.oracle.startswith(oracle))
    return {row.batch_size: row.win_probability for row in rows}


def test_the_lottery_has_its_closed_forms():
    found = analyze()
    assert (found.optimal_value, found.uniform_value) == pytest.approx((1.81, 1.405))
    assert (found.min_gap, found.min_reach) == pytest.approx((0.81, 0.1))
    assert (found.smallest_batch, found.lemma_1_batch, found.exact) == (7, 1220, True)


@pytest.mark.parametrize(
    ("oracle", "link"),
    [("zero-one", lambda x: x > 0), ("bt", stats.logistic.cdf), ("probit", stats.norm.cdf)],
)
def test_preference_probabilities_follow_the_binomial_law(oracle, link):
    found = chances(analyze(), oracle)
    assert {1, 2, 4, 6, 7, 8, 16, 32} <= found.keys()
    for size, chance in found.items():
        wins = np.arange(size + 1)
        expected = stats.binom.pmf(wins, size, 0.1) @ link(9.1 * wins / size - 0.1)
        assert chance == pytest.approx(expected, abs=1e-6)


def test_a_larger_batch_is_not_always_safer():
    wins = {
        row.batch_size: row.best_wins
        for row in analyze("lottery:consolation=0.1", "zero-one").batches
    }
    assert (wins[8], wins[16], wins[32]) == (True, False, True)


def test_nontransitive_dice_have_no_condorcet_winner_in_single_throws():
    dice = (2, 4, 9.3), (1, 6, 8), (3, 5, 7)
    rows = [(0, die, 1, 1 / 3, face) for die, faces in enumerate(dice) for face in faces]
    single = analyze(MDP.from_rows(rows), "zero-one").batches[0]
    assert single.win_probability == pytest.approx(4 / 9) and not single.condorcet_winner


def test_riverswims_far_state_is_reached_only_by_swimming_straight():
    assert analyze("riverswim", "zero-one", horizon=6).min_reach == pytest.approx(0.6 * 0.35**4)


def test_deep_seas_step_dependent_states_can_all_be_reached_for_sure():
    assert analyze("deepsea:4", "zero-one").min_reach == 1


def test_tied_and_unreachable_decisions_of_cliff_walking():
    found = analyze("gym:CliffWalking-v1", "zero-one", horizon=20)
    assert (found.decisions, found.tied, found.smallest_batch) == (470, 371, 1)


@pytest.mark.slow
def test_assumption_1_fails_when_the_past_changes_what_is_best():
    # From step 1, a sure 2 beats a coin for 3. After a first reward of 2, only the coin can help.
    rows = [(0, 0, 1, 1, 2), (1, 0, 2, 1, 2), (1, 1, 2, 0.5, 3), (1, 1, 2, 0.5, 0)]
    mdp = MDP.from_rows(rows)
    assert analyze(mdp, reward="best-step").assumption_1 is False
    assert analyze(mdp, reward="risk-averse").assumption_1 is True
    assert "Assumption 1 fails" in compose("bsad", env=mdp, reward="best-step").warnings[0]


def test_the_estimate_of_queries_is_near_what_bsad_asks():
    estimate = next(row.queries for row in analyze(oracle="bt").batches if row.batch_size == 32)
    asked = np.mean([compose("bsad", "bt", seed=seed).queries for seed in range(10)])
    assert 0.5 < estimate / asked < 2


def test_approximations_keep_the_mean():
    rng = np.random.default_rng(0)
    whole = Distribution(np.sort(rng.normal(size=3000)), rng.dirichlet(np.ones(3000)))
    small = merged(whole.values, whole.weights, 32)
    batch = batch_mean(small, 50)
    assert not small.exact and len(small.values) <= 32
    assert (small.mean, batch.mean) == pytest.approx((whole.mean, whole.mean), abs=1e-9)
    assert batch.variance == pytest.approx(whole.variance / 50, rel=0.02)


def test_sampled_tails_agree_with_backward_induction():
    def total(trajectory):
        return trajectory.rewards.sum()

    from prefrl.problems.building import build_environment, build_problem
    from prefrl.returns.tail_returns import TailReturns

    env, policy = build_environment("random"), np.zeros((10, 10), dtype=int)
    summed, sampled = (
        TailReturns(build_problem(env, r, None, None)[0], policy).distribution(2, 3, 1)
        for r in (None, total)
    )
    assert not sampled.exact
    assert sampled.mean == pytest.approx(summed.mean, abs=4 * (summed.variance / 1000) ** 0.5)


def test_a_tie_at_zero_survives_rounding():
    rows = [(0, 0, 1, 1, 0.1), (1, 0, 2, 1, 0.2), (2, 0, 3, 1, -0.3), (0, 1, 3, 1, 0)]
    found = analyze(MDP.from_rows(rows))
    assert (found.tied, found.min_gap) == (1, None)
