"""What a Gymnasium environment allows, takes and draws is obeyed."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import prefrl
from prefrl import Answer, InputError, Interview, Network, Offer
from prefrl_envs import LearnedReward


class Trader(gymnasium.Env):
    """Holds a coin or none. Buying (0) costs 1, and selling (1) pays 5. Four steps earn 8."""

    action_space = spaces.Discrete(2)

    def __init__(self, where, floats=False, table=False):
        self.where, self.floats = where, floats
        held = spaces.Box(0, 1, (1,)) if floats else spaces.Discrete(2)
        both = spaces.Dict(held=held, action_mask=spaces.MultiBinary(2))
        self.observation_space = both if where == "observation" else held
        if where == "method":
            self.action_masks = self.mask
        if table:
            self.P = {s: {0: [(1, 1, -1, False)], 1: [(1, 0, 5, False)]} for s in range(2)}

    def mask(self):
        return np.array([not self.held, self.held], np.int8)

    def seen(self):
        held = np.float32([self.held]) if self.floats else self.held
        if self.where == "observation":
            return {"held": held, "action_mask": self.mask()}, {}
        return held, {"action_mask": self.mask()} if self.where == "info" else {}

    def reset(self, seed=None, options=None):
        self.held = 0
        return self.seen()

    def step(self, action):
        assert self.mask()[action], "a forbidden action"
        self.held = 1 - action
        observation, info = self.seen()
        return observation, 5.0 if action else -1.0, False, False, info


def earned(policy, env, masked):
    (observation, _), total = env.reset(), 0
    for step in range(4):
        given = {"action_mask": env.mask()} if masked else {}
        observation, reward, *_ = env.step(policy(observation, step, **given))
        total += reward
    return total


@pytest.mark.parametrize("where", ["info", "method", "observation"])
def test_a_tabular_policy_keeps_to_the_mask(where):
    result = prefrl.compose("q-learning", env=Trader(where), horizon=4, episodes=50)
    assert result.value == earned(result.policy, Trader(where), False) == 8
    assert not result.warnings


def test_a_table_keeps_to_the_mask():
    result = prefrl.compose("q-learning", env=Trader("info", table=True), horizon=4, episodes=50)
    assert result.value == result.optimal_value == 8


def constant(action):
    def learn(world):
        network = Network().affine(
            np.zeros((world.observation_space.shape[0], len(action))), action
        )
        network = network.pick() if hasattr(world.action_space, "n") else network
        world.recommend(network)
        learn.played = world.play(network)
        while world.running():
            world.ask([learn.played], [world.play(network)])

    learn.offers = {Offer.CONTINUOUS}
    return learn


@pytest.mark.parametrize("where", ["info", "method", "observation"])
def test_a_continuous_policy_keeps_to_the_mask(where):
    sells = constant([0, 1])
    result = prefrl.compose(sells, env=Trader(where, floats=True), horizon=4, queries=1)
    assert sells.played.actions.tolist() == [0, 1, 0, 1]
    assert result.value == earned(result.policy, Trader(where, True), where != "observation") == 8


def test_the_parts_of_an_action_have_masks_of_their_own():
    joint = prefrl.toolkit.joint_mask(([1, 0], [0, 1, 1]), (2, 3))
    assert joint.tolist() == [False, True, True, False, False, False]


class Still(gymnasium.Env):
    def __init__(self, moves, seen=None):
        self.action_space, self.observation_space = moves, seen or spaces.Box(-1, 1, (1,))

    def reset(self, seed=None, options=None):
        self.observation_space.seed(0)
        self.seen = self.observation_space.sample()
        return self.seen, {}

    def step(self, action):
        return self.seen, float(np.sum(action)), False, False, {}


@pytest.mark.parametrize(
    ("moves", "scores"),
    [
        (spaces.Box(-0.1, 0.1, (2,), np.float64), [1, 1]),
        (spaces.Box(0, 1, (2,), np.int32), [0, 0, 0, 1]),
        (spaces.MultiDiscrete([2, 2], np.int32), [0, 0, 0, 1]),
        (spaces.MultiBinary(2), [0, 0, 0, 1]),
    ],
)
def test_an_action_has_its_space_s_type(moves, scores, tmp_path):
    prefrl.compose(constant(scores), env=Still(moves), horizon=2, queries=1).policy.save(
        tmp_path / "p"
    )
    action = prefrl.Policy.load(tmp_path / "p")([0.0])
    assert action in moves and action.dtype == moves.dtype


@pytest.mark.slow
def test_a_learned_reward_takes_bits_as_floats():
    env = Still(spaces.MultiBinary(2), spaces.Discrete(1))
    model = prefrl.compose("active", env=env, horizon=1, queries=3).reward_model
    wrapped = LearnedReward(env, model)
    wrapped.reset()
    assert wrapped.step(np.float32([1, 0]))[1] == wrapped.step(np.int8([1, 0]))[1]


def test_a_moving_scale_is_refused_on_a_table():
    env = gymnasium.wrappers.NormalizeReward(gymnasium.make("FrozenLake-v1"))
    with pytest.raises(InputError, match="changes its scale"):
        prefrl.compose("q-learning", env=env, episodes=5)


class Blind(Still):
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, render_mode=None):
        super().__init__(spaces.Box(-1, 1, (1,)))
        self.render_mode = render_mode


class Painter(Blind):
    def __init__(self, render_mode=None):
        super().__init__(render_mode)
        if render_mode == "rgb_array":
            self.canvas = np.full((8, 8, 3), 77, np.uint8)

    def render(self):
        return self.canvas


@pytest.mark.parametrize(("kind", "frames"), [(Painter, 4), (Blind, 0)])
def test_a_clip_is_drawn_if_it_can_be_and_plotted_if_not(kind, frames, tmp_path, monkeypatch):
    from prefrl_human.clips import reel

    spec = gymnasium.envs.registration.EnvSpec("Shown-v0", kind)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    with Interview.start(tmp_path / "s.db", constant([1]), "gym:Shown-v0", horizon=3) as interview:
        question = interview.ask()
        shown = reel([question.first, question.second], 1)
        interview.tell(question, Answer.TIE)
    assert sum(len(film.frames) for film in shown.films[0]) == frames
    assert all(shown.curves)


def test_a_minari_episode_without_its_last_observation_is_refused(tmp_path, monkeypatch):
    import minari

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    steps = {"rewards": [1.0, 2.0], "terminations": [False, True], "truncations": [False, False]}
    episodes = [
        minari.data_collector.EpisodeBuffer(
            id=at, observations=np.arange(3 - at), actions=np.array([0, 1]), **steps
        )
        for at in range(2)
    ]
    finite = {"observation_space": spaces.Discrete(3), "action_space": spaces.Discrete(2)}
    with pytest.warns(UserWarning):
        minari.create_dataset_from_buffers("short-v0", episodes, **finite)
    with pytest.raises(InputError, match=r"Episode 1 has 2 rewards, 2 actions and 2 observations"):
        prefrl.analyze("minari:short-v0")

    (tmp_path / "short-v0/data/metadata.json").write_text('{"env_spec": "{}"}')
    with pytest.raises(InputError, match="would run the code"):
        prefrl.analyze("minari:short-v0")
