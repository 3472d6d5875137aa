import importlib.util
import subprocess
import sys

import numpy as np
import pytest

import prefrl
from prefrl import InputError
from prefrl.tabular import planning
from prefrl_envs import Bandit, DeepSea, IcuSepsis, Lottery, RandomMDP, RiverSwim


def test_the_lottery_pays_its_closed_form(optimum):
    assert optimum("lottery") == pytest.approx(0.1 * 10 + 0.9 * 0.9)
    assert optimum(Lottery(jackpot=4, consolation=0.5)) == pytest.approx(1 + 0.75 * 0.5)
    safe = np.array([[1, 1, 0, 0, 0]] * 2)
    assert planning.policy_value(Lottery().build(), safe) == pytest.approx(1)


def test_riverswim_matches_backward_induction_on_the_published_table(optimum):
    assert optimum("riverswim") == pytest.approx(3.3972639592, abs=1e-10)
    left = np.zeros((20, 6), dtype=int)
    assert planning.policy_value(RiverSwim().build(), left) == pytest.approx(20 * 0.005)


@pytest.mark.parametrize("size", [1, 4, 9])
def test_deepsea_has_one_prize_that_random_play_finds_once_in_two_to_the_size(optimum, size):
    assert optimum(DeepSea(size)) == pytest.approx(0.99)
    assert planning.uniform_value(DeepSea(size).build(), size) == pytest.approx(2**-size - 0.005)


def test_a_bandit_is_worth_its_best_arm(optimum):
    assert optimum("bandit:utilities=[0.2,0.7,-1]") == 0.7
    assert Bandit(arms=3).build().mean_rewards.ravel().tolist() == [0, 0.5, 1]
    with pytest.raises(InputError, match="either"):
        Bandit((0.0, 1.0), arms=3).build()


def test_a_random_problem_has_distinct_successors_that_cover_the_states_evenly():
    mdp = RandomMDP(states=20, actions=200, successors=5).build()
    arrivals = np.sort(mdp.next_states.reshape(-1, 5))
    assert (np.diff(arrivals) > 0).all()
    assert np.bincount(arrivals.ravel()) == pytest.approx(np.full(20, 1000), rel=0.15)
    assert mdp.expect(1.0) == pytest.approx(1)


def test_the_seed_of_a_random_problem_and_that_of_the_run_are_separate():
    """bsuite 36."""

    def run(problem, seed):
        return prefrl.compose(_explore, env=f"random:seed={problem}", seed=seed, episodes=20)

    base, other_run, other_problem = run(0, 0), run(0, 1), run(1, 0)
    assert base == run(0, 0)
    assert other_run.optimal_value == base.optimal_value != other_problem.optimal_value
    assert other_run.regret != base.regret
    assert DeepSea(seed=1).build().digest != DeepSea(seed=2).build().digest


def _explore(world):
    policy = np.zeros((world.horizon, world.states), dtype=int)
    world.recommend(policy)
    while world.running():
        world.play(policy)


def test_an_impossible_size_is_refused_before_it_is_allocated():
    with pytest.raises(InputError, match="limit"):
        RandomMDP(states=10_000_000, actions=10_000).build()


@pytest.mark.skipif(not importlib.util.find_spec("icu_sepsis"), reason="needs the extra")
@pytest.mark.slow
def test_icu_sepsis_matches_pymdptoolbox_and_the_paper(optimum, capfd):
    mdp = IcuSepsis().build()
    assert (mdp.states, mdp.actions, mdp.horizon, mdp.layers) == (716, 25, 50, 1)
    assert optimum(mdp) == pytest.approx(0.8691389033, abs=1e-10)
    assert optimum(mdp, 500) == pytest.approx(0.8751417, abs=1e-7)
    assert planning.uniform_value(mdp, 500) == pytest.approx(0.7800709, abs=1e-7)
    assert {mdp.labels.state(s) for s in np.unique(mdp.next_states[mdp.rewards > 0])} == {
        "survival"
    }
    assert "icu_sepsis" not in sys.modules
    assert capfd.readouterr() == ("", "")


def test_icu_sepsis_says_what_to_install(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install"):
        IcuSepsis().build()


def test_neither_the_plugin_nor_its_hook_imports_anything_heavy():
    code = (
        "import sys, prefrl_envs, prefrl_oracles, prefrl.sheets;"
        "assert prefrl_envs.prefrl_adapt_environment(object()) is None;"
        "assert not {'gymnasium', 'scipy', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
