"""Damaged files, scarce resources and odd consoles."""

import shutil
import sqlite3
from pathlib import Path

import pytest

import prefrl
from prefrl import Experiment, InputError, limits
from prefrl.storage import file


@pytest.fixture
def study(tmp_path):
    return Path(shutil.copy(Path(__file__).parents[1] / "released/format-1/sweep.db", tmp_path))


@pytest.mark.parametrize("cut", [1, 100, 5000, 30_000, 36_700])
def test_a_study_that_is_cut_short_is_called_damaged_and_left_alone(cut, study, cli):
    study.write_bytes(content := study.read_bytes()[:-cut])
    for command in ("export", study), ("compose", "--learner", "bsad", "--out", study):
        status, out, err = cli(*command)
        assert (status, out) == (2, "") and "is damaged" in err
    assert study.read_bytes() == content


def test_a_busy_study_and_a_read_only_folder_say_so(study, cli, monkeypatch):
    monkeypatch.setattr(file, "WAIT_SECONDS", 0)
    other = sqlite3.connect(study)
    other.execute("BEGIN EXCLUSIVE")
    assert "is busy" in cli("export", study).err
    other.close()
    monkeypatch.setattr(file.os, "access", lambda path, mode: path != study.parent)
    assert "its folder is read-only" in cli("compose", "--learner", "bsad", "--out", study).err


def test_a_name_that_looks_like_an_address_is_a_file_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = prefrl.compose("bsad", out="file:x.db")
    assert [path.name for path in tmp_path.iterdir()] == ["file:x.db"]
    assert list(prefrl.Study("file:x.db").results()) == [result]


@pytest.mark.slow
def test_a_damaged_cache_costs_only_a_compilation(tmp_path, monkeypatch):
    def triple(x):
        return 3 * x

    monkeypatch.setenv("PREFRL_CACHE", str(tmp_path))
    assert prefrl.jit(triple)(2) == 6
    (file,) = tmp_path.rglob("*.nb*")
    whole = file.read_bytes()
    for content in whole, b"", whole[:-9], whole[:500] + bytes(500) + whole[1000:]:
        file.write_bytes(content)
        assert (compiled := prefrl.jit(triple))(2) == 6
        assert sum(compiled.dispatcher.stats.cache_hits.values()) == (content == whole)

    def full(*_):
        raise OSError(28, "No space left on device")

    file.unlink()
    monkeypatch.setattr("os.fsync", full)
    assert prefrl.jit(triple)(2) == 6


def test_the_limit_on_mixes_holds_for_all_groups_together(tmp_path):
    group = Experiment(learners="bsad", horizon=range(1, 301), episodes=range(200))
    with pytest.raises(InputError, match="120,000 mixes"):
        prefrl.sweep([group, group], tmp_path / "s.db")


def test_a_learner_refuses_a_large_problem_before_it_is_built(monkeypatch):
    monkeypatch.setattr(prefrl.MDP, "from_columns", None)
    with pytest.raises(InputError, match="active handles at most"):
        prefrl.compose("active", env="random:states=1000000")


def test_memory_is_what_a_container_or_a_job_allows(tmp_path, monkeypatch):
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text("0::/job/step\n")
    (step := tmp_path / "sys/fs/cgroup/job/step").mkdir(parents=True)
    (step / "memory.max").write_text("max\n")
    (step.parent / "memory.max").write_text("1000\n")
    assert list(limits._control_group_limits(tmp_path)) == [1000]
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "3")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "2")
    assert limits._memory.__wrapped__() == 6 * 2**20


@pytest.mark.slow
def test_a_windows_code_page_and_a_disabled_compiler_do_no_harm(spawn):
    listing = spawn("plugins", env={"PYTHONIOENCODING": "cp1252"}, encoding="cp1252")
    assert "bsad" in listing.communicate()[0] and listing.returncode == 0
    plain = spawn("compose", "--learner", "bsad", env={"NUMBA_DISABLE_JIT": "1"})
    assert "1.81, which is the optimum" in plain.communicate()[0]


def test_a_sweep_refuses_a_study_with_any_zeroed_page_that_reading_would(tmp_path):
    experiment = Experiment(learners=["bsad", "active"], seeds=2, queries=30)
    whole, refused = prefrl.sweep(experiment, out := tmp_path / "s.db", jobs=1).path.read_bytes(), 0
    for at in range(4096, len(whole), 4096):
        out.write_bytes(content := whole[:at] + bytes(4096) + whole[at + 4096 :])
        try:
            list(prefrl.Study(out).results())
        except InputError:
            refused += 1
            with pytest.raises(InputError, match="is damaged"):
                prefrl.sweep(experiment, out, jobs=1)
            assert out.read_bytes() == content
    assert refused > 5
