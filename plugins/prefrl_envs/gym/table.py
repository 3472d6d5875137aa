"""Reads the table `P` of a Gymnasium environment, and tests it against `reset()` and `step()`."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from prefrl import MDP, Floats
from prefrl_envs.gym.copying import Env
from prefrl_envs.gym.simulator import GymSimulator

Row: TypeAlias = tuple[int, int]
START: Row = (-1, -1)  # reset() is tested as one more row of the table
RESETS = 500
ROUNDS = 20
STEPS_PER_ROUND = 250
LOOKAHEAD = 50
FALSE_ALARM = 1e-9


class Untrue(Exception):
    """The table cannot stand for the environment. The message says why."""


def true_table(simulator: GymSimulator, env: Env) -> MDP:
    """The table of `env`, the unwrapped environment behind `simulator`, or else `Untrue`."""
    try:
        mdp = _read(simulator, env)
    except (ValueError, TypeError, LookupError) as error:
        raise Untrue(f"its P is not a transition table: {str(error).rstrip('.')}") from error
    _TableTest(mdp, simulator).run()
    return mdp


def _items(table: Any) -> Any:
    return table.items() if isinstance(table, Mapping) else enumerate(table)


def _read(simulator: GymSimulator, env: Any) -> MDP:
    index, move = simulator.observations.encode, simulator.moves.encode
    rows = [
        (index(state), move(action), index(arrival), chance, reward, bool(over))
        for state, choices in _items(env.P)
        for action, outcomes in _items(choices)
        for chance, arrival, reward, over in outcomes
    ]
    if simulator.unmasked is not None:
        rows = [row for row in rows if simulator.allowed[row[:2]]]
        unknown = simulator.unmasked
        if any(unknown[t] and p and not (over or unknown[s]) for s, _, t, p, _, over in rows):
            raise Untrue("its table P does not say what its action mask forbids")
    state, action, arrival, chance, reward, over = zip(*rows, strict=True)
    start = getattr(env, "initial_state_distrib", getattr(env, "isd", None))
    names, paid = simulator.reported.written, np.array(reward, dtype=float)
    return MDP.from_columns(
        state,
        action,
        arrival,
        chance,
        None if names else paid,
        outcomes=dict(zip(names, paid.T, strict=True)) if names else None,
        ends=over,
        start=simulator.reset(np.random.default_rng(0)) if start is None else start,
        states=simulator.states,
        actions=simulator.actions,
        horizon=simulator.horizon,
        labels=simulator.labels,
    )


class _TableTest:
    """Seeded play that the table itself steers toward the transitions not yet seen."""

    def __init__(self, mdp: MDP, simulator: GymSimulator) -> None:
        self.mdp, self.simulator = mdp, simulator
        self.paid = np.c_[mdp.outcomes if mdp.rewards is None else mdp.rewards]
        self.rng, self.clock = np.random.default_rng(0), 0
        self.unseen = np.ones(len(mdp.probabilities))
        self.counts: defaultdict[Row, Counter[int]] = defaultdict(Counter)
        self.chances: dict[tuple[Row, int], float] = {}
        self.matches: dict[tuple[Row, tuple[int, tuple[float, ...], bool]], int] = {}

    def run(self) -> None:
        for _ in range(RESETS):
            state = self._reset()
        longest = self.mdp.horizon or STEPS_PER_ROUND
        for _ in range(ROUNDS):
            q = self._exploring_q()
            for _ in range(STEPS_PER_ROUND):
                action = int(q[state].argmax())
                q[state, action] *= 0.5
                state, over = self._step(state, action)
                self.clock += 1
                if over or self.clock == longest:
                    state = self._reset()
        self._test_frequencies()

    def _exploring_q(self) -> Floats:
        """(S, A): Q-values that pay for unseen transitions, and a little for any."""
        mdp = self.mdp
        bonus = mdp.expect(self.unseen)[0] + 1e-6 * (1 + self.rng.random(mdp.allowed.shape))
        onward, q = mdp.onward[0], bonus
        for _ in range(LOOKAHEAD):
            q = bonus + 0.9 * (onward @ q.max(axis=1)).reshape(bonus.shape)
        return np.where(mdp.allowed, q, -1.0)

    def _reset(self) -> int:
        state, self.clock = self.simulator.reset(self.rng), 0
        if not self.mdp.start[state]:
            raise Untrue(
                f"reset() gave state {self.mdp.labels.state(state)!r}, for which it states no "
                "chance in initial_state_distrib"
            )
        self.chances[START, state] = float(self.mdp.start[state])
        self.counts[START][state] += 1
        return state

    def _step(self, state: int, action: int) -> tuple[int, bool]:
        arrival, reward, over, *more = self.simulator.step(state, action, self.rng)
        if more and more[0] and not over and self.clock + 1 != self.mdp.horizon:
            raise Untrue("it truncates episodes by itself, which its table P cannot say")
        row, outcome = (state, action), (arrival, tuple(more[1] if more[1:] else [reward]), over)
        if (row, outcome) not in self.matches:
            self.matches[row, outcome] = self._match(row, *outcome)
        self.counts[row][self.matches[row, outcome]] += 1
        return outcome[0], outcome[2]

    def _match(self, row: Row, arrival: int, paid: tuple[float, ...], over: bool) -> int:
        """The first of the row's entries with this outcome, which a row may list twice."""
        mdp, span = self.mdp, self.mdp.row(*row)
        entries = [
            entry
            for entry in span.start + np.flatnonzero(mdp.next_states[span] == arrival)
            if mdp.ends[entry] == over
            and np.allclose(self.paid[entry], paid, rtol=1e-6, atol=1e-12)
        ]
        if not entries:
            raise Untrue(
                f"{self._call(row)} led to state {mdp.labels.state(arrival)!r}, paid "
                f"{', '.join(f'{part:g}' for part in paid)} "
                f"and {'ended the episode' if over else 'went on'}, which its table P rules out"
            )
        first = int(entries[0])
        self.unseen[entries] = 0.0
        self.chances[row, first] = float(mdp.probabilities[entries].sum())
        return first

    def _test_frequencies(self) -> None:
        """If the table is true, each row's likelihood ratio is a martingale with mean 1, and so
        is their product. By Markov's inequality the test then fails at most `FALSE_ALARM` of
        the time, however the actions were chosen."""
        evidence = {row: self._log_ratio(row) for row in self.counts}
        worst = max(evidence, key=evidence.__getitem__)
        one_row = evidence[worst] - math.log(self.mdp.allowed.size + 1)
        if max(one_row, sum(evidence.values())) > math.log(2 / FALSE_ALARM):
            raise Untrue(f"{self._call(worst)} does not follow the probabilities that it states")

    def _log_ratio(self, row: Row, weight: float = 5.0) -> float:
        """How much better than the table a Dirichlet prior around it predicted the outcomes."""
        ratio = math.lgamma(weight) - math.lgamma(weight + self.counts[row].total())
        for outcome, count in self.counts[row].items():
            p = self.chances[row, outcome]
            ratio += math.lgamma(weight * p + count) - math.lgamma(weight * p) - count * math.log(p)
        return ratio

    def _call(self, row: Row) -> str:
        if row == START:
            return "reset()"
        labels = self.mdp.labels
        return f"step() with action {labels.action(row[1])!r} in state {labels.state(row[0])!r}"
