"""The figures of a simulator's explanation, against 100,000 episodes played in numpy."""

from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

import prefrl
from prefrl import Labels, Network

pytestmark = pytest.mark.slow

STEPS, WEIGHTS = 10, np.array([-1.0, -3.0])
NOISE = np.random.default_rng(0).normal(size=500)
DRAWS = np.column_stack([-np.ones(1000), -3 * np.exp(0.5 * np.append(NOISE, -NOISE))])


def physics(level, price, bought, demand):
    """The next level, and the outcomes."""
    left = np.minimum(level + bought, 6) - demand
    return np.maximum(left, 0), (bought * price, np.maximum(-left, 0))


class Tank:
    """Water is bought at a price that varies, for a demand that varies too."""

    observation_space, action_space = spaces.Box(0, 6, (2,)), spaces.Discrete(2)
    labels, outcomes, horizon = (
        Labels(["level", "price"], ["wait", "fill"]),
        ["bill:-", "dry:-"],
        STEPS,
    )

    def reset(self, rng):
        return np.array([1.0, rng.random()])

    def step(self, state, action, rng):
        level, facts = physics(*state, 2 * action, 2 * rng.random())
        return np.array([level, rng.random()]), 0.0, False, False, facts


class Tap(Tank):
    """Any amount can be bought."""

    action_space, labels = spaces.Box(0, 4, (1,)), Labels(["level", "price"], ["water"])

    def step(self, state, action, rng):
        return super().step(state, action[0] / 2, rng)


def truth(bought, count=100_000):
    """Each episode's totals (N, 2), where `bought` gives the amounts for levels and prices."""
    rng, level, totals = np.random.default_rng(1), np.ones(count), np.zeros((2, count))
    for step in range(STEPS):
        price = rng.random(count)
        level, facts = physics(level, price, bought(level, price, step), 2 * rng.random(count))
        totals += facts
    return totals.T


def played(rule, amount=2):
    def bought(level, price, step):
        return amount * np.ravel([rule(seen, step) for seen in zip(level, price, strict=True)])

    return truth(bought, 3000).mean(axis=0)


@pytest.fixture
def today(tmp_path, monkeypatch):
    """Writes today's rule to a file, as a user keeps it."""

    def write(name, expression):
        (tmp_path / f"{name}.py").write_text(f"def rule(seen):\n    return {expression}\n")
        monkeypatch.syspath_prepend(tmp_path)
        return f"{name}.py:rule"

    return write


def test_a_simulator_s_first_screen_and_its_rules(explain, today):
    policy = Network().affine([[0, -1], [0, -2]], [0, 2.6]).pick()
    baseline = today("when_empty", "int(seen[0] < 0.5)")
    page = explain(Tank(), policy, DRAWS, baseline)
    before = truth(lambda level, *_: 2 * (level < 0.5))
    after = truth(lambda level, price, _: 2 * (level + 2 * price < 2.6))
    (count,) = page.numbers("means over # simulated episodes")

    for name, old, new in zip(("bill", "dry"), before.T, after.T, strict=True):
        shown = page.numbers(f"{name} # → #", page.gains)
        assert shown == pytest.approx([old.mean(), new.mean()], abs=3 * old.std() / count**0.5)
    lead = (after - before).mean(axis=0)
    gain, low, high = page.numbers("# less “bill” in an episode of 10 steps (# to #)", page.gains)
    error = 3 * ((after - before) @ WEIGHTS).std() / count**0.5
    assert gain == pytest.approx(lead @ WEIGHTS, abs=error)
    assert [low, high] == pytest.approx(np.quantile(DRAWS @ lead, [0.05, 0.95]), abs=2 * error)
    _, low, high, bad = page.numbers("dry # # to # bad case #")
    assert high - low == pytest.approx(3.29 * before[:, 1].std() / count**0.5, rel=0.2)
    assert bad == pytest.approx(np.sort(before[:, 1])[-10_000:].mean(), rel=0.15)

    assert "fill, instead of wait" in page.changes
    start = played(lambda seen, step: seen[0] < 0.5)
    kept = (played(page.rule) - start) @ WEIGHTS / (lead @ WEIGHTS)
    assert kept > 0.8
    assert page.numbers("#% of the gain", page.changes.replace("all of", "100% of"))[
        0
    ] == pytest.approx(min(100 * kept, 100), abs=12)
    found = prefrl.evaluate(f"{page.folder}/rules.py:rule", Tank()).outcomes
    assert found["dry"] == pytest.approx(played(page.rule)[1], abs=0.15)


def test_amounts_are_shifted_from_today_s(explain, today):
    """Today's rule fills up to 1, and the policy to 2."""
    policy = Network().affine([[-1], [0]], [2.0])
    page = explain(Tap(), policy, DRAWS, today("top_up", "[1 - seen[0]]"))
    assert "shift today’s action by water +" in page.changes
    before, after = (truth(lambda level, *_, top=top: top - level).mean(axis=0) for top in (1, 2))
    assert (played(page.rule, 1) - before) @ WEIGHTS > 0.8 * (after - before) @ WEIGHTS


def test_rules_that_amend_earlier_rules_do_not_import_themselves(explain, today):
    policy = Network().affine([[0, -1], [0, 0]], [0, 1.5]).pick()
    page = explain(Tank(), policy, DRAWS, today("rules", "0"))
    assert "from rules import rule as today" in Path(page.folder, "rules_next.py").read_text()
