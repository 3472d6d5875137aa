"""Twin Delayed Deep Deterministic policy gradient.

Follows Fujimoto, van Hoof and Meger (2018), "Addressing Function Approximation Error in
Actor-Critic Methods", with n-step returns. Actions range over [-1, 1]. Each update:

    a' = π_target(s') + clipped noise
    y  = r + γr + ... + γⁿ min(Q1_target(s', a'), Q2_target(s', a'))
    descend (Q1(s, a) - y)² + (Q2(s, a) - y)²

After every second one, π ascends Q1(s, π(s)).
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from prefrl import Actor, ContinuousWorld, Floats, InputError, Network
from prefrl_deep.networks import Array, Layers, Trained, compiled, forward, initial
from prefrl_deep.off_policy import OffPolicyPlanner, standardised, td_loss
from prefrl_deep.replay import Transitions, Units

TAU = 0.01
DELAY = 2  # updates of the critics for each one of the actor
NOISE_CLIP = 2.5  # deviations
FIRST_NOISE = 3.0  # times the usual exploration, to which it falls by half-way
SATURATION = 2.5  # beyond which the actor is drawn back, since tanh would hide all gradients


@compiled
def updates(
    actor: Trained, critics: Trained, batches: Transitions, units: Units, rate: Array, noise: Array
) -> tuple[Trained, Trained]:
    """One update for each of the batches, with this `noise` on the actions of its targets."""

    def value(critic: Layers, inputs: Array, actions: Array) -> Array:
        usual, deviation = units.codes
        return forward(critic, jnp.hstack([inputs, (actions - usual) / deviation]))[:, 0]

    def criticise(actor: Trained, critics: Trained, batch: Transitions, noise: Array) -> Trained:
        following = jnp.clip(jnp.tanh(forward(actor.target, batch.next_inputs)) + noise, -1, 1)
        lesser = jnp.minimum(*(value(q, batch.next_inputs, following) for q in critics.target))
        y = batch.rewards + batch.discounts * lesser

        def loss(both: list[Layers]) -> Array:
            first, second = (td_loss(value(q, batch.inputs, batch.codes), y) for q in both)
            return first + second

        return critics.descend(loss, rate, TAU)

    def cycle(state: tuple[Trained, Trained], given: Any) -> tuple[tuple[Trained, Trained], None]:
        actor, critics = state
        critics, _ = jax.lax.scan(lambda c, one: (criticise(actor, c, *one), None), critics, given)
        inputs = given[0].inputs[-1]

        def loss(layers: Layers) -> Array:
            outputs = forward(layers, inputs)
            excess = jax.nn.relu(jnp.abs(outputs) - SATURATION)
            return jnp.mean(excess**2) - value(critics.online[0], inputs, jnp.tanh(outputs)).mean()

        return (actor.descend(loss, rate, DELAY * TAU), critics), None

    given = standardised(batches, units), noise
    cycles = jax.tree.map(lambda rows: rows.reshape(-1, DELAY, *rows.shape[1:]), given)
    return jax.lax.scan(cycle, (actor, critics), cycles)[0]


class TD3Planner(OffPolicyPlanner):
    """`td3` at work."""

    def begin(self, world: ContinuousWorld, inputs: int) -> None:
        if self.actions.choices:
            raise InputError(f"td3 takes Box actions, and these are {world.action_space}. Use dqn.")
        size, hidden = self.actions.size, [self.settings.width] * 2
        self._actor = Trained.of(initial([inputs, *hidden, size], world.rng))
        self._critics = Trained.of(
            [initial([inputs + size, *hidden, 1], world.rng) for _ in range(2)]
        )

    def code(self, actions: NDArray[Any]) -> Floats:
        return np.asarray((actions - self.actions.middle) / self.actions.reach)

    def update(
        self, world: ContinuousWorld, batches: Transitions, units: Units, rate: Any
    ) -> Layers:
        normal = world.rng.standard_normal(batches.codes.shape, np.float32)
        noise = self.settings.noise * normal.clip(-NOISE_CLIP, NOISE_CLIP)
        self._actor, self._critics = updates(
            self._actor, self._critics, batches, units, rate, noise
        )
        layers: Layers = self._actor.online
        return layers

    def policy(self, outputs: Network) -> Network:
        actions = self.actions
        return outputs.apply("tanh").scale(-actions.middle / actions.reach, actions.reach)

    def exploring(self, world: ContinuousWorld, policy: Actor, progress: float) -> Actor:
        times = float(np.interp(progress, [0, 0.5], [FIRST_NOISE, 1]))
        return self.actions.with_noise(world, policy, times * self.settings.noise)
