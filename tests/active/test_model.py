"""Events, planning and exploration, against the core's exact dynamic programming."""

import attrs
import numpy as np
import pytest

import prefrl
from prefrl import MDP, Trajectory
from prefrl.planners import Dynamics, ModelLearner, PlanningTask
from prefrl.tabular import planning
from prefrl.toolkit import Features
from prefrl_active.tabular.posterior_planning import KINDS
from tests.active.shapes import features_of


def test_a_tail_is_discounted_from_its_own_first_step():
    events = features_of(horizon=4, layers=1, states=3, actions=2, discount=0.5)
    tail = Trajectory(np.array([1, 1, 2]), np.array([0, 1]), np.zeros(2), 1, terminated=True)
    cells, arrivals, endings, cutoffs = [0, 0, 1, 0.5, 0, 0], [0, 1, 0.5], [0, 0, 0.5], [0, 0, 0]
    assert events.mean([tail]).tolist() == cells + arrivals + endings + cutoffs


@pytest.mark.parametrize(("layers", "discount"), [(1, 1.0), (1, 0.8), (2, 0.9)])
def test_plans_and_their_events_give_the_exact_values(layers, discount):
    rng = np.random.default_rng(0)
    events = features_of(
        horizon=5, layers=1 if layers == 1 else 5, states=4, actions=2, discount=discount
    )
    step, state, action, arrival = np.indices((layers, 3, 2, 4)).reshape(4, -1)  # state 3 ends
    paid, (arriving, ending) = rng.normal(size=(layers, 4, 2)), rng.normal(size=(2, 4))
    mdp = MDP.from_columns(
        *(state, action, arrival, rng.dirichlet(np.ones(4), layers * 6).ravel()),
        paid[step, state, action] + arriving[arrival] + ending[arrival] * (arrival == 3),
        step=step,
    )
    cells = paid[np.minimum(np.arange(len(events.columns)), layers - 1)].ravel()
    reward = np.concatenate([cells, arriving, ending, np.zeros(4)])[:, None].astype(np.float32)
    model = Dynamics(PlanningTask(events, mdp.allowed, 5, False), mdp)

    exact = planning.optimal_q(mdp, 5, discount)
    for h, q, _ in model.backups(reward):
        np.testing.assert_allclose(q[..., 0], exact[h], atol=1e-5)
    policies = np.array([model.best_policies(reward)[0], rng.integers(2, size=(5, 4))])
    values = [exact[0, 0].max(), planning.policy_value(mdp, policies[1], discount)]
    expected = np.vstack([model.expected_features(policies), model.expected_features()])
    values.append(planning.uniform_value(mdp, 5, discount))
    np.testing.assert_allclose(expected @ reward[:, 0], values, atol=1e-5)


def test_actions_with_the_same_outcomes_keep_their_own_rewards():
    # Actions 0 and 2 of state 0 lead alike, and action 1 differs from them only in its chances.
    chances = [(0, 0, 0.5), (0, 1, 0.25), (0, 2, 0.5), (1, 0, 1.0)]
    rows = [(s, a, t, p if t else 1 - p) for s, a, p in chances for t in (0, 1)]
    events = features_of(states=2, actions=3, horizon=2, layers=1, discount=1.0)
    reward = np.zeros((events.size, 1), np.float32)
    reward[:4, 0] = 1, 2, 3, 7
    mdp = MDP.from_rows(rows)
    dynamics = Dynamics(PlanningTask(events, mdp.allowed, 2, False), mdp)
    q = {step: values for step, values, _ in dynamics.backups(reward)}
    # With one step left, the states are worth 3 and 7.
    np.testing.assert_allclose(q[0][0, :, 0], [1 + 5, 2 + 4, 3 + 5])


def explored(env):
    found = []

    def learner(world):
        features = Features(world, KINDS, every_cell=True)
        frame = PlanningTask(features, world.allowed, world.horizon, False)
        found.extend((world, frame, ModelLearner(world)))
        found[2].explore(500_000)

    prefrl.compose(learner, env=env, episodes=10**6)
    return found


def test_exploration_tries_every_action_in_the_deep_sea():
    world, _, experience = explored("deepsea:size=16")
    assert (experience.visits[world.reachable] > 0).all()


def test_exploration_learns_the_river_and_its_outcomes():
    river = prefrl.create("environment", "riverswim").build()
    far = river.next_states[:, None] / 5.0
    river = attrs.evolve(river, outcomes=far, labels=river.labels.meaning(["far"]))
    _, frame, experience = explored(river)
    upstream = np.ones((1, 20, 6), dtype=int)
    true = Dynamics(frame, river).expected_features(upstream)
    learned = Dynamics(frame, experience.mdp).expected_features(upstream)
    np.testing.assert_allclose(learned, true, atol=0.4)
    exact = planning.expected_outcomes(river, upstream[0], 20, None)
    np.testing.assert_allclose(true[0, -1], exact, rtol=1e-5)
