"""`evaluate`, the explanation, and the comparison with a log."""

import html
import re

import attrs
import numpy as np
import pytest

import prefrl
from prefrl import MDP, Answer, InputError, Interview, Labels, Log, Network, RewardModel
from prefrl.toolkit import Features

# A machine wears by one at each step that it runs, which makes that many parts bad.
WEAR = np.repeat(np.arange(6), 2)
MACHINE = MDP.from_columns(
    WEAR, [0, 1] * 6, np.where([1, 0] * 6, np.minimum(WEAR + 1, 5), 0), np.ones(12),
    outcomes={"cost:-": [0, 30] * 6, "<bad>:-": WEAR * ([1, 0] * 6)},
    attributes={"wear": range(6)},
    labels=Labels([f"wear {w}" for w in range(6)], ["run", "mend"]),
)  # fmt: skip
MENDING = "state,action\n" + "".join(f"wear {w},{'mend' if w >= 2 else 'run'}\n" for w in range(6))


def believer(world):
    """It is sure that a bad part costs 7, whatever it is told."""
    draws = np.column_stack([-np.ones(101), -np.linspace(6, 8, 101)])
    model = RewardModel(Features(world, ["outcomes"]), draws.mean(axis=0), draws)
    world.believe(lambda: model)
    world.recommend(np.tile([0, 0, 0, 1, 1, 1], (world.horizon, 1)))
    sides = [world.sample(np.full((world.horizon, 6), action)) for action in (0, 1)]
    while world.running():
        world.ask(*sides)


def words(page):
    return " ".join(html.unescape(re.sub(r"(?s)<style.*?</style>|<.*?>", " ", page)).split())


def test_a_written_rule_is_worth_what_is_worked_by_hand(tmp_path):
    (rule := tmp_path / "rule.csv").write_text(MENDING)
    found = prefrl.evaluate(rule, MACHINE, "weighted:weights=[-1,-7]", horizon=6)
    assert found.outcomes == {"cost": 60, "<bad>": 2}
    assert (found.value, found.value_interval, found.optimal_value) == (-74, None, -58)
    rule.write_text(
        MENDING.replace("state,action", "State;Action;Step").replace(",", ";") + "wear 2;run;5"
    )
    assert prefrl.evaluate(rule, MACHINE, horizon=6).outcomes == {"cost": 30, "<bad>": 4}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MENDING.replace("wear 1,run\n", ""), "leads to the state 'wear 1' at step 1"),
        (MENDING.replace("mend", "mnd"), "action 'mnd'.*Did you mean 'mend'"),
        (MENDING + "Wear 1,mend", "two actions for 'wear 1'"),
        (MENDING + "wear 1,mend", "line 8: the state 'wear 1' already has another"),
    ],
)
def test_a_rule_with_a_gap_or_a_slip_is_refused(text, cause, tmp_path):
    (rule := tmp_path / "rule.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        prefrl.evaluate(rule, MACHINE, horizon=6)


@pytest.mark.slow
def test_a_study_its_saved_policy_and_its_export_are_worth_its_value(tmp_path, cli):
    study, saved, table = (tmp_path / name for name in ("s.db", "policy", "policy.csv"))
    result = prefrl.compose("psrl", env="riverswim", horizon=9, episodes=30, out=study)
    result.policy.save(saved)
    table.write_text(cli("export", study, "--what", "policy").out)
    for baseline in saved, table:
        lines = cli("evaluate", study, "--env", "riverswim", "--baseline", baseline, "--json").lines
        assert [line["value"] for line in lines] == pytest.approx([result.value] * 2)


@pytest.mark.slow
def test_the_explanation_has_trade_offs_outcomes_rules_and_disagreements(tmp_path):
    (rule := tmp_path / "rule.csv").write_text(MENDING)
    interview = Interview.start(
        tmp_path / "s.db", believer, MACHINE, discount=0.5, queries=3, baseline=rule
    )
    for dearer in True, False:
        question = interview.ask()
        interview.tell(question, Answer((question.first.totals()["cost"] > 0) != dearer), "ann")
    page = prefrl.Study(tmp_path / "s.db").report(tmp_path / "out").read_text(encoding="utf-8")
    said = words(page)
    assert "rests on 2 answers by ann." in said and "The study is not finished" in said
    assert "One unit less of “<bad>” is worth about 7 in “cost” (6.1 to 7.9)." in said
    assert f"cost {30 / 4 * 8 / 7:.3g} → {30 / 8 * 16 / 15:.3g}" in said  # every 3rd step, then 4th
    assert re.search(r"When wear is (at most )?2 : run , instead of mend", said)
    assert said.count("ann cost") == 1
    assert "<bad>" not in page
    assert {file.name for file in (tmp_path / "out").glob("*.csv")} == {
        "policy.csv",
        "rules.csv",
        "rules-by-state.csv",
        "answers.csv",
        "weights.csv",
    }
    assert words(interview.explanation()) in said


@pytest.mark.slow
def test_nine_in_ten_intervals_of_a_logged_difference_cover_the_truth():
    chances = np.array([[[0.8, 0.2], [0.3, 0.7]], [[0.5, 0.5], [0.1, 0.9]]])
    costs = np.array([[1.0, 0.0], [2.0, 5.0]])
    true = MDP.from_arrays(chances, order="sas", outcomes={"cost": costs}, horizon=4)
    table = np.zeros((4, 2), int)

    def outcome(env):
        return prefrl.compose(lambda world: world.recommend(table), lambda *_: None, env)

    shares, habit = np.array([1.0, 0.0]), 0.0
    for _ in range(4):
        habit, shares = habit + shares @ costs.mean(axis=1), shares @ chances.mean(axis=1)
    truth, rng, covered = outcome(true).outcomes["cost"] - habit, np.random.default_rng(0), []
    for _ in range(200):
        states, actions = np.zeros((40, 5), int), rng.integers(2, size=(40, 4))
        for step in range(4):
            states[:, step + 1] = rng.random(40) < chances[states[:, step], actions[:, step], 1]
        s, a, t = states[:, :-1].ravel(), actions.ravel(), states[:, 1:].ravel()
        paid = costs[s, a] + rng.normal(size=160)
        log = Log(np.arange(0, 161, 4), s, a, t, np.zeros(40, bool), None, paid[:, None])
        mdp = MDP.from_columns(
            s, a, t, 1 / log.counts(2, 2)[s, a], outcomes={"cost": paid}, horizon=4
        )
        found = outcome(attrs.evolve(mdp, log=log)).findings["logged"]["cost"]
        covered.append(found["low"] < truth < found["high"])
    assert 0.85 <= np.mean(covered) <= 0.95


def test_a_table_s_steps_give_a_horizon_and_a_discount_is_warned_of(tmp_path):
    rows = "".join(f"{h},wear {w},{'mend' if h else 'run'}\n" for h in range(3) for w in range(6))
    (rule := tmp_path / "rule.csv").write_text("step,state,action\n" + rows)
    assert prefrl.evaluate(rule, MACHINE).outcomes["cost"] == 60
    assert prefrl.evaluate(rule, attrs.evolve(MACHINE, horizon=5)).outcomes["cost"] == 120
    assert "step 0 are taken" in prefrl.evaluate(rule, MACHINE, discount=0.5).warnings[0]


def test_a_policy_for_other_bounds_or_of_another_kind_is_called_what_it_is(tmp_path):
    def pushing(low, high):
        return prefrl.Policy.of(Network().affine(np.zeros((3, 1))).clip(low, high), Labels(), 3)

    assert not prefrl.evaluate(pushing(-2, 2), "gym:Pendulum-v1", horizon=2).warnings
    (warning,) = prefrl.evaluate(pushing(10, 20), "gym:Pendulum-v1", horizon=2).warnings
    assert "acts from 10 to 20" in warning
    with pytest.raises(InputError, match="finite numbers"):
        pushing(-2, 2)([0, 0, np.nan])
    pushing(-2, 2).save(tmp_path / "p")
    with pytest.raises(InputError, match="holds a policy, not a reward model"):
        RewardModel.load(tmp_path / "p")
    with pytest.raises(InputError, match="Its type is int"):
        prefrl.evaluate(3, MACHINE, horizon=2)
