"""Every learner with every oracle, reward and kind of environment, at a tiny budget."""

import itertools
import json

import numpy as np
import pytest
from gymnasium.spaces import Box

from prefrl import MDP, Answer, InputError, Need, Offer, create
from prefrl.problems.building import build_environment
from prefrl.registry.abilities import needs, offers
from prefrl.registry.loading import default_registry
from prefrl.runs.composition import assemble
from prefrl.runs.run import Run
from prefrl_search import Tune


def names(kind):
    return [e.name for e in default_registry().entries if (e.kind, e.package) == (kind, "prefrl")]


class BlackBox:
    states, actions, horizon = 3, 2, 2

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        return min(state + action, 2), action - rng.random(), state + action == 2


def first_action(first, second):
    return [Answer.TIE, Answer.FIRST, Answer.SECOND][first[0].actions[0] - second[0].actions[0]]


REWARDS = [name + ":[1]" * (name == "weighted") for name in names("reward")]
ENDING = [(0, 0, 1, 0.5, -3), (0, 0, 2, 0.5, 5), (0, 1, 0, 1, -1), (1, 1, 0, 1, 2)]
ENVIRONMENTS = {
    "table": ("lottery", {}),
    "step-dependent": ("deepsea:size=2", {}),
    "barred actions and an end": (MDP.from_rows(ENDING, horizon=3), {}),
    "no rewards": (MDP.from_rows([row[:4] for row in ENDING], horizon=3), {}),
    "no choice": ("bandit:[1]", {}),
    "black box": (BlackBox(), {}),
    "continuing": (MDP.from_rows(ENDING), {"discount": 0.5, "horizon": 3}),
}


@pytest.fixture(scope="module")
def oracles(tmp_path_factory):
    matrix = tmp_path_factory.mktemp("mixes") / "matrix.txt"
    matrix.write_text("0.5 0.7\n0.3 0.5\n")
    # A person meets a learner as any plain oracle does; tests/human has each learner with one.
    simulated = set(names("oracle")) - {"llm", "matrix", "terminal", "web"}
    return [create("oracle", o) for o in (*sorted(simulated), f"matrix:{matrix}", first_action)]


def learner_named(name):
    return Tune(lambda x, push=0.5: [push]) if name == "tune" else create("learner", name)


def must_refuse(learner, oracle, reward, kind):
    numbers, episodic = (need in needs(learner) for need in (Need.NUMBERS, Need.EPISODIC))
    return (
        Offer.TABULAR not in offers(learner)
        or reward.startswith("weighted")  # none of these problems has outcomes
        or (reward == "advantage" and (numbers or kind == "black box"))
        or (hasattr(oracle, "reveals_rewards") and not numbers)
        or (reward in ("risk-averse", "best-step") and numbers)
        or (kind == "no rewards" and (reward != "additive" or Need.SCORES in needs(oracle)))
        or (kind == "continuing" and (reward != "additive" or episodic))
        or (kind == "no choice" and type(oracle).__name__ == "Matrix")
    )


@pytest.mark.parametrize("kind", ENVIRONMENTS)
@pytest.mark.parametrize("name", names("learner"))
@pytest.mark.slow
def test_a_mix_works_or_is_refused_up_front(name, kind, oracles):
    env, settings = build_environment(ENVIRONMENTS[kind][0]), ENVIRONMENTS[kind][1]
    learner = learner_named(name)
    for oracle, reward in itertools.product(oracles, REWARDS):
        if must_refuse(learner, oracle, reward, kind):
            with pytest.raises(InputError):
                assemble(learner, oracle, env, reward, **settings)
            continue
        mix = assemble(learner, oracle, env, reward, episodes=70, queries=2, **settings)
        result = Run(mix).execute()
        assert result.episodes <= 70 and result.queries <= 2
        assert json.dumps(result.to_dict(), allow_nan=False)
        if result.optimal_value is not None:
            assert result.value <= result.optimal_value + 1e-9
        steps, states = np.nonzero(result.policy.decisions)
        assert env.model.allowed[states, result.policy.table[steps, states]].all()


class Slope:
    observation_space, action_space = Box(-9, 9, (1,)), Box(-1, 1, (1,))
    horizon, outcomes = 3, ("effort:-",)

    def reset(self, rng):
        return [rng.random()]

    def step(self, state, action, rng):
        return state + action, state[0], False, False, [abs(action[0])]


class Shop(BlackBox):
    outcomes = ("cost:-",)

    def step(self, state, action, rng):
        return min(state + action, 2), float(action), False, False, [action + rng.random()]


LOG = "episode,state,action,next_state,cost\n1,a,go,b,1\n1,b,go,a,2\n2,a,stay,a,3\n2,a,go,b,1\n"


@pytest.mark.parametrize("kind", ["continuous", "outcomes", "log"])
@pytest.mark.parametrize("name", names("learner"))
@pytest.mark.slow
def test_a_learner_works_on_outcomes_wherever_it_offers_to(name, kind, tmp_path):
    (tmp_path / "log.csv").write_text(LOG)
    logged = f"log:{tmp_path / 'log.csv'},outcomes=[cost:-]"
    env = {"continuous": Slope(), "outcomes": Shop(), "log": logged}[kind]
    learner = learner_named(name)
    parts = learner, None, env, "weighted:[-1]"
    if (Offer.CONTINUOUS if kind == "continuous" else Offer.TABULAR) not in offers(learner):
        with pytest.raises(InputError):
            assemble(*parts)
    elif name != "sb3":  # which has its own tests, with its extra
        result = Run(assemble(*parts, episodes=70, queries=2)).execute()
        assert result.episodes <= 70 and result.queries <= 2
        (total,) = result.outcomes.values()
        assert result.value == pytest.approx(-total)
        assert json.dumps(result.to_dict(), allow_nan=False)
