"""The figures of a raw log's explanation, against the operation that wrote the log."""

import numpy as np
import pytest

import prefrl

pytestmark = pytest.mark.slow

WEIGHTS = np.array([-1.0, -40.0])
DRAWS = np.column_stack([-np.ones(101), -np.linspace(30, 50, 101)])
LOG = "log:kilns.csv,episode=kiln,action=job,observations=[soot,draught],outcomes=[cost:-,fires:-]"


def operate(cleans, kilns, days):
    """For each day, the soot, a reading that means nothing, the job and the outcomes."""
    rng, soot = np.random.default_rng(0), np.zeros(kilns)
    for _ in range(days):
        draught = rng.random(kilns).round(2)
        clean = cleans(soot, draught, rng.random(kilns))
        fire = ~clean & (rng.random(kilns) < (soot / 12) ** 3)
        yield soot, draught, clean, 10 + 15 * clean + 20 * fire, fire * 1
        soot = np.where(clean | fire, 0, soot + rng.integers(1, 3, kilns))


def habit(soot, draught, luck):
    return (soot >= 9) | (luck < 0.1)


def per_day(cleans, kilns=1000):
    return np.mean([day[3:] for day in operate(cleans, kilns, 150)][20:], axis=(0, 2))


def test_a_rule_that_rests_on_few_records_gets_no_chance(explain, tmp_path):
    """Three of 203 logged orders were sent by air, and those three happened to be cheap."""
    rows = [
        f"{at},open,{'air,sent,4' if at < 3 else f'road,sent,{9 + at % 3}'},1\n"
        for at in range(203)
    ]
    header = "episode,state,action,next_state,cost,terminated\n"
    (tmp_path / "orders.csv").write_text(header + "".join(rows))

    def by_air(world):
        return np.full((1, world.states), world.labels.actions.index("air"))

    page = explain("log:orders.csv,outcomes=[cost:-]", by_air, -np.ones((9, 1)))
    assert "Always: air, instead of road" in page.changes
    assert "rests on about 3 of the log’s records. Only a longer log" in page.doubt
    assert "likely" not in page.doubt and "Ask me" not in page.doubt


def test_a_raw_log_s_first_screen_and_its_rules(explain, tmp_path):
    rows = [
        f"{kiln},{soot},{draught},{'clean' if clean else 'fire up'},{cost},{fire}\n"
        for day in operate(habit, 30, 300)
        for kiln, (soot, draught, clean, cost, fire) in enumerate(zip(*day, strict=True))
    ]
    (tmp_path / "kilns.csv").write_text("kiln,soot,draught,job,cost,fires\n" + "".join(rows))

    def from_five(world):
        space = world.labels.state_space(world.states)
        jobs = ["clean" if space.decode(s)["soot"] >= 5 else "fire up" for s in range(world.states)]
        return np.tile([*map(world.labels.actions.index, jobs)], (world.horizon, 1))

    page = explain(LOG, from_five, DRAWS)
    logged = np.array([row.split(",")[-2:] for row in rows], dtype=float).mean(axis=0)
    before, after = per_day(habit), per_day(lambda soot, *_: soot >= 5)

    for name, old, new in zip(("cost", "fires"), logged, after, strict=True):
        shown = page.numbers(f"{name} # → #", page.gains)
        assert shown[0] == pytest.approx(old, rel=0.005)
        assert shown[1] == pytest.approx(new, abs={"cost": 0.2, "fires": 0.004}[name])
    gain, low, high = page.numbers("# less “cost” a step (# to #)", page.gains)
    assert low < (after - before) @ WEIGHTS < high < 1.8 * gain
    (result,) = prefrl.Study("study-0.db").results()
    assert [gain, low, high] == pytest.approx([*result.baseline["gain"].values()], rel=0.005)

    assert "When soot is" in page.changes and "draught" not in page.changes
    rule = page.rule
    cleans = np.array([rule({"soot": soot, "draught": 0.5}) == "clean" for soot in range(20)])
    assert cleans.tolist() == [soot >= 5 for soot in range(20)]
    assert rule({"soot": None, "draught": ""}) in ("clean", "fire up")
    played = prefrl.evaluate(f"{page.folder}/rules.py:rule", LOG).outcomes
    assert played["cost"] == pytest.approx(after[0], abs=0.2)
