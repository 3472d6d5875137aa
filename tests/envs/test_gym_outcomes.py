import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

import prefrl
import prefrl.testing
from prefrl import MDP, InputError, Offer, RewardModel
from prefrl.checks.fixtures import Slide
from prefrl.problems.building import build_environment
from prefrl.toolkit import ContinuousFeatures, Features
from prefrl_envs import LearnedReward, from_gymnasium, to_gymnasium

PAYS = np.array([[1, 0], [2, -0.5]])


class Choice(gymnasium.Env):
    """One step that pays a vector. Only the second action reports that it was late."""

    action_space = spaces.Discrete(2)

    def __init__(self, table=False, continuous=False, vector=True):
        self.observation_space = spaces.Box(0, 1, (1,)) if continuous else spaces.Discrete(1)
        self.seen, self.vector = np.zeros(1, np.float32) if continuous else 0, vector
        if table:
            self.P = {0: {action: [(1.0, 0, PAYS[action], True)] for action in range(2)}}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.seen, {}

    def step(self, action):
        info = {"late": True, "note": "text"} if action else {}
        return self.seen, PAYS[action] if self.vector else 7.0, True, False, info


def second(world):
    world.recommend(np.ones((world.horizon, world.states), dtype=int))


def model_of(env, weigh, **options):
    """The model whose weights `weigh` makes from a problem's features."""
    made = []

    def learner(world):
        features = (
            ContinuousFeatures(world, prefrl.Network())
            if world.continuous
            else Features(world, ["outcomes", "cells"])
        )
        made.append(RewardModel(features, weigh(features)))
        world.believe(lambda: made[0])
        idle = prefrl.Network().columns([0]).pick()
        world.recommend(idle if world.continuous else world.allowed.argmax(axis=1)[None])

    learner.offers = frozenset({Offer.TABULAR, Offer.CONTINUOUS})
    return prefrl.compose(learner, "zero-one", env=env, horizon=1, **options).reward_model


def on_outcomes(*weights):
    def weigh(features):
        every = np.zeros(features.size)
        every[features.blocks["outcomes"]] = weights
        return every

    return weigh


@pytest.mark.parametrize("table", [False, True])
def test_a_vector_reward_is_weighed(table):
    result = prefrl.compose(second, env=Choice(table), reward="weighted:[1,1]", horizon=1)
    assert (result.value, result.optimal_value) == (1.5, 1.5 if table else None)
    assert result.outcomes == {"reward_0": 2, "reward_1": -0.5}


def test_names_go_to_the_parts_of_the_reward_and_then_to_keys_of_info(caplog):
    env = from_gymnasium(Choice(table=True), ["gain:+", "risk", "late:-"])
    result = prefrl.compose(second, env=env, reward="weighted:[late:-3]", horizon=1)
    assert (result.value, result.outcomes) == (-3, {"gain": 2, "risk": -0.5, "late": 1})
    assert result.policy.labels.signs == (1, 0, -1)
    assert "says nothing of info" in caplog.text


@pytest.mark.parametrize("continuous", [False, True])
def test_a_plain_reward_stays_beside_the_keys_and_a_missing_key_is_0(continuous):
    env = from_gymnasium(Choice(continuous=continuous, vector=False), ["late"])
    box, rng = build_environment(env).model, np.random.default_rng(0)
    steps = [box.step(box.reset(rng), action, rng) for action in range(2)]
    assert [(step.reward, *step.outcomes) for step in steps] == [(7, 0), (7, 1)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outcomes": ["gain"]}, "has 2 parts, and outcomes names 1"),
        ({"outcomes": ["gain", "risk", "lat"]}, "Did you mean 'late'"),
        ({"outcomes": ["gain", "risk", "note"]}, "no number for the outcome 'note'"),
        ({"attributes": ["row", "column"]}, "has 1 part"),
    ],
)
def test_names_that_do_not_fit_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        from_gymnasium(Choice(), **options)


def test_attributes_are_chosen_among_the_known_or_name_the_parts():
    def attributes(spec):
        return build_environment(spec).model.labels.attributes

    assert attributes("gym:FrozenLake-v1,desc=[SH,FG],attributes=[cell,row]") == {
        "cell": ("start", "hole", "floor", "goal"),
        "row": (0, 0, 1, 1),
    }
    assert attributes("gym:Blackjack-v1,attributes=[sum,card,soft]")["card"][:4] == (0, 0, 1, 1)


@pytest.mark.slow
def test_mo_gymnasium_gives_its_vector_as_outcomes():
    pytest.importorskip("mo_gymnasium")
    spec = "gym:mo_gymnasium:deep-sea-treasure-v0"
    result = prefrl.compose(second, env=f"{spec},outcomes=[treasure,time]", reward="weighted:[2,1]")
    assert result.outcomes == pytest.approx({"treasure": 0.7, "time": -1})  # one step down
    assert result.value == pytest.approx(0.4)
    assert build_environment(spec).model.labels.outcomes == ("reward_0", "reward_1")


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("exported", [False, True])
@pytest.mark.slow
def test_a_learned_reward_weighs_the_outcomes_that_the_environment_reports(continuous, exported):
    own = Choice(continuous=continuous)
    problem = from_gymnasium(own, ["gain", "risk", "late"])
    model = model_of(problem, on_outcomes(1, 4, -10), reward="weighted:[1,0,0]")
    env, paid = LearnedReward(to_gymnasium(problem) if exported else own, model), []
    for action in range(2):
        env.reset(seed=0)
        paid.append(env.step(action)[1])
    assert paid == [1, -10]


def test_a_learned_reward_pays_for_the_action_that_was_played():
    mdp = MDP.from_rows([(0, 1, 1, 1.0, 3.0), (1, 0, 0, 1.0, 0.0)], outcomes={"cost": [5, 2]})
    model = model_of(mdp, lambda features: np.arange(features.size, dtype=float))
    env = LearnedReward(to_gymnasium(mdp, horizon=1), model)
    env.reset(seed=0)
    _, reward, _, truncated, info = env.step(0)
    assert reward == model(0, 1, 1, outcomes=[5])
    assert (truncated, info["cost"], info["env_reward"]) == (True, 5, 3)


def test_a_learned_reward_follows_a_continuous_episode():
    model = model_of("gym:CartPole-v1", lambda features: np.arange(features.size) + 1.0)
    env = LearnedReward(gymnasium.make("CartPole-v1"), model)
    seen, over = env.reset(seed=0)[0], False
    while not over:
        after, reward, over, *_ = env.step(1)
        assert reward == model(seen, 1, after, terminated=over) != 1
        seen = after
    with pytest.raises(InputError, match=r"result\.reward_model"):
        LearnedReward(env, None)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")  # of infinite and unscaled bounds
@pytest.mark.parametrize("spec", ["gym:CartPole-v1", Slide(), Choice()])
def test_every_kind_of_problem_can_be_exported_and_checked(spec):
    check_env(to_gymnasium(spec))
    for check in prefrl.testing.checks(prefrl.create("environment", spec)):
        check()


def test_a_missing_horizon_mentions_a_discount_of_1_only_if_episodes_can_end():
    for arrival in 0, 1:
        mdp = MDP.from_rows([(0, 0, 0, 0.5, 1.0), (0, 0, arrival, 0.5, 1.0)])
        with pytest.raises(InputError, match="--horizon") as caught:
            prefrl.compose(second, env=mdp)
        assert ("--discount 1" in str(caught.value)) == bool(arrival)
