import pytest

import prefrl
from prefrl import MDP, Answer, InputError
from prefrl.experiments.composition import assemble
from prefrl.experiments.run import Run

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
        {"env": "lottery", "episodes": 4000},
        {"env": "riverswim", "horizon": 10, "episodes": 10_000},
        {"env": "deepsea:4", "episodes": 1500},
        {"env": COSTLY, "episodes": 1000},
    ],
    ids=["lottery", "riverswim", "step-dependent", "costly"],
)
def test_it_nears_the_optimum_under_bt(learner, problem):
    result = prefrl.compose(learner, "bt", **problem)
    assert result.value >= result.optimal_value - 0.05 * abs(result.optimal_value)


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
    assert composition.learner.takes_comparisons
    assert Run(composition, earlier=earlier).execute().policy(0) == best


def test_a_problem_that_cannot_fit_in_memory_is_refused_at_once(learner):
    with pytest.raises(InputError, match="GB"):
        assemble(learner, "bt", "random:states=100000,successors=1", episodes=10**12)
