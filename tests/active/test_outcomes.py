"""Outcomes, raters, gambles, clips and logs, each on a problem that can be solved by hand."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from prefrl import MDP, Answer, Comparison, Labels, Stop, Trajectory, compose
from prefrl.runs.composition import assemble
from prefrl.runs.run import Run
from prefrl_active.tabular.features import rare_arrivals, table_families
from tests.active.shapes import features_of

pytestmark = pytest.mark.slow
KNOWN = "active:known_dynamics=true"


def deliveries(late=(0.8, 0.3, 0.1)):
    """Three carriers that cost 1, 3 and 8. If being late is worth 10, they come to 9, 6 and 9."""
    rows = [(0, a, 0, p) for a in range(3) for p in (late[a], 1 - late[a])]
    outcomes = {"cost:-": np.repeat([1, 3, 8], 2), "late": [1, 0] * 3}
    return MDP.from_rows(rows, outcomes=outcomes, horizon=4).weighed(np.array([-1.0, -10.0]))


def totals(count, weights, rater=None, seed=0):
    """Answers about totals alone. Without weights they are given at random."""
    rng, none = np.random.default_rng(seed), np.zeros(0, int)
    for _ in range(count):
        both = rng.random((2, 1, 2)) * [30, 4]
        lead = rng.normal() if weights is None else (both[0] - both[1])[0] @ weights
        sides = [(Trajectory(none, none, np.zeros(0), outcomes=row),) for row in both]
        yield Comparison(*sides, Answer(int(lead < 0)), rater)


def replan(earlier, env=None, learner=KNOWN):
    mix = assemble(learner, env=env or deliveries(), queries=0)
    return Run(mix, earlier=list(earlier)).execute()


def test_it_learns_the_trade_off_and_stops_within_its_tolerance():
    result = compose("active:tolerance=0.05", env=deliveries(), queries=40)
    assert (result.stop, result.value) == (Stop.IDENTIFIED, pytest.approx(-24))
    assert result.loss_bound <= 0.05
    assert result.weights["cost"]["estimate"] == -1
    assert result.weights["late"]["low"] < -10 < result.weights["late"]["high"] < -4
    assert not result.warnings


def test_totals_alone_replan_a_changed_problem_with_no_question():
    result = replan(totals(30, [-1, -10]), deliveries(late=(0.9, 0.9, 0.05)), "active")
    assert (result.queries, result.value) == (0, pytest.approx(-4 * 8.5))


def test_answers_at_random_give_a_warning_and_neither_confidence_nor_a_bound():
    result = replan(totals(40, None))
    assert "coin" in result.warnings[0]
    assert result.confidence.max() < 0.75
    assert result.loss_bound is None


def test_a_careless_rater_is_named_and_outweighed():
    result = replan([*totals(20, [-1, -10], "ann"), *totals(30, None, "cy", seed=1)])
    ann, cy = (result.findings["raters"][name] for name in ("ann", "cy"))
    assert (ann["answers"], cy["answers"]) == (20, 30)
    assert cy["reliability"] < 0.4 < 0.8 < ann["reliability"]
    assert ["'cy' look careless" in warning for warning in result.warnings] == [True]
    assert result.optimal


def test_raters_who_want_different_things_each_get_their_trade_offs():
    result = replan([*totals(30, [-1, -1], "ann"), *totals(30, [-1, -60], "bo", seed=1)])
    assert any("different things" in warning for warning in result.warnings)
    ann, bo = (result.reward_model.trade_offs(name)["late"] for name in ("ann", "bo"))
    assert bo["high"] < -10 < ann["low"]
    assert result.confidence.max() < 0.7


def test_it_notices_a_care_that_no_outcome_records():
    rows = [(s, a, a, 1.0, -(a + 1) - 9 * (a == 0)) for s in range(3) for a in range(3)]
    table = MDP.from_rows(rows, outcomes={"cost:-": [1, 2, 3] * 3}, horizon=5)
    result = compose(KNOWN, env=table, queries=20)
    assert result.value == -10
    assert any("no outcome records" in warning for warning in result.warnings)


def test_the_size_of_a_jackpot_takes_batches_unless_they_are_forbidden():
    result = compose(KNOWN, env="lottery", queries=20)
    assert result.value == pytest.approx(1.81)
    assert all(len(asked.first) == len(asked.second) for asked in result.answers)
    assert max(len(asked.first) for asked in result.answers) > 1
    single = compose(f"{KNOWN},batches=false", env="lottery", queries=12)
    assert {len(asked.first) for asked in single.answers} == {1}


@pytest.mark.parametrize("seed", range(4))
def test_an_order_of_prizes_leaves_a_gamble_in_doubt(seed):
    early = compose(KNOWN, env="lottery", queries=5, seed=seed)
    assert early.confidence[0, 0] < 0.8 and early.loss_bound > 1
    patient = compose(f"{KNOWN},tolerance=0.05", env="lottery", seed=seed)
    assert patient.value == pytest.approx(1.81)


def test_a_continuing_problem_shows_short_clips():
    result = compose(KNOWN, env=deliveries(), discount=0.95, queries=8)
    assert {len(t) for asked in result.answers for t in (*asked.first, *asked.second)} == {10}
    assert result.optimal


def test_without_a_discount_the_policy_reaches_the_end():
    rows = [(s, a, s + a, 1.0, float(s + a == 3)) for s in range(3) for a in range(2)]
    assert compose(KNOWN, env=MDP.from_rows(rows), discount=1, queries=8).value == 1


def test_states_that_share_an_attribute_share_its_effects():
    labels = Labels().meaning(attributes={"zone": ["wet", "dry", "wet"]})
    features = features_of(2, 1, 3, 2, labels=labels)
    arriving = [f for f in table_families(features, 1, False) if f.name == "attributes"][1]
    effects = arriving.effects.toarray()[features.blocks["arrivals"]]
    assert effects.tolist() == [[0, 1], [1, 0], [0, 1]]
    assert arriving.describe(1) == "states where 'zone' is wet"


def test_questions_about_a_log_show_only_what_it_holds(tmp_path):
    rows = [
        f"{e},{s},{'ab'[e >> s & 1]},{s + 1},{1 + (e >> s & 1) * (s + 1)}"
        for e in range(7)
        for s in range(3)
    ]
    (path := tmp_path / "log.csv").write_text(
        "\n".join(["episode,state,action,next_state,cost", *rows])
    )
    result = compose(
        "active", env=f"log:{path},outcomes=[cost]", reward="weighted:weights=[-1]", queries=6
    )
    assert (result.episodes, result.outcomes) == (0, {"cost": 3})
    assert all(t.outcomes.sum() < 9 for asked in result.answers for t in asked.first + asked.second)
    assert result.loss_bound > 0.5  # seven episodes are too few to say more


@pytest.mark.parametrize(("cost", "warned"), [(-1, False), (1, True)])
def test_it_says_when_the_answers_go_against_a_sign(cost, warned):
    result = replan(totals(60, [cost, -10]))
    assert result.weights["cost"]["estimate"] == cost
    assert any("favour more of 'cost'" in text for text in result.warnings) == warned


def test_a_gamble_whose_prize_leads_on_to_further_choices_is_sized():
    """One chance in 20 of 50 is worth 2.5, against a sure 1."""
    rows = [(0, 0, 1, 0.05, 50.0), (0, 0, 2, 0.95, 0.0), (0, 1, 3, 1.0, 1.0)]
    rows += [(state, action, 4, 1.0, 0.0) for state in (1, 2, 3) for action in (0, 1)]
    env = MDP.from_rows(rows, start=0, horizon=2)
    values = [compose("active", env=env, queries=30, seed=seed).value for seed in range(3)]
    assert values == pytest.approx([2.5] * 3)


@pytest.mark.parametrize(("onward", "prizes"), [(False, 8), (True, 0)])
def test_the_far_end_of_a_spread_is_a_prize_only_if_no_spread_follows(onward, prizes):
    chances = np.zeros((9, 9))
    chances[: 9 if onward else 1, 1:] = 1 / 8
    env = MDP.from_rows([(s, 0, t, chances[s, t]) for s, t in np.argwhere(chances)], horizon=2)
    found = rare_arrivals(features_of(2, 1, 9, 1), csr_array(chances), env.allowed)
    assert sum(family.effects.shape[1] for family in found) == prizes


@pytest.mark.parametrize(("fees", "warned"), [([2, 2, 2], True), ([2, 2, 3], False)])
def test_it_says_when_the_unit_of_the_weights_never_varied(fees, warned):
    outcomes = {"fee": fees, "cost": [1, 3, 8], "late": [4, 1, 0]}
    env = MDP.from_rows([(0, a, 0, 1.0) for a in range(3)], outcomes=outcomes, horizon=4)
    result = compose(KNOWN, env=env.weighed(np.array([-1.0, -1.0, -2.0])), queries=10)
    assert any("units of 'fee'" in text for text in result.warnings) == warned
