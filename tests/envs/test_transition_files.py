import contextlib
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import prefrl
from prefrl import MDP, InputError, limits
from prefrl.problems.building import build_environment
from prefrl.tabular import planning
from prefrl_envs import File

HEADER = "state,action,next_state,probability,reward\n"
CLEAN = HEADER + (
    "new,run,new,0.75,1250.5\n"
    "new,run,worn,0.25,1000\n"
    "worn,run,worn,0.5,0\n"
    "worn,run,broken,0.5,-20\n"
    "worn,repair,new,1,-3\n"
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
ROWS = [line.split(",") for line in CLEAN.splitlines()]


def joined(change, delimiter=","):
    return "".join(delimiter.join(change(row)) + "\n" for row in ROWS)


def test_a_file_gives_the_value_worked_out_by_hand(load, optimum):
    mdp = load(CLEAN)
    assert mdp.labels.states == ("new", "worn", "broken")
    assert mdp.allowed.tolist() == [[True, False], [True, True], [False, False]]
    one_step = 0.75 * 1250.5 + 0.25 * 1000
    assert optimum(mdp, 2) == pytest.approx(one_step + 0.75 * one_step + 0.25 * -3)


SAVED = {
    "decimal commas": GERMAN,
    "German thousands": GERMAN.replace("1250,5", "1.250,50 €").replace("1000", "1.000"),
    "English thousands": CLEAN.replace("1250.5", '"$1,250.50"').replace("1000", '"1,000"'),
    "French thousands": GERMAN.replace("1250", "1\u202f250"),
    "minus signs": CLEAN.replace("-20", "(20)").replace("-3", "−3"),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": joined(lambda row: [cell.ljust(12) for cell in row], ""),
    "padded": joined(lambda row: [f' "{cell}" ' for cell in row]),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "other headings": CLEAN.replace(HEADER, "State, ACTION ,Next State,Prob.,Reward (EUR)\n"),
    "craam": CLEAN.replace(HEADER, '"idstatefrom","idaction","idstateto",probability,reward\n'),
    "other order": joined(lambda row: row[::-1]),
    "extra columns": joined(lambda row: ["", *row, '"a note,\non two lines"', ""]),
    "title": "Machine; state of 2024, draft\nsep=;\n;;;;\n" + GERMAN,
    "a title in the header's words": "Probability of next state given state and action\n"
    + "By row: state, action, next state, probability\n"
    + CLEAN,
    "gaps": CLEAN.replace("\nworn", "\n\n,,,,\n# a comment, with, many, commas, in, it\nworn"),
    "joined files": CLEAN.replace("worn,repair", HEADER + "worn,repair"),
    "percentages": CLEAN.replace("0.75", "75%").replace("0.25", "25 %"),
    "a column of percentages": HEADER.replace("bility", "bility (%)")
    + "".join(f"{s},{a},{t},{100 * float(p)},{r}\n" for s, a, t, p, r in ROWS[1:]),
    "fractions": CLEAN.replace("0.75", "3/4").replace("0.25", "¼"),
    "empty reward": CLEAN.replace("0.5,0", "0.5,"),
    "Markdown": "```\n"
    + joined(lambda row: ["", *row, ""], " | ").replace("\n", "\n|---|:-:|\n", 1)
    + "```",
    "invisible": CLEAN.replace(",worn", ",\x1b[1mworn\x1b[0m\xa0\u200b\0"),
}


@pytest.mark.parametrize("form", SAVED)
def test_the_way_a_file_is_saved_does_not_change_the_problem(load, form):
    mdp, clean = load(SAVED[form]), load(CLEAN)
    assert (mdp.digest, mdp.labels) == (clean.digest, clean.labels)


def test_names_may_be_in_any_script_and_either_unicode_form(load):
    mdp = load(HEADER + 'us\u00e9,修理,"да, нет",1,0\n"да, нет",修理,use\u0301,1,1\n')
    assert (mdp.labels.states, mdp.labels.actions) == (("usé", "да, нет"), ("修理",))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("0.75", "0.65"), r"lines 2, 3 \(state 'new', action 'run'\).* 0\.9,"),
        ("title\n\n" + CLEAN.replace("-3", "n/a"), "line 8: the reward 'n/a' is not a number"),
        (CLEAN.replace("-3", "nan"), "line 6: the reward 'nan'"),
        (CLEAN.replace("-3", "1e999"), "line 6: the reward '1e999' is too large"),
        (CLEAN.replace("0.75", "1/0"), "line 2.* divides by zero"),
        (CLEAN.replace("0.75", "75"), r"line 2 .* 75 is not in \[0, 1\]"),
        (CLEAN.replace("0.75", "0,75"), "line 2: there are 6 cells.* quotes"),
        (CLEAN.replace("worn,repair", ",repair"), "line 6: the state is missing"),
        (CLEAN + "Total,,,3,2227.5\n", "line 7: the action is missing"),
        (CLEAN + "worn,repair,new,1,-3\n", "lines 6, 7 .* listed twice"),
        (CLEAN.replace("-20", '"-20'), "line 5: a quote is opened and never closed"),
        (CLEAN.replace("probability", "probabilty"), "line 1.* Is 'probabilty' meant"),
        (CLEAN.replace("reward", "state"), "two columns are headed state"),
        (CLEAN.replace(HEADER, ""), "Expected a header.* line 1 reads 'new,run"),
        (HEADER + 'a,b,a,1,"1,250"\n', "line 2.* thousands or decimals. Write 1250 or 1,2500"),
        ((HEADER + "a,b,a,1,1.250\n").replace(",", ";"), "thousands or decimals"),
        (HEADER, "no transitions"),
        ("\n", "empty"),
    ],
)
def test_a_mistake_is_named_by_line_and_cause(load, content, message):
    with pytest.raises(InputError, match=r"problem\.csv: .*" + message):
        load(content)


def test_three_times_0_333_is_a_distribution(load):
    """AI-Toolbox 45. Its other half, a sum of 0.9, is among the mistakes above."""
    mdp = load(HEADER + "".join(f"0,0,{state},0.333,0\n" for state in range(3)))
    assert mdp.probabilities == pytest.approx([1 / 3] * 3, abs=1e-15)


def test_a_missing_action_is_never_played_and_a_single_one_costs_no_query(write):
    """pymdptoolbox 25."""
    path = write(HEADER + "a,left,b,1,0\nb,right,c,1,1\n")
    result = prefrl.compose("bsad", env=File(path))
    assert (result.queries, result.value) == (0, 1)
    assert result.policy.tolist() == [[0, 1, None]] * 2


def test_numbers_are_their_own_indices(load):
    mdp = load(HEADER + "3,2,1.0,1,5\n1,1,03,1,7\n")
    assert (mdp.states, mdp.actions, mdp.start.argmax()) == (4, 3, 3)
    assert mdp.mean_rewards[0, [3, 1], [2, 1]].tolist() == [5, 7]


def test_numbers_keep_their_indices_beside_a_named_state(load, caplog):
    mdp = load(HEADER + "2,0,1,1,0\n1,0,end,1,0\n")
    assert mdp.labels.states == ("0", "1", "2", "end")
    assert not caplog.text


def test_negative_numbers_are_shifted_but_a_policy_still_takes_them(load, acting):
    mdp = load(HEADER + "-2,-1,0,1,0\n-2,1,0,1,1\n0,-1,-2,1,0\n")
    policy = acting(mdp, planning.optimal_q(mdp, 2).argmax(axis=2))
    assert (policy(-2), policy(0), policy("-2")) == (1, -1, "1")


def test_far_flung_numbers_become_names_with_a_warning(load, caplog):
    mdp = load(HEADER + "900000000000,0,17,1,0\n17,0,900000000000,1,0\n", start=17)
    assert (mdp.labels.states, mdp.start.tolist()) == (("17", "900000000000"), [1, 0])
    assert "too far apart" in caplog.text


@pytest.mark.parametrize(
    ("rows", "option", "start"),
    [
        ("", "", [1, 0, 0]),
        ("", ",start=worn", [0, 1, 0]),
        ("", ",start=[new,worn]", [0.5, 0.5, 0]),
        ("", ",start=[new:3/4,worn=25%]", [0.75, 0.25, 0]),
        ("Start,,worn,0.2\nstart,,new,80%\n", "", [0.8, 0.2, 0]),
        ("start,,worn,1\n", ",start=new", [1, 0, 0]),
    ],
)
def test_a_start_can_be_stated_in_the_spec_or_the_file(write, rows, option, start):
    path = write(CLEAN.replace(HEADER, HEADER + rows))
    assert build_environment(f'file:"{path}"{option}').model.start.tolist() == start


def test_a_start_given_as_a_mapping_has_a_spec_that_reads_back(write):
    first = build_environment(File(write(CLEAN), start={"new": 0.4, "worn": 0.6}))
    assert build_environment(first.spec).model.start.tolist() == [0.4, 0.6, 0]


@pytest.mark.parametrize(
    ("start", "message"),
    [("wron", "Did you mean 'worn'"), ("broken", "no actions"), (["new:0.5"], "sum to 1")],
)
def test_a_bad_start_is_refused(load, start, message):
    with pytest.raises(InputError, match=message):
        load(CLEAN, start=start)


STEPPED = "step," + HEADER


def test_rows_with_steps_give_layers_and_a_horizon(load, optimum):
    mdp = load(STEPPED + "0,a,x,a,1,1\n1,a,x,a,1,10\n")
    assert (optimum(mdp), optimum(mdp, 3)) == (11, 21)
    with pytest.raises(InputError, match=r"line 2.* count from 0"):
        load(STEPPED + "1,a,x,a,1,1\n")
    with pytest.raises(InputError, match=r"line 2: the step 0\.5"):
        load(STEPPED + "0.5,a,x,a,1,1\n")


def test_a_row_without_a_step_serves_all_other_steps(load):
    mdp = load(STEPPED + ",a,x,a,1,1\n1,a,x,a,1,10\n")
    assert [mdp.mean_rewards[mdp.layer(h), 0, 0] for h in range(4)] == [1, 10, 1, 1]


def test_a_column_can_end_episodes(load, optimum):
    mdp = load("s,a,s',p,r,done\n0,0,0,0.5,1,TRUE\n0,0,0,0.5,1,\n")
    assert optimum(mdp, 3) == 1 + 0.5 + 0.25


def test_a_file_without_rewards_has_none(load):
    assert load(joined(lambda row: row[:4])).rewards is None


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        (CLEAN.replace("run,worn,0.25", "run,wron,0.25"), "line 3: the state 'wron' has no rows"),
        (CLEAN.replace("repair,new", "repair,New"), "typo of 'new'"),
        (CLEAN.replace("worn,repair", "worm,repair"), "line 6: the state 'worm' is never entered"),
        (CLEAN + "new,Run,new,1,0\n", "line 7: the action 'Run'"),
        (HEADER + "0,0,1,1,0\n1,0,2,1,0\n2,0,11,1,0\n", "line 4: the state '11'"),
        (HEADER + "0,0,1,1,0\n1,0,1O,1,0\n", "line 3: the state '1O'"),
        (CLEAN.replace("reward", "rewrad"), "'rewrad' is ignored"),
        (CLEAN.replace("reward", "cost"), "negate"),
    ],
)
def test_a_likely_typo_draws_a_warning(load, caplog, content, warning):
    load(content)
    assert warning in caplog.text


@pytest.mark.parametrize(
    "names", [("s1", "s2"), ("level 9", "level 10"), ("room A", "room B"), ("0", "1"), ("a", "b")]
)
def test_a_deliberate_terminal_state_draws_none(load, caplog, names):
    load(HEADER + "{0},go,{0},0.5,0\n{0},go,{1},0.5,1\n".format(*names))
    load(CLEAN)
    assert not caplog.text


def test_limits_and_missing_files_are_refused_before_reading(write, monkeypatch, tmp_path):
    with pytest.raises(InputError, match="no such file"):
        File(tmp_path / "absent.csv").build()
    with pytest.raises(InputError, match="folder"):
        File(tmp_path).build()
    with pytest.raises(InputError, match="step 1e"):
        File(write(STEPPED + "1e12,a,x,a,1,1\n")).build()
    monkeypatch.setattr(limits, "FILE_BYTES", 10)
    with pytest.raises(InputError, match="limit of 10"):
        File(write(CLEAN)).build()


@pytest.mark.slow
def test_a_long_file_is_read_whole_in_a_few_hundred_bytes_a_row(write):
    count = 30_000
    rows = "".join(f"{s};0;{(s + 1) % count};1;{s},5\n" for s in range(count))
    path = write(HEADER.replace(",", ";") + rows)
    tracemalloc.start()
    mdp = File(path).build()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(mdp.rewards, np.arange(count) + 0.5)
    assert peak < 500 * count


PIECES = [*',;\t|" \n\r#%/.-()\0é', "start", "step", "0", "1", "99999", "1e9", "nan", "²", "٣"]


@st.composite
def damaged(draw):
    text = draw(st.sampled_from([CLEAN, GERMAN, STEPPED + ",0,0,1,1,2\n1,0,0,0,1,3\n"]))
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, len(text)))
        text = text[:at] + draw(st.sampled_from(PIECES)) + text[at + draw(st.integers(0, 4)) :]
    return text.encode()


@settings(max_examples=400)
@given(
    damaged() | st.binary(max_size=200) | st.text(max_size=80).map(lambda t: (HEADER + t).encode()),
    st.none() | st.text(max_size=5) | st.lists(st.sampled_from(["new:1", "0:1/0", 0, "x"])),
)
@pytest.mark.slow
def test_any_bytes_give_a_valid_problem_or_an_input_error(load, content, start):
    with contextlib.suppress(InputError):
        mdp = load(content, start=start)
        assert isinstance(mdp, MDP)
        assert mdp.expect(1.0)[mdp.widths > 0] == pytest.approx(1)
        assert mdp.start.sum() == pytest.approx(1)


def test_rows_that_the_start_cannot_reach_draw_a_warning(tmp_path, caplog):
    rows = "Burnt,order,Fed,1\nHungry,cook,Burnt,1\nHungry,order,Fed,1\n"
    (path := tmp_path / "sorted.csv").write_text(f"state,action,next_state,probability\n{rows}")
    prefrl.create("environment", f"file:{path}").build()
    assert "'Hungry' cannot be reached from the start, 'Burnt'" in caplog.text
