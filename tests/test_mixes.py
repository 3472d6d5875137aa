"""Every learner with every oracle, reward and kind of environment, at a tiny budget."""

import itertools
import json

import numpy as np
import pytest

from prefrl import MDP, Answer, InputError, Need, Offer, create
from prefrl.experiments.composition import assemble
from prefrl.experiments.posing import build_environment
from prefrl.experiments.run import Run
from prefrl.registry.abilities import needs, offers
from prefrl.registry.loading import default_registry


def names(kind):
    return [e.name for e in default_registry().entries if (e.kind, e.package) == (kind, "prefrl")]


class Box:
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
    "black box": (Box(), {}),
    "continuing": (MDP.from_rows(ENDING), {"discount": 0.5, "horizon": 3}),
}


@pytest.fixture(scope="module")
def oracles(tmp_path_factory):
    matrix = tmp_path_factory.mktemp("mixes") / "matrix.txt"
    matrix.write_text("0.5 0.7\n0.3 0.5\n")
    # A person meets a learner as any plain oracle does; tests/human has each learner with one.
    simulated = set(names("oracle")) - {"llm", "matrix", "terminal", "web"}
    return [create("oracle", o) for o in (*sorted(simulated), f"matrix:{matrix}", first_action)]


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
    learner = create("learner", name)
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
