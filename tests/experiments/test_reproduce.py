import csv

import pytest

from prefrl import Experiment, sweep
from prefrl.api.sweep import jobs_of
from prefrl.reports.series import load_panels
from prefrl.reproduce.finding import Finding, verdicts


@pytest.mark.slow
def test_reproduce_judges_every_claim_and_leaves_files_to_copy(cli, tmp_path):
    assert cli("reproduce", "--out", tmp_path, "--seeds", 1, "--jobs", 1).status == 0
    with (tmp_path / "claims.csv").open(encoding="utf-8") as file:
        held = {row["claim"]: row["held"] == "True" for row in csv.DictReader(file)}

    # These follow from closed forms, so one seed is enough: a batch of 2 or 4 wins 19% or 34% of
    # duels under zero-one, and 57% or 63% under bt.
    small_batches = "M = 2 and 4 end on a worse policy, and large M on the best"
    assert held[f"{small_batches} (zero-one)"] and not held[f"{small_batches} (bt)"]
    assert held["BSAD learns faster than P2R and REGIME (zero-one)"]

    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert page.count("data:image/png") == len(list(tmp_path.glob("*.pdf"))) == len(held) + 4
    assert page.count("Too few seeds to tell") == len(held) and page.count("with 1 seed.") == 8
    assert all(jobs_of(file) for file in tmp_path.glob("*.toml"))


@pytest.mark.parametrize(("shift", "verdict"), [(0.5, "yes"), (1.0, "unclear"), (2.0, "no")])
@pytest.mark.slow
def test_a_verdict_is_firm_only_if_other_seeds_would_give_it_too(shift, verdict, tmp_path):
    sweep(Experiment(learners=["bsad:4", "bsad"], seeds=12), tmp_path / "s.db", jobs=1)
    panels = load_panels(tmp_path / "s.db", {2: range(10)})
    (series,) = panels[0].series
    assert series.seeds == list(range(10))

    def judge(panels):
        held = panels[0].series[0].mean("queries") > shift * series.mean("queries")
        return [Finding("", "", "", held, None)]

    assert verdicts(judge, panels, judge(panels))[0].startswith(verdict)
