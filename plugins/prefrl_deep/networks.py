"""Perceptrons: in JAX for training, and as a `Network` of numpy arrays for acting."""

import itertools
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.random import Generator

from prefrl import Network

# XLA sizes its thread pool by this as it starts. Networks so small are slower on several threads,
# and the last bits of a result would depend on their number.
_given = os.environ.get("PJRT_NPROC")
os.environ["PJRT_NPROC"] = "1"
CPU = jax.devices("cpu")[0]
if _given is None:
    del os.environ["PJRT_NPROC"]
else:
    os.environ["PJRT_NPROC"] = _given

NORM_EPSILON = 1e-6  # as in `Network.normalize`
ADAM = optax.scale_by_adam()
WEIGHT_DECAY = 0.2  # so that inputs which do not matter lose their random first weights

Array: TypeAlias = jax.Array
Layers: TypeAlias = list[tuple[Any, Any]]  # the weights and the biases of each


class Trained(NamedTuple):
    """A network in training, with its slow copy for targets and the state of its optimiser."""

    online: Any
    target: Any
    adam: Any

    @classmethod
    def of(cls, layers: Any) -> "Trained":
        zeros = jax.tree.map(np.zeros_like, layers)
        adam = optax.ScaleByAdamState(np.zeros((), np.int32), zeros, zeros)
        started: Trained = jax.device_put(cls(layers, layers, adam), CPU)
        return started

    def descend(self, loss: Callable[[Any], Array], rate: Array | float, tau: float) -> "Trained":
        """One step of AdamW on the `loss` of the online network, which the target follows."""
        step, adam = ADAM.update(jax.grad(loss)(self.online), self.adam)
        online = jax.tree.map(lambda w, s: w - rate * (s + WEIGHT_DECAY * w), self.online, step)
        return Trained(online, optax.incremental_update(online, self.target, tau), adam)


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """`jax.jit` for one thread."""
    return jax.jit(function, compiler_options={"xla_cpu_multi_thread_eigen": False})


def initial(sizes: Sequence[int], rng: Generator) -> Layers:
    """Random layers of these widths. The last is small, so that all outputs begin near 0."""
    layers = []
    for depth, (inputs, outputs) in enumerate(itertools.pairwise(sizes), 2):
        bound = inputs**-0.5 * (0.1 if depth == len(sizes) else 1)
        drawn = rng.uniform(-bound, bound, (inputs + 1, outputs)).astype(np.float32)
        layers.append((drawn[:-1], drawn[-1]))
    return layers


def forward(layers: Layers, x: Array) -> Array:
    """Each hidden layer is normalised, which keeps values bounded far from the data."""
    for weights, bias in layers[:-1]:
        x = x @ weights + bias
        x = jax.nn.relu(x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + NORM_EPSILON))
    weights, bias = layers[-1]
    return jnp.asarray(x @ weights + bias)


def exported(inputs: Network, layers: Layers) -> Network:
    """`forward` after `inputs`, on numpy alone."""
    for weights, bias in layers[:-1]:
        inputs = inputs.affine(weights, bias).normalize().apply("relu")
    return inputs.affine(*layers[-1])
