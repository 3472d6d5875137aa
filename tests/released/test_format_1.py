"""Studies that the first release wrote, beside what it exported from them."""

import json
import shutil
import sqlite3
from pathlib import Path

import pytest

import prefrl
from prefrl import Answer, Interview
from prefrl.storage import migration
from prefrl.storage.store import Store

FOLDER = Path(__file__).with_name("format-1")
EXPORTS = sorted(path.name for path in FOLDER.glob("*.jsonl"))


@pytest.fixture
def copy(tmp_path):
    return lambda name: Path(shutil.copy(FOLDER / f"{name}.db", tmp_path))


def migrate(path):
    with Store(path, write=True) as store, store.writing():
        pass


def version(path):
    with sqlite3.connect(path) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.parametrize("migrated", [False, True])
@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_has_all_that_it_had_and_reading_changes_nothing(export, migrated, copy, cli):
    name, what, _ = export.split(".")
    study = copy(name)
    if migrated:
        migrate(study)
    before = study.read_bytes()
    then = [json.loads(line) for line in (FOLDER / export).read_text().splitlines()]
    now = cli("export", study, "--what", what, "--json").lines
    assert [{key: row[key] for key in then[0]} for row in now] == then
    assert study.read_bytes() == before
    assert version(study) == (3 if migrated else 1)


def test_a_sweep_finds_its_runs_finished(copy, cli):
    assert "0 new runs" in cli("sweep", FOLDER / "sweep.toml", "--out", copy("sweep")).out


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sweep", "finished", "unfinished", "black-box"])
def test_a_report_leaves_the_file_alone(name, copy, tmp_path):
    study = copy(name)
    before = study.read_bytes()
    assert prefrl.Study(study).report(tmp_path / "report").stat().st_size > 1000
    assert study.read_bytes() == before


@pytest.mark.slow
@pytest.mark.parametrize("name", ["unfinished", "black-box"])
def test_a_study_goes_on_and_keeps_its_answers(name, copy):
    study = copy(name)
    before = list(prefrl.Study(study).table("answers"))
    interview = Interview(study)
    question = interview.ask()
    assert question.number == len(before) + 1
    interview.tell(question, Answer.TIE)
    assert list(prefrl.Study(study).table("answers"))[:-1] == before
    assert [result.queries for result in prefrl.Study(study).results()] == [len(before) + 1]


def test_a_migration_that_fails_at_its_end_leaves_format_1_whole(copy, monkeypatch):
    study = copy("unfinished")
    before = study.read_bytes()
    with Store(study, write=True) as store, pytest.raises(prefrl.PrefrlError):
        monkeypatch.setattr(migration, "FORMAT", "not a number (")
        store.plan([])
    assert study.read_bytes() == before
