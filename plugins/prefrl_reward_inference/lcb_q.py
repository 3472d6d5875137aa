"""LCB-Q, the pessimistic Q-learning of Shi, Li, Wei, Chen and Chi (2022), on stored episodes.

Q_h(s, a) <- (1 - α_n) Q_h(s, a) + α_n (r + V_{h+1}(s') - b_h / √n),   α_n = (H + 1) / (H + n)
V_h(s) <- max(V_h(s), max_a Q_h(s, a)), and the policy moves only with V
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from prefrl import Floats, Ints, jit

# (K, H): an episode to a row. A step is s * A + a, and -1 once the episode has ended.
Log: TypeAlias = NDArray[np.int32]


class Task(NamedTuple):
    """The rewards to learn from, which must not be negative."""

    rewards: Floats  # (L, S, A)
    after_end: Floats  # (H + 1,) what an episode that has ended earns from step h on
    penalty: Floats  # b (H,)
    discount: float


@jit
def lcb_q(log: Log, task: Task, policy: Ints) -> Floats:
    """One pass over `log`. It updates `policy` (H, S) and returns V (H + 1, S).

    The maximum is over tried actions. Until one of them has a bound above 0, the policy takes
    the best of them all the same.
    """
    horizon, (layers, states, actions) = len(task.penalty), task.rewards.shape
    q, visits = np.zeros((horizon, states, actions)), np.zeros((horizon, states, actions))
    values = np.zeros((horizon + 1, states))
    for k in range(len(log)):
        for h in range(horizon):
            s, a = divmod(log[k, h], actions)
            last = h + 1 == horizon or log[k, h + 1] < 0
            later = task.after_end[h + 1] if last else values[h + 1, log[k, h + 1] // actions]
            n = visits[h, s, a] = visits[h, s, a] + 1
            target = task.rewards[min(h, layers - 1), s, a] + task.discount * later
            target -= task.penalty[h] / math.sqrt(n)
            q[h, s, a] += (horizon + 1) / (horizon + n) * (target - q[h, s, a])

            best = a
            for other in range(actions):
                if visits[h, s, other] > 0 and q[h, s, other] > q[h, s, best]:
                    best = other
            if q[h, s, best] >= values[h, s] or values[h, s] == 0:
                values[h, s], policy[h, s] = max(q[h, s, best], 0.0), best
            if last:
                break
    return values
