"""Problems with a discount of 1, which run until the episode ends."""

import attrs
import numpy as np

import prefrl.limits as limits
from prefrl.base.arrays import Bools, Floats, Ints
from prefrl.base.errors import InputError
from prefrl.tabular import planning
from prefrl.tabular.table import MDP

LONGEST_FRAME = 1000
STRAGGLERS = 1e-3  # the share of episodes that may end only after a frame
TOO_MANY = 0.01  # the share from which frames no longer stand for whole episodes
LOOKUPS = 3e8  # that the search for a long enough frame may take


def frame_until_the_end(mdp: MDP, rewarded: bool) -> int:
    """Steps within which the slowest policy, and the best, end nearly all that they ever do.

    It refuses a problem that cannot end, or whose values are not finite.
    """
    if mdp.layers > 1:
        raise InputError("A continuing problem must be the same at every step.")
    reachable = planning.ever_reachable(mdp)
    if not mdp.expect(mdp.ends)[0][reachable].any():
        raise InputError(
            "A discount of 1 means 'until the episode ends', and no episode of this problem can "
            "end, so its values are unbounded. Give a horizon, or a discount below 1."
        )
    choices = [mdp.allowed]
    if rewarded:
        best = planning.action_weights(mdp, planning.stationary_optimal_q(mdp, 1.0).argmax(axis=1))
        values = planning.stationary_values(mdp, best, 1.0)
        if len(faults := np.flatnonzero(~np.isfinite(values) & (mdp.start > 0))):
            state = faults[0]
            raise InputError(
                f"With a discount of 1 the values are unbounded: from {mdp.labels.state(state)!r} "
                "the best policy can go on for ever, and keeps earning or paying. Give a horizon, "
                "or a discount below 1."
            )
        choices.append(best > 0)
    frame = min(int(reachable.sum()), LONGEST_FRAME)  # so that every state is within reach
    for allowed in choices:
        shares, _ = _lingering(mdp, allowed)
        frame = max(frame, 1 + int(np.argmax(shares <= shares[-1] + STRAGGLERS)))
    return frame


def _lingering(mdp: MDP, allowed: Bools) -> tuple[Floats, Ints]:
    """The most episodes, as a share, that can outlast each step, and the actions (S,) for that."""
    going, shares = np.ones(mdp.states), []
    for _ in range(LONGEST_FRAME):
        chances = (mdp.onward[0] @ going).reshape(allowed.shape) * allowed
        going = chances.max(axis=1)
        shares.append(mdp.start @ going)
        if shares[-1] < 1e-12:
            break
    return np.array(shares), np.where(allowed, chances, -1).argmax(axis=1)


def slowest_policy(mdp: MDP) -> Ints:
    """(S,): the actions that put the end off longest."""
    return _lingering(mdp, mdp.allowed)[1]


def cut_short(mdp: MDP, actions: Ints, frame: int, whose: str) -> str | None:
    """The fault and its remedy, if too many episodes under `actions` (S,) end only after a frame.

    Those that never end do not count, since no frame would hold them.
    """
    chain = mdp.onward[0][np.arange(mdp.states) * mdp.actions + actions]
    ending = attrs.evolve(mdp, rewards=mdp.ends.astype(float))
    later = planning.stationary_values(ending, planning.action_weights(mdp, actions), 1.0)
    later = np.nan_to_num(later, nan=1.0)  # an end too unlikely to be told from a loop
    for _ in range(frame):
        later = chain @ later
    if (share := mdp.start @ later) <= TOO_MANY:
        return None
    longer = ""
    for steps in range(frame + 1, min(limits.HORIZON, int(LOOKUPS / (chain.nnz + mdp.states)))):
        if mdp.start @ (later := chain @ later) <= STRAGGLERS:
            longer = f"--horizon {steps}, or "
            break
    return (
        f"With a discount of 1, {share:.0%} of the episodes of {whose} end only after the frame "
        f"of {frame:,} steps, so comparisons would miss part of them. Give {longer}a discount "
        "below 1, or a horizon and no discount."
    )
