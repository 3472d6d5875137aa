"""Components from Python that share a name are told apart, and equal ones are not run again."""

import functools
import sys

import numpy as np
import pytest

from prefrl import Experiment, InputError, compose, sweep
from prefrl_bsad import BSAD


class Scaler:
    def __init__(self, settings):
        self.weight = settings["weight"]

    def scale(self, trajectory):
        return self.weight * trajectory.rewards.sum()


def in_a_list(weight):
    weights = [weight]
    return lambda trajectory: weights[0] * trajectory.rewards.sum()


def in_the_code(weight):
    return eval(f"lambda trajectory: {weight} * trajectory.rewards.sum()")


def in_a_global(weight):
    return eval("lambda trajectory: weight * trajectory.rewards.sum()", {"weight": weight})


def in_a_method(weight):
    return Scaler({"weight": weight}).scale


def in_a_partial(weight):
    return functools.partial(Scaler.scale, Scaler({"weight": weight}))


@pytest.mark.parametrize("make", [in_a_list, in_the_code, in_a_global, in_a_method, in_a_partial])
def test_a_reward_with_another_weight_is_a_new_mix(tmp_path, make):
    for weight in 2, 3, 2:
        study = sweep(
            Experiment(learners="bsad", rewards=make(weight), episodes=0), tmp_path / "s.db"
        )
    assert [result.optimal_value for result in study.results()] == pytest.approx([3.62, 5.43])


class Coin:
    states, actions, horizon = 2, 1, 1

    def __init__(self, settings):
        self.prize = settings["prize"]

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        return 1, self.prize * (rng.random() < 0.5), True


def test_a_simulator_with_another_prize_is_a_new_mix(tmp_path):
    for prize in 2.0, 10.0, 2.0:
        study = sweep(Experiment(learners="bsad", envs=Coin({"prize": prize})), tmp_path / "s.db")
    assert [result.value for result in study.results()] == pytest.approx([1, 5], rel=0.1)


def test_sampled_values_vary_over_seeds_by_their_standard_error():
    values = [compose("bsad", env=Coin({"prize": 2.0}), seed=seed).value for seed in range(20)]
    assert np.std(values, ddof=1) == pytest.approx(1 / np.sqrt(2000), rel=0.5)


def test_a_learner_that_exits_is_a_failed_run_and_the_rest_go_on(tmp_path):
    study = sweep(
        Experiment(learners=[lambda world: sys.exit(0), "bsad"]), tmp_path / "s.db", jobs=1
    )
    assert "raised SystemExit" in study.failures()[0].error
    assert len(list(study.results())) == 1


@pytest.mark.parametrize("parameters", [{"batch_size": 2.5}, {"batch_size": "16"}, {"delta": "1"}])
def test_a_parameter_of_the_wrong_type_is_named(parameters):
    with pytest.raises(InputError, match=f"^{next(iter(parameters))} must be a"):
        BSAD(**parameters)
