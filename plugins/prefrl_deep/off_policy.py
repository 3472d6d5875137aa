"""The loop of `dqn` and `td3`: play, store, and make one update for each step."""

import abc
from typing import Any

import attrs
import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.typing import NDArray

from prefrl import Actor, ContinuousWorld, Dataset, Floats, Network
from prefrl.planners import Actions
from prefrl_deep.networks import Array, Layers, exported
from prefrl_deep.replay import SPREAD, Replay, Transitions, Units

UPDATES = 64  # in one call of compiled code
WARM_UP = 1000  # steps of random play before the first update, or a fifth of all if that is less
HOLDS = 1, 2, 8  # steps for which such an action is held
# Longer targets carry news faster, but also the cost of exploring. Short episodes need no haste.
SHORT, N_STEP = 50, 3
IMITATION = 0.2  # the part of training by which a given policy has ceased to play episodes
REFIT = 1.05  # growth of the replay at which its units are set again
LAST_RATE = 0.05  # of the first learning rate
AVERAGED = 0.03  # the latest part of training, over which the recommended weights are averaged
HUBER = 10.0  # so wide that a rare disaster counts in full


class OffPolicyPlanner(abc.ABC):
    """Keeps its networks from call to call, and takes its stored steps from `world.replay()`."""

    def __init__(self, settings: Any) -> None:
        self.settings = settings
        self._played = self._updates = self._owed = self._fitted = 0
        self._average: Layers | None = None
        self._replay: Replay | None = None

    @abc.abstractmethod
    def begin(self, world: ContinuousWorld, inputs: int) -> None:
        """Make networks that read so many `inputs`."""

    @abc.abstractmethod
    def code(self, actions: NDArray[Any]) -> Floats:
        """Actions as the networks take them."""

    @abc.abstractmethod
    def update(
        self, world: ContinuousWorld, batches: Transitions, units: Units, rate: Any
    ) -> Layers:
        """Learn from each of the batches in turn, and return the layers that act."""

    @abc.abstractmethod
    def policy(self, outputs: Network) -> Network:
        """From the outputs of those layers to an action."""

    @abc.abstractmethod
    def exploring(self, world: ContinuousWorld, policy: Actor, progress: float) -> Actor:
        """The policy as it plays one episode, when this part of the training is done."""

    def learn(self, world: ContinuousWorld) -> None:
        if self._replay is None:
            self._start(world)
        assert self._replay is not None
        replay, budget = self._replay, world.budget
        caps = budget.steps, budget.episodes and budget.episodes * world.horizon
        steps = min(
            (cap for cap in caps if cap is not None), default=self.settings.default_budget.steps
        )
        total = self._played + steps + world.later_steps
        replay.clear()  # since the reward may have changed
        self._fitted = 0
        if stored := world.replay():
            replay.add(stored, self.code(stored.actions))
        world.recommend(self._recommended)
        while world.running():
            progress = min(self._played / max(total, 1), 1.0)
            fresh = self._play(world, progress)
            replay.add(fresh, self.code(fresh.actions))
            if replay.size < min(WARM_UP, total // 5) and self._average is None:
                continue
            self._owed += len(fresh.actions)
            self._train(world, replay, progress)
            world.recommend(self._recommended)

    def _start(self, world: ContinuousWorld) -> None:
        width = world.observation_space.shape[0]
        self.actions = Actions(world.action_space)
        self.begin(world, width + 1)
        n_step = self.settings.n_step or (1 if world.horizon <= SHORT else N_STEP)
        self._replay = Replay(world, self.settings.gamma, n_step)
        self._teacher: Actor | None = world.start or world.baseline
        self._acting = self._recommended = self.actions.resting(width)

    def _play(self, world: ContinuousWorld, progress: float) -> Dataset:
        """Episodes enough for a call of compiled code."""
        episodes, rewards, begun = [], [], world.steps
        while world.running() and world.steps - begun < UPDATES:
            if self._teacher and world.rng.random() > progress / IMITATION:
                policy = self.exploring(world, self._teacher, 1.0)
            elif self._average is None:
                policy = self.actions.with_random(world, self._acting, 1, world.rng.choice(HOLDS))
            else:
                policy = self.exploring(world, self._acting, progress)
            episodes.append(world.play(policy))
            rewards.append(world.rewards())
        self._played += world.steps - begun
        return attrs.evolve(Dataset.of(episodes), rewards=np.concatenate(rewards))

    def _train(self, world: ContinuousWorld, replay: Replay, progress: float) -> None:
        if self._owed < UPDATES:
            return
        if not self._fitted or not self._fitted <= replay.size < REFIT * self._fitted:
            replay.refit()
            self._fitted = replay.size
        rate = np.float32(self.settings.learning_rate * (1 - (1 - LAST_RATE) * progress))
        calls, self._owed = divmod(self._owed, UPDATES)
        for _ in range(calls):
            batches = replay.sample(UPDATES, self.settings.batch_size, world.rng)
            layers = jax.tree.map(np.asarray, self.update(world, batches, replay.units, rate))
            self._updates += UPDATES
            share = min(UPDATES / (AVERAGED * self._updates), 1)
            self._average = optax.incremental_update(layers, self._average or layers, share)
        inputs = replay.inputs()
        self._acting, self._recommended = (
            self.policy(exported(inputs, [(SPREAD * first[0], first[1]), *rest]))
            for first, *rest in (layers, self._average or layers)
        )


def standardised(batches: Transitions, units: Units) -> Transitions:
    """In the units of the networks."""

    def squashed(inputs: Array) -> Array:
        z = (inputs - units.mean) * units.factor
        return SPREAD * jnp.sign(z) * jnp.log(jnp.abs(z) + jnp.sqrt(z * z + 1))  # arcsinh, quicker

    return batches._replace(
        inputs=squashed(batches.inputs),
        next_inputs=squashed(batches.next_inputs),
        rewards=(batches.rewards - units.centre * batches.durations) * units.scale,
    )


def td_loss(values: Array, targets: Array) -> Array:
    """The mean Huber loss of the temporal differences."""
    return jnp.mean(optax.huber_loss(values, targets, delta=HUBER))
