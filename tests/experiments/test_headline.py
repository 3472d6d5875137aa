"""A report's headline and its table rest on one test, and say when it cannot be made."""

import collections

import numpy as np
import pytest
from scipy import stats

from prefrl import Stop
from prefrl.models.settings import Settings
from prefrl.reports import tables
from prefrl.reports.ranking import ranking
from prefrl.reports.series import EQUAL_REGRET, MEASURES, Panel, Series
from prefrl.runs.composition import assemble

SETTINGS: Settings = assemble("bsad").settings


def panel(failed=(), **values):
    """Learners with these values by seed. The first has also `failed` on some seeds."""
    every = []
    for number, (name, row) in enumerate(values.items()):
        measures = dict.fromkeys((*MEASURES, EQUAL_REGRET), np.ones(len(row)))
        series = Series(
            number=number,
            name=name,
            settings=SETTINGS,
            seeds=list(range(len(row))),
            stops=[Stop.FINISHED] * len(row),
            errors={} if number else dict.fromkeys(failed, "oops"),
            missing=[],
            warnings=collections.Counter(),
            optimal_value=None,
            least_value=None,
            measures=measures | {"value": np.array(row, dtype=float)},
            curves=[],
            continuous=False,
        )
        every.append(series)
    return Panel("", every)


def on_value(panel):
    return {(d.first, d.second): d for d in tables.differences(panel) if d.measure == "value"}


def far_apart(seeds):
    noise = np.linspace(0, 0.05, seeds)
    return panel(a=3.34 + noise, b=[0.05] * seeds, c=1 - noise)


def test_six_seeds_are_too_few_for_three_learners_in_the_headline_and_in_the_table():
    assert "too few seeds to say whether a beats c and b: it takes at least 7" in ranking(
        far_apart(6)
    )
    assert {d.verdict for d in on_value(far_apart(6)).values()} == {"too few seeds"}
    assert "a beats c and b with 95% confidence" in ranking(far_apart(7))
    assert [d.winner for d in on_value(far_apart(7)).values()] == ["a", "a", "c"]


def test_the_interval_is_that_of_a_paired_t_test_shared_among_the_pairs():
    a, b, c = np.random.default_rng(0).normal(size=(3, 9))
    expected = stats.ttest_rel(a, b).confidence_interval(1 - 0.05 / 3)
    assert on_value(panel(a=a, b=b, c=c))["a", "b"].difference[1:] == pytest.approx(expected)


def test_the_headline_names_just_the_wins_of_the_table():
    rng, wins = np.random.default_rng(0), []
    for _ in range(25):
        drawn = panel(a=rng.normal(1.3, size=8), b=rng.normal(size=8))
        wins.append(on_value(drawn)["a", "b"].winner == "a")
        assert ("a beats b" in ranking(drawn)) == wins[-1]
    assert 0 < sum(wins) < 25


@pytest.mark.slow
@pytest.mark.parametrize(
    "draw", [lambda rng: rng.lognormal(size=12), lambda rng: rng.random(12) < 0.3]
)
def test_equal_learners_get_a_false_verdict_in_at_most_one_panel_in_twenty(draw):
    rng, false = np.random.default_rng(0), 0
    for _ in range(200):
        equal = panel(a=draw(rng), b=draw(rng), c=draw(rng))
        level, (a, b, c) = tables.level_of(equal), equal.series
        pairs = (a, b), (a, c), (b, c)
        false += any(tables.difference(*pair, "value", level).winner for pair in pairs)
    assert false <= 10


def test_a_few_gaps_among_many_seeds_are_no_verdict():
    rare = panel(a=[2] * 5 + [1] * 45, b=[1] * 50)
    assert on_value(rare)["a", "b"].difference.low > 0
    assert "differs from b on too few seeds" in ranking(rare)


def test_one_seed_is_called_one_seed():
    said = ranking(panel(a=[2], b=[2], c=[1]))
    assert said.startswith("On one seed, which may be luck")
    assert "same value as b on that seed" in said and "every" not in said


def test_a_learner_that_crashed_is_not_crowned():
    crashed = panel(a=[9] * 9, b=[2] * 20, c=[1] * 20, failed=range(9, 20))
    said = ranking(crashed)
    assert said.startswith("a failed on 11 of 20 seeds, so it has no rank.")
    assert "b beats c with 95% confidence" in said and "a beats" not in said
    assert on_value(crashed)["a", "b"].verdict == "runs failed"


def test_of_many_learners_each_is_set_against_the_best():
    many = panel(**{f"l{index}": [index % 9] * 12 for index in range(13)})
    assert all("l8" in pair for pair in on_value(many)) and len(on_value(many)) == 12
