import sqlite3
import time

import pytest


@pytest.fixture
def experiment(tmp_path):
    """Writes an experiment file."""

    def write(text, name="experiment.toml"):
        (path := tmp_path / name).write_text(text)
        return path

    return write


@pytest.fixture
def wait_for_runs():
    """Returns once a sweep in another process has committed that many runs."""

    def wait(path, count, process):
        while process.poll() is None:
            try:
                with sqlite3.connect(f"file:{path}?mode=ro", uri=True) as connection:
                    if connection.execute("SELECT count(*) FROM runs").fetchone()[0] >= count:
                        return
            except sqlite3.OperationalError:
                pass
            time.sleep(0.02)
        pytest.fail(f"the sweep ended early: {process.communicate()}")

    return wait
