"""The figures of a table's explanation, against dynamic programming on the file's own rows."""

import collections
import csv
import functools
import itertools
from pathlib import Path

import numpy as np
import pytest

import prefrl
from prefrl import MDP, Labels

DATA = Path(__file__).parents[2] / "docs" / "data"
OUTCOMES = "cost", "late", "overtime"
SHOP = (
    f"file:{DATA / 'print-shop.csv'},outcomes=[cost:-,late:-,overtime:-],attributes=[press,waiting]"
)

pytestmark = pytest.mark.slow


class Reference:
    """Rows of (state, action, next state, probability, outcomes), and recursion over them."""

    def __init__(self, rows, horizon):
        self.start, self.horizon, self.moves = rows[0][0], horizon, {}
        for state, action, *move in rows:
            self.moves.setdefault(state, {}).setdefault(action, []).append(move)

    def _after(self, state, action, onward):
        return sum(p * (np.array(facts) + onward(to)) for to, p, facts in self.moves[state][action])

    def totals(self, policy):
        @functools.cache
        def ahead(step, state):
            if step == self.horizon:
                return 0.0
            return self._after(state, policy(state, step), functools.partial(ahead, step + 1))

        return ahead(0, self.start)

    def best(self, weights):
        @functools.cache
        def choose(step, state):
            def onward(to):
                return 0.0 if step + 1 == self.horizon else choose(step + 1, to)[1]

            each = [(action, self._after(state, action, onward)) for action in self.moves[state]]
            return max(each, key=lambda pair: pair[1] @ weights)

        return lambda state, step: choose(step, state)[0]

    def table(self, policy):
        """As a learner recommends it."""

        def made(world):
            states, actions = world.labels.states, world.labels.actions
            steps = range(self.horizon)
            return np.array([[actions.index(policy(s, step)) for s in states] for step in steps])

        return made


def posterior(medians, spread):
    """Log-normal worths, with exactly these medians."""
    noise = np.random.default_rng(0).normal(size=(1000, len(medians)))
    noise[:, 0] = 0
    return np.array(medians) * np.exp(spread * np.vstack([noise, -noise]))


def shop():
    with (DATA / "print-shop.csv").open() as file:
        rows = [
            (r["state"], r["action"], r["next_state"], float(r["probability"]),
             [float(r[name]) for name in OUTCOMES])
            for r in csv.DictReader(file)
        ]  # fmt: skip
    with (DATA / "house-rule.csv").open() as file:
        house = {row["state"]: row["action"] for row in csv.DictReader(file)}
    return Reference(rows, 20), lambda state, step: house[state]


def test_the_tutorial_s_first_screen_and_its_rules(explain):
    (reference, house), weights = shop(), np.array([-1.0, -80, -15])
    best, draws = reference.best(weights), posterior(weights, 0.2)
    page = explain(SHOP, reference.table(best), draws, DATA / "house-rule.csv", horizon=20)
    before, after, ruled = map(reference.totals, (house, best, page.rule))

    for name, old, new in zip(OUTCOMES, before, after, strict=True):
        assert page.numbers(f"{name} # → #", page.gains) == pytest.approx([old, new], rel=0.005)
    gain, low, high = page.numbers("# less “cost” in an episode of 20 steps (# to #)", page.gains)
    assert gain == pytest.approx((after - before) @ weights, abs=0.5)
    assert [low, high] == pytest.approx(
        np.quantile(draws @ (after - before), [0.05, 0.95]), rel=0.03
    )
    kept = (ruled - before) @ weights / ((after - before) @ weights)
    assert kept > 0.9
    assert page.numbers("#% of the gain", page.changes)[0] == pytest.approx(100 * kept, abs=1)
    assert "work overtime, instead of run" in page.changes and "service, instead of" in page.changes

    for name in "rules.py:rule", "rules-by-state.csv":
        played = prefrl.evaluate(f"{page.folder}/{name}", SHOP, horizon=20).outcomes
        assert [*played.values()] == pytest.approx(ruled)

    months = {(reference.start, 0): 1.0}  # the chance of each state and count of late jobs
    for step in range(20):
        before, months = months, collections.defaultdict(float)
        for (state, late), chance in before.items():
            for arrival, p, facts in reference.moves[state][best(state, step)]:
                months[arrival, late + facts[1]] += chance * p
    lates, chances = np.transpose(
        sorted(((late, p) for (_, late), p in months.items()), reverse=True)
    )
    tail = np.diff(np.minimum(chances.cumsum(), 0.1), prepend=0)
    worst = page.numbers("late # bad case # # bad case #")[-1]
    assert worst == pytest.approx(lates @ tail / 0.1, abs=0.7)


STOCKS = [f"{stock} trays, {sky}" for stock in range(3) for sky in ("dry", "wet")]
BAKING = "none", "one batch", "night shift"


def bakery():
    """Trays keep overnight, up to two. A night shift bakes two, and pays only on a dry day."""
    rows = []
    for (at, state), (baked, action) in itertools.product(enumerate(STOCKS), enumerate(BAKING)):
        stock, wet = divmod(at, 2)
        for wanted, p in enumerate([0.5, 0.4, 0.1] if wet else [0.1, 0.3, 0.6]):
            sold = min(wanted, have := stock + baked)
            facts = [
                100 * sold - 30 * baked,
                wanted - sold,
                max(have - sold - 2, 0),
                3 * (baked == 2),
            ]
            for sky, q in enumerate([0.65, 0.35]):
                rows.append((state, action, STOCKS[2 * min(have - sold, 2) + sky], p * q, facts))
    states, actions, arrivals, chances, facts = zip(*rows, strict=True)
    names = "profit:+", "unserved:-", "waste:-", "night hours:-"
    mdp = MDP.from_columns(
        [*map(STOCKS.index, states)], [*map(BAKING.index, actions)], [*map(STOCKS.index, arrivals)],
        chances, labels=Labels(STOCKS, BAKING),
        outcomes=dict(zip(names, np.transpose(facts), strict=True)),
        attributes={"trays": np.arange(6) // 2, "sky": ["dry", "wet"] * 3},
    )  # fmt: skip
    return Reference(rows, 12), mdp


def one_batch(state, step=0):
    return "one batch"


def test_a_change_that_recurs_is_judged_over_all_its_steps(explain):
    (reference, mdp), weights = bakery(), np.array([1.0, -20, -30, -13])
    best, draws = reference.best(weights), posterior(weights, 0.5)
    page = explain(mdp, reference.table(best), draws, one_batch, horizon=12)
    rule = page.rule

    def by_day(state, step):
        return rule(state, step).replace("night shift", "one batch")

    before, after, ruled, daytime = map(reference.totals, (one_batch, best, rule, by_day))
    assert (ruled - before) @ weights > 0.9 * (after - before) @ weights
    assert (
        page.text.count(": night shift, instead of one batch") == 2
    )  # at the top, and in the list
    lead = ruled - daytime
    (chance,) = page.numbers("is #% likely to be right", page.doubt)
    assert 55 < chance < 90 and chance == pytest.approx(100 * np.mean(draws @ lead > 0), abs=3)
    (flip,) = page.numbers(
        "one unit of “night hours” costs you more than # in “profit”", page.doubt
    )
    assert flip == pytest.approx(lead[:3] @ weights[:3] / lead[3], abs=0.5)
    assert """data-focus='["0 trays, dry"]'""" in page.source
    assert page.numbers(
        "night shift, instead of one batch. It applies to #% of decisions and gains #"
    )[1] == pytest.approx(lead @ weights, rel=0.01)


def test_a_baseline_that_is_not_beaten_is_kept(explain):
    (reference, mdp), weights = bakery(), np.array([1.0, -20, -30, -9])
    page = explain(mdp, reference.table(one_batch), posterior(weights, 0.1), one_batch, horizon=12)
    assert "Nothing." in page.changes and not (page.folder / "rules.py").exists()


def test_without_a_baseline_the_rules_are_exceptions_to_the_best_single_action(explain):
    (reference, mdp), weights = bakery(), np.array([1.0, -20, -30, -2])
    best = reference.best(weights)
    page = explain(mdp, reference.table(best), posterior(weights, 0.1), horizon=12)
    before, action = max((reference.totals(lambda *_, a=a: a) @ weights, a) for a in BAKING)
    assert f"compares with always “{action}”" in page.changes
    after, ruled = (reference.totals(policy) @ weights for policy in (best, page.rule))
    assert page.numbers("as good as # more")[0] == pytest.approx(after - before, rel=0.005)
    assert ruled - before > 0.9 * (after - before)


def test_rules_that_keep_little_say_so(explain):
    """Each of 60 states has its own best action, in no pattern, and twelve rules cover few."""
    rng, cells = np.random.default_rng(0), np.arange(180)
    right = rng.integers(3, size=60)
    mdp = MDP.from_columns(
        cells // 3, cells % 3, cells // 3, np.ones(180), start=np.full(60, 1 / 60),
        outcomes={"hits:+": cells % 3 == right[cells // 3]},
        labels=Labels([f"s{at}" for at in range(60)]),
    )  # fmt: skip
    page = explain(mdp, right[None], np.ones((9, 1)), lambda state: 0, horizon=1)
    rule = page.rule
    hits = sum(rule(f"s{at}") == right[at] for at in range(60))
    share = (hits - np.sum(right == 0)) / np.sum(right != 0)
    assert page.numbers("All # rules keep #%") == pytest.approx([12, 100 * share], abs=0.5)
    assert "Follow the full policy" in page.text


def test_names_stay_text_in_the_page_the_table_and_the_code(explain):
    odd = "'''\"\"\"\\\nraise SystemExit  # <script>{{7*7}}\u202e"
    names, actions = [f"{odd} {at}" for at in range(2)], ["=1+1", odd]
    mdp = MDP.from_columns(
        [0, 0, 1, 1], [0, 1, 0, 1], [1, 1, 0, 0], np.ones(4), labels=Labels(names, actions),
        outcomes={f"{odd}:+": [1, 0, 0, 1]}, attributes={odd: ["@a", odd]},
    )  # fmt: skip
    page = explain(mdp, np.tile([0, 1], (2, 1)), np.ones((9, 1)), lambda state: odd, horizon=2)
    assert [page.rule(name) for name in names] == actions
    assert "<script>" not in page.source and "\u202e" not in page.source
    assert ",'=1+1," in (page.folder / "rules.csv").read_text(encoding="utf-8-sig")
