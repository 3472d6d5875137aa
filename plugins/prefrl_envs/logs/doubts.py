"""Where the table that a log suggests probably says more than the log does."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from prefrl import MDP, Floats, Ints

FEW = 10  # episodes, among which equal lengths may be chance


def doubts(mdp: MDP, unrecorded: int = -1) -> Iterator[str]:
    """Warnings. `unrecorded` is no real state."""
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
