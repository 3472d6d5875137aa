import importlib.util
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import prefrl
from prefrl import InputError, Network, Offer, Policy
from prefrl_search import SB3
from tests.search.test_ars import Aim, Centred, Doors

needs_library = pytest.mark.sb3
SMALL = {"width": 8, "rollout": 64, "learning_rate": 0.01, "gamma": 0.01}


class Signs(Doors):
    def reset(self, rng):
        return [rng.choice([-1.0, 1.0]), 7.0]

    def step(self, state, action, rng):
        return self.reset(rng), self.pay(state[0], action), False, False


def test_without_the_library_it_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "stable_baselines3", None)
    with pytest.raises(InputError, match=r"pip install '\.\[sb3\]'"):
        SB3()


@pytest.mark.slow
def test_listing_the_plugin_imports_no_torch():
    code = (
        "import sys, prefrl_search; prefrl_search.prefrl_learners(); exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@needs_library
@pytest.mark.slow
@pytest.mark.parametrize(("algorithm", "env"), [("ppo", Aim()), ("ppo", Doors()), ("sac", Aim())])
def test_the_exported_network_acts_as_the_library_does(algorithm, env, monkeypatch, tmp_path):
    from prefrl_search import sb3_training

    seen, export = [], sb3_training.actor
    monkeypatch.setattr(sb3_training, "actor", lambda *a: seen.append(a) or export(*a))
    prefrl.compose(SB3(algorithm, **SMALL), env=env, steps=128).policy.save(tmp_path / "p")
    policy, (model, scaled) = Policy.load(tmp_path / "p"), seen[-1]
    for x in np.random.default_rng(0).normal([100, 7], [0.02, 0.001], (20, 2)):
        action = model.predict(scaled.normalize_obs(x), deterministic=True)[0]
        assert policy(x) == pytest.approx(
            action if isinstance(env, Doors) else action + 4, abs=1e-4
        )


@needs_library
@pytest.mark.slow
def test_it_learns_repeats_and_leaves_global_generators_alone():
    importlib.import_module("torch._dynamo")  # Adam imports it, and the import itself draws
    before = random.getstate()
    first, again = (prefrl.compose(SB3(**SMALL), env=Signs(), steps=256) for _ in range(2))
    assert (first.value, first.steps) == (5, 256)
    assert first == again
    assert random.getstate() == before
    assert b"torch" not in pickle.dumps(first.policy)


@needs_library
@pytest.mark.slow
def test_as_a_planner_it_follows_the_given_reward_and_goes_on_from_its_own_policy():
    found = []

    def outer(world):
        def plan(steps, start):
            found.append(world.train(SB3(**SMALL), lambda t: -t.actions[:, 0], steps, start))

        plan(256, Network().affine([[0], [0]], 5))
        plan(0, found[0])
        world.recommend(found[1])

    outer.offers = {Offer.CONTINUOUS}
    result = prefrl.compose(outer, env=Centred(), queries=0)
    x = np.array([0.5, 7.0])
    assert found[0](x) == found[1](x) < 3.7
    assert any("began afresh" in note for note in result.notes)


@needs_library
@pytest.mark.slow
def test_sac_refuses_discrete_actions():
    with pytest.raises(InputError, match="Use ppo"):
        prefrl.compose(SB3("sac"), env=Doors())


class Far:
    """The action should be the sign of what is seen, less the `level`."""

    observation_space, action_space, horizon = Box(-np.inf, np.inf, (1,)), Discrete(2), 1

    def __init__(self, level):
        self.level = level

    def reset(self, rng):
        return [self.level + rng.choice([-1.0, 1.0])]

    def step(self, state, action, rng):
        return state, float(action == (state[0] > self.level)), True


@needs_library
@pytest.mark.slow
@pytest.mark.parametrize("level", [1e3, 1e6])
def test_the_level_of_the_observations_does_not_matter(level):
    assert prefrl.compose(SB3(**SMALL), env=Far(level), steps=640).value == 1
