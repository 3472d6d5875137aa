import numpy as np
import pytest

import prefrl
from prefrl import MDP, Need


@pytest.fixture
def within():
    """Calls `body(world)` as a learner that takes numbers, and returns what it returns."""

    def run(body, env, **settings):
        returned = []

        class Probe:
            needs = frozenset({Need.NUMBERS})

            def learn(self, world):
                world.recommend(np.tile(world.allowed.argmax(axis=1), (world.horizon, 1)))
                returned.append(body(world))

        prefrl.compose(Probe(), env=env, **settings)
        return returned[0]

    return run


@pytest.fixture
def awkward():
    """Costs, barred actions, a terminal state, a tie, and a state that cannot be reached.

    Dawdling costs 1 a step and leaving costs 3, by either of two doors. The best value is -3.5.
    """
    rows = [(0, 0, 0, 1.0, -1.0), (0, 2, 1, 1.0, -0.5), (1, 0, 1, 1.0, -1.0)]
    rows += [(1, 1, 3, 1.0, -3.0), (1, 2, 3, 1.0, -3.0), (2, 0, 0, 1.0, -1.0), (2, 1, 3, 1.0, -1.0)]
    return MDP.from_rows(rows, horizon=6)
