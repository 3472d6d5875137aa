"""Several raters: intervals, side bias, each one's taste, and who guesses."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import prefrl
from prefrl.base.numerals import duration, figure, percent
from prefrl.toolkit import fit_panel
from prefrl.views.fit import about_raters, lead


def answered(rng, tastes, each):
    tastes = np.array(tastes, dtype=float)
    who = np.repeat(np.arange(len(tastes)), each)
    x = rng.normal(size=(len(who), tastes.shape[1]))
    return x, (rng.random(len(who)) > expit((x * tastes[who]).sum(axis=1))).astype(int), who


def frame(x, answers, who):
    sides = {
        f"x{'abcd'[k]}_{side}": x[:, k] * (side == 1) for side in (1, 2) for k in range(x.shape[1])
    }
    return pd.DataFrame(sides | {"choice": answers + 1, "rater": who})


def duels(rng, strengths, left, right, bias=0.0):
    won = rng.random(len(left)) < expit(strengths[left] - strengths[right] + bias)
    return pd.DataFrame({"left": left, "right": right, "winner": np.where(won, "left", "right")})


def test_raters_who_repeat_themselves_count_once_each():
    who, x = np.repeat(np.arange(20), 10), np.resize([1.0, -1.0], 200)
    found = prefrl.fit(frame(x[:, None], ((x > 0) == (who < 12)).astype(int), who))
    # Twelve of twenty people want less, so the variance of the log odds is 1 / (19 p (1 - p)).
    radius = stats.t.ppf(0.95, 19) / np.sqrt(19 * 0.6 * 0.4)
    expected = np.log(8 / 12) + np.array([0, -radius, radius])
    assert list(found.weights["xa"].values()) == pytest.approx(expected, abs=0.01)
    assert [found.panel["tastes"][name]["xa"] > 0 for name in ("0", "19")] == [False, True]
    assert max(found.panel["careless"].values()) < 0.1


@pytest.mark.slow
def test_intervals_cover_the_pooled_weight_of_people_who_differ():
    rng, covered = np.random.default_rng(0), []
    for _ in range(20):  # tastes are symmetric about 0, and so the pooled weights are 0
        found = prefrl.fit(frame(*answered(rng, 2 * rng.normal(size=(12, 3)), 25)))
        covered += [w["low"] < 0 < w["high"] for w in found.weights.values()]
    assert 0.83 <= np.mean(covered) <= 0.97


def test_an_item_that_is_mostly_shown_first_does_not_gain_the_side_s_bias():
    rng = np.random.default_rng(0)
    first = rng.random(2000) < 0.9
    other = rng.integers(1, 4, 2000)
    found = prefrl.fit(duels(rng, np.zeros(4), ~first * other, first * other, bias=1.0))
    assert found.side_bias_fitted and found.side_bias["estimate"] == pytest.approx(1, abs=0.25)
    assert found.weights["0"]["estimate"] == pytest.approx(0, abs=0.2)  # without it, about 0.6


@pytest.mark.slow
def test_coin_flips_crown_nothing_and_one_lucky_win_does_not_either():
    rng = np.random.default_rng(0)
    for _ in range(10):
        left, right = rng.integers(8, size=(2, 200))
        assert lead(prefrl.fit(duels(rng, np.zeros(8), left, right))).startswith("Coin flips")
    table = duels(rng, np.append(np.zeros(7), 2.5), *rng.integers(8, size=(2, 600)))
    table.loc[600] = 99, 0, "left"
    found = prefrl.fit(table)
    assert next(iter(found.best)) == "7" and found.weights["99"]["estimate"] > 1


@pytest.mark.parametrize(
    ("tastes", "differ", "careless"),
    [
        ([[100, 20], [20, 100]], True, [0, 0]),
        ([[100, 50], [2, 1]], False, [0, 0]),
        ([[4, 4], [-4, -4]], True, [0, 0]),
        ([[4, 4], [4, 4], [0, 0]], False, [0, 0, 1]),
    ],
)
def test_a_dissenter_is_told_from_a_noisy_rater_and_from_a_coin(tastes, differ, careless):
    panel = fit_panel(*answered(np.random.default_rng(0), tastes, 40))
    assert (panel.differ, panel.careless.round().tolist()) == (differ, careless)


def test_it_recovers_the_spread_and_each_taste_in_any_units():
    rng = np.random.default_rng(0)
    tastes = [2, -1, 0] + rng.normal(size=(150, 3)) * [0.1, 0.1, 1.5]
    x, answers, who = answered(rng, tastes, 20)
    panel = fit_panel(x, answers, who)
    assert panel.spread[2] / panel.typical[:, 0].mean() == pytest.approx(0.75, rel=0.2)
    assert panel.spread[1] < panel.spread[2] / 2
    assert np.corrcoef(panel.means[:, 2], tastes[:, 2])[0, 1] > 0.8
    scaled = fit_panel(x * [1, 1000, 1], answers, who)
    np.testing.assert_allclose(scaled.means * [1, 1000, 1], panel.means, atol=1e-6)


def test_the_page_names_the_best_item_and_the_rater_who_guesses(tmp_path):
    rng = np.random.default_rng(0)
    strengths = np.append(np.linspace(-2, 2, 19), 5)
    tables = [
        duels(rng, strengths * (name != "<b>"), *rng.integers(20, size=(2, 300))).assign(rater=name)
        for name in ("ann", "bo", "cy", "<b>")
    ]
    found = prefrl.fit(pd.concat(tables), out=tmp_path)
    assert list(about_raters(found)) == [
        "Of 4 raters, 1 probably does no better than chance: “<b>”."
    ]
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert next(iter(found.best)) == "19" and lead(found) in page and "“&lt;b&gt;”" in page


def test_numbers_are_written_as_a_person_would():
    values = 3.5e-5, 6.53e-17, 540.0, 1234567.8, -0.33333, 1e30, 99.96
    assert list(map(figure, values)) == [
        "0.000035",
        "0",
        "540",
        "1,234,568",
        "-0.333",
        "1 × 10³⁰",
        "100",
    ]
    assert [percent(s) for s in (3.5e-7, -1e-17, 0.35, 0.999, 1)] == [
        "<1%",
        "0%",
        "35%",
        ">99%",
        "100%",
    ]
    assert [duration(s) for s in (0.0412, 540, 9000)] == ["0.041 s", "9 min", "2.5 h"]
