import json
import subprocess
import sys
import time

import pytest

from prefrl import Study, sweep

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


def test_a_cluster_that_loses_a_worker_gives_the_local_results(
    dask, spawn, experiment, wait_for_runs, tmp_path
):
    record = tmp_path / "scheduler.json"
    scheduler = dask("scheduler", "--port", 0, "--scheduler-file", record)
    while not (record.exists() and record.read_text().endswith("}")):
        assert scheduler.poll() is None
        time.sleep(0.1)
    address = json.loads(record.read_text())["address"]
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
