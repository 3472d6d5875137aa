import itertools

import numpy as np
import pytest

import prefrl
from prefrl import MDP, InputError, Trajectory
from prefrl.checks.fixtures import small_mdp
from prefrl.problems.building import build_environment, build_problem
from prefrl.problems.enumeration import enumerated_value
from prefrl.runs.evaluator import Evaluator
from prefrl.tabular import planning
from prefrl_rewards import Advantage, Weighted

CHOICE = MDP.from_rows(
    [(0, 0, 1, 1.0), (0, 1, 1, 1.0)], outcomes={"cost:-": [1, 2], "late": [0, -0.5]}
)


def posed(env, reward, horizon=None):
    return build_problem(build_environment(env), reward, horizon, None)[0]


@pytest.mark.parametrize(
    ("reward", "paid"),
    [
        ("weighted:weights=[1,1]", [1, 1.5]),
        ("weighted:weights=[late:-58,cost:-1]", [-1, 27]),
        ("weighted:[late:2]", [0, -1]),
        (Weighted({"cost": 3}), [3, 6]),
        (Weighted(np.array([0.5, 2])), [0.5, 0]),
    ],
)
def test_weights_go_by_name_or_by_position(reward, paid):
    problem = posed(CHOICE, reward)
    assert problem.mdp.rewards.tolist() == paid
    assert Evaluator.of(problem).optimal_value == max(paid)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ("[Cots:1]", "Did you mean 'cost'"),
        ("[rain:1]", "It has cost, late"),
        ("[1]", r"each of the 2 outcomes \(cost, late\)"),
        ("[cost:1,2]", "every weight a name"),
        ("[cost:1,cost:2]", "two weights"),
        ("[cost:-,late:-]", "not a finite number"),
        ("[nan,1]", "not a finite number"),
    ],
)
def test_bad_weights_are_explained(weights, message):
    with pytest.raises(InputError, match=message):
        posed(CHOICE, f"weighted:weights={weights}")


@pytest.mark.parametrize("barred", [False, True])
def test_the_summed_advantages_of_a_policy_are_its_return_less_the_optimum(barred):
    mdp, rng = small_mdp(barred=barred), np.random.default_rng(0)
    problem, best = posed(mdp, "advantage"), Evaluator.of(posed(mdp, None)).optimal_value
    evaluator = Evaluator.of(problem)
    for _ in range(3):
        policy = (rng.random((4, *mdp.allowed.shape)) * mdp.allowed).argmax(axis=2)
        loss = planning.policy_value(mdp, policy) - best
        assert evaluator.value(policy).value == pytest.approx(loss)
        assert enumerated_value(problem, policy) == pytest.approx(loss)
    assert evaluator.optimal_value == 0
    assert planning.policy_value(mdp, evaluator.best_policy) == pytest.approx(best)


def test_advantage_judges_the_gamble_and_not_its_luck():
    mdp = prefrl.create("environment", "lottery").build()
    reward, q = Advantage().bind(mdp, 2), planning.optimal_q(mdp, 2)[0, 0]
    for action, arrival in itertools.product(range(2), range(1, mdp.states)):
        episode = Trajectory(np.array([0, arrival, 0]), np.array([action, 0]), np.zeros(2))
        assert reward.score(episode) == pytest.approx(q[action] - q.max())
    assert q.max() - q.min() == pytest.approx(0.81)
