import numpy as np
import pytest

from prefrl import Answer, Comparison, Trajectory
from prefrl.runs.composition import assemble
from prefrl.runs.run import Run


@pytest.fixture
def make_world():
    """A world in which no learner has played yet."""

    def make(env="bandit:arms=3", oracle="bt", earlier=(), seed=0, **settings):
        return Run(assemble("dps", oracle, env, **settings), seed, earlier=earlier).world

    return make


@pytest.fixture
def duel():
    """A stored comparison of two arms of a bandit, or of two batches of arms."""

    def side(arms):
        pulls = np.atleast_1d(arms)
        return tuple(Trajectory(np.array([0, 0]), np.array([a]), np.zeros(1)) for a in pulls)

    return lambda first, second, answer=Answer.FIRST: Comparison(side(first), side(second), answer)


class Recorder:
    """An oracle that keeps each question as two paths, and answers by `judge`."""

    def __init__(self, judge=lambda first, second: Answer(int(first.mean < second.mean))):
        self.judge, self.questions = judge, []

    def compare(self, first, second, rng):
        paths = [(*side[0].states, *side[0].actions) for side in (first, second)]
        self.questions.append(paths)
        return self.judge(first, second)


@pytest.fixture
def recorder():
    return Recorder
