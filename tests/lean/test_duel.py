import itertools
import math

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from benchmarks.lean import always, coins, dice, mean, verdicts
from prefrl import MDP, Answer, InputError, Interview, Labels, Network, Policy, compose
from prefrl.runs.composition import assemble
from prefrl.runs.identity import key
from prefrl_bsad import Duel
from prefrl_bsad.duel import Evidence

ONE, ZERO = always(1), always(0)


class Drift:
    """The start is far noisier than anything that a push can add."""

    observation_space, action_space, horizon = Box(-np.inf, np.inf, (1,)), Box(-1, 1, (1,)), 3

    def reset(self, rng):
        return [rng.normal(scale=1000)]

    def step(self, state, action, rng):
        x = state[0] + np.ravel(action)[0]
        return [x], x, False


def pushing(force):
    return Policy.of(Network().affine([[0.0]], force), Labels(), 1)


@pytest.fixture
def tickets(tmp_path):
    for action in "risky", "safe":
        rows = f"state,action\ncommon start,{action}\nrare start,{action}\n"
        (tmp_path / f"{action}.csv").write_text(rows)
    return tmp_path / "risky.csv", tmp_path / "safe.csv"


def chance_of_verdicts(first, tie, second, delta, answers=7):
    """Exactly, over every sequence of answers."""
    chances = dict.fromkeys(["first", "second", "equivalent", "open"], 0.0)
    odds = {Answer.FIRST: first, Answer.TIE: tie, Answer.SECOND: second}
    for sequence in itertools.product([a for a in odds if odds[a]], repeat=answers):
        evidence = Evidence(math.log(2 / delta), 0.3)
        for answer in sequence:
            if evidence.verdict == "open":
                evidence.count(answer)
        chances[evidence.verdict] += math.prod(odds[answer] for answer in sequence)
    return chances


def test_between_level_policies_each_side_wins_with_a_chance_of_at_most_half_delta():
    chances = chance_of_verdicts(0.5, 0, 0.5, delta=0.2)
    assert 0.05 < chances["first"] == chances["second"] <= 0.1


def test_ties_that_hide_an_edge_pass_for_equivalence_with_a_chance_of_at_most_half_delta():
    assert 0.05 < chance_of_verdicts(0.3, 0.7, 0, delta=0.5)["equivalent"] <= 0.25


@pytest.mark.parametrize("order", [1, -1])
def test_on_the_lottery_it_picks_the_risky_policy_in_six_answers(tickets, order):
    # Five wins in a row come by chance once in 32 tries, which is more than δ / 2.
    result = compose(Duel(*tickets[::order]))
    assert (result.stop, result.queries, result.value) == ("identified", 6, pytest.approx(1.81))
    assert result.to_dict()["verdict"] == ["first", "second"][::order][0]


@pytest.mark.slow
def test_a_rater_who_errs_once_in_ten_takes_under_25_answers():
    mix = assemble(Duel(ONE, ZERO), "zero-one:mistake=0.1", "bandit:[0,1]")
    counts, found = verdicts(mix, 100)
    assert counts["first"] >= 95 and mean(found, "queries") <= 25


@pytest.mark.slow
def test_twins_get_a_winner_in_at_most_a_share_delta_of_seeds():
    mix = assemble(Duel(ONE, ZERO, delta=0.3), "bt", coins(0.5, 0.5), horizon=1)
    counts, _ = verdicts(mix, 200)
    assert 0 < counts["first"] + counts["second"] <= 0.3 * 200 and not counts["open"]


@pytest.mark.slow
def test_playing_first_is_no_advantage_in_a_run_that_declines():
    rows = [(s, a, min(s + 1, 99), 1, -s) for s in range(100) for a in (0, 1)]
    duel = Duel(always(1, 100), always(0, 100), batch_size=1)
    mix = assemble(duel, env=MDP.from_rows(rows), discount=0.5, horizon=2, queries=20)
    counts, found = verdicts(mix, 60)
    assert counts["first"] + counts["second"] <= 6 and "take turns" in " ".join(found[0].notes)


def test_a_policy_is_equivalent_to_itself_without_a_question(tickets):
    result = compose(Duel(tickets[0], tickets[0]))
    assert (result.findings["verdict"], result.queries) == ("equivalent", 0)


def test_without_a_winner_it_keeps_the_baseline():
    level = compose(Duel(ONE, ZERO), env=dice((1,), (1,)), horizon=1)
    short = compose(Duel(ONE, ZERO), env="bandit:[0,1]", queries=5)
    assert (level.findings["verdict"], level.stop) == ("equivalent", "identified")
    assert (short.findings, short.stop) == (
        {"verdict": "open", "wins": [5, 0], "tied": 0},
        "queries",
    )
    assert level.policy(0) == short.policy(0) == 0


def test_skips_are_no_evidence_and_a_run_of_them_ends_the_duel():
    result = compose(Duel(ONE, ZERO), lambda first, second: Answer.SKIP, "bandit:[0,1]")
    assert (result.findings["verdict"], result.stop, result.queries) == ("open", "finished", 20)


def test_shared_seeds_show_a_small_gain_in_a_noisy_continuous_problem():
    result = compose(Duel(pushing(0.1), pushing(0.0)), env=Drift())
    assert (result.findings["verdict"], result.queries) == ("first", 6)
    assert result.policy([0.0]) == pytest.approx([0.1])
    same = compose(Duel(pushing(0.1), pushing(0.1)), env=Drift())
    assert same.findings == {"verdict": "equivalent", "wins": [0, 0], "tied": same.queries}


def test_a_person_watches_one_continuous_episode_a_side_from_the_same_start(tmp_path):
    question = Interview.start(tmp_path / "s.db", Duel(pushing(1), pushing(0)), env=Drift()).ask()
    assert (question.first.size, question.second.size, question.caution) == (1, 1, None)


@pytest.mark.parametrize("steps", [0, 29, 59])
def test_an_episode_that_a_cap_cut_short_is_never_compared(steps):
    result = compose(Duel(pushing(0.0), pushing(1.0)), env=Drift(), steps=steps)
    assert (result.stop, result.queries) == ("steps", steps // 30)


@pytest.mark.parametrize("actions", [Box(-1, 1, (1,)), Discrete(2)])
def test_a_policy_that_is_not_given_is_drawn_with_a_warning(actions):
    env = Drift()
    env.action_space = actions
    result = compose("duel", env=env, queries=1)
    assert len(result.warnings) == 2 and actions.contains(result.policy([3.0]))


@pytest.mark.slow
def test_a_person_answers_it_across_sittings(tickets, tmp_path):
    Interview.start(tmp_path / "duel.db", Duel(*tickets), env="lottery")
    while question := Interview(tmp_path / "duel.db").ask():
        assert "first" not in str(question).lower()
        lucky = "jackpot" in str(question.first)
        Interview(tmp_path / "duel.db").tell(question.id, Answer.FIRST if lucky else Answer.SECOND)
    assert Interview(tmp_path / "duel.db").result().findings == {
        "verdict": "first",
        "wins": [6, 0],
        "tied": 0,
    }


def test_an_edited_policy_file_makes_another_mix(tickets):
    before = key(assemble(Duel(*tickets)))
    tickets[0].write_text(tickets[1].read_text())
    assert key(assemble(Duel(*tickets))) != before


def test_a_missing_policy_is_named():
    with pytest.raises(InputError, match=r"nowhere\.csv"):
        compose("duel:nowhere.csv")


def test_wins_and_ties_add_up_to_the_comparisons():
    result = compose(Duel(ONE, ZERO, batch_size=1), env=dice((0, 1), (0, 1)), horizon=1, queries=30)
    assert 0 < result.findings["tied"] == result.queries - sum(result.findings["wins"])


def test_a_duel_is_another_once_its_rule_is_edited(tmp_path):
    prints = []
    for action in 0, 1, 0:
        (tmp_path / "habit.py").write_text(f"def rule(observation): return {action}")
        prints.append(Duel(f"{tmp_path / 'habit.py'}:rule").fingerprint())
    assert prints[0] == prints[2] != prints[1]
    assert Duel(lambda observation: 0).fingerprint() != Duel(lambda observation: 1).fingerprint()
