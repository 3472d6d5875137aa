"""One duel between two actions, at the one step and state that PEPS is deciding."""

from typing import NamedTuple

from prefrl import Answer, Ints, World, inline, jit
from prefrl.toolkit import Navigator, navigate, record_episode

OVER = -1.0  # in place of a result, when the target's budget is spent
PATIENCE = 100  # skips in a row after which a target is given up


class Arena(NamedTuple):
    """Where the duels take place, and for how long."""

    step: int
    state: int
    last_episode: int
    last_query: int
    navigator: Navigator  # aimed at `state`
    policy: Ints  # (H, S). A dueling routine keeps its best guess at [step, state].
    batches: Ints  # (2,)


@jit
def share_of(world: World, arena: Arena, parts: int) -> Arena:
    """The same arena with one of `parts` equal shares of the budget that it has left."""
    episodes = world.episodes + (arena.last_episode - world.episodes + parts - 1) // parts
    queries = world.queries + (arena.last_query - world.queries + parts - 1) // parts
    return Arena(
        arena.step, arena.state, episodes, queries, arena.navigator, arena.policy, arena.batches
    )


@jit
def duel(world: World, arena: Arena, first: int, second: int) -> float:
    """1 if the tail after action `first` wins, 0 if it loses, 1/2 for a tie, or OVER."""
    for _ in range(PATIENCE):
        side = 0
        while side < 2:
            spent = world.episodes >= arena.last_episode or world.queries >= arena.last_query
            if spent or not world.running():
                return OVER
            side += _try_for_tail(world, arena, second if side else first, arena.batches[side])
            states, actions = world.episode()
            record_episode(arena.navigator.counts, states, actions, world.terminated)
        answer = world.compare(arena.batches[0], arena.batches[1])
        if answer != Answer.SKIP:
            return 1.0 if answer == Answer.FIRST else 0.0 if answer == Answer.SECOND else 0.5
    return OVER


@inline
def _try_for_tail(world: World, arena: Arena, action: int, batch: int) -> bool:
    """Play an episode. If it meets the target, take `action` there and keep the tail."""
    hit = navigate(world, arena.navigator, arena.step) == arena.state
    if hit:
        world.step(action)
    world.finish(arena.policy)
    if hit:
        world.clear(batch)
        world.file(batch, arena.step)
    return hit
