import math

import numpy as np
import pytest
from scipy.special import ndtri

import prefrl
from prefrl import MDP, Answer, Budget, Comparison, InputError, Need, Trajectory
from prefrl.runs.composition import assemble
from prefrl.runs.run import Run
from prefrl_reward_inference import P2R
from prefrl_reward_inference.assumptions import rater_of
from prefrl_reward_inference.p2r import PATIENCE, Labeller, invert


class TryEachArm:
    """A third party's learner, in plain Python."""

    needs = frozenset({Need.NUMBERS, Need.EPISODIC})
    default_budget = Budget(episodes=30)

    def frame_length(self, discount):
        return 17

    def validate(self, shape):
        if shape.actions > 5:
            raise InputError("Too many arms.")

    def learn(self, world):
        self.seen = np.zeros(world.actions)
        world.recommend(lambda: np.full((1, world.states), self.seen.argmax()))
        while world.running():
            arm = world.episodes % world.actions
            world.play(np.full((1, world.states), arm))
            self.seen[arm] = world.rewards()[0]


def test_one_label_by_hand(make_world, recorder):
    winners = iter([1, 1, 0, 1])

    def judge(first, second):
        return Answer.FIRST if first[0].actions[0] == next(winners) else Answer.SECOND

    world = make_world("bandit:utilities=[0,2]", recorder(judge))
    labeller = Labeller(P2R(repeats=4), world)
    world.play(np.full((1, world.states), 0))
    labeller.keep_as_reference()
    world.play(np.full((1, world.states), 1))
    # x = (-1, 1), y = log 3, and λ = (0.2² / 4) / (2² × 2), so θ = x y / (2 + λ).
    assert labeller.rewards() == pytest.approx([math.log(3) / (2 + 0.00125)])
    world.play(np.full((1, world.states), 0))
    assert labeller.rewards() == pytest.approx([-math.log(3) / (2 + 0.00125)])
    assert world.queries == 4


@pytest.mark.parametrize(
    ("link", "share", "lead"),
    [
        ("bt", 0.2, -math.log(4)),
        ("bt:scale=2", 0.8, math.log(2)),
        ("bt:mistake=0.1", 0.74, math.log(4)),
        ("probit", 0.9, ndtri(0.9)),
        ("linear", 0.75, 0.5),
        ("cloglog", 0.5, 0),
        ("bt", 0.9999, 5),
    ],
)
def test_a_label_inverts_the_link_within_the_possible_range(link, share, lead):
    assert invert(rater_of(link), share, 5.0) == pytest.approx(lead, abs=1e-9)


def test_unanimous_answers_give_a_finite_label_and_a_warning(make_world):
    labeller = Labeller(P2R(), make_world("bandit:utilities=[0,10000]"))
    assert labeller.label(400, 400) == pytest.approx(math.log(799))
    result = prefrl.compose("p2r", "bt", "bandit:utilities=[0,10000]", episodes=50)
    assert result.value == 10_000
    assert "unanimous" in result.warnings[-1]


@pytest.mark.parametrize("seed", range(3))
def test_noiseless_labels_are_few_and_make_every_other_answer_accurate(make_world, seed):
    world, rng = make_world("random:states=4,actions=3", seed=seed), np.random.default_rng(seed)
    labeller = Labeller(P2R(), world)
    size = labeller.features.size
    truth = labeller.bound * rng.random(size)

    def visits():
        world.play(rng.integers(3, size=(world.horizon, 4)))
        return labeller.features.of(*world.episode())

    origin, labels, longest = visits(), 0, 0.0
    for _ in range(1000):
        x = visits() - origin
        if labeller.is_uncertain(x):
            labeller.add_label(x, x @ truth)
            labels, longest = labels + 1, max(longest, x @ x)
        else:
            assert abs(x @ (labeller.theta - truth)) <= 0.2
    ridge = 0.01 / (size * labeller.bound**2)
    assert (
        size - 1 <= labels <= size * math.log(1 + labels * longest / (size * ridge)) / math.log(3)
    )


def test_it_wraps_a_third_partys_learner_and_asks_m_times_a_label():
    inner = TryEachArm()
    result = prefrl.compose(P2R(inner, repeats=5000), "bt", "bandit:utilities=[0,1,0.5]")
    assert (result.episodes, result.queries, result.value) == (30, 2 * 5000, 1)
    np.testing.assert_allclose(inner.seen - inner.seen[0], [0, 1, 0.5], atol=0.15)


def test_a_numeric_learner_is_wrapped_when_the_oracle_compares():
    result = prefrl.compose("rlsvi", "bt", episodes=3000)
    assert result.learner.startswith("p2r:inner=(rlsvi")
    assert "p2r" in result.notes[0]
    assert result.value == pytest.approx(1.81)
    assert prefrl.compose(result.learner, "bt", episodes=3000).queries == result.queries


def test_it_passes_on_the_inner_learners_declarations():
    wrapped = P2R(TryEachArm())
    assert (wrapped.needs, wrapped.frame_length(0.9)) == ({Need.EPISODIC}, 17)
    with pytest.raises(InputError, match="Too many arms"):
        assemble(wrapped, "bt", "bandit:arms=6")


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("p2r:bsad", "takes numbers"),
        ("p2r:link=zero-one", "inverted"),
        ("p2r:link=numeric", "inverted"),
    ],
)
def test_what_it_cannot_wrap_or_invert_is_refused(spec, words):
    with pytest.raises(InputError, match=words):
        prefrl.create("learner", spec)


@pytest.mark.parametrize(
    ("learner", "oracle", "warns"),
    [
        ("p2r", "bt:scale=2", True),
        ("p2r:scale=2", "bt:scale=2", False),
        ("p2r:link=probit", "probit", False),
        ("p2r:link=probit", "bt", True),
    ],
)
def test_it_warns_unless_its_link_and_scale_are_the_raters(learner, oracle, warns):
    assert bool(prefrl.compose(learner, oracle, "bandit", episodes=20).warnings) == warns


def test_a_skipped_trajectory_is_not_asked_about_again(recorder):
    skipper = recorder(lambda *_: Answer.SKIP)
    assert prefrl.compose(P2R(TryEachArm()), skipper, "bandit:arms=3").queries == 2 * PATIENCE


def test_the_theory_preset_follows_the_least_slope():
    slope = math.e / (1 + math.e) ** 2  # of the logistic link at a lead of 1
    result = prefrl.compose("p2r:theory=true", "bt", "bandit:arms=2", episodes=20)
    assert result.queries == pytest.approx(2 * math.log(2 / 0.05) / (0.2 * slope) ** 2, rel=1e-3)
    with pytest.raises(InputError, match="almost flat"):
        prefrl.compose("p2r:theory=true", "bt", "lottery")


def test_earlier_answers_that_understate_the_reward_are_stretched_to_its_range():
    rng, none = np.random.default_rng(0), np.zeros(0, dtype=int)
    chances, costs = rng.dirichlet(np.full(6, 0.3), (6, 3)), 100 * rng.random((6, 3))
    mdp = MDP.from_arrays(chances, order="sas", outcomes={"cost": costs}, horizon=8)
    earlier = [
        Comparison(
            *((Trajectory(none, none, np.zeros(0), outcomes=total[None]),) for total in pair),
            Answer(int(pair.argmin())),
        )
        for pair in 800 * rng.random((30, 2, 1))
    ]
    mix = assemble("p2r", None, mdp, "weighted:weights=[-1]", episodes=3000, queries=0)
    result = Run(mix, earlier=earlier).execute()
    assert result.value == pytest.approx(result.optimal_value, rel=0.1)
