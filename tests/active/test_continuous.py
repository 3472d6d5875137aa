import math

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from scipy.spatial import KDTree

import prefrl
from prefrl import (
    Answer,
    InputError,
    Interview,
    Labels,
    Need,
    Network,
    Offer,
    Policy,
    RewardModel,
)
from prefrl.planners.exploration import Actions
from prefrl.planners.prototypes import PrototypeMDP, interpolate, local_fits, spread_out
from prefrl_active import Active


class Slider:
    """The action moves x, which is wanted at 0.5."""

    observation_space, action_space = Box(-1, 1, (1,)), Box(-1, 1, (1,))
    horizon, labels = 12, Labels(states=("place",))

    def reset(self, rng):
        return [rng.uniform(-1, 1)]

    def step(self, state, action, rng):
        x = min(max(state[0] + 0.25 * action[0], -1), 1)
        return [x], -abs(x - 0.5), False


class Corridor:
    """Walking right ends the episode, and every step pays `wage`."""

    observation_space, action_space, horizon = Box(0, 1, (1,)), Discrete(2), 20

    def __init__(self, wage):
        self.wage = wage

    def reset(self, rng):
        return [rng.uniform(0.3, 0.6)]

    def step(self, state, action, rng):
        x = max(state[0] + 0.2 * action - 0.1, 0)
        return [x], self.wage, x >= 1


class Metered(Slider):
    outcomes = ("miss:-", "left")

    def step(self, state, action, rng):
        (x,), reward, _ = super().step(state, action, rng)
        return [x], reward, False, False, [-reward, float(action[0] < 0)]


def resting_place(policy, x=-0.5):
    for _ in range(12):
        (x,), _, _ = Slider().step([x], policy(np.array([x])), None)
    return x


def teach(learner="active", env=None, queries=12, steps=1500, **more):
    return prefrl.compose(
        learner, "zero-one", env or Slider(), queries=queries, steps=steps, **more
    )


def test_shares_are_chances_whose_mean_is_nearly_the_landing():
    rng = np.random.default_rng(0)
    grid = np.mgrid[:8, :8].reshape(2, -1).T.astype(float)
    landings = rng.uniform(1, 6, (200, 2))
    shares = interpolate(KDTree(grid), landings)
    assert shares.min() >= 0
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert np.abs(shares @ grid - landings).mean() < 0.03  # the nearest point is off by 0.25


def test_local_fits_are_exact_for_a_linear_system():
    rng = np.random.default_rng(0)
    states, codes, menu = rng.normal(size=(200, 2)), rng.normal(size=(200, 1)), np.c_[[-1.0, 2]]
    drift, push = rng.normal(size=(2, 2)), rng.normal(size=(1, 2))
    levels, slopes = local_fits(states, codes, 3 + states @ drift + codes @ push, states[:5], menu)
    np.testing.assert_allclose(levels, 3 + states[:5] @ drift + (menu @ push)[:, None])
    np.testing.assert_allclose(slopes, np.broadcast_to(drift, slopes.shape))


def test_prototypes_are_distinct_and_cover_what_is_rare():
    rng = np.random.default_rng(0)
    rows = np.vstack([np.zeros((50, 1)), rng.normal(0, 0.01, (50, 1)), [[5.0], [9.0]]])
    chosen = spread_out(rows, 20, rng)[:, 0]
    assert len(set(chosen)) == 20
    assert {5, 9} <= set(chosen)


@pytest.mark.parametrize(("discount", "action"), [(0.5, 0), (0.99, 1)])
def test_a_table_weighs_a_distant_prize_by_the_discount(discount, action):
    """From 0.5, left pays 0.1 a step for ever, and 100 is 25 steps to the right."""
    rng = np.random.default_rng(0)
    before, actions = rng.random((2000, 1)), rng.integers(2, size=2000)
    after = np.maximum(before + 0.04 * actions[:, None] - 0.02, 0)
    seen = prefrl.Dataset(np.arange(2001), before, actions, after, after[:, 0] >= 1)
    atlas = PrototypeMDP(seen, Actions(Discrete(2)), 100, rng)
    rewards = 100 * atlas.steps.ends + 0.1 * (atlas.steps.actions == 0)
    assert atlas.solve(rewards, discount)(np.array([0.5])) == action


@pytest.mark.slow
def test_a_goal_off_the_origin_is_learned_and_outlives_the_run(tmp_path):
    result = teach(queries=16)
    assert resting_place(result.policy) == pytest.approx(0.5, abs=0.25)
    assert next(iter(result.reward_model.parts)) == "place"
    result.policy.save(tmp_path / "policy")
    result.reward_model.save(tmp_path / "reward")
    assert Policy.load(tmp_path / "policy") == result.policy
    model = RewardModel.load(tmp_path / "reward")
    assert model([0.5], [0.0], [0.5]) > model([-0.5], [0.0], [-0.5])


@pytest.mark.slow
@pytest.mark.parametrize("wage", [-1.0, 1.0])
def test_answers_tell_whether_it_is_good_to_end(wage):
    result = teach(env=Corridor(wage), queries=8)
    assert result.value >= (19 if wage > 0 else -8)


@pytest.mark.slow
def test_outcomes_explain_the_answers_where_there_are_any():
    result = teach(env=Metered())
    assert result.reward_model.parts["miss"] < -0.7
    assert resting_place(result.policy) == pytest.approx(0.5, abs=0.25)


@pytest.mark.slow
def test_a_users_features_are_used_and_given_again_on_loading(tmp_path):
    def mine(observation, action, following):
        return [math.sin(9 * observation[0]), abs(following[0] - 0.5)]

    model = teach(Active(features=mine)).reward_model
    assert abs(model.parts["feature 1"]) > 0.7
    model.save(tmp_path / "reward")
    step = [0.0], [1.0], [0.25]
    assert RewardModel.load(tmp_path / "reward", mine)(*step) == model(*step)


@pytest.mark.slow
def test_a_named_planner_trains_on_the_learned_reward():
    def homing(world):
        policies = [Network().affine([[-4.0]], 4 * goal) for goal in (-1, -0.5, 0, 0.5, 1)]
        earned = [world.play(policy, 0) and world.rewards().sum() for policy in policies]
        world.recommend(policies[np.argmax(earned)])

    homing.needs, homing.offers = {Need.NUMBERS}, {Offer.CONTINUOUS}
    assert resting_place(teach(Active(planner=homing), queries=16).policy) == pytest.approx(0.5)


@pytest.mark.parametrize("cap", [0, 5, 60, 200])
def test_any_cap_on_steps_gives_a_policy_and_the_same_again(cap):
    result = teach(queries=2, steps=cap)
    assert result.steps <= cap
    assert result.queries == 2 or cap < 200
    assert result.policy == teach(queries=2, steps=cap).policy
    assert abs(result.policy([0.0])[0]) <= 1


@pytest.mark.slow
def test_earlier_answers_alone_give_a_policy(tmp_path):
    teach(out=tmp_path / "study.db")
    result = teach(queries=0, answers=[tmp_path / "study.db"], seed=1)
    assert result.queries == 0
    assert resting_place(result.policy) == pytest.approx(0.5, abs=0.3)


@pytest.mark.slow
def test_a_person_can_leave_and_take_back_the_last_answer(tmp_path):
    def start():
        return Interview.start(tmp_path / "s.db", "active", Slider(), queries=8, steps=1000)

    def answer(interview):
        question = interview.ask()
        first, second = (np.sum(s.routes[0].states) for s in (question.first, question.second))
        interview.tell(question, Answer.FIRST if first < second else Answer.SECOND)

    for interview in (start(), start()):
        for _ in range(4):
            answer(interview)
    assert interview.ask() is None
    assert interview.undo()
    answer(interview)
    assert interview.ask() is None
    assert resting_place(interview.result().policy, 0.5) < -0.5


@pytest.mark.parametrize(
    ("learner", "env", "words"),
    [
        ("active:planner=q-learning", Slider(), "takes numbers on continuous"),
        ("active:planner=ars", "riverswim", "for continuous problems"),
        ("active:tolerance=0.1", Slider(), "finitely many states"),
        ("active:features=mine", Slider(), "must be a function"),
        (Active(features=lambda *step: 1.0), Slider(), "a list of finite numbers"),
    ],
)
def test_parameters_that_cannot_apply_are_refused(learner, env, words):
    with pytest.raises(InputError, match=words):
        teach(learner, env, steps=200)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_thirty_answers_swing_a_pendulum_up(seed):
    """Random play earns about -1,250, and holding it upright from any start about -150."""
    assert prefrl.compose("active", env="gym:Pendulum-v1", queries=30, seed=seed).value > -300
