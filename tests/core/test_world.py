import gc
import weakref

import attrs
import numpy as np
import pytest
from scipy import stats

import prefrl
from prefrl import MDP, Answer, Need, PluginError, compose, inline, jit


def zeros(world):
    return np.zeros((world.horizon, world.states), dtype=np.int64)


def numeric(function):
    function.needs = {Need.NUMBERS}
    return function


class Coin:
    """A black box: action 1 pays 1 with probability 0.7, and action 0 pays 0.5."""

    states, actions, horizon = 1, 2, 1

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        return 0, float(rng.random() < 0.7) if action else 0.5, True


def test_transitions_are_drawn_with_their_probabilities():
    chances = np.array([0.5, 0.001, 0.2, 0.049, 0.25])
    mdp = MDP.from_rows([(0, 0, 1 + i, p, 0) for i, p in enumerate(chances)])
    seen = []

    def learner(world):
        batch = world.new_batch(readable=True)
        world.collect(batch, zeros(world), 10**9)
        seen.extend(np.bincount(world.read(batch).states[:, 1])[1:])

    assert compose(learner, env=mdp, episodes=200_000).steps == sum(seen) == 200_000
    assert stats.chisquare(seen, 200_000 * chances).pvalue > 0.01


def test_steps_episodes_and_batches_draw_the_same_trajectories():
    played = {}

    def by_step(world):
        rows = played["step"] = []
        while world.running():
            rows.append([world.reset()] + [world.step(0) for _ in range(world.horizon)])

    def by_episode(world):
        rows = played["episode"] = []
        while world.running():
            world.play(zeros(world))
            rows.append(world.episode()[0].tolist())

    def by_batch(world):
        batch, rows = world.new_batch(readable=True), played.setdefault("batch", [])
        while world.running():
            world.clear(batch)
            world.collect(batch, zeros(world), 70)
            rows += world.read(batch).states.tolist()

    for learner in by_step, by_episode, by_batch:
        compose(learner, env="random", episodes=200)
    assert played["step"] == played["episode"] == played["batch"]


@pytest.mark.parametrize("reward", ["additive", "discounted:0.7"])
def test_regret_is_an_unbiased_estimate(reward):
    def stubborn(world):
        world.recommend(zeros(world))
        world.collect(world.new_batch(), zeros(world), 10**9)

    result = compose(stubborn, env="random", reward=reward, episodes=100_000)
    assert result.regret / 100_000 == pytest.approx(result.optimal_value - result.value, rel=0.01)


def test_regret_is_unknown_after_an_abandoned_episode():
    def quitter(world):
        world.reset()
        world.play(zeros(world))

    assert compose(quitter).regret is None


def test_an_oracle_gets_the_filed_tails_with_discounted_scores():
    shown = []

    def oracle(first, second):
        shown.extend([first, second])
        return Answer.TIE

    def learner(world):
        batch = world.new_batch()
        world.play(zeros(world))
        world.file(batch, 1)
        world.compare(batch, batch)

    chain = MDP.from_rows([(0, 0, 1, 1, 100), (1, 0, 2, 1, 4), (2, 0, 3, 1, 2)])
    compose(learner, oracle, chain, "discounted:0.5")
    (tail,) = shown[0]
    assert (tail.start, tail.states.tolist(), tail.terminated) == (1, [1, 2, 3], True)
    assert shown[0].mean == shown[0].scores[0] == 4 + 0.5 * 2


def test_a_preference_learner_reads_no_rewards_from_batches_or_dynamics():
    def learner(world):
        batch = world.new_batch(readable=True)
        world.collect(batch, zeros(world), 2)
        assert world.read(batch).rewards is None and world.dynamics().rewards is None

    learner.needs = {Need.DYNAMICS}
    assert compose(learner).episodes == 2


def test_a_replaced_source_gives_the_numbers_once_an_episode():
    calls = []

    def wrapper(world):
        def source():
            calls.append(world.episodes)
            return np.full(world.clock, float(world.episodes))

        inner = world.with_rewards(source, 0, 9)
        batch = inner.new_batch(readable=True)
        inner.collect(batch, zeros(world), 3)
        assert inner.rewards().tolist() == [3, 3] and inner.reward_high == 9
        assert inner.read(batch).rewards[:, 0].tolist() == [1, 2, 3]

    compose(wrapper)
    assert calls == [1, 2, 3]


def test_a_continuing_problem_is_not_reset_between_frames():
    ring = MDP.from_rows([(s, 0, (s + 1) % 5, 1, 0) for s in range(5)])
    starts = []

    def learner(world):
        while world.running():
            starts.append(world.reset())
            world.finish(zeros(world))

    result = compose(learner, env=ring, discount=0.5, horizon=2, episodes=4)
    assert starts == [0, 2, 4, 1] and len(result.policy.table) == 1


def test_changing_the_oracle_leaves_the_environments_stream_alone():
    def learner(world):
        batch = world.new_batch()
        while world.running():
            world.collect(batch, zeros(world), 1)
            world.compare(batch, batch)

    regrets = {compose(learner, o, "random", episodes=50).regret for o in ("zero-one", "bt")}
    assert len(regrets) == 1


@pytest.mark.parametrize("env", ["bandit:[0.5,0.7]", Coin()])
@pytest.mark.parametrize("reward", ["additive", "risk-averse:0.1", lambda t: t.rewards.sum()])
@pytest.mark.parametrize(
    "oracle", ["zero-one", lambda a, b: Answer.FIRST if a.mean > b.mean else Answer.SECOND]
)
def test_plain_and_compiled_parts_mix(env, reward, oracle):
    result = compose("bsad", oracle, env, reward)
    assert result.stop == "identified" and result.policy(0) == 1


def filed(world):
    batch = world.new_batch()
    world.collect(batch, zeros(world), 1)
    return batch


MISTAKES = {
    "does not exist": lambda w: (w.reset(), w.step(-1)),
    "not allowed": lambda w: (w.reset(), w.step(0), w.step(1)),
    "no episode in play": lambda w: (w.play(zeros(w)), w.step(0)),
    "shape is not": lambda w: w.play(zeros(w)[:1]),
    "array of integers": lambda w: w.play(zeros(w) * 1.0),
    "did not come from": lambda w: (w.play(zeros(w)), w.file(10**9, 0)),
    "was not over": lambda w: (w.reset(), w.file(w.new_batch(), 0)),
    "did not take": lambda w: w.file(filed(w), 2),
    "empty batch": lambda w: w.compare(filed(w), w.new_batch()),
    "readable=True": lambda w: w.read(filed(w)),
    "Need.NUMBERS": lambda w: (w.play(zeros(w)), w.rewards()),
    "Need.DYNAMICS": lambda w: w.dynamics(),
    "takes numbers": numeric(lambda w: w.compare(filed(w), filed(w))),
    "recommended action 7": lambda w: w.recommend(zeros(w) + 7),
    "finite number for each": lambda w: (filed(w), w.with_rewards(list, 0, 1).rewards()),
    "ZeroDivisionError": lambda w: 1 / 0,
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_learners_mistake_is_reported_as_its_own(message):
    with pytest.raises(PluginError, match=f"The learner .*{message}"):
        compose(MISTAKES[message])


@jit
def reads_past_the_end(world, table):
    return table[world.reset() + 100]


@jit
def moves_the_clock(world):
    world.clock = 10**9


@inline
def returns_an_array(table):
    return table


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (lambda world: reads_past_the_end(world, np.zeros(2)), "IndexError"),
        (lambda world: moves_the_clock(world), "read-only"),
        (lambda world: returns_an_array(np.zeros(2)), "needs @jit"),
    ],
)
def test_a_compiled_learners_mistake_does_not_crash(learner, message):
    with pytest.raises(PluginError, match=message):
        compose(learner)


class Astray(Coin):
    reward_range = (0, 1)

    def step(self, state, action, rng):
        return 5, 0.0, False


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"env": Astray()}, "The environment 'Astray'.*state 5"),
        ({"reward": lambda t: float("nan")}, "The reward.*finite"),
        ({"oracle": lambda a, b: True}, "The oracle.*not a prefrl.Answer"),
        ({"oracle": lambda a, b: {}["key"]}, "The oracle.*KeyError at .*test_world.py"),
    ],
)
def test_another_parts_mistake_passes_through_compiled_code(parts, message):
    with pytest.raises(PluginError, match=message):
        compose("bsad", **parts)


def test_a_learner_that_ignores_the_cap_is_stopped_at_it():
    def endless(world):
        while True:
            world.play(zeros(world))

    result = compose(endless, episodes=17)
    assert (result.stop, result.episodes) == ("episodes", 17)


def test_an_oracle_can_pause_the_run():
    def tired(first, second):
        raise prefrl.Pause

    result = compose("bsad", tired)
    assert (result.stop, result.queries, result.episodes >= 64) == ("paused", 0, True)


def test_a_finished_run_frees_its_world():
    worlds = []
    compose(lambda world: worlds.append(weakref.ref(world)))
    gc.collect()
    assert worlds[0]() is None


def test_a_horizon_that_cuts_off_most_episodes_draws_a_warning():
    slow = MDP.from_rows([(0, 0, 0, 0.9, 0), (0, 0, 1, 0.1, 1)])
    assert "cuts off 81%" in compose("bsad", env=slow, horizon=2).warnings[0]
    assert not compose("bsad", env=slow, horizon=30).warnings
    avoidable = MDP.from_rows([(0, 0, 0, 1, 1), (0, 1, 1, 1, 0)])
    assert not compose("bsad", env=avoidable, horizon=2).warnings


@pytest.mark.parametrize(
    "damage",
    [
        {"next_states": np.array([10**9])},
        {"next_states": np.array([-1])},
        {"offsets": np.array([0, 5, 5])},
        {"rewards": np.zeros(0)},
        {"start": np.zeros(2)},
        {"start": np.ones(9)},
        {"states": 7},
    ],
)
def test_a_table_that_was_built_by_hand_and_is_unsound_is_refused(damage):
    with pytest.raises(prefrl.InputError, match="from_columns"):
        attrs.evolve(MDP.from_rows([(0, 0, 1, 1, 0)]), **damage)


def test_a_learner_cannot_change_the_table():
    def vandal(world):
        world.dynamics().next_states[0] = 10**9

    vandal.needs = {Need.DYNAMICS}
    with pytest.raises(PluginError, match="read-only"):
        compose(vandal)


def add_small(total, reward, _):
    if reward > 5:
        raise ValueError("too large")
    return total + reward


class Fragile:
    def score(self, trajectory):
        return self.fold().score(trajectory.rewards)

    def fold(self):
        return prefrl.Fold(0.0, add_small, lambda total, _: total)


class Overflowing:
    def rater(self):
        return prefrl.Rater(lambda x: np.exp(x) / (1 + np.exp(x)))

    def compare(self, first, second, rng):
        return self.rater().compare(first, second, rng)


@jit
def unchecked(table):
    table.flat[10**9] = 1


def test_mistakes_inside_compiled_rewards_and_links_end_the_run():
    with pytest.raises(PluginError, match=r"The reward 'Fragile'.*fold raised"):
        compose("bsad", reward=Fragile())
    with pytest.raises(PluginError, match=r"The oracle 'Overflowing'.*no probability"):
        compose("bsad", Overflowing(), "bandit:[0,1000]")
    with pytest.raises(PluginError, match="no bounds checks"):
        compose(lambda world: unchecked(np.zeros(2)))


def test_a_continuing_black_box_is_valued_beyond_one_frame():
    class Steady(Coin):
        def step(self, state, action, rng):
            return 0, 1.0, False

    result = compose("bsad", env=Steady(), discount=0.5, horizon=2, episodes=0)
    assert result.value == pytest.approx(2, rel=1e-4)


def test_recording_a_curve_does_not_change_a_run_on_a_black_box():
    def restless(world):
        world.recommend(
            lambda: (
                np.full_like(zeros(world), world.queries % 2)
                ^ np.tri(*zeros(world).shape, world.queries % 500, dtype=int)
            )
        )
        batch = world.new_batch()
        while world.running():
            world.collect(batch, zeros(world) + 1, 5)
            for _ in range(8):
                world.compare(batch, batch)

    mix = {"env": "gym:Blackjack-v1", "queries": 16}
    assert compose(restless, curve=True, **mix) == compose(restless, **mix)


def test_a_function_oracle_keeps_its_own_third_parameter():
    def lenient(first, second, margin=100.0):
        return Answer.TIE if abs(first.mean - second.mean) < margin else Answer.FIRST

    assert compose("bsad", lenient, queries=3).ties == 3
