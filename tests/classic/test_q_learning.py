import math
from types import SimpleNamespace

import numpy as np
import pytest

import prefrl
from prefrl import MDP, InputError
from prefrl.tabular.planning import optimal_q
from prefrl_classic import QLearning
from prefrl_classic.q_learning import _learn, _new_tables

LOOP = MDP.from_rows([(0, 0, 0, 1.0, 0.0)], horizon=2)


def learned(learner, world):
    rule = learner._rule(world)
    steps, places, pairs = _new_tables(world, rule, rule.cap)
    _learn(world, rule, steps, places, pairs, None)
    return SimpleNamespace(q=pairs.q.reshape(-1, *world.allowed.shape), v=places.v[:-1])


def paying(world, *episodes):
    script = iter(episodes)
    return world.with_rewards(lambda: np.array(next(script)), 0.0, 1.0)


def test_two_episodes_worked_by_hand(within):
    tables = within(
        lambda world: learned(QLearning(c=0.5), paying(world, [0.2, 0.4], [0.6, 0.0])),
        LOOP,
        episodes=2,
    )
    # The caps are 2 and 1, and the bonus is 1/4 and 1/2 of the way up to them.
    first = 1.2 + 0.8 / 4, 0.4 + 0.6 / 2
    second = 1.3 + 0.7 / 4 / math.sqrt(2), 0.0 + 1.0 / 2 / math.sqrt(2)
    np.testing.assert_allclose(tables.q.ravel(), np.array(first) / 4 + np.array(second) * 3 / 4)


def test_the_first_update_wipes_the_start_and_only_v_is_capped(within):
    learner = QLearning(theory=True, c=1.0, delta=0.1)
    tables = within(lambda world: learned(learner, paying(world, [0.2, 0.4])), LOOP, episodes=1)
    bonus = math.sqrt(2**3 * math.log(2 / 0.1))
    np.testing.assert_allclose(tables.q.ravel(), [0.2 + 2 + bonus, 0.4 + bonus])
    np.testing.assert_allclose(tables.v.ravel(), [2, 2])


def test_learning_during_the_next_episode_equals_learning_at_once(within):
    played, rewards = [], np.random.default_rng(0).random((6, 2))

    def body(world):
        def source():
            played.append(world.episode())
            return rewards[played[-1][0][:-1], played[-1][1]]

        return learned(QLearning(c=1.0), world.with_rewards(source, 0.0, 1.0))

    tables = within(body, "riverswim", horizon=4, episodes=200)
    cap = np.arange(4.0, -1, -1)
    q, n = np.tile(cap[:, None, None], (1, 6, 2)), np.zeros((4, 6, 2))
    for states, actions in played:
        for h, (s, a) in enumerate(zip(states, actions, strict=False)):
            assert q[h, s, a] == pytest.approx(q[h, s].max())
            n[h, s, a] += 1
            target = rewards[s, a] + min(cap[h + 1], q[h + 1, states[h + 1]].max())
            target += (cap[h] - target) / cap[h] / math.sqrt(n[h, s, a])
            q[h, s, a] += 5 / (4 + n[h, s, a]) * (target - q[h, s, a])
    np.testing.assert_allclose(tables.q, q[:4])


@pytest.mark.parametrize("episodes", [1, 30, 1000, 300_000])
def test_the_theory_bonus_keeps_q_above_the_optimum(within, episodes):
    mdp = prefrl.create("environment", "riverswim:states=3").build()
    for seed in range(5):
        tables = within(
            lambda world: learned(QLearning(theory=True), world),
            mdp,
            horizon=3,
            episodes=episodes,
            seed=seed,
        )
        assert (tables.q >= optimal_q(mdp, 3, 1.0)).all()


@pytest.mark.parametrize(
    ("learner", "share"),
    [
        ("q-learning:epsilon-greedy,epsilon=0.3", 0.15),
        ("q-learning:boltzmann,temperature=0.5", 1 / (1 + math.exp(2))),
    ],
)
def test_dithering_plays_the_worse_arm_as_often_as_its_formula_says(learner, share):
    result = prefrl.compose(learner, env="bandit:utilities=[0,4]", episodes=40_000)
    assert result.regret / 4 / 40_000 == pytest.approx(share, abs=0.007)
    assert result.optimal


def test_the_bonus_solves_a_deep_sea_that_dithering_cannot():
    settings = {"env": "deepsea:size=20", "episodes": 20_000}
    assert prefrl.compose("q-learning", **settings).optimal
    assert prefrl.compose("q-learning:epsilon-greedy", **settings).value <= 0


def test_a_truncated_episode_keeps_the_value_of_where_it_stopped(within):
    class Interrupted:
        states, actions, horizon, reward_range = 1, 1, 3, (0.0, 1.0)

        def reset(self, rng):
            return 0

        def step(self, state, action, rng):
            return 0, 0.25, False, True, []

    tables = within(lambda world: learned(QLearning(c=0.0), world), Interrupted(), episodes=1)
    np.testing.assert_allclose(tables.q.ravel(), [0.25 + 2, 2, 1])


@pytest.mark.parametrize("learner", ["q-learning", "rlsvi", "linear-rlsvi"])
def test_with_no_discount_it_finds_the_cheapest_way_out(learner):
    rows = [(0, 0, 0, 1.0, -1.0), (0, 1, 1, 1.0, -1.0), (1, 0, 0, 1.0, -1.0), (1, 1, 2, 1.0, -2.0)]
    result = prefrl.compose(learner, env=MDP.from_rows(rows), discount=1, horizon=8, episodes=200)
    assert result.value == pytest.approx(-3)


def test_theory_needs_the_bonus():
    with pytest.raises(InputError, match="boltzmann has none"):
        QLearning(exploration="boltzmann", theory=True)
