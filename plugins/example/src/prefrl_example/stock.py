"""An environment."""

import attrs

from prefrl import MDP, Labels, parameter

DEMAND = {0: 0.25, 1: 0.5, 2: 0.25}


@attrs.frozen
class Stock:
    """A shop orders goods each morning, sells what is asked for, and pays to store the rest."""

    capacity: int = parameter(3, "The most that the shelf holds.", at_least=1, at_most=500)
    price: float = parameter(3.0, "What an item sells for. It costs 1.", at_least=0)
    storage: float = parameter(0.2, "The cost of keeping an item overnight.", at_least=0)

    def build(self) -> MDP:
        levels = range(self.capacity + 1)
        rows = []
        for stock in levels:
            for order in range(self.capacity - stock + 1):
                for demand, chance in DEMAND.items():
                    sold = min(demand, stock + order)
                    left = stock + order - sold
                    profit = self.price * sold - order - self.storage * left
                    rows.append((stock, order, left, chance, profit))
        labels = Labels([f"{n} in stock" for n in levels], [f"order {n}" for n in levels])
        return MDP.from_rows(rows, horizon=5, labels=labels)
