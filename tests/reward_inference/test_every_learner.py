import re

import numpy as np
import pytest

import prefrl
from prefrl import MDP, Answer, Comparison, InputError, Offer, Trajectory
from prefrl.runs.composition import assemble
from prefrl.runs.run import Run
from prefrl.tabular.planning import uniform_value

pytestmark = pytest.mark.parametrize("learner", ["p2r", "regime", "regime-lcb", "dps", "pr-lsvi"])

# Each step costs. State 0 cannot take action 0, and state 2 is terminal.
COSTLY = MDP.from_rows(
    [(0, 1, 0, 1.0, -1.0), (0, 2, 1, 1.0, -1.0), (1, 0, 2, 1.0, -1.0), (1, 1, 0, 1.0, -0.5)],
    horizon=4,
)


class Corridor:
    """A black box: action 1 twice in a row pays 1 and ends the episode."""

    states, actions, horizon, reward_range = 3, 2, 3, (0.0, 1.0)

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        arrival = state + 1 if action else 0
        return arrival, float(arrival == 2), arrival == 2


@pytest.mark.parametrize(
    "problem",
    [
        {"env": "lottery", "episodes": 10_000},
        {"env": "riverswim", "horizon": 10, "episodes": 10_000},
        {"env": "deepsea:4", "episodes": 1500},
        {"env": COSTLY, "episodes": 1000},
    ],
    ids=["lottery", "riverswim", "step-dependent", "costly"],
)
@pytest.mark.slow
def test_it_nears_the_optimum_under_bt(learner, problem):
    result = prefrl.compose(learner, "bt", **problem)
    uniform = uniform_value(assemble(learner, "bt", **problem).problem.mdp, result.horizon)
    assert result.value >= result.optimal_value - 0.05 * (result.optimal_value - uniform)


@pytest.mark.slow
def test_it_sees_a_reward_that_depends_on_the_arrival(learner):
    # Action 1 loses 0.5 on average. On the last step, only the arrival tells its results apart.
    rows = [(0, 0, 0, 1, 0), (0, 1, 0, 0.5, 1), (0, 1, 1, 0.5, -2), (1, 2, 0, 1, 0)]
    learner = {"p2r": "p2r:inner=rlsvi"}.get(learner, learner)
    result = prefrl.compose(learner, "bt", MDP.from_rows(rows), horizon=4, episodes=3000)
    assert result.value == result.optimal_value == 0
    model = result.reward_model
    assert model(0, 1, 0) - model(0, 1, 1) == pytest.approx(3, abs=0.8)


def test_with_cells_alone_it_cannot_tell_arrivals_apart(learner):
    result = prefrl.compose(f"{learner}:features=[cells]", "bt", "riverswim", episodes=20)
    assert result.reward_model(1, 1, 0) == result.reward_model(1, 1, 2) != 0


# Both actions stay in the one state, so only the outcomes show how a step went.
SHOP = MDP.from_rows(
    [(0, 0, 0, 1.0), (0, 1, 0, 0.75), (0, 1, 0, 0.25)],
    outcomes={"cost": [2, 1, 1], "late": [0, 0, 1]},
    horizon=2,
)


@pytest.mark.parametrize("features", ["", ":features=[outcomes]"])
def test_it_learns_what_an_outcome_is_worth(learner, features):
    env = SHOP.weighed(np.array([-1.0, -2.0]))
    result = prefrl.compose(learner + features, "bt", env, episodes=1500)
    late, in_time = (result.reward_model(0, 1, 0, outcomes=[1, late]) for late in (1, 0))
    assert late - in_time == pytest.approx(-2, abs=0.5)
    assert result.value == result.optimal_value == -3


@pytest.mark.parametrize("queries", [0, 2])
@pytest.mark.parametrize(("lateness", "action"), [(1, 1), (12, 0)])
def test_it_plans_from_earlier_totals_with_no_more_questions(learner, queries, lateness, action):
    def side(totals):
        none = np.zeros(0, dtype=int)
        return (Trajectory(none, none, np.zeros(0), outcomes=totals[None]),)

    rng, taste = np.random.default_rng(0), np.array([-1.0, -lateness])
    earlier = [
        Comparison(side(one), side(other), Answer(int((one - other) @ taste < 0)))
        for one, other in rng.random((100, 2, 2)) * [4, 4 / lateness]
    ]
    mix = assemble(learner, lambda *_: Answer.SKIP, SHOP, episodes=400, queries=queries)
    result = Run(mix, earlier=earlier).execute()
    if learner == "p2r" and lateness == 12:  # without rewards, their range is taken to be 1
        [scale] = re.findall(r"Set scale to ([\d.]+)", result.warnings[0])
        mix = assemble(f"p2r:scale={scale}", mix.oracle, SHOP, episodes=400, queries=queries)
        result = Run(mix, earlier=earlier).execute()
    assert (result.queries, result.episodes) == (queries, 400)
    assert result.policy.table.ravel().tolist() == [action, action]


def test_an_oracle_that_is_never_asked_draws_no_warning(learner):
    def side(totals):
        none = np.zeros(0, dtype=int)
        return (Trajectory(none, none, np.zeros(0), outcomes=totals[None]),)

    earlier = [
        Comparison(side(one), side(other), Answer(int((other - one) @ [1, 12] < 0)))
        for one, other in np.random.default_rng(0).random((100, 2, 2)) * [4000, 400]
    ]
    mix = assemble(learner, None, SHOP, "weighted:weights=[-1,-12]", episodes=400, queries=0)
    result = Run(mix, earlier=earlier).execute()
    assert result.optimal and not result.warnings


def test_features_that_the_problem_lacks_are_refused(learner):
    with pytest.raises(InputError, match="the problem has none"):
        assemble(f"{learner}:features=[outcomes]", "bt")
    with pytest.raises(InputError, match="some of cells, arrivals, outcomes"):
        assemble(f"{learner}:features=[states]", "bt")


@pytest.mark.slow
def test_with_a_discount_of_1_it_leaves_a_free_loop_or_refuses(learner):
    rows = [(0, 0, 0, 1, 0), (0, 1, 1, 0.8, 0), (0, 1, 0, 0.2, 0), (1, 0, 0, 1, 0), (1, 1, 2, 1, 2)]
    mix = assemble(learner, "bt", MDP.from_rows(rows), discount=1, episodes=300)
    if learner in ("p2r", "regime-lcb"):
        with pytest.raises(InputError, match="discount of 1"):
            Run(mix).execute()
    else:
        assert [Run(mix, seed).execute().value for seed in range(4)] == pytest.approx([2] * 4)


def test_it_learns_from_episodes_that_are_cut_off_early(learner):
    class Cut(Corridor):
        horizon = 5

        def reset(self, rng):
            self.steps = 0
            return 0

        def step(self, state, action, rng):
            self.steps += 1
            return action, float(state and action), False, self.steps == 3

    policy = prefrl.compose(learner, "bt", Cut(), episodes=400).policy
    assert policy(0, step=0) == policy(1, step=1) == policy(1, step=2) == 1


def test_it_learns_on_a_black_box(learner):
    policy = prefrl.compose(learner, "bt", Corridor(), episodes=600).policy
    assert policy(0, step=1) == policy(1, step=2) == 1


@pytest.mark.parametrize(("discount", "action"), [(0.2, 0), (0.8, 1)])
def test_it_respects_the_discount_of_a_continuing_problem(learner, discount, action):
    # Take 1 now, or wait a step for 4.
    env = MDP.from_rows([(0, 0, 0, 1.0, 1.0), (0, 1, 1, 1.0, 0.0), (1, 0, 0, 1.0, 4.0)])
    result = prefrl.compose(learner, "bt", env, discount=discount, horizon=5, episodes=1500)
    assert result.policy(0) == action


def test_under_zero_one_it_warns_and_prefers_the_safe_action(learner):
    result = prefrl.compose(learner, "zero-one", episodes=1500)
    assert "not by how much" in result.warnings[0]
    assert result.value < 1.2


@pytest.mark.parametrize(
    ("oracle", "warnings"),
    [
        ("bt", 0),
        ("cauchit", 1),
        ("bt:mistake=0.1", 1),
        ("bt:myopia=0.9", 1),
        ("bt:tie_margin=1", 1),
    ],
)
def test_it_warns_of_a_rater_that_it_does_not_model(learner, oracle, warnings):
    assert len(prefrl.compose(learner, oracle, "bandit", episodes=20).warnings) == warnings


def test_it_warns_of_rewards_that_saturate_the_link(learner):
    result = prefrl.compose(learner, "bt", "bandit:utilities=[0,10000]", episodes=100)
    assert "cannot learn how large" in result.warnings[0]
    assert result.value == 10_000


@pytest.mark.parametrize("cap", [0, 1, 7])
@pytest.mark.parametrize("unit", ["episodes", "queries"])
def test_tiny_caps_are_met_exactly(learner, unit, cap):
    result = prefrl.compose(learner, "bt", curve=True, **{unit: cap})
    assert (result.stop, getattr(result, unit)) == (unit, cap)
    assert 1 <= round(result.value, 9) <= 1.81


@pytest.mark.parametrize("answer", [Answer.TIE, Answer.SKIP])
def test_an_oracle_that_never_picks_a_side_ends_the_run(learner, answer, recorder):
    result = prefrl.compose(learner, recorder(lambda *_: answer), episodes=100)
    assert result.episodes == 100
    assert result.ties + result.skips == result.queries > 0


def test_it_never_asks_about_two_episodes_that_are_the_same(learner, recorder):
    oracle = recorder()
    prefrl.compose(learner, oracle, episodes=200)
    assert oracle.questions
    assert all(first != second for first, second in oracle.questions)


@pytest.mark.slow
def test_reading_the_recommendation_changes_nothing(learner):
    plain, watched = (
        prefrl.compose(learner, "bt", "riverswim", horizon=6, episodes=1100, seed=3, curve=curve)
        for curve in (False, True)
    )
    assert (plain.policy, plain.queries, plain.regret) == (
        watched.policy,
        watched.queries,
        watched.regret,
    )


@pytest.mark.parametrize("best", range(3))
def test_it_starts_from_earlier_answers(learner, best, duel, recorder):
    earlier = [duel(best, other) for other in range(3) if other != best] * 5
    composition = assemble(learner, recorder(lambda *_: Answer.SKIP), "bandit:arms=3", episodes=300)
    assert Offer.EARLIER_ANSWERS in composition.learner.offers
    assert Run(composition, earlier=earlier).execute().policy(0) == best


def test_a_problem_that_cannot_fit_in_memory_is_refused_at_once(learner):
    with pytest.raises(InputError, match="GB"):
        assemble(learner, "bt", "random:states=100000,successors=1", episodes=10**12)
