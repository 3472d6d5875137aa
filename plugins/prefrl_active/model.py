"""The dynamics as the learner knows them, and planning for many rewards at once."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from prefrl import MDP, Bools, Floats, Ints
from prefrl_active.events import Events


class Model:
    """Transitions, given as one entry each. P counts the rewards or policies in a call."""

    def __init__(
        self,
        events: Events,
        allowed: Bools,
        start: Floats,
        transitions: tuple[Ints, Ints, Bools, Floats],
    ) -> None:
        self.events, self.allowed, self.start = events, allowed, start
        cells, arrivals, ends, chances = transitions
        shape, pairs = (events.cells, events.states), events.states * events.actions
        going = csr_array((chances[~ends], (cells[~ends], arrivals[~ends])), shape)
        self._ending = csr_array((chances[ends], (cells[ends], arrivals[ends])), shape)
        self._going = going
        self._layers = (
            [going[k * pairs : (k + 1) * pairs] for k in range(events.layers)]
            if events.layers > 1
            else [going]
        )
        self._backward = [layer.T for layer in self._layers]
        self.work = events.horizon * (len(cells) // events.layers + 8 * pairs)

    @classmethod
    def from_table(cls, events: Events, mdp: MDP) -> "Model":
        """The true dynamics."""
        pairs = events.states * events.actions
        rows = np.repeat(np.arange(mdp.widths.size), mdp.widths.ravel())
        spans = [np.flatnonzero(rows // pairs == mdp.layer(k)) for k in range(events.layers)]
        cells = np.concatenate([k * pairs + rows[span] % pairs for k, span in enumerate(spans)])
        entry = np.concatenate(spans)
        transitions = cells, mdp.next_states[entry], mdp.ends[entry], mdp.probabilities[entry]
        return cls(events, mdp.allowed, mdp.start, transitions)

    def backups(self, rewards: Floats, steps: int | None = None) -> Iterator[tuple[int, Floats]]:
        """Each step and its Q* (S, A, P), from the last, for `rewards` (events, P)."""
        events = self.events
        cells, arrivals, endings, cutoffs = np.split(
            rewards, [events.cells, events.endings, events.cutoffs]
        )
        paid = cells + self._going @ arrivals + self._ending @ (arrivals + endings)
        paid = paid.reshape(events.layers, events.states, events.actions, -1)
        paid[:, ~self.allowed] = -np.inf
        later, terminal = cutoffs, ~self.allowed.any(axis=1)
        for step in reversed(range(steps or events.horizon)):
            layer = min(step, events.layers - 1)
            q = paid[layer] + (self._layers[layer] @ later).reshape(paid.shape[1:])
            yield step, q
            later = events.discount * q.max(axis=1)
            later[terminal] = 0.0

    def best_policies(self, rewards: Floats) -> Ints:
        """(P, H, S): a best policy for each of `rewards` (events, P)."""
        policies = np.empty((rewards.shape[1], self.events.horizon, self.events.states), np.int64)
        for step, q in self.backups(rewards):
            policies[:, step] = q.argmax(axis=1).T
        return policies

    def expected_events(self, policies: Ints) -> Floats:
        """(events, P): the mean events of an episode under each of `policies` (P, H, S)."""
        events, count = self.events, len(policies)
        taken = np.zeros((events.layers, events.states * events.actions, count))
        here = arrived = np.tile(self.start[:, None], count)
        first = events.actions * np.arange(events.states)[:, None]
        for step in range(events.horizon):
            layer = min(step, events.layers - 1)
            flow = np.zeros(taken.shape[1:])
            flow[first + policies[:, step].T, np.arange(count)] = here
            taken[layer] += flow
            arrived = self._backward[layer] @ flow
            here = events.discount * arrived
        cells = taken.reshape(events.cells, count)
        endings = self._ending.T @ cells
        return np.vstack([cells, self._going.T @ cells + endings, endings, arrived])
