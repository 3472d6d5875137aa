"""Which kind of question comes next.

a pair      the two sides whose comparison teaches most. Most questions are these.
a survey    a pair with a side that may hold a prize that has been overlooked
a check     a pair whose answer can be foreseen, which tells a careful rater from a coin
a gamble    two batches, where the size of a reward matters and pairs give only an order
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from prefrl import Answer, Feedback, Floats, Singles
from prefrl_active.acquisition import (
    Choice,
    acquisition,
    checks,
    choose_gamble,
    choose_pair,
    regret_samples,
)
from prefrl_active.belief import CLEARLY, Belief
from prefrl_active.candidates import Candidates, Segments
from prefrl_active.likelihood import Raters

KEPT = 100  # sides kept for the next question
VETERANS = 8  # rivals kept for the next question
ROUND = 4  # of so many questions, one may be a survey and one a check
PROMISING = 0.02  # the least chance of a prize that is worth a survey
RESERVES_FROM = 20  # answers before surveys look beyond the outcomes
CHECKS_FROM = 10  # answers before there are any that can be foreseen
GAMBLES_FROM = 12  # answers in which to learn the order, or one for each side if there are fewer
DULL = 0.1  # gambles are considered once a pair explains less than this share of the regrets
BETTER = 2.0  # and one must teach so many times more, as it is harder to judge
AT_STAKE = 0.001  # and the mean regret must be this much, in spreads of returns
BATCH_STEPS = 1000  # in a batch, at most


class QuerySelector:
    """Keeps the `candidates`, and picks each question from them."""

    def __init__(
        self,
        belief: Belief,
        rng: Generator,
        appeal: Callable[[Sequence[Segments]], Floats] | None,
        batches: bool,
    ) -> None:
        self._belief, self._rng, self._appeal, self._batches = belief, rng, appeal, batches
        self.candidates = Candidates(belief.features)
        self._veterans = np.zeros((0, belief.features.size), np.float32)
        self._asked = 0
        self._last: str | None = None
        self._follows: dict[str | None, str | None] = {}  # who answered after each rater

    def hear(self, comparison: Feedback) -> None:
        self.candidates.record(comparison)
        self._belief.observe(comparison)
        self._follows[self._last] = comparison.rater
        self._last = comparison.rater
        self._asked += 1

    def overlooked(self) -> Floats | None:
        """(D,): if a survey is due, the chance that each effect is a prize that goes unclaimed."""
        belief, counts = self._belief, self.candidates.counts
        if (self._asked + 1) % ROUND:
            return None
        chances = belief.posterior.jackpots()
        if self._asked < RESERVES_FROM:
            chances *= ~np.array([f.reserve for f in belief.prior.families])[belief.prior.family]
        if counts.shape[0]:
            held = (counts[[int((counts @ belief.reward).argmax())]] @ belief.basis).indices
            chances[np.intersect1d(held, belief.posterior.judged)] = 0
        return chances if chances.sum() > PROMISING else None

    def question(
        self,
        sides: Sequence[Segments],
        rivals: Floats | Singles,
        prizes: Floats | None,
        check: bool,
    ) -> tuple[Segments, Segments] | None:
        """The next question, with these further `sides` on offer. None if none is left."""
        belief, candidates = self._belief, self.candidates
        candidates.add(sides)
        if len(candidates.sides) < 2:
            return None
        name = self._follows.get(self._last, self._last)
        effects, raters = belief.rater(name)
        returns, values = belief.returns(candidates.counts, effects), self._values(rivals, effects)
        welcome = candidates.welcome() * (self._appeal(candidates.sides) if self._appeal else 1)
        surveying = prizes is not None and not check and self._survey(prizes, welcome)
        check |= not surveying and self._check_is_due(name)
        worth = (checks if check else acquisition)(raters, regret_samples(values))
        if not (choice := choose_pair(returns, worth, welcome, self._rng)):
            return None
        if self._batches and not (check or surveying):
            choice = self._gamble(choice, returns, raters, values) or choice
        question = candidates.join(choice.first), candidates.join(choice.second)
        candidates.keep(np.argsort(-choice.merits, kind="stable")[:KEPT])
        return question

    def _values(self, rivals: Floats | Singles, effects: Singles) -> Singles:
        """(M, 1 + P), of these rivals and of earlier ones, of which it keeps the most dangerous."""
        every = np.vstack([rivals, self._veterans], dtype=np.float32)
        values = self._belief.returns(every, effects)
        best, kept = values[0], []
        for _ in range(VETERANS):
            kept.append(int(np.maximum(values, best).mean(axis=1).argmax()))
            best = np.maximum(best, values[kept[-1]])
        self._veterans = every[np.unique(kept)]
        return values.T

    def _survey(self, prizes: Floats, welcome: Floats) -> bool:
        """Bar all pairs without the most promising side, if it is promising enough."""
        touched = (self.candidates.counts @ self._belief.basis).astype(bool)
        promise = np.asarray(touched @ prizes) * welcome.any(axis=1)
        if promising := bool(promise.max() > PROMISING):
            others = np.arange(len(promise)) != promise.argmax()
            welcome[np.ix_(others, others)] = 0
        return promising

    def _check_is_due(self, name: str | None) -> bool:
        """Until a rater has proved careful, and twice as often while they look like a coin."""
        belief = self._belief
        evidence = belief.evidence(name)
        turn = belief.answers[name] % (ROUND if evidence > 0 else ROUND // 2) == 0
        decisive = bool(belief.heard - {Answer.TIE})
        return decisive and turn and belief.answers.total() >= CHECKS_FROM and evidence < CLEARLY

    def _gamble(
        self, pair: Choice, returns: Singles, raters: Raters, values: Singles
    ) -> Choice | None:
        """A gamble, if it says much more than any pair about whether the recommendation is best."""
        candidates, regrets = self.candidates, np.maximum(values - values[:, :1], 0)
        largest = BATCH_STEPS // max(len(side[0]) for side in candidates.sides)
        decisive = self._belief.heard - {Answer.TIE}
        early = self._asked < min(GAMBLES_FROM, len(candidates.sides))
        if early or not decisive or largest < 2 or regrets.max(axis=1).mean() < AT_STAKE:
            return None
        regret = regret_samples(np.sqrt(regrets))
        worth = acquisition(raters, regret)
        plain = worth(returns[pair.first] - returns[pair.second])[0]
        if plain > DULL * regret.var(axis=0).sum():
            return None
        first, second, gain = choose_gamble(returns, worth, largest, self._rng)
        bar = BETTER * max(plain, worth(returns[first[:2]] - returns[second[0]]).max())
        if gain <= bar or gain * candidates.patience(first, second) <= bar:
            return None
        pair.merits[first] = pair.merits[second] = np.inf
        return Choice(first.tolist(), second.tolist(), pair.merits)
