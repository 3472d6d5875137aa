"""Simulated operations that leave raw logs, each with the habit of its staff and a tunable rule."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

Columns = dict[str, Any]  # name -> an array with an entry for each unit
Rule = Callable[[Columns], Any]


class Operation:
    """Many units side by side. Staff follow `habit`, and act at random with the chance `slips`."""

    actions: ClassVar[tuple[str, ...]]
    taste: ClassVar[dict[str, float]]
    grid: ClassVar[tuple[Any, ...]]  # the values to try for each constant of `rule`
    size: ClassVar[tuple[int, int]]  # the units and steps of a full log
    slips = 0.1
    ends = False

    def start(self, units: int, rng: Generator) -> Columns:
        raise NotImplementedError

    def read(self, hidden: Columns, rng: Generator) -> Columns:
        return dict(hidden)

    def step(self, hidden: Columns, action: Any, rng: Generator) -> tuple[Any, ...]:
        """Changes `hidden`, and gives each outcome. A unit that ends gets `hidden["gone"]`."""
        raise NotImplementedError

    def habit(self, seen: Columns) -> Any:
        raise NotImplementedError

    def rule(self, seen: Columns, *constants: float) -> Any:
        raise NotImplementedError

    def play(
        self, rule: Rule | None, units: int, steps: int, seed: int
    ) -> Iterator[tuple[Columns, Any, Any, Any, Any]]:
        """Each step's readings, actions, outcomes, and who is there before and after it."""
        rng, whims = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1])
        hidden, there = self.start(units, rng), np.ones(units, bool)
        for _ in range(steps):
            seen = self.read(hidden, rng)
            action = (rule or self.habit)(seen)
            if rule is None:
                wild = whims.integers(len(self.actions), size=units)
                action = np.where(whims.random(units) < self.slips, wild, action)
            outcomes = np.column_stack(self.step(hidden, action, rng))
            after = there & ~hidden.get("gone", ~there)
            yield seen, action, outcomes, there, after
            there = after

    def judge(self, rule: Rule | None, size: float = 1.0) -> float:
        """The reward per step, or where units end, its total discounted by 0.99."""
        units, steps = round(size * (4000 if self.ends else 1000)), 300
        means = np.array([t[3] @ t[2] / units for t in self.play(rule, units, steps, 10**6)])
        rewards = means @ list(self.taste.values())
        return float(0.99 ** np.arange(steps) @ rewards if self.ends else rewards[50:].mean())

    def tuned(self) -> Rule:
        """The best rule on the grid."""
        rules = [self._with(constants) for constants in itertools.product(*self.grid)]
        return max(rules, key=lambda rule: self.judge(rule, 0.2))

    def _with(self, constants: tuple[float, ...]) -> Rule:
        return lambda seen: self.rule(seen, *constants)


class Filters(Operation):
    """Filters clog at a rate set by the water. Of 20 columns, 16 are noise."""

    actions = "run", "flush", "replace"
    taste: ClassVar = {"cost": -1.0, "spills": -400.0}
    grid = np.arange(1.8, 2.7, 0.2), np.arange(2.5, 3.6, 0.25), (0.3, 0.6, 0.9)
    size, slips = (60, 365), 0.06

    def start(self, units: int, rng: Generator) -> Columns:
        return {
            "clog": rng.uniform(0, 0.5, units),
            "scale": rng.uniform(0, 0.3, units),
            "silt": rng.normal(size=units),
            "drift": rng.normal(size=(8, units)),
            "site": rng.choice(["north", "south", "east", "west"], units),
            "height": rng.uniform(0, 90, units).round(),
        }

    def read(self, hidden: Columns, rng: Generator) -> Columns:
        clog, scale, noise = (
            hidden["clog"],
            hidden["scale"],
            rng.normal(size=(10, len(hidden["clog"]))),
        )
        return {
            "pressure": 1 + 3 * (clog + scale) + 0.15 * noise[0],
            "hardness": 10 * scale + 0.4 * noise[1],
            "flow": 100 - 30 * (clog + scale) + 8 * noise[2],
            "turbidity": 5 + hidden["silt"] + 0.3 * noise[3],
            "site": hidden["site"],
            "height": hidden["height"],
            **{f"aux{at}": row for at, row in enumerate([*hidden["drift"], *noise[4:]])},
        }

    def step(self, hidden: Columns, action: Any, rng: Generator) -> tuple[Any, ...]:
        units, flush, new = len(action), action == 1, action == 2
        clog, scale = hidden["clog"] * np.choose(action, [1, 0.2, 0]), hidden["scale"] * ~new
        spills = rng.random(units) < 0.25 * (clog + scale) ** 3
        cost = 20 + 40 * (clog + scale) + 60 * flush + 350 * new
        hidden["clog"] = np.minimum(clog + rng.gamma(3, 0.012 * np.exp(0.3 * hidden["silt"])), 1)
        hidden["scale"] = np.minimum(scale + rng.gamma(2, 0.004, units), 0.7)
        hidden["silt"] = 0.9 * hidden["silt"] + 0.44 * rng.normal(size=units)
        hidden["drift"] = 0.95 * hidden["drift"] + 0.31 * rng.normal(size=(8, units))
        return cost, spills

    def habit(self, seen: Columns) -> Any:
        return np.where(seen["hardness"] > 5, 2, seen["pressure"] > 3.7)

    def rule(self, seen: Columns, *constants: float) -> Any:
        flush, replace, slope = constants
        clogged = seen["pressure"] - slope * (seen["hardness"] - 1.5) / 2 > flush
        return np.where(seen["hardness"] > replace, 2, clogged)


class Members(Operation):
    """Members of a gym lose interest and leave for good. A call or a free month may keep them."""

    actions = "nothing", "call", "free month"
    taste: ClassVar = {"income": 1.0, "complaints": -30.0}
    grid = np.arange(6.0, 12.0), np.arange(3.0, 8.0)
    size = 2000, 36
    slips, ends = 0.2, True

    def start(self, units: int, rng: Generator) -> Columns:
        return {
            "interest": rng.uniform(0.3, 1, units),
            "plan": rng.choice(["basic", "plus"], units),
            "age": rng.integers(18, 70, units),
        }

    def read(self, hidden: Columns, rng: Generator) -> Columns:
        visits = 12 * hidden["interest"] + rng.normal(0, 0.7, len(hidden["age"]))
        return {"visits": np.maximum(visits, 0), "plan": hidden["plan"], "age": hidden["age"]}

    def step(self, hidden: Columns, action: Any, rng: Generator) -> tuple[Any, ...]:
        units, interest = len(action), hidden["interest"]
        income = np.where(hidden["plan"] == "plus", 55, 35) * (action != 2) - 8 * (action == 1)
        complaints = rng.random(units) < 0.02 + 0.4 * interest * (action == 1)
        hazard = (0.02 + 0.35 * (1 - interest) ** 3) * np.where(action == 2, 0.4, 1)
        hidden["gone"] = rng.random(units) < hazard
        lift = np.choose(action, [0, 0.2 * interest * (1 - interest) * 2, 0.3 * (1 - interest)])
        hidden["interest"] = np.clip(interest - 0.04 + lift + rng.normal(0, 0.05, units), 0, 1)
        return income, complaints

    def habit(self, seen: Columns) -> Any:
        return np.where(seen["visits"] < 2, 1, 0)

    def rule(self, seen: Columns, *constants: float) -> Any:
        return np.where(seen["visits"] < constants[1], 2, seen["visits"] < constants[0])


class Shops(Operation):
    """Shops order goods that spoil, against a demand that is forecast and peaks at weekends."""

    actions = "none", "small", "medium", "large"
    taste: ClassVar = {"cost": -1.0, "missed": -6.0}
    grid = np.arange(-20.0, 11, 10), (1.0, 2.0, 3.0), (10.0, 20.0, 30.0)
    size = 50, 365
    slips = 0.15

    def start(self, units: int, rng: Generator) -> Columns:
        day, level = rng.integers(7, size=units), rng.normal(size=units)
        return {"stock": rng.uniform(0, 40, units), "day": day, "level": level}

    def read(self, hidden: Columns, rng: Generator) -> Columns:
        days = np.array(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"])
        return {
            "stock": hidden["stock"],
            "forecast": self._demand(hidden),
            "day": days[hidden["day"]],
            "rain": rng.exponential(2, len(hidden["day"])),
        }

    def _demand(self, hidden: Columns) -> Any:
        return 12 * np.exp(0.3 * hidden["level"]) * np.where(hidden["day"] > 4, 1.6, 1)

    def step(self, hidden: Columns, action: Any, rng: Generator) -> tuple[Any, ...]:
        stock = hidden["stock"] + np.array([0, 15, 30, 50])[action]
        demand = rng.poisson(self._demand(hidden))
        left = np.maximum(stock - demand, 0)
        hidden["stock"], hidden["day"] = np.minimum(0.95 * left, 120), (hidden["day"] + 1) % 7
        hidden["level"] = 0.9 * hidden["level"] + 0.44 * rng.normal(size=len(action))
        return 25 * (action > 0) + 0.6 * left, np.maximum(demand - stock, 0)

    def habit(self, seen: Columns) -> Any:
        return np.where(seen["stock"] < 25, 1, 0)

    def rule(self, seen: Columns, *constants: float) -> Any:
        margin, cover, extra = constants
        wanted = margin + cover * seen["forecast"] + extra - seen["stock"]
        order = np.clip(np.digitize(wanted, [0, 22, 40]), 1, 3)
        return np.where(seen["stock"] < seen["forecast"] + margin / 5, order, 0)


OPERATIONS = {"filters": Filters(), "members": Members(), "shops": Shops()}
