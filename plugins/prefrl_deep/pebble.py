"""PEBBLE: unsupervised PrEtraining and preference-Based learning via relaBeLing Experience.

Follows Lee, Smith and Abbeel (2021), arXiv:2106.05091:

    explore, with the log distance to the k-th nearest state seen so far as the reward
    in each session:
        draw pairs of segments, and ask about those on which an ensemble of rewards disagrees most
        fit each reward r to all answers, by cross-entropy on P(first wins) = σ(Σ r - Σ r')
        relabel all stored steps with the ensemble's mean, and train the policy on
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from scipy.spatial import KDTree
from scipy.special import expit

from prefrl import (
    Answer,
    Assessment,
    ContinuousWorld,
    Dataset,
    Feedback,
    Floats,
    Network,
    RewardModel,
    Trajectory,
)
from prefrl.planners import ReplayBuffer, Trainer, deviation, suitable_planners
from prefrl.toolkit import ContinuousFeatures
from prefrl_deep.networks import Array, Trained, compiled, exported, forward, initial

RANDOM, PRETRAINING, FEEDBACK = 0.02, 0.08, 0.6  # shares of all steps, by which each stage ends
ROUNDS, NEIGHBOUR = 3, 5  # of pretraining, and k
CANDIDATES = 10  # pairs drawn for each that is asked about
WIDTH, RATE, BATCH = 64, 1e-3, 16
UPDATES, MOST_CALLS = 20, 15  # in one call of compiled code, and such calls in a session
ACCURACY = 0.97  # on the answers, at which a member's training ends
CHANCES = {Answer.FIRST: 1.0, Answer.TIE: 0.5, Answer.SECOND: 0.0}


@compiled
def updates(reward: Trained, batches: tuple[Array, ...]) -> tuple[Trained, Array]:
    """One update for each batch of answers, and the share of them that it gets right."""

    def leads(weights: Any, rows: Array, signs: Array, outcomes: Array) -> Array:
        layers, worths = weights
        steps = jnp.tanh(forward(layers, rows)[..., 0])
        return jnp.asarray(jnp.sum(steps * signs, axis=1) + outcomes @ worths)

    def update(reward: Trained, batch: Any) -> tuple[Trained, Array]:
        *sides, chances = batch

        def loss(weights: Any) -> Array:
            return jnp.mean(optax.sigmoid_binary_cross_entropy(leads(weights, *sides), chances))

        right = leads(reward.online, *sides) * (chances - 0.5) >= 0
        return reward.descend(loss, RATE, 0.0), right

    reward, right = jax.lax.scan(update, reward, batches)
    return reward, right.mean()


class Ensemble:
    """Each member is a network on a step's row, plus a weight for each of the outcomes."""

    def __init__(self, world: ContinuousWorld, seen: Dataset, size: int) -> None:
        self._world, self._plain = world, ContinuousFeatures(world, Network())
        rows = self._plain.rows(seen.states, seen.actions, seen.next_states, seen.ends)
        self._inputs = Network().scale(rows.mean(axis=0), 1 / deviation(rows)).apply("arcsinh")
        self._units = np.ones(0) if seen.outcomes is None else deviation(seen.outcomes)
        sizes, worths = [rows.shape[1], WIDTH, WIDTH, 1], np.zeros(len(self._units), "f4")
        self._members = [Trained.of((initial(sizes, world.rng), worths)) for _ in range(size)]
        self._answers: list[tuple[Floats, Floats, Floats, float]] = []
        self._export()

    def observe(self, asked: Feedback) -> None:
        """Store the rows of both sides, what each counts toward the first's lead, and the rest."""
        if asked.answer == Answer.SKIP:
            return
        plain, rows, signs = self._plain, [], []
        for sign, side in (1, asked.first), (-1, asked.second):
            for clip in filter(len, side):
                rows.append(self._inputs(plain.steps(clip)[:, plain.blocks["network"]]))
                signs.append(sign / len(side) * self._world.discount ** np.arange(len(clip)))
        lead = plain.mean(asked.first) - plain.mean(asked.second)
        steps = np.vstack([np.zeros((0, plain.blocks["network"].stop)), *rows])
        outcomes = lead[plain.blocks["outcomes"]] / self._units
        self._answers.append((steps, np.hstack([[], *signs]), outcomes, CHANCES[asked.answer]))

    def fit(self, length: int) -> None:
        """Go on training each member. Answers are padded to two clips of this `length` at least."""
        if not (count := len(self._answers)):
            return
        steps, weights, outcomes, chances = zip(*self._answers, strict=True)
        longest = max(2 * length, *map(len, steps))
        rows, signs = np.zeros((count, longest, steps[0].shape[1])), np.zeros((count, longest))
        for at, (own, signed) in enumerate(zip(steps, weights, strict=True)):
            rows[at, : len(own)], signs[at, : len(own)] = own, signed
        columns = [np.asarray(column, "f4") for column in (rows, signs, outcomes, chances)]
        for at, member in enumerate(self._members):
            for _ in range(MOST_CALLS):
                drawn = self._world.rng.integers(count, size=(UPDATES, BATCH))
                member, accuracy = updates(member, tuple(column[drawn] for column in columns))
                if accuracy >= ACCURACY:
                    break
            self._members[at] = member
        self._export()

    def disagreement(self, first: Trajectory, second: Trajectory) -> float:
        """The deviation among the members' chances that the first clip wins."""
        features = self.model.features
        return float(
            expit(self._weights @ (features.mean([first]) - features.mean([second]))).std()
        )

    def _export(self) -> None:
        layers, worths = zip(*(member.online for member in self._members), strict=True)
        network = self._inputs.beside(*(exported(Network(), own) for own in layers)).apply("tanh")
        self._weights = np.hstack([np.eye(len(layers)), np.array(worths) / self._units])
        features = ContinuousFeatures(self._world, network)
        self.model = RewardModel(features, self._weights.mean(axis=0))


def learn(world: ContinuousWorld, questions: int, members: int, length: int, sessions: int) -> None:
    """One run, with an ensemble of so many `members` and clips of this `length`."""
    buffer = ReplayBuffer(world)
    world.recommend(world.start or buffer.idle)
    world.expect_queries(questions)
    with world.practice():
        buffer.release(1.0)
        total = buffer.room() or 0
        buffer.wander(buffer.random, max(int(RANDOM * total), world.horizon))
        if not buffer.played:
            return
        planner = suitable_planners(buffer)[0]
        _pretrain(buffer, Trainer(buffer, planner, int((PRETRAINING - RANDOM) * total), True))
        trainer = Trainer(buffer, planner, buffer.room() or 0, stores=True)
    ensemble = Ensemble(world, Dataset.of(buffer.played), members)
    world.believe(lambda: ensemble.model)
    world.assess(lambda: Assessment(findings={"planner": trainer.spec}))
    for earlier in world.earlier_comparisons():
        for pair in earlier.pairs():
            ensemble.observe(pair)
    length, sessions = min(length, world.horizon), min(sessions, questions)
    stretch = int((FEEDBACK - PRETRAINING) * total / max(sessions, 1))
    for later in reversed(range(max(sessions, 1))):
        _ask(buffer, ensemble, math.ceil((questions - world.queries) / (later + 1)), length)
        ensemble.fit(length)
        with world.practice():
            trainer.train(
                ensemble.model.rewards, buffer.allowance(stretch if later else trainer.left)
            )
        world.recommend(trainer.policy or world.start or buffer.idle)


def _pretrain(buffer: ReplayBuffer, explorer: Trainer) -> None:
    """Seek states that are far from those seen, which raises their entropy."""
    steps = explorer.left // ROUNDS
    for _ in range(ROUNDS):
        states = Dataset.of(buffer.played).next_states
        unit = deviation(states)
        tree = KDTree(states[:: 1 + len(states) // 2000] / unit)

        def novelty(episode: Trajectory, tree: Any = tree, unit: Floats = unit) -> Floats:
            distances = tree.query(episode.states[1:] / unit, [min(NEIGHBOUR, tree.n)])[0]
            return np.asarray(np.log1p(distances[:, 0]))

        explorer.train(novelty, buffer.allowance(steps))


def _ask(buffer: ReplayBuffer, ensemble: Ensemble, count: int, length: int) -> None:
    """One session of so many questions."""
    world, played = buffer.world, buffer.played

    def segment() -> Trajectory:
        episode = played[world.rng.integers(len(played))]
        begin = int(world.rng.integers(max(len(episode) - length, 0) + 1))
        return world.clip(episode, begin, min(begin + length, len(episode)))

    pairs = [(segment(), segment()) for _ in range(CANDIDATES * count)]
    for first, second in sorted(pairs, key=lambda pair: -ensemble.disagreement(*pair))[:count]:
        if world.running():
            ensemble.observe(Feedback((first,), (second,), world.ask([first], [second])))
