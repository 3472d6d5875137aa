"""What a side's routes do not show at a glance is counted."""

from prefrl import Grid, Labels, Question, Route, Side


def question(labels, *routes):
    return Question("id", 1, *(Side((route,), labels) for route in routes), None, None, "", None)


def test_a_fall_off_the_cliff_differs_from_a_bump_into_the_wall():
    labels = Labels(actions=["left", "right"], grid=Grid(("...", "SCG"), "←→"))
    bumps, falls = (Route(0, [3, 3, 3], [action] * 2, False) for action in (0, 1))
    asked = question(labels, bumps, falls)

    assert "fall" not in str(asked.first)
    assert "a fall at hazard (1, 1), and back to start (1, 0) (2 times)" in str(asked.second)
    assert [summary.habits for summary in asked.cards()] == [{"Falls": 0}, {"Falls": 2}]


def test_long_episodes_are_tallied_and_short_ones_are_not():
    labels = Labels(["full", "empty"], ["wait", "order"])
    idle = Route(0, [0] + [1] * 10, [0] * 10, False)
    busy = Route(0, [0, 1] * 5 + [0], [0, 1] * 5, False)
    short = Route(0, [0, 1], [0], False)

    first, second = question(labels, idle, busy).cards()
    assert first.habits == {"empty": 10, "full": 0, "[wait]": 10, "[order]": 0}
    assert second.habits == {"empty": 5, "full": 5, "[wait]": 5, "[order]": 5}
    assert not question(labels, short, short).cards()[0].habits
