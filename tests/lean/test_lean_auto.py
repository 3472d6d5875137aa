import numpy as np
import pytest

from benchmarks.lean import BIASED, FAIR, HARD_FOR_AUTO, coin_biases, coin_edges, error_rate
from prefrl import Answer, InputError, Status, compose, create
from prefrl_bsad.lean import sizing
from prefrl_bsad.lean.sizing import Terms

ARMS = "bandit:arms=9"


def measured_agreement(oracle, env, seed=0):
    found = []

    def learner(world):
        found.append(sizing.agreement(world, np.zeros((1, 1), dtype=np.int64), 256))

    compose(learner, oracle, env, seed=seed, horizon=1, episodes=10**6)
    return found[0]


@pytest.mark.parametrize(("jackpot", "answers"), [(10, 15), (300, 30)])
def test_it_finds_a_rare_jackpot_from_few_answers(jackpot, answers):
    result = compose("bsad-lean:auto", env=f"lottery:{jackpot}")
    assert result.stop == "identified" and result.optimal and result.queries <= answers


@pytest.mark.slow
def test_riverswim_takes_under_a_thousand_answers():
    result = compose("bsad-lean:auto", env="riverswim")
    assert result.stop == "identified" and result.queries <= 1000
    assert result.value >= 0.99 * result.optimal_value


@pytest.mark.parametrize(
    ("oracle", "expected"), [("zero-one", 1), ("zero-one:mistake=0.1", 0.8**2), ("bt", 0)]
)
def test_agreement_is_the_square_of_the_mean_answer_to_a_close_question(oracle, expected):
    found = [measured_agreement(oracle, FAIR, seed) for seed in range(30)]
    assert np.mean(found) == pytest.approx(expected, abs=0.06)


def test_a_rater_who_only_ties_shows_no_agreement():
    assert measured_agreement("zero-one:tie_margin=1", FAIR) == 0


@pytest.mark.parametrize("batch_size", [32, 64, 512, 2048])
@pytest.mark.parametrize("tolerance", [0.01, 0.05, 0.4])
def test_a_widened_tolerance_concedes_no_more_than_the_given_one_at_32(batch_size, tolerance):
    widened = sizing.suited_to_rater(Terms(batch_size, tolerance), 1.0)
    assert widened.tolerance >= tolerance
    assert sizing.resolution(widened) <= sizing.resolution(Terms(32, tolerance)) + 1e-12


@pytest.mark.parametrize(
    ("settings", "oracle", "terms"),
    [
        ("auto", "zero-one", (2048, 0.3)),
        ("auto", "bt", (128, 0.05)),
        ("auto,tolerance=0", "zero-one", (2048, 0)),
    ],
)
def test_the_tolerance_widens_only_for_a_steady_rater(settings, oracle, terms):
    result = compose(f"bsad-lean:{settings}", oracle, ARMS, queries=200)
    assert (result.guarantee.batch_size, result.guarantee.tolerance) == terms
    assert "batch_size={} and tolerance={}".format(*terms) in result.notes[0]


def test_every_duel_has_the_batch_size_that_the_guarantee_states():
    sizes = set()

    def oracle(first, second):
        sizes.update((len(first), len(second)))
        return Answer.FIRST if first.mean > second.mean else Answer.SECOND

    result = compose("bsad-lean:auto", oracle, ARMS, episodes=50_000)
    assert result.stop == "identified" and sizes == {result.guarantee.batch_size} == {64}


@pytest.mark.parametrize(("cap", "size"), [("queries", 0), ("queries", 9), ("episodes", 40)])
def test_a_cap_that_falls_before_the_duels_certifies_nothing(cap, size):
    result = compose("bsad-lean:auto", env=ARMS, **{cap: size})
    assert (result.stop, getattr(result, cap), result.status[0, 0]) == (cap, size, Status.OPEN)


@pytest.mark.parametrize("env", [FAIR, BIASED])
def test_the_hard_coins_are_just_outside_the_widest_tolerance(env):
    biases = coin_biases(env, np.zeros((1, 1), dtype=np.int64))
    edges = coin_edges(biases, sizing.LARGEST, create("oracle", "zero-one").rater())
    assert 0 < edges[0, 0, 8, 0] - 2 * sizing.WIDEST < 0.02


@pytest.mark.slow
def test_certificates_are_wrong_in_at_most_a_share_delta_of_seeds():
    assert 0 < error_rate(HARD_FOR_AUTO[-1].mix(0.5), 30) <= 0.5


@pytest.mark.parametrize("given", ["0", "1.5", "Auto", "true", "2e6", "nan"])
def test_a_bad_batch_size_is_refused(given):
    with pytest.raises(InputError, match="auto or a whole number from 1 to 1,000,000"):
        create("learner", f"bsad-lean:{given}")


def test_a_number_is_a_number_however_it_is_written():
    assert create("learner", "bsad-lean:1e2").batch_size == 100
