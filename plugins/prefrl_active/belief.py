"""What the answers so far say about the reward and about the raters.

One posterior takes all raters to want the same. Where there are several, each also has a posterior
of their own. They want different things if those foresaw their answers clearly better.
"""

import math
from collections import Counter, deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse
from scipy.sparse import csr_array
from scipy.special import expit

from prefrl import Answer, Feedback, Floats, RewardModel, Singles
from prefrl.toolkit import FeatureMap
from prefrl_active.likelihood import Raters
from prefrl_active.posterior import Posterior
from prefrl_active.prior import OUTCOMES, Family, Prior

CREDENCE = 0.95  # that the loss bound holds
CLEARLY = math.log(20)  # log odds that count as proof
RECALLED = 100  # questions whose sides are kept
GRACE = 25  # decisive answers by which chance has become as likely as care, before any evidence
SUSPECT = 0.3  # the chance of answers at random at which there is no bound worth stating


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
        self.heard: set[Answer] = set()
        self.answers: Counter[str | None] = Counter()  # by rater, in the order of first answers
        self._decisive = 0
        self._shown: deque[csr_array] = deque(maxlen=RECALLED)
        self._first: list[tuple[Floats, Answer]] = []  # the answers while there is only one rater
        self._own: dict[str | None, Posterior] = {}
        # For each rater, the log odds against a coin of the shared posterior and of their own
        self._foresight: dict[str | None, Floats] = {}
        self.views: dict[str | None, View] = {}  # by rater, if they want different things
        self.refresh(csr_array((0, features.size)))

    def observe(self, comparison: Feedback) -> None:
        """Take in an answer. The draws stay as they are until `refresh`."""
        answer, name = comparison.answer, comparison.rater
        if answer == Answer.SKIP:
            return
        both = np.array(
            [self.features.mean(side) for side in (comparison.first, comparison.second)]
        )
        difference = both[0] - both[1]
        self._shown.append(csr_array(both))
        self.heard.add(answer)
        self.answers[name] += 1
        self._decisive += answer != Answer.TIE
        names = list(self.answers)
        own = shared = self.posterior.observe(difference, answer, names.index(name))
        if len(names) == 1:
            self._first.append((difference, answer))
        else:
            for rater in names[len(self._own) :]:
                self._own[rater] = Posterior(self.prior, self._rng)
            while self._first:
                self._own[names[0]].observe(*self._first.pop(0))
            own = self._own[name].observe(difference, answer)
        self._foresight[name] = self._foresight.get(name, 0) + np.array([shared, own])

    @property
    def shown(self) -> csr_array:
        """(N, size): the features of the sides in the latest questions."""
        return csr_array(sparse.vstack([csr_array((0, self.features.size)), *self._shown]))

    def refresh(self, sides: csr_array) -> None:
        """Draw again, with the spread of returns taken over the features of `sides` (N, size)."""
        self._sides = sides
        gains = np.array([own - shared for shared, own in self._foresight.values()])
        careful = [name for name in self._own if self._foresight[name].max() > 0]
        split = len(careful) > 1 and max(gains.sum(), gains.max()) > CLEARLY
        self.views = {name: self._view(self._own[name]) for name in careful} if split else {}
        self.shared = self._view(self.posterior)
        views = list(self.views.values()) or [self.shared]
        self.effects = (
            np.hstack([view.effects[:, :: len(views)] for view in views]) if split else views[0][0]
        )
        ties = [(v.raters.margin * v.raters.noise).min(axis=0)[:: len(views)] for v in views]
        self.indifference = np.concatenate(ties) * (Answer.TIE in self.heard)  # (M,) a tie's width
        self.reward = (self.basis @ np.mean([view.mean for view in views], axis=0)).astype("f4")

    def rater(self, name: str | None) -> tuple[Singles, Raters]:
        """The effects (D, M) as one rater sees them, and their traits (M,)."""
        view = self.views.get(name, self.shared)
        index = (
            list(self.answers).index(name) if view is self.shared and name in self.answers else 0
        )
        return view.effects, Raters(*(trait[min(index, len(trait) - 1)] for trait in view.raters))

    def evidence(self, name: str | None) -> float:
        """The log odds by which a rater's answers were foreseen better than by a coin."""
        return float(self._foresight.get(name, np.zeros(2))[int(name in self.views)])

    @property
    def chance(self) -> float:
        """The probability that the answers are no better than a coin's.

        Good questions are toss-ups, so it takes a while for care to show. Until then the raters
        have the benefit of the doubt.
        """
        if not self._decisive:
            return 0.0
        each = [self.evidence(name) for name in self.answers]
        return float(expit(2 * math.log(min(self._decisive / GRACE, 1)) - max(sum(each), *each)))

    def returns(
        self, counts: Floats | Singles | csr_array, effects: Singles | None = None
    ) -> Singles:
        """(N, M): the return of each row of features (N, size) under each draw."""
        design = counts.astype(np.float32) @ self.basis
        return np.asarray(design @ (self.effects if effects is None else effects))

    def sample(self, count: int) -> Singles:
        """(size, count): rewards drawn at random."""
        chosen = self._rng.choice(self.effects.shape[1], count, replace=False)
        return np.asarray(self.basis @ self.effects[:, chosen])

    def bound(self, losses: Floats) -> float | None:
        """The loss bound, from what a policy loses under some of the draws, if answers give one."""
        if not self.heard or self.chance > SUSPECT:
            return None
        return float(np.quantile(losses, CREDENCE, method="higher"))

    def unrecorded(self) -> Floats:
        """(M,): the share of the variance in `shown` that no weighing of the outcomes explains."""
        shown = self.shown
        totals = shown[:, self.features.blocks[OUTCOMES]].toarray()
        if len(totals) < 3:
            return np.zeros(self.effects.shape[1])
        totals, returns = (x - x.mean(axis=0) for x in (totals, self.returns(shown)))
        rest = returns - totals @ np.linalg.lstsq(totals, returns, rcond=None)[0]
        return np.asarray(rest.var(axis=0) / (returns.var(axis=0) + 1e-12))

    def model(self) -> RewardModel:
        """The reward as it outlives the run."""
        reward = self.reward.astype(float)
        if not self.features.labels.outcomes or OUTCOMES not in self.features.blocks:
            return RewardModel(self.features, reward)
        weighing = self.basis[self.features.blocks[OUTCOMES]].toarray().astype(float)
        raters = {str(name): (weighing @ view.effects).T for name, view in self.views.items()}
        other = float(np.median(self.unrecorded()))
        parts = {OUTCOMES: 1 - other, "other": other}
        return RewardModel(self.features, reward, (weighing @ self.effects).T, raters, parts)

    def _view(self, posterior: Posterior) -> View:
        effects, raters = posterior.draw()
        variance = self.returns(self._sides, effects).var(axis=0) if self._sides.shape[0] else 1.0
        spread = np.sqrt(variance + 3 * raters.noise.min(axis=0) ** 2)
        effects /= spread
        mean = posterior.mean(1 / (spread * len(spread)))
        return View(effects, raters._replace(noise=raters.noise / spread), mean)
