"""What Gymnasium's own environments say only in their documentation."""

import itertools

import attrs
import numpy as np
from gymnasium.envs import toy_text

from prefrl import Grid, Labels
from prefrl_envs.gym.simulator import Env, GymSimulator

CELLS = {"S": "start ", "G": "goal ", "H": "hole ", "C": "cliff "}
STANDS = ("red", "green", "yellow", "blue")
# Even a player who always hits is still in play after ten cards less than once in a million hands.
BLACKJACK_HORIZON = 10


def with_names(labels: Labels, env: Env) -> Labels:
    """`labels` with the names and the map of an unwrapped environment, if it is a known one."""
    if isinstance(env, toy_text.FrozenLakeEnv):
        rows = tuple(row.tobytes().decode() for row in np.asarray(env.desc))
        return _mapped(labels, Grid(rows, "←↓→↑"), ("left", "down", "right", "up"))
    if isinstance(env, toy_text.CliffWalkingEnv):
        rows = (*["." * 12] * 3, "S" + "C" * 10 + "G")
        return _mapped(labels, Grid(rows, "↑→↓←"), ("up", "right", "down", "left"))
    if isinstance(env, toy_text.TaxiEnv):
        places = [*(f"at {stand}" for stand in STANDS), "aboard"]
        states = [
            f"taxi ({row}, {column}), passenger {place}, to {goal}"
            for row, column, place, goal in itertools.product(range(5), range(5), places, STANDS)
        ]
        actions = "south", "north", "east", "west", "pick up", "drop off"
        return attrs.evolve(labels, states=states, actions=actions)
    if isinstance(env, toy_text.BlackjackEnv):
        states = [
            f"{'soft' if ace else 'hard'} {total} against {'ace' if shown == 1 else shown}"
            for total, shown, ace in np.ndindex(32, 11, 2)
        ]
        return attrs.evolve(labels, states=states, actions=("stick", "hit"))
    return labels


def _mapped(labels: Labels, grid: Grid, actions: tuple[str, ...]) -> Labels:
    states = [
        f"{CELLS.get(cell, '')}({row}, {column})"
        for row, cells in enumerate(grid.rows)
        for column, cell in enumerate(cells)
    ]
    return attrs.evolve(labels, states=states, actions=actions, grid=grid)


def add_known_facts(simulator: GymSimulator, env: Env, altered: bool) -> None:
    """State what random play would have to guess. If wrappers have `altered` it, less is known."""
    if isinstance(env, toy_text.BlackjackEnv):
        simulator.horizon = simulator.horizon or BLACKJACK_HORIZON
    if altered:
        return
    if type(env) is toy_text.BlackjackEnv:
        total, shown, ace = np.indices((32, 11, 2)).reshape(3, -1)
        in_play = (total >= np.where(ace, 12, 4)) & (total <= 21) & (shown > 0)
        simulator.allowed = np.column_stack([in_play, in_play])
        simulator.reward_range = -1.0, 1.5 if env.natural and not env.sab else 1.0
    elif type(env) is toy_text.TaxiEnv:
        simulator.reward_range = -10.0, 20.0
