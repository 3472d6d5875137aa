"""The likelihood, the sampler and the worth of a question, each against a direct calculation."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import expit

from prefrl import Answer
from prefrl_active.acquisition import forecaster, score_pairs
from prefrl_active.design import Design
from prefrl_active.likelihood import Likelihood, Raters
from prefrl_active.posterior import Posterior
from prefrl_active.prior import Family, Prior
from prefrl_active.tabular.features import table_families
from tests.active.shapes import features_of

ARMS = features_of(horizon=1, layers=1, states=1, actions=3, discount=1.0)


def duel(first, second):
    return np.eye(ARMS.size)[first] - np.eye(ARMS.size)[second]


def odds(lead, raters):
    """First, second and tie, from the ordered logit."""
    first, second = (expit(side * lead / raters.noise - raters.margin) for side in (1, -1))
    tied = np.minimum(1 - 2 * expit(-raters.margin), 1 / 3)
    lapses = raters.lapse * np.array([(1 - tied) / 2, (1 - tied) / 2, tied])
    return lapses + (1 - raters.lapse) * np.array([first, second, 1 - first - second])


def some_raters(rng, count):
    return Raters.from_normals(rng.standard_normal((3, count)))


def test_the_likelihood_is_an_ordered_logit_with_lapses():
    rng = np.random.default_rng(0)
    raters, lead = some_raters(rng, 50), rng.normal(0, 0.3, 50)
    chances = Likelihood(np.array([False, False, True]), raters).chances(
        np.array([lead, -lead, lead])
    )
    np.testing.assert_allclose(chances, odds(lead, raters), rtol=1e-9)


def test_the_gradient_is_that_of_the_log_posterior():
    rng = np.random.default_rng(0)
    signed = Family("signed", csr_array(np.eye(ARMS.size, 3)), 0.9, signs=np.array([1, -1, 0]))
    stated = signed._replace(widths=np.array([0.0, np.nan, 0.4]))
    posterior = Posterior(Prior.of([signed, stated, *table_families(ARMS, 1, False)]), rng)
    for pair, answer in ((0, 1), Answer.FIRST), ((1, 2), Answer.TIE), ((0, 2), Answer.SECOND):
        posterior.observe(duel(*pair), answer)
    particles = posterior.particles
    here = particles.position.astype(float)
    likelihood = Likelihood(particles.ties, some_raters(rng, here.shape[1]))

    def log_density(position):
        particles.position = position
        fit = np.log(likelihood.chances(particles.leads())).sum(axis=0)
        return fit - (position**2).sum(axis=0) / 2

    way = rng.standard_normal(here.shape)
    measured = (log_density(here + 1e-7 * way) - log_density(here - 1e-7 * way)) / 2e-7
    gradient = particles.gradient(here, particles._held(), likelihood)
    np.testing.assert_allclose((gradient * way).sum(axis=0), measured, rtol=1e-3, atol=1e-3)


def test_few_coordinates_give_the_answers_the_covariance_that_all_effects_do():
    rng = np.random.default_rng(0)
    prior = Prior.of(table_families(features_of(3, 1, 20, 3), 3, False))
    design, rows = Design(prior), rng.normal(size=(5, len(prior.family)))
    rows *= rng.random(rows.shape) < 0.3
    rows[4] = rows[0] - rows[1]
    for row in rows:
        design.add(row)
    for family in range(len(prior.families)):
        whole, few = rows[:, prior.family == family], design.spread[:, design.family == family]
        assert few.shape[1] == np.linalg.matrix_rank(whole)
        np.testing.assert_allclose(few @ few.T, whole @ whole.T, atol=1e-4)


def test_a_jackpot_s_odds_are_its_prior_odds_times_a_bayes_factor():
    prior = Prior.of(table_families(ARMS, 1, continuing=False))
    posterior = Posterior(prior, np.random.default_rng(0))
    np.testing.assert_allclose(posterior.jackpots(), prior.outliers / (1 + prior.outliers))
    posterior.observe(duel(0, 1), Answer.FIRST)
    posterior.observe(duel(1, 2), Answer.TIE)

    # Particles that see no difference between the arms, and a rater of middling traits
    posterior.particles.position[:], posterior.particles.rater_parameters[:] = 0, 0
    rater = Raters.from_normals(np.zeros(3))
    (win, _, tie), slip = odds(0.0, rater), rater.lapse / 3
    factors = np.array([(1 - 2 * slip) / win, slip / win * slip / tie, slip / tie])
    arms = np.flatnonzero(prior.family == 1)
    after = posterior.jackpots()[arms]
    np.testing.assert_allclose(after / (1 - after), prior.outliers[arms] * factors, rtol=1e-4)


@pytest.mark.slow
def test_the_sampler_agrees_with_importance_sampling_from_the_prior():
    prior, rng = Prior.of(table_families(ARMS, 1, continuing=False)), np.random.default_rng(0)
    answers = [((0, 1), Answer.FIRST), ((1, 2), Answer.TIE), ((0, 1), Answer.SECOND)]
    answers += [((0, 2), Answer.FIRST)] * 3

    def sample(posteriors):
        effects, raters = zip(*(posterior.draw() for posterior in posteriors), strict=True)
        rewards, raters = prior.basis @ np.hstack(effects), Raters(*np.dstack(raters)[:, 0])
        wins = [odds(duel(*pair) @ rewards, raters) for pair in ((0, 1), (1, 2), (0, 2))]
        return rewards, raters, np.vstack([*wins, raters.lapse])

    rewards, raters, summaries = sample([Posterior(prior, rng) for _ in range(150)])
    weights = np.prod([odds(duel(*pair) @ rewards, raters)[a] for pair, a in answers], axis=0)
    posteriors = [Posterior(prior, rng) for _ in range(6)]
    for posterior in posteriors:
        for pair, answer in answers:
            posterior.observe(duel(*pair), answer)

    exact = summaries @ weights / weights.sum()
    assert np.abs(exact - summaries.mean(axis=1)).max() > 0.2
    np.testing.assert_allclose(sample(posteriors)[2].mean(axis=1), exact, atol=0.04)


def test_a_wrong_answer_is_outvoted_and_a_skip_changes_nothing():
    prior = Prior.of(table_families(ARMS, 1, continuing=False))

    def lead(answers):
        posterior = Posterior(prior, np.random.default_rng(0))
        for answer in answers:
            posterior.observe(duel(0, 1), answer)
        return duel(0, 1) @ prior.basis @ posterior.draw()[0]

    answers = [Answer.SECOND] + [Answer.FIRST] * 8
    assert np.isfinite(lead(answers)).all()
    assert (lead(answers) > 0).mean() > 0.95
    np.testing.assert_array_equal(lead([Answer.SKIP, *answers]), lead(answers))


def test_an_acquisition_value_is_the_variance_that_the_answer_explains():
    rng = np.random.default_rng(0)
    raters, leads, regrets = (
        some_raters(rng, 40),
        rng.normal(size=(5, 40)),
        rng.normal(size=(40, 3)),
    )
    regrets -= regrets.mean(axis=0)
    for lead, value, verdict in zip(leads, *forecaster(raters, regrets)(leads), strict=True):
        assert verdict == pytest.approx(odds(lead, raters).mean(axis=1) @ [1, -1, 0])
        explained = sum(
            chance.mean() * (np.average(regrets, axis=0, weights=chance) ** 2).sum()
            for chance in odds(lead, raters)
        )
        assert value == pytest.approx(explained)
        assert value < regrets.var(axis=0).sum()


def test_the_question_is_about_what_is_at_stake_not_what_is_least_known():
    rng = np.random.default_rng(0)
    matters, idle = rng.normal(size=(2, 500))
    returns, regrets = np.array([0 * idle, 10 * idle, matters]), (matters - matters.mean())[:, None]
    forecast, welcome = forecaster(some_raters(rng, 500), regrets), 1 - np.eye(3)

    def scores():
        return score_pairs(lambda a, b: forecast(returns[a] - returns[b])[0], welcome, rng)

    assert divmod(scores().argmax(), 3) == (0, 2)
    welcome[0, 2] = welcome[2, 0] = 0
    assert divmod(scores().argmax(), 3) != (0, 2)
    welcome[:] = 0
    assert (scores() == -1).all()


def test_a_count_weighs_as_much_as_that_many_answers():
    prior = Prior.of(table_families(ARMS, 1, continuing=False))
    posterior = Posterior(prior, np.random.default_rng(0))
    posterior.observe(duel(0, 1), Answer.FIRST, count=300)
    posterior.observe(duel(0, 1), Answer.SECOND, count=100)
    effects, raters = posterior.draw()
    first, second, _ = odds(duel(0, 1) @ prior.basis @ effects, Raters(*np.array(raters)[:, 0]))
    assert np.mean(first / (first + second)) == pytest.approx(0.75, abs=0.04)
