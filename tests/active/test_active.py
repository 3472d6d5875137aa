"""The learner as users meet it."""

import attrs
import numpy as np
import pytest

from prefrl import MDP, Answer, Comparison, InputError, Stop, compose, create
from prefrl.runs.composition import assemble
from prefrl.runs.run import Run
from prefrl.tabular.planning import uniform_value

SMALL = "random:states=3,actions=2"


class Scribe:
    """An oracle that keeps its questions, and answers by `rule`."""

    def __init__(self, rule):
        self.rule, self.comparisons = rule, []

    def compare(self, first, second, rng):
        answer = self.rule(first, second)
        self.comparisons.append(Comparison(tuple(first), tuple(second), answer))
        return answer

    def questions(self):
        return [
            frozenset((*t.states, -1, *t.actions) for t in (*asked.first, *asked.second))
            for asked in self.comparisons
        ]


def by_score(first, second):
    return Answer.TIE if first.mean == second.mean else Answer(int(first.mean < second.mean))


class Corridor:
    """A black box. Going right three times ends the episode and pays 1."""

    states, actions, horizon, reward_range = 4, 2, 5, (0.0, 1.0)

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        state = state + 1 if action else max(state - 1, 0)
        return state, float(state == 3), state == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env", "oracle", "queries", "least"),
    [
        ("random:states=4,actions=3", "zero-one", 30, 0.85),
        ("riverswim", "zero-one", 25, 0.97),
        ("riverswim", "zero-one:mistake=0.1", 50, 0.9),
        ("gym:FrozenLake-v1", "zero-one", 30, 0.9),
    ],
)
def test_a_few_dozen_answers_give_a_good_policy(env, oracle, queries, least):
    mix = assemble("active", oracle, env, horizon=20, queries=queries)
    # Rounding sends a seed another way on another processor, and a few runs in a hundred fail.
    # So one seed may be tried again, and only one.
    uniform, failed = uniform_value(mix.problem.mdp, 20), []
    for seed in range(4):
        if seed < 3 or failed:
            result = Run(mix, seed).execute()
            if result.value - uniform < least * (result.optimal_value - uniform):
                failed.append(seed)
    assert len(failed) <= 1


def test_the_reward_unit_makes_no_difference_to_a_sharp_rater():
    table = create("environment", SMALL).build()
    first, second = (
        compose("active", env=attrs.evolve(table, rewards=table.rewards * unit), queries=6)
        for unit in (1, 2**20)
    )
    np.testing.assert_array_equal(first.confidence, second.confidence)


def test_a_raised_budget_replays_the_same_questions_whoever_watches():
    short, long = Scribe(by_score), Scribe(by_score)
    compose("active", short, SMALL, queries=5)
    watched = Run(assemble("active", long, SMALL, queries=9), on_progress=Run.assessment)
    watched.execute()
    assert len(long.comparisons) == 9
    assert short.questions() == long.questions()[:5]


def test_a_question_is_two_different_whole_episodes():
    scribe = Scribe(by_score)
    compose("active", scribe, SMALL, horizon=2, queries=12)
    assert [len(question) for question in scribe.questions()] == [2] * 12
    sides = [side for asked in scribe.comparisons for side in (asked.first, asked.second)]
    assert {(len(side), len(side[0])) for side in sides} == {(1, 2)}


def test_a_skipped_question_never_returns_even_in_a_later_sitting():
    scribe = Scribe(lambda *_: Answer.SKIP)
    compose("active", scribe, "bandit:arms=4", queries=2)
    mix = assemble("active", scribe, "bandit:arms=4", queries=50)
    result = Run(mix, 1, earlier=tuple(scribe.comparisons)).execute()
    assert len(set(scribe.questions())) == len(scribe.comparisons) == 6
    assert result.stop == Stop.FINISHED
    assert result.confidence[0, 0] < 0.7


@pytest.mark.slow
def test_a_rater_who_only_skips_ends_the_run():
    result = compose("active", "zero-one:skip_below=99", SMALL, horizon=4, queries=10**6)
    assert (result.stop, result.queries) == (Stop.FINISHED, 100)


def test_ties_are_evidence_that_the_choice_does_not_matter():
    result = compose("active", env="bandit:utilities=[1,1,1]")
    assert (result.stop, result.queries, result.ties) == (Stop.FINISHED, 15, 15)
    assert result.confidence[0, 0] > 0.95
    assert result.guarantee is None


def test_tied_winners_do_not_look_like_doubt():
    result = compose("active", env="bandit:utilities=[0,1,1,0.5]", queries=20)
    assert result.value == 1
    assert result.confidence[0, 0] > 0.9


def test_stored_answers_alone_give_the_policy():
    scribe = Scribe(by_score)
    compose("active", scribe, "bandit:arms=5", queries=10)
    mix = assemble("active:known_dynamics=true", env="bandit:arms=5", queries=0)
    for seed in range(3):
        assert Run(mix, seed, earlier=scribe.comparisons).execute().value == 1


def test_it_learns_from_a_judge_when_there_are_no_rewards():
    rows = [(0, 0, 1, 1.0), (0, 2, 2, 0.5), (0, 2, 3, 0.5), (1, 1, 3, 1.0), (1, 2, 2, 1.0)]

    def likes_state_3(first, second):
        lead = int(first[0].states[-1] == 3) - int(second[0].states[-1] == 3)
        return (Answer.TIE, Answer.FIRST, Answer.SECOND)[lead]

    result = compose("active", Scribe(likes_state_3), MDP.from_rows(rows), queries=12)
    assert (result.policy.table[0, 0], result.policy.table[1, 1]) == (0, 1)


@pytest.mark.slow
def test_a_black_box_is_explored_and_has_no_known_dynamics():
    assert compose("active", env=Corridor(), queries=10).value == 1
    with pytest.raises(InputError, match="needs known dynamics"):
        compose("active:known_dynamics=true", env=Corridor())


def test_a_continuing_problem_is_planned_past_its_short_frame():
    result = compose("active", env="riverswim:states=4", discount=0.9, horizon=6, queries=20)
    assert result.optimal


@pytest.mark.parametrize("cap", ["episodes", "queries"])
@pytest.mark.parametrize("count", [0, 1, 7])
@pytest.mark.parametrize("learner", ["active", "active:known_dynamics=true"])
def test_tiny_caps_hold(learner, cap, count):
    result = compose(learner, env=SMALL, horizon=3, **{cap: count})
    assert getattr(result, cap) == count
    assert ((result.confidence >= 0) & (result.confidence <= 1)).all()


def test_a_problem_without_a_choice_costs_no_query():
    rows = [(0, 0, 1, 0.5, 1.0), (0, 0, 2, 0.5, 0.0)]
    assert compose("active", env=MDP.from_rows(rows)).queries == 0


@pytest.mark.slow
def test_a_problem_that_is_too_large_is_refused_at_once():
    with pytest.raises(InputError, match="120,000 step rewards"):
        assemble("active", env="riverswim:states=60000", horizon=2)
