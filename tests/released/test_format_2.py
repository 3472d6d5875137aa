"""Studies, policies and reward models of the second release, beside what it made of them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import prefrl
from prefrl import Answer, Interview, Policy, RewardModel
from tests.released.test_format_1 import migrate

FOLDER = Path(__file__).with_name("format-2")
SAVED = json.loads((FOLDER / "saved.json").read_text())


@pytest.fixture
def copy(tmp_path):
    return lambda name: Path(shutil.copy(FOLDER / f"{name}.db", tmp_path))


@pytest.mark.parametrize("migrated", [False, True])
@pytest.mark.parametrize("export", sorted(path.name for path in FOLDER.glob("*.jsonl")))
def test_an_export_has_all_that_it_had(export, migrated, copy, cli):
    name, what, _ = export.split(".")
    study = copy(name)
    if migrated:
        migrate(study)
    then = [json.loads(line) for line in (FOLDER / export).read_text().splitlines()]
    now = cli("export", study, "--what", what, "--json").lines
    assert [{key: row[key] for key in old} for row, old in zip(now, then, strict=True)] == then
    assert (study.read_bytes() == (FOLDER / study.name).read_bytes()) != migrated


def test_a_sweep_finds_its_runs_finished(copy, cli):
    assert "0 new runs" in cli("sweep", FOLDER / "sweep.toml", "--out", copy("sweep")).out


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.db")))
def test_a_report_leaves_the_file_alone(name, copy, tmp_path):
    study = copy(name)
    assert prefrl.Study(study).report(tmp_path / "report").stat().st_size > 1000
    assert study.read_bytes() == (FOLDER / study.name).read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["unfinished", "replayed", "continuous"])
def test_a_study_goes_on_and_keeps_its_answers(name, copy):
    study = copy(name)
    before = list(prefrl.Study(study).table("answers"))
    with Interview(study, queries=12) as interview:
        question = interview.ask()
        interview.tell(question, Answer.TIE)
        assert (interview.baseline is not None) == (name == "unfinished")
    assert question.number == before[-1]["question"] + 1
    assert list(prefrl.Study(study).table("answers"))[:-1] == before


def test_a_table_acts_and_pays_as_it_did():
    policy, then = Policy.load(FOLDER / "table-policy.npz"), SAVED["table"]
    model = RewardModel.load(FOLDER / "table-reward.npz")
    assert [policy(then["state"], step) for step in range(5)] == then["actions"]
    assert model(*then["step"]) == pytest.approx(then["reward"])
    assert model.trade_offs()["late"] == pytest.approx(then["trade_offs"]["late"])


def test_a_network_acts_and_pays_as_it_did():
    policy, then = Policy.load(FOLDER / "network-policy.npz"), SAVED["network"]
    model, (before, after) = RewardModel.load(FOLDER / "network-reward.npz"), then["observations"]
    np.testing.assert_allclose([policy(before), policy(after)], then["actions"], rtol=1e-6)
    assert model(before, [0.5], after) == pytest.approx(then["reward"])
