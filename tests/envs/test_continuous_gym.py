import copy
import pickle
import sys

import cloudpickle
import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers

import prefrl
from prefrl import InputError, Network, Offer
from prefrl.problems.building import build_environment
from prefrl.toolkit import flatten


def built(env):
    return prefrl.create("environment", env).build()


def acting(network):
    def learner(world):
        world.recommend(network)

    learner.offers = frozenset({Offer.CONTINUOUS})
    return learner


def episode(simulator, seed, action, steps=20):
    rng = np.random.default_rng(seed)
    states = [simulator.reset(rng)]
    for _ in range(steps):
        states.append(simulator.step(states[-1], action, rng)[0])
    return np.array(states).tolist()


class Echo(gymnasium.Env):
    """One step, which pays the sum of the action's numbers."""

    def __init__(self, seen, moves):
        self.observation_space, self.action_space = seen, moves
        seen.seed(0)
        self.observation = seen.sample()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observation, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.observation, float(flatten(action).sum()), True, False, {}


LINE, SWITCH = spaces.Box(-1, 1, (2,)), spaces.Discrete(2)


@pytest.mark.slow
def test_pendulum_steps_as_it_does_in_gymnasium_and_has_names():
    simulator, env = built("gym:Pendulum-v1"), gymnasium.make("Pendulum-v1")
    states = [env.reset(seed=int(np.random.default_rng(3).integers(2**31 - 1)))[0]]
    states += [env.step(np.float32([0.3]))[0] for _ in range(20)]
    assert episode(simulator, 3, np.array([0.3])) == np.array(states).tolist()
    assert (simulator.horizon, simulator.fps) == (200, 30)
    assert simulator.labels.states == ("cos angle", "sin angle", "angular speed")
    assert built("gym:CartPole-v1").labels.actions == ("push left", "push right")
    assert built(wrappers.TimeAwareObservation(gymnasium.make("CartPole-v1"))).labels.states == ()


@pytest.mark.parametrize("remembers", [False, True])
def test_an_episode_depends_only_on_its_generator_and_actions(remembers, caplog):
    class Tiring(gymnasium.Wrapper):
        def reset(self, **options):
            self.unwrapped.g += remembers
            return super().reset(**options)

    simulator, push = built(Tiring(gymnasium.make("Pendulum-v1"))), np.ones(1)
    first = episode(simulator, 0, push)
    assert episode(simulator, 1, push) != first
    for same in simulator, copy.deepcopy(simulator), pickle.loads(cloudpickle.dumps(simulator)):
        assert episode(same, 0, push) == first
    assert ("remembers earlier episodes" in caplog.text) == remembers


@pytest.mark.parametrize(
    ("moves", "network", "paid"),
    [
        (spaces.Discrete(3, start=4), [0, 0, 1], 6),
        (spaces.MultiDiscrete([2, 3], start=[1, 0]), [0, 0, 0, 0, 0, 1], 4),
        (spaces.Box(-1, 1, (2, 2)), [0.5, 0.25, 7, 0], 1.75),
    ],
)
def test_the_policy_acts_in_the_users_own_object(moves, network, paid):
    env = Echo(spaces.Dict(speed=LINE, gear=spaces.Discrete(3, start=1)), moves)
    constant = Network().affine(np.zeros((3, len(network))), np.array(network, dtype=float))
    chooses = not isinstance(moves, spaces.Box)
    result = prefrl.compose(acting(constant.pick() if chooses else constant), env=env, horizon=1)
    assert result.value == env.step(result.policy(env.reset()[0]))[1] == paid
    assert result.policy.labels.states == ("gear", "speed[0]", "speed[1]")


def test_a_finite_dict_is_a_table_of_four_states(acting):
    env = Echo(spaces.Dict([("lamp", SWITCH), ("door", SWITCH)]), SWITCH)
    env.observation = {"lamp": 0, "door": 1}
    simulator = built(env)
    state = simulator.reset(np.random.default_rng(0))
    assert (simulator.states, simulator.labels.state(state)) == (4, "door 1, lamp 0")
    assert simulator.labels.attributes == {"door": (0, 0, 1, 1), "lamp": (0, 1, 0, 1)}
    policy = acting(simulator, (np.arange(4) == state).astype(int)[None])
    assert (policy(env.observation), policy({"door": 0, "lamp": 1})) == (1, 0)


@pytest.mark.parametrize(
    ("seen", "moves", "message"),
    [
        (spaces.Box(0, 255, (84, 84, 3), np.uint8), SWITCH, r"an image of shape \(84, 84, 3\)"),
        (spaces.Box(0, 255, (16, 16), np.uint8), SWITCH, "an image"),
        (spaces.Dict(view=spaces.Box(0, 1, (3, 8, 8))), SWITCH, "'view', which is an image"),
        (spaces.Tuple([LINE, spaces.Text(3)]), SWITCH, "a Text space"),
        (spaces.Box(0, 1, (5000,)), SWITCH, "5,000 numbers"),
        (LINE, spaces.Tuple([LINE, SWITCH]), "mix choices and amounts"),
        (LINE, spaces.Box(-np.inf, np.inf, (1,)), "finite bounds"),
    ],
)
def test_spaces_that_cannot_work_are_refused_with_the_reason(seen, moves, message):
    with pytest.raises(InputError, match=message):
        build_environment(Echo(seen, moves))


def test_a_scale_that_moves_with_play_is_refused_until_it_is_frozen():
    env = wrappers.NormalizeObservation(gymnasium.make("CartPole-v1"))
    with pytest.raises(InputError, match="update_running_mean = False"):
        built(env)
    env.update_running_mean = False
    assert built(env).horizon == 500


def test_truncation_is_not_termination():
    class Impatient(Echo):
        def step(self, action):
            return self.observation, 1.0, False, True, {}

    box, rng = build_environment(Impatient(LINE, SWITCH)).model, np.random.default_rng(0)
    step = box.step(box.reset(rng), 0, rng)
    assert (step.terminated, step.truncated) == (False, True)


def test_pictures_are_drawn_only_when_asked_for(monkeypatch):
    silent, simulator = built(Echo(LINE, SWITCH)), built("gym:CartPole-v1")
    episode(silent, 0, 0, 1)
    assert silent.render() is None
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "pygame", None)
        episode(simulator, 0, 0, 1)
        with pytest.raises(InputError, match=r"pip install '.\[video\]'"):
            simulator.render()
    pytest.importorskip("pygame")
    before = simulator.render()
    episode(simulator, 0, 0, 8)
    assert before.shape == (400, 600, 3)
    assert (simulator.render() != before).any()


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("LunarLander-v3", "Box2D", "box2d"), ("Hopper-v5", "mujoco", "mujoco")],
)
def test_a_missing_engine_gives_the_command_that_installs_it(monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    for loaded in [m for m in sys.modules if m.startswith(f"gymnasium.envs.{extra}")]:
        monkeypatch.delitem(sys.modules, loaded)
    with pytest.raises(InputError, match=rf"pip install '.\[{extra}\]'"):
        built(f"gym:{name}")


def test_a_dict_of_amounts_is_flattened_and_given_back():
    env = Echo(LINE, spaces.Dict(steer=spaces.Box(-1, 1, ()), arms=spaces.Box(0, 1, (2,))))
    constant = Network().affine(np.zeros((2, 3)), [0.5, 0.25, -1])
    result = prefrl.compose(acting(constant), env=env, horizon=1)
    action = result.policy(env.observation)
    assert (action["arms"].tolist(), action["steer"], result.value) == ([0.5, 0.25], -1, -0.25)


def test_a_fault_is_put_down_to_the_environment_by_its_own_name():
    env = gymnasium.make("Pendulum-v1", disable_env_checker=True)
    env = wrappers.TransformReward(env, lambda reward: reward * np.nan)
    with pytest.raises(prefrl.PluginError, match="The environment 'Pendulum-v1' broke"):
        prefrl.compose("ars", env=env, steps=10)
