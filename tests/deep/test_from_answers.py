import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import prefrl
from prefrl import Answer, Labels, RewardModel, Session
from prefrl.planners import ReplayBuffer, choose_planners
from prefrl.runs.composition import assemble
from prefrl.runs.run import Run


class Shop:
    """Order 0 to 2 for a demand of 0 or 1. Random orders pile up stock without end."""

    observation_space, action_space, horizon = Box(0, np.inf, (1,)), Discrete(3), 12
    outcomes, labels = ("held:-", "lost:-"), Labels(states=("stock",))

    def reset(self, rng):
        return [0.0]

    def step(self, state, action, rng):
        left = state[0] + action - (rng.random() < 0.5)
        held, lost = max(left, 0), max(-left, 0)
        return [held], -held - 4.0 * lost, False, False, [held, lost]


class Judge:
    def compare(self, first, second, rng):
        return Answer.FIRST if first.mean > second.mean else Answer.SECOND


BEST = -6  # with one in stock each morning, which is left over half of the time
CAPS = {"queries": 12, "steps": 16_000}


@pytest.fixture(scope="module")
def taught():
    shown = []
    mix = assemble("active", "zero-one", Shop(), **CAPS)
    return Run(mix, on_progress=lambda run: shown.append(run.outputs.progress)).execute(), shown


@pytest.mark.slow
def test_a_noisy_problem_gets_a_network_that_finds_the_best_rule(taught):
    result, _ = taught
    assert result.planner.startswith("dqn")
    assert result.value == pytest.approx(BEST, abs=0.5)


@pytest.mark.slow
def test_the_first_questions_show_sensible_play(taught):
    """Random orders hold about 45 in an episode."""
    sides = [side for asked in taught[0].answers[:3] for side in (asked.first, asked.second)]
    assert np.mean([side[0].outcomes[:, 0].sum() for side in sides]) < 25


@pytest.mark.slow
def test_training_while_a_person_thinks_changes_no_result(taught, tmp_path):
    def earned(side):
        totals = side.totals()
        return -totals["held"] - 4 * totals["lost"]

    def study(name):
        with Session.start(tmp_path / name, "active", Shop(), queries=4, steps=8000) as session:
            while question := session.ask():
                lead = earned(question.first) - earned(question.second)
                session.tell(question, Answer.FIRST if lead > 0 else Answer.SECOND)
            return session.result()

    alone = prefrl.compose("active", Judge(), Shop(), queries=4, steps=8000)
    assert study("study.db").policy == alone.policy


@pytest.mark.slow
def test_the_last_training_has_one_total_and_can_be_stopped():
    bars = []

    def watch(run):
        if run.world.queries == 2 and (bar := run.outputs.progress):
            bars.append(bar)
            if bar[1] > 500:
                run.pause()

    result = Run(assemble("active", "zero-one", Shop(), queries=2, steps=60_000), on_progress=watch)
    result = result.execute()
    assert len({total for _, _, total in bars}) == 1 and bars[0][2] > 30_000
    assert result.stop == "paused" and result.steps < 20_000


@pytest.mark.slow
def test_pebble_learns_a_reward_that_saves_and_a_policy_for_it(tmp_path):
    result = prefrl.compose("pebble:sessions=4", env=Shop(), queries=60, steps=8000)
    assert (result.queries, result.value) == (60, pytest.approx(BEST, abs=1))
    result.reward_model.save(tmp_path / "reward")
    model = RewardModel.load(tmp_path / "reward")
    assert model([0], 1, [0], outcomes=[0, 0]) > model([0], 0, [0], outcomes=[0, 1])


class Lane(gymnasium.Env):
    observation_space, action_space = Discrete(1), Discrete(2)

    def __init__(self, config):
        self.limit = config["limit"]

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 1.0, False, False, {"parts": {"pace": self.limit}}


def test_settings_may_be_a_dict_and_outcomes_nested(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Lane-v0", Lane, max_episode_steps=2)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    env = "gym:Lane-v0,config={limit: 3},outcomes=[parts.pace]"
    assert prefrl.compose(lambda world: None, env=env).outcomes == {"parts.pace": 6}


def test_actions_can_be_named():
    def names(spec):
        return prefrl.create("environment", spec).build().labels.actions

    assert names("gym:CartPole-v1,action_names=[west,east]") == ("west", "east")
    assert names("gym:Blackjack-v1,action_names=[stay,draw]") == ("stay", "draw")
    with pytest.raises(prefrl.InputError, match="must list 1 different"):
        names("gym:Pendulum-v1,action_names=[a,b]")


class Drift:
    observation_space, action_space = Box(-9, 9, (7,)), Box(-1, 1, (1,))

    def reset(self, rng):
        return np.zeros(7)

    def step(self, state, action, rng):
        return state, 0.0, False


@pytest.mark.parametrize(
    ("horizon", "cap", "planned"),
    [
        (10, None, [("td3", 60_000)]),
        (1000, None, [("td3", 200_000), ("ars", 1_000_000)]),
        (1000, 50_011, [("td3", 50_000)]),
        (1000, 500_011, [("td3", 200_000), ("ars", 300_000)]),
    ],
)
def test_long_episodes_get_a_second_planner_if_the_cap_leaves_room(horizon, cap, planned):
    found = []

    def learner(world):
        buffer = ReplayBuffer(world)
        buffer.keep(world.play(buffer.idle, steps=10))
        found.extend(choose_planners(buffer, None)[1])
        world.recommend(buffer.idle)

    learner.offers, learner.default_budget = {prefrl.Offer.CONTINUOUS}, prefrl.Budget()
    env = Drift()
    env.reward_range = None  # so that nothing is evaluated
    Run(assemble(learner, Judge(), env, horizon=horizon, steps=cap)).execute()
    assert [(trainer.spec[:3], trainer.left) for trainer in found] == planned
