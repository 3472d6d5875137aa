import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import prefrl
from prefrl import Experiment, Study, sweep

EXPERIMENT = """
learners = ["bsad:batch_size=[8,16]"]
envs = ["file:{table}", "random:200"]
horizon = 3
episodes = 20_000
seeds = 25
"""


@pytest.fixture
def dask(tmp_path):
    """Starts `dask ...` on loopback, in an empty folder."""
    started, folder = [], tmp_path / "cluster"
    folder.mkdir()

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *map(str, arguments), "--host", "127.0.0.1"]
        command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        started.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def address(dask, tmp_path):
    record = tmp_path / "scheduler.json"
    scheduler = dask("scheduler", "--port", 0, "--scheduler-file", record)
    while not (record.exists() and record.read_text().endswith("}")):
        assert scheduler.poll() is None
        time.sleep(0.1)
    return json.loads(record.read_text())["address"]


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_local_results(
    dask, address, spawn, experiment, wait_for_runs, tmp_path
):
    doomed = dask("worker", address, "--nthreads", 1, "--no-nanny")

    # A relative path, which the workers cannot open from their folder
    rows = "state,action,next_state,probability,reward\na,x,a,0.5,1\na,x,b,0.5,0\na,y,a,1,0.4\n"
    (tmp_path / "table.csv").write_text(rows)
    file = experiment(EXPERIMENT.format(table="table.csv"))
    process = spawn("sweep", file, "--out", tmp_path / "cluster.db", "--scheduler", address)
    wait_for_runs(tmp_path / "cluster.db", 3, process)
    doomed.kill()
    assert len(list(Study(tmp_path / "cluster.db").results())) < 100
    dask("worker", address, "--nthreads", 2, "--no-nanny")
    _, err = process.communicate(timeout=200)
    assert process.returncode == 0, err

    local = list(sweep(file, tmp_path / "local.db", jobs=1).results())
    assert len(local) == 100 and list(Study(tmp_path / "cluster.db").results()) == local


PLUGIN = """
import prefrl

def flat(trajectory):
    from prices.today import PRICE
    return {factor} * PRICE

@prefrl.hookimpl
def prefrl_rewards():
    return dict(flat=flat)
"""


@pytest.mark.slow
def test_workers_get_an_edited_plugin_file_and_the_modules_beside_it(
    dask, address, tmp_path, fresh_registry
):
    dask("worker", address, "--nthreads", 1, "--no-nanny")
    (tmp_path / "prices").mkdir()
    for factor, price in (1, 1), (7, 1), (7, 2):
        (plugin := tmp_path / "flat.py").write_text(PLUGIN.format(factor=factor))
        (module := tmp_path / "prices/today.py").write_text(f"PRICE = {price}")
        prefrl.load_plugin(plugin)
        plugin.unlink()  # as on another machine
        module.unlink()
        experiment = Experiment(learners="bsad", rewards="flat", episodes=9)
        study = sweep(experiment, tmp_path / f"{factor}{price}.db", scheduler=address)
        assert [result.value for result in study.results()] == [pytest.approx(factor * price)]


def test_a_run_that_kills_its_worker_fails_alone(tmp_path):
    class Fragile(ThreadPoolExecutor):
        """As Dask does, it gives up all that was queued beside seed 2."""

        def submit(self, perform, task):
            doomed = 2 in task.seeds or (task.seeds[0] > 2 and task.seeds[0] not in tried)
            tried.update(task.seeds)
            return super().submit((lambda _: 1 / 0) if doomed else perform, task)

    tried = set()

    with Fragile(1) as executor:
        study = sweep(Experiment(learners="bsad", seeds=8), tmp_path / "s.db", executor=executor)
    assert [failure.seed for failure in study.failures()] == [2]
    assert len(list(study.results())) == 7
