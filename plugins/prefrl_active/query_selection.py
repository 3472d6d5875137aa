"""The acquisition rule. New pairs, repeats with their sides swapped, and gambles all compete on

    value = welcome × (gain + Σ chance that the question exposes an oversight × its stake)

in units of the spread of returns. The gain is about the regrets of rival policies. An oversight is
what a few hundred draws would miss: a prize that no policy goes to, a rater who answers at random,
or an answer that the model takes for a lapse though it was meant.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from prefrl import Answer, Feedback, Floats, Ints, Singles
from prefrl_active.acquisition import (
    Forecast,
    choose_gamble,
    forecaster,
    regret_samples,
    score_pairs,
)
from prefrl_active.belief import Belief
from prefrl_active.candidates import REPEAT, Candidates, mean_features
from prefrl_active.history import Segments, fingerprints, stacked

KEPT = 100  # sides kept for the next question
VETERANS = 8  # rivals kept for the next question
PRIZE, CHANCE, MISFIT = 0.1, 3.0, 0.3  # the stakes of the three oversights
GRACE, SHORT = 25, 15  # answers by which gambles, and checks, have their full value
ENOUGH = 5  # times that a question is put to a rater who has never reversed an answer
GAMBLE, EFFORT = (
    0.5,
    0.001,
)  # a gamble is hard to judge: its welcome, and what is taken off its gain
DULL = 0.1  # the search for one is spared while a pair explains this share of the regrets
BATCH_STEPS = 1000  # in a batch, at most
FOCUS = 0.3  # what is at stake in the decisions that a person has asked about


class Choice(NamedTuple):
    """A question and its acquisition value."""

    value: float
    sides: tuple[Segments, Segments]


class QuerySelector:
    """Keeps the `candidates`, and picks each question."""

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
        self._last: str | None = None
        self._follows: dict[str | None, str | None] = {}  # who answered after each rater

    def hear(self, feedback: Feedback, live: bool) -> None:
        self._belief.observe(feedback, live)
        self._follows[self._last] = feedback.rater
        self._last = feedback.rater

    def overlooked(self) -> Floats:
        """(D,): the chance that each effect is a prize that goes unclaimed."""
        belief, counts = self._belief, self.candidates.counts
        chances = belief.posterior.jackpots()
        if counts.shape[0]:
            held = (counts[[int((counts @ belief.reward).argmax())]] @ belief.basis).indices
            chances[np.intersect1d(held, belief.posterior.judged)] = 0
        return chances

    def question(
        self, sides: Sequence[Segments], rivals: Floats | Singles, stake: float | None
    ) -> tuple[Segments, Segments] | None:
        """The next question, with these further `sides` on offer. None if none is left.

        With a `stake`, the rivals' regrets are scaled to that size.
        """
        belief, candidates = self._belief, self.candidates
        candidates.add(sides)
        if len(candidates.sides) < 2:
            return None
        name = self._follows.get(self._last, self._last)
        effects, raters = belief.rater(name)
        returns = belief.returns(candidates.counts, effects)
        regret = regret_samples(self._values(rivals, effects))
        if stake is not None:
            regret *= np.sqrt(stake / (regret.var(axis=0).sum() + 1e-12))
        forecast = forecaster(raters, regret)

        scores = self._pairs(returns, forecast, name)
        merits, choices = scores.max(axis=1), self._repeats(effects, forecast, name)
        if merits.max() >= 0:
            a, b = self._rng.permutation(divmod(int(scores.argmax()), len(scores)))
            choices.append(Choice(merits.max(), (candidates.sides[a], candidates.sides[b])))
        if not choices:
            return None
        if self._batches and max(c.value for c in choices) < DULL * regret.var(axis=0).sum():
            choices += self._gambles(returns, forecast, merits, name)
        candidates.keep(np.argsort(-merits, kind="stable")[:KEPT])
        return max(choices, key=lambda choice: choice.value).sides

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

    def _warmth(self, name: str | None) -> float:
        """From 0 to 1. At first little rests on a rater's answers, and plain pairs come easier."""
        return min(self._belief.answers[name] / GRACE, 1) ** 2

    def _vigilance(self, name: str | None) -> float:
        """From 0 to 1. A short run can spare few answers for checks, and a longer one must."""
        return self._warmth(name) ** 2 if self._belief.answers[name] < SHORT else 1.0

    def _pairs(self, returns: Singles, forecast: Forecast, name: str | None) -> Floats:
        """(N, N): the values of new pairs."""
        belief, candidates = self._belief, self.candidates
        design = candidates.counts @ belief.basis
        touched = design.astype(bool).astype(np.float32)
        common = csr_array((touched * self.overlooked()) @ touched.T).toarray()
        prizes = PRIZE * (common.diagonal()[:, None] - common)  # on one side and not on the other

        # An answer that is foreseen tests the rater. It tests the model too if it sets the best
        # side against one that is unlike all that have been judged.
        judged = belief.returns(belief.shown)[:, :64] if belief.heard else returns[:1, :64]
        novelty = cdist(returns[:, :64], judged).min(axis=1)
        tests, best = np.full(prizes.shape, 0.7), returns.mean(axis=1).argmax()
        tests[best] = tests[:, best] = 0.7 + 0.3 * novelty / (novelty.max() + 1e-9)
        coin = belief.coin(name)
        tests *= CHANCE * self._vigilance(name) * coin * (1 - coin)

        def value(a: Ints, b: Ints) -> Floats:
            gain, verdict = forecast(returns[a] - returns[b])
            ruled_out = (prizes[a, b] * (1 - verdict) + prizes[b, a] * (1 + verdict)) / 2
            return np.asarray(gain + np.maximum(ruled_out, 0) + tests[a, b] * verdict**2)

        welcome = candidates.welcome(belief.history)
        welcome *= self._appeal(candidates.sides) if self._appeal else 1
        return score_pairs(value, welcome, self._rng)

    def _repeats(self, effects: Singles, forecast: Forecast, name: str | None) -> list[Choice]:
        """The best question to put again, with its sides swapped, if any may be."""
        belief, history = self._belief, self._belief.history
        wavers = history.reversals[name] > 0
        asked = [
            (question, question.shown, question.verdicts.get(name, []))
            for question in history.questions.values()
            if question.shown and not question.skipped
        ]
        asked = [one for one in asked if wavers or len(one[2]) < ENOUGH]
        if not asked:
            return []
        differences = stacked([one[0].difference for one in asked], belief.features.size)
        gain, verdict = forecast(belief.returns(differences, effects))
        once = np.array([verdicts[0] if len(verdicts) == 1 else 0 for *_, verdicts in asked])
        misfit = np.maximum(-once * verdict, 0) * 0.5 ** history.reversals[name]
        # Only a reversal shows, without the model, that answers are given at random.
        coin = belief.careless(name) * 0.8 ** history.agreements[name] * (not wavers)
        checks = MISFIT * misfit + CHANCE * coin**2 * once**2
        ages = history.turns + 1 - np.array([one[0].turn for one in asked])
        values = REPEAT * (1 - 0.5**ages) * (gain + self._vigilance(name) * checks)
        first, second = asked[int(values.argmax())][1]
        return [Choice(float(values.max()), (second, first))]

    def _gambles(
        self, returns: Singles, forecast: Forecast, merits: Floats, name: str | None
    ) -> list[Choice]:
        """The best new gamble found, whose sides it marks in `merits` to be kept."""
        belief, candidates, questions = (
            self._belief,
            self.candidates,
            self._belief.history.questions,
        )
        largest = BATCH_STEPS // max(len(side[0]) for side in candidates.sides)
        if largest < 2 or not belief.heard - {Answer.TIE}:
            return []
        first, second, gain = choose_gamble(returns, forecast, largest, self._rng)
        sides = candidates.join(first), candidates.join(second)
        marks = fingerprints(mean_features(belief.features, sides))
        if gain <= EFFORT or (min(marks), max(marks)) in questions:
            return []
        merits[first] = merits[second] = np.inf
        skips = sum(q.skipped and len(q.shown[0]) > 1 for q in questions.values() if q.shown)
        return [Choice(self._warmth(name) * GAMBLE ** (1 + skips) * (gain - EFFORT), sides)]
