import itertools
import math

import numpy as np
import pytest

from prefrl import MDP, Answer, InputError, Status, compose, toolkit
from prefrl.runs.composition import assemble
from prefrl.runs.run import Run


def results(learner, oracle=None, seeds=200, **settings):
    mix = assemble(learner, oracle, **settings)
    return [Run(mix, seed).execute() for seed in range(seeds)]


def test_it_identifies_the_lottery_under_bradley_terry():
    result = compose("bsad", "bt")
    assert (result.stop, result.value) == ("identified", pytest.approx(1.81))


@pytest.mark.parametrize(("batch_size", "value"), [(2, 1), (4, 1), (16, 1.81), (32, 1.81)])
def test_the_batch_size_decides_which_action_wins(batch_size, value):
    found = results(f"bsad:{batch_size}", seeds=10)
    assert all(r.stop == "identified" and r.value == pytest.approx(value) for r in found)
    assert all(bool(r.warnings) == (value == 1) for r in found)


def test_a_wrong_certificate_is_explained():
    (warning,) = compose("bsad:4").warnings
    assert "34.4%" in warning and "too small" in warning and "batch_size=7" in warning


def test_a_risk_averse_reward_picks_the_safe_action():
    result = compose("bsad", reward="risk-averse:aversion=5")
    assert result.policy("common start") == result.policy("rare start") == "safe"


@pytest.mark.slow
@pytest.mark.parametrize(("batch_size", "oracle"), [(8, "zero-one"), (2, "bt"), (16, "cloglog")])
def test_it_errs_in_at_most_a_share_delta_of_seeds(batch_size, oracle):
    found = results(f"bsad:{batch_size},tolerance=0", oracle)
    assert sum(not r.optimal for r in found) <= 0.05 * 200


@pytest.mark.parametrize("tolerance", [0, 0.05])
def test_on_a_near_tie_it_keeps_to_delta_and_a_narrower_radius_does_not(tolerance):
    # The worse arm wins 1/2 - tolerance - 0.001 of its duels, so certifying it is just wrong.
    env = f"bandit:[0,{2 * tolerance + 0.002}]"

    def share_wrong(c):
        learner = f"bsad:1,delta=0.1,tolerance={tolerance},c={c}"
        found = results(learner, "linear", 100, env=env, queries=2000)
        return np.mean([r.stop == "identified" and not r.optimal for r in found])

    assert share_wrong(1) <= 0.1 < share_wrong(0.1)


@pytest.mark.parametrize("c", [0.02, 0.99, 1, 2])
def test_it_states_a_guarantee_only_with_a_radius_that_the_proof_covers(c):
    result = compose(f"bsad:c={c}")
    assert (result.guarantee is None) == (c < 1)
    assert any("no guarantee" in warning for warning in result.warnings) == (c < 1)


def test_earlier_steps_are_judged_by_the_later_choices_that_it_recommends():
    # State 1 is too rare to be decided at step 1, but the tails of step 0 pass through it.
    rows = [(s, a, to, p, a) for s in (0, 1) for a in range(4) for to, p in ((0, 0.97), (1, 0.03))]
    taken = set()

    def oracle(first, second):
        taken.update(t.actions[1] for t in first if t.start == 0 and t.states[1] == 1)
        return Answer.FIRST if first.mean > second.mean else Answer.SECOND

    for seed in range(3):
        taken.clear()
        result = compose("bsad:64,rare=0.9", oracle, MDP.from_rows(rows), horizon=3, seed=seed)
        assert taken == {result.policy(1, 1)}


@pytest.mark.parametrize("batch_size", [1, 3])
def test_a_sure_winner_stops_when_the_radius_reaches_a_half(batch_size):
    # With σ̂ = 1 after n duels, the rule is √(ι / n) ≤ 1/2, where ι = log(S A H k / δ), k = 2 M n.
    duels = next(n for n in itertools.count(1) if n >= 4 * math.log(2 * 2 * batch_size * n / 0.05))
    result = compose(f"bsad:{batch_size},tolerance=0", env="bandit:[0,1]")
    assert (result.queries, result.episodes) == (duels, 2 * batch_size * duels)


def test_each_side_has_exactly_m_tails_of_one_action_from_one_state():
    def oracle(first, second):
        assert len(first) == len(second) == 3
        heads = [{(t.start, t.states[0], t.actions[0]) for t in side} for side in (first, second)]
        (ours,), (theirs,) = heads
        assert ours[:2] == theirs[:2] and ours[2] != theirs[2]
        return Answer.FIRST if first.mean > second.mean else Answer.SECOND

    assert compose("bsad:3", oracle, "random:3,actions=3", horizon=2, queries=2000).queries > 500


def test_ties_end_only_with_a_tolerance():
    tied = compose("bsad:1", env="bandit:[1,1]")
    assert tied.stop == "identified" and tied.status[0, 0] == Status.EQUIVALENT
    assert compose("bsad:1,tolerance=0", env="bandit:[1,1]", queries=50_000).stop == "queries"


def test_an_oracle_that_always_skips_ends_the_run_with_open_decisions():
    result = compose("bsad:1", "bt:skip_below=100")
    assert result.stop == "finished" and result.skips == result.queries
    assert list(result.status[0, :2]) == [Status.OPEN] * 2


def test_it_does_not_wait_for_unreachable_states_or_ask_about_single_actions():
    rows = [(0, 1, 1, 1, 0), (1, 0, 2, 1, 0), (1, 2, 2, 1, 1), (3, 0, 2, 1, 0), (3, 1, 2, 1, 0)]
    result = compose("bsad:1", env=MDP.from_rows(rows))
    assert result.stop == "identified" and result.episodes == 2 * result.queries
    assert (result.policy(0, 0), result.policy(1, 1)) == (1, 2)


def test_it_gives_up_on_states_that_a_black_box_never_shows():
    class Box:
        states, actions, horizon = 3, 2, 1

        def reset(self, rng):
            return 0

        def step(self, state, action, rng):
            return 1, float(action), True

    result = compose("bsad:rare=0.01,tolerance=0", env=Box())
    assert result.status.tolist() == [[Status.SETTLED, Status.RARE, Status.RARE]]


@pytest.mark.parametrize("learner", ["bsad", "bsad-lean"])
@pytest.mark.slow
def test_an_episode_that_is_truncated_on_the_way_is_only_a_miss(learner):
    class Box:
        states, actions, horizon = 1, 2, 3

        def reset(self, rng):
            return 0

        def step(self, state, action, rng):
            return 0, float(action), False, bool(rng.random() < 0.2), []

    result = compose(f"{learner}:4", env=Box())
    assert result.stop == "identified" and result.policy.table.all()


def test_cut_short_it_borrows_its_later_choices_for_earlier_steps():
    one_state = MDP.from_rows([(0, action, 0, 1, action == 2) for action in range(4)])
    result = compose("bsad:1", env=one_state, horizon=30, queries=60)
    assert result.status[0, 0] == Status.OPEN and result.value == 30


def test_the_explorer_follows_its_update_by_hand():
    def learner(world):
        explorer = toolkit.new_explorer(world, 1)
        explorer.worth[1] = 0.25
        for _ in range(3):
            toolkit.explore_step(world, explorer, 0, world.reset(), 0.1)
        once = 0.25 + 2 * 0.1  # α_1 = 1, and α_2 = 3/4 at H = 2
        twice = once / 4 + 3 / 4 * (0.25 + 2 * 0.1 / math.sqrt(2))
        np.testing.assert_allclose(sorted(explorer.novelty[0, 0]), [twice, once])
        assert explorer.worth[0, 0] == pytest.approx(once)

    assert compose(learner, env="riverswim", horizon=2).steps == 3


def test_it_solves_frozen_lake():
    result = compose("bsad:1,tolerance=0.1", env="gym:FrozenLake-v1,is_slippery=false", horizon=6)
    assert (result.stop, result.value) == ("identified", 1)


def test_explore_then_commit_has_logarithmic_regret():
    short, long = (compose("bsad:commit=true", episodes=n) for n in (10**5, 10**7))
    assert long.episodes == 10**7 and long.guarantee.delta == 1e-7
    assert short.regret < long.regret < 2 * short.regret
    with pytest.raises(InputError, match="--episodes"):
        compose("bsad:commit=true")


def test_the_discounted_form_finds_the_stationary_optimum_also_off_its_path():
    # The best policy climbs to state 2 and stays, so only steering brings frames back to 0 and 1.
    rows = [(s, 0, 0, 1, 0.1) for s in range(3)]
    rows += [(0, 1, 1, 1, 0), (1, 1, 2, 1, 0), (2, 1, 2, 1, 1)]
    result = compose("bsad:1,tolerance=0", env=MDP.from_rows(rows), discount=0.7)
    assert result.horizon == math.ceil(math.log(1 / (0.1 * 0.3**2)) / 0.3)
    assert result.stop == "identified" and result.policy.tolist() == [[1, 1, 1]]
    assert result.value == pytest.approx(0.7**2 / 0.3)


def test_the_discounted_form_decides_every_state_of_a_problem_that_always_ends():
    rows = [(s, a, s + 1, 1, a) for s in range(3) for a in range(2)]
    result = compose("bsad:1,rare=0.001", env=MDP.from_rows(rows), discount=0.5)
    assert result.stop == "identified" and result.policy.table[0, :3].tolist() == [1, 1, 1]
    assert result.value == pytest.approx(1 + 0.5 + 0.25)


def test_the_discounted_form_searches_once_for_steps_that_cannot_be_reached():
    short, long = (compose("bsad:rare=0.001", discount=0.9, horizon=h) for h in (4, 400))
    assert short.optimal and long.optimal and long.stop == "identified"
    assert long.episodes < 1.5 * short.episodes


def test_without_a_condorcet_winner_it_ends_with_the_decision_open():
    def rock_paper_scissors(first, second):
        beats = (first[0].actions[0] - second[0].actions[0]) % 3 == 1
        return Answer.FIRST if beats else Answer.SECOND

    result = compose("bsad:1", rock_paper_scissors, "bandit:arms=3", queries=10_000)
    assert (result.stop, result.status[0, 0]) == ("finished", Status.OPEN)


def test_the_discounted_form_leaves_a_state_that_never_returns_open():
    rows = [(0, a, 1, 1, 0) for a in range(2)] + [(1, a, 1, 1, a) for a in range(2)]
    result = compose("bsad:1,rare=0.01", env=MDP.from_rows(rows), discount=0.5)
    assert result.status.tolist() == [[Status.OPEN, Status.SETTLED]]
