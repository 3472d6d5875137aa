"""A finite MDP as a sparse table of transitions."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import attrs
import numpy as np
from numpy.typing import ArrayLike

import prefrl.limits as limits
from prefrl.base.arrays import Bools, Floats, Ints
from prefrl.base.errors import InputError
from prefrl.data.dataset import Dataset
from prefrl.data.labels import Labels
from prefrl.tabular import validation
from prefrl.tabular.dense import list_transitions

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Start: TypeAlias = int | Mapping[int, float] | ArrayLike


@attrs.frozen(eq=False, slots=False, repr=False)
class MDP:
    """Transitions grouped into rows, one row per layer, state and action.

    Build one with `from_rows`, `from_columns` or `from_arrays`, which check their input.

    Row `(layer * S + s) * A + a` is the slice `offsets[row]:offsets[row + 1]` of `next_states`,
    `probabilities`, `rewards` and `ends`. A stationary MDP has one layer. Otherwise step `h`
    uses layer `h`, and the last layer serves all later steps. An empty row is an action that
    is not allowed, and entering a state with no actions ends the episode.

    `outcomes` is (transitions, K), and `labels` names its columns. A table that was estimated from
    recorded episodes has them as its `log`.
    """

    states: int
    actions: int
    offsets: Ints
    next_states: Ints
    probabilities: Floats
    rewards: Floats | None
    ends: Bools
    start: Floats
    horizon: int | None
    labels: Labels
    outcomes: Floats | None = None
    log: Dataset | None = None

    def __attrs_post_init__(self) -> None:
        """Compiled code trusts these arrays, so they must fit each other and stay as they are."""
        count, cells = len(self.next_states), self.states * self.actions
        columns = [self.probabilities, self.ends, *([] if self.rewards is None else [self.rewards])]
        if not (
            len(self.offsets) > cells > 0
            and (len(self.offsets) - 1) % cells == 0
            and (self.offsets[0], self.offsets[-1]) == (0, count)
            and np.diff(self.offsets).min() >= 0
            and all(column.shape == (count,) for column in columns)
            and 0
            <= self.next_states.min(initial=0)
            <= self.next_states.max(initial=0)
            < self.states
            and self.start.shape == (self.states,)
            and self.start.any()
            and (count, len(self.labels.outcomes)) == getattr(self.outcomes, "shape", (count, 0))
        ):
            raise InputError("This table's arrays do not fit. Build it with MDP.from_columns.")
        for array in self.offsets, self.next_states, self.start, *columns:
            array.flags.writeable = False

    @classmethod
    def from_columns(
        cls,
        state: ArrayLike,
        action: ArrayLike,
        next_state: ArrayLike,
        probability: ArrayLike,
        reward: ArrayLike | None = None,
        *,
        ends: ArrayLike | None = None,
        step: ArrayLike | None = None,
        start: Start = 0,
        states: int | None = None,
        actions: int | None = None,
        horizon: int | None = None,
        labels: Labels | None = None,
        lines: ArrayLike | None = None,
        outcomes: Mapping[str, ArrayLike] | None = None,
        attributes: Mapping[str, ArrayLike] | None = None,
    ) -> MDP:
        """From one array per column, with an entry per transition, in any order.

        `ends` marks transitions that end the episode, and `step` gives each one's layer.
        `start` is a state, a mapping from states to probabilities, or an array (S,). `lines`
        gives each entry's line in a file, for error messages. A row whose probabilities miss 1
        only by rounding is scaled to 1.

        `outcomes` maps names, such as `cost:-`, to further columns. `attributes` maps names to a
        number or a word for each state.
        """
        labels = (labels or Labels()).meaning(outcomes, attributes)
        s, a, t = (validation.indices(column) for column in (state, action, next_state))
        layer = np.zeros_like(s) if step is None else validation.indices(step)
        p = np.asarray(probability, dtype=float)
        r = None if reward is None else np.asarray(reward, dtype=float)
        over = np.zeros(len(s), dtype=bool) if ends is None else np.asarray(ends, dtype=bool)
        if len(shapes := {c.shape for c in (s, a, t, layer, p, over, r) if c is not None}) > 1:
            raise InputError(f"The columns differ in length: found shapes {sorted(shapes)}.")
        facts = validation.outcomes(outcomes or {}, len(s))
        states = validation.size(states or len(labels.states), "states", limits.STATES, s, t)
        actions = validation.size(actions or len(labels.actions), "actions", limits.ACTIONS, a)
        layers = validation.size(0, "steps", limits.HORIZON, layer)
        validation.names(labels, states, actions)
        limits.require_memory(48 * layers * states * actions, "The transition table")

        row = (layer * states + s) * actions + a
        totals = np.asarray(np.bincount(row, p, layers * states * actions), dtype=float)
        place = validation.Places(labels, s, a, None if step is None else layer, lines)
        validation.numbers(place, row, p, r, totals)
        validation.finite_outcomes(place, facts)

        order = np.flatnonzero(p > 0)
        order = order[np.argsort(row[order], kind="stable")]
        terminal = np.bincount(s, minlength=states) == 0
        return cls(
            states=states,
            actions=actions,
            offsets=np.append(0, np.cumsum(np.bincount(row[order], minlength=len(totals)))),
            next_states=t[order],
            probabilities=(p / totals[row])[order],
            rewards=None if r is None else r[order],
            ends=(over | terminal[t])[order],
            start=validation.start_distribution(start, terminal, labels),
            horizon=horizon,
            labels=labels,
            outcomes=None if facts is None else facts[order],
        )

    @classmethod
    def from_rows(
        cls,
        rows: Iterable[tuple[int, int, int, float] | tuple[int, int, int, float, float]],
        *,
        start: Start = 0,
        horizon: int | None = None,
        labels: Labels | None = None,
        outcomes: Mapping[str, ArrayLike] | None = None,
        attributes: Mapping[str, ArrayLike] | None = None,
    ) -> MDP:
        """From `(state, action, next_state, probability)` tuples, each with a reward or none.

        Each of the `outcomes` has a number for each row.
        """
        table = list(rows)
        if {len(row) for row in table} not in ({4}, {5}):
            raise InputError(
                "Every row must be (state, action, next_state, probability, reward), "
                "or every row must leave out the reward."
            )
        return cls.from_columns(
            *zip(*table, strict=True),
            start=start,
            horizon=horizon,
            labels=labels,
            outcomes=outcomes,
            attributes=attributes,
        )

    @classmethod
    def from_arrays(
        cls,
        transitions: Any,
        rewards: Any = None,
        *,
        order: Literal["sas", "ass"] | None = None,
        start: Start = 0,
        horizon: int | None = None,
        labels: Labels | None = None,
        outcomes: Mapping[str, Any] | None = None,
        attributes: Mapping[str, ArrayLike] | None = None,
    ) -> MDP:
        """From a numpy or scipy array, or a list of matrices. Sparse input stays sparse.

        `order` is "sas" for (state, action, next state) or "ass" for pymdptoolbox's (action,
        state, next state). It is needed when S = A. `rewards` is (S,), (S, A), or shaped like
        `transitions`, and so is each of the `outcomes`. A row of zeros is an action that is not
        allowed.
        """
        columns, states, actions = list_transitions(transitions, rewards, order)
        facts: dict[str, Any] = {
            name: list_transitions(transitions, values, order, f"the outcome {name!r}")[0][4]
            for name, values in (outcomes or {}).items()
        }
        return cls.from_columns(
            *columns,
            start=start,
            states=states,
            actions=actions,
            horizon=horizon,
            labels=labels,
            outcomes=facts,
            attributes=attributes,
        )

    def build(self) -> MDP:
        """Itself, so that a table is an `Environment`."""
        return self

    def __repr__(self) -> str:
        return f"MDP({self.states} states, {self.actions} actions, {self.digest[:12]})"

    @property
    def layers(self) -> int:
        """1 if the MDP is the same at every step."""
        return (len(self.offsets) - 1) // (self.states * self.actions)

    def layer(self, step: int) -> int:
        """The layer that serves a step."""
        return min(step, self.layers - 1)

    def at_step(self, step: int) -> MDP:
        """The stationary table that has this step's transitions at every step."""
        return self._layer_tables[self.layer(step)] if self.layers > 1 else self

    @cached_property
    def _layer_tables(self) -> list[MDP]:
        tables, size = [], self.states * self.actions
        for layer in range(self.layers):
            offsets = self.offsets[layer * size : (layer + 1) * size + 1]
            span = slice(offsets[0], offsets[-1])
            table = attrs.evolve(
                self,
                offsets=offsets - offsets[0],
                next_states=self.next_states[span],
                probabilities=self.probabilities[span],
                rewards=None if self.rewards is None else self.rewards[span],
                ends=self.ends[span],
                outcomes=None if self.outcomes is None else self.outcomes[span],
            )
            tables.append(table)
        return tables

    def row(self, state: int, action: int, step: int = 0) -> slice:
        """Where the transitions of an action lie in `next_states` and the arrays beside it."""
        row = (self.layer(step) * self.states + state) * self.actions + action
        return slice(int(self.offsets[row]), int(self.offsets[row + 1]))

    @cached_property
    def widths(self) -> Ints:
        """(layers, S, A): the number of transitions in each row."""
        return np.diff(self.offsets).reshape(self.layers, self.states, self.actions)

    @cached_property
    def allowed(self) -> Bools:
        """(S, A): the actions of each state."""
        return np.asarray(self.widths.any(axis=0))

    def expect(self, values: ArrayLike) -> Floats:
        """(layers, S, A): each row's expectation of `values`, given per transition."""
        rows = np.repeat(np.arange(self.widths.size), self.widths.ravel())
        totals = np.bincount(rows, self.probabilities * np.asarray(values), self.widths.size)
        return np.asarray(totals, dtype=float).reshape(self.widths.shape)

    @cached_property
    def onward(self) -> list[csr_array]:
        """Per layer, (S * A, S): the chance of each next state in an episode that goes on."""
        from scipy.sparse import csr_array

        size = self.states * self.actions
        data = self.probabilities * ~self.ends
        whole = csr_array(
            (data, self.next_states, self.offsets), (self.widths.size, self.states), copy=True
        )
        if self.layers == 1:
            return [whole]
        return [whole[layer * size : (layer + 1) * size] for layer in range(self.layers)]

    @cached_property
    def mean_rewards(self) -> Floats:
        """(layers, S, A): the expected step reward, or 0 where there are no rewards."""
        return self.expect(0.0 if self.rewards is None else self.rewards)

    @cached_property
    def mean_outcomes(self) -> Floats:
        """(layers, S, A, K): the expected outcomes of a step."""
        if self.outcomes is None:
            return np.zeros((*self.widths.shape, 0))
        return np.stack([self.expect(column) for column in self.outcomes.T], axis=-1)

    @property
    def ongoing(self) -> bool:
        """It comes from the raw log of an operation that never ends, so any step is a start."""
        return bool(self.labels.bins and self.log and not self.log.terminated.any())

    def weighed(self, weights: Floats) -> MDP:
        """The same table, with the rewards that `weights` (K,) make of its outcomes."""
        assert self.outcomes is not None
        log = self.log and attrs.evolve(self.log, rewards=np.asarray(self.log.outcomes) @ weights)
        return attrs.evolve(self, rewards=self.outcomes @ weights, log=log)

    @cached_property
    def digest(self) -> str:
        """A hash of every number in the table."""
        digest = hashlib.sha256(f"{self.states},{self.actions}".encode())
        arrays = self.offsets, self.next_states, self.probabilities, self.ends, self.start
        logged = attrs.astuple(self.log, recurse=False) if self.log else ()
        for array in (*arrays, self.rewards, self.outcomes, *logged):
            if array is not None:
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def __getstate__(self) -> dict[str, object]:
        return attrs.asdict(self, recurse=False)
