"""Small problems, oracles and trajectories for the checks."""

import numpy as np
from numpy.random import Generator

from prefrl.base.arrays import Floats
from prefrl.base.errors import PluginError
from prefrl.data.labels import Labels
from prefrl.data.trajectories import Answer, Batch, Trajectory
from prefrl.tabular.table import MDP


def require(condition: object, message: str) -> None:
    """Fail a check, in a way that cannot be taken for one of the component's own assertions."""
    if not condition:
        raise PluginError(message)


def small_mdp(*, barred: bool = False, rewards_reversed: bool = False) -> MDP:
    """Four states, three actions and four steps. If `barred`, some actions are missing, one
    state has a single action, and one more is terminal."""
    rng = np.random.default_rng(7)
    states = 5 if barred else 4
    transitions = rng.dirichlet(np.ones(states), size=(states, 3))
    rewards = np.linspace(-1, 2, 3 * states)[rng.permutation(3 * states)]
    if barred:
        transitions = 0.7 * transitions + 0.3 * np.eye(states)[4]
        transitions[0, 0] = transitions[1, 2] = transitions[2, :2] = transitions[4] = 0
    rewards = rewards[::-1] if rewards_reversed else rewards
    return MDP.from_arrays(transitions, rewards.reshape(states, 3), order="sas", horizon=4)


class Slide:
    """A puck on a line, pushed for ten steps. It pays for being near 1, or else near -1."""

    horizon = 10

    def __init__(self, rewards_reversed: bool = False) -> None:
        from gymnasium.spaces import Box

        self.observation_space, self.action_space = Box(-5, 5, (2,)), Box(-1, 1, (1,))
        self._goal = -1.0 if rewards_reversed else 1.0

    def reset(self, rng: Generator) -> Floats:
        return np.array([rng.uniform(-0.5, 0.5), 0.0])

    def step(self, state: Floats, action: Floats, rng: Generator) -> tuple[Floats, float, bool]:
        speed = 0.5 * state[1] + 0.2 * action[0]
        return np.array([state[0] + speed, speed]), -abs(state[0] + speed - self._goal), False


class Scripted:
    """Judges by the states visited, never by rewards, or always gives one answer. It notes the
    questions, which show how the learner behaves."""

    def __init__(self, always: Answer | None = None) -> None:
        self._always = always
        self.questions: list[bytes] = []

    def compare(self, first: Batch, second: Batch, rng: Generator) -> Answer:
        self.questions.append(b"".join(t.actions.tobytes() for t in (*first, *second)))
        if self._always is not None:
            return self._always
        ours, theirs = (np.mean([t.states.sum() for t in side]) for side in (first, second))
        return Answer.FIRST if ours - theirs + rng.logistic() > 0 else Answer.SECOND


def random_trajectory(rng: Generator, start: int, steps: int) -> Trajectory:
    """Over two states and two actions, so that any problem's oracle or reward can read it."""
    states, actions = rng.integers(2, size=steps + 1), rng.integers(2, size=steps)
    return Trajectory(states, actions, rng.normal(size=steps), start, bool(rng.integers(2)))


def random_batch(rng: Generator, size: int, start: int = 0) -> Batch:
    """Trajectories of one to four steps, scored by their sums."""
    trajectories = [random_trajectory(rng, start, int(rng.integers(1, 5))) for _ in range(size)]
    return Batch(trajectories, np.array([t.rewards.sum() for t in trajectories]), labels=Labels())
