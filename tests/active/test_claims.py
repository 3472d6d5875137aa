"""Tastes that bend or that no model fits, and what a person states beforehand."""

import attrs
import numpy as np
import pytest

from benchmarks import tastes
from benchmarks.problems import PROBLEMS, taste
from prefrl import (
    MDP,
    Answer,
    Feedback,
    InputError,
    Labels,
    Requirement,
    RewardModel,
    Trajectory,
    compose,
)
from prefrl.tabular import planning
from prefrl_active.outcomes import Bends
from prefrl_active.prior import stated_sizes
from prefrl_active.requirements import Lagrangian
from tests.active.shapes import features_of
from tests.active.test_active import Scribe, by_score
from tests.active.test_outcomes import KNOWN, deliveries, replan

pytestmark = pytest.mark.slow


def shelf(worth, count=41):
    """One choice among sizes from 0 to 1."""
    sizes = np.linspace(0, 1, count)
    rows = [(0, a, 1, 1.0, worth(size)) for a, size in enumerate(sizes)]
    return MDP.from_rows(rows, horizon=1, outcomes={"size": sizes})


def side(*totals):
    none = np.zeros(0, int)
    return (Trajectory(none, none, np.zeros(0), outcomes=np.array([totals], float)),)


def said(result, words):
    return any(words in text for text in (*result.warnings, *result.notes))


def test_bends_have_no_slope_and_leave_an_idle_step_at_zero():
    steps = np.random.default_rng(0).exponential(size=(500, 3)) * [1, 50, 0] + [0, 0, 1]
    steps[0, :2] = 0
    network = Bends(steps).network
    terms = network(steps)
    np.testing.assert_allclose(terms.std(axis=0), 1)
    np.testing.assert_allclose((steps - steps.mean(axis=0)).T @ terms, 0, atol=1e-6)
    np.testing.assert_allclose(terms[0], 0, atol=1e-9)
    assert Bends((steps > 1) * 1.0).network is None


def test_a_sweet_spot_is_found_told_and_saved(tmp_path):
    result = compose(KNOWN, env=shelf(lambda x: -((x - 0.7) ** 2)), queries=15)
    assert result.value > -(0.06**2) and not result.warnings
    result.reward_model.save(tmp_path / "reward.npz")
    model = RewardModel.load(tmp_path / "reward.npz")
    assert model.shapes["size"].best == pytest.approx(0.7, abs=0.06)
    assert model.shapes["size"].text.startswith("best near 0.")
    earned = [model(0, a, 1) for a in (0, 28, 40)]
    assert earned[0] < earned[2] < earned[1]


def test_a_threshold_is_kept_to_and_a_straight_line_has_no_shape():
    result = compose(KNOWN, env=shelf(lambda x: x - 2 * (x > 0.61)), queries=20)
    assert 0.55 <= result.value < 0.61
    straight = compose(KNOWN, env=tastes.catalogue(tastes.linear, 0), queries=20)
    assert straight.optimal and not straight.reward_model.shapes


def test_a_consistent_rater_whom_no_reward_fits_gets_no_bound_and_is_no_coin():
    def paper_beats_rock(first, second):
        return Answer(int((first[0].actions[0] - second[0].actions[0]) % 3 != 1))

    scribe = Scribe(paper_beats_rock)
    result = compose(f"{KNOWN},batches=false", scribe, "bandit:arms=3", queries=12)
    assert result.loss_bound is None
    assert said(result, "cannot follow") and not said(result, "coin")
    orders = {(f.first[0].actions[0], f.second[0].actions[0]) for f in scribe.comparisons}
    assert len(orders) == 6  # each pair came back with its sides swapped


def test_a_coin_is_caught_by_its_reversals():
    runs = [
        compose(KNOWN, "zero-one:mistake=0.5", deliveries(), queries=30, seed=s) for s in range(3)
    ]
    assert sum(said(run, "opposite answer") and run.loss_bound is None for run in runs) >= 2


def test_totals_on_very_different_scales_are_all_followed():
    outcomes = {"delay:-": [1, 2, 3], "energy:-": [3, 1, 2], "speeding:-": [1, 0, 0]}
    env = MDP.from_rows([(0, a, 0, 1.0) for a in range(3)], outcomes=outcomes, horizon=4)
    answers = [
        Feedback(side(1, 0, 0), side(0, 2.5, 0), Answer.SECOND),
        Feedback(side(1, 0, 0), side(0, 3.5, 0), Answer.FIRST),
        Feedback(side(0, 0, 1), side(1000, 0, 0), Answer.SECOND),
    ]
    result = replan(3 * answers, env.weighed(-np.ones(3)))
    assert 1 / 3.5 < -result.weights["energy"]["estimate"] < 1 / 2.5
    assert -result.weights["speeding"]["estimate"] > 1000
    assert not said(result, "coin")


def test_a_choice_among_several_beats_each_of_them():
    chosen = Feedback(
        side(10, 1), side(12, 1), Answer.FIRST, others=(side(40, 0), side(1, 3)), count=20
    )
    late = replan([chosen]).weights["late"]
    assert 4.5 < -late["high"] < -late["low"] < 30


def test_a_stated_range_holds_90_percent_of_the_prior_and_has_heavy_tails():
    sizes, _ = stated_sizes(np.array([-3, -1.645, 0, 1.645]), np.log(2))
    np.testing.assert_allclose(sizes[1:], [0.5, 1, 2])
    assert sizes[0] < 0.01


@pytest.mark.parametrize(("worth", "wrong"), [("late=8..14", False), ("late=0.5..1", True)])
def test_a_stated_worth_stands_unless_the_answers_overrule_it(worth, wrong):
    env = deliveries()
    env = attrs.evolve(env, labels=attrs.evolve(env.labels, signs=(-1, -1)))
    assert compose(KNOWN, env=env, queries=0, worth=[worth]).optimal != wrong
    result = compose(KNOWN, env=env, queries=20, worth=[worth])
    assert result.optimal and said(result, "was stated as") == wrong


def test_a_requirement_is_met_at_its_exact_cost():
    """Each step with the third carrier saves 0.2 late and costs 3. Two take 1.2 under 0.85."""
    result = compose(KNOWN, env=deliveries(), queries=15, worth=["late=10"], require=["late<=0.85"])
    assert result.outcomes["late"] == pytest.approx(0.8) and result.value == pytest.approx(-30)
    assert result.findings["requirement_cost"] == pytest.approx(6, rel=0.15)
    assert result.findings["requirements"][0]["met"] and said(result, "costs about")


def test_where_no_policy_meets_a_requirement_the_nearest_is_given():
    result = compose(KNOWN, env=deliveries(), queries=3, require=["late<=0.1"])
    assert result.outcomes["late"] == pytest.approx(0.4)
    assert said(result, "nearest") and result.loss_bound is None


def test_a_bound_on_a_step_s_mean_is_held_and_told_for_a_step():
    features = features_of(1, 1, 1, 1, labels=Labels().meaning(["cost", "late"]))
    search = Lagrangian([Requirement(1, 1, 0.4)], features, steps=10)
    for name, totals in {"cheap": [10, 8], "fair": [30, 3], "dear": [80, 0.3]}.items():
        search.add(name, np.append(np.zeros(4), totals), np.zeros(2))
    reward = np.append(np.zeros(4), [-1, -1])
    findings = search.assessment(reward).findings
    assert search.best(reward) == "fair"
    assert findings["requirements"][0]["expected"] == pytest.approx(0.3)
    assert findings["requirement_cost"] == pytest.approx(1.5)


def test_requirements_find_a_design_that_no_multiplier_would():
    outcomes = {"gain:+": [0, 1, 2, 10], "risk:-": [0, 4, 3, 10], "noise:-": [0, 1, 5, 1]}
    env = MDP.from_rows([(0, a, 1, 1.0) for a in range(4)], outcomes=outcomes, horizon=1)
    given = {"worth": ["risk=0.01", "noise=0.01"], "require": ["risk<=5", "noise<=2"]}
    assert compose(KNOWN, env=env.weighed(np.eye(3)[0]), queries=0, **given).value == 1


def test_a_requirement_holds_in_the_true_problem_though_the_dynamics_are_learned():
    clinic = PROBLEMS["clinic"]()
    true = clinic.weighed(taste(clinic, 0))
    free = planning.optimal_q(true, true.horizon).argmax(axis=2)
    bound = round(0.7 * planning.expected_outcomes(true, free, true.horizon, None)[1], 3)
    result = compose("active", env=true, queries=12, require=[f"waiting<={bound}"])
    assert 0.9 * bound < result.outcomes["waiting"] <= bound


def test_a_focus_turns_the_questions_to_its_states():
    rewards = np.random.default_rng(0).normal(size=(8, 3))
    rows = [(s, a, 8, 1.0, rewards[s, a]) for s in range(8) for a in range(3)]
    env, scribe = (
        MDP.from_rows(rows, start=dict.fromkeys(range(8), 1 / 8), horizon=1),
        Scribe(by_score),
    )
    result = compose(f"{KNOWN},focus=[5]", scribe, env, queries=5)
    assert sum(f.first[0].states[0] == f.second[0].states[0] == 5 for f in scribe.comparisons) >= 2
    assert result.policy.table[0, 5] == rewards[5].argmax()
    with pytest.raises(InputError, match="no outcome or state"):
        compose(f"{KNOWN},focus=[attic]", env=env)


def test_a_focus_on_an_outcome_narrows_its_weight():
    late = compose(f"{KNOWN},focus=[late]", env=deliveries(), queries=12).weights["late"]
    assert -14 < late["low"] < -10 < late["high"] < -7
