import itertools
import math

import numpy as np
import pytest

import prefrl
from prefrl import MDP, Answer, InputError, Status, Stop
from prefrl.runs.composition import assemble

ROUTINES = ["beat-the-mean", "knockout", "sequential"]
ORIGINALS = [f"peps:{routine},episodes_per_state=600" for routine in ROUTINES]
LEARNERS = [*ORIGINALS, "peps-batched:batch_size=2,episodes_per_step=600"]


class Always:
    def __init__(self, answer):
        self.answer = answer

    def compare(self, first, second, rng):
        return self.answer


class Recorder:
    """A zero-one oracle that keeps the trajectories that it was shown."""

    def __init__(self):
        self.pairs = []

    def compare(self, first, second, rng):
        self.pairs.append((first[0], second[0]))
        lead = first[0].rewards.sum() - second[0].rewards.sum()
        return Answer.TIE if lead == 0 else Answer.FIRST if lead > 0 else Answer.SECOND


def maze(seed):
    """Deterministic, with no ties, costs, a barred action and a terminal state."""
    rng = np.random.default_rng(seed)
    rows = [(s, a, (s + a + 1) % 5, 1.0, rng.normal()) for s in range(4) for a in range(3)]
    return MDP.from_rows(rows[1:], horizon=3)


def first_count(passes):
    return next(t for t in itertools.count(1) if passes(t))


def test_each_routine_stops_where_its_rule_says_on_a_sure_winner():
    def queries(routine, seed):
        learner = f"peps:{routine},epsilon=0.1,delta=0.1"
        result = prefrl.compose(learner, env="bandit:utilities=[0,1]", seed=seed)
        assert result.optimal
        return result.queries

    def radius(t, delta):
        return math.sqrt(math.log(4 * t**2 / delta) / (2 * t))

    slack = (2 ** (1 / 3) - 1) * 0.1 / 2 ** (1 / 3)
    assert queries("knockout", 0) == first_count(lambda t: radius(t, 0.05) - slack < 0.5)
    # The bar is 0.55, and the winner may be the holder or the challenger.
    assert {queries("sequential", seed) for seed in range(10)} == {
        first_count(lambda t, lead=lead: radius(t, 0.05) < lead) for lead in (0.45, 0.55)
    }
    # N = 1,143 solves N = 100 ι with ι = log(80 N). The rates are about 3/4 and 1/4, so each arm
    # needs about 4 ι duels, half of them with itself.
    mean = np.mean([queries("beat-the-mean", seed) for seed in range(40)])
    assert mean == pytest.approx(4 * math.log(80 * 1143), rel=0.1)


@pytest.mark.parametrize("routine", [*ROUTINES, "beat-the-mean,theory=true"])
@pytest.mark.slow
def test_each_routine_finds_an_epsilon_best_arm_of_a_logistic_matrix(routine):
    learner = f"peps:{routine},epsilon=0.1,delta=0.1,episodes_per_state=100000000"
    utilities = [0, 0.3, 0.55, 0.9, 1]  # the last beats the third with chance 0.61
    runs = [
        prefrl.compose(learner, "bt", f"bandit:utilities={utilities}", seed=s) for s in range(20)
    ]
    assert all(run.status[0, 0] in (Status.SETTLED, Status.EQUIVALENT) for run in runs)
    assert sum(run.value < 0.9 for run in runs) <= 2


@pytest.mark.parametrize("learner", [*ORIGINALS, "peps-batched:batch_size=1"])
def test_both_tails_share_a_start_and_then_follow_the_final_policy(learner):
    oracle = Recorder()
    result = prefrl.compose(learner, oracle, "riverswim:states=3", horizon=3, episodes=3600)
    assert {first.start for first, _ in oracle.pairs} == {0, 1, 2}
    for first, second in oracle.pairs:
        assert (first.start, first.states[0]) == (second.start, second.states[0])
        assert first.actions[0] != second.actions[0]
        for tail in first, second:
            for i in range(1, len(tail.actions)):
                assert tail.actions[i] == result.policy(tail.states[i], tail.start + i)


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("seed", range(3))
def test_a_deterministic_problem_is_solved_at_every_reachable_state(learner, seed):
    problem = assemble(learner, env=maze(seed)).problem
    result = prefrl.compose(learner, env=maze(seed), seed=seed)
    best = problem.optimal_q.argmax(axis=2)
    np.testing.assert_array_equal(result.policy.table[problem.reachable], best[problem.reachable])


def test_single_comparisons_lose_the_lottery_and_peps_warns():
    result = prefrl.compose("peps", "zero-one")
    assert result.value == pytest.approx(1)
    assert any("zero-one" in warning for warning in result.warnings)


@pytest.mark.parametrize(("batch_size", "value"), [(1, 1.0), (4, 1.0), (16, 1.81)])
def test_large_batches_win_the_lottery(batch_size, value):
    result = prefrl.compose(f"peps-batched:batch_size={batch_size},episodes_per_step=8000")
    assert result.value == pytest.approx(value)


@pytest.mark.parametrize(
    ("learner", "env", "horizon", "episodes"),
    [
        ("peps", "lottery", 2, None),
        ("peps", "riverswim", 10, 2_000_000),
        ("peps-batched", "lottery", 2, None),
    ],
)
@pytest.mark.slow
def test_the_defaults_reach_95_percent_under_bt(learner, env, horizon, episodes):
    result = prefrl.compose(learner, "bt", env, horizon=horizon, episodes=episodes)
    assert result.value >= 0.95 * result.optimal_value


def test_the_batched_schedule_worked_by_hand():
    # Each of 4 steps gets 50 episodes, which fill 8 pairs of batches of 3 with 2 left over.
    loop = MDP.from_rows([(0, 0, 0, 1.0, 0.0), (0, 1, 0, 1.0, 1.0)], horizon=4)
    result = prefrl.compose("peps-batched:batch_size=3,episodes_per_step=50", env=loop)
    assert (result.stop, result.episodes, result.queries) == (Stop.FINISHED, 200, 32)
    assert result.value == 4


@pytest.mark.parametrize("learner", ["peps", "peps-batched:batch_size=1"])
@pytest.mark.parametrize("cap", [{"episodes": 2000}, {"queries": 300}])
def test_a_cap_is_shared_so_that_the_first_step_is_decided(learner, cap):
    assert all(prefrl.compose(learner, env=maze(0), seed=s, **cap).optimal for s in range(5))


@pytest.mark.parametrize("learner", [*LEARNERS, "peps", "peps-batched"])
@pytest.mark.parametrize("unit", ["episodes", "queries"])
@pytest.mark.parametrize("cap", [0, 1, 7])
def test_caps_hold_and_watching_changes_nothing(learner, unit, cap):
    plain, watched = (
        prefrl.compose(learner, "bt", maze(0), curve=curve, **{unit: cap})
        for curve in (False, True)
    )
    assert plain == watched
    assert getattr(plain, unit) <= cap


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("answer", [Answer.TIE, Answer.SKIP])
def test_an_oracle_that_never_picks_a_side_ends_the_run(learner, answer):
    result = prefrl.compose(learner, Always(answer))
    assert result.stop == Stop.FINISHED
    assert result.queries == result.ties + result.skips > 0


@pytest.mark.parametrize("routine", ROUTINES)
def test_ties_leave_the_actions_equivalent(routine):
    result = prefrl.compose(f"peps:{routine},epsilon=0.2", env="bandit:utilities=[1,1,1]")
    assert result.status[0, 0] == Status.EQUIVALENT


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_black_box(learner):
    class Corridor:
        states, actions, horizon, reward_range = 3, 2, 2, (-1.0, 5.0)

        def reset(self, rng):
            return 0

        def step(self, state, action, rng):
            return state + action, 5.0 if state + action == 2 else -1.0, state + action == 2

    assert prefrl.compose(learner, env=Corridor()).value == 4


@pytest.mark.parametrize("learner", ["peps", "peps-batched"])
def test_a_continuing_problem_is_refused(learner):
    with pytest.raises(InputError, match="only in episodes"):
        prefrl.compose(learner, env="riverswim", discount=0.9)


def test_peps_refuses_too_many_targets_at_once():
    with pytest.raises(InputError, match="peps-batched"):
        prefrl.compose("peps", env="riverswim:states=10000", horizon=100)


@pytest.mark.parametrize("routine", ROUTINES)
def test_tied_arms_do_not_use_up_the_budget_before_the_best_is_tried(routine):
    for seed in range(5):
        env = "bandit:utilities=[0,0,0,0,1]"
        assert prefrl.compose(f"peps:{routine}", env=env, episodes=400, seed=seed).optimal


@pytest.mark.parametrize("learner", [LEARNERS[0], LEARNERS[-1]])
def test_an_episode_that_is_cut_off_before_the_target_is_passed_over(learner):
    class Cut:
        """Action 1 pays, and each step may be the last."""

        states, actions, horizon, reward_range = 1, 2, 3, (0.0, 1.0)

        def reset(self, rng):
            return 0

        def step(self, state, action, rng):
            return 0, float(action), False, rng.random() < 0.3

    assert prefrl.compose(learner, "bt:scale=5", Cut()).policy.table.tolist() == [[1]] * 3
