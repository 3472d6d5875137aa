"""Logs of states as other systems write them."""

import pytest

from prefrl import InputError
from prefrl_envs import LogFile

CLEAN = "episode,state,action,reward\n" + "".join(
    f"{e},new,run,9\n{e},worn,run,2\n{e},worn,fix,-1\n{e},new,run,9\n" for e in range(3)
)
# Waiting brings 1, and leaving 2. In three steps the best is 4, and never 6.
STEPS = ["0,0,1,0,0", "0,0,1,0,0", "0,0,1,{},1", "0,1,2,1,0", "0,0,1,0,0", "0,1,2,1,0"]


@pytest.fixture
def logged(write):
    return lambda content, **options: LogFile(write(content), **options).build()


def test_rows_are_put_in_order_by_a_column_of_dates(logged, optimum):
    header, *rows = CLEAN.splitlines()
    dated = [f"{row},2024-05-{1 + at % 4 // 2:02}" for at, row in enumerate(rows)]
    mdp = logged("\n".join([f"{header},Date", *dated[::-1]]))
    assert [mdp.labels.action(a) for a in mdp.log.actions[:4]] == ["run", "run", "fix", "run"]
    assert optimum(mdp) == optimum(logged(CLEAN)) == 19


def test_a_duration_headed_time_does_not_reorder_rows(logged, caplog):
    header, *rows = CLEAN.splitlines()
    timed = [f"{header},time", *(f"{row},{at * 7 % 5}" for at, row in enumerate(rows))]
    assert logged("\n".join(timed)).digest == logged(CLEAN).digest
    assert "give time=time" in caplog.text


@pytest.mark.parametrize(("flags", "limit"), [("terminals,timeouts", 0), ("done,timeout", 1)])
def test_flags_part_a_flat_log_and_a_timeout_is_no_ending(logged, optimum, flags, limit):
    mdp = logged("\n".join([f"observations,actions,rewards,{flags}", *STEPS]).format(limit))
    assert mdp.log.terminated.tolist() == [False, True, True]
    assert optimum(mdp) == 4


@pytest.mark.parametrize("name", ["Total", "Σ"])
def test_a_subtotal_is_refused_by_its_line(logged, name):
    with pytest.raises(InputError, match="line 14: this row looks like a total"):
        logged(f"{CLEAN}2,{name},,19\n")


def test_names_that_differ_in_case_are_one(logged, caplog):
    assert logged(CLEAN.replace("1,worn", "1,Worn")).digest == logged(CLEAN).digest
    assert "line 7: the state 'Worn'" in caplog.text


def test_a_sensor_as_the_state_is_told_of_observations(logged):
    rows = "".join(f"1,{20 + at / 7:.2f},run\n" for at in range(99))
    with pytest.raises(InputError, match=r"observations=\[state\]"):
        logged(f"episode,state,action\n{rows}")
