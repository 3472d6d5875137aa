"""The figures that a question leads with, and the rows of a policy."""

import attrs
import numpy as np

import prefrl
from prefrl import Interview, Labels, Question, Route, Side
from prefrl_human import pages
from prefrl_human.dialogue import Dialogue

SHOP = Labels(["open", "shut"], ["work"]).meaning(["cost:-", "late", "served:+"])


def question(labels, *sides):
    return Question("id", 1, *(Side(side, labels) for side in sides), None, None, "", None)


def totals(asked):
    return [card.totals for card in asked.cards()]


def day(*outcomes, count=1, start=0):
    return Route(0, [start, 1], [0], True, count, outcomes=[list(outcomes)])


def test_gaps_are_marked_and_only_a_stated_sign_makes_one_better():
    first, second = totals(question(SHOP, (day(410, 2, 7),), (day(1520, 0, 7),)))
    assert [row[:4] for row in first] == [
        ("cost", "410", "1,110 less", True),
        ("late", "2", "2 more", False),
        ("served", "7", "", False),
    ]
    assert [row[2:4] for row in second] == [("1,110 more", False), ("2 less", False), ("", False)]


def test_a_small_gap_between_large_totals_shows_and_a_loss_is_drawn_to_the_left():
    first, second = totals(question(SHOP, (day(1.0001, -30, 0),), (day(1.0002, 10, 0),)))
    assert (first[0].text, first[0].gap) == ("1.0001", "0.0001 less")
    assert (first[1].bar, second[1].bar, first[2].bar) == ((0.75, 0), (0.25, 0.75), (0, 0))


def test_a_gap_is_no_finer_than_a_rounded_total():
    asked = question(SHOP, (day(208.25, 78.75, 100.2),), (day(27.75, 2.25, 99.8),))
    assert [row.gap for row in totals(asked)[0]] == ["180 more", "76.6 more", "0.4 more"]


def test_a_gamble_is_counted_out():
    def paying(amount, count):
        return Route(0, [0, 1], [0], True, count, amounts=[amount])

    asked = question(Labels(), (paying(0.9, 9), paying(10, 1)), (paying(1, 10),))
    (risky,), (safe,) = totals(asked)
    assert (risky.name, risky.text, risky.spread) == ("amount", "1.81", "10 in 1 episode, 0.9 in 9")
    assert (safe.gap, safe.spread) == ("0.81 less", "in every episode")
    many = tuple(paying(amount, 1) for amount in (3, 1200, -2, 5))
    assert totals(question(Labels(), many, many))[0][0].spread == "from -2 to 1,200"


def test_the_page_tells_of_different_starts_and_of_the_falling_loss():
    dialogue = Dialogue(Interview.start("study.db", "bsad:batch_size=4", "commute"))
    asked = question(SHOP, (day(1, 2, 3),), (day(1, 2, 4, start=1),))
    dialogue.question = attrs.evolve(asked, loss_bounds=(0.8, 0.4, 0.2))
    html = pages.screen(dialogue)
    assert "They start in different states: open and shut." in html
    assert "May still lose up to 20% (at first 80%) of the best policy’s gain" in html
    assert "no better than acting" in attrs.evolve(asked, loss_bounds=(0.0, 1.39)).loss
    assert "at first" not in attrs.evolve(asked, loss_bounds=(0.0, 0.2)).loss
    assert 'points="0.0,0.0 50.0,50.0 100.0,75.0"' in html


def test_the_policy_begins_at_the_start():
    rows = [(s, a, max(s - 1, 0), 1.0, 0.0) for s in range(70) for a in range(2)]
    chain = prefrl.MDP.from_rows(rows, start=np.eye(70)[69], horizon=70)
    result = prefrl.compose(lambda world: world.recommend(np.zeros((70, 70), int)), env=chain)
    assert [row.state for row in result.decisions()] == list(range(69, -1, -1))
