"""Stored steps as n-step transitions, in units that suit a network whatever the problem's are."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from prefrl import ContinuousWorld, Dataset, Floats, Network, Singles

CAPACITY, MOST_BYTES = 1_000_000, 500_000_000  # at which the older half is forgotten
COUNTDOWN = 200  # steps before the horizon from which a policy sees it coming
SPREAD = 2.0  # deviations from the mean beyond which an observation grows as its logarithm
NARROWEST = 0.05  # the least unit, as a share of the deviation among all steps
SAMPLE = 20_000  # steps that fix the units


class Units(NamedTuple):
    """An input is arcsinh((x - mean) * factor) * SPREAD. A reward counts (r - centre) * scale.

    `codes` (2, L) has the mean and the deviation of the actions' codes.
    """

    mean: Singles
    factor: Singles
    codes: Singles
    centre: np.float32
    scale: np.float32


class Transitions(NamedTuple):
    """Rows of n steps each, or fewer at an episode's end. Inputs end with the steps left."""

    inputs: Any
    codes: Any  # the first action
    next_inputs: Any
    rewards: Any  # Σ γᵏ r
    durations: Any  # Σ γᵏ
    discounts: Any  # γⁿ, or 0 if nothing follows
    next_masks: Any  # or None


class Replay:
    """Newer steps are drawn more often, and the newer half sets the `units`.

    So the wild play of the first episodes, whose costs may be a hundred times a good policy's,
    soon stops taking up the network.
    """

    def __init__(self, world: ContinuousWorld, gamma: float, n_step: int) -> None:
        self._horizon, self._n_step = world.horizon, n_step
        self._timed = world.discount == 1  # or else the horizon only cuts an endless run short
        self._gamma = gamma if self._timed else world.discount
        self._origin: Floats | None = None  # taken off before rounding to single precision
        self._blind = not self._timed  # to the steps left
        self.clear()

    def clear(self) -> None:
        """Forget all steps."""
        self.size = self._episodes = self._steps = 0
        self._terminates = False
        self._columns: list[Any] = []

    def add(self, steps: Dataset, codes: Floats) -> None:
        """Store these steps with their rewards, and with a code for each action."""
        assert steps.rewards is not None
        clock, lengths = steps.clock, np.diff(steps.offsets)
        first, spans = np.arange(len(clock)), np.repeat(lengths, lengths) - clock
        spans = np.minimum(spans, self._n_step)
        rewards, durations = np.zeros((2, len(first)))
        for k in range(self._n_step):
            weights = self._gamma**k * (k < spans)
            rewards += weights * steps.rewards[first + np.minimum(k, spans - 1)]
            durations += weights
        last = first + spans - 1
        over = steps.ends[last] | (self._timed & (clock + spans == self._horizon))
        if self._origin is None:
            self._origin = steps.states.mean(axis=0)
        inputs = self._timing()
        self._append(
            Transitions(
                inputs(steps.states - self._origin, clock),
                codes,
                inputs(steps.next_states[last] - self._origin, clock + spans),
                rewards,
                durations,
                self._gamma**spans * ~over,
                None if steps.next_masks is None else steps.next_masks[last],
            )
        )
        self._episodes, self._steps = self._episodes + len(steps), self._steps + len(first)
        self._terminates |= bool(steps.terminated.any())

    def _timing(self) -> Network:
        return Network().steps_left(self._horizon, COUNTDOWN)

    def _append(self, fresh: Transitions) -> None:
        given = [column for column in fresh if column is not None]
        count, room = len(fresh.rewards), len(self._columns[0]) if self._columns else 0
        if self.size + count > room:
            most = min(CAPACITY, MOST_BYTES // sum(4 * column[0].size for column in given))
            kept = slice(self.size // 2 if self.size >= most else 0, self.size)
            self.size -= kept.start
            room = self.size + count + min(self.size + count, most // 4)
            grown = [
                np.empty((room, *c.shape[1:]), "?" if c.dtype == bool else "f4") for c in given
            ]
            for new, old in zip(grown, self._columns, strict=False):
                new[: self.size] = old[kept]
            self._columns = grown
        for stored, column in zip(self._columns, given, strict=False):
            stored[self.size : self.size + count] = column
        self.size += count

    def _rows(self, which: Any) -> Transitions:
        columns = [column.take(which, axis=0) for column in self._columns]
        return Transitions(*[*columns, None][: len(Transitions._fields)])

    def sample(self, updates: int, batch_size: int, rng: Generator) -> Transitions:
        """A batch for each update. A step's chance is in proportion to its place in the order."""
        return self._rows((self.size * np.sqrt(rng.random((updates, batch_size)))).astype(int))

    def refit(self) -> None:
        """Set the `units`, so that inputs and values both vary by about 1."""
        every = self._rows(np.linspace(0, self.size - 1, min(self.size, SAMPLE)).astype(int))
        inputs, rewards = every.inputs.astype(float), every.rewards / every.durations
        newer = slice(len(rewards) // 2, None)
        unit = np.maximum(inputs[newer].std(axis=0), NARROWEST * inputs.std(axis=0))
        unit = np.where(unit > 1e-6 * np.abs(inputs).max(axis=0), unit, np.inf)
        mean = inputs[newer].mean(axis=0)
        mean[-1], unit[-1] = (span := min(self._horizon, COUNTDOWN)) / 2, span / 3
        self._blind = self._blind or _tells_time(inputs)
        unit[-1] = np.inf if self._blind else unit[-1]

        # Where every episode is equally long, a constant can be taken off all rewards.
        usual = float(rewards[newer].mean())
        centre = 0.0 if self._terminates else usual
        sight = min(self._steps / self._episodes, 1 / max(1 - self._gamma, 1e-9))
        spread = max(rewards[newer].std(), NARROWEST * rewards.std()) * self._n_step**0.5
        size = spread * sight**0.5 + abs(usual - centre) * sight
        scale = 1 / size if size > 1e-5 * abs(usual) else 1 / (abs(usual) or 1)
        codes = (
            every.codes[newer].mean(axis=0),
            np.maximum(every.codes[newer].std(axis=0), NARROWEST),
        )
        self.units = Units(
            mean=mean.astype(np.float32),
            factor=(1 / (SPREAD * unit)).astype(np.float32),
            codes=np.array(codes, np.float32),
            centre=np.float32(centre),
            scale=np.float32(scale),
        )

    def inputs(self) -> Network:
        """From an observation to what a network reads, but for the factor `SPREAD`."""
        assert self._origin is not None
        mean = self.units.mean + np.append(self._origin, 0)
        return self._timing().scale(mean, self.units.factor).apply("arcsinh")


def _tells_time(inputs: Floats) -> bool:
    """Whether the observation holds a clock. Its policy then works without being told the step."""
    left = inputs[:, -1] - inputs[:, -1].mean()
    seen = inputs[:, :-1] - inputs[:, :-1].mean(axis=0)
    lengths = np.linalg.norm(seen, axis=0) * np.linalg.norm(left)
    return len(left) > 100 and bool((np.abs(left @ seen) > 0.9999 * lengths).any())
