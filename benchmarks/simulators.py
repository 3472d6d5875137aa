"""Four small operations, each with a naive policy and a hand rule whose constants were tuned.

python -m benchmarks.simulators      tunes the constants again, by CMA-ES, and prints them
"""

import inspect
import math
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from prefrl import Floats


class Operation(gymnasium.Env[Any, Any]):
    """`taste` has each outcome's true weight. `advance` returns a step's outcomes in that order."""

    taste: ClassVar[dict[str, float]]
    horizon: ClassVar[int]

    def begin(self) -> None:
        raise NotImplementedError

    def advance(self, action: Any) -> list[float]:
        raise NotImplementedError

    def observe(self) -> Floats:
        raise NotImplementedError

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Floats, Any]:
        super().reset(seed=seed)
        self.clock = 0
        self.begin()
        return self.observe(), {}

    def step(self, action: Any) -> tuple[Floats, float, bool, bool, Any]:
        info = dict(zip(self.taste, self.advance(action), strict=True))
        self.clock += 1
        reward = sum(weight * info[name] for name, weight in self.taste.items())
        return self.observe(), reward, False, False, info


class Press(Operation):
    """Masks. A press serves one of four queues, of which the first two are urgent.

    Changing its die takes the step. A queue that is empty, or whose die is away, is forbidden.
    """

    observation_space, action_space, horizon = Box(0, np.inf, (12,), float), Discrete(5), 48
    taste: ClassVar = {"urgent_wait": -1.0, "other_wait": -0.25, "changes": -1.5}

    def begin(self) -> None:
        self.queues, self.away, self.die = self.np_random.integers(3, size=4), np.zeros(4, bool), 0

    def action_masks(self) -> Any:
        return np.append((self.queues > 0) & ~self.away, True)

    def advance(self, action: int) -> list[float]:
        assert self.action_masks()[action]
        changes = action not in (4, self.die)
        if changes:
            self.die = action
        elif action < 4:
            self.queues[action] = max(self.queues[action] - 2, 0)
        arrivals, moves = self.np_random.random((2, 4))
        self.queues += arrivals < (0.15, 0.15, 0.3, 0.3)
        self.away = moves < np.where(self.away, 0.7, 0.04)
        return [float(self.queues[:2].sum()), float(self.queues[2:].sum()), float(changes)]

    def observe(self) -> Floats:
        return np.concatenate([self.queues, self.away, np.arange(4) == self.die], dtype=float)

    @staticmethod
    def naive(seen: Floats) -> int:
        """The longest queue."""
        waiting = seen[:4] * (1 - seen[4:8])
        return int(waiting.argmax()) if waiting.any() else 4

    @staticmethod
    def rule(seen: Floats, urgency: float = 3.59, stay: float = 6.12, least: float = 1.76) -> int:
        """The most pressing queue, with a bonus for the present die, if it is pressing enough."""
        waiting = seen[:4] * (1 - seen[4:8])
        scores = np.where(
            waiting > 0, waiting * (urgency, urgency, 1, 1) + stay * seen[8:], -np.inf
        )
        return int(scores.argmax()) if scores.max() > least else 4


class Rooms(Operation):
    """Several choices a step. Five meeting rooms have heaters with three settings.

    An observation has their temperatures, who is in them now, in one hour and in two, their
    humidities, which do not matter, and the weather and the price.
    """

    observation_space = Box(-np.inf, np.inf, (27,), float)
    action_space, horizon = MultiDiscrete([3] * 5), 24
    taste: ClassVar = {"bill": -1.0, "cold": -1.2}

    def begin(self) -> None:
        rng = self.np_random
        self.warmth, self.outside = rng.uniform(14, 20, 5), rng.uniform(0, 10)
        self.booked = rng.random((3, 5)) < 0.3

    def price(self) -> float:
        return 0.9 if 14 <= self.clock < 20 else 0.45

    def advance(self, action: Any) -> list[float]:
        rng = self.np_random
        self.warmth += 0.12 * (self.outside - self.warmth) + 2.0 * action + rng.normal(0, 0.2, 5)
        cold = np.maximum(20 - self.warmth, 0) @ self.booked[0]
        later = rng.random(5) < np.where(self.booked[2], 0.7, 0.12)
        self.booked = np.vstack([self.booked[1:], later])
        return [self.price() * float(action.sum()), float(cold)]

    def observe(self) -> Floats:
        humidity = self.np_random.uniform(300, 700, 5)
        return np.concatenate([self.warmth, *self.booked, humidity, [self.outside, self.price()]])

    @staticmethod
    def naive(seen: Floats) -> Any:
        """Full heat in a room that is in use and cold."""
        return 2 * ((seen[:5] < 20) & (seen[5:10] > 0))

    @staticmethod
    def rule(
        seen: Floats,
        now: float = 20.86,
        soon: float = 18.68,
        later: float = 19.0,
        idle: float = 11.46,
    ) -> Any:
        """Head for a temperature that depends on how soon the room is booked."""
        wanted = np.maximum((seen[5:20].reshape(3, 5) * [[now], [soon], [later]]).max(axis=0), idle)
        drifted = seen[:5] + 0.12 * (seen[25] - seen[:5])
        return np.rint((wanted - drifted) / 2).clip(0, 2).astype(int)


class Turbine(Operation):
    """A rare disaster. A turbine runs at full or half power, or stops to be serviced.

    Its chance of breaking grows steeply with wear and with the gusts.
    """

    observation_space, action_space, horizon = Box(0, np.inf, (4,), float), Discrete(3), 50
    taste: ClassVar = {"energy": 1.0, "services": -3.0, "breakdowns": -60.0}

    def begin(self) -> None:
        self.wear, self.wind, self.age = self.np_random.uniform(0, 0.4), 1.0, 0
        self.gusts = self.np_random.random()

    def advance(self, action: int) -> list[float]:
        chance, wearing, gusts, change = self.np_random.random(4)
        power = (1.0, 0.5, 0.0)[action]
        broken = chance < 0.08 * power**2 * self.wear**4 * (0.2 + 2 * self.gusts**2)
        energy, renewed = power * self.wind, broken or action == 2
        self.wear = 0.0 if renewed else self.wear + 0.08 * wearing * energy
        self.age = 0 if renewed else self.age + 1
        self.wind, self.gusts = 0.8 * self.wind + 0.2 * (3 * change - 0.5), gusts
        self.wind = max(self.wind, 0.1)
        return [energy, float(action == 2), float(broken)]

    def observe(self) -> Floats:
        return np.array([1000 * self.wear, self.wind, self.gusts, self.age])

    @staticmethod
    def naive(seen: Floats) -> int:
        """Run until it breaks."""
        return 0

    @staticmethod
    def rule(seen: Floats, worn: float = 4.51, gusty: float = 1.32, risk: float = 1.84) -> int:
        """Service it when it is worn, sooner in gusts, and ease off where the risk is high."""
        wear, wind, gusts, _ = seen
        if wear / 100 + gusty * gusts > worn + wind:
            return 2
        return int(10 * (wear / 1000) ** 4 * (0.2 + 2 * gusts**2) > risk * wind)


class Dam(Operation):
    """A limit. A dam sells water when the price is high, and its level must stay below 100."""

    observation_space = Box(-np.inf, np.inf, (5,), float)
    action_space, horizon = Box(0, 12, (1,), float), 48
    taste: ClassVar = {"revenue": 1.0, "flood": -25.0, "ramping": -0.15}

    def begin(self) -> None:
        self.level, self.rain, self.released = self.np_random.uniform(60, 90), 0.0, 4.0
        self.surge = 0.0

    def price(self) -> float:
        return 1 + 0.6 * math.sin(self.clock * math.pi / 12) + self.surge

    def advance(self, action: Floats) -> list[float]:
        rain, inflow, surge = self.np_random.standard_normal(3)
        released = min(float(action[0]), self.level)
        revenue = released * self.price() * self.level / 100
        self.level += 5 * math.exp(self.rain + 0.2 * inflow) - released
        flood, ramping = max(self.level - 100, 0), abs(released - self.released)
        self.level, self.released = self.level - flood, released
        self.rain, self.surge = 0.8 * self.rain + 0.18 * rain, 0.7 * self.surge + 0.1 * surge
        return [revenue, flood, ramping]

    def observe(self) -> Floats:
        trend = math.cos(self.clock * math.pi / 12)
        return np.array([self.level, 5 * math.exp(self.rain), self.price(), trend, self.released])

    @staticmethod
    def naive(seen: Floats) -> Floats:
        """Pass the inflow on."""
        return np.minimum(seen[1:2], 12)

    @staticmethod
    def rule(
        seen: Floats, keen: float = 7.19, aim: float = 106.75, pull: float = 0.41, wet: float = 1.31
    ) -> Floats:
        """Sell by the price and the level, and in any case keep room for the inflow."""
        level, inflow, price, *_ = seen
        sold = inflow + keen * (price - 1) + pull * (level - aim)
        return np.array([max(sold, level + wet * inflow - 97)]).clip(0, 12)


OPERATIONS = Press, Rooms, Turbine, Dam


def mean_return(kind: Any, policy: Any, seeds: range, timed: bool = False) -> float:
    """That of a function of the observation, or of a prefrl policy, which is `timed`."""
    env, total = kind(), 0.0
    for seed in seeds:
        seen, _ = env.reset(seed=seed)
        for step in range(kind.horizon):
            mask = env.action_masks() if hasattr(env, "action_masks") else None
            seen, reward, *_ = env.step(policy(seen, step, mask) if timed else policy(seen))
            total += reward
    return total / len(seeds)


def tuned(kind: Any) -> dict[str, float]:
    """The best constants found for its rule, on seeds that no benchmark uses."""
    from cmaes import CMA

    _, *constants = inspect.signature(kind.rule).parameters.values()
    start = np.array([constant.default for constant in constants])

    def loss(factors: Floats) -> float:
        values = start * factors
        return -mean_return(kind, lambda seen: kind.rule(seen, *values), range(10**6, 10**6 + 100))

    search = CMA(np.ones(len(start)), 0.15, seed=1)
    for _ in range(15):
        points = [search.ask() for _ in range(search.population_size)]
        search.tell([(point, loss(point)) for point in points])
    best = start * search.mean
    return {constant.name: round(float(x), 2) for constant, x in zip(constants, best, strict=True)}


if __name__ == "__main__":
    for operation in OPERATIONS:
        print(operation.__name__, tuned(operation))
