import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

from benchmarks.lean import CYCLE, HARD, error_rate, exact_edges, results
from prefrl import create
from prefrl.runs.composition import assemble
from prefrl_bsad.lean.bets import EDGE, WEIGHT, bet_on_edge, bet_within, learn_edge, new_prior
from prefrl_bsad.lean.ledger import Ledger, claim_bar

counts = st.floats(0.25, 1e4)


@given(counts, counts, counts, st.floats(0.002, 0.9))
def test_the_claim_bet_maximises_growth_and_cannot_go_bankrupt(wins, ties, losses, slack):
    def growth(bet):
        payoffs = np.log1p(np.multiply.outer(bet, np.array([1, 0, -1]) + slack))
        return payoffs @ [wins, ties, losses] / (wins + ties + losses)

    bet = bet_within(wins, ties, losses, slack)
    assert 0 <= bet * (1 - slack) < 1
    assert growth(bet) >= growth(np.linspace(0, 0.99 / (1 - slack), 500)).max() - 1e-12


def test_betting_the_posterior_mean_gives_the_mixture_likelihood_ratio():
    prior, evidence, wins, losses = new_prior(), 1.0, 0.0, 0.0
    for x in 1, 1, -1, 1, 1, 1, -1, 1, 1:
        evidence *= 1 + x * bet_on_edge(prior, wins, losses, 0.0, 0.0)
        wins, losses = wins + (x > 0), losses + (x < 0)
    mixture = prior[WEIGHT] @ ((1 + prior[EDGE]) ** 7 * (1 - prior[EDGE]) ** 2)
    assert evidence == pytest.approx(mixture, rel=1e-6)


def test_the_prior_moves_to_the_edges_that_are_seen():
    prior = new_prior()
    for _ in range(10):
        learn_edge(prior, 360.0, 640.0)
    assert prior[WEIGHT].sum() == pytest.approx(1)
    assert prior[EDGE, prior[WEIGHT].argmax()] == 0.28


@given(st.lists(st.floats(1e-3, 3), min_size=1, max_size=8))
def test_withdrawn_claims_pay_exactly_the_levels_that_they_were_tested_at(stakes):
    before = np.cumsum(stakes) - stakes
    levels = [math.exp(-claim_bar(0.05, u, w)) for u, w in zip(before, stakes, strict=True)]
    ledger = Ledger(0.0, 0.05, 1)
    ledger.charge(np.zeros(1), np.zeros(1, dtype=bool), sum(stakes))
    assert sum(levels) == pytest.approx(quad(lambda x: 0.05 / (1 + x) ** 2, 0, sum(stakes))[0])
    assert sum(levels) + ledger.for_claims == pytest.approx(0.05)


def test_elimination_levels_add_up_to_their_account_and_unused_ones_return():
    rng = np.random.default_rng(0)
    choices = rng.random((6, 9)) < 0.7
    ledger, spent = Ledger(0.05, 0.0, int(choices.sum())), 0.0
    for step, row in enumerate(choices):
        levels = ledger.levels(row, rng.exponential(size=9))
        asked = row & (rng.random(9) < 0.5 if step < 5 else True)
        assert np.array_equal(levels > 0, row)
        spent += levels[asked].sum()
        ledger.charge(levels, asked, 0.0)
    assert spent == pytest.approx(0.05)


def test_the_dice_form_a_cycle_that_the_last_one_beats():
    edges = exact_edges(CYCLE, np.zeros((1, 1), int), create("oracle", "zero-one").rater())[0, 0]
    np.testing.assert_allclose([edges[0, 1], edges[1, 2], edges[2, 0], *edges[3, :3]], 1 / 9)


@pytest.mark.slow
@pytest.mark.parametrize("instance", HARD, ids=lambda instance: instance.name)
def test_certificates_are_wrong_in_at_most_a_share_delta_of_seeds(instance):
    assert error_rate(instance.mix(0.3), 100) <= 0.3


def test_the_measure_of_errors_sees_the_errors_that_a_large_delta_allows():
    assert 0.1 < error_rate(HARD[0].mix(0.9), 100) <= 0.9


@pytest.mark.slow
def test_confidence_is_near_the_share_of_right_guesses():
    mix = assemble("bsad-lean:1,tolerance=0", "bt", "bandit:utilities=[0,0.3,0.6]", queries=60)
    found = results(mix, 300)
    confidence = np.mean([result.confidence[0, 0] for result in found])
    assert confidence == pytest.approx(np.mean([result.optimal for result in found]), abs=0.1)
