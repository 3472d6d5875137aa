"""The Preference-to-Reward interface of Wang, Liu and Jin (2023), Algorithm 1.

τ0    the reference trajectory
x     φ(τ) - φ(τ0)
y     a label: the link's inverse at the share of m comparisons that τ wins against τ0
G     λI + Σ x x' over the labels, and θ = G⁻¹ Σ x y
R     a bound on a step's reward, once a constant may have been taken from every step
"""

import math
from typing import ClassVar

import attrs
import numpy as np

from prefrl import (
    Answer,
    Budget,
    Floats,
    InputError,
    Ints,
    Learner,
    Need,
    Offer,
    Rater,
    RewardModel,
    Shape,
    World,
    create,
    jit,
    limits,
    parameter,
)
from prefrl.toolkit import RewardFit, frame_length, random_policy, steps_left
from prefrl_reward_inference.assumptions import (
    EPISODES,
    plays_on,
    rater_of,
    refuse_no_discount,
    warn_of_rater,
    win_chance,
)
from prefrl_reward_inference.effects import features_of, features_parameter, require_features
from prefrl_reward_inference.ellipsoid import Ellipsoid

PATIENCE = 10  # skips in a row after which a trajectory is not asked about again
CACHED_STEPS = 2**18  # bounds the cache, which only saves time
FAR = 2  # times the range of rewards, beyond which a fitted one is more than noise
MOST_REPEATS = 10**8  # without a cap on queries


def _numeric_learner(given: str | Learner) -> Learner:
    learner = create("learner", given)
    if Need.NUMBERS not in getattr(learner, "needs", ()):
        raise InputError(
            "inner must be a learner that takes numbers, such as q-learning or rlsvi, and this "
            "one does not declare Need.NUMBERS. One that compares can run without p2r."
        )
    return learner


@attrs.frozen
class P2R:
    """Turn comparisons into rewards for any learner that takes numbers.

    The inner learner plays, stops and recommends. P2R asks about an episode only if the labels so
    far leave its return uncertain, so the number of queries does not grow with the episodes.

    Departures, each explained on the learner's page:

    - Rewards may also depend on the state that a step arrives in, and on its outcomes.
    - The confidence set is the ellipsoid of a ridge regression, whose width has a closed form.
    - The inner learner gets the fitted reward of each step, not one label for the episode.
    - A label is clipped, so that unanimous answers give a finite one.
    """

    inner: str | Learner = attrs.field(
        default="q-learning",
        converter=_numeric_learner,
        metadata={"help": "The learner that takes the numbers."},
    )
    link: str = parameter("bt", "The oracle whose link is assumed, such as bt, probit or linear.")
    scale: float = parameter(1.0, "The assumed oracle's scale.", above=0)
    repeats: int = parameter(
        400, "Comparisons for each label (m).", at_least=1, at_most=limits.BUDGET
    )
    epsilon: float = parameter(
        0.2, "The accuracy wanted of a return (ε0).", at_least=1e-6, at_most=1e9
    )
    delta: float = parameter(0.05, "With theory, the chance of missing it.", above=0, below=1)
    theory: bool = parameter(False, "Take repeats from the paper's bound.")
    features: tuple[str, ...] = features_parameter()

    offers: ClassVar[frozenset[Offer]] = frozenset({Offer.NUMBERS, Offer.EARLIER_ANSWERS})

    def __attrs_post_init__(self) -> None:
        rater_of(self.link)

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset(map(Need, getattr(self.inner, "needs", ()))) - {Need.NUMBERS}

    @property
    def default_budget(self) -> Budget:
        return getattr(self.inner, "default_budget", Budget(episodes=EPISODES))

    def frame_length(self, discount: float) -> int:
        return int(getattr(self.inner, "frame_length", frame_length)(discount))

    def validate(self, shape: Shape) -> None:
        require_features(shape, self.features, 1, "p2r")
        if hasattr(self.inner, "validate"):
            self.inner.validate(shape)

    def learn(self, world: World) -> None:
        refuse_no_discount(world, "p2r")
        warn_of_rater(world, "p2r", self.link, self.scale)
        labeller = Labeller(self, world)
        world.expect_queries(labeller.repeats * labeller.features.size)

        policy = random_policy(world)
        world.recommend(policy)
        world.believe(lambda: RewardModel(labeller.features, labeller.theta))
        if world.running():
            world.play(policy)
            labeller.keep_as_reference()
        inner = create("learner", self.inner)
        relabelled = world.with_rewards(labeller.rewards, -labeller.bound, labeller.bound)
        inner.learn(relabelled)

        if plays_on(world):  # the inner learner starts again, under the reward as it stands
            labeller.stretch()
            with world.practice():
                if world.running():
                    inner.learn(relabelled)
        elif world.queries == world.budget.queries:
            world.warn(
                f"p2r reached the cap on queries after {world.episodes:,} episodes. It asks "
                f"{labeller.repeats:,} times about each of roughly {labeller.features.size:,} "
                "trajectories: raise the cap or lower repeats."
            )
        if world.rater and world.rater.sharp:  # of which it has warned already
            return
        if labeller.largest > FAR * labeller.bound:
            world.warn(
                f"p2r fitted step rewards as large as {labeller.largest:g} and cut them to "
                f"±{labeller.bound:g}, the problem's range, so the policy may be wrong. Set scale "
                f"to {self.scale * math.ceil(labeller.largest / labeller.bound):g} or more."
            )
        if 2 * labeller.unanimous > labeller.labels:
            world.warn(
                "Most of p2r's labels came from unanimous answers, which show which side is better "
                "but not by how much, so the inferred reward may be wrong. Raise repeats, or use a "
                "learner that compares similar episodes, such as pr-lsvi."
            )


class Labeller:
    """Algorithm 1: the source of the inner learner's rewards."""

    def __init__(self, settings: P2R, world: World) -> None:
        earlier = RewardFit(world, features=features_of(world, settings.features))
        rater = rater_of(settings.link)
        self.features = earlier.features
        self.rater = attrs.evolve(rater, scale=rater.scale * settings.scale)
        self.bound = max(world.reward_high, 0.0) - min(world.reward_low, 0.0)  # R
        self.span = self.bound * float(steps_left(world)[0])  # the largest lead
        size = self.features.size
        self.repeats = self._repeats(settings, world)

        # λ = β / B², with β = ε0² / 4 and B = R √d. The floor keeps G's condition within float64.
        self.design = Ellipsoid(size, max((settings.epsilon / 2 / self.bound) ** 2 / size, 1e-12))
        self.theta = np.zeros(size)
        self.labels = self.unanimous = 0  # of those asked for in this run
        self.largest = 0.0  # of the step rewards under the present θ, before clipping
        self._stretched = False
        self._moment = np.zeros(size)  # Σ x y
        self._world = world
        self._reads_outcomes = "outcomes" in settings.features and bool(world.labels.outcomes)
        self._reference, self._candidate = world.new_batch(), world.new_batch()
        self._origin = np.zeros(size)  # φ(τ0)
        self._asked: set[bytes] = set()
        self._cache: dict[bytes, Floats] = {}
        for x, wins, total in earlier.tallies():
            self.add_label(x, self.label(wins, total), total / self.repeats)

    def keep_as_reference(self) -> None:
        """Make the episode just played τ0."""
        self._world.file(self._reference, 0)
        self._origin = self.features.of(*self._world.episode(), 0, self._world.outcomes())

    def stretch(self) -> None:
        """From now on, scale rewards up until the largest so far is R.

        Answers that were each given once show the reward's direction and understate its size, and
        an inner learner would not notice rewards that are tiny beside their range.
        """
        self._stretched = True
        self._cache.clear()

    def rewards(self) -> Floats:
        """The step rewards of the episode just played."""
        world, (states, actions) = self._world, self._world.episode()
        outcomes = world.outcomes() if self._reads_outcomes else None
        key = states.tobytes() + actions.tobytes()
        if outcomes is not None:
            key += outcomes.tobytes()
        if (rewards := self._cache.get(key)) is not None:
            return rewards
        x = self.features.of(states, actions, 0, outcomes) - self._origin
        may_ask = key not in self._asked and world.queries != world.budget.queries
        if may_ask and self.is_uncertain(x):
            self._asked.add(key)
            self._query(x)
        if len(self._cache) * world.horizon > CACHED_STEPS:
            self._cache.clear()
        fitted = self._fitted(states, actions, outcomes)
        if (size := max(map(abs, fitted.tolist()))) > self.largest:
            self.largest = size
            if self._stretched:
                self._cache.clear()
        if self._stretched and 0 < self.largest < self.bound:
            fitted *= self.bound / self.largest
        rewards = self._cache[key] = fitted.clip(-self.bound, self.bound)
        return rewards

    def is_uncertain(self, x: Floats) -> bool:
        """The width 2 √(2β x' G⁻¹ x) of the confidence set is at least 2 ε0."""
        return self.design.variance(x) >= 2

    def label(self, wins: float, total: float) -> float:
        """The lead at which the assumed rater would give `wins` out of `total`."""
        margin = 1 / (2 * max(total, 2))
        return invert(self.rater, min(max(wins / total, margin), 1 - margin), self.span)

    def add_label(self, x: Floats, y: float, weight: float = 1.0) -> None:
        """Regress on one more label. One from fewer than m answers has less `weight`."""
        self.design.add(math.sqrt(weight) * x)
        self._moment += weight * y * x
        self.theta, self.largest = self.design.solve(self._moment), 0.0
        self._cache.clear()

    def _fitted(self, states: Ints, actions: Ints, outcomes: Floats | None) -> Floats:
        """Each step's reward under θ. A sparse matrix for each episode would take far longer."""
        theta, blocks = self.theta, self.features.blocks
        rewards = np.zeros(len(actions))
        if outcomes is not None:
            rewards += outcomes @ theta[blocks["outcomes"]]
        if "cells" in blocks:
            rewards += theta[self.features.cells(states, actions)]
        if "arrivals" in blocks:
            rewards += theta[blocks["arrivals"]][states[1:]]
        return rewards

    def _query(self, x: Floats) -> None:
        wins, total = _ask(self._world, self._candidate, self._reference, self.repeats)
        if total:
            self.add_label(x, self.label(wins, total), total / self.repeats)
            self.labels += 1
            self.unanimous += wins in (0, total)

    def _repeats(self, settings: P2R, world: World) -> int:
        """In theory m = d log(d / δ) / (ε0 α)², where α is the link's slope at the largest lead."""
        if not settings.theory:
            return settings.repeats
        size, nudge, worst = self.features.size, 1e-3 * self.span, -self.span
        slope = (win_chance(self.rater, worst + nudge) - win_chance(self.rater, worst)) / nudge
        repeats = size * math.log(size / settings.delta) / max(settings.epsilon * slope, 1e-30) ** 2
        if repeats > MOST_REPEATS and world.budget.queries is None:
            raise InputError(
                f"p2r with theory=true needs over {MOST_REPEATS:,} comparisons for one label here, "
                f"since the link is almost flat at a lead of {self.span:g}. Give --queries, or "
                "leave out theory."
            )
        return max(1, math.ceil(min(repeats, limits.BUDGET)))


def invert(rater: Rater, share: float, span: float) -> float:
    """The lead in [-span, span] whose chance to win is nearest to `share`."""
    from scipy.optimize import brentq

    def excess(lead: float) -> float:
        return win_chance(rater, lead) - share

    if excess(-span) >= 0 or excess(span) <= 0:
        return math.copysign(span, share - 0.5)
    return float(brentq(excess, -span, span, xtol=1e-15 * span))


@jit
def _ask(world: World, candidate: int, reference: int, repeats: int) -> tuple[float, float]:
    """Compare the episode with τ0 `repeats` times. Returns its wins and the number of votes."""
    world.clear(candidate)
    world.file(candidate, 0)
    wins, total, skips = 0.0, 0.0, 0
    while total < repeats and skips < PATIENCE and world.running():
        answer = world.compare(candidate, reference)
        if answer == Answer.SKIP:
            skips += 1
        else:
            wins += 1.0 if answer == Answer.FIRST else 0.5 if answer == Answer.TIE else 0.0
            total, skips = total + 1, 0
    return wins, total
