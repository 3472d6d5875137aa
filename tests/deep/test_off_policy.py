import subprocess
import sys
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete

import prefrl
from prefrl import Dataset, InputError, Network, Offer, Policy

pytestmark = pytest.mark.slow


def replay_of(rewards, offsets, terminated, horizon, discount=1.0):
    from prefrl_deep.replay import Replay

    count, replay = (
        len(rewards),
        Replay(SimpleNamespace(horizon=horizon, discount=discount), 0.5, 2),
    )
    states = np.arange(count, dtype=float)[:, None] ** 2
    steps = Dataset(
        np.array(offsets), states, np.zeros(count), -states, np.array(terminated), rewards
    )
    replay.add(steps, np.zeros((count, 1)))
    return replay


def test_two_step_returns_stop_at_endings_and_bootstrap_only_where_play_was_cut():
    """Three episodes: one reaches the horizon, one ends by itself, and one is cut off."""
    replay = replay_of(np.arange(1.0, 8), [0, 3, 5, 7], [False, True, False], horizon=3)
    rows = replay._rows(np.arange(7))
    assert rows.rewards.tolist() == [1 + 1, 2 + 1.5, 3, 4 + 2.5, 5, 6 + 3.5, 7]
    assert rows.discounts.tolist() == [0.25, 0, 0, 0, 0, 0.25, 0.5]
    assert rows.inputs[:, -1].tolist() == [3, 2, 1, 3, 2, 3, 2]


def test_with_a_discount_the_horizon_ends_nothing():
    replay = replay_of(np.ones(2), [0, 2], [False], horizon=2, discount=0.75)
    assert replay._rows(np.arange(2)).discounts.tolist() == [0.75**2, 0.75]


def test_a_full_replay_forgets_its_older_steps(monkeypatch):
    monkeypatch.setattr("prefrl_deep.replay.CAPACITY", 8)
    replay, one = replay_of(np.zeros(1), [0, 1], [True], horizon=1), np.zeros((1, 1))
    for reward in range(1, 50):
        replay.add(Dataset(np.arange(2), one, one[0], one, np.ones(1, bool), one[0] + reward), one)
    assert 4 <= replay.size <= 12
    assert replay._rows(np.arange(replay.size)).rewards.tolist() == [*range(50 - replay.size, 50)]


def test_the_exported_network_is_the_one_that_is_trained():
    from prefrl_deep.networks import exported, forward, initial

    rng = np.random.default_rng(0)
    layers, x = initial([3, 8, 8, 2], rng), rng.normal(size=(5, 3))
    np.testing.assert_allclose(exported(Network(), layers)(x), forward(layers, x), atol=1e-6)
    np.testing.assert_allclose(exported(Network(), layers)(x[0]), forward(layers, x)[0], atol=1e-6)


class Toy:
    """Observations lie near a million, and rewards are in thousands."""

    observation_space, action_space, horizon = Box(-np.inf, np.inf, (1,)), Discrete(3), 6

    def reset(self, rng):
        self.x = 0
        return [1e6]

    def step(self, state, action, rng):
        reward = self.pay(action, rng)
        return [1e6 + self.x], 1000.0 * reward, False


class Orchard(Toy):
    """Planting (0) adds a tree, and picking (1) pays for each. The best is 3 of one, then of the
    other. The observation does not tell the time."""

    def pay(self, action, rng):
        self.x = min(self.x + (action == 0), 5)
        return self.x * (action == 1)


class Trap(Toy):
    """Action 2 pays 10, but only the start allows it, and it leads to where nothing else pays.

    A planner that ignored the next state's mask would expect 10 a step there, and not the best
    that is to be had, which is 3 a step.
    """

    def action_mask(self):
        return [True, self.x == 0, self.x == 0]

    def pay(self, action, rng):
        assert self.action_mask()[action]
        self.x = max(self.x, action == 2)
        return (0, 3, 10)[action] if action else -2 * self.x


class Ice(Toy):
    """The short cut (0) pays 1, and one time in fifty it costs 100. The long way (1) pays 0.3."""

    def pay(self, action, rng):
        return (1 - 100 * (rng.random() < 0.02), 0.3, 0)[action]


def test_dqn_knows_when_the_horizon_is_near():
    policy = (result := prefrl.compose("dqn", env=Orchard(), steps=6000)).policy
    assert result.value == 9000
    assert (policy([1e6 + 1], 1), policy([1e6 + 1], 5)) == (0, 1)


def test_a_rare_disaster_counts_at_its_mean():
    assert prefrl.compose("dqn", env=Ice(), steps=8000).value == pytest.approx(1800)


def test_dqn_keeps_to_masks_and_its_saved_policy_takes_the_best_allowed_action(tmp_path):
    result = prefrl.compose("dqn", env=Trap(), steps=4000)
    assert result.value == 5 * 3000 + 10_000
    assert result == prefrl.compose("dqn", env=Trap(), steps=4000)
    result.policy.save(tmp_path / "policy")
    code = (
        "import sys, prefrl; policy = prefrl.Policy.load(sys.argv[1]);"
        "print(policy([1e6], 5), policy([1e6], 5, action_mask=[1, 1, 0]), 'jax' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path / "policy"], text=True)
    assert printed.split() == ["2", "1", "False"]


class Order(gymnasium.Env):
    """Each unit by which a part of the action misses what is wanted costs 1."""

    def __init__(self, moves, wanted):
        self.observation_space, self.action_space, self.wanted = Box(0, 1, (1,)), moves, wanted

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        assert action in self.action_space
        return np.zeros(1, np.float32), -float(np.abs(action - self.wanted).sum()), False, False, {}


@pytest.mark.parametrize(
    ("learner", "moves", "wanted", "slack"),
    [
        ("td3", Box(0, np.array([100, 90, 80]), dtype=np.int32), [20, 40, 60], 2),
        ("dqn", MultiDiscrete([4, 4, 4], start=[1, 0, 0]), [4, 0, 2], 0),
        ("dqn", MultiDiscrete([5] * 8), [0, 1, 2, 3, 4, 3, 2, 1], 0),
    ],
)
def test_whole_numbers_are_learned_part_by_part(learner, moves, wanted, slack, tmp_path):
    prefrl.compose(learner, env=Order(moves, wanted), horizon=4, steps=4000).policy.save(
        tmp_path / "p"
    )
    action = Policy.load(tmp_path / "p")([0.0])
    assert action in moves and np.abs(action - wanted).max() <= slack


def test_td3_refuses_choices():
    with pytest.raises(InputError, match="Use dqn"):
        prefrl.compose("td3", env=Orchard())


def test_stored_steps_take_each_new_reward():
    found = []

    def outer(world):
        dqn, stored, policy = prefrl.create("learner", "dqn"), [], None
        for wanted in 0, 2:

            def source(episode, wanted=wanted):
                return (episode.actions == wanted).astype(float)

            policy = world.train(dqn, source, 1500, policy, stored.append, stored)
            found.append(int(policy(np.array([1e6]))))
        world.recommend(policy)

    outer.offers = {Offer.CONTINUOUS}
    prefrl.compose(outer, env=Ice(), queries=0)
    assert found == [0, 2]


def test_listing_the_learners_imports_no_jax():
    code = "import sys, prefrl; prefrl.create('learner', 'pebble'); exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
