"""Plays rules on the table that was estimated from a log, with the jackknife for their errors."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prefrl.base.arrays import Floats, Ints
from prefrl.planners.estimation import habit_of
from prefrl.reports.evidence import Evidence
from prefrl.reports.explanation.player import POLICY, Who
from prefrl.reports.explanation.rules import Choice
from prefrl.reports.explanation.table_player import TablePlayer
from prefrl.runs import off_policy
from prefrl.runs.monte_carlo import LEARNED, TOTALS

STRETCH = 60  # steps, that stand for an episode where the operation never ends


class LogPlayer(TablePlayer):
    """Without a baseline, today's rule is the logged behaviour. Totals are equally likely draws."""

    def __init__(self, evidence: Evidence, policy: Ints, baseline: Any) -> None:
        mdp = evidence.problem.mdp if evidence.problem else None
        assert mdp is not None and mdp.log is not None
        self._log, self._logged = mdp.log, baseline is None
        if baseline is None:
            baseline = habit_of(mdp.log, mdp.states, mdp.actions)
        super().__init__(evidence, policy, baseline)
        self._jackknife = off_policy.Jackknife(self.problem)
        self._estimate = functools.cache(self._draws)
        if off_policy.per_step(self.problem):
            self._weights = np.full(STRETCH, 1 / STRETCH)

    @property
    def complete(self) -> bool:
        return self._logged or self.problem.labels.bins is not None

    def _describe(self) -> tuple[dict[str, NDArray[Any]], Ints, Floats]:
        """A bin's members are its logged readings, each rounded up to the next cut."""
        bins, log = self.problem.labels.bins, self._log
        if bins is None or not bins.splits or log.readings is None:
            return super()._describe()
        rounded = []
        for at in bins.tested:
            cuts = np.unique([split.cut for split in bins.splits if split.column == at])
            values = log.readings[:, at]
            ends = np.append(cuts, values.max())
            rounded.append(values if bins.readings[at].names else ends[cuts.searchsorted(values)])
        members, counts = np.unique([log.states, *rounded], axis=1, return_counts=True)
        readings, states = [bins.readings[at] for at in bins.tested], members[0].astype(np.int64)
        columns = {
            reading.name: np.array(reading.names)[values.astype(int)] if reading.names else values
            for reading, values in zip(readings, members[1:], strict=True)
        }
        return columns, states, counts / np.bincount(states, counts)[states]

    def _amounts(self, moves: Ints) -> Floats:
        """Each takes those of a logged step that made the same transition, if there is one."""
        mdp, log, means = self._mdp, self._log, super()._amounts(moves)
        if log.outcomes is None:
            return means
        keys = (log.states * mdp.actions + log.actions) * mdp.states + log.next_states
        cells, order = np.repeat(np.arange(mdp.widths.size), mdp.widths.ravel()), keys.argsort()
        made = cells * mdp.states + mdp.next_states
        first, end = (keys[order].searchsorted(made, side)[moves] for side in ("left", "right"))
        drawn = first + (np.random.default_rng(1).random(moves.shape) * (end - first)).astype(int)
        return np.where(
            (first < end)[..., None], log.outcomes[order.take(drawn, mode="clip")], means
        )

    def _draws(self, who: Who) -> Floats:
        if who is not None and self._logged and not any(clause.choice for clause in who):
            return self._jackknife.logged()
        played = self._played(who)
        return self._jackknife.of(played[0] if self.problem.discount else played)

    @functools.cached_property
    def _optimism(self) -> Floats:
        """What the policy owes to having been fitted to this log. Its rules owe no more."""
        fitted = off_policy.fitted_for(self.problem, self._mdp, self._log, self.evidence.model)
        return self._estimate(POLICY) - self._jackknife.of(self._policy.argmax(axis=2), fitted)

    def totals(self, who: Who, rough: bool = False) -> Floats:
        exact, count = self.practice(who), len(self.problem.labels.outcomes)
        if not count:
            return exact[None]
        optimism = self._optimism if who != () else 0.0
        outcomes, weights = (self._estimate(who) - optimism)[:, :count], self.evidence.weights
        learned = np.full(len(outcomes), exact[LEARNED]) if weights is None else outcomes @ weights
        return np.column_stack([np.full(len(outcomes), math.nan), learned, outcomes])

    def gains(self, leads: Floats) -> Floats | None:
        if self.evidence.unit is None or self.evidence.model is None:
            learned = leads[:, LEARNED]
            return None if np.isnan(learned).any() else np.append(learned.mean(), learned)
        names = self.problem.labels.outcomes
        return off_policy.gains_from(leads[:, TOTALS], names, self.evidence.model, False)[0]

    def records(self, states: Ints, weights: Floats, choice: Choice) -> float:
        """Kish's effective sample size."""
        assert isinstance(choice.action, int)
        counts = self._log.counts(self._mdp.states, self._mdp.actions)[:, choice.action]
        use = np.bincount(states, weights, len(counts)) * (counts > 0)
        return float(use.sum() ** 2 / (use**2 / counts.clip(1)).sum()) if use.any() else 0.0

    def interval(self, values: Floats) -> tuple[float, float]:
        mean, margin = float(values.mean()), float(off_policy.margin(values))
        return mean - margin, mean + margin
