"""Raw exports: their reading, the bins that are learned, and the policy at work."""

import csv
import datetime
import io
import json

import numpy as np
import pytest
from click.testing import CliRunner

import prefrl
from prefrl import InputError, Policy
from prefrl.cli import main
from prefrl.planners.estimation import LOOKAHEAD, corrections, estimate_table
from prefrl.problems.building import build_environment, build_problem
from prefrl.runs.off_policy import Fitted, Jackknife, margin
from prefrl_envs import LogFile

HEADER = "when,oven,soot,noise,shift,job,cost\n"
NAMES = {"episode": "oven", "time": "when", "action": "job", "outcomes": ["cost:-"]}
READINGS = "soot", "noise", "shift"
DAY = datetime.datetime(2025, 1, 1, 6)


def ovens(units=8, days=150, stamp="%Y-%m-%d %H:%M"):
    """Soot rises by 1 a day, and costs its own amount. Cleaning costs 8 and leaves 0.5.

    A cycle of n days costs ((n - 1)² / 2 + 8) / n a day, which is least, 3.125, at 4.
    """
    rng, rows = np.random.default_rng(0), []
    for unit in range(units):
        soot = 0.5
        for day in range(days):
            clean = soot > 7 or rng.random() < 0.1
            when, shift = DAY + datetime.timedelta(day), rng.choice(["early", "late"])
            job, cost = ("clean", 8) if clean else ("bake", soot)
            rows.append(f"{when:{stamp}},O{unit},{soot},{rng.normal():.2f},{shift},{job},{cost}\n")
            soot = 0.5 if clean else soot + 1
    return rows


@pytest.fixture
def raw(write):
    def raw(rows, header=HEADER, **options):
        given = {"observations": READINGS} | NAMES | options
        return LogFile(write(header + "".join(rows)), **given).build()

    return raw


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ovens")
    (folder / "log.csv").write_text(HEADER + "".join(ovens()))
    log = LogFile(folder / "log.csv", observations=READINGS, **NAMES)
    reward, study = "weighted:weights=[cost:-1]", folder / "study.db"
    return prefrl.compose("active", None, log, reward, queries=3, out=study), log, study


def test_bins_follow_the_reading_that_matters_and_their_names_are_true(raw):
    mdp = raw(ovens())
    assert list(mdp.labels.attributes) == ["soot"]
    for soot, state in set(zip(mdp.log.readings[:, 0], mdp.log.states, strict=True)):
        assert eval(mdp.labels.state(state), {"soot": soot})


def test_a_name_that_matters_splits_a_bin(raw):
    rows = [r.replace("\n", "e1\n") if "late" in r else r for r in ovens()]
    mdp = raw(rows, observations=["shift", "noise"])
    assert mdp.labels.states == ("shift is early", "shift is late")


@pytest.mark.slow
def test_an_ongoing_operation_is_judged_per_step_against_its_log(learned):
    result, log, _ = learned
    logged = log.build().log.outcomes.mean()
    assert result.outcomes["cost"] == pytest.approx(3.125, abs=0.02)
    assert result.value == pytest.approx(-3.125, abs=0.02)
    assert result.baseline["outcomes"]["cost"] == pytest.approx(logged)
    gain = result.baseline["gain"]
    assert 0 < gain["low"] < logged - 3.125 < gain["high"]
    assert result.findings["per_step"] and result.optimal_value is None
    assert {len(side[0].actions) for answer in result.answers for side in answer.sides} == {10}


@pytest.mark.slow
def test_the_policy_takes_raw_values_from_a_file_or_a_study(learned, tmp_path):
    result, _, study = learned
    result.policy.save(tmp_path / "policy.npz")
    for policy in Policy.load(tmp_path / "policy.npz"), next(prefrl.Study(study).results()).policy:
        jobs = [policy({"Soot": soot, "oven": "O1"}) for soot in (0.5, "2.5", 3.5, 40)]
        assert jobs == ["bake", "bake", "clean", "clean"]
    with pytest.raises(InputError, match="lacks soot"):
        result.policy({"noise": 1, "shift": "late", "oven": "O1"})


@pytest.mark.slow
def test_a_rule_of_the_readings_is_judged_like_a_policy(learned):
    found = prefrl.evaluate(lambda row: "clean" if row["soot"] > 5 else "bake", learned[1])
    assert found.outcomes["cost"] == pytest.approx((25 / 2 + 8) / 6, abs=0.02)


@pytest.mark.slow
def test_apply_adds_the_action_and_flags_what_the_log_never_saw(learned, write):
    table = write("id;Soot;shift;noise\n=1;0,5;late;-1,5\n2;3,5;night;0\n3;40;late;0\n4;;late;9\n")
    printed = CliRunner().invoke(main, ["apply", str(learned[2]), str(table)]).stdout
    rows = list(csv.DictReader(io.StringIO(printed), delimiter=";"))
    assert [row["recommended"] for row in rows[:3]] == ["bake", "clean", "clean"]
    reasons = ["", "shift is new", "soot is too high", "soot is missing; noise is too high"]
    assert [row["unlike_log"] for row in rows] == reasons
    assert (rows[0]["id"], rows[0]["noise"]) == ("'=1", "-1,5")
    printed = CliRunner().invoke(main, ["apply", str(learned[2]), str(table), "--json"]).stdout
    assert json.loads(printed.splitlines()[0])["Soot"] == 0.5
    with pytest.raises(InputError, match=r"'soot'.* It has 'id', 'smoke'"):
        main.commands["apply"].callback(str(learned[2]), str(write("id,smoke\n1,2\n")), False)


@pytest.mark.parametrize(
    "stamp",
    [
        "%d.%m.%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d %b %Y",
        "%Y%m%d",
        "%Y-%m-%dT%H:%M:%S.5+01:00",
        "%j",
    ],
)
def test_any_spelling_of_time_and_any_order_of_rows_give_the_same_problem(raw, stamp):
    rows = ovens(2, 45, stamp)
    shuffled = [rows[0], *np.random.default_rng(0).permutation(rows[1:])]
    assert raw(shuffled).digest == raw(ovens(2, 45)).digest


def test_an_ambiguous_date_is_refused_by_name_until_its_order_is_given(raw):
    rows = ovens(2, 12, "%d/%m/%Y")
    with pytest.raises(InputError, match=r"'when' has ambiguous dates, such as 02/01/2025.*=dmy"):
        raw(rows)
    assert raw(rows, dates="dmy").digest == raw(ovens(2, 12)).digest


def test_a_long_gap_splits_an_episode_and_a_weekend_does_not(raw):
    rows = ovens(1, 60)
    log = raw(rows[:10] + rows[12:30] + rows[40:]).log
    assert (np.diff(log.offsets).tolist(), log.units.tolist()) == ([27, 19], [0, 0])


def test_a_missing_reading_is_the_last_known_one_of_its_unit(raw, caplog):
    rows = [row.split(",") for row in ovens(2, 40)]
    rows[2][2], rows[3][2], rows[40][2] = "", "Bad input", "NaN"
    soot = raw(map(",".join, rows)).log.readings[:, 0]
    assert soot[:4].tolist() == [0.5, 1.5, 1.5, 1.5]
    assert soot[39] == 2.5  # the median, as the second oven has had no reading yet
    assert "line 5: the soot 'Bad input' is no number" in caplog.text


def test_units_end_where_a_column_changes_only_in_last_rows(raw, caplog):
    rows = [
        r[:-1] + (",scrapped\n" if at in (19, 39, 79) else ",ok\n")
        for at, r in enumerate(ovens(4, 20))
    ]
    log = raw(rows, HEADER[:-1] + ",status\n").log
    assert log.terminated.tolist() == [True, True, False, True]
    assert np.diff(log.offsets).tolist() == [20, 20, 19, 20]
    assert "3 units count as ended for good, since 'status'" in caplog.text


@pytest.mark.parametrize("sooty", [True, False])
def test_units_that_vanish_have_ended_only_if_a_reading_foretells_it(raw, sooty):
    rng, rows, kept = np.random.default_rng(1), ovens(40, 30), []
    for unit in range(40):
        own = rows[30 * unit : 30 * unit + 30]
        stops = (
            [at for at, row in enumerate(own) if ",6.5," in row]
            if sooty
            else rng.integers(5, 30, 1)
        )
        kept += own[: min([*stops, 29]) + 1]
    assert raw(kept).log.terminated.any() == sooty


def test_blank_and_continuous_actions_get_names(raw):
    blank = raw(row.replace("bake", "") for row in ovens(2, 40))
    assert set(blank.labels.actions) == {"(none)", "clean"}
    doses = raw(
        r.replace("bake", "0").replace("clean", f"5.{at}") for at, r in enumerate(ovens(2, 99))
    )
    assert doses.labels.actions[0] == "0" and 2 <= doses.actions <= 7


@pytest.mark.parametrize(
    ("options", "row", "message"),
    [
        ({"episode": "kiln"}, "", "episode 'kiln'.* It has 'when', 'oven', 'soot'"),
        ({"action": None}, "", "no column action. Name it with action=COLUMN. It has 'when'"),
        ({"observations": ["sot", "nois"]}, "", "observation 'sot'. Did you mean 'soot'"),
        ({"observations": []}, "", r"no column state.* observations=\[...\]. It has"),
        ({"observations": ["cost"]}, "", "'cost' is named twice"),
        ({"episode": None}, "", "the time of another.* episode=COLUMN"),
        ({}, "Total,O1,,,,,99\n", "line 82: this row looks like a total"),
        ({}, "2025-03-01,O1,3 g,1,late,bake,1\n", "line 82: the soot '3 g' is not a number"),
        ({}, "soon,O1,1,1,late,bake,1\n", "line 82: the when 'soon' is no date"),
    ],
)
def test_a_faulty_export_is_refused_with_its_remedy(raw, options, row, message):
    with pytest.raises(InputError, match=message):
        raw([*ovens(2, 40), row], **options)


def test_moving_within_a_bin_is_worth_what_it_brings_later():
    """A tank loses a tenth of its heat each step, and pays that out: heat is worth itself."""
    heat = np.random.default_rng(0).uniform(0, 10, 4000)
    action = np.arange(4000) % 2
    after = 0.9 * heat + 0.05 * action
    bins = prefrl.Bins([prefrl.Reading("heat", (), 5, (), (), ())], [prefrl.Split(0, 0, 5.0)])
    states, arrivals = (bins.states(column[:, None]) for column in (heat, after))
    steps = np.arange(4001), states, action, arrivals, np.zeros(4000, bool), 0.1 * heat
    log = prefrl.Dataset(*steps, readings=heat[:, None], final_readings=after[:, None])
    added = corrections(log, prefrl.Labels(bins=bins), np.eye(2)[[0, 0]])[:, 0]
    stays = states == arrivals
    worth = 0.1 / (1 - 0.9 * LOOKAHEAD)
    assert np.polyfit((after - heat)[stays], added[stays], 1)[0] == pytest.approx(worth, rel=0.1)


@pytest.mark.slow
def test_a_policy_fitted_to_pure_noise_is_credited_with_no_gain():
    """All ten actions are worth 0, and the luckiest of them looks like 1.5 standard errors."""
    rng, labels, found = np.random.default_rng(0), prefrl.Labels(outcomes=["cash"]), []
    for _ in range(60):
        zeros, cash = np.zeros(400, int), rng.normal(size=(400, 1))
        steps = zeros, np.arange(400) % 10, zeros, np.ones(400, bool), None, cash
        log = prefrl.Dataset(np.arange(401), *steps, units=np.arange(400) // 40)
        mdp = estimate_table(log, 1, 10, labels)
        problem = build_problem(build_environment(mdp), None, 1, None)[0]
        rewards = mdp.mean_outcomes[0, ..., 0]
        policy = rewards.argmax(axis=1)[None]
        values = Jackknife(problem).of(policy, Fitted(rewards, np.ones(1)))
        found.append([rewards.max(), values.mean(), abs(values.mean()) < margin(values)[0]])
    claimed, honest, covered = np.mean(found, axis=0)
    assert claimed > 0.2 and abs(honest) < 0.1 and covered > 0.7
