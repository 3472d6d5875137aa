"""Deep Q-learning.

Follows Mnih et al. (2015), "Human-level control through deep reinforcement learning", with the
double Q-learning, dueling heads and n-step returns of Hessel et al. (2018), "Rainbow". Each update:

    a' = the allowed action with the largest Q(s', a')
    y  = r + γr + ... + γⁿ Q_target(s', a')
    descend (Q(s, a) - y)², and move Q_target a little toward Q

Q(s, a) = V(s) + Σ A(s, aᵢ) over the parts aᵢ of the action, each with advantages whose mean is 0.
An action's code has a 1 for the level that each part takes, so the sum is a dot product.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from prefrl import Actor, ContinuousWorld, Floats, Network
from prefrl_deep.networks import Array, Layers, Trained, compiled, forward, initial
from prefrl_deep.off_policy import OffPolicyPlanner, standardised, td_loss
from prefrl_deep.replay import Transitions, Units

TAU = 0.01
EPSILONS = 0.3, 0.03  # the share of random steps at first, and from half-way on
LONGEST_HOLD = 20  # steps for which a random action is held, which follow Zipf's law
FEW = 16  # actions that get an advantage each, even if they have parts


def best_codes(advantages: Array, masks: Array | None, menu: Array | None, parts: Array) -> Array:
    """The codes (B, L) of the best actions.

    `menu` (A, L) has the code of each action, if they are numbered, and `masks` (B, A) those that
    are allowed. Otherwise `parts` (P, L) marks the levels of each part, which is chosen alone.
    """

    def top(scores: Array) -> Array:  # one-hot, without XLA's slow argmax
        best = scores == scores.max(axis=-1, keepdims=True)
        return best / best.sum(axis=-1, keepdims=True)

    if menu is None:
        return top(jnp.where(parts, advantages[:, None], -jnp.inf)).sum(axis=1)
    scores = advantages @ menu.T
    return top(scores if masks is None else jnp.where(masks, scores, -jnp.inf)) @ menu


@compiled
def updates(
    q: Trained, batches: Transitions, units: Units, rate: Array, menu: Array | None, parts: Array
) -> Trained:
    """One update for each of the batches."""
    centring = jnp.eye(parts.shape[1]) - parts.T @ (parts / parts.sum(axis=1, keepdims=True))

    def value(layers: Layers, inputs: Array, codes: Array) -> Array:
        outputs = forward(layers, inputs)
        return outputs[:, 0] + jnp.sum(outputs[:, 1:] * (codes @ centring), axis=1)

    def update(q: Trained, batch: Transitions) -> tuple[Trained, None]:
        advantages = forward(q.online, batch.next_inputs)[:, 1:]
        best = best_codes(advantages, batch.next_masks, menu, parts)
        y = batch.rewards + batch.discounts * value(q.target, batch.next_inputs, best)
        return q.descend(lambda w: td_loss(value(w, batch.inputs, batch.codes), y), rate, TAU), None

    return jax.lax.scan(update, q, standardised(batches, units))[0]


class DQNPlanner(OffPolicyPlanner):
    """`dqn` at work. L counts the levels of all parts."""

    def begin(self, world: ContinuousWorld, inputs: int) -> None:
        choices, self._menu = self.actions.choices, None
        if choices:
            sizes = (choices > FEW and world.labels.action_sizes) or (choices,)
            levels = np.unravel_index(np.arange(choices), sizes)
            codes = [np.eye(n, dtype="f4")[at] for n, at in zip(sizes, levels, strict=True)]
            self._menu = np.hstack(codes)
        else:
            sizes = tuple(map(len, self.actions.levels))
        self._parts = block_diag(*map(np.ones, sizes)).astype("f4")
        width = self.settings.width
        self._q = Trained.of(initial([inputs, width, width, 1 + sum(sizes)], world.rng))

    def code(self, actions: NDArray[Any]) -> Floats:
        if self._menu is not None:
            return np.asarray(self._menu[actions])
        parts = zip(self.actions.levels, actions.T, strict=True)
        return np.hstack([np.eye(len(v))[np.abs(a[:, None] - v).argmin(axis=1)] for v, a in parts])

    def update(
        self, world: ContinuousWorld, batches: Transitions, units: Units, rate: Any
    ) -> Layers:
        self._q = updates(self._q, batches, units, rate, self._menu, self._parts)
        *hidden, (weights, bias) = jax.tree.map(np.asarray, self._q.online)
        return [*hidden, (weights[:, 1:], bias[1:])]

    def policy(self, outputs: Network) -> Network:
        if self._menu is not None:
            return (outputs.affine(self._menu.T) if len(self._parts) > 1 else outputs).pick()
        parts = zip(self._parts, self.actions.levels, strict=True)
        return outputs.beside(
            *(Network().columns(np.flatnonzero(p)).pick(v[:, None]) for p, v in parts)
        )

    def exploring(self, world: ContinuousWorld, policy: Actor, progress: float) -> Actor:
        epsilon = float(np.interp(progress, [0, 0.5], EPSILONS))
        hold = min(world.rng.zipf(2), LONGEST_HOLD)
        return self.actions.with_random(world, policy, epsilon, hold)
