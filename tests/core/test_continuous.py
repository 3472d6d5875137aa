from concurrent.futures import ThreadPoolExecutor

import attrs
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiBinary

import prefrl
from prefrl import Answer, InputError, Interview, Need, Network, Offer, PluginError, Policy, testing
from prefrl.runs.composition import assemble
from prefrl.storage.reading import stored_answers
from prefrl.storage.store import Store
from prefrl.sweeps.dispatch import Workers
from prefrl.sweeps.execution import results
from prefrl.toolkit import ContinuousFeatures


class Line:
    """x moves by the action, and each step pays the new x. Its outcome is the effort."""

    observation_space, action_space = Box(-9, 9, (1,)), Box(-1, 1, (1,))
    horizon, outcomes = 4, ("effort:-",)

    def reset(self, rng):
        self.x = rng.integers(2)
        return [self.x]

    def step(self, state, action, rng):
        self.x = state[0] + action[0]
        return [self.x], self.x, False, False, {"effort": abs(action[0])}

    def render(self):
        return np.full((2, 2, 3), 100 + self.x)


def pushing(force):
    return Network().affine([[0.0]], force)


def learner(function, *needs):
    function.offers, function.needs = {Offer.CONTINUOUS}, set(needs)
    return function


@attrs.frozen
class Tournament:
    offers = frozenset({Offer.CONTINUOUS, Offer.EARLIER_ANSWERS})

    def learn(self, world):
        best = 0.0 if world.start is None else float(world.start(np.zeros(1))[0])
        world.recommend(pushing(best))
        while world.running():
            other, seed = world.rng.uniform(-1, 1), world.episodes
            sides = [[world.clip(world.play(pushing(f), seed), 1, 3)] for f in (best, other)]
            best = other if world.ask(*sides) == Answer.SECOND else best
            world.recommend(pushing(best))


def test_value_and_outcomes_are_those_worked_by_hand_and_actions_are_clipped():
    result = prefrl.compose(learner(lambda world: world.recommend(pushing(5.0))), env=Line())
    low, high = result.value_interval
    assert low < 4 * 0.5 + (1 + 2 + 3 + 4) < high
    assert result.outcomes == {"effort": 4.0}
    assert result.policy([3.0]) == [1.0]
    assert result.to_dict()["policy"] is None


def test_comparisons_find_the_best_push_and_the_policy_outlives_its_run(tmp_path):
    result = prefrl.compose(Tournament(), env=Line(), queries=60, out=tmp_path / "s.db")
    assert result.policy([0.0]) > 0.9
    assert result.rater_error_rate == 0
    assert all(not t.rewards.any() for told in result.answers for t in told.first)
    result.policy.save(tmp_path / "policy")
    (stored,) = prefrl.Study(tmp_path / "s.db").results()
    assert Policy.load(tmp_path / "policy") == stored.policy == result.policy
    assert stored == result
    assert len(stored.answers) == 60


@pytest.mark.parametrize("cap", [0, 1, 7, 8])
def test_the_cap_on_steps_is_hard(cap):
    result = prefrl.compose(Tournament(), env=Line(), steps=cap) if cap != 1 else None
    table = prefrl.compose("q-learning", env="riverswim", horizon=3, steps=cap)
    assert (table.stop, table.steps) == ("steps", cap // 3 * 3)
    assert result is None or (result.stop, result.steps) == ("steps", cap)


def test_a_planner_gets_the_learned_reward_and_its_own_allowance():
    seen = []

    def planner(world):
        while world.running():
            world.play(pushing(1.0))
            seen.append((world.steps, world.rewards().tolist(), world.reward()))
        world.recommend(pushing(-1.0))

    def outer(world):
        inner = prefrl.create("learner", planner)
        world.recommend(world.train(inner, lambda t: -t.outcomes[:, 0], steps=6))

    result = prefrl.compose(learner(outer), env=Line(), queries=0)
    assert seen == [(4, [-1] * 4, -1), (6, [-1] * 2, -1)]
    assert (result.steps, result.policy([0.0])) == (6, [-1.0])


def test_a_planner_keeps_its_state_and_its_stored_steps_take_the_new_reward():
    seen = []

    class Counting:
        calls = 0

        def planner(self):
            return Counting()

        def learn(self, world):
            self.calls += 1
            seen.append((self.calls, world.replay().rewards.tolist()))
            world.recommend(pushing(0.0))

    def outer(world):
        inner, stored, policy = Counting(), [world.play(pushing(0.5))], None
        for weight in 2, -4:
            policy = world.train(
                inner, lambda t, w=weight: w * t.outcomes[:, 0], 4, policy, replay=stored
            )
        world.recommend(world.train(inner, lambda t: t.outcomes[:, 0], 4, replay=stored))

    prefrl.compose(learner(outer), env=Line())
    assert seen == [(1, [1] * 4), (2, [-2] * 4), (1, [0.5] * 4)]


def test_a_preference_learner_cannot_read_rewards():
    def peeking(world):
        world.play(pushing(1.0))
        world.rewards()

    with pytest.raises(PluginError, match=r"Need\.NUMBERS"):
        prefrl.compose(learner(peeking), env=Line())
    assert prefrl.compose(learner(peeking, Need.NUMBERS), env=Line()).steps == 4


def test_a_tabular_learner_is_refused_at_once():
    with pytest.raises(InputError, match="does not work on continuous problems"):
        prefrl.compose("bsad", env=Line())


def test_a_nan_observation_stops_the_run_with_its_cause():
    class Broken(Line):
        def step(self, state, action, rng):
            return [np.nan], 0.0, False, False, [0.0]

    with pytest.raises(PluginError, match=r"environment 'Broken'.*nan"):
        prefrl.compose(Tournament(), env=Broken())


def test_a_study_resumes_without_a_replay_and_films_its_clips(tmp_path):
    def start():
        return Interview.start(tmp_path / "s.db", Tournament(), Line(), queries=6)

    interview = start()
    for _ in range(4):
        interview.tell(interview.ask(), Answer.SECOND)
    question, policy = interview.ask(), interview.result().policy

    later = start()
    assert later.ask() == question
    route = question.first.routes[0]
    shades = [frame[0, 0, 0] for frame in later.ask().first.frames(route)]
    assert shades == [int(100 + x) for (x,) in route.states]
    assert question.first.totals() == {"effort": sum(abs(a) for (a,) in route.actions)}
    later.tell(question, Answer.TIE)
    assert (later.result().queries, later.result().episodes) == (5, 2)
    assert later.result().policy == policy
    assert later.undo()
    assert later.ask().first == question.first


def test_networks_and_reward_models_load_as_they_were_saved(tmp_path):
    class Doors(Line):
        action_space = Discrete(2)

    class World:
        observation_space, action_space = Doors.observation_space, Doors.action_space
        discount, labels = 1.0, prefrl.Labels()

    parts = Network().columns([3]).apply("square"), Network().columns([1, 2, 4])
    near = Network().columns([0]).nearest([[0.0], [2.0]], [[10.0], [20.0]], count=2)
    features = ContinuousFeatures(World(), Network().beside(*parts, near))
    prefrl.RewardModel(features, np.array([1.0, 0, 100, 1000, 1])).save(tmp_path / "model")
    model = prefrl.RewardModel.load(tmp_path / "model")
    assert model([1.0], 1, [3.0]) == pytest.approx(9 + 100 + 15)
    assert model([0.0], 0, [0.0], terminated=True) == pytest.approx(1010)
    with pytest.raises(InputError, match="a reward model, not a policy"):
        Policy.load(tmp_path / "model")


class Flooding(Line):
    """It fails once `steps_left` have been taken on any of its copies."""

    steps_left = 0

    def step(self, state, action, rng):
        Flooding.steps_left -= 1
        assert Flooding.steps_left >= 0, "flooded"
        return super().step(state, action, rng)


@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_failed_run_keeps_its_answers_also_if_a_retry_fails_sooner(elsewhere, tmp_path):
    mix, out = assemble(Tournament(), env=Flooding(), queries=60), tmp_path / "s.db"
    whole = prefrl.compose(Tournament(), env=Line(), queries=60).answers
    kept = []
    for Flooding.steps_left in 400, 100:
        with ThreadPoolExecutor(1) as pool, pytest.raises(PluginError, match="flooded"):
            list(results(mix, range(1), out, Workers(1, pool if elsewhere else None)))
        with Store(out) as store:
            kept.append([(told.number, told.answer) for told in stored_answers(store)])
    assert 13 < len(kept[0]) < 50  # a question takes 8 steps
    assert (
        kept[0] == kept[1] == [(n, told.answer) for n, told in enumerate(whole, 1)][: len(kept[0])]
    )
    assert len(prefrl.Study(out).failures()) == 1 and not list(prefrl.Study(out).results())


@pytest.mark.parametrize(
    ("moves", "remedy"),
    [
        (Discrete(3, start=-1), "counts from 0"),
        (MultiBinary(2), "counts from 0"),
        (Box(-np.inf, np.inf, (1,)), "ClipAction"),
    ],
)
def test_actions_that_cannot_be_taken_as_declared_are_refused_with_a_remedy(moves, remedy):
    env = Line()
    env.action_space = moves
    with pytest.raises(prefrl.PrefrlError, match=remedy):
        prefrl.compose(Tournament(), env=env)


@pytest.mark.parametrize("curve", [False, True])
@pytest.mark.parametrize(
    ("policy", "cause"),
    [(Network().affine(np.ones((9, 1))), "ValueError"), (pushing(np.nan), "NaN")],
)
def test_a_recommendation_that_cannot_be_played_is_the_learners_fault(policy, cause, curve):
    def careless(world):
        world.recommend(policy)
        world.play(pushing(0.0))

    with pytest.raises(PluginError, match=f"'careless' recommended a policy that .*{cause}"):
        prefrl.compose(learner(careless), env=Line(), curve=curve)


def test_a_failed_runs_answers_are_exported_and_start_another(tmp_path):
    Flooding.steps_left = 400
    with pytest.raises(PluginError, match="flooded"):
        prefrl.compose(Tournament(), env=Flooding(), queries=60, out=(out := tmp_path / "s.db"))
    again = prefrl.compose(Tournament(), env=Line(), queries=0, answers=out)
    assert len(again.answers) == len(list(prefrl.Study(out).table("answers"))) > 13


def test_a_check_says_where_the_components_own_assertion_failed():
    Flooding.steps_left = 0
    with pytest.raises(AssertionError, match=r"raised AssertionError at .*, line \d+: flooded"):
        for check in testing.checks(Flooding()):
            check()
