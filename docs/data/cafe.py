"""A bakery café's counter, hour by hour. Each hour, bake 0 to 3 trays of 12 for the next."""

import gymnasium
import numpy as np

TRAY = 12
CUSTOMERS = np.array([14, 26, 20, 10, 12, 24, 18, 8, 6, 4])  # in each hour, on an average day


class Cafe(gymnasium.Env):
    """It observes the hour, the rolls on the counter, and how busy the day is."""

    observation_space = gymnasium.spaces.Box(0.0, 400.0, (3,), np.float64)
    action_space = gymnasium.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.hour, self.stock, self.busy = 0, 2 * TRAY, self.np_random.uniform(0.5, 1.5)
        return np.array([self.hour, self.stock, self.busy]), {}

    def step(self, trays):
        wanted = self.np_random.poisson(self.busy * CUSTOMERS[self.hour])
        left, missed = max(self.stock - wanted, 0), max(wanted - self.stock, 0)
        self.hour, self.stock = self.hour + 1, left + TRAY * trays
        closed = self.hour == len(CUSTOMERS)
        wasted = self.stock if closed else 0
        info = {"wasted": wasted, "missed": missed, "bakes": int(trays > 0)}
        return np.array([self.hour, self.stock, self.busy]), 0.0, closed, False, info


gymnasium.register("Cafe-v0", Cafe, max_episode_steps=len(CUSTOMERS))


def rule(observation, level=48.0, last_bake=6.0):
    """Today's rule: keep the counter filled until the afternoon."""
    hour, stock, _ = observation
    return int(np.clip(np.ceil((level - stock) / TRAY), 0, 3)) if hour < last_bake else 0
