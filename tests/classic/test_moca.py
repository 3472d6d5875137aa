import math

import numpy as np
import pytest

import prefrl
from prefrl import MDP, InputError, Status, Stop
from prefrl.toolkit import aim_navigator, navigate, new_counts, new_navigator, record_episode
from prefrl_classic.moca import Returns, Rule, _add_sample, _judge


def test_a_round_worked_by_hand():
    returns = Returns(*np.zeros((3, 1, 3)), np.ones((1, 3), dtype=bool), np.zeros(1))
    for action, tails in enumerate([[(0, 0)] * 2, [(0.5, 0.2), (0.6, 0.8)], [(0.5, 0.4)] * 2]):
        for tail in tails:
            _add_sample(returns, 0, action, np.array(tail, dtype=float), 0.5)
    np.testing.assert_allclose(returns.means, [[0, 0.8, 0.7]])

    leaders = np.zeros(1, dtype=np.int64)
    doubt = _judge(Rule(0, 0.05, 0.0, 0.0, 2.0, 0.1), returns, leaders, 1.0)
    steady = 0.05 * 3 * 2 / 2  # the radius without variance; the leader's variance is 0.04
    assert doubt == pytest.approx((0.7 + steady) - (0.8 - steady - 0.05 * math.sqrt(2 * 0.04 / 2)))
    assert leaders[0] == 1
    assert returns.live.tolist() == [[False, True, True]]


def test_it_ends_despite_ties_and_an_unreachable_state(awkward):
    result = prefrl.compose("moca", env=awkward)
    assert (result.stop, result.value) == (Stop.IDENTIFIED, -3.5)
    assert result.status[1, 1] == Status.EQUIVALENT
    assert Status.OPEN not in result.status
    assert (result.status[:, 2] == Status.NO_CHOICE).all()


def test_it_does_not_wait_for_a_state_too_rare_to_matter():
    rows = [(0, 0, 1, 1 - 1e-9, 0.0), (0, 0, 2, 1e-9, 0.0)]
    rows += [(s, a, 3, 1.0, float(a)) for s in (1, 2) for a in (0, 1)]
    result = prefrl.compose("moca", env=MDP.from_rows(rows), episodes=10_000)
    assert result.stop == Stop.IDENTIFIED
    assert result.status[1, 1:3].tolist() == [Status.SETTLED, Status.RARE]


@pytest.mark.parametrize(
    ("env", "span"), [("lottery", 10), ("random:states=4,actions=3", 1), ("riverswim:states=3", 1)]
)
def test_it_is_epsilon_optimal_in_most_seeds(env, span):
    learner = "moca:epsilon=0.05,delta=0.1"
    runs = [prefrl.compose(learner, env=env, horizon=3, seed=seed) for seed in range(20)]
    assert {run.stop for run in runs} == {Stop.IDENTIFIED}
    assert sum(run.value < run.optimal_value - 0.05 * span for run in runs) <= 2


def test_it_refuses_a_continuing_problem():
    with pytest.raises(InputError, match="only in episodes"):
        prefrl.compose("moca", env="riverswim", discount=0.9)


def test_the_navigator_learns_the_best_chance_of_reaching_a_far_state(within):
    def body(world):
        navigator, goal, hits = new_navigator(world, new_counts(world)), np.eye(6)[3], []
        assert aim_navigator(world, navigator, 3, goal) == 1
        while world.running():
            hits.append(navigate(world, navigator, 3) == 3)
            record_episode(navigator.counts, *world.episode(), world.terminated)
        return np.mean(hits), aim_navigator(world, navigator, 3, goal)

    share, estimate = within(body, "riverswim", episodes=4000)
    best = 0.6 * 0.35 * 0.35
    assert share == pytest.approx(best, abs=0.015)
    assert best - 0.01 < estimate < best + 0.03
