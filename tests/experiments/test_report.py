import csv
import io
import warnings

import numpy as np
import pytest

from prefrl import MDP, Experiment, Labels, Study, compose, create, sweep
from prefrl.checks.fixtures import Slide
from prefrl.reports import tables
from prefrl.reports.intervals import mean_of, share_of
from prefrl.reports.names import short_names
from prefrl.reports.ranking import ranking
from prefrl.reports.series import load_panels


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def panel_of(path, **experiment):
    (panel,) = load_panels(sweep(Experiment(**experiment), path / "s.db", jobs=1).path)
    return panel


@pytest.mark.parametrize("seeds", [2, 4, 8, 30])
@pytest.mark.slow
def test_intervals_cover_the_true_mean_about_95_times_in_100(seeds):
    rng = np.random.default_rng(0)
    means = [mean_of(rng.normal(size=seeds)) for _ in range(400)]
    assert 0.92 <= np.mean([m.low <= 0 <= m.high for m in means]) <= 0.98


def test_a_share_has_wilsons_interval():
    assert share_of(100, 100) == pytest.approx((1, 100 / (100 + 1.959964**2), 1))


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
    wrong, _ = panel.chart("regret", "episodes").curves
    assert np.diff(wrong.mean)[-1] / np.diff(wrong.x)[-1] == pytest.approx(0.81)
    assert [band.mean[-1] for band in panel.chart("value", "queries").curves] == pytest.approx(
        [1, 1.81]
    )


@pytest.mark.slow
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


@pytest.mark.slow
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


def test_a_partial_sweep_says_so_and_names_what_is_missing_failed_or_doubtful(tmp_path):
    calls = []

    def moody(world):
        calls.append(world.warn("mind the gap"))
        assert len(calls) != 2, "unlucky"
        if len(calls) == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sweep(Experiment(learners=[moody, "bsad"], seeds=6), tmp_path / "s.db", jobs=1)
    (tmp_path / "01-earlier-cost.png").touch()
    page = Study(tmp_path / "s.db").report(tmp_path).read_text(encoding="utf-8")
    assert "2 of 12 runs" in page
    assert "moody failed on seed 1:" in page
    assert "moody has not finished seeds 3 to 5" in page
    assert "bsad has not finished seeds 0 to 5" in page
    assert "in 2 of 2 runs: mind the gap" in page
    assert (tmp_path / "01-earlier-cost.png").exists()


def test_regret_is_compared_at_equal_episodes_and_the_best_is_named(tmp_path):
    panel = panel_of(tmp_path, learners="bsad:batch_size=[2,16],tolerance=0", seeds=8)
    small, large = (tables.summarise(series).means for series in panel.series)
    drawn = [band.mean[-1] for band in panel.chart("regret", "episodes").curves]
    assert [means["regret_at_equal_episodes"].mean for means in (small, large)] == pytest.approx(
        drawn
    )
    assert small["regret"].mean < large["regret"].mean < drawn[0]
    assert [d.winner for d in tables.differences(panel) if d.measure == "regret"] == [
        "bsad batch_size=16"
    ]
    assert "bsad batch_size=16 beats bsad batch_size=2 with 95% confidence" in ranking(panel)


def test_few_seeds_name_no_winner_and_keep_intervals_within_possible_values(tmp_path):
    def gambler(world):
        world.recommend(
            np.full((world.horizon, world.states), world.rng.integers(2)) * world.allowed[:, 1]
        )

    panel = panel_of(tmp_path, learners=[gambler, "bsad"], seeds=4)
    assert "too few seeds to say" in ranking(panel)
    _, low, high = tables.summarise(panel.series[0]).means["value"]
    assert (low, high) == pytest.approx((1, 1.81))


@pytest.mark.slow
def test_odd_names_reach_no_figure_or_file_raw(tmp_path):
    (file := tmp_path / "price_$5_to_$10.csv").write_text(
        "state,action,next_state,probability,reward\na,x,b,1,1\na,y,b,1,0"
    )

    def learner(world):
        create("learner", "bsad").learn(world)

    learner.__name__ = "在庫\x1b[31m"
    study = sweep(Experiment(learners=learner, envs=f"file:{file}"), tmp_path / "s.db", jobs=1)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph 27 ")  # the escape
        warnings.filterwarnings("ignore", r"Glyph \d{5} ")  # a machine may have no font for these
        study.report(tmp_path / "out")
    for name in "index.html", "summary.csv", "curves.csv":
        assert "在庫\\x1b[31m" in (tmp_path / "out" / name).read_text(encoding="utf-8")


def test_a_continuous_report_counts_steps_and_leaves_out_what_is_unknown(tmp_path):
    experiment = Experiment(learners=["ars", "zspo"], envs=Slide(), steps=170)
    page = sweep(experiment, tmp_path / "s.db", jobs=1).report(tmp_path).read_text(encoding="utf-8")
    assert ">Steps<" in page and ">170<" in page and "cap on&nbsp;steps" in page
    assert ">unknown<" not in page and "Within 1%" not in page


def test_a_report_names_changed_parameters_and_the_cost_that_breaks_a_tie(tmp_path):
    experiment = Experiment(learners=["bsad", "bsad-lean:batch_size=auto"])
    page = sweep(experiment, tmp_path / "s.db", jobs=1).report(tmp_path).read_text(encoding="utf-8")
    assert "bsad-lean batch_size=auto has the same value as bsad on that seed" in page
    assert "listed first for its fewer queries" in page
