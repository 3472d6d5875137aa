import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import prefrl
from prefrl import Answer, Batch, InputError, Trajectory
from prefrl_oracles import Matrix

PLAIN = "0.5 0.7 0.9\n0.3 0.5 0.6\n0.1 0.4 0.5\n"
NAMED = "ranker,a,b,c\na,0.5,0.7,0.9\nb,0.3,0.5,0.6\nc,0.1,0.4,0.5\n"


def batch(*arms):
    played = [Trajectory(np.zeros(3, int), np.array([arm, 2]), np.zeros(2)) for arm in arms]
    return Batch(played, np.zeros(len(arms)))


@pytest.mark.parametrize(
    ("first", "second", "chance"), [((0,), (2,), 0.9), ((1,), (0,), 0.3), ((0, 1), (1, 2), 0.675)]
)
def test_a_batch_wins_with_the_mean_chance_of_its_first_actions(write, first, second, chance):
    oracle, rng = Matrix(write(PLAIN)), np.random.default_rng(0)
    sides = batch(*first), batch(*second)
    wins = [oracle.compare(*sides, rng) == Answer.FIRST for _ in range(4000)]
    assert np.mean(wins) == pytest.approx(chance, abs=0.03)


def test_bsad_finds_the_condorcet_winner_whatever_the_rewards(write):
    result = prefrl.compose("bsad:batch_size=1", Matrix(write(PLAIN)), "bandit:arms=3")
    assert (result.stop, result.policy(0), result.value) == ("identified", 0, None)


def test_another_size_is_refused_up_front(write):
    with pytest.raises(InputError, match=r"compares 3 actions.* has 5.* bandit:arms=3"):
        prefrl.compose("bsad", Matrix(write(PLAIN)), "bandit")


@pytest.mark.parametrize(
    "content",
    [
        NAMED,
        "\ufeffTable 1\r\n\r\n" + NAMED.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        PLAIN.replace(".", ","),
        PLAIN.replace(" ", ", "),
        PLAIN.replace(" ", "\t").replace("0.5", "-"),
        "50%,70%,90%\n30%,1/2,60%\n10%,40%,50%",
        "# 3 arms\n a b c\n" + PLAIN,
        ",0,1,2\n0,0.5,0.7,0.9\n1,0.3,0.5,0.6\n2,0.1,0.4,0.5\n",
        "0,1,2\n" + PLAIN.replace(" ", ","),
        "1 0.5 0.7 0.9\n2 0.3 0.5 0.6\n3 0.1 0.4 0.5\n",
        "0.5,0.7,0.9\n,0.5,0.6\n,,0.5\n",
        ",a,b,c\na,,0.7,0.9\nb,,,0.6\nc,,,\n",
        ",,,,\n,a,0.5,0.7,0.9,,best\n,b,0.3,0.5,0.6,,\n,c,0.1,0.4,0.5,,\n",
        "c,b,a,ranker\n0.9,0.7,0.5,a\n0.6,0.5,0.3,b\n0.5,0.4,0.1,c\n",
    ],
)
def test_the_way_a_matrix_is_saved_does_not_change_it(write, content):
    assert Matrix(write(content)).fingerprint() == Matrix(write(PLAIN)).fingerprint()


def test_a_changed_file_has_another_fingerprint(write):
    changed = PLAIN.replace("0.7", "0.8").replace("0.3", "0.2")
    assert Matrix(write(changed)).fingerprint() != Matrix(write(PLAIN)).fingerprint()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (NAMED.replace("0.3", "0.7"), "line 2: the chance that 'a' beats 'b' is 0.7.* line 3"),
        (NAMED.replace("0.7", "#DIV/0!"), "line 2: the win probability '#DIV/0!'"),
        (PLAIN.replace("0.9", "90"), "line 1: the chance that 0 beats 2 is 90"),
        (PLAIN.replace("0.5", "0"), "must be 0.5 or empty"),
        (NAMED.replace("0.6", "").replace("0.4", ""), "line 3.* missing"),
        (PLAIN[:24], "2 rows of 3"),
        ("just words", "Expected rows of win probabilities"),
    ],
)
def test_a_mistake_is_named_by_line_and_cause(write, content, message):
    with pytest.raises(InputError, match=message):
        Matrix(write(content))


CELLS = st.sampled_from(["", "0", "1", "2", "0.5", "0,5", "50%", "-", "a", "b", '"', "1/0", "²"])
GRIDS = st.builds(
    lambda rows, delimiter: "\n".join(map(delimiter.join, rows)).encode(),
    st.lists(st.lists(CELLS, max_size=4), max_size=4),
    st.sampled_from(",; \t"),
)


@settings(max_examples=400)
@given(GRIDS | st.binary(max_size=100))
@pytest.mark.slow
def test_any_bytes_give_an_oracle_or_an_input_error(write, content):
    with contextlib.suppress(InputError):
        oracle = Matrix(write(content))
        answer = oracle.compare(batch(0), batch(0), np.random.default_rng(0))
        assert answer in (Answer.FIRST, Answer.SECOND)


def test_the_same_names_in_another_order_are_refused(write):
    def arms(names):
        rows = [(0, action, 1, 1, 0) for action in range(3)]
        return prefrl.MDP.from_rows(rows, labels=prefrl.Labels(actions=names))

    assert prefrl.compose("bsad:1", Matrix(write(NAMED)), arms("abc")).policy(0) == 0
    with pytest.raises(InputError, match=r"another order.* b, a, c"):
        prefrl.compose("bsad:1", Matrix(write(NAMED)), arms("bac"))
