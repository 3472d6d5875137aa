import concurrent.futures
import functools
import os
import resource
import signal
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from prefrl import MDP, Answer, Experiment, InputError, Study, compose, sweep
from prefrl.storage.store import Store

LONG = 'learners = ["bsad:batch_size=[8,16]"]\noracles = ["bt"]\nseeds = 60\n'


def results(path):
    return list(Study(path).results())


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    study = tmp_path_factory.mktemp("unbroken") / "study.db"
    experiment = Experiment(learners="bsad:batch_size=[8,16]", oracles="bt", seeds=60)
    return list(sweep(experiment, study, jobs=1).results())


@pytest.mark.slow
def test_a_sweep_is_the_product_of_its_lists_and_equals_compose(cli, experiment, tmp_path):
    file = experiment(
        'learners = ["bsad:[2,4]", {name = "bsad", batch_size = 8, delta = [0.1, 0.2]}]\n'
        'oracles = ["zero-one", "bt"]\nenvs = ["bandit:utilities=[0,1]", "lottery"]\n'
        "episodes = [100, 2_000]\nseed = 3\nseeds = 2\n"
    )
    assert cli("sweep", file, "--out", tmp_path / "s.db", "--jobs", 1).status == 0
    found = results(tmp_path / "s.db")
    assert len(found) == 4 * 2 * 2 * 2 * 2
    assert compose("bsad:8,delta=0.2", "bt", episodes=2000, seed=4) in found


@pytest.mark.slow
def test_two_workers_give_the_numbers_of_one(unbroken, experiment, tmp_path):
    found = list(sweep(experiment(LONG), tmp_path / "s.db", jobs=2).results())
    assert found == unbroken and [r.curve for r in found] == [r.curve for r in unbroken]


def test_more_seeds_and_learners_run_only_what_is_new(cli, experiment, tmp_path):
    command = "--out", tmp_path / "s.db", "--jobs", 1
    cli("sweep", experiment('learners = ["bsad"]\nseeds = 2'), *command)
    before = [r.to_dict() for r in results(tmp_path / "s.db")]
    out = cli("sweep", experiment('learners = ["bsad:4", "bsad"]\nseeds = 3'), *command).out
    assert "4 new runs, 2 already done" in out
    assert [r.to_dict() for r in results(tmp_path / "s.db")][:2] == before  # seconds too


def test_compose_writes_and_reads_the_same_store(cli, experiment, tmp_path):
    command = "compose", "--learner", "bsad", "--out", tmp_path / "s.db", "--json"
    first = cli(*command).lines
    assert cli(*command).lines == first == cli("export", tmp_path / "s.db", "--json").lines
    assert (
        "0 new runs"
        in cli("sweep", experiment('learners = "bsad"'), "--out", tmp_path / "s.db").out
    )


def test_a_changed_input_file_is_a_new_mix(experiment, tmp_path):
    file = experiment('learners = ["bsad"]\nenvs = ["file:beside.csv"]')
    for prize in 1, 2:
        rows = f"state,action,next_state,probability,reward\na,x,b,1,{prize}\na,y,b,1,0\n"
        (tmp_path / "beside.csv").write_text(rows)
        study = sweep(file, tmp_path / "s.db")
    assert [result.value for result in study.results()] == [1, 2]


@pytest.mark.parametrize(
    ("how", "jobs"), [(signal.SIGKILL, 2), (signal.SIGINT, 2), (signal.SIGINT, 1)]
)
@pytest.mark.slow
def test_an_interrupted_sweep_ends_with_the_same_numbers(
    unbroken, experiment, spawn, wait_for_runs, tmp_path, how, jobs
):
    study = tmp_path / "s.db"
    process = spawn("sweep", experiment(LONG.replace("60", "6000")), "--out", study, "--jobs", jobs)
    wait_for_runs(study, 5, process)
    children = psutil.Process(process.pid).children(recursive=True)
    (os.kill if how == signal.SIGKILL else os.killpg)(process.pid, how)
    _, err = process.communicate(timeout=60)  # the workers share the pipes, so they have ended
    assert how == signal.SIGKILL or (process.returncode == 130 and "Traceback" not in err)
    assert len(children) >= jobs or jobs == 1
    found = sweep(experiment(LONG), study, jobs=1).results()
    assert [result for result in found if result.seed < 60] == unbroken


@pytest.mark.slow
def test_a_full_disk_loses_nothing(unbroken, experiment, spawn, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    command = "sweep", experiment(LONG), "--out", tmp_path / "s.db", "--jobs", 1
    process = spawn(*command, preexec_fn=limit_file_size)
    _, err = process.communicate()
    assert process.returncode == 1 and "Cannot write" in err and "Traceback" not in err
    assert 0 < len(results(tmp_path / "s.db")) < 120
    assert list(sweep(experiment(LONG), tmp_path / "s.db", jobs=1).results()) == unbroken


def test_a_failed_run_is_recorded_and_the_others_go_on(cli, experiment, tmp_path, fresh_registry):
    (tmp_path / "flaky.py").write_text(
        "import prefrl\ndef flaky(world):\n    assert world.rng.random() < 0.5, 'unlucky'\n"
        "@prefrl.hookimpl\ndef prefrl_learners(): return {'flaky': flaky}"
    )
    file = experiment('plugins = ["flaky.py"]\nlearners = ["flaky", "bsad"]\nseeds = 8')
    status, _, err = cli("sweep", file, "--out", tmp_path / "s.db", "--jobs", 1)
    failures = Study(tmp_path / "s.db").failures()
    assert status == 1 and "unlucky" in err and "unlucky" in failures[0].error
    assert 0 < len(failures) < 8 and len(failures) + len(results(tmp_path / "s.db")) == 16


@pytest.mark.slow
def test_local_learners_run_on_workers_and_one_that_kills_its_process_is_recorded(tmp_path):
    def crashing(world):
        os._exit(1)

    class Local:
        def learn(self, world):
            world.recommend(np.ones((2, 5), dtype=int) * [1, 1, 0, 0, 0])

    study = sweep(Experiment(learners=[crashing, Local()]), tmp_path / "s.db", jobs=2)
    assert [(result.learner, result.value) for result in study.results()] == [("Local", 1)]
    assert [failure.learner for failure in study.failures()] == ["crashing"]


def test_any_executor_serves_and_gets_a_large_table_only_when_it_lacks_it(tmp_path):
    sent = []

    class Counting(concurrent.futures.ThreadPoolExecutor):
        def submit(self, function, task):
            sent.append(task.parcel is not None)
            return super().submit(function, task)

    big = Experiment(learners="bsad:batch_size=[1,2,3,4]", envs="random:300", episodes=50, seeds=5)
    with Counting(1) as executor:
        found = list(sweep(big, tmp_path / "a.db", executor=executor, jobs=1).results())
    assert found == list(sweep(big, tmp_path / "b.db", jobs=1).results())
    assert 1 <= sum(sent) <= 2 < len(sent)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('learners = ["bsad", "rlsiv"]', "Did you mean 'rlsvi'"),
        ('learners = ["bsad"]\nepisode = 5', "Did you mean 'episodes'"),
        ('learners = ["bsad"]\nseeds = "many"', "whole number"),
        ('learners = ["bsad"]\nseeds = [1, 2]', "whole number"),
        ('learners = ["bsad"]\ndiscount = "high"', "discount"),
        ('learners = ["bsad"]\noracles = ["bt", "numeric"]', "comparisons"),
        ('learners = ["bsad"]\noracles = ["terminal"]', "person"),
        ('learners = ["bsad:batch_size=[4,0]"]', "at least 1"),
        ("learners = []", "empty"),
        ("learners = [3]", "must be a spec"),
        ("seeds = 3", "no learners"),
        ("learners = [bsad]", "line 1"),
    ],
)
def test_the_whole_file_is_checked_before_any_run(cli, experiment, tmp_path, text, cause):
    status, _, err = cli("sweep", experiment(text), "--out", tmp_path / "s.db")
    assert status == 2 and cause in err and not (tmp_path / "s.db").exists()


def test_functions_with_one_name_are_refused(tmp_path):
    with pytest.raises(InputError, match="Name them apart"):
        sweep(Experiment(learners=[lambda w: None, lambda w: None]), tmp_path / "s.db")


@pytest.mark.parametrize("kind", ["text", "one byte", "database", "newer"])
def test_a_foreign_or_newer_file_is_left_as_it_is(cli, experiment, tmp_path, kind):
    path = tmp_path / "precious.db"
    if kind in ("text", "one byte"):
        path.write_text("my notes\n" * 50 if kind == "text" else "x")
    else:
        if kind == "newer":
            Store(path, write=True).close()
        connection = sqlite3.connect(path)
        connection.executescript("CREATE TABLE mine (x); PRAGMA user_version = 99")
        connection.close()
    before = path.read_bytes()
    for command in ("sweep", experiment(LONG), "--out", path), ("export", path), ("resume", path):
        status, _, err = cli(*command)
        assert status == 2 and ("newer format" if kind == "newer" else "not a prefrl study") in err
    assert path.read_bytes() == before


def test_one_process_writes_at_a_time(cli, experiment, tmp_path):
    with Store(tmp_path / "s.db", write=True):
        assert "Another process" in cli("sweep", experiment(LONG), "--out", tmp_path / "s.db").err


def test_results_go_into_a_data_frame(tmp_path):
    table = MDP.from_rows([(0, 0, 1, 1, 0), (0, 1, 1, 1, 3)])
    study = sweep(Experiment(learners="bsad", envs=table, seeds=3), tmp_path / "s.db", jobs=1)
    runs, curves = pd.DataFrame(study.table()), pd.DataFrame(study.table("curves"))
    assert runs["value"].tolist() == [3, 3, 3]
    assert curves.groupby("seed")["episodes"].max().tolist() == runs["episodes"].tolist()


@pytest.mark.slow
def test_a_study_of_format_1_opens_whole(cli, tmp_path):
    path = tmp_path / "old.db"
    path.write_bytes((Path(__file__).parent / "format-1.db").read_bytes())
    found = results(path)
    assert [(r.learner[:4], r.seed, r.stop) for r in found] == [
        *(("bsad", seed, "identified") for seed in (0, 1)),
        *(("rlsv", seed, "episodes") for seed in (0, 1)),
    ]
    assert found[0].value == found[0].curve[-1].value == pytest.approx(1.81)
    assert found[0].policy("common start") == "risky" and found[0].guarantee.batch_size == 32
    assert found[2].policy.labels.grid.rows[0] == "SFFF"
    assert cli("report", path, "--out", tmp_path / "report").status == 0


class Fixed:
    def __init__(self, action):
        self._action = action

    def learn(self, world):
        world.recommend(np.array([[self._action]]))


def fixed(action, world):
    Fixed(action).learn(world)


def test_objects_and_partials_that_differ_are_stored_apart(tmp_path):
    learners = [Fixed(0), Fixed(1), functools.partial(fixed, 2), functools.partial(fixed, 3)]
    experiment = Experiment(learners=learners, envs="bandit", episodes=list(np.array([5])))
    assert [r.value for r in sweep(experiment, tmp_path / "s.db", jobs=1).results()] == [
        0,
        0.25,
        0.5,
        0.75,
    ]


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.slow
def test_an_oracle_with_state_starts_each_run_afresh(tmp_path, jobs):
    class Tiring:
        asked = 0

        def compare(self, first, second, rng):
            self.asked += 1
            return Answer.TIE if self.asked > 10 else Answer.FIRST

    experiment = Experiment(learners="bsad", oracles=Tiring(), queries=15, seeds=6)
    assert {r.ties for r in sweep(experiment, tmp_path / "s.db", jobs=jobs).results()} == {5}


def test_a_reader_does_not_block_the_writer(tmp_path):
    reading = sweep(Experiment(learners="bsad", seeds=3), tmp_path / "s.db", jobs=1).results()
    next(reading)
    compose("bsad:4", out=tmp_path / "s.db")
    assert len(results(tmp_path / "s.db")) == 4


@pytest.mark.slow
def test_objects_and_closures_that_hold_other_numbers_are_new_mixes(tmp_path):
    class Capped:
        def __init__(self, cap):
            self.weights = np.array([cap])

        def score(self, trajectory):
            return min(self.weights[0], trajectory.rewards.sum())

    def capped(cap):
        return lambda trajectory: min(cap, trajectory.rewards.sum())

    for reward in Capped(0.5), Capped(1), Capped(1), capped(0.25), capped(0.75), capped(0.75):
        study = sweep(Experiment(learners="bsad", rewards=reward, episodes=0), tmp_path / "s.db")
    assert [result.optimal_value for result in study.results()] == pytest.approx(
        [0.5, 1, 0.25, 0.75]
    )
