"""The table that a log of episodes suggests."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from prefrl import MDP, Bools, Dataset, Floats, Ints, Labels, limits

FEW = 10  # episodes, among which equal lengths may be chance


def estimate(
    log: Dataset, states: int, actions: int, labels: Labels, seen: Bools | None = None
) -> MDP:
    """Chances are frequencies, and a transition's reward and outcomes are its means.

    `seen` marks the steps whose next state was recorded. Any other counts only if no step of its
    state and action is marked. The horizon is the longest episode.
    """
    pair = log.states * actions + log.actions
    rows = slice(None) if seen is None else seen | ~np.isin(pair, pair[seen])
    ends = log.ends[rows]
    keys, first, group, count = np.unique(
        (pair[rows] * states + log.next_states[rows]) * 2 + ends,
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    pairs, arrival = np.divmod(keys // 2, states)
    sums = np.unique(pairs, return_inverse=True)[1]

    def mean(values: Floats) -> Floats:
        """Taken around the first, so that a value that never varies stays exact."""
        kept = values[rows]
        return np.asarray(kept[first] + np.bincount(group, kept - kept[first][group]) / count)

    longest = int(np.diff(log.offsets).max())
    mdp = MDP.from_columns(
        *np.divmod(pairs, actions),
        arrival,
        count / np.bincount(sums, count)[sums],
        None if log.rewards is None else mean(log.rewards),
        ends=ends[first],
        start=np.bincount(log.states[log.offsets[:-1]], minlength=states) / len(log),
        states=states,
        actions=actions,
        horizon=longest if longest <= limits.HORIZON else None,
        labels=attrs.evolve(labels, outcomes=(), signs=()),
        outcomes={
            name + {-1: ":-", 0: "", 1: ":+"}[sign]: mean(np.asarray(log.outcomes)[:, at])
            for at, (name, sign) in enumerate(zip(labels.outcomes, labels.signs, strict=True))
        },
    )
    return attrs.evolve(mdp, log=log)


def doubts(mdp: MDP, unrecorded: int = -1) -> Iterator[str]:
    """Where the estimate probably says more than the log does. `unrecorded` is no real state."""
    log = mdp.log
    assert log is not None
    last, lengths = log.offsets[1:] - 1, np.diff(log.offsets)
    pair: Ints = log.states * mdp.actions + log.actions
    goes_on = np.isin(pair[last], np.delete(pair, last))
    if len(log) >= FEW and log.terminated.all() and np.ptp(lengths) == 0 and goes_on.mean() > 0.5:
        yield (
            f"Every episode is terminated after exactly {lengths[0]} steps, which looks like a "
            "time limit. The table takes it as a chance of ending at any step. Mark as terminated "
            "only the episodes that ended by themselves."
        )
    cut = np.unique(log.next_states[last][~log.terminated])
    unknown = cut[~mdp.allowed[cut].any(axis=1) & (cut != unrecorded)]
    if unknown.size:
        unknown = unknown[_fewest_steps(mdp)[unknown] < lengths.max()]  # or it cannot matter
    if unknown.size:
        more = f", nor in {unknown.size - 1:,} more" if unknown.size > 1 else ""
        yield (
            f"No action is recorded in the state {mdp.labels.state(unknown[0])!r}{more}, where "
            "episodes were cut off. The table ends an episode there, which can flatter a policy."
        )


def _fewest_steps(mdp: MDP) -> Floats:
    """(S,): from a start to each state."""
    from scipy.sparse import csgraph, csr_array

    offsets = mdp.offsets[:: mdp.actions]
    moves: Any = csr_array(
        (mdp.probabilities, mdp.next_states, offsets), (mdp.states,) * 2, copy=True
    )
    starts: Any = np.flatnonzero(mdp.start)
    return np.asarray(csgraph.dijkstra(moves, indices=starts, unweighted=True, min_only=True))
