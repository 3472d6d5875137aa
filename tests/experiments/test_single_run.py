"""A first run need not wait for the compiler, and start-up is in no stored run's seconds."""

import pytest

import prefrl
from prefrl import Experiment, jit, sweep
from prefrl.engine import interpreting
from prefrl.runs.composition import assemble
from prefrl.sweeps import single_run
from prefrl_bsad import BSAD

TABULAR = ["bsad:2", "bsad-lean:2", "peps", "peps-batched:2", "p2r:repeats=5", "regime"]
TABULAR += ["regime-lcb", "dps", "pr-lsvi", "rlsvi", "linear-rlsvi", "psrl", "ucbvi", "moca"]
TABULAR += ["q-learning", "active"]


def watched(learner="bsad", oracle=None, **settings):
    """The result of a run that a person waits on."""
    return single_run.run_once(0, assemble(learner, oracle, **settings), 0, False, id).row.live


def play_all(world, policy):
    while world.running():
        world.play(policy)


@pytest.fixture
def cold(monkeypatch, tmp_path):
    """Makes bsad a loop that was never compiled. Calling it stands for a new process."""

    def restart():
        loop = jit(play_all)
        policy = prefrl.toolkit.random_policy
        monkeypatch.setattr(BSAD, "learn", lambda _, world: loop(world, policy(world)))
        return loop.dispatcher

    prefrl.compose("bsad", episodes=100)  # so that the engine is loaded
    monkeypatch.setenv("PREFRL_CACHE", str(tmp_path))
    return restart


@pytest.mark.slow
def test_small_runs_are_interpreted_until_they_add_up_and_then_never_again(cold, monkeypatch):
    first = cold()
    plain = watched(episodes=500)
    assert not first.overloads

    with monkeypatch.context() as later:
        later.setattr(interpreting, "HOT_SECONDS", 1e-6)
        second = cold()
        assert watched(episodes=500) == plain and second.overloads

    third = cold()
    assert watched(episodes=500) == plain and sum(third.stats.cache_hits.values()) == 1


@pytest.mark.slow
def test_a_large_run_begins_again_compiled_with_the_same_result(cold):
    loop = cold()
    result = watched(episodes=5_000_000)
    assert loop.overloads and result == prefrl.compose("bsad", episodes=5_000_000)
    assert len(result.warnings) == len(set(result.warnings))


@pytest.mark.slow
def test_an_oracle_in_python_is_never_asked_twice(cold):
    loop = cold()
    watched(oracle=lambda first, second: prefrl.Answer.TIE, episodes=10)
    assert loop.overloads


@pytest.mark.slow
@pytest.mark.parametrize("learner", TABULAR)
def test_an_interpreted_learner_gives_the_compiled_result(learner, monkeypatch, tmp_path):
    monkeypatch.setattr(interpreting, "_log_if_cold", lambda _: tmp_path / "log")
    monkeypatch.setattr(single_run, "GRACE_SECONDS", 1e9)
    numeric = prefrl.Need.NUMBERS in getattr(prefrl.create("learner", learner), "needs", ())
    oracle, queries = (None, None) if numeric else ("bt", 2 if learner == "active" else 40)
    mix = {"env": "random:states=3,actions=2", "horizon": 3, "episodes": 150, "queries": queries}
    result = watched(learner, oracle, **mix)
    assert result == prefrl.compose(learner, oracle, **mix)


@pytest.mark.slow
def test_an_import_in_a_first_run_is_not_in_its_stored_seconds(tmp_path, monkeypatch):
    (tmp_path / "heavy_library.py").write_text("import time; time.sleep(0.3)")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(BSAD, "learn", lambda _, world: __import__("heavy_library"))
    study = sweep(Experiment(learners="bsad", seeds=2), tmp_path / "s.db", jobs=1)
    assert max(result.seconds for result in study.results()) < 0.3
