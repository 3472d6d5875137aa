"""prefrl replaces or deletes only what it wrote, and only once the new file is whole."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import prefrl
from prefrl import Answer, InputError, Interview, Policy, RewardModel

RELEASED = Path(__file__).parent.parent / "released"
TOTALS = "first_cost,second_cost,answer\n1,2,first\n3,1,second\n2,5,first\n1,3,second\n"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("d").mkdir()
    Path("totals.csv").write_text(TOTALS)
    shutil.copy(RELEASED / "format-2" / "unfinished.db", "study.db")
    shutil.copy(RELEASED / "format-1" / "sweep.db", "sweep.db")


def contents(folder="d"):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


COMMANDS = {
    "fit": ["fit", "totals.csv"],
    "explanation": ["report", "study.db"],
    "sweep": ["report", "sweep.db"],
    "reproduce": ["reproduce", "--seeds", "1"],
}


@pytest.mark.slow
@pytest.mark.parametrize("command", ["fit", "sweep"])
def test_files_that_only_look_like_figures_stay(command, cli):
    mine = {"2026-03-supplier-cost.pdf": b"mine", "trade-off.pdf": b"mine too"}
    for name, content in mine.items():
        Path("d", name).write_bytes(content)
    assert cli(*COMMANDS[command], "--out", "d").status == 0
    assert mine.items() <= contents().items()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "name"),
    [
        *((c, "index.html") for c in COMMANDS),
        ("explanation", "policy.csv"),
        ("sweep", "curves.csv"),
    ],
)
def test_a_file_in_the_way_refuses_the_whole_output(command, name, cli):
    Path("d", name).write_text("mine")
    outcome = cli(*COMMANDS[command], "--out", "d")
    assert outcome.status == 2 and name in outcome.err
    assert contents() == {name: b"mine"}


@pytest.mark.slow
def test_an_output_replaces_the_last_but_not_an_edit_or_an_input(cli):
    assert cli("report", "study.db", "--out", "d").status == 0
    before = contents()
    refused = cli("report", "study.db", "--out", "d", "--baseline", "d/index.html")
    assert refused.status == 2 and contents() == before

    Path("d/weights.csv").write_text("edited")
    assert cli("fit", "d/answers.csv", "--out", "d").status == 0
    after = contents()
    assert after["answers.csv"] == before["answers.csv"] and after["weights.csv"] == b"edited"
    assert "policy.csv" not in after and after["index.html"] != before["index.html"]


@pytest.mark.slow
def test_a_report_that_fails_leaves_the_last_one(monkeypatch):
    prefrl.Study("sweep.db").report("d")
    before = contents()
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        prefrl.Study("sweep.db").report("d")
    assert contents() == before


def test_saving_replaces_only_its_own_kind():
    policy = Policy.load(RELEASED / "format-2" / "table-policy.npz")
    shutil.copy(RELEASED / "format-2" / "table-reward.npz", "reward.npz")
    np.savez("mine.npz", x=[1])
    for name in "study.db", "totals.csv", "reward.npz", "mine.npz":
        before = Path(name).read_bytes()
        with pytest.raises(InputError, match=name):
            policy.save(name)
        assert Path(name).read_bytes() == before
    Path("empty.npz").touch()
    for _ in range(2):
        policy.save("empty.npz")
    assert Policy.load("empty.npz") == policy


def test_files_beside_a_new_study_stay():
    Path("new.db.lock").write_text("mine")
    prefrl.compose("q-learning", episodes=5, out="new.db")
    assert Path("new.db.lock").read_text() == "mine"

    Path("other.db-journal").write_text("my diary")
    with pytest.raises(InputError, match="in the way"):
        prefrl.compose("q-learning", episodes=5, out="other.db")
    assert Path("other.db-journal").read_text() == "my diary"


def test_a_refusal_does_not_migrate(cli):
    old = Path(shutil.copy(RELEASED / "format-1" / "unfinished.db", "old.db"))
    before = old.read_bytes()
    assert cli("compose", "--learner", "bsad", "--oracle", "terminal", "--out", old).status == 2
    assert cli("resume", old, "--queries", 1).status == 2
    with pytest.raises(InputError):
        Interview(old).tell("no such question", Answer.TIE)
    assert old.read_bytes() == before


@pytest.mark.parametrize("kind", [Policy, RewardModel])
def test_a_flipped_bit_is_refused_or_harmless(kind):
    name = "network-policy.npz" if kind is Policy else "network-reward.npz"
    whole, seen = (RELEASED / "format-2" / name).read_bytes(), [0.6, 0.8, -1.0]
    arguments = (seen,) if kind is Policy else (seen, [0.5], seen)
    right = kind.load(RELEASED / "format-2" / name)(*arguments)
    rng, refused = np.random.default_rng(0), 0
    for place in [*rng.integers(len(whole), size=200), *range(len(whole) - 200, len(whole))]:
        damaged = bytearray(whole)
        damaged[place] ^= 1 << rng.integers(8)
        Path("damaged.npz").write_bytes(damaged)
        try:
            assert kind.load("damaged.npz")(*arguments) == right
        except InputError:
            refused += 1
    assert refused > 200


@pytest.mark.parametrize("step", [-1, 0.5])
def test_a_step_is_a_whole_number_from_0(step):
    policy = Policy.load(RELEASED / "format-2" / "table-policy.npz")
    with pytest.raises(InputError, match="count from 0"):
        policy(0, step=step)


@pytest.mark.slow
def test_a_report_imports_only_a_module_that_the_user_names(spawn):
    Path("stranger.py").write_text(
        "import gymnasium, pathlib\n"
        "pathlib.Path('imported').touch()\n"
        "gymnasium.register('Odd-v0', 'gymnasium.envs.toy_text:BlackjackEnv')\n"
    )
    env = "gym:stranger:Odd-v0"

    def run(*arguments):
        Path("imported").unlink(missing_ok=True)
        process = spawn(*arguments, stdin=-3)
        process.communicate()
        return process.returncode, Path("imported").exists()

    start = "compose", "--learner", "bsad:1", "--oracle", "terminal", "--env", env, "--horizon", 1
    assert run(*start, "--out", "theirs.db") == (0, True)
    assert run("report", "theirs.db", "--out", "d") == (0, False)
    assert "--env" in Path("d/index.html").read_text()
    assert run("report", "theirs.db", "--out", "d", "--env", env) == (0, True)
    assert "Every decision" in Path("d/index.html").read_text()
