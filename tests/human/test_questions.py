"""What a question shows."""

import numpy as np
import pytest

from prefrl import Grid, Labels, PluginError, Question, Route, Side, Trajectory
from prefrl.data.routes import distinct, trajectories
from prefrl.session.query_estimate import estimate_queries
from prefrl_human import pictures

NAMES = Labels(("home", "road", "work"), ("walk", "wait"))


def trajectory(states, actions):
    return Trajectory(np.array(states), np.array(actions), np.full(len(actions), 7.0))


def test_a_batch_is_its_distinct_routes_the_most_frequent_first_and_without_rewards():
    slow, quick = trajectory([0, 1, 1, 1, 2], [0, 1, 1, 0]), trajectory([0, 1], [0])
    side = Side(distinct([quick, slow, slow, slow]), NAMES)

    assert side.routes == distinct([slow, slow, quick, slow])
    assert str(side).splitlines() == [
        "3 × home [walk] → road [wait] → road (2 times) [walk] → work",
        "1 × home [walk] → road",
    ]
    assert side.endings() == {"work": 3, "road": 1}
    assert side.habits() == {"road: wait": 1.5, "home: walk": 1.0, "road: walk": 0.75}
    assert distinct(trajectories(side.routes)) == side.routes
    assert not any(t.rewards.any() for t in trajectories(side.routes))


def test_summaries_list_the_same_endings_and_account_for_every_episode():
    first, second = (
        Side(tuple(Route(0, (0, end), (0,), True, end) for end in ends), Labels())
        for ends in (range(1, 9), range(5, 13))
    )
    one, two = Question("", 1, first, second).cards()
    assert list(one.endings) == list(two.endings)
    assert len(one.endings) == 6
    assert (sum(one.endings.values()), sum(two.endings.values())) == (36, 68)


@pytest.mark.parametrize(
    ("learner", "estimate", "budget", "expected", "advice"),
    [
        ("bsad", 450, None, 450, "--learner active"),
        ("bsad", 450, 40, 40, None),
        ("p2r", 5000, 1000, 1000, "--learner active"),
        ("mine", None, None, None, "--learner active"),
        ("active", 500, 500, 500, "set --queries 40"),
        ("bsad-lean", 20, 100, 20, None),
    ],
)
def test_the_warning_goes_by_the_estimate_within_the_budget(
    learner, estimate, budget, expected, advice
):
    ahead = estimate_queries(learner, estimate, budget, 1)
    assert ahead.expected == expected
    assert advice in ahead.warning if advice else ahead.warning is None


def test_an_estimate_that_was_too_low_gives_way_to_the_budget():
    assert estimate_queries("bsad", 20, 100, 21).expected == 100


def test_a_fall_from_a_cliff_is_drawn_although_the_state_stays_the_start():
    grid = Grid(("...", "SCG"), "↑→↓←")
    side = Side((Route(0, (3, 3, 0), (1, 0), False),), Labels(grid=grid))
    drawn = {(move.x, move.y, move.angle) for move in pictures.moves(side, grid)}
    assert drawn == {(0.5, 1.5, 0), (1.5, 1.5, 180), (0.5, 1.5, -90)}


@pytest.mark.parametrize("drawing", ["<svg><g></svg>", "<p>words</p>", 3])
def test_a_drawing_that_is_no_svg_is_the_environments_fault(drawing):
    side = Side((Route(0, (0, 1), (0,), True),), Labels(draw=lambda batch: drawing))
    with pytest.raises(PluginError, match="environment"):
        pictures.image_source(side.drawing())
