import pickle
import re
import threading

import cloudpickle
import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv, TaxiEnv
from gymnasium.utils.env_checker import check_env

import prefrl
from prefrl import MDP, InputError, PluginError
from prefrl.problems.building import build_environment
from prefrl.runs.composition import assemble
from prefrl.runs.run import Run
from prefrl.tabular import planning
from prefrl_envs import to_gymnasium


def built(env):
    return prefrl.create("environment", env).build()


def dither(world):
    policy = np.zeros((world.horizon, world.states), dtype=int)
    world.recommend(policy)
    while world.running():
        policy[:] = world.rng.integers(world.actions, size=policy.shape)
        world.play(policy)


def trace(simulator, seed, episodes=20):
    rng, seen = np.random.default_rng(seed), []
    for _ in range(episodes):
        state, over = simulator.reset(rng), False
        while not over:
            state, reward, over = simulator.step(state, 1, rng)
            seen.append((state, reward))
    return seen


class Corridor(gymnasium.Env):
    """Cells -1, 0, 1. Action 6 moves right and 5 stays. Reaching 1 pays 1 and ends."""

    observation_space = spaces.Discrete(3, start=-1)
    action_space = spaces.Discrete(2, start=5)

    def __init__(self, table=True):
        if table:
            self.P = {s: {a: [(1.0, *self.move(s, a))] for a in (5, 6)} for s in (-1, 0)}

    def move(self, cell, action):
        cell += action - 5
        return cell, float(cell == 1), cell == 1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = -1
        return self.cell, {}

    def step(self, action):
        self.cell, reward, over = self.move(self.cell, action)
        return self.cell, reward, over, False, {}


@pytest.mark.parametrize(
    ("name", "horizon", "discount", "value"),  # from pymdptoolbox
    [
        ("FrozenLake-v1", 20, None, 0.199132700835),
        ("FrozenLake-v1", None, None, 0.744190287829),
        ("FrozenLake-v1", None, 0.95, 0.180471578397),
        ("CliffWalking-v1", 20, None, -13),
        ("Taxi-v4", 30, None, 7.93),
    ],
)
@pytest.mark.slow
def test_optimal_values_match_an_outside_solver(optimum, name, horizon, discount, value):
    assert optimum(f"gym:{name}", horizon, discount) == pytest.approx(value, abs=1e-10)


@pytest.mark.parametrize(
    "name",
    [
        "FrozenLake8x8-v1",
        "FrozenLake-v1,success_rate=1.0",
        "FrozenLake-v1,desc=[SFS,HFG],render_mode=human",
        "CliffWalkingSlippery-v1",
        "Taxi-v4,is_rainy=true",
    ],
)
@pytest.mark.slow
def test_a_true_table_raises_no_alarm(name, caplog):
    assert isinstance(built(f"gym:{name}"), MDP)
    assert not caplog.text


class HiddenBonus(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, 2 * reward, *rest


class LessSlippery(FrozenLakeEnv):
    def step(self, action):
        stated, self.P = self.P, self.real
        try:
            return super().step(action)
        finally:
            self.P = stated

    real = FrozenLakeEnv(success_rate=0.5).P


class SkewedStart(FrozenLakeEnv):
    def reset(self, **options):
        super().reset(**options)
        self.s = int(self.np_random.random() < 0.2)
        return self.s, {}


class Fickle(TaxiEnv):
    """Hides the attribute, so that only play can find it out."""

    def step(self, action):
        self.fickle_passenger = self.fickle_step = True
        return super().step(action)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: HiddenBonus(map_name="8x8"), "paid 2"),
        (LessSlippery, "step.* does not follow the probabilities"),
        (lambda: SkewedStart(desc=["SS", "HG"]), r"reset\(\) does not follow"),
        (SkewedStart, r"reset\(\) gave state"),
        (Fickle, "rules out"),
        (lambda: "gym:Taxi-v4,fickle_passenger=true,fickle_probability=1e-6", "fickle"),
        (lambda: wrappers.ClipReward(FrozenLakeEnv(), 0, 0.5), "ClipReward"),
    ],
)
def test_an_untrue_table_gives_a_black_box_and_a_warning(make, reason, caplog):
    assert not isinstance(built(make()), MDP)
    (record,) = caplog.records
    assert record.name == "prefrl"
    assert re.search(f"black box.*{reason}", record.getMessage())


def test_wrappers_that_only_watch_keep_the_table():
    env = gymnasium.Wrapper(wrappers.RecordEpisodeStatistics(gymnasium.make("FrozenLake-v1")))
    assert built(env).digest == built("gym:FrozenLake-v1").digest
    assert built(wrappers.TimeLimit(Corridor(), 7)).horizon == 7


def test_a_best_policy_walks_the_users_own_lake_and_is_named_by_its_map(acting):
    mdp, env = built("gym:CliffWalking-v1"), gymnasium.make("CliffWalking-v1")
    policy = acting(mdp, planning.optimal_q(mdp, 20).argmax(axis=2))
    state, total, over, step = env.reset(seed=0)[0], 0, False, 0
    while not over:
        state, reward, over, *_ = env.step(policy(state, step))
        total, step = total + reward, step + 1
    assert total == -13
    assert policy("start (3, 0)") == "up"
    assert mdp.labels.grid.arrows[policy(36)] == "↑"
    assert built("gym:FrozenLake-v1").labels.grid.rows == ("SFFF", "FHFH", "FFFH", "HFFG")
    name = built("gym:Taxi-v4").labels.state(TaxiEnv().encode(3, 1, 4, 2))
    assert name == "taxi (3, 1), passenger aboard, to yellow"


@pytest.mark.parametrize("table", [True, False])
def test_spaces_that_do_not_start_at_zero_keep_their_numbers(table):
    def always_right(world):
        world.recommend(np.ones((world.horizon, world.states), dtype=int))

    result = prefrl.compose(always_right, env=Corridor(table), horizon=2)
    assert result.value == 1
    assert result.optimal_value == (1 if table else None)
    assert result.policy(-1) == result.policy(0, 1) == result.policy.tolist()[0][0] == 6


def test_blackjack_is_a_black_box_whose_policy_takes_tuples(caplog):
    total = np.indices((32, 11, 2))[0].ravel()

    def dealer_rule(world):
        world.recommend(np.tile(total < 17, (world.horizon, 1)).astype(int))

    result = prefrl.compose(dealer_rule, env="gym:Blackjack-v1")
    assert (result.policy((16, 10, 0)), result.policy((17, 1, 1))) == (1, 0)
    assert result.policy("soft 17 against ace") == "stick"
    low, high = result.value_interval
    assert low < -0.076 < high  # the house's edge over a player who mimics the dealer
    assert not caplog.text


def test_a_multidiscrete_observation_is_numbered_as_the_policy_reads_it(acting):
    space = spaces.MultiDiscrete([3, 2], start=[-1, 4])
    env = wrappers.TransformObservation(Corridor(False), lambda s: np.array([s, 5]), space)
    simulator = built(env)
    state = simulator.reset(np.random.default_rng(0))
    policy = acting(simulator, (np.arange(6) == state).astype(int)[None])
    assert (policy(env.reset()[0]), policy([0, 5])) == (6, 5)
    assert simulator.labels.state(state) == "(-1, 5)"


def test_an_action_with_several_parts_counts_its_last_part_fastest():
    space = spaces.MultiDiscrete([2, 3])
    env = wrappers.TransformAction(Corridor(False), lambda a: 5 + (tuple(a) == (1, 0)), space)
    simulator, rng = built(env), np.random.default_rng(0)
    arrivals = [simulator.step(simulator.reset(rng), action, rng)[0] for action in range(6)]
    assert arrivals == [0, 0, 0, 1, 0, 0]
    assert simulator.labels.action(3) == "(1, 0)"
    policy = prefrl.compose("psrl", env=env, horizon=8, episodes=200).policy
    assert policy(env.reset(seed=0)[0]).tolist() == [1, 0]


def test_a_longer_horizon_is_not_cut_by_the_time_limit():
    env = wrappers.TransformReward(wrappers.TimeLimit(Corridor(), 3), lambda reward: 1.0)
    stay = prefrl.compose(lambda world: None, env=env, horizon=8)
    assert stay.value == 8
    assert prefrl.compose(lambda world: None, env=env).value == 3


def test_an_environment_that_truncates_by_itself_says_so(caplog):
    class Impatient(Corridor):
        def step(self, action):
            return *super().step(action)[:3], True, {}

    simulator, rng = built(Impatient(False)), np.random.default_rng(0)
    assert simulator.step(simulator.reset(rng), 1, rng) == (1, 0.0, False, True)
    assert "truncates episodes by itself" in caplog.text


def test_a_seed_gives_the_same_play_whatever_ran_before_and_wherever():
    class Tiring(gymnasium.RewardWrapper):
        steps = 0

        def reward(self, reward):
            self.steps += 1
            return reward / self.steps

    env = Tiring(gymnasium.make("Blackjack-v1"))
    simulator = built(env)
    first = trace(simulator, 0)
    assert trace(simulator, 1) != first
    assert trace(simulator, 0) == first
    assert trace(pickle.loads(cloudpickle.dumps(simulator)), 0) == first
    assert env.steps == 0  # the user's object was never stepped


def test_a_scale_that_moves_with_play_is_refused_until_it_is_frozen():
    env = wrappers.NormalizeReward(gymnasium.make("Blackjack-v1"))
    with pytest.raises(InputError, match="NormalizeReward changes its scale"):
        built(env)
    env.update_running_mean = False
    assert built(env).states == 32 * 11 * 2


def test_evaluating_a_curve_does_not_disturb_a_run_on_a_black_box():
    seen = []

    def watch(world):
        dither(world)
        seen.append(world.episode()[0].tolist())

    env = wrappers.StickyAction(gymnasium.make("FrozenLake-v1"), 0.3)
    composition = assemble(watch, env=env, horizon=4, episodes=4)
    assert Run(composition, 3, curve=True).execute() == Run(composition, 3).execute()
    assert seen[0] == seen[1]


def test_an_object_has_a_stable_spec_that_tells_behaviours_apart():
    def spec(factor):
        env = gymnasium.make("FrozenLake-v1", desc=["SG"])
        return build_environment(wrappers.TransformReward(env, lambda r: factor * r)).spec

    assert spec(2) == spec(2) != spec(3)
    assert "id=FrozenLake-v1" in spec(2)
    assert "wrappers=[TransformReward]" in spec(2)


def test_an_object_that_cannot_be_copied_still_runs(optimum, caplog):
    env = Corridor()
    env.lock = threading.Lock()
    assert optimum(env, 2) == 1
    assert "cannot be copied" in caplog.text


def test_an_objects_own_failure_is_reported_as_its_own():
    env = wrappers.TransformObservation(Corridor(), lambda s: 7, spaces.Discrete(3))
    with pytest.raises(PluginError, match=r"Corridor raised .* 7 is outside"):
        built(env)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("gym", "needs its id"),
        ("gym:frozenlake-v1", "Did you mean 'FrozenLake-v1'"),
        ("gym:Nothing-Like-It", "Unknown Gymnasium id"),
        ("gym:FrozenLake-v0", "FrozenLake-v1"),
        ("gym:Sepsis/ICU-Sepsis-v2", "icu-sepsis"),
        ("gym:FrozenLake-v1,slippery=false", "Did you mean 'is_slippery'"),
        ("gym:FrozenLake-v1,is_slippery=no", "true or false"),
        ("gym:FrozenLake-v1,map_name=5x5", "map_name='5x5'"),
        ("gym:CliffWalking-v1", "--horizon"),
    ],
)
def test_bad_input_names_its_cause(spec, message):
    with pytest.raises(InputError, match=message):
        assemble(dither, env=spec)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "spec", ["lottery", "riverswim", "deepsea", "bandit", "random", "gym:Blackjack-v1", Corridor()]
)
def test_an_exported_environment_passes_gymnasiums_checker(spec):
    check_env(to_gymnasium(spec))


@pytest.mark.parametrize("spec", ["lottery", "deepsea:size=4", "riverswim:states=3"])
@pytest.mark.slow
def test_an_exported_environment_pays_the_exact_value(acting, spec):
    mdp, env = built(spec), to_gymnasium(spec)
    table = planning.optimal_q(mdp, mdp.horizon).argmax(axis=2)
    policy, totals = acting(mdp, table), np.zeros(1000)
    env.reset(seed=0)
    for episode in range(len(totals)):
        (state, info), terminated, truncated = env.reset(), False, False
        while not (terminated or truncated):
            state, reward, terminated, truncated, info = env.step(policy(state, info["step"]))
            totals[episode] += reward
        assert info["step"] == mdp.horizon
    error = 4 * totals.std() / len(totals) ** 0.5
    assert totals.mean() == pytest.approx(planning.policy_value(mdp, table), abs=error + 1e-12)


def test_an_exported_environment_masks_actions_and_takes_a_horizon():
    env = to_gymnasium("lottery", horizon=1)
    assert env.reset(seed=0)[1]["action_mask"].tolist() == [1, 1]
    _, _, terminated, truncated, info = env.step(1)
    assert (terminated, truncated, info["action_mask"].tolist()) == (False, True, [1, 0])
    assert env.step(1)[1:3] == (1.0, True)
    with pytest.raises(gymnasium.error.InvalidAction):
        env.step(2)
    with pytest.raises(InputError, match="horizon"):
        to_gymnasium("lottery", horizon=0)
