"""Steers episodes to the states that wait for duels, by planning on transition counts.

A plan costs time in proportion to the problem's size, so a new one is made only after a number of
steps in proportion to that cost. The time per step then does not depend on the size.
"""

from typing import NamedTuple

import numpy as np

from prefrl import Bools, Floats, Ints, World, inline
from prefrl.toolkit import Counts, layer_of, mean_next, new_counts, random_policy

WELL_KNOWN = 256  # visits after which an action's outcomes are counted only now and then
LOOKUPS_PER_STEP = 8  # how much planning one step of play pays for
SIGHTINGS = 5  # arrivals that a state which is only just not rare would get in one watch
WORK, COST, STALE, EPISODES, PLANNED, MISSES, WATCHED, HITS = range(8)


class Steering(NamedTuple):
    """The model, the plan made from it, and the meters that say when to plan again."""

    counts: Counts
    allowed: Bools  # (S, A)
    guide: Ints  # (H, S) the action to take with 1, 2, ... steps to go
    values: Floats  # (2, S) scratch space for planning
    restart: Floats  # (1,) the last plan's value of a fresh start
    starts: Floats  # (S,) first states during this watch
    origins: Floats  # (S,) first states that were drawn afresh, not left by the frame before
    seen: Bools  # (S,) a continuing run has been there
    arrivals: Floats  # (S,) at the step being decided
    # Steps of WORK since the last plan, its COST in look-ups and whether it is STALE; EPISODES for
    # this step, and how many there were when it was PLANNED; MISSES in a row; episodes WATCHED
    # for rarity, and their HITS.
    meters: Ints


def new_steering(world: World) -> Steering:
    """Steering that knows nothing. For set-up."""
    meters = np.zeros(8, dtype=np.int64)
    meters[COST] = world.horizon * world.states * world.actions
    states = world.states
    return Steering(
        counts=new_counts(world),
        allowed=world.allowed,
        guide=random_policy(world),
        values=np.zeros((2, states)),
        restart=np.zeros(1),
        starts=np.zeros(states),
        origins=np.zeros(states),
        seen=np.zeros(states, dtype=bool),
        arrivals=np.zeros(states),
        meters=meters,
    )


def aim_at_new_step(steering: Steering) -> None:
    """Forget the last step's arrivals, and keep the model. For set-up."""
    steering.starts[:] = steering.arrivals[:] = steering.meters[STALE:] = 0
    steering.meters[STALE] = 1


@inline
def mark_stale(steering: Steering) -> None:
    """Ask for a new plan, because other states are waiting now."""
    steering.meters[STALE] = 1


@inline
def steer(world: World, steering: Steering, step: int, waiting: Bools, policy: Ints) -> int:
    """Begin an episode and return its state at `step` if that is waiting. Else end it: -1."""
    meters = steering.meters
    meters[EPISODES] += 1
    meters[WATCHED] += 1
    meters[WORK] += step + 1
    counting = meters[MISSES] >= 8 or meters[EPISODES] % 16 == 0
    afresh = world.terminated or world.episodes == 0
    s = world.reset()
    steering.starts[s] += 1
    if world.continuing:
        steering.origins[s] += afresh
        steering.seen[s] = True
    while world.live:
        h = world.clock
        if h == step and waiting[s]:
            steering.arrivals[s] += 1
            meters[HITS] += 1
            meters[MISSES] = 0
            return s
        if h >= step and not world.continuing:
            world.finish(policy)
        else:  # after a miss, a continuing problem aims at the same step of the next frame
            to_go = step - h if h < step else step - h + world.horizon
            s = _advance(world, steering, s, steering.guide[to_go - 1, s], counting)
    meters[MISSES] += 1
    return -1


@inline
def _advance(world: World, steering: Steering, s: int, a: int, counting: bool) -> int:
    """Take action `a`, or an untried one if there is any, and count where it leads."""
    counts = steering.counts
    layer = layer_of(counts, world.clock)
    if counts.visits[layer, s, a] < WELL_KNOWN:
        untried = 0
        for other in range(world.actions):
            if steering.allowed[s, other] and counts.visits[layer, s, other] == 0:
                untried += 1
                if world.random() * untried < 1:
                    a = other
        if untried:
            steering.seen[s] = True
            steering.meters[WATCHED] = 0  # nothing is called rare while there is more to discover
    elif not counting:
        return world.step(a)

    arrival = world.step(a)
    visits = int(counts.visits[layer, s, a]) + 1
    counts.visits[layer, s, a] = visits
    if visits & (visits - 1) == 0:
        mark_stale(steering)
    if not world.terminated:
        slot, width = 0, counts.widths[layer, s, a]
        while slot < width and counts.successors[layer, s, a, slot] != arrival:
            slot += 1
        if slot == width:
            counts.successors[layer, s, a, slot] = arrival
            counts.widths[layer, s, a] += 1
        counts.tallies[layer, s, a, slot] += 1
    return arrival


@inline
def keep_course(world: World, steering: Steering, step: int, waiting: Bools, rare: float) -> bool:
    """Plan again if that is due. False if the waiting states, together, are too rare to go on.

    They are if a whole watch of episodes seldom met them, and the model knows no better way.
    """
    meters = steering.meters
    if meters[WORK] * LOOKUPS_PER_STEP < meters[COST]:
        return True
    if meters[WATCHED] * rare >= SIGHTINGS:
        if meters[HITS] < SIGHTINGS:
            if _plan(world, steering, step, waiting, False) < rare:
                return False
            mark_stale(steering)
        meters[WATCHED] = meters[HITS] = 0
        for s in range(world.states):
            steering.starts[s] = 0.0
    if meters[STALE] or meters[EPISODES] > 1.25 * meters[PLANNED]:
        _plan(world, steering, step, waiting, True)
        meters[WORK] = meters[STALE] = 0
        meters[PLANNED] = meters[EPISODES]
    return True


@inline
def _plan(world: World, steering: Steering, step: int, waiting: Bools, curious: bool) -> float:
    """Fill the guide by backward induction, and return the chance of meeting a waiting state.

    An untried action is taken to succeed. A `curious` plan also gives each action one imagined
    success, and prefers the states that have had fewest arrivals.
    """
    values = steering.values
    fair_share = 1 + steering.meters[EPISODES] / 50
    for s in range(world.states):
        weight = fair_share / (fair_share + steering.arrivals[s]) if curious else 1.0
        values[0, s] = weight if waiting[s] else 0.0
    top, cost = 0.0, world.states
    for s in range(world.states):
        top = max(top, values[0, s])

    # In a continuing problem, ending the episode may be the only way back to a state.
    across_frames = world.continuing and curious
    restart = min(steering.restart[0], top) / 2 if across_frames else 0.0
    chance = 0.0
    for to_go in range((world.horizon if across_frames else step) + 1):
        if to_go > 0:
            cost += _back_up(world, steering, step, to_go, top, restart, curious)
        if to_go == step:
            chance = _mean_over(steering.starts, values[step % 2])
            steering.restart[0] = _mean_over(steering.origins, values[step % 2])
    steering.meters[COST] = cost
    return chance


@inline
def _back_up(
    world: World,
    steering: Steering,
    step: int,
    to_go: int,
    top: float,
    restart: float,
    curious: bool,
) -> int:
    """One step of the induction. Returns the look-ups that it took."""
    counts, later = steering.counts, steering.values[(to_go - 1) % 2]
    layer, cost = layer_of(counts, (step - to_go) % world.horizon), world.states * world.actions
    for s in range(world.states):
        best = -1.0
        for a in range(world.actions):
            if steering.allowed[s, a]:
                visits, value = counts.visits[layer, s, a], mean_next(counts, layer, s, a, later)
                if restart > 0 and visits > 0:
                    ended = visits
                    for slot in range(counts.widths[layer, s, a]):
                        ended -= counts.tallies[layer, s, a, slot]
                    value += restart * ended / visits
                if curious or visits == 0:
                    value += (top - value) / (visits + 1)
                if value > best:
                    best, steering.guide[to_go - 1, s] = value, a
                cost += counts.widths[layer, s, a]
        steering.values[to_go % 2, s] = max(best, 0.0)
    return cost


@inline
def _mean_over(tallies: Floats, values: Floats) -> float:
    total, count = 0.0, 1e-9
    for s in range(len(tallies)):
        total += tallies[s] * values[s]
        count += tallies[s]
    return total / count
