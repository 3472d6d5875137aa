"""What the answers so far say about the reward and about the raters.

One posterior takes all raters to want the same. Where a hierarchical model finds that they do not,
its draws of their own tastes take that posterior's place.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_array
from scipy.special import expit, logit

from prefrl import Answer, Feedback, Floats, RewardModel, Singles
from prefrl.toolkit import FeatureMap
from prefrl_active.candidates import mean_features
from prefrl_active.curves import curves
from prefrl_active.history import History, stacked
from prefrl_active.likelihood import Raters
from prefrl_active.posterior import Posterior
from prefrl_active.prior import OUTCOMES, Family, Prior
from prefrl_active.tastes import Tastes

CREDENCE = 0.95  # that the loss bound holds
RECALLED = 100  # questions whose sides are kept
COIN = 0.08  # the prior probability that a rater answers at random
TRUSTED = 0.01  # and the posterior one under which a run may stop
CARELESS = 0.5  # a lower reliability is little better
SUSPECT = 0.3  # the doubt at which there is no bound worth stating
ROUGH = 0.3  # the share of a reward's nonlinear part that the model is taken to have wrong
LONGEST = 10  # a larger difference in outcomes, in their units, is no easier to judge


class View(NamedTuple):
    """M equally likely rewards, `basis @ effects`, with their raters.

    Answers do not tell a reward's unit, so each draw is scaled to give returns a spread of 1.
    """

    effects: Singles  # (D, M)
    raters: Raters  # (R, M)
    mean: Floats  # (D,)


class Belief:
    """`effects` (D, M) are the draws for all raters together, and `reward` (size,) their mean."""

    def __init__(self, features: FeatureMap, families: Sequence[Family], rng: Generator) -> None:
        self.features, self._rng, self.prior = features, rng, Prior.of(families)
        self.basis, self.posterior = self.prior.basis, Posterior(self.prior, rng)
        self.history = History()
        self.heard: set[Answer] = set()
        self.answers: Counter[str | None] = Counter()  # by rater, in the order of first answers
        self._shown: deque[csr_array] = deque(maxlen=RECALLED)
        self._steps: deque[Floats] = deque(maxlen=4 * RECALLED)  # the outcomes in those sides
        # For each rater, the log odds by which the answers were foreseen better than by a coin
        self._evidence: defaultdict[str | None, float] = defaultdict(float)
        self.refresh(csr_array((0, features.size)))

    def observe(self, feedback: Feedback, live: bool = False) -> None:
        """Take in an answer. The draws stay as they are until `refresh`.

        A choice among n is broken into n - 1 comparisons, each of which counts 2 / n.
        """
        name, rest = feedback.rater, (feedback.second, *feedback.others)
        for other in rest:
            both = mean_features(self.features, [feedback.first, other])
            self.history.record(attrs.evolve(feedback, second=other), both, live)
            if feedback.answer == Answer.SKIP:
                return
            self._shown.append(both)
            self._steps += [
                t.outcomes
                for t in (feedback.first[0], other[0])
                if len(t) and t.outcomes is not None
            ]
            self.answers.setdefault(name, 0)
            difference = np.array([1, -1]) @ both
            if self.prior.families[0].name == OUTCOMES:
                length = np.linalg.norm(difference @ self.prior.families[0].effects)
                difference /= max(length / LONGEST, 1)
            index, count = list(self.answers).index(name), feedback.count * 2 / (1 + len(rest))
            foresight = self.posterior.observe(difference, feedback.answer, index, count)
            self._evidence[name] += foresight * count * (feedback.count == 1)
        self.heard.add(feedback.answer)
        self.answers[name] += feedback.count

    @property
    def shown(self) -> csr_array:
        """(N, size): the features of the sides in the latest questions."""
        return stacked(self._shown, self.features.size)

    def refresh(self, sides: csr_array) -> None:
        """Draw again, with the spread of returns taken over the features of `sides` (N, size)."""
        effects, raters = self.posterior.draw()
        variance = self.returns(sides, effects).var(axis=0) if sides.shape[0] else 1.0
        spread = np.sqrt(variance + 3 * raters.noise.min(axis=0) ** 2)
        mean = self.posterior.mean(1 / (spread * len(spread)))
        self.shared = View(effects / spread, raters._replace(noise=raters.noise / spread), mean)
        self.tastes = Tastes.fit(self.posterior.particles, self.prior, sides, self._rng)
        self.effects, raters, mean = self.shared
        if self.tastes and self.split:
            self.effects, mean = self.tastes.everyone(effects.shape[1])
        ties = (raters.margin * raters.noise).min(axis=0)
        self.indifference = ties * (Answer.TIE in self.heard)  # (M,) a tie's width
        self.reward: Singles = np.asarray(self.basis @ mean, np.float32)

    @property
    def split(self) -> bool:
        """The raters want different things."""
        return self.tastes is not None and self.tastes.panel.differ

    def rater(self, name: str | None) -> tuple[Singles, Raters]:
        """The effects (D, M) as one rater sees them, and their traits (M,)."""
        index = list(self.answers).index(name) if name in self.answers else 0
        if self.tastes and self.split:
            return self.tastes.of(index)
        effects, raters, _ = self.shared
        return effects, Raters(*(trait[min(index, len(trait) - 1)] for trait in raters))

    def coin(self, name: str | None) -> float:
        """The probability that a rater answers at random, against the model as a whole."""
        if self.tastes and self.split and name in self.answers:
            return self.tastes.careless(list(self.answers).index(name))
        return float(expit(logit(COIN) - self._evidence[name]))

    def careless(self, name: str | None) -> float:
        """The probability that a rater is a coin, or lapses so often as to be little better."""
        coin = self.coin(name)
        return coin + (1 - coin) * float((self.rater(name)[1].reliability() < CARELESS).mean())

    @property
    def misfit(self) -> bool:
        """Nobody has reversed an answer, and yet the model goes against one that was repeated."""
        confirmed = self.history.confirmed()
        if not self.history.consistent() or not confirmed or len(self.answers) > 1:
            return False
        leads = self.returns(stacked(confirmed, self.features.size))
        return bool(((leads < -self.shared.raters.noise[0]).mean(axis=1) > 0.5).any())

    @property
    def doubt(self) -> float:
        """The probability that the posterior says nothing about what the raters want."""
        if not self.heard - {Answer.TIE}:
            return 0.0
        return max(min(map(self.careless, self.answers)), 0.5 * self.misfit)

    @property
    def trusted(self) -> bool:
        """Some rater has passed enough checks, or has only ever called ties."""
        return self.heard == {Answer.TIE} or min(map(self.coin, self.answers)) < TRUSTED

    def returns(
        self, counts: Floats | Singles | csr_array, effects: Singles | None = None
    ) -> Singles:
        """(N, M): the return of each row of features (N, size) under each draw."""
        design = counts.astype(np.float32) @ self.basis
        return np.asarray(design @ (self.effects if effects is None else effects))

    def discrepancy(self) -> float:
        """An allowance for what the model has wrong about a return.

        Bends and other effects only approximate what the outcomes' weights miss. And where a rater
        never reverses an answer, the model is off by as much as the worst answer that it denies.
        """
        if not self.heard or self.split:
            return 0.0
        allowance, particles = 0.0, self.posterior.particles
        if self.prior.families[0].name == OUTCOMES:
            beyond = self.effects * (self.prior.family > 1)[:, None]
            allowance += ROUGH * np.median(self.returns(self.shown, beyond).std(axis=0))
        if len(self.answers) == 1 and self.history.consistent():
            leads = (
                particles.design.leads[~particles.ties, 1:] @ self.effects[particles.design.judged]
            )
            allowance -= np.median(leads.min(axis=0, initial=0))
        return float(allowance)

    def sample(self, count: int) -> Singles:
        """(size, count): rewards drawn at random."""
        chosen = self._rng.choice(self.effects.shape[1], count, replace=False)
        return np.asarray(self.basis @ self.effects[:, chosen])

    def bound(self, losses: Floats) -> float | None:
        """The loss bound, from what a policy loses under some of the draws, if answers give one."""
        if not self.heard or self.doubt > SUSPECT:
            return None
        return float(np.quantile(losses, CREDENCE, method="higher"))

    def unrecorded(self) -> Floats:
        """(M,): the share of the variance in `shown` that the outcomes do not explain."""
        shown, measured = self.shown, self.features.measured
        totals = shown[:, self.features.blocks[OUTCOMES]].toarray()
        if len(totals) < 3:
            return np.zeros(self.effects.shape[1])
        returns = self.returns(shown)
        rest = returns - shown[:, measured] @ (self.basis[measured] @ self.effects)
        totals, rest = (x - x.mean(axis=0) for x in (totals, rest))
        rest -= totals @ np.linalg.lstsq(totals, rest, rcond=None)[0]
        return np.asarray(np.minimum(rest.var(axis=0) / (returns.var(axis=0) + 1e-12), 1))

    def model(self) -> RewardModel:
        """The reward as it outlives the run."""
        features, reward = self.features, self.reward.astype(float)
        if not features.labels.outcomes or OUTCOMES not in features.blocks:
            return RewardModel(features, reward)
        weighing = self.basis[features.blocks[OUTCOMES]].toarray().astype(float)
        draws, raters, shapes = (weighing @ self.effects).T, {}, {}
        if self.heard:  # The weights are no surer than the model. It may not draw from the world.
            spreads = self.shown[:, features.blocks[OUTCOMES]].toarray().std(axis=0)
            errors = np.divide(self.discrepancy(), spreads, out=0 * spreads, where=spreads > 0)
            normals = np.random.default_rng(0).standard_normal(draws.shape)
            draws += normals * np.minimum(errors / len(errors) ** 0.5, draws.std(axis=0))
        if self.tastes and self.split:
            draws, own = self.tastes.weights(weighing)
            raters = {name or "": one for name, one in zip(self.answers, own, strict=False)}
        if features.bends and self._steps:
            shapes = curves(
                features, self.basis[features.measured] @ self.effects, np.vstack(self._steps)
            )
        other = float(np.median(self.unrecorded()))
        parts = {OUTCOMES: 1 - other, "other": other}
        return RewardModel(features, reward, draws, raters, parts, shapes=shapes)
