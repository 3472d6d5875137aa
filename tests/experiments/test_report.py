import csv
import io

import numpy as np
import pytest

from prefrl import MDP, Experiment, Labels, compose, create, sweep
from prefrl.report import figures, tables
from prefrl.report.intervals import mean_of, share_of
from prefrl.report.names import short_names
from prefrl.report.series import load_panels


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def panel_of(path, **experiment):
    (panel,) = load_panels(sweep(Experiment(**experiment), path / "s.db", jobs=1).path)
    return panel


@pytest.mark.parametrize("seeds", [2, 4, 8, 30])
def test_intervals_cover_the_true_mean_about_95_times_in_100(seeds):
    rng = np.random.default_rng(0)
    means = [mean_of(rng.normal(size=seeds)) for _ in range(400)]
    assert 0.92 <= np.mean([m.low <= 0 <= m.high for m in means]) <= 0.98


def test_a_share_has_wilsons_interval():
    assert share_of(100, 100) == pytest.approx((1, 100 / (100 + 1.96**2), 1))


def test_a_learner_compared_with_itself_shows_no_winner(tmp_path):
    def twin(world):
        create("learner", "bsad").learn(world)

    panel = panel_of(tmp_path, learners=["bsad", twin, "bsad:4"], seeds=8, episodes=10**6)
    winners = {
        (d.second, d.measure): d.winner for d in tables.differences(panel) if d.first != "twin"
    }
    assert all(winner is None for (second, _), winner in winners.items() if second == "twin")
    assert winners["bsad batch_size=4", "value"] == "bsad batch_size=32"


def test_curves_hold_the_last_policy_after_a_run_stops(tmp_path):
    panel = panel_of(tmp_path, learners=["bsad:2", "bsad:32"], seeds=3)
    wrong, _ = figures.bands(panel, "regret", "episodes")
    assert np.diff(wrong.mean)[-1] / np.diff(wrong.x)[-1] == pytest.approx(0.81)
    assert [band.mean[-1] for band in figures.bands(panel, "value", "queries")] == pytest.approx(
        [1, 1.81]
    )


def test_the_report_counts_unfinished_and_failed_runs_and_keeps_names_as_text(cli, tmp_path):
    def flaky(world):
        assert world.rng.random() < 0.5, "<script>unlucky</script>"

    flaky.__name__ = "=$\\oops{<b>$"
    sweep(Experiment(learners=["bsad", flaky], seeds=8, episodes=18_000), tmp_path / "s.db", jobs=1)
    assert cli("report", tmp_path / "s.db", "--out", tmp_path / "out").status == 0
    bsad, broken = rows(tmp_path / "out" / "summary.csv")
    assert bsad["runs"] == broken["runs"] == "8" and 0 < int(broken["stop_failed"]) < 8
    assert (
        int(bsad["stop_identified"]) + int(bsad["stop_episodes"])
        == 8
        > int(bsad["stop_episodes"])
        > 0
    )
    assert broken["name"].startswith("'=")
    page = (tmp_path / "out" / "index.html").read_text(encoding="utf-8")
    assert "<script" not in page and "<b>" not in page and "http:" not in page
    pictures = list((tmp_path / "out").glob("*.png"))
    assert len(pictures) == page.count("data:image/png") == 4
    assert all(p.with_suffix(".pdf").read_bytes().startswith(b"%PDF") for p in pictures)


def test_one_seed_prints_no_interval(tmp_path):
    study = sweep(Experiment(learners=["bsad", "bsad:4"]), tmp_path / "s.db", jobs=1)
    assert "<small>" not in study.report(tmp_path / "out").read_text(encoding="utf-8")
    for table in "summary", "differences", "curves":
        cells = [
            v
            for row in rows(tmp_path / "out" / f"{table}.csv")
            for k, v in row.items()
            if k.endswith("_low")
        ]
        assert set(cells) == {""}


def test_an_exported_policy_is_safe_in_a_spreadsheet(cli, tmp_path):
    labels = Labels(["=1+1", "end"], ["@cmd", 'a "b",\nc'])
    mdp = MDP.from_rows([(0, 0, 1, 1, -1), (0, 1, 1, 1, -2)], labels=labels)
    compose("bsad", env=mdp, out=tmp_path / "s.db")
    (row,) = csv.DictReader(io.StringIO(cli("export", tmp_path / "s.db", "--what", "policy").out))
    (run,) = csv.DictReader(io.StringIO(cli("export", tmp_path / "s.db").out))
    assert (row["state"], row["action"], run["value"]) == ("'=1+1", "'@cmd", "-1.0")


def test_short_names_keep_what_differs():
    names = short_names(["a:x=1,y=2", "a:x=1,y=3", "b:x=1", "p2r:inner=(q:c=1),m=2"])
    assert list(names.values()) == ["a y=2", "a y=3", "b", "p2r(q)"]
